"""Log-likelihoods of the reviews under latent-score models.

Each `build_*` function returns a `LogLikelihood`. It maps strengths of shape (n_ratings,) to the
log-likelihood and its gradient. A strength is the submission's score times the grader's weight.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit
from scipy.special import expit, log_expit, log_ndtr

from rubricate.peer.methods.base import validate_size
from rubricate.peer.reviews import FloatArray, IntArray, Reviews

MAX_WEIGHTED_MALLOWS_BUNDLE_SIZE = 12

type LogLikelihood = Callable[[FloatArray], tuple[float, FloatArray]]
# Maps strength differences to log win probabilities and their derivatives.
type PairwiseModel = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


def build_bradley_terry(reviews: Reviews) -> LogLikelihood:
    """Model each pairwise comparison independently, with a logistic link."""
    return _build_pairwise(reviews, lambda difference: (log_expit(difference), expit(-difference)))


def build_thurstone(reviews: Reviews) -> LogLikelihood:
    """Model each pairwise comparison independently, with a probit link."""

    def evaluate_probit(difference: FloatArray) -> tuple[FloatArray, FloatArray]:
        log_cdf = log_ndtr(difference)
        return log_cdf, np.exp(-(difference**2) / 2 - log_cdf) / np.sqrt(2 * np.pi)

    return _build_pairwise(reviews, evaluate_probit)


def build_plackett_luce(reviews: Reviews) -> LogLikelihood:
    """Model each submission as the top-1 choice among itself and those strictly below it."""
    tier_ends = reviews.tier_offsets[reviews.tier_indices + 1]
    return partial(_evaluate_plackett_luce, reviews.bundle_offsets, tier_ends)


def build_weighted_mallows(reviews: Reviews) -> LogLikelihood:
    """Build a Mallows model in which a discordant pair costs the difference of its strengths.

    Up to a constant, a ranking's cost is the dot product of the strengths and their ranks. Ties
    are marginalized by summing over the permutations of each tier.
    """
    validate_size(
        "weighted-mallows",
        size=int(reviews.bundle_sizes.max()),
        max_size=MAX_WEIGHTED_MALLOWS_BUNDLE_SIZE,
        unit="submissions in a bundle",
    )
    tier_start_ranks = (
        reviews.tier_offsets[reviews.tier_indices] - reviews.bundle_offsets[reviews.bundle_indices]
    )

    def evaluate_log_likelihood(strengths: FloatArray) -> tuple[float, FloatArray]:
        tier_log_z, tier_ranks = _compute_log_partition(reviews.tier_offsets, strengths)
        bundle_log_z, bundle_ranks = _compute_log_partition(reviews.bundle_offsets, strengths)
        log_likelihood = tier_log_z - float(tier_start_ranks @ strengths) - bundle_log_z
        return log_likelihood, bundle_ranks - tier_ranks - tier_start_ranks

    return evaluate_log_likelihood


def _build_pairwise(reviews: Reviews, model: PairwiseModel) -> LogLikelihood:
    winners, losers = reviews.get_pairwise_comparisons()

    def evaluate_log_likelihood(strengths: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities, derivatives = model(strengths[winners] - strengths[losers])
        gradient: FloatArray = np.subtract(
            np.bincount(winners, derivatives, reviews.rating_count),
            np.bincount(losers, derivatives, reviews.rating_count),
            dtype=float,
        )
        return float(log_probabilities.sum()), gradient

    return evaluate_log_likelihood


@njit(cache=True)
def _evaluate_plackett_luce(
    bundle_offsets: IntArray, tier_ends: IntArray, strengths: FloatArray
) -> tuple[float, FloatArray]:
    log_likelihood = 0.0
    gradient = np.zeros(len(strengths))
    weights = np.empty(len(strengths))
    suffix_sums = np.empty(len(strengths) + 1)
    for bundle in range(len(bundle_offsets) - 1):
        start, end = bundle_offsets[bundle], bundle_offsets[bundle + 1]
        max_strength = strengths[start:end].max()
        suffix_sums[end] = 0.0
        for i in range(end - 1, start - 1, -1):
            weights[i] = np.exp(max(strengths[i] - max_strength, -600.0))
            suffix_sums[i] = suffix_sums[i + 1] + weights[i]
        # Sums of inverse normalizers: over the preceding tiers, and over all preceding ratings.
        previous_tiers_sum = running_sum = 0.0
        for i in range(start, end):
            inverse_normalizer = 1 / (weights[i] + suffix_sums[tier_ends[i]])
            log_likelihood += np.log(weights[i] * inverse_normalizer)
            gradient[i] = 1 - weights[i] * (inverse_normalizer + previous_tiers_sum)
            running_sum += inverse_normalizer
            if tier_ends[i] == i + 1:
                previous_tiers_sum = running_sum
    return log_likelihood, gradient


@njit(cache=True)
def _compute_log_partition(offsets: IntArray, strengths: FloatArray) -> tuple[float, FloatArray]:
    """Compute log Z of each segment, where Z sums exp(-strengths @ ranks) over its permutations.

    The forward-backward recursion visits the 2^k subsets of a segment, not its k! permutations.

    Returns:
        The sum of log Z over the segments that `offsets` delimits, and each rating's expected
        0-based rank within its segment.
    """
    log_z = 0.0
    expected_ranks = np.zeros(len(strengths))
    for segment in range(len(offsets) - 1):
        start, end = offsets[segment], offsets[segment + 1]
        size = end - start
        if size == 1:
            continue
        rating_indices = start + np.argsort(-strengths[start:end])
        sorted_strengths = strengths[rating_indices]
        prefix_sums = np.cumsum(sorted_strengths)
        # Costs relative to the modal ranking are non-negative, so exp cannot overflow.
        factors = np.empty((size, size))
        for i in range(size):
            log_z -= i * sorted_strengths[i]
            for rank in range(size):
                factors[i, rank] = np.exp(
                    prefix_sums[rank] - prefix_sums[i] - sorted_strengths[i] * (rank - i)
                )
        full_set = (1 << size) - 1
        forward, backward = np.zeros(full_set + 1), np.zeros(full_set + 1)
        subset_sizes = np.zeros(full_set + 1, dtype=np.int64)
        forward[0] = backward[full_set] = 1.0
        for subset in range(full_set):
            subset_sizes[subset] = subset_sizes[subset >> 1] + (subset & 1)
            for i in range(size):
                if not subset >> i & 1:
                    forward[subset | 1 << i] += forward[subset] * factors[i, subset_sizes[subset]]
        for subset in range(full_set - 1, -1, -1):
            for i in range(size):
                if not subset >> i & 1:
                    suffix_weight = factors[i, subset_sizes[subset]] * backward[subset | 1 << i]
                    backward[subset] += suffix_weight
                    expected_ranks[rating_indices[i]] += (
                        subset_sizes[subset] * forward[subset] * suffix_weight / forward[full_set]
                    )
        log_z += np.log(forward[full_set])
    return log_z, expected_ranks
