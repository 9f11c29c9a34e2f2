"""Parsing the cells of an export: question texts, attachments and points."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from rubricate.platform.labels import parse_label_number
from rubricate.platform.text.markup import convert_html, is_html

_FILE_NAME = re.compile(
    r"[^\n]{1,150}\.(docx?|odt|pdf|rtf|txt|pages|pptx?|xlsx?|jpe?g|png|heic|gif|zip|mp[34]|mov)",
    re.IGNORECASE,
)
# Google Forms and Microsoft Forms export an upload as its URL.
_UPLOAD_URL = re.compile(r"https://((drive|docs)\.google|[\w-]+\.sharepoint)\.com/\S+")
_EMBEDDED_CONTENT = re.compile(r"<(img|video|audio|iframe|object)\s[^<>]*(src|data)=", re.I)

# An export repeats a few distinct values in its points columns.
parse_points = lru_cache(maxsize=1024)(parse_label_number)


@lru_cache(maxsize=1024)
def parse_question_text(cell: str) -> str:
    return convert_html(cell) if is_html(cell) else cell.replace("\xa0", " ").strip()


def find_unread_content(text: str) -> str:
    """Describe the upload or embedded content that an answer refers to, or return ""."""
    text = text.strip()
    if "." in text[-6:-1] and _FILE_NAME.fullmatch(text):
        return text
    if match := _UPLOAD_URL.match(text):
        return match[0]
    if "<" in text and (match := _EMBEDDED_CONTENT.search(text)):
        return f"embedded <{match[1].lower()}> element"
    return ""


def split_score(cell: str) -> tuple[str, str]:
    """Split `1.00 / 2` into the score and its maximum. The maximum is "" if there is none."""
    score, separator, maximum = cell.rpartition(" / ")
    return (score, maximum) if separator and parse_points(maximum) is not None else (cell, "")


def sum_points(values: Iterable[Decimal | None]) -> Decimal | None:
    """Return None if any value is unknown."""
    total = Decimal(0)
    for value in values:
        if value is None:
            return None
        total += value
    return total


def format_points(value: Decimal | None) -> str:
    return "" if value is None else str(value)
