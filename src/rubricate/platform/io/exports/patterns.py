"""Matching a schema's patterns against column names and cells."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rubricate.platform.io.tables import Row


@lru_cache(maxsize=4096)
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.DOTALL)


def match_pattern(pattern: str, text: str) -> re.Match[str] | None:
    """Match the whole stripped `text`, ignoring case. An empty `pattern` matches nothing."""
    return _compile_pattern(pattern).fullmatch(text.strip()) if pattern else None


def find_columns(column_names: Sequence[str], *patterns: str) -> list[int]:
    """Return the indices of all matches, ordered by pattern and then by index."""
    indices = (
        index
        for pattern in filter(None, patterns)
        for index, column_name in enumerate(column_names)
        if match_pattern(pattern, column_name)
    )
    return list(dict.fromkeys(indices))


def find_column(column_names: Sequence[str], *patterns: str) -> int | None:
    """Return the index of the first match of the first pattern that has one."""
    return next(iter(find_columns(column_names, *patterns)), None)


def has_columns(column_names: Sequence[str], patterns: Sequence[str]) -> bool:
    return all(find_columns(column_names, pattern) for pattern in patterns)


def get_cell(row: Row, index: int | None) -> str:
    return "" if index is None else row.cells[index]
