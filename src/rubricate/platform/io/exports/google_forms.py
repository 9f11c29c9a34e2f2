"""Google Forms: a quiz with a score for each question, or a sheet of responses."""

from rubricate.platform.io.exports.wide_schema import WideSchema

# "-- / 2" is ungraded, and "0 / 0" is a question that carries no points.
_MISSING_SCORE = r"--( / .*)?|.* / 0([.,]0+)?"

QUIZ_SCHEMA = WideSchema(
    name="a Google Forms quiz",
    answer_column="(?P<question>.+)",
    metadata_columns=(r".* \[feedback\]",),
    is_quiz=True,
    adjacent_score_column=r"{name} \[score\]",
    total_score_column="total score",
    time_columns=("timestamp",),
    missing_score=_MISSING_SCORE,
)
RESPONSES_SCHEMA = WideSchema(
    name="Google Forms responses",
    signature_columns=("timestamp",),
    answer_column="(?P<question>.+)",
    is_fallback=True,
    total_score_column="score",
    time_columns=("timestamp",),
    missing_score=_MISSING_SCORE,
)
