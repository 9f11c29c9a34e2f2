"""Cluster bootstrap for statistics that are functions of sums, vectorized over the resamples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rubricate.platform.metrics import safe_divide

CONFIDENCE_LEVEL = 0.95
CLUSTER_BATCH_SIZE = 4096
# An interval is biased if the statistic is undefined in many of the resamples.
MIN_DEFINED_FRACTION = 0.9


class BootstrapDistribution(NamedTuple):
    """The bootstrap distribution of one statistic.

    Attributes:
        values: Shape (1 + n_resamples,). The point estimate, then each resample's value.
        why_undefined: The reason to report if the point estimate is NaN.
    """

    values: np.ndarray
    undefined_reason: str

    def subtract_paired(self, other: "BootstrapDistribution") -> "BootstrapDistribution":
        """Return the paired difference. Both operands must come from the same `Bootstrap`."""
        reason = self.undefined_reason if np.isnan(self.values[0]) else other.undefined_reason
        return BootstrapDistribution(self.values - other.values, reason)

    def to_record(self) -> dict[str, Any]:
        """Return `value`, its percentile interval (`low`, `high`) and, if undefined, a `reason`."""
        value, resampled = self.values[0], self.values[1:]
        if np.isnan(value):
            return make_undefined_estimate(self.undefined_reason)
        defined = resampled[~np.isnan(resampled)]
        low = high = np.nan
        if len(defined) >= max(1, MIN_DEFINED_FRACTION * len(resampled)):
            quantiles = [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2]
            low, high = np.quantile(defined, quantiles).tolist()
        return {"value": float(value), "low": low, "high": high, "reason": None}

    def compute_p_value(self) -> float:
        """Return the two-sided p-value for the null hypothesis that the statistic is zero."""
        resampled = self.values[1:][~np.isnan(self.values[1:])].round(12)
        if np.isnan(self.values[0]) or not len(resampled):
            return np.nan
        tail_count = min((resampled <= 0).sum(), (resampled >= 0).sum())
        return min(1.0, 2 * (tail_count + 1) / (len(resampled) + 1))


def make_undefined_estimate(reason: str) -> dict[str, Any]:
    return {"value": np.nan, "low": np.nan, "high": np.nan, "reason": reason}


class Bootstrap:
    """Resamples whole clusters, so a student's answers and an answer's ratings stay together.

    Args:
        clusters: Shape (n_answers,). The cluster id of each answer.
        n_resamples: The number of resamples. A single cluster is not resampled.
        seed: The seed of the random generator.
    """

    def __init__(self, clusters: ArrayLike, n_resamples: int, seed: int) -> None:
        cluster_ids, self._row_to_cluster = np.unique(clusters, return_inverse=True)
        n_clusters = len(cluster_ids)
        rng = np.random.default_rng(seed)
        n_columns = 1 + (n_resamples if n_clusters > 1 else 0)
        self._cluster_counts = np.ones((n_clusters, n_columns), dtype=np.uint8)
        for column in self._cluster_counts.T[1:]:
            column[:] = np.bincount(rng.integers(n_clusters, size=n_clusters), minlength=n_clusters)

    def compute_sums(self, rows: ArrayLike, values: Any) -> np.ndarray:
        """Sum each column of `values` over the data and over each resample.

        Args:
            rows: Shape (n_observations,). The answer that each observation belongs to.
            values: Dense or sparse, of shape (n_observations, n_columns).

        Returns:
            Sums of shape (n_columns, 1 + n_resamples).
        """
        clusters, codes = np.unique(
            self._row_to_cluster[np.asarray(rows, dtype=int)], return_inverse=True
        )
        cluster_sums = sparse.csr_array(encode_one_hot(codes, len(clusters)).T @ values)
        sums = np.zeros((values.shape[1], self._cluster_counts.shape[1]))
        for start in range(0, len(clusters), CLUSTER_BATCH_SIZE):
            batch = slice(start, start + CLUSTER_BATCH_SIZE)
            sums += cluster_sums[batch].T @ self._cluster_counts[clusters[batch]]
        return sums

    def compute_means(self, rows: ArrayLike, *columns: ArrayLike) -> np.ndarray:
        """Average each of `columns`, with the shapes of `compute_sums`."""
        count, *sums = self.compute_sums(rows, np.column_stack([np.ones(np.size(rows)), *columns]))
        return safe_divide(sums, count)


def encode_one_hot(
    codes: np.ndarray, n_classes: int, weights: np.ndarray | float = 1.0
) -> sparse.csr_array:
    """Return an array of shape (len(codes), n_classes) with `weights[i]` at `[i, codes[i]]`."""
    values = np.ones(len(codes)) * weights
    return sparse.csr_array((values, (np.arange(len(codes)), codes)), shape=(len(codes), n_classes))
