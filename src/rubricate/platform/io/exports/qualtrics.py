"""A Qualtrics survey export, with up to three header rows."""

import re
from dataclasses import replace
from itertools import islice

from rubricate.platform.io.exports.cells import parse_question_text
from rubricate.platform.io.exports.patterns import find_column, get_cell, match_pattern
from rubricate.platform.io.exports.questions import Question, QuestionFinder
from rubricate.platform.io.exports.row_filters import RowFilter
from rubricate.platform.io.exports.student_columns import ID_COLUMNS
from rubricate.platform.io.exports.wide_schema import WideSchema
from rubricate.platform.io.tables import LazyRows, Table

_START_DATE_COLUMN = "start[ _]?date"
_IMPORT_ID = re.compile(r'\{"ImportId":\s*"([^"]*)"')
_FREE_TEXT_ID = r".*QID.*_TEXT"
# Both a field of a text entry form and a row of a matrix of choices have such an id.
_SUBFIELD_ID = r"(\d+_)?QID\d+(#\d+)?(_\d+)+"
_LIKERT_LABEL = (
    r"((strongly|somewhat|very|extremely|slightly|moderately|neither|not|at all|nor) ?"
    r"|((dis)?(agree|satisfied)|(un)?(likely|sure|important)|confident|neutral) ?)+"
    "|yes|no|true|false|on|off|never|rarely|sometimes|often|always"
)
_MAX_SAMPLED_ROWS = 1000


class QualtricsSchema(WideSchema):
    def find_questions(self, table: Table) -> tuple[Table, list[Question]]:
        table, texts, import_ids = _split_header_rows(table)
        finder = QuestionFinder(table, self)
        if import_ids:
            questions = finder.build_questions(
                [index for index, import_id in enumerate(import_ids) if "QID" in import_id]
            )
            free_text_indices = _find_free_text_columns(table, import_ids)
            questions = [
                replace(question, is_free_text=question.answer_index in free_text_indices)
                for question in questions
            ]
        else:
            questions = finder.find_questions()
        labels = texts or [
            "" if match_pattern(self.answer_column, name) else name for name in table.header
        ]
        return table, [
            replace(question, text=parse_question_text(labels[question.answer_index]))
            for question in questions
        ]


def _split_header_rows(table: Table) -> tuple[Table, list[str], list[str]]:
    """Return the table of responses, each column's text and its import id. Lists may be empty."""
    date_index = find_column(table.header, _START_DATE_COLUMN)
    texts: list[str] = []
    import_ids: list[str] = []
    row_count = 0
    for row in list(islice(table.rows, 2)):
        if _IMPORT_ID.match(row.cells[0]):
            import_ids = [match[1] if (match := _IMPORT_ID.match(c)) else "" for c in row.cells]
        # The row of texts may be in any language, but it has no date.
        elif row_count == 0 and match_pattern(r"\D+", get_cell(row, date_index)):
            texts = row.cells
        else:
            break
        row_count += 1
    rows = LazyRows(lambda: islice(table.rows, row_count, None))
    return replace(table, rows=rows), texts, import_ids


def _find_free_text_columns(table: Table, import_ids: list[str]) -> set[int]:
    indices = {i for i, name in enumerate(import_ids) if match_pattern(_FREE_TEXT_ID, name)}
    rows = list(islice(table.rows, _MAX_SAMPLED_ROWS))
    for index, import_id in enumerate(import_ids):
        if match_pattern(_SUBFIELD_ID, import_id):
            cells = [cell for row in rows if (cell := row.cells[index].strip())]
            # The labels of choices repeat, and typed answers rarely do.
            if 2 * len(set(filter(_is_typed_text, cells))) > len(cells):
                indices.add(index)
    return indices


def _is_typed_text(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not match_pattern(_LIKERT_LABEL, cell)


SCHEMA = QualtricsSchema(
    name="a Qualtrics export",
    signature_columns=(_START_DATE_COLUMN, "end[ _]?date", "response[ _]?id"),
    metadata_columns=(
        _START_DATE_COLUMN,
        r"status|response type|ip ?address|progress|duration \(in seconds\)|finished",
        "recorded ?date|recipient ?email|external ?(data )?reference|location ?(lat|long)itude",
        "distribution ?channel|user ?language",
    ),
    answer_column=r"Q(ID)?\d[\w.#]*",
    id_columns=("recipient ?email", *ID_COLUMNS, "external ?(data )?reference"),
    response_id_column="response[ _]?id",
    time_columns=("end[ _]?date",),
    excluded_rows=(
        RowFilter("distribution[ _]?channel", "preview|test", "of previews and tests"),
        # An export of numeric values has 1 for a preview and 2 for a test.
        RowFilter("status|response type", "survey (preview|test)|1|2", "of previews and tests"),
        RowFilter("finished", "false|0", "of unfinished responses"),
    ),
)
