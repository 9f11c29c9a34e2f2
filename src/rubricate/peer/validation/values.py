"""Detect ranks outside their bundle, and scores outside the scale."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from operator import attrgetter

import numpy as np

from rubricate.peer.reviews import FloatArray, PeerRating
from rubricate.platform.errors import InputError, format_count, format_list

MAX_OUTLIER_FRACTION = 0.1
MIN_OUTLIER_LIMIT = 2
"""The number of scores that may be outliers, however small the task."""
MAX_VALID_GAP = 2
"""A short scale can skip a level by chance."""
MIN_SAMPLE_SIZE = 5
MIN_CEILING_FRACTION = 0.05
# The gap that separates outliers from the other scores, as a multiple of those scores' span.
SMALL_SAMPLE_GAP_RATIO = 4.0
DEFAULT_GAP_RATIO = 1.0
BOUNDED_GAP_RATIO = 0.5


def validate_ranks(rows: Sequence[PeerRating], bundles: Mapping[str, Sequence[str]]) -> None:
    """Raise `InputError` if a rank in one task is below 1 or above the size of its bundle.

    Args:
        rows: The task's rows. Unrated ones have the rank NaN, and count toward the bundle size.
        bundles: The assigned submissions of each grader, if known.
    """
    bundle_sizes = Counter(map(attrgetter("grader"), rows))
    zero_based_graders = {row.grader for row in rows if row.rank == 0}
    min_rank = 0 if len(zero_based_graders) > len(bundle_sizes) / 2 else 1
    bundle_sizes |= Counter({grader: len(bundle) for grader, bundle in bundles.items()})
    invalid_rows = [
        row for row in rows if row.rank < min_rank or row.rank > bundle_sizes[row.grader]
    ]
    if invalid_rows:
        row = invalid_rows[0]
        size = bundle_sizes[row.grader]
        raise InputError(
            f"{row.location}: rank {row.rank:g} is outside the bundle of grader {row.grader!r}, "
            f"which has {format_count(size, 'submission')}. Use a rank from {min_rank} to {size}, "
            "correct a mistyped grader id, or restore a deleted row with a blank rank. If the "
            f"column contains scores, specify it with --score.{_format_other_rows(invalid_rows)}"
        )


def validate_scores(
    rows: Sequence[PeerRating], min_score: float | None, max_score: float | None
) -> list[str]:
    """Check the scores of one task, and return warnings about isolated low scores.

    Raises:
        InputError: A score is outside the given bounds, or is an outlier where a bound is None.
    """
    ratings = [row for row in rows if row.score is not None]
    scores = np.array([rating.score for rating in ratings], dtype=float)
    warnings = []
    # Negating the scores turns the lower bound into an upper bound.
    for sign, bound, flag in ((1, max_score, "--max-score"), (-1, min_score, "--min-score")):
        values = sign * scores
        limit = _find_inlier_limit(values) if bound is None else sign * bound
        outliers = [ratings[index] for index in np.flatnonzero(values > limit)]
        if not outliers:
            continue
        direction = "above" if sign > 0 else "below"
        prefix = f"{outliers[0].location}: score {outliers[0].score:g} is"
        if bound is not None:
            raise InputError(
                f"{prefix} {direction} {flag} {bound:g}. Correct the score, or change {flag}."
                f"{_format_other_rows(outliers)}"
            )
        if len(outliers) > 1 and len({rating.submission for rating in outliers}) == 1:
            continue  # Several graders agree that one submission is exceptional.
        inliers = scores[values <= limit]
        message = (
            f"{prefix} far {direction} the other scores, which range from {inliers.min():g} to "
            f"{inliers.max():g}. Correct the score or, if it is valid, state the scale with {flag}."
            f"{_format_other_rows(outliers)}"
        )
        # A score from 0 up to the others is on any scale, and is usual for missing work.
        if sign > 0 or scores.min() < 0:
            raise InputError(message)
        warnings.append(message)
    return warnings


def _find_inlier_limit(values: FloatArray) -> float:
    """Return the value below the lowest gap that isolates a few high `values`, else infinity."""
    unique_values, counts = np.unique(values, return_counts=True)
    limits, gaps = unique_values[:-1], np.diff(unique_values)
    inlier_counts = np.cumsum(counts)[:-1]
    outlier_counts = len(values) - inlier_counts
    # A span includes 0, so that scores clustered at the top of a scale do not shrink it.
    spans = np.maximum(limits, 0) - unique_values[:1].clip(max=0)
    # A frequent maximum, or a sign change, marks the end of the scale.
    is_bounded = (counts[:-1] >= max(MIN_SAMPLE_SIZE, MIN_CEILING_FRACTION * len(values))) | (
        limits <= 0
    )
    gap_ratios = np.select(
        [inlier_counts < MIN_SAMPLE_SIZE, is_bounded],
        [SMALL_SAMPLE_GAP_RATIO, BOUNDED_GAP_RATIO],
        DEFAULT_GAP_RATIO,
    )
    is_isolating = (
        (spans > 0)
        & (gaps > np.maximum(MAX_VALID_GAP, gap_ratios * spans))
        & (outlier_counts <= max(MIN_OUTLIER_LIMIT, MAX_OUTLIER_FRACTION * len(values)))
        & (outlier_counts < inlier_counts)
    )
    return float(limits[is_isolating].min(initial=inf))


def _format_other_rows(rows: Sequence[PeerRating]) -> str:
    locations = [row.location for row in rows[1:]]
    return f" Also check: {format_list(locations, 5)}." if locations else ""
