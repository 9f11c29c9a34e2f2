"""The configuration, result type and helpers that aggregation methods share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rubricate.peer.reviews import FloatArray, IntArray
from rubricate.platform.errors import InputError

# The Gamma prior on each grader's reliability weight. Its mean is 1.
WEIGHT_PRIOR_SHAPE = 10.0
WEIGHT_PRIOR_RATE = 10.0


@dataclass(frozen=True, eq=False)
class InferenceConfig:
    """Options of the aggregation methods. Each method ignores those that do not apply to it."""

    seed: int = 0
    prior_sd: float = 3.0
    """The standard deviation of the Gaussian prior on scores, for MAP estimation."""
    sweeps: int = 4000
    """The number of proposals per submission in each `bayes-mallows` chain."""
    machine_levels: FloatArray | None = None
    """Shape (n_submissions,). A trained grader's expected levels, with NaN for missing values."""

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more, got {self.seed}.")
        if not 0.01 <= self.prior_sd <= 1e6:
            raise InputError(f"prior_sd must be from 0.01 to 1,000,000, got {self.prior_sd}.")
        if not 20 <= self.sweeps <= 1_000_000:
            raise InputError(f"sweeps must be from 20 to 1,000,000, got {self.sweeps}.")


@dataclass(frozen=True, eq=False)
class Estimate:
    """The output of an aggregation method."""

    scores: FloatArray
    """Shape (n_submissions,). Higher is better."""
    score_std: FloatArray | None = None
    """The posterior standard deviation of each score."""
    rank_samples: NDArray[np.int32] | None = None
    """Shape (n_samples, n_submissions). Posterior samples of the ranks within each task."""
    grader_metrics: Mapping[str, FloatArray] = field(default_factory=dict)
    """Arrays of shape (n_graders,), keyed by `GraderReport` field name."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def has_posterior(self) -> bool:
        return self.score_std is not None or self.rank_samples is not None


def compute_ranks(scores: FloatArray, task_slices: list[slice]) -> IntArray:
    """Rank scores of shape (..., n_submissions) within each task. The highest score has rank 1."""
    ranks = np.empty(scores.shape, dtype=np.int64)
    for task_slice in task_slices:
        order = np.argsort(-scores[..., task_slice], axis=-1)
        np.put_along_axis(ranks[..., task_slice], order, np.arange(1, order.shape[-1] + 1), axis=-1)
    return ranks


def validate_size(method: str, size: int, max_size: int, unit: str = "submissions") -> None:
    """Raise `InputError` if `size` exceeds the limit of `method`."""
    if size > max_size:
        raise InputError(
            f"{method} accepts at most {max_size:,} {unit}, got {size:,}. Use the default method."
        )
