"""Ridge regression on an essay's mean hidden state and its numeric features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rubricate.models.encoders.token_features import EncodedText
from rubricate.models.features import LENGTH_FEATURES
from rubricate.platform.splitting import Split

ALPHAS = 2.0 ** np.arange(-2, 9)
# The mean of a few tokens is noisy, so it is shrunk as if by this many average tokens.
PRIOR_TOKEN_COUNT = 30
MAX_FEATURE_Z_SCORE = 4
# Length is highly predictive, so it is regularized less than the other features.
LENGTH_FEATURE_SCALE = 3


def build_design_matrix(essays: Sequence[EncodedText], numeric_features: np.ndarray) -> np.ndarray:
    """Return shape (n_essays, hidden_size + n_numeric_features)."""
    mean_states = [
        essay.states.float().sum(0).numpy() / (essay.token_count + PRIOR_TOKEN_COUNT)
        for essay in essays
    ]
    # The features are mostly counts, whose square roots relate more linearly to the score.
    roots = np.sign(numeric_features) * np.sqrt(np.abs(numeric_features))
    return np.hstack([mean_states, roots]).astype(float)


@dataclass(frozen=True)
class ClippedRidge:
    """Clips each column to its training range, so that a very long essay cannot extrapolate."""

    lower_bounds: np.ndarray
    upper_bounds: np.ndarray
    mean: np.ndarray
    coefficients: np.ndarray
    """Shape (n_columns, n_targets)."""
    intercepts: np.ndarray

    @classmethod
    def fit_predict_oof(
        cls, design: np.ndarray, hidden_size: int, targets: np.ndarray, splits: Sequence[Split]
    ) -> tuple[Self, np.ndarray]:
        """Return the model, and out-of-fold predictions in the shape of `targets`.

        Args:
            design: From `build_design_matrix`.
            hidden_size: The number of leading columns that are the mean state.
            targets: Shape (n_samples, n_targets), NaN where unknown. The first selects alpha.
            splits: The cross-validation splits.
        """
        from sklearn import linear_model

        max_deviation = MAX_FEATURE_Z_SCORE * design.std(axis=0)
        lower_bounds = np.maximum(design.min(axis=0), design.mean(axis=0) - max_deviation)
        upper_bounds = np.minimum(design.max(axis=0), design.mean(axis=0) + max_deviation)
        lower_bounds[:hidden_size], upper_bounds[:hidden_size] = -np.inf, np.inf
        clipped = design.clip(lower_bounds, upper_bounds)
        mean, std = clipped.mean(axis=0), clipped.std(axis=0)
        # The state columns and the feature columns get the same total variance.
        is_state = np.arange(len(mean)) < hidden_size
        scales = np.where(is_state, hidden_size, len(mean) - hidden_size) ** 0.5 * std
        scales[hidden_size : hidden_size + len(LENGTH_FEATURES)] /= LENGTH_FEATURE_SCALE
        scales[std < 1e-6] = np.inf
        scaled = (clipped - mean) / scales
        alpha = linear_model.RidgeCV(ALPHAS).fit(scaled, targets[:, 0]).alpha_

        def fit_targets(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            models = []
            for target in targets.T:
                labeled = indices[~np.isnan(target[indices])]
                models.append(linear_model.Ridge(alpha).fit(scaled[labeled], target[labeled]))
            return np.array([m.coef_ for m in models]).T, np.array([m.intercept_ for m in models])

        oof_predictions = np.zeros(targets.shape)
        for train_indices, test_indices in splits:
            coefficients, intercepts = fit_targets(train_indices)
            oof_predictions[test_indices] = scaled[test_indices] @ coefficients + intercepts
        coefficients, intercepts = fit_targets(np.arange(len(scaled)))
        model = cls(lower_bounds, upper_bounds, mean, coefficients / scales[:, None], intercepts)
        return model, oof_predictions

    def center_columns(self, design: np.ndarray) -> np.ndarray:
        """Clip each column, and subtract its training mean."""
        return design.clip(self.lower_bounds, self.upper_bounds) - self.mean

    def predict(self, design: np.ndarray) -> np.ndarray:
        return self.center_columns(design) @ self.coefficients + self.intercepts
