"""Spreadsheets with one column per question, named like `Answer 1`, `Q1` or `Why?`."""

from rubricate.platform.io.exports.wide_schema import WideSchema

_NAME = "a column for each question"

SCHEMAS = (
    WideSchema(
        name=_NAME,
        answer_column=r"(answer|response|essay|text)[ _]?q?(?P<n>\d+)",
        question_column="(question|prompt)[ _]?{n}",
        is_fallback=True,
    ),
    WideSchema(
        name=_NAME,
        answer_column=(
            r"(?P<item>(q|question|item)[ _]?(?P<n>\d+[a-z]?))"
            r"([ _](answer|response|text)|[:.)] +(?P<question>.+))?"
        ),
        is_fallback=True,
    ),
    WideSchema(name=_NAME, answer_column=r"(?P<question>.+\?.*)", is_fallback=True),
)
