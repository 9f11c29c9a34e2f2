"""Keeping ids intact despite the apostrophe that prevents a CSV cell from running as a formula."""

import re

_ESCAPE_PREFIX = re.compile(r"^'(?=\s*[=+\-@])")
# Without parentheses, quotes, `|` or `!`, a cell cannot call a function or another program.
_INERT_TEXT = re.compile(r"[\w.,@+\- ]*")


class IdColumnName(str):
    """The name of a column whose cells another program compares with its own ids."""

    __slots__ = ()


def is_verbatim_cell(column_name: str, value: object) -> bool:
    """Whether a CSV writer must omit the apostrophe, because `value` is an inert id."""
    return isinstance(column_name, IdColumnName) and not is_formula(str(value))


def is_formula(text: str) -> bool:
    """Whether a spreadsheet could execute something when it evaluates `text`. `-ann` cannot."""
    return has_formula_prefix(text) and not _INERT_TEXT.fullmatch(text)


def has_formula_prefix(text: str) -> bool:
    return bool(_ESCAPE_PREFIX.match("'" + text))


def unescape_cell(cell: str) -> str:
    """Remove surrounding whitespace and the escaping apostrophe: `'-ann` becomes `-ann`."""
    return _ESCAPE_PREFIX.sub("", cell.strip()).strip()
