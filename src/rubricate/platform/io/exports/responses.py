"""Reading one student's answer and points for one question of a wide table."""

from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from rubricate.platform.io.exports.cells import parse_points, split_score
from rubricate.platform.io.exports.patterns import get_cell, match_pattern
from rubricate.platform.io.exports.questions import Question
from rubricate.platform.io.tables import Row

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema


@dataclass(frozen=True)
class ResponseReader:
    schema: "WideSchema"
    question: Question

    def is_asked(self, row: Row) -> bool:
        """False if the quiz drew other questions for this student."""
        question = self.question
        if not self.schema.drop_empty_responses or row.cells[question.answer_index].strip():
            return True
        return any(get_cell(row, i).strip() for i in (question.points_index, question.status_index))

    def get_text(self, row: Row, index: int | None) -> str:
        if index is None or match_pattern(self.schema.missing_answer, row.cells[index]):
            return ""
        return row.cells[index]

    def get_label(self, row: Row, index: int | None) -> str:
        """Return the score in column `index`, or "" if it is ungraded."""
        if index is None:
            return ""
        question, cell = self.question, row.cells[index]
        if index == question.points_index:
            status = "" if question.status_index is None else row.cells[question.status_index]
            if status and not match_pattern(self.schema.graded_status, status):
                return ""
            cell = cell.strip() or get_cell(row, question.auto_points_index)
        return "" if match_pattern(self.schema.missing_score, cell) else split_score(cell)[0]

    def get_max_points(self, row: Row) -> Decimal | None:
        question = self.question
        if question.max_points is not None:
            return question.max_points
        if question.max_points_index is not None:
            return parse_points(row.cells[question.max_points_index])
        if question.points_index is None:
            return None
        return parse_points(split_score(row.cells[question.points_index])[1])

    def get_points(self, row: Row) -> Decimal | None:
        """Return the points that the platform has awarded, or None if they are unknown."""
        if self.question.points_index is None:
            return None
        if (points := parse_points(self.get_label(row, self.question.points_index))) is not None:
            return points
        is_unanswered = not self.get_text(row, self.question.answer_index).strip()
        return Decimal(0) if is_unanswered or self.get_max_points(row) == 0 else None
