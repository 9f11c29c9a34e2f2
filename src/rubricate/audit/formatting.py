"""Formatting of numbers, lists and part titles in the text of a report."""

from collections.abc import Sequence

MAX_PART_TITLE_LENGTH = 80


def add_part_prefix(part: str, sentence: str) -> str:
    """Prefix `sentence` with the title of `part`, unless `part` is empty."""
    return f"{format_part_title(part)}: {sentence}" if part else sentence


def format_part_title(part: str) -> str:
    items = part if len(part) < MAX_PART_TITLE_LENGTH else part[:MAX_PART_TITLE_LENGTH] + "…"
    return f"Item{'s' if ', ' in part else ''} {items}"


def join_words(words: Sequence[str], conjunction: str = "and") -> str:
    """Return `a`, `a and b`, or `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def format_amount(value: float, unit: str) -> str:
    """Format a score and its unit, with two decimals, or one from 10 up, and no trailing zeros."""
    decimals = 2 if abs(value) < 10 else 1
    number = format_decimal(value, decimals).rstrip("0").rstrip(".")
    return f"{number} {unit}{'' if number == '1' else 's'}"


def format_percent_interval(value: float, low: float, high: float) -> str:
    return "{}% ({}% to {}%)".format(
        *(format_decimal(100 * part, 0) for part in (value, low, high))
    )


def format_decimal(value: float, decimals: int = 2) -> str:
    """Format with a typographic minus sign, and never as negative zero."""
    return f"{round(value, decimals) + 0.0:.{decimals}f}".replace("-", "−")
