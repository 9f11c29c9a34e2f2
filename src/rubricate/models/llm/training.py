"""Adding a language model to a trained ensemble, and measuring what it adds out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rubricate.models.ensemble import Ensemble, stack_outputs
from rubricate.models.ensemble_training import TrainedEnsemble, fit_combiner, fit_review_policy
from rubricate.models.grade_builder import build_grades
from rubricate.models.llm.grading import append_llm_output, select_grade
from rubricate.models.llm.judgments import Failure, Judgment
from rubricate.models.llm.training_judgments import TrainingJudgments
from rubricate.models.llm.vote import LlmVote
from rubricate.models.llm.weighting import WEIGHT_GRID, compute_useful_probability, fit_llm_weight
from rubricate.models.members.llm import LlmMember
from rubricate.models.planning import MIN_SUPERVISED_ANSWER_COUNT
from rubricate.models.training_data import TrainingData
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.llm_summary import LlmContribution, ScoreAgreement

# Below this weight, the requests would change almost no grade.
MIN_WEIGHT = 0.02
# With fewer replies, chance could make most of them unusable.
MIN_REPLY_COUNT = 5
_UNUSABLE_REPLIES = (Failure.INVALID_REPLY, Failure.INVALID_QUOTES, Failure.FAILED_CONTROL)


@dataclass(frozen=True)
class LlmTrainer:
    """`trained` has no out-of-fold outputs if its ensemble is provisional."""

    trained: TrainedEnsemble
    data: TrainingData
    judgments: TrainingJudgments

    def extend_ensemble(self) -> tuple[TrainedEnsemble, LlmContribution]:
        """Return the ensemble with the language model, or unchanged if that earns no weight."""
        ensemble, results = self.trained.ensemble, self.judgments.results
        vote = self._fit_vote(ensemble, np.arange(len(results)))
        contribution = LlmContribution(
            items=tuple(ensemble.rubrics),
            weight=vote.weight if vote else 0.0,
            answer_count=len(results),
            judged_count=len(self._judged),
            failed_request_count=results.count(Failure.NO_REPLY),
            discarded_quote_count=sum(j.discarded_count for j in self._judged.values()),
        )
        grades = self.trained.oof_grades
        if grades and self._judged:
            grades = self._build_oof_grades() if vote else grades
            contribution = self._add_agreements(contribution, grades)
        if vote and grades:
            policy = ensemble.review_policy
            if len(self._judged) >= MIN_SUPERVISED_ANSWER_COUNT:
                judged_grades = {index: grades[index] for index in self._judged}
                policy = fit_review_policy(
                    self.data, judged_grades, self.trained.unchecked_flag_rate
                )
            vote = replace(vote, review_policy=policy)
        extended = self.trained._replace(ensemble=replace(ensemble, llm=vote), oof_grades=grades)
        return extended, contribution

    @cached_property
    def _judged(self) -> dict[int, Judgment]:
        return {i: r for i, r in enumerate(self.judgments.results) if isinstance(r, Judgment)}

    @cached_property
    def _member(self) -> LlmMember:
        target_encoders = self.trained.ensemble.target_encoders
        return LlmMember(self.judgments.rubrics, target_encoders, self.judgments.examples)

    @cached_property
    def _scores(self) -> np.ndarray:
        """Shape (n_samples,): the uncalibrated marks as fractions, or 0 without a judgment."""
        scores = np.zeros(len(self.data.answers))
        for index, judgment in self._judged.items():
            scores[index] = self._member.compute_score(self.data.answers[index].item, judgment)
        return scores

    @cached_property
    def _true_scores(self) -> np.ndarray:
        return self._compute_fractions([label.level for label in self.data.labels])

    def _compute_fractions(self, levels: Sequence[int]) -> np.ndarray:
        rubrics = self.data.plan.rubrics
        return np.divide(levels, [len(rubrics[item].levels) - 1 for item in self.data.items])

    def _fit_vote(self, ensemble: Ensemble, indices: np.ndarray) -> LlmVote | None:
        """Fit on the answers at `indices`. The other members keep their relative weights."""
        rows = np.array([index for index in indices.tolist() if index in self._judged], int)
        unusable_count = sum(self.judgments.results[i] in _UNUSABLE_REPLIES for i in indices)
        if unusable_count > len(rows) and unusable_count + len(rows) >= MIN_REPLY_COUNT:
            return None
        items = [self.data.answers[row].item for row in rows]
        judgments, targets = [self._judged[row] for row in rows], self.data.targets[rows]
        member, combiner = self._member.calibrate(items, judgments, targets), ensemble.combiner
        scores = self._scores[rows], self._true_scores[rows]
        if ensemble.provisional or len(rows) < MIN_SUPERVISED_ANSWER_COUNT:
            weight = float(WEIGHT_GRID.mean()) * compute_useful_probability(*scores)
        else:
            outputs = list(self.trained.oof_outputs)
            extended = [
                append_llm_output(outputs[row], member, item, self._judged[row])
                for row, item in zip(rows, items, strict=True)
            ]
            predictions, _ = stack_outputs(extended)
            others = combiner.average_predictions(self.data.target_encoder, predictions[:, :-1])
            weight = fit_llm_weight(predictions[:, -1], others, targets, *scores)
            # The calibration is fitted to the weighted mean, as if that were the only member.
            averaged = weight * predictions[:, -1] + (1 - weight) * others
            for row, prediction in zip(rows, averaged, strict=True):
                outputs[row] = replace(outputs[row], member_predictions=prediction[None])
            combiner = fit_combiner(self._single_member_data, outputs, rows)
        if weight < MIN_WEIGHT:
            return None

        def append_weight(weights: Sequence[float]) -> list[float]:
            return [*((1 - weight) * other for other in weights), weight]

        combiner = replace(
            combiner,
            level_weights=append_weight(ensemble.combiner.level_weights),
            subgrade_weights=append_weight(ensemble.combiner.subgrade_weights),
        )
        return LlmVote(member, combiner)

    @cached_property
    def _single_member_data(self) -> TrainingData:
        plan = self.data.plan
        config = replace(plan.config, members=((LlmMember.name, 1.0),))
        return replace(self.data, plan=replace(plan, config=config))

    def _build_oof_grades(self) -> list[Grade]:
        """Refit the calibration, the weight and the combiner without each fold."""
        trained, results = self.trained, self.judgments.results
        grades = list(trained.oof_grades)
        for train_indices, test_indices in trained.splits:
            combiner = fit_combiner(self.data, trained.oof_outputs, train_indices)
            ensemble = replace(trained.ensemble, combiner=combiner)
            if not (vote := self._fit_vote(ensemble, train_indices)):
                continue
            extended = replace(ensemble, llm=vote).with_llm
            answers = [self.data.answers[index] for index in test_indices]
            outputs = [
                append_llm_output(trained.oof_outputs[i], vote.member, answer.item, results[i])
                for i, answer in zip(test_indices, answers, strict=True)
            ]
            detections = [trained.oof_detections[index] for index in test_indices]
            outputs = extended.apply_detections(answers, outputs, detections)
            fold_grades = build_grades(extended, answers, outputs)
            for index, grade in zip(test_indices, fold_grades, strict=True):
                rubric = ensemble.rubrics[grade.item]
                grades[index] = select_grade(grade, grades[index], results[index], rubric)
        return grades

    def _add_agreements(
        self, contribution: LlmContribution, grades: Sequence[Grade]
    ) -> LlmContribution:
        rubrics, true_scores, rows = self.data.plan.rubrics, self._true_scores, list(self._judged)
        without_llm, with_llm = (
            self._compute_fractions([rubrics[g.item].parse_label(g.label).level for g in group])
            for group in (self.trained.oof_grades, grades)
        )
        gains = np.abs(without_llm - true_scores) - np.abs(with_llm - true_scores)
        return replace(
            contribution,
            alone=ScoreAgreement.compute(true_scores[rows], self._scores[rows]),
            without_llm=ScoreAgreement.compute(true_scores, without_llm),
            with_llm=ScoreAgreement.compute(true_scores, with_llm),
            gain_standard_error=float(gains.std(ddof=1) / np.sqrt(len(gains))),
        )
