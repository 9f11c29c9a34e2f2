"""A declarative `ExportSchema` for exports with one row per student and one column per question."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricate.platform.io.column_names import ColumnSelection, is_long_format
from rubricate.platform.io.exports.base import ConvertedExport
from rubricate.platform.io.exports.cells import find_unread_content
from rubricate.platform.io.exports.patterns import has_columns
from rubricate.platform.io.exports.questions import Question, QuestionFinder
from rubricate.platform.io.exports.reshaping import reshape_wide_table
from rubricate.platform.io.exports.row_filters import RowFilter
from rubricate.platform.io.exports.student_columns import ID_COLUMNS
from rubricate.platform.io.tables import Table


@dataclass(frozen=True, kw_only=True)
class WideSchema:
    """Every field but `name` and the flags holds regular expressions.

    A pattern must match a whole column name or cell, ignoring case. An empty one matches nothing.
    In a column pattern, `{n}` is replaced by the group `n` of `answer_column`. The pattern of a
    score column may capture the maximum points as the group `max`. For what patterns cannot
    express, override `find_questions`, `get_column_labels` or `parse_answer`.
    """

    name: str
    """Completes the message "Read FILE as ..."."""
    answer_column: str
    """May capture the named groups `item`, `question` and `n`."""
    signature_columns: tuple[str, ...] = ()
    """Columns that every such export has."""
    metadata_columns: tuple[str, ...] = ()
    """Other columns that the platform writes, which are not reported as unused."""
    is_fallback: bool = False
    """Applies only if no text column is specified or detected, and skips non-text columns."""
    skips_non_text_questions: bool = False
    """A question is left out if no answer to it contains a letter."""
    is_quiz: bool = False
    """The points of the questions that are not read are reported as `other_points`."""

    score_column: str = ""
    adjacent_score_column: str = ""
    """A score column that must directly follow each answer column, whose name is `{name}`."""
    auto_score_column: str = ""
    """The score of the rows in which `score_column` is empty."""
    total_score_column: str = ""
    """The score of the whole quiz, which is used if there is only one question."""
    max_points_column: str = ""
    graded_column: str = ""
    """A question's score counts only if this column is empty or matches `graded_status`."""
    graded_status: str = ""
    question_column: str = ""
    reference_column: str = ""

    id_columns: tuple[str, ...] = ID_COLUMNS
    """In order of priority. Rows with the same id are attempts by one student."""
    response_id_column: str = ""
    """The id of a row that identifies no student."""
    attempt_column: str = "attempt"
    time_columns: tuple[str, ...] = ()
    """In order of priority. Orders a student's attempts if there is no `attempt_column`."""
    excluded_rows: tuple[RowFilter, ...] = ()

    missing_answer: str = ""
    missing_score: str = ""
    writes_zero_if_ungraded: bool = False
    """A score of 0 is interpreted by `ColumnSelection.zeros`."""
    has_adjustable_total: bool = False
    """Points by which `total_score_column` exceeds the questions' sum are `other_points` too."""
    drop_empty_responses: bool = False
    """An empty answer with an empty score means that the student was not asked the question."""

    @property
    def reserved_columns(self) -> tuple[str, ...]:
        """The columns that are recognized as metadata."""
        return (
            *self.metadata_columns,
            *self.time_columns,
            self.attempt_column,
            self.response_id_column,
            self.total_score_column,
        )

    def matches_header(self, header: Sequence[str]) -> bool:
        if not has_columns(header, self.signature_columns):
            return False
        return not (self.is_fallback and is_long_format(header))

    def convert_table(self, table: Table, selection: ColumnSelection) -> ConvertedExport | None:
        if self.is_fallback and selection.text is not None:
            return None
        long_table = reshape_wide_table(table, self, selection)
        return None if long_table is None else ConvertedExport(long_table, is_reshaped=True)

    def find_questions(self, table: Table) -> tuple[Table, list[Question]]:
        """Return the table without any extra header rows, and its questions of every type."""
        return table, QuestionFinder(table, self).find_questions()

    def get_column_labels(self, table: Table, questions: Sequence[Question]) -> list[str]:
        """Return the names by which the columns of students and metadata are recognized."""
        texts = {question.answer_index: question.text for question in questions}
        return [texts.get(index) or name for index, name in enumerate(table.header)]

    def parse_answer(self, cell: str) -> tuple[str, str]:
        """Return the answer's text, and a description of its content that cannot be read."""
        return cell, find_unread_content(cell)
