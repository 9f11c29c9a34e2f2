"""Criterion-level labels: the codes that a rater applied to an answer."""

import re
from collections.abc import Callable, Container, Mapping, Sequence

from rubricate.platform.errors import InputError
from rubricate.platform.io.tables import (
    Row,
    Table,
    is_unlabeled,
    normalize_column_name,
    parse_boolean,
)
from rubricate.platform.labels import parse_label_number

# Dedoose's "Code: rate Applied", or "criterion: rate" or "code_rate".
_CODE_COLUMN = re.compile(
    r"(?:code|criterion|misconception|tick)\s*[:_]\s*(.+?)(?:\s+applied)?", re.I
)
_CODE_METADATA_COLUMN = re.compile(r"code\s*:.*\s(range|weight)", re.I)
_CODE_LIST_COLUMNS = ("codes", "codesappliedcombined")
# In Gradescope's evaluations, each rubric item has a column between these.
_GRADESCOPE_BOUNDS = ("submissiontime", "adjustment")
_HALF_TICKS = ("partial", "partly", "half", "½", "1/2")

type CodeParser = Callable[[Row], dict[str, bool | float]]


def find_code_columns(table: Table, assigned_indices: Container[int]) -> list[int]:
    """Return one column per code, else one list column, skipping `assigned_indices`."""
    candidates = {
        index: column_name.strip()
        for index, column_name in enumerate(table.header)
        if index not in assigned_indices
    }
    return [index for index in _find_codes_by_index(table) if index in candidates] or [
        index
        for index, name in candidates.items()
        if normalize_column_name(name) in _CODE_LIST_COLUMNS
    ][:1]


def build_code_parser(table: Table, code_indices: Sequence[int]) -> CodeParser:
    """Return a parser of a row's codes, from the columns that `find_code_columns` found."""
    if not code_indices:
        return lambda _: {}
    codes_by_index = {
        i: code for i, code in _find_codes_by_index(table).items() if i in code_indices
    }
    if codes_by_index:
        return lambda row: parse_code_cells(table, row, codes_by_index)
    return _build_list_parser(table, code_indices[0])


def _find_codes_by_index(table: Table) -> dict[int, str]:
    names = [name.strip() for name in table.header]
    normalized_names = list(map(normalize_column_name, names))
    if all(bound in normalized_names for bound in _GRADESCOPE_BOUNDS):
        start, end = map(normalized_names.index, _GRADESCOPE_BOUNDS)
        return {index: names[index] for index in range(start + 1, end)}
    return {
        index: _normalize_code(match[1])
        for index, name in enumerate(names)
        if (match := _CODE_COLUMN.fullmatch(name)) and not _CODE_METADATA_COLUMN.fullmatch(name)
    }


def parse_code_cells(
    table: Table, row: Row, codes_by_index: Mapping[int, str]
) -> dict[str, bool | float]:
    """Return whether, or to what fraction, each code applies, omitting unlabeled cells.

    Raises:
        InputError: A cell is neither boolean, a fraction nor unlabeled.
    """
    codes = {}
    for index, code in codes_by_index.items():
        cell = row.cells[index]
        if (tick := _parse_tick(cell)) is not None:
            codes[code] = tick
        elif not is_unlabeled(cell):
            raise InputError(
                f"{table.format_location(row)}: {cell[:60]!r} under {table.header[index]!r} "
                "does not say whether the code applies. Use true or false, or a fraction from 0 "
                "to 1, or leave it empty."
            )
    return codes


def _parse_tick(cell: str) -> bool | float | None:
    if (is_applied := parse_boolean(cell)) is not None:
        return is_applied
    text = cell.strip().casefold()
    if text in _HALF_TICKS:
        return 0.5
    if (number := parse_label_number(text.removesuffix("%"))) is None:
        return None
    fraction = float(number / 100 if text.endswith("%") else number)
    return fraction if 0 <= fraction <= 1 else None


def _build_list_parser(table: Table, index: int) -> CodeParser:
    def split_codes(row: Row) -> set[str]:
        codes = re.split("[,;]", row.cells[index])
        return {_normalize_code(code) for code in codes if code.strip()}

    all_codes = sorted({code for row in table.rows for code in split_codes(row)} - {"none"})

    def parse_codes(row: Row) -> dict[str, bool | float]:
        # An empty cell means that the row is uncoded; "none" means that no code applies.
        applied_codes = split_codes(row)
        return {code: code in applied_codes for code in all_codes} if applied_codes else {}

    return parse_codes


def _normalize_code(code: str) -> str:
    """Reduce a hierarchical code, Parent\\Child, to its last component."""
    name = code.rpartition("\\")[2].strip()
    return "none" if name.casefold() == "none" else name
