"""An ensemble: the members and their combiner, for items on one scale or for a small class."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from rubricate.models import serialization
from rubricate.models.anomaly.detector import AnomalyDetector, AnomalyResult
from rubricate.models.batch import Batch
from rubricate.models.combiner import EnsembleCombiner, WeightedCombiner
from rubricate.models.criteria.calibration import load_adjustments, save_adjustments
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.token_features import TokenFeatureExtractor
from rubricate.models.features import FeatureExtractor, NumericFeatureExtractor
from rubricate.models.fraction_combiner import FractionCombiner
from rubricate.models.llm.vote import LlmVote
from rubricate.models.members.base import LoadContext, Member, MemberOutput, Penalty, PenaltyResult
from rubricate.models.members.essay.encoding import EssayFeatureExtractor
from rubricate.models.members.registry import (
    MEMBERS,
    PENALTIES,
    get_registered_class,
    get_registry_key,
)
from rubricate.models.preprocessing.preprocessor import PreprocessedText, TextPreprocessor
from rubricate.models.review_policy import ReviewPolicy
from rubricate.models.target_encoding import OrdinalTargetEncoder, build_target_encoders
from rubricate.models.verification.detection import Detection
from rubricate.models.verification.effects import VerificationResult, resolve_detections
from rubricate.models.verification.verifier import Verifier
from rubricate.platform.answers import Answer
from rubricate.platform.results.grades import TraitScore
from rubricate.platform.rubric import Rubric


@dataclass(frozen=True)
class AnswerOutput:
    """Everything that the parts of an ensemble predicted for one answer."""

    member_predictions: np.ndarray
    """Shape (n_members, n_outputs), after the penalties."""
    raw_scores: Sequence[Any]
    """Each member's row of `MemberOutput.raw_scores`, or None."""
    traits: Mapping[str, TraitScore]
    penalties: Sequence[PenaltyResult]
    anomalies: AnomalyResult
    variance: float = 0.0
    """The sum of the members' `MemberOutput.variances`."""
    verification: VerificationResult = field(default_factory=VerificationResult)


def collate_outputs(
    answers: Sequence[Answer],
    member_outputs: Sequence[MemberOutput],
    penalty_results: Sequence[Sequence[PenaltyResult]],
    anomalies: Sequence[AnomalyResult],
) -> list[AnswerOutput]:
    """Regroup the parts' results by answer, and apply the penalties. A blank predicts zeros."""
    predictions = np.stack([output.predictions for output in member_outputs], axis=1)
    retained = [[1 - result.fraction for result in results] for results in penalty_results]
    predictions = predictions * np.reshape(np.prod(retained, axis=0), (-1, 1, 1))
    predictions[[answer.is_blank for answer in answers]] = 0
    return [
        AnswerOutput(
            predictions[index],
            [None if o.raw_scores is None else o.raw_scores[index] for o in member_outputs],
            {k: v for o in member_outputs if o.traits for k, v in o.traits[index].items()},
            [results[index] for results in penalty_results],
            anomalies[index],
            sum(float(o.variances[index]) for o in member_outputs if o.variances is not None),
        )
        for index in range(len(answers))
    ]


def stack_outputs(outputs: Sequence[AnswerOutput]) -> tuple[np.ndarray, np.ndarray]:
    """Return the member predictions and the variances, as a combiner takes them."""
    predictions = np.array([output.member_predictions for output in outputs])
    return predictions, np.array([output.variance for output in outputs])


def _get_combiner_type(
    label_strides: Mapping[str, int],
) -> tuple[type[WeightedCombiner], Mapping[str, str]]:
    if label_strides:
        return FractionCombiner, serialization.FRACTION_COMBINER_KEYS
    return EnsembleCombiner, serialization.COMBINER_KEYS


def build_extractors(
    encoders: Mapping[str, Encoder], rubrics: Mapping[str, Rubric], reads_essays: bool = False
) -> dict[str, TokenFeatureExtractor]:
    """Return an unfitted extractor for each encoder."""
    extractor_class = EssayFeatureExtractor if reads_essays else TokenFeatureExtractor
    return {name: extractor_class(encoder, rubrics) for name, encoder in encoders.items()}


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    rubrics: Mapping[str, Rubric]
    label_strides: Mapping[str, int] = field(default_factory=dict)
    """For each item of a small class: the step of its labels, in levels."""
    preprocessors: Mapping[str, TextPreprocessor]
    extractors: Mapping[str, TokenFeatureExtractor]
    """By encoder name. The main encoder is always present."""
    features: FeatureExtractor
    matchers: Mapping[str, CriterionMatcher]
    """For each item that has criteria or, in a provisional ensemble or small class, references."""
    members: Sequence[Member]
    penalties: Sequence[Penalty] = ()
    combiner: WeightedCombiner
    label_counts: Mapping[str, int]
    """The number of training answers with each label or, in a small class, to each item."""
    anomaly_detector: AnomalyDetector | None = None
    verifier: Verifier | None = None
    review_policy: ReviewPolicy | None = None
    provisional: bool = False
    """If true, every grade is flagged, so there is no anomaly detector or review policy."""
    reads_essays: bool = False
    llm: LlmVote | None = None
    """The other fields exclude it, so they are the fallback for an answer that it cannot judge."""

    @cached_property
    def with_llm(self) -> Self:
        """The ensemble whose last member is the language model, if there is one.

        That member needs judgments, so `predict_batch_with_llm` predicts in place of `predict`.
        """
        if not (llm := self.llm):
            return self
        members = [*self.members, cast(Member, llm.member)]
        return replace(
            self, members=members, combiner=llm.combiner, review_policy=llm.review_policy, llm=None
        )

    @cached_property
    def target_encoders(self) -> dict[str, OrdinalTargetEncoder]:
        return build_target_encoders(self.rubrics, self.label_strides)

    @property
    def member_names(self) -> list[str]:
        return [member.name for member in self.members]

    def get_member[M](self, member_class: type[M]) -> M:
        """Return the member of that class, or raise `LookupError`."""
        for member in self.members:
            if isinstance(member, member_class):
                return member
        raise LookupError(f"The ensemble has no {member_class.__name__}.")

    def replace_member(self, new_member: Member) -> Self:
        """Return a copy in which `new_member` stands for the member of the same name."""
        members = [new_member if m.name == new_member.name else m for m in self.members]
        return replace(self, members=members)

    def make_batch(self, answers: Sequence[Answer]) -> Batch:
        preprocessed = [
            self.preprocessors[answer.item].preprocess_text(answer.text)
            if answer.item in self.preprocessors
            else PreprocessedText(answer.text, answer.text)
            for answer in answers
        ]
        return Batch(answers, preprocessed, self.features, self.extractors)

    def predict(self, batch: Batch) -> list[AnswerOutput]:
        member_outputs = [member.predict(batch) for member in self.members]
        penalty_results = [penalty.predict(batch) for penalty in self.penalties]
        anomalies = [AnomalyResult()] * len(batch.answers)
        if self.anomaly_detector:
            anomalies = self.anomaly_detector.detect_anomalies(batch, self.rubrics)
        outputs = collate_outputs(batch.answers, member_outputs, penalty_results, anomalies)
        if not self.verifier:
            return outputs
        detections = self.verifier.detect_conflicts(
            batch, self.predict_levels(batch.answers, outputs)
        )
        return self.apply_detections(batch.answers, outputs, detections)

    def predict_levels(
        self, answers: Sequence[Answer], outputs: Sequence[AnswerOutput]
    ) -> list[int]:
        """Return the levels that the members give, before verification."""
        levels = np.zeros(len(answers), int)
        for target_encoder, rows in self.group_by_scale(answers).items():
            predictions, variances = stack_outputs([outputs[row] for row in rows])
            labels = self.combiner.predict(target_encoder, predictions, variances).labels
            levels[rows] = [label.level for label in labels]
        return levels.tolist()

    def group_by_scale(self, answers: Sequence[Answer]) -> dict[OrdinalTargetEncoder, list[int]]:
        """Return the indices of the answers that share each target encoder."""
        groups = defaultdict(list)
        for index, answer in enumerate(answers):
            groups[self.target_encoders[answer.item]].append(index)
        return groups

    def apply_detections(
        self,
        answers: Sequence[Answer],
        outputs: Sequence[AnswerOutput],
        detections: Sequence[Sequence[Detection]],
    ) -> list[AnswerOutput]:
        """Return `outputs` with their verification results."""
        verified = list(outputs)
        if not self.verifier or not any(detections):
            return verified
        for index, level in enumerate(self.predict_levels(answers, outputs)):
            if detections[index]:
                target_encoder = self.target_encoders[answers[index].item]
                weights = self.combiner.build_weight_matrix(target_encoder)
                result = resolve_detections(
                    detections[index],
                    text=answers[index].text,
                    level=level,
                    prediction=(outputs[index].member_predictions * weights).sum(axis=0),
                    rubric=self.rubrics[answers[index].item],
                    target_encoder=target_encoder,
                    policy=self.verifier.policy,
                )
                verified[index] = replace(outputs[index], verification=result)
        return verified

    def save(self, directory: Path) -> None:
        directory.mkdir()
        encode = serialization.encode_fields
        detector, policy = self.anomaly_detector, self.review_policy
        serialization.save_ensemble_settings(
            directory,
            rubrics={item: rubric.model_dump() for item, rubric in self.rubrics.items()},
            members=[get_registry_key(MEMBERS, member) for member in self.members],
            penalties=[get_registry_key(PENALTIES, penalty) for penalty in self.penalties],
            reads_essays=self.reads_essays,
            encoder_names=list(self.extractors),
            label_strides=self.label_strides,
            combiner=encode(self.combiner, _get_combiner_type(self.label_strides)[1]),
            label_counts=self.label_counts,
            ngram_names=self.features.ngram_names,
            matcher_items=list(self.matchers),
            key_points={
                item: [criterion.model_dump() for criterion in matcher.rubric.criteria]
                for item, matcher in self.matchers.items()
                if matcher.rubric.criteria and not self.rubrics[item].criteria
            },
            provisional=self.provisional,
            verifier=self.verifier and self.verifier.save(directory),
            anomaly_detector=detector and encode(detector, serialization.ANOMALY_DETECTOR_KEYS),
            review_policy=policy and encode(policy, serialization.REVIEW_POLICY_KEYS),
            preprocessors={
                item: [getattr(preprocessor, name) for name in serialization.PREPROCESSOR_FIELDS]
                for item, preprocessor in self.preprocessors.items()
            },
        )
        save_adjustments(self.matchers, directory)
        for name, extractor in self.extractors.items():
            extractor.save(serialization.get_heads_path(directory, name))
        for member in self.members:
            member.save(directory)
        for penalty in self.penalties:
            penalty.save(directory)
        if self.llm:
            self.llm.save(directory, _get_combiner_type(self.label_strides)[1])

    @classmethod
    def load(
        cls, directory: Path, encoders: Mapping[str, Encoder], criterion_models: CriterionModels
    ) -> Self:
        settings, decode = (
            serialization.load_ensemble_settings(directory),
            serialization.decode_fields,
        )
        rubrics = {item: Rubric(**fields) for item, fields in settings["rubrics"].items()}
        provisional, reads_essays = settings["provisional"], settings["reads_essays"]
        # Stored, since a later release may split a reference differently.
        matched = rubrics | {
            item: rubrics[item].with_changes(criteria=criteria)
            for item, criteria in settings["key_points"].items()
        }
        matchers = load_adjustments(
            {i: CriterionMatcher(matched[i], criterion_models) for i in settings["matcher_items"]},
            directory,
        )
        used_encoders = {name: encoders[name] for name in settings["encoder_names"]}
        extractors = build_extractors(used_encoders, rubrics, reads_essays)
        for name, extractor in extractors.items():
            extractor.load_statistics(serialization.get_heads_path(directory, name))
        label_strides = settings["label_strides"]
        target_encoders = build_target_encoders(rubrics, label_strides)
        target_encoder = next(iter(target_encoders.values()))
        context = LoadContext(extractors, target_encoder, matchers, criterion_models)
        combiner_class, combiner_keys = _get_combiner_type(label_strides)
        numeric_features = NumericFeatureExtractor(
            rubrics, matchers, provisional=provisional, with_style=reads_essays
        )
        detector, policy = settings["anomaly_detector"], settings["review_policy"]
        return cls(
            rubrics=rubrics,
            label_strides=label_strides,
            preprocessors={
                item: TextPreprocessor(
                    rubrics[item],
                    **dict(zip(serialization.PREPROCESSOR_FIELDS, values, strict=True)),
                )
                for item, values in settings["preprocessors"].items()
            },
            extractors=extractors,
            features=FeatureExtractor(settings["ngram_names"], numeric_features),
            matchers=matchers,
            members=[
                get_registered_class(MEMBERS, key).load(directory, context)
                for key in settings["members"]
            ],
            penalties=[
                get_registered_class(PENALTIES, key).load(directory, context)
                for key in settings["penalties"]
            ],
            combiner=combiner_class(**decode(settings["combiner"], combiner_keys)),
            label_counts=settings["label_counts"],
            anomaly_detector=detector
            and AnomalyDetector(**decode(detector, serialization.ANOMALY_DETECTOR_KEYS)),
            review_policy=policy
            and ReviewPolicy(**decode(policy, serialization.REVIEW_POLICY_KEYS)),
            verifier=settings["verifier"]
            and Verifier.load(directory, settings["verifier"], context, criterion_models),
            provisional=provisional,
            reads_essays=reads_essays,
            llm=LlmVote.load(directory, target_encoders, combiner_class, combiner_keys),
        )
