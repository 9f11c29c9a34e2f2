"""The table of follow-up comparisons: written with blank replies, and read once filled in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from rubricate.peer.formats.columns import PeerColumnResolver, get_required_cell
from rubricate.peer.results import Comparison, as_rows
from rubricate.peer.reviews import PeerRating
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.io.readers import read_table

DEFAULT_GRADER = "(follow-up)"

_COLUMN_ALIASES = {name: name for name in ("first", "second", "better", "grader", "task")}
# The rank of `second`, given that `first` has rank 0.
_SECOND_RANK_BY_REPLY = {"first": 1, "second": -1, "tie": 0, "equal": 0, "same": 0}


def build_follow_up_rows(comparisons: Iterable[Comparison]) -> list[dict[str, Any]]:
    """Return a table that `read_reviews` accepts in `follow_ups` once `better` is filled in."""
    return [row | {"better": None, "grader": None} for row in as_rows(comparisons)]


def read_follow_ups(
    paths: Iterable[str | Path], reviewed: Sequence[PeerRating], only: str | None
) -> tuple[list[PeerRating], list[str]]:
    """Read each reply as a bundle of two ratings.

    A grader's reply replaces the one to the same pair in an earlier file, so that a file can be
    submitted again as it fills up.

    Args:
        reviewed: The original ratings, which must cover both submissions of each pair.
        only: A task id. Rows of other tasks are discarded.

    Returns:
        The ratings, and one note per file.

    Raises:
        InputError: A submission is unknown, a reply is invalid, or a file has no reply.
    """
    resolver = PeerColumnResolver(_COLUMN_ALIASES, overrides={})
    submission_keys = {(rating.task, rating.submission) for rating in reviewed}
    # Negative, so that they differ from the bundle ids of `reviewed`.
    bundle_ids = count(-1, -1)
    bundles: dict[tuple[object, int], list[PeerRating]] = {}
    notes = []
    for path in paths:
        table = read_table(path, resolver.is_known_column)
        pair_indices = [resolver.require_column(table, role) for role in ("first", "second")]
        reply_index = resolver.require_column(table, "better")
        optional_indices = [resolver.find_column(table, role) for role in ("grader", "task")]
        answered_rows = [row for row in table.rows if row.cells[reply_index].strip()]
        if not answered_rows:
            raise InputError(
                f"{table.source} has no replies. Write first, second or tie under 'better'."
            )
        reply_counts: Counter[object] = Counter()
        for row in answered_rows:
            grader, task = ("" if i is None else row.cells[i].strip() for i in optional_indices)
            if only is not None and task not in ("", only):
                continue
            task, location = only or task, table.format_location(row)
            pair = [get_required_cell(table, row, index) for index in pair_indices]
            ranks = 0, _parse_second_rank(row.cells[reply_index].strip(), pair, location)
            key, bundle_id = (grader, task, frozenset(pair)), next(bundle_ids)
            reply_counts[key] += 1
            ratings = bundles[key, reply_counts[key]] = []
            for submission, rank in zip(pair, ranks, strict=True):
                if (task, submission) not in submission_keys:
                    task_suffix = f" of task {task!r}" if task else ""
                    raise InputError(
                        f"{location}: {submission!r} is not a submission in the reviews"
                        f"{task_suffix}. Correct the id or the task, or delete the row."
                    )
                ratings.append(
                    PeerRating(
                        grader or DEFAULT_GRADER, submission, rank, None, task, bundle_id, location
                    )
                )
        notes.append(
            f"{table.source} has replies to {len(answered_rows)} of "
            f"{format_count(len(table.rows), 'follow-up comparison')}."
        )
    return list(chain.from_iterable(bundles.values())), notes


def _parse_second_rank(reply: str, pair: Sequence[str], location: str) -> int:
    if reply in pair:
        return 1 if reply == pair[0] else -1
    if (rank := _SECOND_RANK_BY_REPLY.get(reply.casefold())) is None:
        raise InputError(
            f"{location}: 'better' is {reply[:40]!r}. Write first, second or tie, or the id "
            f"{pair[0]!r} or {pair[1]!r}."
        )
    return rank
