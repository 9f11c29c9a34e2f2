"""Partial pooling of noisy effect estimates, by a hierarchical model integrated on a grid.

Each effect is a ratio, such as the points that a criterion earns over those that it promises. Its
prior is a mixture: near the typical ratio, near zero, or an outlier. Without the last two, a
criterion with no evidence of its own would inherit a verdict from the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from rubricate.audit.alignment.regression import EffectEstimate
from rubricate.audit.bootstrap import CONFIDENCE_LEVEL

N_DRAWS = 8000
TAIL_PROBABILITY = (1 - CONFIDENCE_LEVEL) / 2
TYPICAL_RATIO_GRID = np.linspace(-2, 3, 201)
TYPICAL_RATIO_PRIOR_SD = 0.5
SPREAD_GRID = np.array([0.05, 0.1, 0.2, 0.4])
# The mixture's components: typical, zero and outlier.
COMPONENT_WEIGHTS = np.array([0.7, 0.15, 0.15])
ZERO_COMPONENT_SD = 0.03
OUTLIER_COMPONENT_SD = 1.0
# Marks that the criteria predict exactly would otherwise have a likelihood with no width.
MIN_STANDARD_ERROR = 0.02


class PosteriorEffect(NamedTuple):
    """Draws from an effect's posterior, with the interface of `EffectEstimate`."""

    draws: np.ndarray

    @property
    def value(self) -> float:
        return float(self.draws.mean())

    @property
    def low(self) -> float:
        return float(np.quantile(self.draws, TAIL_PROBABILITY))

    @property
    def high(self) -> float:
        return float(np.quantile(self.draws, 1 - TAIL_PROBABILITY))

    def is_significantly_positive(self, alpha: float) -> bool:
        return float(np.mean(self.draws <= 0)) < alpha

    def scale_by(self, factor: float) -> "PosteriorEffect":
        return PosteriorEffect(self.draws * factor)


class PooledRatios(NamedTuple):
    """Joint posterior draws: index i of every array belongs to the same draw."""

    typical: PosteriorEffect
    ratios: list[PosteriorEffect]


def pool_ratios(estimates: Sequence[EffectEstimate], prior_mean: float, seed: int) -> PooledRatios:
    """Return the posterior of each of `estimates`, and of the typical ratio.

    Args:
        estimates: Defined estimates, which are treated as independent.
        prior_mean: The prior mean of the typical ratio.
        seed: The seed of the draws.
    """
    typical, spread = (grid.ravel() for grid in np.meshgrid(TYPICAL_RATIO_GRID, SPREAD_GRID))
    ones = np.ones_like(typical)
    # Shape (n_grid_points, n_components).
    means = np.c_[typical, 0 * ones, typical]
    variances = np.c_[spread, ZERO_COMPONENT_SD * ones, OUTLIER_COMPONENT_SD * ones] ** 2
    # A normal likelihood with the width of the t interval.
    error_variances = [
        max((estimate.high - estimate.value) / stats.norm.isf(TAIL_PROBABILITY), MIN_STANDARD_ERROR)
        ** 2
        for estimate in estimates
    ]
    log_joints = [
        np.log(COMPONENT_WEIGHTS)
        + stats.norm.logpdf(estimate.value, means, np.sqrt(variances + error_variance))
        for estimate, error_variance in zip(estimates, error_variances, strict=True)
    ]
    log_posterior = stats.norm.logpdf(typical, prior_mean, TYPICAL_RATIO_PRIOR_SD) + sum(
        special.logsumexp(log_joint, axis=1) for log_joint in log_joints
    )
    rng = np.random.default_rng(seed)
    grid_indices = rng.choice(len(typical), N_DRAWS, p=special.softmax(log_posterior))
    ratios = []
    for estimate, error_variance, log_joint in zip(
        estimates, error_variances, log_joints, strict=True
    ):
        # The Gumbel-max trick samples one component for each draw.
        components = np.argmax(
            log_joint[grid_indices] + rng.gumbel(size=(N_DRAWS, len(COMPONENT_WEIGHTS))), axis=1
        )
        mean, variance = means[grid_indices, components], variances[grid_indices, components]
        weight = variance / (variance + error_variance)
        draws = rng.normal(
            mean + weight * (estimate.value - mean), np.sqrt(weight * error_variance)
        )
        ratios.append(PosteriorEffect(draws))
    return PooledRatios(PosteriorEffect(typical[grid_indices]), ratios)
