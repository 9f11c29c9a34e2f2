"""`submission_metadata.csv` of a Gradescope online assignment, which has no question texts."""

from rubricate.platform.io.exports.row_filters import RowFilter
from rubricate.platform.io.exports.student_columns import EMAIL_COLUMN, STUDENT_ID_COLUMN
from rubricate.platform.io.exports.wide_schema import WideSchema


class GradescopeSchema(WideSchema):
    def parse_answer(self, cell: str) -> tuple[str, str]:
        # An upload is exported as a Ruby hash with the file's id.
        if cell.startswith(("{", "[")) and '_file_id"' in cell:
            return cell, "an uploaded file"
        return super().parse_answer(cell)


SCHEMA = GradescopeSchema(
    name="a Gradescope online assignment",
    signature_columns=("submission id", r"question [\d.]+ response"),
    metadata_columns=(
        r"status|submission (id|time|count)|max points|lateness.*|view count",
        r"question [\d.]+ submitted at",
    ),
    is_quiz=True,
    answer_column=r"question (?P<item>(?P<n>[\d.]+)) response",
    score_column="question {n} score",
    total_score_column="total score",
    max_points_column="question {n} weight",
    graded_column=r"question {n} graded\?",
    graded_status="true",
    id_columns=(STUDENT_ID_COLUMN, EMAIL_COLUMN),
    excluded_rows=(RowFilter("status", "missing", "with no submission"),),
)
