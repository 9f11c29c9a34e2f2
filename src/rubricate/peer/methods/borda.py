"""Averaging baselines: the Borda count and the mean score."""

import numpy as np

from rubricate.peer.methods.base import Estimate, InferenceConfig
from rubricate.peer.reviews import FloatArray, IntArray, Reviews


def compute_borda_scores(reviews: Reviews, config: InferenceConfig) -> Estimate:
    """Average each submission's win rate over its bundles. A tie counts as half a win.

    With equal bundle sizes and rating counts, the order equals that of the Borda point totals.
    """
    tier_midpoints = _compute_midpoints(reviews.tier_offsets)[reviews.tier_indices]
    bundle_midpoints = _compute_midpoints(reviews.bundle_offsets)[reviews.bundle_indices]
    opponent_counts = np.maximum(reviews.bundle_sizes - 1, 1)[reviews.bundle_indices]
    win_rates = 0.5 + (bundle_midpoints - tier_midpoints) / opponent_counts
    return _average_by_submission(reviews, win_rates)


def compute_mean_scores(reviews: Reviews, config: InferenceConfig) -> Estimate:
    return _average_by_submission(reviews, reviews.require_scores())


def _compute_midpoints(offsets: IntArray) -> FloatArray:
    return (offsets[:-1] + offsets[1:]) / 2


def _average_by_submission(reviews: Reviews, values: FloatArray) -> Estimate:
    return Estimate(
        np.bincount(reviews.submission_indices, values) / np.bincount(reviews.submission_indices)
    )
