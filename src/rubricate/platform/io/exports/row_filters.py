"""Dropping an export's rows that are not a student's latest submission."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.io.attempts import keep_last_attempts
from rubricate.platform.io.exports.patterns import find_column, find_columns, match_pattern
from rubricate.platform.io.exports.student_columns import (
    FIRST_NAME_COLUMN,
    FULL_NAME_COLUMNS,
    ID_COLUMNS,
    LAST_NAME_COLUMN,
    StudentColumns,
    get_identifier,
)
from rubricate.platform.io.tables import LazyRows, Row, Table

_MAX_LISTED_ROWS = 50
_SUMMARY_LABEL = r"((class|grand|overall|group) )?(totals?|sum|average|avg|mean|median)\W?"


class RowFilter(NamedTuple):
    """Matches the rows whose cell in `column` matches `value`."""

    column: str
    value: str
    reason: str
    """Completes the message "Left out 2 rows ..."."""


def _is_summary_row(row: Row, answer_indices: Container[int]) -> bool:
    """Whether the row starts with a label such as `Class average`, and has no other words."""
    for index, cell in enumerate(row.cells):
        if cell.strip():
            return (
                index not in answer_indices
                and match_pattern(_SUMMARY_LABEL, cell) is not None
                and not any(map(str.isalpha, "".join(row.cells[index + 1 :])))
            )
    return False


def drop_non_student_rows(
    table: Table, row_filters: Sequence[RowFilter], answer_indices: Container[int]
) -> Table:
    """Drop summary rows and those that match a filter, and list them in the table's warnings.

    Raises:
        InputError: Every row matches.
    """
    filters_by_index = [
        (index, row_filter)
        for row_filter in row_filters
        if (index := find_column(table.header, row_filter.column)) is not None
    ]
    name_patterns = (*FULL_NAME_COLUMNS, FIRST_NAME_COLUMN, LAST_NAME_COLUMN)
    name_indices = find_columns(table.header, *name_patterns)[:2]
    name_indices = name_indices or find_columns(table.header, *ID_COLUMNS)[:1]

    def find_reason(row: Row) -> str:
        for index, row_filter in filters_by_index:
            if match_pattern(row_filter.value, row.cells[index]):
                return row_filter.reason
        return "of totals or averages" if _is_summary_row(row, answer_indices) else ""

    descriptions_by_reason: dict[str, list[str]] = {}
    has_remaining_rows = False
    for row in table.rows:
        if reason := find_reason(row):
            name = " ".join(row.cells[index] for index in name_indices).strip()
            location = f"{table.row_unit} {row.number}"
            description = f"{name} ({location})" if name else location
            descriptions_by_reason.setdefault(reason, []).append(description)
        else:
            has_remaining_rows = True
    if not descriptions_by_reason:
        return table
    warnings = [
        f"Left out {format_count(len(descriptions), 'row')} {reason}: "
        f"{format_list(descriptions, _MAX_LISTED_ROWS)}."
        for reason, descriptions in descriptions_by_reason.items()
    ]
    if not has_remaining_rows:
        raise InputError(f"{table.source} has no submitted answers. {' '.join(warnings)}")
    rows = LazyRows(lambda: (row for row in table.rows if not find_reason(row)))
    return replace(table, rows=rows, warnings=(*table.warnings, *warnings))


def drop_earlier_attempts(
    table: Table, students: StudentColumns, attempt_index: int | None, time_index: int | None
) -> Table:
    """Keep each student's last attempt at the whole quiz.

    This precedes reshaping, because an earlier attempt can have questions that the last one lacks.
    """
    id_index = students.selected_id if students.account is None else students.account
    if id_index is None or (attempt_index is None and time_index is None):
        return table
    # The source's name of the id column shows whether it holds names, which students can share.
    indices = {table.header[id_index] if students.account is None else "id": id_index}
    for name, index in (("attempt", attempt_index), ("submitted", time_index)):
        if index is not None:
            indices[name] = index
    header = [""] * len(table.header)
    for name, index in indices.items():
        header[index] = name

    def clear_placeholder(row: Row) -> Row:
        # Rows that share the id "anonymous" are not attempts by one student.
        if get_identifier(row, id_index):
            return row
        return row._replace(cells=[*row.cells[:id_index], "", *row.cells[id_index + 1 :]])

    rows = LazyRows(lambda: map(clear_placeholder, table.rows))
    renamed = replace(table, header=header, rows=rows)
    latest = keep_last_attempts(renamed, id_index, None)
    if latest is renamed:
        return table
    return replace(latest, header=table.header)
