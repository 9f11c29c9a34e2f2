"""The columns that have no role: naming them, and stopping if one may hold ids or marks."""

import re
from collections.abc import Container, Sequence
from itertools import islice

from rubricate.platform.errors import AmbiguityError, format_list
from rubricate.platform.io.column_names import (
    ATTEMPT_PATTERN,
    IDENTIFIER_PATTERN,
    NO_COLUMN,
    TIMESTAMP_PATTERN,
    find_columns,
    is_score_column,
)
from rubricate.platform.io.column_roles import ColumnRoles
from rubricate.platform.io.summary_rows import drop_summary_rows
from rubricate.platform.io.tables import Row, Table, is_unlabeled
from rubricate.platform.labels import normalize_label, parse_label_number, strip_label_decoration

MAX_SAMPLED_ROWS = 1000
MAX_ID_CHARACTERS = 100
MAX_ID_WORDS = 5

# These match normalized names.
_NON_ID_COLUMN = (
    ".*(comment|feedback|note|date|time|duration|score|predict|confidence)(s|ed|ion)?"
    "|(class|section|period|group|school|teacher|rater|marker|grader|coder)(id|name)?"
    r"|gender|sex|age|language|status|split|fold|(grade|year)(level|group)?|wordcount|unnamed\d+|"
)
_NON_SCORE_COLUMN = (
    "(grade|year|reading)(level|group)|(school|student)grade|.*(max|possible|available|other).*"
    "|.*(predict|expected|machine|model|system|confidence|period|date|time).*"
)
_SCORE_WORD = re.compile(r"(?<![a-z])(score|mark|grade|rating|point|pt)s?(?![a-z])|score$")


def find_unused_columns(table: Table, used_indices: Container[int]) -> list[int]:
    """Return the columns outside `used_indices`, apart from metadata and empty unnamed ones."""
    metadata_indices = find_columns(
        table.header, f"{IDENTIFIER_PATTERN}|{ATTEMPT_PATTERN}|{TIMESTAMP_PATTERN}"
    )
    return [
        index
        for index, name in enumerate(table.header)
        if index not in used_indices
        and index not in metadata_indices
        and (name or any(row.cells[index].strip() for row in islice(table.rows, MAX_SAMPLED_ROWS)))
    ]


def format_unused_columns(table: Table, indices: Sequence[int]) -> str:
    names = (repr(table.header[i]) if table.header[i] else f"column {i + 1}" for i in indices)
    return f"Not used: {format_list(names, len(indices))}."


def check_no_id_candidate(table: Table, roles: ColumnRoles, used_indices: Container[int]) -> None:
    """Raise `AmbiguityError` if a column outside `used_indices` has a distinct value per row."""
    excluded_indices = find_columns(
        table.header, f"{_NON_ID_COLUMN}|{ATTEMPT_PATTERN}|{TIMESTAMP_PATTERN}"
    )
    rows = _sample_rows(table, roles)
    names = [
        name
        for index, name in enumerate(table.header)
        if index not in used_indices
        and index not in excluded_indices
        and not is_score_column(name)
        and _has_unique_values(rows, index, roles)
    ]
    if names:
        raise AmbiguityError(
            f"No column of {table.source} has a known name for ids, but the values in "
            f"{format_list(map(repr, names))} differ on every row. Name the column of ids with "
            f"--id, or give --id {NO_COLUMN} to number the rows.",
            "id",
            [*names, NO_COLUMN],
        )


def check_no_score_candidate(table: Table, roles: ColumnRoles, indices: Sequence[int]) -> None:
    """Raise `AmbiguityError` if one of the columns is named like a score and contains labels."""
    excluded_indices = find_columns(table.header, _NON_SCORE_COLUMN)
    names = [
        table.header[index]
        for index in indices
        if index not in excluded_indices
        and _SCORE_WORD.search(table.header[index].casefold())
        and _has_numeric_labels(_sample_rows(table, roles), index)
    ]
    if names:
        raise AmbiguityError(
            f"No column of {table.source} has a known name for marks, but "
            f"{format_list(map(repr, names))} may contain them. Name the column of marks with "
            f"--score, or give --score {NO_COLUMN} to read no marks.",
            "score",
            [*names, NO_COLUMN],
        )


def _sample_rows(table: Table, roles: ColumnRoles) -> list[Row]:
    return list(islice(drop_summary_rows(table, roles, lambda _: None), MAX_SAMPLED_ROWS))


def _has_unique_values(rows: Sequence[Row], index: int, roles: ColumnRoles) -> bool:
    keys = [(value, roles.get_item(row)) for row in rows if (value := row.cells[index].strip())]
    values = {value for value, _ in keys}
    return (
        len(values) > 1
        and 2 * len(keys) > len(rows)
        and len(set(keys)) == len(keys)
        and all(map(_resembles_id, values))
    )


def _resembles_id(value: str) -> bool:
    is_short = len(value) <= MAX_ID_CHARACTERS and len(value.split()) <= MAX_ID_WORDS
    return is_short and not re.fullmatch(r"-?\d*\.\d+", value)


def _has_numeric_labels(rows: Sequence[Row], index: int) -> bool:
    cells = [row.cells[index][:100] for row in rows if not is_unlabeled(row.cells[index])]
    levels = (re.sub("[a-z]$", "", normalize_label(strip_label_decoration(cell))) for cell in cells)
    return 2 * sum(parse_label_number(level) is not None for level in levels) > len(cells)
