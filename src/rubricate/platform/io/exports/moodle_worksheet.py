"""The offline grading worksheet of a Moodle assignment with online text."""

from dataclasses import replace

from rubricate.platform.errors import InputError
from rubricate.platform.io.column_names import is_long_format
from rubricate.platform.io.exports.moodle import remove_formula_escape
from rubricate.platform.io.exports.questions import Question
from rubricate.platform.io.exports.row_filters import RowFilter
from rubricate.platform.io.exports.wide_schema import WideSchema
from rubricate.platform.io.tables import Table


class MoodleWorksheetSchema(WideSchema):
    def find_questions(self, table: Table) -> tuple[Table, list[Question]]:
        table, questions = super().find_questions(table)
        if not questions and not is_long_format(table.header):
            raise InputError(
                f"{table.source} is a Moodle grading worksheet with no 'Online text' column, so "
                "it has no answers. Use Moodle's 'Download all submissions', and read that zip."
            )
        return table, [replace(question, item="") for question in questions]

    def parse_answer(self, cell: str) -> tuple[str, str]:
        # Rows without a submission are excluded, so this student submitted something else.
        if not cell.strip():
            return "", "a submission with no online text"
        return super().parse_answer(remove_formula_escape(cell))


SCHEMA = MoodleWorksheetSchema(
    name="a Moodle grading worksheet",
    signature_columns=("identifier", "grade can be changed"),
    metadata_columns=(
        r"identifier|status|grade can be changed|last modified \(.*\)|feedback comments",
        "grade|scale|marker|marking workflow state|institution|department",
    ),
    answer_column="online text",
    score_column="grade",
    max_points_column="maximum grade",
    id_columns=("identifier",),
    excluded_rows=(
        RowFilter("status", r"(no submission|draft|reopened)\b.*", "with no submission"),
    ),
)
