"""Parsing submission times, to order attempts."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

MAX_TIMESTAMP_CHARACTERS = 100

_YEAR_LAST_DATE = re.compile(r"(?<![\d/.-])(\d\d?)([/.-])(\d\d?)\2\d\d")
# dateutil gives `GMT+2` the POSIX meaning, which is the opposite of an export's.
_OFFSET_PREFIX = re.compile(r"(GMT|UTC)(?=[+-]\d)")


def parse_timestamp(cell: str, *, is_day_first: bool) -> float | None:
    """Return seconds since the epoch, or None if `cell` is not a date.

    Args:
        cell: A time without a numeric offset is taken as UTC.
        is_day_first: How to read `01/02/2026`. A date that is invalid in this order gives None.
    """
    text = _OFFSET_PREFIX.sub("", cell.strip())
    if len(text) > MAX_TIMESTAMP_CHARACTERS:
        return None
    # A spreadsheet's serial date, or Unix time. Either is ordered correctly among its own kind.
    if re.fullmatch(r"\d{5,}(\.\d+)?", text):
        return float(text)
    date_match = _YEAR_LAST_DATE.search(text)
    if date_match and int(date_match[3 if is_day_first else 1]) > 12:
        return None
    with suppress(ValueError, OverflowError):
        timestamp = parser.parse(
            text,
            default=datetime(2000, 1, 1, tzinfo=UTC),
            dayfirst=is_day_first and bool(date_match),
            tzinfos=lambda _, offset: offset or 0,
        )
        return timestamp.timestamp()
    return None
