"""Keeping each student's last attempt."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.io.column_names import (
    ATTEMPT_PATTERN,
    NAME_PATTERN,
    TIMESTAMP_PATTERN,
    find_columns,
)
from rubricate.platform.io.duplicate_ids import KeyHashes
from rubricate.platform.io.tables import LazyRows, Row, Table, is_unlabeled
from rubricate.platform.io.timestamps import parse_timestamp
from rubricate.platform.labels import parse_label_number

# Only formats in which the day and the month are unambiguous.


def keep_last_attempts(
    table: Table,
    id_index: int | None,
    item_index: int | None,
    *,
    name_parts: Sequence[int] = (),
    has_raters: bool = False,
) -> Table:
    """Keep each student's last attempt at each item, by attempt number and then by timestamp.

    Rows that tie are all kept.

    Args:
        name_parts: The columns that identify a student if `id_index` is None.
        has_raters: Whether each row is one rating.

    Raises:
        InputError: The order of one student's attempts cannot be determined.
    """
    id_indices = name_parts if id_index is None else [id_index]
    attempt_indices = find_columns(table.header, ATTEMPT_PATTERN)[:1]
    time_indices = find_columns(table.header, TIMESTAMP_PATTERN)[:1]
    # Two students can share a name, and a rating's time is not its answer's.
    if has_raters or {*id_indices} & {*find_columns(table.header, NAME_PATTERN)}:
        time_indices = []
    order_indices = attempt_indices + time_indices
    if not id_indices or not order_indices:
        return table

    def get_group_key(row: Row) -> Hashable:
        cells = row.cells
        student = "\0".join([cells[index].strip() for index in id_indices])
        if item_index is None or not student:
            return student
        return student, cells[item_index].strip()

    def get_order_cells(row: Row) -> tuple[str, ...]:
        return tuple(row.cells[index].strip() for index in order_indices)

    hashes = KeyHashes()
    for group_key in filter(None, map(get_group_key, table.rows)):
        hashes.add_key(group_key)
    if not (repeated_hashes := hashes.find_repeated()):
        return table
    groups: dict[Hashable, list[Row]] = defaultdict(list)
    for row in table.rows:
        if hash(group_key := get_group_key(row)) in repeated_hashes:
            groups[group_key].append(row._replace(cells=list(get_order_cells(row))))

    latest_groups = list(groups.values())
    if attempt_indices:
        latest_groups = [_select_by_number(table, rows) for rows in latest_groups]
    if time_indices:
        latest_groups = _select_by_timestamp(table, latest_groups, time_indices[0])
    latest_cells = {
        key: {tuple(row.cells) for row in rows}
        for key, rows in zip(groups, latest_groups, strict=True)
    }

    def is_latest(row: Row) -> bool:
        cells = latest_cells.get(get_group_key(row))
        return cells is None or get_order_cells(row) in cells

    return _drop_earlier_rows(table, is_latest)


def _select_maxima(rows: Sequence[Row], sort_keys: Sequence[float]) -> list[Row]:
    max_key = max(sort_keys)
    return [row for row, key in zip(rows, sort_keys, strict=True) if key == max_key]


def _select_by_number(table: Table, rows: Sequence[Row]) -> list[Row]:
    """Return the rows with the greatest attempt number, which is each row's first cell."""
    numbers = []
    for row in rows:
        number = parse_label_number(re.sub(r"(?i)^(attempt)? ?#?", "", row.cells[0]) or "1")
        if number is None:
            raise InputError(
                f"{table.format_location(row)}: the attempt is not a number "
                f"({row.cells[0][:60]!r}). Write 1, 2 or 3."
            )
        numbers.append(float(number))
    return _select_maxima(rows, numbers)


def _select_by_timestamp(table: Table, groups: list[list[Row]], index: int) -> list[list[Row]]:
    """Return each group's rows with the latest timestamp, which is each row's last cell.

    A row without a timestamp was not submitted, so it precedes the others.
    """
    tied_rows = [row for rows in groups if len(rows) > 1 for row in rows]
    cells = {row.cells[-1] for row in tied_rows if not is_unlabeled(row.cells[-1])}
    readings, invalid_cells = {}, []
    for is_day_first in (False, True):
        times = {cell: parse_timestamp(cell, is_day_first=is_day_first) for cell in cells}
        invalid_cells.append({cell for cell, time in times.items() if time is None})
        if not invalid_cells[-1]:
            readings[is_day_first] = [
                _select_maxima(rows, [times.get(row.cells[-1]) or 0 for row in rows])
                for rows in groups
            ]
    if not readings:
        invalid_row = next(row for row in tied_rows if row.cells[-1] in min(invalid_cells, key=len))
        raise _build_timestamp_error(table, invalid_row, "is not a known date format")
    if len(readings) == 1 or readings[False] == readings[True]:
        return next(iter(readings.values()))
    # Another student's date, such as 25/01/2026, can settle the order of day and month.
    for row in table.rows:
        valid_orders = [
            is_day_first
            for is_day_first in readings
            if parse_timestamp(row.cells[index], is_day_first=is_day_first) is not None
        ]
        if len(valid_orders) == 1:
            return readings[valid_orders[0]]
    row = next(a[0] for a, b in zip(*readings.values(), strict=True) if a != b)
    raise _build_timestamp_error(table, row, "may start with the day or with the month")


def _build_timestamp_error(table: Table, row: Row, problem: str) -> InputError:
    return InputError(
        f"{table.format_location(row)}: cannot tell which of this student's attempts is the last, "
        f"because {row.cells[-1][:60]!r} {problem}. Write the times like 2026-01-31 09:00, or add "
        "a column `attempt`."
    )


def _drop_earlier_rows(table: Table, is_latest: Callable[[Row], bool]) -> Table:
    dropped_numbers = [row.number for row in table.rows if not is_latest(row)]
    if not dropped_numbers:
        return table
    warning = (
        f"Left out {format_count(len(dropped_numbers), 'row')} from earlier attempts: "
        f"{format_list(dropped_numbers)}."
    )
    rows = LazyRows(lambda: filter(is_latest, table.rows))
    return replace(table, rows=rows, warnings=(*table.warnings, warning))
