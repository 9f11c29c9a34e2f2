"""Metropolis-Hastings sampling of the Mallows posterior (Raman and Joachims, 2015)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rubricate.peer.methods.base import Estimate, InferenceConfig, compute_ranks, validate_size
from rubricate.peer.methods.mallows import build_margin_graph
from rubricate.peer.reviews import FloatArray, IntArray, Reviews

MAX_SUBMISSIONS = 20_000
CHAIN_COUNT = 4
MAX_STORED_RANKS = 20_000_000
MAX_R_HAT = 1.05
MIN_EFFECTIVE_SAMPLE_SIZE = 100


def sample_mallows_posterior(reviews: Reviews, config: InferenceConfig) -> Estimate:
    """Sample rankings with probability proportional to exp(-total Kendall distance).

    The state is one sort key in [0, 1) per submission. Uniform keys induce a uniform prior over
    rankings, and a proposal that changes one key evaluates only that submission's comparisons.
    The first half of each chain is burn-in. A submission's score is its negated mean rank.
    """
    submission_count = reviews.submission_count
    validate_size("bayes-mallows", submission_count, MAX_SUBMISSIONS)
    rng = np.random.default_rng(config.seed)
    graph = build_margin_graph(reviews, weights=np.ones(len(reviews.graders)))
    burn_in_sweeps = sampling_sweeps = config.sweeps // 2
    samples_per_chain = min(
        max(sampling_sweeps // 4, 10), MAX_STORED_RANKS // (CHAIN_COUNT * submission_count), 10_000
    )
    thinning_interval = sampling_sweeps // samples_per_chain
    samples = np.empty((CHAIN_COUNT, samples_per_chain, submission_count), dtype=np.int32)
    acceptance_rate_sum = 0.0
    for chain in samples:
        sort_keys = rng.random(submission_count)
        _run_sweeps(*graph, sort_keys, burn_in_sweeps, rng)
        for sample in chain:
            acceptance_rate_sum += _run_sweeps(*graph, sort_keys, thinning_interval, rng)
            sample[:] = compute_ranks(sort_keys, reviews.task_slices)
    r_hat, effective_sample_size = _compute_convergence_diagnostics(samples)
    notes = []
    if r_hat > MAX_R_HAT or effective_sample_size < MIN_EFFECTIVE_SAMPLE_SIZE:
        notes.append(
            f"The sampler has not converged (R-hat {r_hat:.2f}, {effective_sample_size:.0f} "
            "effective draws), so do not rely on this ranking. "
            f"Run it again with --sweeps {4 * config.sweeps}."
        )
    return Estimate(
        -samples.mean(axis=(0, 1)),
        rank_samples=samples.reshape(-1, submission_count),
        diagnostics={
            "r_hat": r_hat,
            "effective_draws": effective_sample_size,
            "acceptance": acceptance_rate_sum / (CHAIN_COUNT * samples_per_chain),
        },
        notes=tuple(notes),
    )


def _compute_convergence_diagnostics(samples: NDArray[np.int32]) -> tuple[float, float]:
    """Return the maximum split R-hat and the minimum batch-means effective sample size.

    Args:
        samples: Ranks of shape (n_chains, n_samples, n_submissions).
    """
    half_chains = _split_chains(samples, 2)
    length = half_chains.shape[1]
    # The constant prevents a nearly constant rank from inflating R-hat.
    within_variance = np.mean([chain.var(axis=0, ddof=1) for chain in half_chains], axis=0) + 0.01
    between_variance = half_chains.mean(axis=1).var(axis=0, ddof=1)
    pooled_variance = within_variance * (length - 1) / length + between_variance
    batch_means = _split_chains(samples, 10).mean(axis=1)
    batch_variance = np.maximum(batch_means.var(axis=0, ddof=1), 1e-12)
    effective_sizes = len(batch_means) * pooled_variance / batch_variance
    r_hats = np.sqrt(pooled_variance / within_variance)
    return float(r_hats.max()), float(min(effective_sizes.min(), samples[..., 0].size))


def _split_chains(samples: NDArray[np.int32], batches_per_chain: int) -> NDArray[np.int32]:
    batch_size = samples.shape[1] // batches_per_chain
    return samples[:, : batch_size * batches_per_chain].reshape(-1, batch_size, samples.shape[2])


@njit(cache=True)
def _run_sweeps(
    offsets: IntArray,
    neighbors: IntArray,
    margins: FloatArray,
    sort_keys: FloatArray,
    sweep_count: int,
    rng: np.random.Generator,
) -> float:
    """Update `sort_keys` in place, one proposal per key and sweep. Return the acceptance rate."""
    accepted_count = 0
    for _ in range(sweep_count):
        for node in range(len(sort_keys)):
            # A cubed uniform step is symmetric, and usually short but occasionally long.
            proposal = (sort_keys[node] + 0.5 * (2 * rng.random() - 1) ** 3) % 1.0
            log_ratio = 0.0
            for edge in range(offsets[node], offsets[node + 1]):
                neighbor_key = sort_keys[neighbors[edge]]
                order_change = int(proposal > neighbor_key) - int(sort_keys[node] > neighbor_key)
                log_ratio += margins[edge] * order_change
            if log_ratio >= 0 or rng.random() < np.exp(log_ratio):
                sort_keys[node] = proposal
                accepted_count += 1
    return accepted_count / (sweep_count * len(sort_keys))
