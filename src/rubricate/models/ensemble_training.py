"""Training one ensemble: its members by cross-validation, then the combiner on their output."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rubricate.models.anomaly.detector import AnomalyDetector
from rubricate.models.combiner import EnsembleCombiner, WeightedCombiner
from rubricate.models.criteria.calibration import fit_adjustments
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.ensemble import (
    AnswerOutput,
    Ensemble,
    build_extractors,
    collate_outputs,
    stack_outputs,
)
from rubricate.models.finetuning.loop import FineTunedHeads
from rubricate.models.fraction_combiner import FractionCombiner
from rubricate.models.grade_builder import build_grades
from rubricate.models.members.base import Member, MemberOutput, Penalty
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.members.registry import MEMBERS, PENALTIES, get_registered_class
from rubricate.models.planning import EnsemblePlan
from rubricate.models.review_policy import ReviewPolicy
from rubricate.models.serialization import FINETUNED_ENCODER, MAIN_ENCODER
from rubricate.models.training_data import SharedInputs, TrainingContext, TrainingData
from rubricate.models.verification.detection import Detection
from rubricate.models.verification.verifier import Verifier
from rubricate.platform.progress import Progress
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.summary import EssaySummary
from rubricate.platform.splitting import Split, make_splits


class TrainedEnsemble(NamedTuple):
    ensemble: Ensemble
    oof_grades: Sequence[Grade] = ()
    """For each training answer, before the review policy is applied. Empty if provisional."""
    essay_summary: EssaySummary | None = None
    oof_outputs: Sequence[AnswerOutput] = ()
    """This and the next three are what another member needs, to join the ensemble afterwards."""
    oof_detections: Sequence[Sequence[Detection]] = ()
    splits: Sequence[Split] = ()
    unchecked_flag_rate: float = 0.0


class _FittedParts(NamedTuple):
    members: Sequence[Member]
    member_outputs: Sequence[MemberOutput]
    penalties: Sequence[Penalty]
    anomaly_detector: AnomalyDetector
    oof_outputs: Sequence[AnswerOutput]


def train_ensemble(
    data: TrainingData,
    encoders: Mapping[str, Encoder],
    matchers: Mapping[str, CriterionMatcher],
    *,
    criterion_models: CriterionModels,
    verifier: Verifier | None,
    finetuned: FineTunedHeads | None,
    seed: int,
    progress: Progress | None,
) -> TrainedEnsemble:
    plan, config = data.plan, data.plan.config
    if plan.is_small_class:
        # The small-class member already reads with the companion's model.
        encoders = {MAIN_ENCODER: encoders[MAIN_ENCODER]}
    extractors = build_extractors(encoders, plan.rubrics, config.reads_essays)
    context = TrainingContext(
        data=data,
        inputs=SharedInputs(data, extractors, matchers, progress),
        splits=data.make_splits(config.folds, seed),
        config=config,
        seed=seed,
        progress=progress,
        matchers=matchers,
        criterion_models=criterion_models,
    )
    parts = _fit_parts(context)
    all_indices = np.arange(len(data.answers))
    true_labels = [
        plan.rubrics[answer.item].format_label(label)
        for answer, label in zip(data.answers, data.labels, strict=True)
    ]
    selector = context.inputs.ngram_selector
    ensemble = Ensemble(
        rubrics=plan.rubrics,
        label_strides=plan.label_strides,
        preprocessors=data.preprocessors,
        extractors=extractors,
        features=selector.select_features(all_indices, data.targets, config.ngrams)[0],
        matchers=adjust_matchers(plan, matchers),
        members=parts.members,
        penalties=parts.penalties,
        combiner=fit_combiner(data, parts.oof_outputs, all_indices),
        label_counts=dict(Counter(data.items if plan.is_small_class else true_labels)),
        anomaly_detector=parts.anomaly_detector,
        reads_essays=config.reads_essays,
    )
    outputs = parts.oof_outputs
    detections: list[list[Detection]] = [[] for _ in outputs]
    unchecked_flag_rate = 0.0
    if verifier:
        levels = ensemble.predict_levels(data.answers, outputs)
        verifier, detections, unchecked_flag_rate = verifier.fit_predict_oof(context, levels)
        ensemble = replace(ensemble, verifier=verifier)
    oof_grades = _build_oof_grades(ensemble, data, outputs, detections, context.splits)
    held_out_grades = oof_grades
    if finetuned:
        # Only its validation answers are held out from every part of the final ensemble.
        indices = finetuned.validation_indices
        ensemble, outputs = _add_finetuned_heads(ensemble, data, outputs, finetuned)
        ensemble = replace(ensemble, combiner=fit_combiner(data, outputs, indices))
        folds = np.arange(len(indices)) % config.folds
        splits = [Split(indices[train], indices[test]) for train, test in make_splits(folds)]
        held_out_grades = _build_oof_grades(ensemble, data, outputs, detections, splits)
    review_policy = fit_review_policy(data, held_out_grades, unchecked_flag_rate)
    summary = {key: value for o in parts.member_outputs for key, value in o.summary.items()}
    return TrainedEnsemble(
        replace(ensemble, review_policy=review_policy),
        list(oof_grades.values()),
        EssaySummary(**summary) if summary else None,
        outputs,
        detections,
        context.splits,
        unchecked_flag_rate,
    )


def adjust_matchers(
    plan: EnsemblePlan, matchers: Mapping[str, CriterionMatcher]
) -> dict[str, CriterionMatcher]:
    adjusted = {}
    for item, matcher in matchers.items():
        answers = [*(example.answer for example in plan.examples), *plan.unlabeled_answers]
        answers = [answer for answer in answers if answer.item == item]
        if plan.is_small_class and (
            matcher.rubric.has_point_scale or not plan.rubrics[item].criteria
        ):
            # A few totals, with partial credit, do not say which criteria were met. Ticks do.
            answers = [replace(answer, marks={}) for answer in answers]
        adjusted[item] = fit_adjustments(matcher, answers)
    return adjusted


def _fit_parts(context: TrainingContext) -> _FittedParts:
    member_classes = [get_registered_class(MEMBERS, key) for key, _ in context.config.members]
    cpu_classes = [member_class for member_class in member_classes if not member_class.uses_encoder]
    profile = context.inputs.extractors[MAIN_ENCODER].encoder.profile

    def fit_member(member_class: type[Member]) -> tuple[Member, MemberOutput]:
        return member_class.fit_predict_oof(context)

    with ThreadPoolExecutor() as executor:
        # With a GPU, the members that need no encoder train in the background.
        run_all = map if profile.runs_on_cpu_cores else executor.map
        cpu_results = run_all(fit_member, cpu_classes)
        # These come first, because a member may replace the main encoder's cached states.
        detector, anomalies = AnomalyDetector.fit_predict_oof(context)
        penalties = [
            get_registered_class(PENALTIES, key).fit_predict_oof(context)
            for key in context.config.penalties
        ]
        fitted = {c: fit_member(c) for c in member_classes if c.uses_encoder}
        context.inputs.release_encodings()
        fitted.update(zip(cpu_classes, cpu_results, strict=True))
    members, outputs = zip(*(fitted[member_class] for member_class in member_classes), strict=True)
    penalty_results = [results for _, results in penalties]
    oof_outputs = collate_outputs(context.data.answers, outputs, penalty_results, anomalies)
    return _FittedParts(
        members, outputs, [penalty for penalty, _ in penalties], detector, oof_outputs
    )


def fit_combiner(
    data: TrainingData, outputs: Sequence[AnswerOutput], indices: np.ndarray
) -> WeightedCombiner:
    predictions, variances = stack_outputs([outputs[index] for index in indices])
    if data.plan.is_small_class:
        target_encoders = [data.target_encoders[data.answers[index].item] for index in indices]
        return FractionCombiner.fit(
            target_encoders, predictions, variances, data.targets[indices], data.plan.config
        )
    return EnsembleCombiner.fit(
        data.target_encoder,
        predictions,
        data.targets[indices],
        [data.labels[index] for index in indices],
        data.plan.config,
    )


def _add_finetuned_heads(
    ensemble: Ensemble,
    data: TrainingData,
    outputs: Sequence[AnswerOutput],
    finetuned: FineTunedHeads,
) -> tuple[Ensemble, list[AnswerOutput]]:
    """Return the ensemble with the heads, and `outputs` with their vote on the validation set."""
    heads, frozen_member = finetuned.head_ensemble, ensemble.get_member(EncoderHeadsMember)
    member = EncoderHeadsMember({**frozen_member.head_ensembles, FINETUNED_ENCODER: heads})
    row, weight = (
        ensemble.member_names.index(member.name),
        member.encoder_weights[FINETUNED_ENCODER],
    )
    indices = [i for i in finetuned.validation_indices.tolist() if not data.answers[i].is_blank]
    encoded = heads.extractor.transform(
        [data.preprocessed[i].text for i in indices], [data.answers[i].item for i in indices]
    )
    updated = list(outputs)
    for index, prediction in zip(indices, heads.predict(encoded), strict=True):
        predictions = outputs[index].member_predictions.copy()
        predictions[row] += weight * (prediction - predictions[row])
        updated[index] = replace(outputs[index], member_predictions=predictions)
    extractors = {**ensemble.extractors, FINETUNED_ENCODER: heads.extractor}
    return replace(ensemble.replace_member(member), extractors=extractors), updated


def _build_oof_grades(
    ensemble: Ensemble,
    data: TrainingData,
    outputs: Sequence[AnswerOutput],
    detections: Sequence[Sequence[Detection]],
    splits: Sequence[Split],
) -> dict[int, Grade]:
    """Return the grades of the splits' test answers, by index and in that order.

    The combiner is refitted without each fold too, or its cut points would leak the labels.
    """
    grades = dict[int, Grade]()
    for train_indices, test_indices in splits:
        fold_ensemble = replace(ensemble, combiner=fit_combiner(data, outputs, train_indices))
        answers = [data.answers[index] for index in test_indices]
        verified = fold_ensemble.apply_detections(
            answers, [outputs[i] for i in test_indices], [detections[i] for i in test_indices]
        )
        fold_grades = build_grades(fold_ensemble, answers, verified)
        grades.update(zip(test_indices.tolist(), fold_grades, strict=True))
    return dict(sorted(grades.items()))


def fit_review_policy(
    data: TrainingData, grades: Mapping[int, Grade], unchecked_flag_rate: float
) -> ReviewPolicy:
    """Fit on held-out grades, by their indices in `data`."""
    true_labels = _tolerate_near_misses(data, grades)
    policy = ReviewPolicy.fit(list(grades.values()), true_labels, unchecked_flag_rate)
    # A small class's combiner flags by expected error.
    return replace(policy, confidence_threshold=0.0) if data.plan.is_small_class else policy


def _tolerate_near_misses(data: TrainingData, grades: Mapping[int, Grade]) -> list[str]:
    """On a wide scale, replace a true label by the predicted one if that is within tolerance."""
    labels = []
    for index, grade in grades.items():
        rubric = data.plan.rubrics[grade.item]
        distance = abs(rubric.parse_label(grade.label).level - data.labels[index].level)
        is_tolerated = 0 < distance <= rubric.level_tolerance
        labels.append(grade.label if is_tolerated else rubric.format_label(data.labels[index]))
    return labels
