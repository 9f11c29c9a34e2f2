"""The Responses report of a Moodle quiz."""

import re

from rubricate.platform.io.exports.row_filters import RowFilter
from rubricate.platform.io.exports.student_columns import FULL_NAME_COLUMNS, LAST_NAME_COLUMN
from rubricate.platform.io.exports.wide_schema import WideSchema

_STATUS_COLUMN = "state|status"
_START_TIME_COLUMN = "started( on)?"
_FORMULA_ESCAPE = re.compile(r"'\s*[-=+@]")
_FILE_SIZE = re.compile(r"\([\d.,]+\s?(bytes|[KMGT]B)\)\s*$")


def remove_formula_escape(cell: str) -> str:
    """Remove the apostrophe that Moodle puts before text that resembles a formula."""
    return cell[1:] if _FORMULA_ESCAPE.match(cell) else cell


class MoodleQuizSchema(WideSchema):
    def parse_answer(self, cell: str) -> tuple[str, str]:
        cell = remove_formula_escape(cell)
        # Moodle appends the list of files to the text, with no separator.
        text, separator, attachments = cell.rpartition("Attachments: ")
        if separator and _FILE_SIZE.search(attachments):
            return text.rstrip(), attachments.strip()
        return super().parse_answer(cell)


SCHEMA = MoodleQuizSchema(
    name="Moodle quiz responses",
    signature_columns=(_STATUS_COLUMN, _START_TIME_COLUMN),
    metadata_columns=(_STATUS_COLUMN, "institution|department|completed|time taken|duration"),
    is_quiz=True,
    # A teacher can replace a question's number with up to 16 characters.
    answer_column=r"response (?P<item>(?P<n>.{1,16}))",
    score_column=r"q\. {n} /(?P<max>.*)",
    total_score_column=r"grade/(?P<max>.*)",
    question_column="question {n}",
    reference_column="right answer {n}",
    time_columns=(_START_TIME_COLUMN,),
    excluded_rows=(
        RowFilter(
            "|".join([LAST_NAME_COLUMN, *FULL_NAME_COLUMNS]),
            "(overall|group) average",
            "of averages",
        ),
        RowFilter(
            _STATUS_COLUMN,
            "in progress|never submitted|not started|overdue|-",
            "of unfinished attempts",
        ),
    ),
    missing_answer="'?-",
    missing_score="'?-|not yet graded|requires grading",
)
