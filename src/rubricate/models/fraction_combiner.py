"""The combiner of a small class, whose members predict a fraction of each item's scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betainc

from rubricate.models.combiner import CombinedPrediction, WeightedCombiner, fit_weights
from rubricate.models.config import TrainingConfig
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.rubric import ParsedLabel

# A mark's variance is `p(1 - p) * (dispersion + p(1 - p) * logit_variance)`, at a fraction p.
PRIOR_DISPERSION = 0.1
PRIOR_LOG_DISPERSION_STD = 0.6
DISPERSION_GRID = np.geomspace(0.02, 0.6, 15)
MAX_RELATIVE_VARIANCE = 0.9
MIN_FRACTION = 1e-3
MIN_FULL_MARKS_FRACTION = 0.875
# A rater's slip, which no variance would explain.
MIN_LIKELIHOOD = 2e-3
# As fractions of the scale. Between them, the threshold accepts this fraction of the grades.
MIN_ERROR_THRESHOLD, MAX_ERROR_THRESHOLD = 0.08, 0.15
ACCEPTED_FRACTION = 0.45


@dataclass(frozen=True)
class FractionCombiner(WeightedCombiner):
    """A weighted mean, around which a rater's mark has a beta distribution."""

    dispersion: float = PRIOR_DISPERSION
    max_expected_error: float = MIN_ERROR_THRESHOLD
    """As a fraction of the scale. A grade with a larger expected error is flagged."""

    @classmethod
    def fit(
        cls,
        target_encoders: Sequence[OrdinalTargetEncoder],
        member_predictions: np.ndarray,
        variances: np.ndarray,
        targets: np.ndarray,
        config: TrainingConfig,
    ) -> Self:
        """Fit on out-of-fold predictions. Each sample has its own item's target encoder."""
        weights = fit_weights(member_predictions, targets, config, min_weight=0)
        return cls(weights, weights).calibrate(
            target_encoders, member_predictions, variances, targets
        )

    def calibrate(
        self,
        target_encoders: Sequence[OrdinalTargetEncoder],
        member_predictions: np.ndarray,
        variances: np.ndarray,
        targets: np.ndarray,
    ) -> Self:
        """Return a copy with these weights, whose dispersion and threshold fit the samples."""
        fractions = member_predictions[..., 0] @ self.level_weights
        groups = [
            (encoder, np.flatnonzero([other is encoder for other in target_encoders]))
            for encoder in dict.fromkeys(target_encoders)
        ]
        losses = (np.log(DISPERSION_GRID / PRIOR_DISPERSION) / PRIOR_LOG_DISPERSION_STD) ** 2 / 2
        for encoder, rows in groups:
            last_step = len(encoder.label_levels) - 1
            steps = np.rint(targets[rows, 0] * last_step).astype(int)
            probabilities = _compute_step_probabilities(
                fractions[rows], variances[rows], DISPERSION_GRID[:, None], last_step
            )
            losses -= np.log(probabilities[:, np.arange(len(rows)), steps] + MIN_LIKELIHOOD).sum(1)
        fitted = replace(self, dispersion=float(DISPERSION_GRID[losses.argmin()]))
        errors = [
            fitted.select_labels(
                encoder, fractions[rows, None], (), variances[rows]
            ).relative_errors
            for encoder, rows in groups
        ]
        threshold = np.quantile(np.concatenate(errors), ACCEPTED_FRACTION)
        threshold = threshold.clip(MIN_ERROR_THRESHOLD, MAX_ERROR_THRESHOLD)
        return replace(fitted, max_expected_error=float(threshold))

    def select_labels(
        self,
        target_encoder: OrdinalTargetEncoder,
        averaged: np.ndarray,
        max_levels: Sequence[int | None] = (),
        variances: np.ndarray | None = None,
    ) -> CombinedPrediction:
        """Round to the teacher's step. Near the top, give full marks if those are probable."""
        label_levels, level_count = target_encoder.label_levels, target_encoder.level_count
        expected_levels = target_encoder.compute_expected_level(averaged)
        step_probabilities = _compute_step_probabilities(
            expected_levels / (level_count - 1),
            np.zeros(len(averaged)) if variances is None else variances,
            self.dispersion,
            len(label_levels) - 1,
        )
        steps = np.abs(label_levels - expected_levels[:, None]).argmin(axis=1)
        is_near_top = expected_levels >= MIN_FULL_MARKS_FRACTION * (level_count - 1)
        steps[is_near_top & (step_probabilities[:, -1] > 0.5)] = len(label_levels) - 1
        for row, max_level in enumerate(max_levels):
            if max_level is not None:
                steps[row] = min(steps[row], (label_levels <= max_level).sum() - 1)
        levels = label_levels[steps]
        probabilities = np.zeros((len(averaged), level_count))
        probabilities[:, label_levels] = step_probabilities
        is_tolerated = np.abs(label_levels - levels[:, None]) <= target_encoder.level_tolerance
        return CombinedPrediction(
            [ParsedLabel(level) for level in levels.tolist()],
            expected_levels,
            (step_probabilities * is_tolerated).sum(axis=1),
            probabilities,
        )


def _compute_step_probabilities(
    fractions: np.ndarray, variances: np.ndarray, dispersion: float | np.ndarray, last_step: int
) -> np.ndarray:
    """Return the probabilities of the marks 0 to `last_step`, along a new last axis."""
    mean = fractions.clip(MIN_FRACTION, 1 - MIN_FRACTION)
    relative_variance = dispersion + mean * (1 - mean) * variances
    if last_step == 1:
        # Right or wrong: the mean leaves no freedom.
        return np.broadcast_to(np.stack([1 - mean, mean], -1), (*relative_variance.shape, 2)).copy()
    concentration = 1 / np.minimum(relative_variance, MAX_RELATIVE_VARIANCE) - 1
    edges = ((np.arange(last_step + 2) - 0.5) / last_step).clip(0, 1)
    alpha, beta = (concentration * mean)[..., None], (concentration * (1 - mean))[..., None]
    return np.diff(betainc(alpha, beta, edges))
