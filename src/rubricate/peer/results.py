"""Result types of rank aggregation.

The field names of `Standing`, `GraderReport` and `Comparison` are output columns.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from rubricate.platform.errors import InputError

CREDIBLE_LEVEL = 0.8


@dataclass(frozen=True)
class Standing:
    """A submission's rank within its task. Rank 1 is best, so `rank_low` is the better bound."""

    submission: str
    rank: int
    score: float
    rank_low: int | None
    rank_high: int | None
    reviews: int
    """The number of ratings received."""
    group: int
    """The connected component in the comparison graph. 1 is the largest."""
    task: str | None = None

    @property
    def interval_width(self) -> int:
        """Raises `InputError` if the ranking was computed without intervals."""
        if self.rank_low is None or self.rank_high is None:
            raise InputError("This ranking has no intervals. Rank again with --intervals.")
        return self.rank_high - self.rank_low


@dataclass(frozen=True)
class GraderReport:
    """One grader's metrics. Those that the method does not estimate are None."""

    grader: str
    reviews: int
    """The number of ratings given."""
    agreement: float | None = None
    """The fraction of the grader's pairwise comparisons that are concordant with the ranking."""
    reliability: float | None = None
    """The probability of ordering two random submissions correctly. 0.5 is random guessing."""
    careless: float | None = None
    """The posterior probability that the grader's ratings are random or reversed."""
    weight: float | None = None
    """The reliability weight of a `+reliability` method. Its prior mean is 1."""
    bias: float | None = None
    """The mean offset of the grader's scores, in score units."""
    noise: float | None = None
    """The standard deviation of the grader's errors, in score units."""


@dataclass(frozen=True)
class Comparison:
    """A pair of submissions to query next."""

    first: str
    second: str
    reason: str
    task: str | None = None


@dataclass(frozen=True)
class Ranking:
    """The result of `rank`."""

    method: str
    standings: tuple[Standing, ...]
    """Sorted by task, then best first."""
    graders: tuple[GraderReport, ...]
    """Sorted least reliable first."""
    diagnostics: Mapping[str, float]
    notes: tuple[str, ...]

    def group_by_task(self) -> dict[str | None, list[Standing]]:
        return {
            task: list(standings) for task, standings in groupby(self.standings, attrgetter("task"))
        }

    def get_most_uncertain(self, count: int = 10) -> list[Standing]:
        """Return the `count` standings with the widest rank intervals."""
        return _select_most_uncertain(self.standings, count)

    def next_comparisons(self, count: int = 10) -> list[Comparison]:
        """Suggest up to `count` pairs to query.

        Pairs that connect components come first, then pairs with wide, overlapping intervals.

        Raises:
            InputError: The ranking was computed without intervals.
        """
        bridge_pairs, uncertain_pairs = [], []
        for standings in self.group_by_task().values():
            bridge_pairs += _select_bridge_pairs(standings)
            uncertain_pairs += _select_uncertain_pairs(standings, count)
        uncertain_pairs.sort(key=lambda pair: -pair[0].interval_width - pair[1].interval_width)
        comparisons: dict[frozenset[Standing], Comparison] = {}
        for pairs, reason in (
            (bridge_pairs, "joins two groups"),
            (uncertain_pairs, "close and uncertain"),
        ):
            for first, second in pairs:
                comparison = Comparison(first.submission, second.submission, reason, first.task)
                comparisons.setdefault(frozenset((first, second)), comparison)
        return list(comparisons.values())[:count]


def as_rows(records: Iterable[Standing | GraderReport | Comparison]) -> list[dict[str, Any]]:
    """Convert records to table rows, omitting the columns that are None in every record."""
    rows = [vars(record) for record in records]
    if not rows:
        return []
    columns = [column for column in rows[0] if any(row[column] is not None for row in rows)]
    return [{column: row[column] for column in columns} for row in rows]


def _select_most_uncertain(standings: Iterable[Standing], count: int) -> list[Standing]:
    return sorted(standings, key=lambda standing: -standing.interval_width)[:count]


def _select_bridge_pairs(standings: list[Standing]) -> list[tuple[Standing, Standing]]:
    """Pair the median of the largest component with the median of each other component."""
    get_group = attrgetter("group")
    components = [list(group) for _, group in groupby(sorted(standings, key=get_group), get_group)]
    largest_median, *other_medians = (component[len(component) // 2] for component in components)
    return [(largest_median, median) for median in other_medians]


def _select_uncertain_pairs(
    standings: list[Standing], count: int
) -> list[tuple[Standing, Standing]]:
    """Pair the most uncertain submissions in rank order, where their intervals overlap."""
    candidates = sorted(_select_most_uncertain(standings, 2 * count), key=attrgetter("rank"))
    return [
        (first, second)
        for first, second in zip(candidates[::2], candidates[1::2], strict=False)
        if (first.rank_high or 0) >= (second.rank_low or 0)
    ]
