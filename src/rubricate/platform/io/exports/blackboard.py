"""The results of a Blackboard test, downloaded by user or by question and user."""

from rubricate.platform.io.exports.long_schema import LongSchema
from rubricate.platform.io.exports.student_columns import ID_COLUMNS, USERNAME_COLUMN
from rubricate.platform.io.exports.wide_schema import WideSchema

_ID_COLUMNS = (USERNAME_COLUMN, *ID_COLUMNS)
_MISSING_ANSWER = "<unanswered>"
_MISSING_SCORE = "needs grading|in progress"

BY_USER_SCHEMA = WideSchema(
    name="Blackboard test results",
    signature_columns=(r"question id \d+", r"possible points \d+"),
    metadata_columns=(r"question id \d+",),
    is_quiz=True,
    answer_column=r"answer (?P<item>(?P<n>\d+))",
    score_column="manual score {n}",
    auto_score_column="auto score {n}",
    max_points_column="possible points {n}",
    question_column="question {n}",
    id_columns=_ID_COLUMNS,
    missing_answer=_MISSING_ANSWER,
    missing_score=_MISSING_SCORE,
)
BY_QUESTION_SCHEMA = LongSchema(
    name="Blackboard test results",
    signature_columns=("question id", "answer", "possible points", "manual score"),
    id_columns=_ID_COLUMNS,
    item_column="question id",
    item_prefix="Question ID ",
    question_column="question",
    answer_column="answer",
    score_columns=("manual score", "auto score"),
    max_points_column="possible points",
    missing_answer=_MISSING_ANSWER,
    missing_score=_MISSING_SCORE,
)
