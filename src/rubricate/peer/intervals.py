"""Credible intervals for ranks."""

import numpy as np
from numpy.typing import NDArray

from rubricate.peer.methods.base import Estimate, compute_ranks
from rubricate.peer.results import CREDIBLE_LEVEL
from rubricate.peer.reviews import FloatArray, IntArray, Reviews

MIN_SAMPLES, MAX_SAMPLES = 400, 4000
# The target for n_samples * n_submissions.
SAMPLED_RANK_BUDGET = 4_000_000
BATCH_COUNT = 40


def compute_rank_intervals(
    reviews: Reviews, posterior: Estimate, ranks: IntArray, rng: np.random.Generator
) -> IntArray:
    """Compute equal-tailed credible intervals, widened where necessary to contain `ranks`.

    Returns:
        Lower and upper bounds, of shape (2, n_submissions).
    """
    samples = posterior.rank_samples
    if samples is None:
        samples = _sample_ranks(reviews, posterior.scores, np.asarray(posterior.score_std), rng)
    tail_probability = (1 - CREDIBLE_LEVEL) / 2
    low, high = np.quantile(
        samples, [tail_probability, 1 - tail_probability], axis=0, method="nearest"
    )
    return np.array([np.minimum(low, ranks), np.maximum(high, ranks)])


def _sample_ranks(
    reviews: Reviews, mean: FloatArray, std: FloatArray, rng: np.random.Generator
) -> NDArray[np.int32]:
    """Rank samples from the Gaussian posterior over scores. Shape (n_samples, n_submissions)."""
    submission_count = reviews.submission_count
    task_indices, component_indices = reviews.task_indices, reviews.component_indices
    sample_count = min(max(SAMPLED_RANK_BUDGET // submission_count, MIN_SAMPLES), MAX_SAMPLES)
    # Rankings do not identify a component's mean score, so it gets the variance of a sample mean.
    task_sizes = np.bincount(task_indices)
    task_variances = np.bincount(task_indices, mean**2 + std**2) / task_sizes
    task_variances -= (np.bincount(task_indices, mean) / task_sizes) ** 2
    component_sizes = np.bincount(component_indices)
    offset_std = np.sqrt(task_variances[task_indices] / component_sizes[component_indices])
    samples = np.empty((sample_count, submission_count), dtype=np.int32)
    for batch in np.array_split(samples, BATCH_COUNT):
        offsets = rng.standard_normal((len(batch), len(component_sizes)))[:, component_indices]
        scores = mean + std * rng.standard_normal(batch.shape) + offset_std * offsets
        batch[:] = compute_ranks(scores, reviews.task_slices)
    return samples
