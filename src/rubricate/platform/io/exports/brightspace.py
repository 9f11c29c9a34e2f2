"""The attempt details of a Brightspace quiz, with a row for each answer or option."""

from rubricate.platform.io.exports.long_schema import LongSchema
from rubricate.platform.io.exports.student_columns import ID_COLUMNS

SCHEMA = LongSchema(
    name="Brightspace quiz attempts",
    signature_columns=("q #", "q type", "q text", "answer"),
    metadata_columns=(r"attempt (start|end)|q title|bonus\?|difficulty|answer match",),
    id_columns=("org defined id", *ID_COLUMNS),
    attempt_column="attempt #",
    section_column="section #",
    item_column="q #",
    question_column="q text",
    answer_column="answer",
    score_columns=("score",),
    max_points_column="out of",
    type_column="q type",
    # Written Response, which older versions call Long Answer.
    free_text_type="wr|la",
)
