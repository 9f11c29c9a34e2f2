"""Report tables as lists of records, the form in which they are built and rendered."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

type Record = dict[str, Any]
type Tables = dict[str, list[Record]]


def filter_records(records: Iterable[Record], **filters: Any) -> list[Record]:
    """Return the records whose fields equal all of `filters`."""
    return [
        record for record in records if all(record[key] == value for key, value in filters.items())
    ]


def group_records(records: Iterable[Record], *keys: str) -> list[list[Record]]:
    """Group records by their values of `keys`, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
    for record in records:
        groups[tuple(record[key] for key in keys)].append(record)
    return list(groups.values())
