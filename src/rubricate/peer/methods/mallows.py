"""Greedy estimation of the Mallows model under Kendall distance (Raman and Joachims, 2014)."""

import heapq

import numpy as np
from numba import njit
from scipy.sparse import coo_array

from rubricate.peer.methods.base import (
    WEIGHT_PRIOR_RATE,
    WEIGHT_PRIOR_SHAPE,
    Estimate,
    InferenceConfig,
)
from rubricate.peer.reviews import FloatArray, IntArray, Reviews

ALTERNATING_ITERATIONS = 10
WEIGHT_GRID = np.geomspace(0.02, 5, 80)


def fit_greedy_mallows(
    reviews: Reviews, config: InferenceConfig, *, fit_weights: bool = False
) -> Estimate:
    """Approximate the Kemeny ranking by greedy construction and local search.

    If `fit_weights`, alternate between estimating the ranking and the graders' weights.
    """
    tie_breakers = np.random.default_rng(config.seed).permutation(reviews.submission_count)
    weights = np.ones(len(reviews.graders))
    for _ in range(ALTERNATING_ITERATIONS if fit_weights else 1):
        graph = build_margin_graph(reviews, weights)
        ranks = _rank_greedily(*graph, tie_breakers)
        while _run_insertion_pass(*graph, ranks):
            ranks = np.argsort(np.argsort(ranks)).astype(float)
        if fit_weights:
            weights = _estimate_weights(reviews, ranks)
    return Estimate(
        reviews.submission_count - 1 - ranks,
        grader_metrics={"weight": weights} if fit_weights else {},
    )


def build_margin_graph(
    reviews: Reviews, weights: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Build the matrix whose entry (i, j) is the weighted wins of i over j, minus its losses.

    Returns:
        The CSR arrays: row offsets, neighbor indices and margins.
    """
    winners, losers = reviews.get_pairwise_comparisons()
    coordinates = (reviews.submission_indices[winners], reviews.submission_indices[losers])
    shape = (reviews.submission_count,) * 2
    wins = coo_array((weights[reviews.grader_indices[winners]], coordinates), shape).tocsr()
    margins = wins - wins.T
    return margins.indptr, margins.indices, margins.data


def _estimate_weights(reviews: Reviews, ranks: FloatArray) -> FloatArray:
    """Return each grader's MAP weight given `ranks`, by grid search."""
    winners, losers = reviews.get_pairwise_comparisons()
    is_discordant = (
        ranks[reviews.submission_indices[winners]] > ranks[reviews.submission_indices[losers]]
    )
    grader_count = len(reviews.graders)
    kendall_distances = np.bincount(reviews.grader_indices[winners], is_discordant, grader_count)
    rating_indices = np.arange(reviews.rating_count)
    bundle_positions = rating_indices - reviews.bundle_offsets[reviews.bundle_indices] + 1
    tier_positions = rating_indices - reviews.tier_offsets[reviews.tier_indices] + 1

    def compute_log_posterior(weight: float) -> FloatArray:
        # The normalizer for k items is the product of (1 - e^-jw) / (1 - e^-w) over j = 1..k.
        # Marginalizing over a tier's permutations puts its normalizer in the numerator.
        terms = np.log(np.expm1(-weight * tier_positions) / np.expm1(-weight * bundle_positions))
        log_normalizer_ratios = np.bincount(reviews.grader_indices, terms, grader_count)
        log_prior = (WEIGHT_PRIOR_SHAPE - 1) * np.log(weight) - WEIGHT_PRIOR_RATE * weight
        return log_normalizer_ratios - weight * kendall_distances + log_prior

    return WEIGHT_GRID[np.argmax([compute_log_posterior(weight) for weight in WEIGHT_GRID], axis=0)]


@njit(cache=True)
def _rank_greedily(
    offsets: IntArray, neighbors: IntArray, margins: FloatArray, tie_breakers: IntArray
) -> FloatArray:
    """Assign each 0-based rank in turn to the node with the most net wins over unranked nodes."""
    node_count = len(tie_breakers)
    net_losses = np.array([-margins[offsets[i] : offsets[i + 1]].sum() for i in range(node_count)])
    heap = [(net_losses[i], tie_breakers[i], np.int64(i)) for i in range(node_count)]
    heapq.heapify(heap)
    ranks = np.full(node_count, -1.0)
    next_rank = 0
    while next_rank < node_count:
        priority, _, node = heapq.heappop(heap)
        if ranks[node] >= 0 or priority != net_losses[node]:
            continue  # A stale heap entry.
        ranks[node] = next_rank
        next_rank += 1
        for edge in range(offsets[node], offsets[node + 1]):
            neighbor = np.int64(neighbors[edge])
            if ranks[neighbor] < 0:
                net_losses[neighbor] -= margins[edge]
                heapq.heappush(heap, (net_losses[neighbor], tie_breakers[neighbor], neighbor))
    return ranks


@njit(cache=True)
def _run_insertion_pass(
    offsets: IntArray, neighbors: IntArray, margins: FloatArray, ranks: FloatArray
) -> bool:
    """Reinsert each node at its lowest-cost position among its neighbors.

    Updates `ranks` in place with fractional values, and returns whether any rank changed.
    """
    changed = False
    for node in range(len(ranks)):
        start, end = offsets[node], offsets[node + 1]
        neighbor_ranks = ranks[neighbors[start:end]]
        order = np.argsort(neighbor_ranks)
        costs = np.zeros(len(order) + 1)
        costs[1:] = np.cumsum(margins[start:end][order])
        current_index = (neighbor_ranks < ranks[node]).sum()
        # Among equal costs, the nearest position best preserves the greedy order.
        best_index = np.argmin(costs + 1e-9 * np.abs(np.arange(len(costs)) - current_index))
        if costs[best_index] < costs[current_index] - 1e-6:
            is_first, is_last = best_index == 0, best_index == len(order)
            lower = neighbor_ranks.min() - 1 if is_first else neighbor_ranks[order[best_index - 1]]
            upper = neighbor_ranks.max() + 1 if is_last else neighbor_ranks[order[best_index]]
            step = min(0.5, (upper - lower) / 2)
            ranks[node] = lower + step if best_index > current_index else upper - step
            changed = True
    return changed
