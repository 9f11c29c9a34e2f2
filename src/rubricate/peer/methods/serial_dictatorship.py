"""Random serial dictatorship (Caragiannis, Krimpas and Voudouris, 2015)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rubricate.peer.methods.base import Estimate, InferenceConfig, validate_size
from rubricate.peer.reviews import IntArray, Reviews

MAX_SUBMISSIONS = 5000

type BitMatrix = NDArray[np.uint8]


def run_serial_dictatorship(reviews: Reviews, config: InferenceConfig) -> Estimate:
    """Build a partial order from the bundles in random order, then extend it at random.

    A comparison is skipped if it would create a cycle. A submission's score is the number of
    submissions below it in the resulting total order.
    """
    node_count = reviews.submission_count
    validate_size("rsd", node_count, MAX_SUBMISSIONS)
    rng = np.random.default_rng(config.seed)
    winners, losers = reviews.get_pairwise_comparisons()
    priorities = rng.permutation(len(reviews.bundle_sizes))[reviews.bundle_indices[winners]]
    edges = reviews.submission_indices[winners] * node_count + reviews.submission_indices[losers]
    # Row i is the bit set of i and every submission ranked below it.
    closure = np.packbits(np.eye(node_count, dtype=bool), axis=1, bitorder="little")
    _add_acyclic_edges(closure, edges[np.argsort(priorities, kind="stable")])
    # The permutation contains both directions of each pair, each equally likely to be first.
    _add_acyclic_edges(closure, rng.permutation(node_count * node_count))
    return Estimate(np.bitwise_count(closure).sum(axis=1) - 1.0)


@njit(cache=True)
def _has_edge(closure: BitMatrix, winner: int, loser: int) -> bool:
    return (closure[winner, loser >> 3] >> (loser & 7)) & 1 == 1


@njit(cache=True)
def _add_acyclic_edges(closure: BitMatrix, edges: IntArray) -> None:
    """Update the transitive closure in place. An edge is encoded as winner * n_nodes + loser."""
    node_count, byte_count = closure.shape
    for edge in edges:
        winner, loser = divmod(edge, node_count)
        if _has_edge(closure, winner, loser) or _has_edge(closure, loser, winner):
            continue
        descendants = closure[loser].copy()
        for node in range(node_count):
            if _has_edge(closure, node, winner) and not _has_edge(closure, node, loser):
                for byte_index in range(byte_count):
                    closure[node, byte_index] |= descendants[byte_index]
