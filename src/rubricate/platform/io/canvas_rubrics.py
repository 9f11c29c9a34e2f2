"""Canvas's rubric CSV: a criterion on each row, followed by three columns for each rating."""

from collections.abc import Sequence
from typing import Any

from rubricate.platform.errors import RubricError
from rubricate.platform.io.column_names import find_columns
from rubricate.platform.io.rubric_tables import (
    add_missing_ids,
    iter_rubric_rows,
    parse_points_cell,
)
from rubricate.platform.io.tables import Row, Table
from rubricate.platform.text.markup import convert_html, is_html

# Canvas accepts any name that contains these, such as `Rating Points 2`.
_POINTS_PATTERN = ".*ratingpoints.*"
_DESCRIPTION_PATTERN = ".*ratingdescription.*"


def is_canvas_rubric(header: Sequence[str]) -> bool:
    return all(find_columns(header, pattern) for pattern in ("criterianame", _POINTS_PATTERN))


def parse_canvas_rubric(table: Table) -> dict[str, Any]:
    """Return the fields of a rubric. Several rubrics in one file become items, by their names."""
    criteria_by_name: dict[str, list[dict[str, Any]]] = {}
    name_indices = find_columns(table.header, "rubricname")
    name = ""
    for row in iter_rubric_rows(table):
        name = _get_text(row, name_indices) or name
        criteria_by_name.setdefault(name, []).append(_parse_criterion(table, row))
    items = {name: {"criteria": criteria} for name, criteria in criteria_by_name.items()}
    for criteria in criteria_by_name.values():
        add_missing_ids(criteria)
    return {"items": items} if len(items) > 1 else items[name]


def _parse_criterion(table: Table, row: Row) -> dict[str, Any]:
    """Convert a row to a criterion that is worth its highest rating."""
    name = _get_text(row, find_columns(table.header, "criterianame"))
    points_by_index = {
        index: points
        for index in find_columns(table.header, _POINTS_PATTERN)
        if (points := parse_points_cell(table, row, index)) is not None
    }
    if not (name and points_by_index):
        missing_column = "Rating Points" if name else "Criteria Name"
        raise RubricError(f"{table.format_location(row)} has no {missing_column}. Fill it in.")
    top_index = max(points_by_index, key=points_by_index.__getitem__)
    description = _get_text(row, find_columns(table.header, "criteriadescription"))
    if not description:
        indices = [i for i in find_columns(table.header, _DESCRIPTION_PATTERN) if i < top_index]
        description = ": ".join(filter(None, (name, _get_text(row, indices[-1:]))))
    return {
        "name": name,
        "description": description,
        "points": points_by_index[top_index],
    }


def _get_text(row: Row, indices: Sequence[int]) -> str:
    text = row.cells[indices[0]] if indices else ""
    return convert_html(text) if "<" in text and is_html(text) else text
