"""Masking of names, ids, email addresses and phone numbers in students' text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rubricate.platform.text.student_names import NameMatcher, Span

_EMAIL_PATTERN = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_TOKEN_PATTERN = re.compile(r"[^\W\d_]{2,}|\d{2,}")
# Answers are full of numbers, so a digit sequence needs the shape of a phone number.
_PHONE_PATTERN = re.compile(
    r"""
    (?<![\w+])(?<!\d[.,])
    (?: \(?\+[1-9](?:[\s.()–-]{0,2}\d){7,14}                    # +44 (0)20 7946 0958
      | (?:1[\s.-]?)?(?:\(\d{2,3}\)\s?|\d{3}[\s.–-])\d{3,5}[\s.–-]\d{4}   # (202) 555-0142
      | (?!\d\d[./-]\d\d[./-]\d{4}\b)                           # not a date
        (?!(?<=\d\s)(?:\d{3}\s){2})                             # nor the rest of 1 050 200 300
        \(?0\d(?:[\s./()–-]{0,2}\d){7,12}                       # 07700 900123
      | (?:\d{10,11}|\d{5}[\s-]\d{5}|\d{3}[–-]\d{4})(?<!00)     # not a round number
    )
    (?!\w|[.,]\d)
    """,
    re.VERBOSE,
)
_LABELED_PHONE_PATTERN = re.compile(
    r"\b(?:(?:tele)?phone|tel|mobile|whatsapp|call|(?:text|ring|reach) me|my (?:cell|number))\b"
    r"[^\d\n]{0,20}?(\(?\+?\d(?:[ .()–-]{0,2}\d){6,14})",
    re.IGNORECASE,
)


class Redaction(NamedTuple):
    start: int
    end: int
    placeholder: str


def redact_text(
    text: str, name_matcher: NameMatcher, span: Span | None = None, original: str = ""
) -> str:
    """Replace personal data with placeholders such as "[name]".

    Args:
        text: The whole text, so that a phone number is recognized even if `span` cuts it.
        name_matcher: Finds the students' names and ids.
        span: The part of `text` to return. The default is all of it.
        original: The text that `text` is an edit of. A token that is masked there is masked
            here too, even if the edit moved it or transposed its letters.
    """
    redactions = _find_redactions(text, name_matcher)
    if original:
        redactions += _transfer_redactions(_find_redactions(original, name_matcher), original, text)
    offset, end = span or (0, len(text))
    segments: list[str] = []
    for redaction in sorted(redactions, key=lambda redaction: (redaction.start, -redaction.end)):
        if redaction.end > offset and redaction.start < end:
            if redaction.start >= offset or not segments:
                segments += [text[offset : redaction.start], redaction.placeholder]
            offset = redaction.end
    return "".join([*segments, text[offset:end]])


def _find_redactions(text: str, name_matcher: NameMatcher) -> list[Redaction]:
    spans_by_placeholder: dict[str, Iterable[Span]] = {
        "[address]": (match.span() for match in _EMAIL_PATTERN.finditer(text)),
        "[id]": name_matcher.find_ids(text),
        "[phone]": [
            *(match.span() for match in _PHONE_PATTERN.finditer(text)),
            *(match.span(1) for match in _LABELED_PHONE_PATTERN.finditer(text)),
        ],
        "[name]": name_matcher.find_names(text),
    }
    return [
        Redaction(*span, placeholder)
        for placeholder, spans in spans_by_placeholder.items()
        for span in spans
    ]


def _transfer_redactions(redactions: list[Redaction], original: str, text: str) -> list[Redaction]:
    """Locate in `text` the tokens that `redactions` cover in `original`."""

    def sort_characters(token: str) -> str:
        return "".join(sorted(token.casefold()))

    # An intact phone number or address is found directly. Whether a word is a name depends on
    # its context, which the edit may have changed.
    placeholders = {
        sort_characters(token): placeholder
        for start, end, placeholder in redactions
        if placeholder == "[name]" or original[start:end] not in text
        for token in _TOKEN_PATTERN.findall(original, start, end)
    }
    return [
        Redaction(*match.span(), placeholders[key])
        for match in _TOKEN_PATTERN.finditer(text)
        if (key := sort_characters(match[0])) in placeholders
    ]
