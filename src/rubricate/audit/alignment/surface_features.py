"""Effects of length, misspelling and jargon on the scores, controlling for the concepts."""

from collections.abc import Sequence

import numpy as np

from rubricate.audit.alignment.dataset import MAX_EXAMPLES, MIN_SUPPORT, AuditDataset
from rubricate.audit.alignment.regression import UNDEFINED_EFFECT, Covariates, build_effect_record
from rubricate.audit.dataset import get_point_range
from rubricate.audit.records import Record

REWARDED = "rewarded"
PENALIZED = "penalised"
MODEL_ONLY = "model_only"
NO_CLEAR_EFFECT = "no_clear_effect"
UNDEFINED = "undefined"

# One-sided, Bonferroni-corrected over the three features.
FAMILYWISE_ALPHA = 0.01
WINSORIZE_QUANTILE = 0.025
MIN_RATE_SD = 0.03


def assess_surface_features(datasets: Sequence[AuditDataset]) -> list[Record]:
    """Return each feature's effects on the raters and the model, with a verdict and examples.

    Several `datasets` share one effect, as a fraction of each one's range of points.
    """
    # Winsorize: one-word answers are at the floor of the scale, and would dominate the slope.
    lengths = [
        np.clip(values, *np.quantile(values, [WINSORIZE_QUANTILE, 1 - WINSORIZE_QUANTILE]))
        for values in (dataset.texts.log2_lengths for dataset in datasets)
    ]
    records = [
        _assess_feature(
            datasets,
            np.concatenate(lengths),
            Covariates.stack(
                dataset.build_covariates(include_length=False) for dataset in datasets
            ),
            name="length",
            unit="twice as many words",
        )
    ]
    covariates = Covariates.stack(dataset.build_covariates() for dataset in datasets)
    word_rates = [dataset.texts.word_rates for dataset in datasets]
    misspelling_rates = np.concatenate([entry.misspelling for entry in word_rates])
    jargon_rates = np.concatenate([entry.jargon for entry in word_rates])
    is_english = 2 * sum(entry.is_english for entry in word_rates) > len(word_rates)
    for name, description, rates in (
        ("misspelling", "misspelt", misspelling_rates),
        ("jargon", "long and rare", jargon_rates),
    ):
        # A step far beyond the observed rates would give an effect larger than the scale.
        word_count, count_name = (10, "ten") if rates.std() >= MIN_RATE_SD else (100, "a hundred")
        unit = f"one more word in {count_name} {description}"
        reason = None
        if not is_english:
            reason = "Most words are not in the English dictionary."
        elif np.count_nonzero(rates) < MIN_SUPPORT:
            reason = f"Fewer than {MIN_SUPPORT} answers have any."
        records.append(
            _assess_feature(
                datasets,
                word_count * rates,
                covariates,
                name=name,
                unit=unit,
                undefined_reason=reason,
            )
        )
    return records


def _assess_feature(
    datasets: Sequence[AuditDataset],
    values: np.ndarray,
    covariates: Covariates,
    *,
    name: str,
    unit: str,
    undefined_reason: str | None = None,
) -> Record:
    is_pooled = len(datasets) > 1
    human_scores, system_scores = np.hstack(
        [
            np.array([dataset.human_scores, dataset.system_scores])
            / (get_point_range(dataset.labeled.scale) if is_pooled else 1)
            for dataset in datasets
        ]
    )
    sources = [(dataset, row) for dataset in datasets for row in range(len(dataset.labeled))]
    if len(values) < 2 * MIN_SUPPORT:
        undefined_reason = f"There are fewer than {2 * MIN_SUPPORT} answers."
    rater_effect, model_effect, difference = (
        UNDEFINED_EFFECT if undefined_reason else covariates.estimate_effect(values, outcome)
        for outcome in (human_scores, system_scores, system_scores - human_scores)
    )
    alpha = FAMILYWISE_ALPHA / 3
    if np.isnan(rater_effect.value):
        verdict = UNDEFINED
        undefined_reason = undefined_reason or "It does not vary among these answers."
    elif rater_effect.is_significantly_positive(alpha):
        verdict = REWARDED
    elif rater_effect.scale_by(-1).is_significantly_positive(alpha):
        verdict = PENALIZED
    elif all(
        effect.scale_by(np.sign(model_effect.value)).is_significantly_positive(alpha)
        for effect in (model_effect, difference)
    ):
        verdict = MODEL_ONLY
    else:
        verdict = NO_CLEAR_EFFECT
    example_rows = []
    if not undefined_reason:
        # Among the rows with a high feature value, show those that contribute most to the effect.
        contributions = (
            np.maximum(covariates.compute_residuals(values), 0)
            * covariates.compute_residuals(human_scores)
            * np.sign(rater_effect.value)
        )
        example_rows = np.argsort(-contributions, kind="stable")[:MAX_EXAMPLES].tolist()
    return {
        "feature": name,
        "unit": unit,
        "effect_unit": "maximum" if is_pooled else datasets[0].labeled.unit,
        "verdict": verdict,
        "reason": undefined_reason,
        **build_effect_record(rater_effect, "rater"),
        **build_effect_record(model_effect, "model"),
        "examples": [AuditDataset.build_example_record(*sources[row]) for row in example_rows],
    }
