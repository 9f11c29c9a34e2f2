"""Peer ratings, indexed into the flat arrays that every aggregation method reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rubricate.platform.errors import InputError

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]

MAX_RATINGS = 3_000_000
MAX_PAIRS = 20_000_000
MAX_MAGNITUDE = 1e12


class PeerRating(NamedTuple):
    """One grader's rating of one submission."""

    grader: str
    submission: str
    rank: float
    """Sort key within the bundle: lower is better, and equal values tie."""
    score: float | None = None
    task: str = ""
    bundle_id: int = 0
    """Distinguishes the rankings that one grader gave within one task."""
    location: str = "The reviews"
    """The source file and row, for error messages."""


@dataclass(frozen=True, eq=False)
class Reviews:
    """Ratings sorted by grader, then by bundle, then best first.

    A bundle is one grader's partial ranking, and a tier is a set of tied ratings in a bundle.
    The same id in two tasks denotes two submissions.
    """

    submissions: tuple[str, ...]
    tasks: tuple[str, ...]
    """The task of each submission."""
    graders: tuple[str, ...]
    bundle_grader_indices: IntArray
    """Shape (n_bundles,)."""
    bundle_offsets: IntArray
    """Bundle b contains the ratings `bundle_offsets[b]:bundle_offsets[b + 1]`."""
    submission_indices: IntArray
    """Shape (n_ratings,). Indices into `submissions`."""
    tier_indices: IntArray
    """Shape (n_ratings,). Tiers are numbered consecutively across bundles."""
    scores: FloatArray | None = None
    """Shape (n_ratings,), or None unless every rating has a score."""
    notes: tuple[str, ...] = ()
    unscored: "Reviews | None" = None
    """Rankings that supplement `scores`. They index the same `submissions`."""

    @classmethod
    def from_rankings(cls, rankings: Mapping[str, Sequence[str | Iterable[str]]]) -> Self:
        """Index each grader's ranking, best first: `{"ann": ["a", ("b", "c")]}` ties b with c."""
        return cls.from_ratings(
            PeerRating(str(grader), str(submission), rank)
            for grader, ranking in rankings.items()
            for rank, tier in enumerate(ranking)
            for submission in (tier if isinstance(tier, tuple | list | set) else [tier])
        )

    @classmethod
    def from_scores(cls, scores: Mapping[str, Mapping[str, float]]) -> Self:
        """Index each grader's scores, where higher is better: `{"ann": {"a": 9, "b": 7}}`."""
        return cls.from_ratings(
            PeerRating(str(grader), str(submission), rank=-score, score=score)
            for grader, grader_scores in scores.items()
            for submission, score in grader_scores.items()
        )

    @classmethod
    def from_ratings(cls, ratings: Iterable[PeerRating], notes: Iterable[str] = ()) -> Self:
        """Validate and index ratings. Scores are discarded unless every rating has one.

        Raises:
            InputError: There are no ratings or over `MAX_RATINGS`, a bundle repeats a
                submission, or a value is NaN or out of range.
        """
        ratings = _validate_ratings(ratings)
        # Shorter task names first, so that task 2 precedes task 10.
        submission_keys, submission_indices = _factorize_keys(
            [(len(rating.task), rating.task, rating.submission) for rating in ratings]
        )
        graders, grader_indices = _factorize_keys([rating.grader for rating in ratings])
        _, bundle_indices = _factorize_keys(
            [(rating.grader, rating.task, rating.bundle_id) for rating in ratings]
        )
        ranks = np.array([rating.rank for rating in ratings], dtype=float)
        order = np.lexsort((submission_indices, ranks, bundle_indices))
        is_bundle_start = np.diff(bundle_indices[order], prepend=-1) != 0
        is_tier_start = is_bundle_start | (np.diff(ranks[order], prepend=0) != 0)
        scores = np.array([rating.score for rating in ratings], dtype=float)[order]
        missing_count = int(np.isnan(scores).sum())
        if 0 < missing_count < len(scores):
            notes = (*notes, f"{missing_count} marks have no score, so only the rankings are used.")
        return cls(
            submissions=tuple(submission for _, _, submission in submission_keys),
            tasks=tuple(task for _, task, _ in submission_keys),
            graders=tuple(graders),
            bundle_grader_indices=grader_indices[order][is_bundle_start],
            bundle_offsets=np.append(np.flatnonzero(is_bundle_start), len(order)),
            submission_indices=submission_indices[order],
            tier_indices=np.cumsum(is_tier_start) - 1,
            scores=None if missing_count else scores,
            notes=tuple(notes),
        )

    def with_unscored_ratings(self, ratings: Iterable[PeerRating]) -> Self:
        """Return a copy with `ratings` as `unscored`. Each must be of one of `submissions`."""
        unscored = Reviews.from_ratings(ratings)
        index_by_key = {
            key: index for index, key in enumerate(zip(self.tasks, self.submissions, strict=True))
        }
        indices = np.array(
            [index_by_key[key] for key in zip(unscored.tasks, unscored.submissions, strict=True)]
        )
        return replace(
            self,
            unscored=replace(
                unscored,
                submissions=self.submissions,
                tasks=self.tasks,
                submission_indices=indices[unscored.submission_indices],
            ),
        )

    @property
    def submission_count(self) -> int:
        return len(self.submissions)

    @property
    def rating_count(self) -> int:
        return len(self.submission_indices)

    @property
    def pair_count(self) -> int:
        """The number of pairs of ratings that share a bundle, including ties."""
        return int((self.bundle_sizes * (self.bundle_sizes - 1)).sum()) // 2

    @cached_property
    def bundle_sizes(self) -> IntArray:
        return np.diff(self.bundle_offsets)

    @cached_property
    def bundle_indices(self) -> IntArray:
        """Shape (n_ratings,)."""
        return np.repeat(np.arange(len(self.bundle_sizes)), self.bundle_sizes)

    @cached_property
    def grader_indices(self) -> IntArray:
        """Shape (n_ratings,)."""
        return self.bundle_grader_indices[self.bundle_indices]

    @cached_property
    def tier_offsets(self) -> IntArray:
        """Tier t contains the ratings `tier_offsets[t]:tier_offsets[t + 1]`."""
        return np.append(0, np.cumsum(np.bincount(self.tier_indices)))

    @cached_property
    def task_indices(self) -> IntArray:
        """Shape (n_submissions,)."""
        return np.cumsum([False, *(a != b for a, b in pairwise(self.tasks))])

    @cached_property
    def task_slices(self) -> list[slice]:
        """The contiguous range of submission indices of each task."""
        offsets = [0, *np.cumsum(np.bincount(self.task_indices)).tolist()]
        return [slice(start, end) for start, end in pairwise(offsets)]

    @cached_property
    def component_indices(self) -> IntArray:
        """Each submission's connected component in the comparison graph. 0 is the largest."""
        edges = [
            (
                part.submission_indices[part.bundle_offsets[part.bundle_indices]],
                part.submission_indices,
            )
            for part in filter(None, (self, self.unscored))
        ]
        return label_components(self.submission_count, *np.hstack(edges))

    def require_scores(self) -> FloatArray:
        """Return `scores`, or raise `InputError` if the reviews contain only rankings."""
        if self.scores is None:
            raise InputError(
                "This method needs a score for every review. Add a score column, or set --method "
                "to a method for rankings."
            )
        return self.scores

    def get_pairwise_comparisons(self) -> tuple[IntArray, IntArray]:
        """Break each ranking into pairs, omitting ties (full rank breaking).

        Returns:
            The rating indices of the winners and of the losers, each of shape (n_pairs,).
        """
        return enumerate_pairs(
            self.tier_offsets[self.tier_indices + 1], self.bundle_offsets[self.bundle_indices + 1]
        )


def label_components(node_count: int, sources: IntArray, targets: IntArray) -> IntArray:
    """Return each node's connected component in an undirected graph, numbered largest first."""
    adjacency = coo_array((np.ones(len(sources)), (sources, targets)), (node_count, node_count))
    _, labels = connected_components(adjacency, directed=False)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def enumerate_pairs(
    starts: IntArray, ends: IntArray, max_pairs: int = MAX_PAIRS
) -> tuple[IntArray, IntArray]:
    """Return every pair (i, j) with j in `range(starts[i], ends[i])`, as two index arrays.

    Raises:
        InputError: There are over `max_pairs` pairs.
    """
    pair_counts = ends - starts
    if pair_counts.sum() > max_pairs:
        raise InputError(
            f"The bundles contain {pair_counts.sum():,} pairs, and this method accepts at most "
            f"{max_pairs:,}. Select one task with --only, or use smaller bundles."
        )
    first_indices = np.repeat(np.arange(len(pair_counts)), pair_counts)
    second_indices = np.arange(len(first_indices)) + (ends - np.cumsum(pair_counts))[first_indices]
    return first_indices, second_indices


def _validate_ratings(ratings: Iterable[PeerRating]) -> list[PeerRating]:
    ratings_by_key: dict[tuple[str, str, int, str], PeerRating] = {}
    for rating in ratings:
        key = (rating.grader, rating.task, rating.bundle_id, rating.submission)
        if key in ratings_by_key:
            raise InputError(
                f"{rating.location}: grader {rating.grader!r} rates {rating.submission!r} twice. "
                "Delete one rating, or specify the task of each."
            )
        if not (abs(rating.rank) < MAX_MAGNITUDE and abs(rating.score or 0) < MAX_MAGNITUDE):
            raise InputError(
                f"{rating.location}: the rating of {rating.submission!r} by grader "
                f"{rating.grader!r} must be a number between -{MAX_MAGNITUDE:g} and "
                f"{MAX_MAGNITUDE:g}."
            )
        ratings_by_key[key] = rating
        if len(ratings_by_key) > MAX_RATINGS:
            raise InputError(
                f"There are over {MAX_RATINGS:,} ratings. Select one task with --only."
            )
    if not ratings_by_key:
        raise InputError("There are no reviews. Provide at least one grader's ranking or scores.")
    return list(ratings_by_key.values())


def _factorize_keys[Key: (str, tuple)](keys: list[Key]) -> tuple[list[Key], IntArray]:
    """Return the sorted unique keys, and the index of each input key among them."""
    # Sorting makes the results independent of the row order of the input.
    unique_keys = sorted(set(keys))
    key_to_index = {key: index for index, key in enumerate(unique_keys)}
    return unique_keys, np.array([key_to_index[key] for key in keys], dtype=np.int64)
