"""Read tables with one row per id: rosters, anchors and a trained grader's grades."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from rubricate.peer.formats.columns import PeerColumnResolver, get_required_cell, parse_number
from rubricate.peer.validation.membership import validate_submission_ids
from rubricate.platform.errors import InputError
from rubricate.platform.io.readers import read_table
from rubricate.platform.io.roster import is_gradebook_header, is_roster_column, is_student_row
from rubricate.platform.io.tables import Row, Table

COLUMN_ALIASES = {
    "id": "id submission submissionid answerid | studentid student | email username | name "
    "| emailaddress | idnumber",
    "label": "label score staffscore | level grade mark",
    "expected_level": "expectedlevel | expectedpoints",
}


def read_roster(path: str | Path, id: str | None = None) -> list[str]:
    """Read student ids from a class list or a gradebook. The column `id` is detected by default."""
    resolver = PeerColumnResolver(COLUMN_ALIASES, {"id": id})
    return list(_index_rows_by_id(_read_student_rows(path, resolver), resolver))


def read_roster_id_columns(path: str | Path) -> list[list[str]]:
    """Read the nonblank cells of each column that identifies students."""
    resolver = PeerColumnResolver(COLUMN_ALIASES, overrides={})
    table = _read_student_rows(path, resolver)
    column_indices = [
        index for index, column_name in enumerate(table.header) if is_roster_column(column_name)
    ] or [resolver.require_column(table, "id")]
    return [
        [cell for row in table.rows if (cell := row.cells[index].strip())]
        for index in column_indices
    ]


def read_machine_grades(
    path: str | Path, submissions: Collection[str] | None = None
) -> dict[str, float]:
    """Read `expected_level`, or else `expected_points`, by id from the output of `grade`.

    An id that differs from one of `submissions` only in formatting raises `InputError`.
    """
    cells = _read_nonblank_cells(path, "expected_level", submissions)
    return {row_id: parse_number(cell, location) for row_id, (cell, location) in cells.items()}


def read_anchors(path: str | Path, submissions: Collection[str] | None = None) -> dict[str, str]:
    """Read staff labels by answer id, skipping rows with no label.

    If `submissions` is given, any other id raises `InputError`.
    """
    cells = _read_nonblank_cells(path, "label", submissions)
    return {row_id: cell for row_id, (cell, _) in cells.items()}


def _read_student_rows(path: str | Path, resolver: PeerColumnResolver) -> Table:
    """Read a roster without a gradebook's Points Possible row and test student."""
    table = read_table(path, lambda name: resolver.is_known_column(name) or is_roster_column(name))
    roster_indices = [index for index, name in enumerate(table.header) if is_roster_column(name)]
    is_gradebook = is_gradebook_header(table.header)
    # In a plain list, a row with no recognized id or name may have an id in a custom column.
    rows = [
        row
        for row in table.rows
        if is_student_row(table.header, row.cells)
        or not (is_gradebook or any(row.cells[index].strip() for index in roster_indices))
    ]
    return replace(table, rows=rows)


def _read_nonblank_cells(
    path: str | Path, role: str, submissions: Collection[str] | None
) -> dict[str, tuple[str, str]]:
    """Map each id to its (cell text, location) in the column for `role`."""
    resolver = PeerColumnResolver(COLUMN_ALIASES, overrides={})
    table = read_table(path, resolver.is_known_column)
    rows_by_id = _index_rows_by_id(table, resolver)
    column_index = resolver.require_column(table, role)
    cells = {
        row_id: (cell, table.format_location(row))
        for row_id, row in rows_by_id.items()
        if (cell := row.cells[column_index].strip())
    }
    if submissions is not None:
        locations_by_id = {row_id: location for row_id, (_, location) in cells.items()}
        validate_submission_ids(locations_by_id, submissions, allow_unreviewed=role != "label")
    return cells


def _index_rows_by_id(table: Table, resolver: PeerColumnResolver) -> dict[str, Row]:
    column_index = resolver.require_column(table, "id")
    rows_by_id: dict[str, Row] = {}
    for row in table.rows:
        if any(map(str.strip, row.cells)):
            row_id = get_required_cell(table, row, column_index)
            if rows_by_id.setdefault(row_id, row) is not row:
                raise InputError(
                    f"{table.format_location(row)} repeats the id {row_id!r} of row "
                    f"{rows_by_id[row_id].number}. Use one row per id."
                )
    return rows_by_id
