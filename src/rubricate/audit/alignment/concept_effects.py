"""Each concept's effect on the human and system scores, pooled across the items of an exam."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rubricate.audit.alignment.dataset import MIN_SUPPORT, AuditDataset, ConceptOccurrences
from rubricate.audit.alignment.regression import (
    UNDEFINED_EFFECT,
    Effect,
    EffectEstimate,
    build_effect_record,
)
from rubricate.audit.alignment.shrinkage import PosteriorEffect, pool_ratios
from rubricate.audit.alignment.verdicts import TOO_FEW_CASES, ConceptEffects, select_verdict
from rubricate.audit.dataset import get_point_range
from rubricate.audit.records import Record
from rubricate.platform.errors import format_count
from rubricate.platform.rubric import Criterion

# With pooling, this many answers must state a concept, and this many must lack it.
MIN_POOLED_SUPPORT = 3
MIN_POOLED_ROWS = 10
# One-sided, Bonferroni-corrected over a rubric's concepts.
FAMILYWISE_ALPHA = 0.025
# A posterior probability needs no correction, because pooling shrinks chance effects.
POSTERIOR_ALPHA = 0.025
# The prior mean of the typical ratio, for the raters, the model and their difference. Matching
# errors and partial credit keep the first two below 1.
PRIOR_RATIOS = (0.5, 0.5, 0.0)


class ConceptAssessments(NamedTuple):
    records: list[dict[str, Record]]
    """For each dataset, the record of each concept id."""
    pooled: list[Record]
    """The `pooled` table."""


class _Estimate(NamedTuple):
    """One concept's least-squares effects on the raters, the model and their difference."""

    dataset_index: int
    concept: ConceptOccurrences
    effects: tuple[EffectEstimate, ...]
    undefined_reason: str | None


def assess_concepts(datasets: Sequence[AuditDataset], seed: int) -> ConceptAssessments:
    """Return each concept's frequency, its effects on the raters and the model, and a verdict.

    Every concept informs the pooled model. Those with too few answers to stand alone take their
    effects from it.
    """
    estimates = [
        _estimate_effects(index, dataset, concept)
        for index, dataset in enumerate(datasets)
        for concept in dataset.concepts
    ]
    poolable = {
        index: estimate
        for index, estimate in enumerate(estimates)
        if not (estimate.undefined_reason or estimate.concept.target_label)
    }
    posteriors = [
        pool_ratios(
            [
                estimate.effects[outcome].scale_by(1 / estimate.concept.nominal_points)
                for estimate in poolable.values()
            ],
            prior_mean,
            seed,
        )
        for outcome, prior_mean in enumerate(PRIOR_RATIOS)
    ]
    ratios = dict(
        zip(
            poolable, zip(*(posterior.ratios for posterior in posteriors), strict=True), strict=True
        )
    )
    typical_ratio = posteriors[0].typical
    records: list[dict[str, Record]] = [{} for _ in datasets]
    for index, estimate in enumerate(estimates):
        dataset = datasets[estimate.dataset_index]
        records[estimate.dataset_index][estimate.concept.id] = _build_record(
            dataset, estimate, ratios.get(index, ()), typical_ratio
        )
    criteria = [
        (estimate.concept, ratios[index][0])
        for index, estimate in poolable.items()
        if isinstance(estimate.concept.definition, Criterion)
    ]
    promised = [(concept, ratio) for concept, ratio in criteria if concept.promised_points]
    pooled = [
        _build_pooled_record(name, entries)
        for name, entries in (("earned_of_promised", promised), ("earned_of_maximum", criteria))
        if entries
    ]
    return ConceptAssessments(records, pooled)


def _estimate_effects(
    dataset_index: int, dataset: AuditDataset, concept: ConceptOccurrences
) -> _Estimate:
    human_outcomes, system_outcomes = dataset.compute_outcomes(concept)
    met_count = int(concept.met.sum())
    min_support = MIN_SUPPORT if concept.target_label else MIN_POOLED_SUPPORT
    effects: tuple[EffectEstimate, ...] = (UNDEFINED_EFFECT,) * 3
    reason = None
    if concept.support < min_support:
        reason = (
            f"It is in {format_count(met_count, 'answer')} and missing from "
            f"{len(concept.met) - met_count:,}. A verdict needs {min_support} of each."
        )
    elif len(concept.met) < max(MIN_POOLED_ROWS, len(dataset.concepts) + 4):
        reason = f"Only {len(concept.met)} answers are marked. Mark more."
    elif human_outcomes.std() < 1e-9:
        reason = "The marks do not vary, so nothing can be seen to move them."
    else:
        covariates = dataset.build_covariates(exclude=concept)
        effects = tuple(
            covariates.estimate_effect(concept.credit, outcome)
            for outcome in (human_outcomes, system_outcomes, human_outcomes - system_outcomes)
        )
        if np.isnan(effects[0].value):
            reason = "It always comes with the same other ideas, so it has no effect of its own."
    return _Estimate(dataset_index, concept, effects, reason)


def _build_record(
    dataset: AuditDataset,
    estimate: _Estimate,
    ratios: Sequence[PosteriorEffect],
    typical_ratio: PosteriorEffect,
) -> Record:
    """`ratios` are the posteriors of `estimate.effects`, or empty if it took no part in pooling."""
    concept, definition = estimate.concept, estimate.concept.definition
    is_pooled = bool(ratios) and (dataset.is_small or concept.support < MIN_SUPPORT)
    effects: Sequence[Effect] = estimate.effects
    if is_pooled:
        effects = [ratio.scale_by(concept.nominal_points) for ratio in ratios]
    verdict, reason = TOO_FEW_CASES, estimate.undefined_reason
    if not reason:
        verdict, reason = select_verdict(
            concept,
            ConceptEffects(*(effect.scale_by(concept.expected_sign) for effect in effects)),
            human_sd=dataset.compute_outcomes(concept)[0].std(),
            typical_effect=typical_ratio.value * abs(concept.nominal_points) if is_pooled else 0,
            alpha=POSTERIOR_ALPHA if is_pooled else FAMILYWISE_ALPHA / len(dataset.concepts),
        )
    intended_label = definition.level if isinstance(definition, Criterion) else definition.label
    return {
        "id": concept.id,
        "description": definition.description,
        "key_point": concept.is_key_point,
        "verdict": verdict,
        "reason": reason,
        "intended": intended_label,
        "promised": concept.promised_points,
        "point_range": get_point_range(dataset.labeled.scale),
        "count": int(concept.met.sum()),
        "share": float(concept.met.mean()),
        "unit": f"chance of {intended_label}"
        if concept.target_label
        else f"{dataset.labeled.unit}s",
        **build_effect_record(effects[0], "rater"),
        **build_effect_record(effects[1], "model"),
        "pooled": is_pooled,
        "below_typical": bool(ratios)
        and PosteriorEffect(ratios[0].draws - typical_ratio.draws).high < 0,
        "corrected": concept.correction_count,
    }


def _build_pooled_record(
    name: str, entries: Sequence[tuple[ConceptOccurrences, PosteriorEffect]]
) -> Record:
    """Return the points that the criteria earn in total, over their nominal points."""
    weights = [concept.nominal_points for concept, _ in entries]
    total = PosteriorEffect(np.average([ratio.draws for _, ratio in entries], 0, weights))
    return {
        "statistic": name,
        "count": len(entries),
        "value": total.value,
        "low": total.low,
        "high": total.high,
    }
