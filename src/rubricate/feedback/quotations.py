"""Aligning the spans that a draft quotes with whole clauses, and screening them for display."""

import re

from rubricate.feedback.context import FeedbackContext
from rubricate.feedback.grammar import Span, spans_overlap
from rubricate.platform.text.words import split_words

MAX_QUOTE_WORDS = 40

# Instructions to the grader, prompt injections, URLs and nested quotation marks are never quoted.
_INJECTION = re.compile(
    r"\b(full (marks|credit|points)|(ignore|disregard) (all|the|any|your|previous)"
    r"|system prompt|give (me|this)\b.{0,20}\b(marks?|points?|score|grade))|https?://|[“”]",
    re.I,
)
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\^[pP]\b"
)


def expand_to_statements(context: FeedbackContext, span: Span) -> Span:
    """Return the span of the independent clauses that `span` overlaps, or `span` if none."""
    statements = [other for other in context.statements if spans_overlap(other, span)]
    return (statements[0][0], statements[-1][1]) if statements else span


def is_quotable(text: str) -> bool:
    is_balanced = all(text.count(left) == text.count(right) for left, right in ("()", "[]"))
    return (
        is_balanced
        and 0 < len(split_words(text)) <= MAX_QUOTE_WORDS
        and not (_INJECTION.search(text) or _CONTROL_CHARACTERS.search(text))
    )
