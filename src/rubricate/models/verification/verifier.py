"""One ensemble's verification stage: it runs every checker on the answers that it could affect."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.members.base import LoadContext
from rubricate.models.parallel import parallel_map
from rubricate.models.training_data import TrainingContext
from rubricate.models.verification.claims import Claim, get_max_level, has_claims
from rubricate.models.verification.contradiction import ContradictionChecker
from rubricate.models.verification.detection import Detection
from rubricate.models.verification.numbers.checker import NumberChecker
from rubricate.models.verification.policy import LabeledDetection, VerificationPolicy
from rubricate.models.verification.rejection import is_rejected_statement
from rubricate.models.verification.reversal.detector import ReversalDetector
from rubricate.platform.answers import Answer
from rubricate.platform.progress import track_progress
from rubricate.platform.rubric import Rubric

# Training checks a sample for contradictions, since an NLI pass costs as much as ten grades.
MAX_TRAINING_CLAIM_CHECKS = 240


class TrainedVerifier(NamedTuple):
    verifier: "Verifier"
    detections: list[list[Detection]]
    """For each training answer."""
    unchecked_flag_rate: float
    """The estimated fraction of the answers that has a contradiction outside the sample."""


@dataclass(frozen=True)
class Verifier:
    rubrics: Mapping[str, Rubric]
    number_checkers: Mapping[str, NumberChecker]
    contradiction_checkers: Mapping[str, ContradictionChecker]
    """For each item that has criteria or references, if there is a verification model."""
    reversal_detector: ReversalDetector | None = None
    policy: VerificationPolicy = field(default_factory=VerificationPolicy)

    @classmethod
    def from_rubrics(cls, rubrics: Mapping[str, Rubric], models: CriterionModels | None) -> Self:
        """Return the stage as it is before any training."""
        model = models.verification if models and any(map(has_claims, rubrics.values())) else None
        return cls(
            rubrics,
            {item: NumberChecker(rubric) for item, rubric in rubrics.items()},
            {
                item: ContradictionChecker(rubric, model)
                for item, rubric in rubrics.items()
                if model and has_claims(rubric)
            },
        )

    def detect_conflicts(self, batch: Batch, levels: Sequence[int]) -> list[list[Detection]]:
        """Return each answer's detections, given the level that the members predicted."""
        detections = []
        for answer, level in zip(batch.answers, levels, strict=True):
            detections.append(self.number_checkers[answer.item].find_conflicts(answer.text))
            if checker := self.contradiction_checkers.get(answer.item):
                ignored_claims = self.policy.ignored_claims.get(answer.item, ())
                detections[-1] += checker.find_conflicts(answer.text, level, ignored_claims)
        top_indices = self._select_top_indices(batch.answers, levels)
        if self.reversal_detector and top_indices:
            reversals = self.reversal_detector.find_conflicts(batch, top_indices)
            for index, answer_reversals in zip(top_indices, reversals, strict=True):
                detections[index] += _select_asserted(answer_reversals, batch.answers[index].text)
        return detections

    def fit_predict_oof(self, context: TrainingContext, levels: Sequence[int]) -> TrainedVerifier:
        """Fit the policy, and return the training answers' detections.

        `levels` are the out-of-fold predictions. Only a sample is checked for contradictions.
        """
        answers = context.data.answers
        detections = [self.number_checkers[a.item].find_conflicts(a.text) for a in answers]
        detector, reversals = ReversalDetector.fit_predict_oof(context)
        for index in self._select_top_indices(answers, levels):
            detections[index] += _select_asserted(reversals[index], answers[index].text)
        eligible = self._select_claims(context, levels)
        sample, check_counts = [], Counter[tuple[str, str]]()
        for index, claims in eligible.items():
            if check_counts.total() < MAX_TRAINING_CLAIM_CHECKS:
                sample.append(index)
                check_counts.update((answers[index].item, claim.text) for claim in claims)

        def find_contradictions(index: int) -> list[Detection]:
            checker = self.contradiction_checkers[answers[index].item]
            return checker.find_conflicts(answers[index].text, levels[index])

        if sample:
            results = parallel_map(find_contradictions, sample)
            tracked = track_progress(results, context.progress, "Checking the claims", len(sample))
            for contradictions, index in zip(tracked, sample, strict=True):
                detections[index] += contradictions
        labeled = []
        for index, (answer, found) in enumerate(zip(answers, detections, strict=True)):
            label, level = context.data.labels[index], levels[index]
            limits = [get_max_level(self.rubrics[answer.item], d.criterion_id) for d in found]
            labeled += [
                LabeledDetection(detection, answer.item, index, label.level > limit)
                for detection, limit in zip(found, limits, strict=True)
                if level > limit
            ]
        policy = VerificationPolicy.fit(labeled, check_counts)
        detections = [
            [d for d in found if d.conflicts_with not in policy.ignored_claims.get(answer.item, ())]
            for answer, found in zip(answers, detections, strict=True)
        ]
        flagged = [any(d.kind == "contradiction" for d in detections[index]) for index in sample]
        unchecked_count = len(eligible) - len(sample)
        return TrainedVerifier(
            replace(self, reversal_detector=detector, policy=policy),
            detections,
            sum(flagged) / max(len(sample), 1) * unchecked_count / len(answers),
        )

    def _select_top_indices(self, answers: Sequence[Answer], levels: Sequence[int]) -> list[int]:
        return [
            index
            for index, answer in enumerate(answers)
            if levels[index] > get_max_level(self.rubrics[answer.item])
        ]

    def _select_claims(
        self, context: TrainingContext, levels: Sequence[int]
    ) -> dict[int, list[Claim]]:
        """Return the claims to check, by the index of each answer that has any, in random order."""
        answers = context.data.answers
        return {
            index: claims
            for index in random.Random(context.seed).sample(range(len(answers)), len(answers))
            if (checker := self.contradiction_checkers.get(answers[index].item))
            and (claims := checker.select_claims(answers[index].text, levels[index]))
        }

    def save(self, directory: Path) -> dict[str, Any]:
        """Write the learned detector, and return the settings to store with the ensemble's."""
        if self.reversal_detector:
            self.reversal_detector.save(directory)
        fields = vars(self.policy) | {
            "checks_contradictions": bool(self.contradiction_checkers),
            "detects_reversals": bool(self.reversal_detector),
        }
        return serialization.encode_fields(fields, serialization.VERIFIER_KEYS)

    @classmethod
    def load(
        cls,
        directory: Path,
        stored: Mapping[str, Any],
        context: LoadContext,
        criterion_models: CriterionModels,
    ) -> Self:
        fields = serialization.decode_fields(stored, serialization.VERIFIER_KEYS)
        models = criterion_models if fields["checks_contradictions"] else None
        rubrics = context.extractors[serialization.MAIN_ENCODER].rubrics
        detector = (
            ReversalDetector.load(directory, context) if fields["detects_reversals"] else None
        )
        policy = VerificationPolicy(fields["cap_thresholds"], fields["ignored_claims"])
        return replace(cls.from_rubrics(rubrics, models), reversal_detector=detector, policy=policy)


def _select_asserted(detections: Sequence[Detection], text: str) -> list[Detection]:
    return [d for d in detections if not is_rejected_statement(text, d.start, d.end)]
