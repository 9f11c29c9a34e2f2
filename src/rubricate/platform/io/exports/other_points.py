"""A student's points in a wide table that are not on the questions read as items."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from rubricate.platform.io.exports.cells import parse_points, split_score, sum_points
from rubricate.platform.io.exports.patterns import find_column
from rubricate.platform.io.exports.questions import Question
from rubricate.platform.io.exports.responses import ResponseReader
from rubricate.platform.io.exports.selection import is_student_question
from rubricate.platform.io.tables import Row, Table

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema

type OtherPoints = tuple[Decimal | None, Decimal | None]
"""The points and their maximum. None means unknown."""

_ZERO = Decimal(0)
# Allows for scores that were each rounded to two decimal places.
_MIN_ADJUSTMENT = Decimal("0.05")


class OtherPointsReader:
    def __init__(
        self,
        table: Table,
        schema: "WideSchema",
        questions: Sequence[Question],
        other_questions: Sequence[Question],
        column_labels: Sequence[str],
    ) -> None:
        self._is_quiz = schema.is_quiz
        self._readers = [
            ResponseReader(schema, question)
            for question in other_questions
            if _can_carry_points(table, question)
        ]
        self._item_indices = [q.points_index for q in questions if q.points_index is not None]
        self._total_index = None
        if schema.has_adjustable_total:
            self._total_index = find_column(column_labels, schema.total_score_column)
        # Summing again for each item would be quadratic in their count. Streaming has few items.
        loaded_rows = table.rows if isinstance(table.rows, list) and schema.is_quiz else []
        self._cache = {(row.file, row.number): self._compute_points(row) for row in loaded_rows}

    def get_points(self, row: Row) -> OtherPoints:
        if not self._is_quiz:
            return None, None
        return self._cache.get((row.file, row.number)) or self._compute_points(row)

    def _compute_points(self, row: Row) -> OtherPoints:
        points: Decimal | None = _ZERO
        max_points: Decimal | None = _ZERO
        if self._readers:
            readers = [reader for reader in self._readers if reader.is_asked(row)]
            points = sum_points(reader.get_points(row) for reader in readers)
            max_points = sum_points(reader.get_max_points(row) for reader in readers)
        if self._total_index is None:
            return points, max_points
        total = parse_points(row.cells[self._total_index])
        if points is not None and total is not None:
            # A lower total is ignored: it results from marks typed into the exported file.
            item_points = sum([parse_points(row.cells[i]) or _ZERO for i in self._item_indices])
            if total - item_points - points >= _MIN_ADJUSTMENT:
                points = total - item_points
        return points, max_points


def _can_carry_points(table: Table, question: Question) -> bool:
    """False for a question about the student, unless some student has points on it."""
    if not is_student_question(question):
        return True
    index = question.points_index
    return index is not None and any(
        parse_points(split_score(row.cells[index])[0]) for row in table.rows
    )
