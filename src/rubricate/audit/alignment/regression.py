"""Least-squares effect estimates, adjusted for covariates, with robust standard errors."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, sparse, stats

from rubricate.audit.bootstrap import CONFIDENCE_LEVEL
from rubricate.audit.records import Record
from rubricate.platform.metrics import safe_divide


class Effect(Protocol):
    """An estimate with an interval from `low` to `high`."""

    @property
    def value(self) -> float: ...

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    def is_significantly_positive(self, alpha: float) -> bool: ...

    def scale_by(self, factor: float) -> "Effect": ...


class EffectEstimate(NamedTuple):
    """A t-distributed estimate, with a confidence interval from `low` to `high`."""

    value: float
    standard_error: float
    degrees_of_freedom: int

    def _compute_margin(self, alpha: float) -> float:
        return float(stats.t.isf(alpha, self.degrees_of_freedom)) * self.standard_error

    @property
    def low(self) -> float:
        return self.value - self._compute_margin((1 - CONFIDENCE_LEVEL) / 2)

    @property
    def high(self) -> float:
        return self.value + self._compute_margin((1 - CONFIDENCE_LEVEL) / 2)

    def is_significantly_positive(self, alpha: float) -> bool:
        """Return the result of a one-sided t-test at the significance level `alpha`."""
        return self.value > self._compute_margin(alpha) + 1e-9

    def scale_by(self, factor: float) -> "EffectEstimate":
        return EffectEstimate(
            self.value * factor, self.standard_error * abs(factor), self.degrees_of_freedom
        )


def build_effect_record(effect: Effect, prefix: str) -> Record:
    return {
        f"{prefix}_effect": effect.value,
        f"{prefix}_low": effect.low,
        f"{prefix}_high": effect.high,
    }


UNDEFINED_EFFECT = EffectEstimate(np.nan, np.nan, 1)


def estimate_mean_effect(differences: np.ndarray) -> EffectEstimate:
    """Estimate the mean of paired differences. One difference gives a NaN standard error."""
    standard_error = stats.sem(differences) if len(differences) > 1 else np.nan
    return EffectEstimate(
        float(differences.mean()), float(standard_error), max(1, len(differences) - 1)
    )


class Covariates:
    """The variables that a regression controls for.

    Args:
        columns: Arrays of shape (n_rows,) or (n_rows, k). They may be collinear, and their span
            must include the intercept.
    """

    def __init__(self, *columns: np.ndarray) -> None:
        self._basis = linalg.orth(np.column_stack(columns).astype(float))
        # Residual degrees of freedom after one more predictor is added.
        self._residual_df = self._basis.shape[0] - self._basis.shape[1] - 1

    @staticmethod
    def stack(blocks: Iterable["Covariates"]) -> "Covariates":
        """Concatenate the rows of `blocks`, each of which keeps its own coefficients."""
        return Covariates(linalg.block_diag(*(block._basis for block in blocks)))

    def with_columns(self, *columns: np.ndarray) -> "Covariates":
        return Covariates(self._basis, *columns)

    def compute_residuals(self, values: np.ndarray) -> np.ndarray:
        return values - self._basis @ (self._basis.T @ values)

    def compute_adjusted_r2(self, outcome: np.ndarray) -> float:
        residual_ss = np.square(self.compute_residuals(outcome)).sum()
        residual_variance = safe_divide(residual_ss, self._residual_df + 1)
        total_variance = safe_divide(outcome.var() * len(outcome), len(outcome) - 1)
        return float(1 - safe_divide(residual_variance, total_variance))

    def estimate_effect(self, predictor: np.ndarray, outcome: np.ndarray) -> EffectEstimate:
        """Estimate the coefficient of `predictor`. Both arrays have shape (n_rows,).

        Returns:
            The estimate, or `UNDEFINED_EFFECT` if `predictor` is collinear with the covariates or
            there are too few rows.
        """
        x, y = self.compute_residuals(predictor.astype(float)), self.compute_residuals(outcome)
        x_ss = x @ x
        if x_ss < 1e-8 or self._residual_df < 1:
            return UNDEFINED_EFFECT
        coefficient = x @ y / x_ss
        residuals = y - coefficient * x
        leverage = np.square(self._basis).sum(axis=1) + x**2 / x_ss
        hc3_variance = np.square(x * residuals / np.maximum(1 - leverage, 1e-6)).sum() / x_ss**2
        # HC3 is too small if a few answers have the same score, so the OLS variance is a floor.
        ols_variance = residuals @ residuals / self._residual_df / x_ss
        standard_error = float(np.sqrt(max(hc3_variance, ols_variance)))
        return EffectEstimate(float(coefficient), standard_error, self._residual_df)

    def score_predictors(self, predictors: sparse.csc_array, outcome: np.ndarray) -> np.ndarray:
        """Score binary `predictors` of shape (n_rows, k), monotonically in their t statistics."""
        x_ss = predictors.sum(axis=0) - np.square(predictors.T @ self._basis).sum(axis=1)
        return predictors.T @ self.compute_residuals(outcome) / np.sqrt(np.maximum(x_ss, 1e-6))
