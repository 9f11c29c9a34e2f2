"""The Student Analysis report of a Canvas classic quiz."""

import re
from collections.abc import Sequence

from rubricate.platform.io.exports.questions import Question
from rubricate.platform.io.exports.wide_schema import WideSchema
from rubricate.platform.io.tables import Table

_TIMESTAMP = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*")
_TRAILING_COLUMNS = ["n correct", "n incorrect", "score"]


class CanvasSchema(WideSchema):
    def get_column_labels(self, table: Table, questions: Sequence[Question]) -> list[str]:
        """Recognize the fixed columns by index, because Canvas translates their names."""
        labels = super().get_column_labels(table, questions)
        first_row = next(iter(table.rows), None)
        if first_row is None or "submitted" in map(str.casefold, labels):
            return labels
        start, end = questions[0].answer_index, questions[-1].answer_index + 2
        time_indices = [i for i in range(start) if _TIMESTAMP.fullmatch(first_row.cells[i])]
        if not time_indices:
            return labels
        time_index = time_indices[-1]
        labels[time_index] = "submitted"
        if time_index == start - 2 and first_row.cells[start - 1].isdecimal():
            labels[start - 1] = "attempt"
        # An anonymous survey has at most three columns before the timestamp, all of its section.
        if time_index > 3:
            labels[:2] = ["name", "id"]
        if "section_id" in labels[1:]:
            labels[labels.index("section_id", 1) - 1] = "section"
        if len(labels) - end == len(_TRAILING_COLUMNS):
            labels[end:] = _TRAILING_COLUMNS
        return labels


SCHEMA = CanvasSchema(
    name="a Canvas student analysis",
    answer_column=r"(?P<item>\d+):(?:\s(?P<question>.*))?",
    metadata_columns=("sis_id|root_account|section(_sis)?_id|n (in)?correct",),
    is_quiz=True,
    adjacent_score_column=r"(?P<max>\d*[.,]?\d+)",
    total_score_column="score",
    id_columns=("id",),
    time_columns=("submitted",),
    writes_zero_if_ungraded=True,
    has_adjustable_total=True,
    drop_empty_responses=True,
)
