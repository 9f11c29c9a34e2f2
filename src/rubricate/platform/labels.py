"""The spellings of a label, apart from any scale."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_NUMBER_PATTERN = re.compile(r"[+-]?(\d{1,9}([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?")
_LABEL_REGEX = r"(-?\d+(?:[.,]\d+)?[a-z]?)"
_DESCRIPTION_REGEX = r"[^\W\d_]{2}\D*"
_DECORATED_LABEL_PATTERN = re.compile(
    rf"(?:(?:level|score|band|grade) ?)?{_LABEL_REGEX}"
    rf"(?: (?:points?|pts?|marks?)| [-–=] {_DESCRIPTION_REGEX}| \({_DESCRIPTION_REGEX}\))?"
    rf"|{_DESCRIPTION_REGEX} \({_LABEL_REGEX}\)",
    re.IGNORECASE,
)
# A bare `(1)` is not accepted, because it may be a negative number.
_POINTS_PATTERN = re.compile(r"(?:[(\[]?(.+?) ?(?:points?|pts?\.?|marks?)[)\]]?|(.+))", re.I)


class ParsedLabel(NamedTuple):
    """A level index, from 0 for the lowest, and a subgrade (None if absent or unresolved)."""

    level: int
    subgrade: str | None = None


def parse_label_number(label: str) -> Decimal | None:
    """Parse a numeric label such as `2`, `2.0` or `2,5`. Return None for any other label."""
    normalized = unicodedata.normalize("NFKC", label).strip().lower().replace("−", "-")
    number = (
        Decimal(normalized.replace(",", ".")) if _NUMBER_PATTERN.fullmatch(normalized) else None
    )
    return number if number is not None and abs(number) < 10**9 else None


def normalize_label(label: str) -> str:
    """Return a lookup key that is equal for variants such as `1a` and `1 A`, or `2` and `2.0`."""
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())
    # Keep separators between digits, so that `1-2` and `1 2` do not become `12`.
    key = re.sub(r"(?<!\d) | (?!\d)|(?<=[^\W\d])-(?=\w)|(?<=\d)[-.](?=[^\W\d])", "", folded)
    for digits, letter in ((key, ""), (key[:-1], key[-1:])):
        number = parse_label_number(digits)
        if number is not None and (not letter or letter.isalpha()):
            return f"{(number + 0).normalize():f}{letter}"
    return key


def strip_label_decoration(label: str) -> str:
    """Extract the `2` from `Level 2`, `2 points`, `2 - Proficient` or `Proficient (2)`."""
    match = _DECORATED_LABEL_PATTERN.fullmatch(" ".join(label.split()))
    return match[1] or match[2] if match else label


def parse_points_text(text: str) -> Decimal | None:
    """Parse a number of points such as `2,5`, `-1`, `(2 marks)` or `3 pts`."""
    match = _POINTS_PATTERN.fullmatch(text.strip()[:100])
    return parse_label_number(re.sub("^[-–−] ?", "-", match[1] or match[2])) if match else None
