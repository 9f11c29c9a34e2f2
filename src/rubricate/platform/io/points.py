"""The points for each row of a grades file, after a teacher's corrections."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from rubricate.platform.answers import SOURCE_COLUMNS
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.column_names import OTHER_MAX_POINTS_COLUMN, OTHER_POINTS_COLUMN
from rubricate.platform.io.grade_rows import (
    GradeRowReader,
    get_label_key,
    get_level_key,
    parse_decimal,
)
from rubricate.platform.io.tables import Row, Table, parse_boolean
from rubricate.platform.labels import parse_label_number, parse_points_text

_ROW_NUMBER_COLUMN = SOURCE_COLUMNS["is_numbered"]
_SOURCE_MAX_POINTS_COLUMN = SOURCE_COLUMNS["max_points"]

type PointsMap = Mapping[str, float | str]
"""Points by level (`1`) or label (`1A`), optionally for one item (`q2/1`)."""


class ItemPoints(NamedTuple):
    """One student's points for one item."""

    student_id: str
    item: str
    points: Decimal
    max_points: Decimal | None
    """The item's maximum in the export, else `top_points`."""
    top_points: Decimal | None
    """The points of the highest level. None if the item's scale is unknown."""
    other_points: Decimal | None
    """The student's points for the quiz's questions that were not graded."""
    other_max_points: Decimal | None
    needs_review: bool
    feedback: str
    location: str


def parse_points(specifications: Iterable[str]) -> dict[str, str]:
    """Parse `--points` values such as `0=0,1=2.5`, where a comma can also be a decimal point."""
    points = {}
    for specification in specifications:
        for pair in re.split(r"[,;](?=[^,;]*=)", specification):
            label, _, value = pair.rpartition("=")
            if not label.strip() or label.strip() in points:
                raise InputError(
                    f"Cannot read the points {pair!r}. Give each level once, as in 0=0,1=2.5,2=5."
                )
            points[label.strip()] = value
    return points


def compute_item_points(
    table: Table, points: PointsMap | None, *, rescale: bool = False
) -> list[ItemPoints]:
    """Convert each row to points: those that were corrected, else those of its label.

    Args:
        points: Replaces what the levels are worth.
        rescale: Scale each item's points to its maximum in the export.

    Raises:
        InputError: A row has no id, no valid label or no points, contradicts itself, has a row
            number as its id, or can exceed its maximum.
    """
    converter = _PointsConverter(table, points or {}, rescale)
    return [converter.convert_row(row) for row in table.rows]


class _PointsConverter:
    def __init__(self, table: Table, points: PointsMap, rescale: bool) -> None:
        self._table, self._rescale = table, rescale
        self._reader = reader = GradeRowReader(table)
        self._items = {reader.get_cell(row, "item") for row in table.rows}
        # The key None has the points that apply to every item.
        self._points_by_item: dict[str | None, dict[str, Decimal]] = defaultdict(dict)
        for key, value in points.items():
            prefix, _, label = str(key).rpartition("/")
            item = prefix if prefix and prefix in self._items else None
            label_key = get_label_key(label if item else str(key))
            self._points_by_item[item][label_key] = parse_decimal(value, f"Level {key}")
        self._uses_points_column = not points and reader.has_column("points")
        self._first_points: dict[tuple[str, str], tuple[Decimal, Row]] = {}
        if not reader.has_column("label") and not self._uses_points_column:
            raise InputError(
                f"{table.source} has no column 'label'. Give the file that `rubricate grade` wrote."
            )
        if self._points_by_item[None] and all(map(reader.has_point_scale, table.rows)):
            raise InputError(
                f"The marks in {table.source} are already points. Remove --points. To convert "
                "them to an export's maximum, give --rescale."
            )

    def convert_row(self, row: Row) -> ItemPoints:
        reader, location = self._reader, self._table.format_location(row)
        self._validate_row(row, location)
        review = reader.get_cell(row, "review")
        if (is_flagged := parse_boolean(review or "no")) is None:
            raise InputError(f"{location}: review is {review[:60]!r}. Write true or false.")
        is_corrected = reader.is_label_corrected(row)
        points, top_points = self._compute_label_points(row)
        if (corrected_points := reader.find_corrected_points(row)) is not None:
            points = corrected_points
            is_corrected = reader.has_column("max_points")
        is_negative = points < 0 and reader.has_point_scale(row)
        if is_negative or (top_points is not None and points > top_points):
            raise InputError(
                f"{location}: {points} points is outside this item's scale, whose maximum is "
                f"{top_points}. Correct the label or the points."
            )
        limit_column = _SOURCE_MAX_POINTS_COLUMN
        if not reader.has_column(limit_column) and not reader.has_predicted_points(row):
            limit_column = "max_points"
        limit = reader.get_number(row, limit_column)
        if self._rescale and limit is not None and top_points:
            points, top_points = points * limit / top_points, limit
        if limit is not None and (highest := max(points, top_points or points)) > limit:
            raise InputError(
                f"{location}: a level is worth {highest} points, but {limit_column} is {limit}. "
                + self._describe_limit_fix(row, limit, can_rescale=bool(top_points))
            )
        return ItemPoints(
            student_id=reader.get_cell(row, "id"),
            item=reader.get_cell(row, "item"),
            points=points,
            max_points=top_points if limit is None else limit,
            top_points=top_points,
            other_points=reader.get_number(row, OTHER_POINTS_COLUMN),
            other_max_points=reader.get_number(row, OTHER_MAX_POINTS_COLUMN),
            needs_review=is_flagged and not is_corrected,
            feedback=reader.get_cell(row, "feedback"),
            location=location,
        )

    def _validate_row(self, row: Row, location: str) -> None:
        reader = self._reader
        student_id, label = reader.get_cell(row, "id"), reader.get_cell(row, "label")
        if not student_id or (reader.has_column("label") and not label):
            raise InputError(
                f"{location} has no {'label' if student_id else 'id'}. Add one, or remove the row."
            )
        if parse_boolean(reader.get_cell(row, _ROW_NUMBER_COLUMN)):
            raise InputError(
                f"{location}: the id {student_id[:60]!r} is a row number ({_ROW_NUMBER_COLUMN}), "
                "so a gradebook would credit another student. Grade again with --id, or enter "
                f"the students' ids and remove the column {_ROW_NUMBER_COLUMN}."
            )
        scale = reader.get_scale(row)
        if label and scale and reader.get_label_level(row) not in scale:
            raise InputError(
                f"{location}: the label {label[:60]!r} is not on the scale ({format_list(scale)}). "
                "Correct it."
            )
        if reader.has_point_scale(row) and label and parse_points_text(label) is None:
            raise InputError(f"{location}: the label {label[:60]!r} is not a number. Correct it.")

    def _describe_limit_fix(self, row: Row, limit: Decimal, *, can_rescale: bool) -> str:
        if self._reader.has_point_scale(row):
            return (
                "Give --rescale to convert the points to the export's maximum. If the rubric's is "
                f"right, remove the column {_SOURCE_MAX_POINTS_COLUMN}."
            )
        item, level = self._reader.get_cell(row, "item"), self._reader.get_label_level(row)
        example = f"{item[:60]}/{level}" if item else level
        alternative = ", or give --rescale" if can_rescale else ""
        return f"Give each level its points, as in --points {example}={limit}{alternative}."

    def _compute_label_points(self, row: Row) -> tuple[Decimal, Decimal | None]:
        """Return the points of the row's label, and those of the highest level if known."""
        reader = self._reader
        item, level = reader.get_cell(row, "item"), reader.get_label_level(row)
        if reader.has_predicted_points(row) and not self._is_mapped(row, item):
            if (points := reader.get_level_points(row, level)) is None:
                raise self._build_no_points_error(row)
            top_points = reader.get_number(row, "max_points")
            return points, self._find_top_level(row) if top_points is None else top_points
        # A row on a scale of words has an empty cell, in a file whose other rows have points.
        has_cell = bool(reader.get_cell(row, "points")) or not reader.has_column("level")
        if self._uses_points_column and has_cell:
            has_both_maxima = reader.has_column(_SOURCE_MAX_POINTS_COLUMN)
            top_points = reader.get_number(row, "max_points") if has_both_maxima else None
            return self._read_points_cell(row, item, level), top_points
        return self._look_up_points(row, item, level)

    def _is_mapped(self, row: Row, item: str) -> bool:
        """Whether the `points` argument is meant for the row's scale."""
        default_map, scale = self._points_by_item[None], self._reader.get_scale(row)
        if self._points_by_item[item]:
            return True
        if not default_map or self._reader.has_point_scale(row):
            return False
        # Points for words, such as `pass=2`, leave the other items' numbered levels alone.
        return (
            len(self._items) == 1
            or not scale
            or any(get_level_key(k) in scale for k in default_map)
        )

    def _find_top_level(self, row: Row) -> Decimal | None:
        numbers = map(parse_label_number, self._reader.get_scale(row))
        return max((number for number in numbers if number is not None), default=None)

    def _read_points_cell(self, row: Row, item: str, level: str) -> Decimal:
        location = self._table.format_location(row)
        points = parse_decimal(self._reader.get_cell(row, "points"), location)
        first_points, first_row = self._first_points.setdefault((item, level), (points, row))
        if level and first_points != points:
            raise InputError(
                f"{location} gives level {level} {points} points, and row {first_row.number} "
                f"gives it {first_points}. If you corrected labels, give --points. If you "
                "corrected points, remove the label column."
            )
        return points

    def _look_up_points(self, row: Row, item: str, level: str) -> tuple[Decimal, Decimal | None]:
        """Return the row's points, and the item's maximum if its scale is known."""
        label_key, scale = (
            get_label_key(self._reader.get_cell(row, "label")),
            self._reader.get_scale(row),
        )
        item_map, default_map = self._points_by_item[item], self._points_by_item[None]
        if merged_map := default_map | item_map:
            matches = (
                points_map[key]
                for points_map in (item_map, default_map)
                for key in (label_key, level)
                if key in points_map
            )
            points = next(matches, None)
            is_scale_known = bool(scale or item_map) or len(self._items) == 1
            levels = scale or item_map or merged_map
            attainable_points = [
                value
                for key, value in merged_map.items()
                if key in levels or get_level_key(key) in levels
            ]
            if points is not None:
                attainable_points.append(points)
            top_points = max(attainable_points, default=None) if is_scale_known else None
        else:
            points, top_points = parse_label_number(level), self._find_top_level(row)
        if points is None:
            raise self._build_no_points_error(row)
        return points, top_points

    def _build_no_points_error(self, row: Row) -> InputError:
        label = self._reader.get_cell(row, "label")[:60]
        return InputError(
            f"{self._table.format_location(row)}: the label {label!r} has no points. "
            f"Give each level its points, as in --points {label}=2."
        )
