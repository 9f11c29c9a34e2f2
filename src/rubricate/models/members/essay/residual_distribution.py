"""Converting a scalar score to the ordinal steps of a target vector."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from rubricate.models.target_encoding import OrdinalTargetEncoder

MIN_RESIDUAL_STD = 0.1


@dataclass(frozen=True)
class ResidualDistribution:
    """Models the true level as Gaussian around the score, with the out-of-fold error."""

    std: float

    @classmethod
    def fit(cls, scores: np.ndarray, levels: np.ndarray) -> Self:
        # Rounding to whole levels adds a variance of 1/12, which the steps already account for.
        variance = np.mean((scores - levels) ** 2) - 1 / 12
        return cls(float(np.sqrt(max(variance, MIN_RESIDUAL_STD**2))))

    def compute_cumulative_probabilities(
        self, scores: np.ndarray, target_encoder: OrdinalTargetEncoder
    ) -> np.ndarray:
        """Return the expected passed fraction of each step, of shape (n_samples, n_steps)."""
        z_scores = (scores[:, None] - target_encoder.step_edges) / self.std
        densities = np.exp(-(z_scores**2) / 2) / np.sqrt(2 * np.pi)
        expected_excess = self.std * (z_scores * ndtr(z_scores) + densities)
        return -np.diff(expected_excess) / np.diff(target_encoder.step_edges)
