"""Microsoft Forms: a quiz with points for each question, or a workbook of responses."""

from dataclasses import replace

from rubricate.platform.io.exports.student_columns import (
    EMAIL_COLUMN,
    STUDENT_ID_COLUMN,
    USERNAME_COLUMN,
)
from rubricate.platform.io.exports.wide_schema import WideSchema

RESPONSES_SCHEMA = WideSchema(
    name="Microsoft Forms responses",
    signature_columns=("start time", "completion time"),
    # `ID` counts the responses, so it never identifies a student.
    metadata_columns=(
        "id|start time|last modified time|language|quiz feedback|grade posted time",
        "feedback - .*",
    ),
    answer_column="(?P<question>.+)",
    total_score_column="total points",
    id_columns=(EMAIL_COLUMN, USERNAME_COLUMN, STUDENT_ID_COLUMN, "(your )?id ?number"),
    time_columns=("completion time",),
    skips_non_text_questions=True,
)
QUIZ_SCHEMA = replace(
    RESPONSES_SCHEMA,
    name="a Microsoft Forms quiz",
    signature_columns=(*RESPONSES_SCHEMA.signature_columns, "points - .*"),
    is_quiz=True,
    adjacent_score_column=r"points - \s*{name}",
)
