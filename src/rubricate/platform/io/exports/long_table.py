"""The layout of the table that a schema produces, with one row per answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from rubricate.platform.io.column_names import (
    IS_NUMBERED_COLUMN,
    MAX_POINTS_COLUMN,
    OTHER_MAX_POINTS_COLUMN,
    OTHER_POINTS_COLUMN,
    UNREAD_COLUMN,
)
from rubricate.platform.io.exports.cells import format_points
from rubricate.platform.io.exports.student_columns import (
    STUDENT_EMAIL_COLUMN,
    STUDENT_NAME_COLUMN,
    StudentColumns,
)
from rubricate.platform.io.tables import Row


class Response(NamedTuple):
    item: str
    question: str
    reference: str
    text: str
    unread: str
    labels: Sequence[str]
    """One per rater."""
    max_points: Decimal | None
    other_points: Decimal | None
    other_max_points: Decimal | None


@dataclass(frozen=True)
class LongLayout:
    students: StudentColumns
    id_name: str | None
    """`ColumnSelection.id`, which the id column keeps as its name."""
    raters: Sequence[str]

    @property
    def header(self) -> list[str]:
        id_name = self.id_name or "id"
        # A name must be unique for `ColumnSelection.id` to find it.
        student_names = [
            f"other_{name}" if name == id_name else name
            for name in (STUDENT_NAME_COLUMN, STUDENT_EMAIL_COLUMN)
        ]
        return [
            *(id_name, "item", "question", "reference", "text", *self.raters),
            *(MAX_POINTS_COLUMN, OTHER_POINTS_COLUMN, OTHER_MAX_POINTS_COLUMN, UNREAD_COLUMN),
            *student_names,
            IS_NUMBERED_COLUMN,
        ]

    def format_student(self, row: Row, student_number: int) -> tuple[str, ...]:
        """Return the first cell of the student's long rows, and then the last ones."""
        students = self.students
        student_id = students.get_id(row)
        name, email = students.get_name(row), students.get_email(row)
        return student_id or str(student_number), name, email, "" if student_id else "true"

    def format_row(self, row: Row, student_cells: tuple[str, ...], response: Response) -> Row:
        """Return the long row of `response`, with the location of `row`."""
        cells = [
            student_cells[0],
            response.item,
            response.question,
            response.reference,
            response.text,
            *response.labels,
            format_points(response.max_points),
            format_points(response.other_points),
            format_points(response.other_max_points),
            response.unread,
            *student_cells[1:],
        ]
        return Row(row.number, cells, row.file)
