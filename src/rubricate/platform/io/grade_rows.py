"""Reading a grades file, and finding what a teacher corrected in it.

`level` holds the grader's decision, so a correction is a `label` or `points` that differs from it.
"""

import re
from decimal import Decimal

from rubricate.platform.answers import SOURCE_COLUMNS
from rubricate.platform.errors import InputError
from rubricate.platform.io.cell_escaping import unescape_cell
from rubricate.platform.io.tables import Row, Table, normalize_column_name
from rubricate.platform.labels import (
    normalize_label,
    parse_label_number,
    parse_points_text,
    strip_label_decoration,
)

GRADE_COLUMNS = ("id", "item", "label", "level", "points", "review", "confidence", "feedback")

_OTHER_COLUMNS = ("max_points", "level_points", "breakdown", *SOURCE_COLUMNS.values())
_PROBABILITY_TOLERANCE = Decimal("0.001")
# Allows for a spreadsheet that saves 3.333333 as 3.33.
_POINTS_TOLERANCE = Decimal("0.005")
_BREAKDOWN_TOTAL_PATTERN = re.compile(r"[\d.]+(?= of )")


def get_label_key(label: str) -> str:
    return normalize_label(strip_label_decoration(label))


def get_level_key(label: str) -> str:
    """Remove the subgrade: `1B` becomes `1`, and `weak:off topic` becomes `weak`."""
    return re.sub(r"(?<=\d)[a-z]$", "", get_label_key(label.partition(":")[0]))


def parse_decimal(value: object, location: str) -> Decimal:
    number = parse_points_text(str(value))
    if number is None:
        raise InputError(
            f"{location}: the points {str(value)[:60]!r} are not a number. Correct them."
        )
    return number


def _is_close(first: Decimal, second: Decimal | None) -> bool:
    return second is not None and abs(first - second) <= _POINTS_TOLERANCE


class GradeRowReader:
    """Interprets the rows of one grades table. Only its `id` column is required."""

    def __init__(self, table: Table) -> None:
        self._table = table
        column_names = set(map(normalize_column_name, table.header))
        self._column_indices = {
            name: table.get_column_index(name)
            for name in (*GRADE_COLUMNS, *_OTHER_COLUMNS)
            if normalize_column_name(name) in column_names or name == "id"
        }
        self._probability_indices = {
            get_label_key(name[2:]): index
            for index, name in enumerate(table.header)
            if re.match("(?i)p[_ ]", name)
        }

    def has_column(self, column_name: str) -> bool:
        return column_name in self._column_indices

    def get_cell(self, row: Row, column_name: str) -> str:
        index = self._column_indices.get(column_name)
        return "" if index is None else unescape_cell(row.cells[index])

    def get_number(self, row: Row, column_name: str) -> Decimal | None:
        cell = self.get_cell(row, column_name)
        return parse_decimal(cell, self._table.format_location(row)) if cell else None

    def get_scale(self, row: Row) -> list[str]:
        """Return the keys of the levels that have a probability: none on a point scale."""
        return [key for key, index in self._probability_indices.items() if row.cells[index].strip()]

    def has_point_scale(self, row: Row) -> bool:
        # JSON Lines has a list in place of the text.
        return self.get_cell(row, "breakdown") not in ("", "[]")

    def get_label_level(self, row: Row) -> str:
        label = self.get_cell(row, "label")
        key = get_label_key(label)
        is_level = key in self.get_scale(row) or key in self._parse_level_points(row)
        return key if is_level else get_level_key(label)

    def get_level_points(self, row: Row, level_key: str) -> Decimal | None:
        """Return what a level is worth on the row's scale: by default, its number."""
        level_points = self._parse_level_points(row)
        return level_points.get(level_key) if level_points else parse_label_number(level_key)

    def has_predicted_points(self, row: Row) -> bool:
        """Whether the row's `points` can be compared with those of the grader's level."""
        level = get_label_key(self.get_cell(row, "level"))
        has_columns = self.has_column("points") and self.has_column("label")
        return has_columns and self.get_level_points(row, level) is not None

    def is_label_corrected(self, row: Row) -> bool:
        """Whether the label was edited, so that it differs from the `level` column.

        Raises:
            InputError: The `level` column was edited instead.
        """
        column_level = get_label_key(self.get_cell(row, "level"))
        label_level = self.get_label_level(row)
        if not column_level or column_level == label_level or not self.has_column("label"):
            return False
        if self._is_predicted_level(row, label_level, column_level):
            raise InputError(
                f"{self._table.format_location(row)}: the level was changed to "
                f"{self.get_cell(row, 'level')}, but the label is still "
                f"{self.get_cell(row, 'label')}. Make corrections in the label column."
            )
        return True

    def find_corrected_points(self, row: Row) -> Decimal | None:
        """Return the `points` cell if it was edited, and the label was not.

        Raises:
            InputError: Both were edited, and they disagree.
        """
        if not self.has_predicted_points(row) or (points := self.get_number(row, "points")) is None:
            return None
        levels = self.get_label_level(row), get_label_key(self.get_cell(row, "level"))
        if any(_is_close(points, self.get_level_points(row, level)) for level in levels):
            return None
        if self.is_label_corrected(row):
            raise InputError(
                f"{self._table.format_location(row)}: the label was changed to "
                f"{self.get_cell(row, 'label')[:60]!r} and the points to {points}, which disagree. "
                "Make them agree, or clear the points."
            )
        return points

    def get_final_label(self, row: Row) -> str:
        """Return the label, or the label that corrected points stand for."""
        points = self.find_corrected_points(row)
        if self.is_label_corrected(row) or points is None:
            return self.get_cell(row, "label")
        level_points = self._parse_level_points(row)
        if not level_points:
            return f"{points:f}"
        for level, value in level_points.items():
            if _is_close(points, value):
                return level
        raise InputError(
            f"{self._table.format_location(row)}: no level is worth {points} points. "
            "Correct the label instead."
        )

    def _parse_level_points(self, row: Row) -> dict[str, Decimal]:
        """Parse a cell such as `poor=0 | good=4`."""
        pairs = (pair.rpartition("=") for pair in self.get_cell(row, "level_points").split(" | "))
        return {
            get_label_key(label): parse_decimal(value, self._table.format_location(row))
            for label, _, value in pairs
            if label
        }

    def _is_predicted_level(self, row: Row, label_level: str, column_level: str) -> bool:
        """Whether the row's other cells show that the grader chose `label_level`."""
        if total := _BREAKDOWN_TOTAL_PATTERN.match(self.get_cell(row, "breakdown")):
            return get_label_key(total[0]) == label_level
        indices = self._probability_indices
        if label_level not in indices or column_level not in indices:
            return False
        confidence = parse_label_number(self.get_cell(row, "confidence"))
        label_probability = parse_label_number(row.cells[indices[label_level]])
        column_probability = parse_label_number(row.cells[indices[column_level]])
        # The confidence never exceeds the probability of the predicted level.
        return (
            confidence is not None
            and label_probability is not None
            and column_probability is not None
            and column_probability + _PROBABILITY_TOLERANCE < confidence <= label_probability
        )
