"""Resolve column roles from aliases, and parse cells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.tables import Row, Table, is_unlabeled, normalize_column_name

# A comma before exactly three digits is ambiguous: it may be a thousands separator.
_DECIMAL_COMMA_PATTERN = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})|[+-]?0,\d+")
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class PeerColumnResolver:
    """Maps roles, such as `grader`, to the columns of a table."""

    aliases: Mapping[str, str]
    """Each role's normalized column names, space-separated. ` | ` precedes a lower priority."""
    overrides: Mapping[str, str | None]
    """The user's column name, or None, for each role that has a command-line option."""

    def is_known_column(self, column_name: str) -> bool:
        name = normalize_column_name(column_name)
        return bool(name) and (
            any(name in aliases.split() for aliases in self.aliases.values())
            or any(name == normalize_column_name(value or "") for value in self.overrides.values())
        )

    def find_column(self, table: Table, role: str) -> int | None:
        """Return the column index for `role`, or None. Raise `InputError` if it is ambiguous."""
        if override := self.overrides.get(role):
            return table.get_column_index(override)
        reserved_names = {normalize_column_name(name) for name in self.overrides.values() if name}
        for aliases in self.aliases[role].split("|"):
            candidate_names = set(aliases.split()) - reserved_names
            column_indices = [
                index
                for index, column_name in enumerate(table.header)
                if normalize_column_name(column_name) in candidate_names
            ]
            if len(column_indices) > 1:
                raise InputError(
                    f"{table.source} has several columns that could be the {role}: "
                    f"{format_list(table.header[index] for index in column_indices)}. "
                    f"{self._format_hint(role)}"
                )
            if column_indices:
                return column_indices[0]
        return None

    def require_column(self, table: Table, role: str) -> int:
        """Return the column index for `role`. Raise `InputError` if it is missing or ambiguous."""
        column_index = self.find_column(table, role)
        if column_index is None:
            raise InputError(
                f"{table.source} has no {role} column. Its columns are: "
                f"{format_list(table.header, 40)}. {self._format_hint(role)}"
            )
        return column_index

    def _format_hint(self, role: str) -> str:
        if role in self.overrides:
            return f"Specify the column with --{role}."
        return f"Name exactly one column {role!r}."


def get_required_cell(table: Table, row: Row, column_index: int) -> str:
    """Return a cell's stripped text. Raise `InputError` if it is blank."""
    if cell := row.cells[column_index].strip():
        return cell
    raise InputError(
        f"{table.format_location(row)} has no value in column {table.header[column_index]!r}. "
        "Fill it in, or delete the row."
    )


def parse_numeric_cell(table: Table, row: Row, column_index: int | None) -> float | None:
    """Return a cell's number, or None if the column or the value is missing."""
    cell = "" if column_index is None else row.cells[column_index].strip()
    return None if is_unlabeled(cell) else parse_number(cell, table.format_location(row))


def parse_number(text: str, location: str) -> float:
    """Parse a number with a decimal point or comma. `location` prefixes the `InputError`."""
    normalized = text.strip().replace("−", "-")
    if _NUMBER_PATTERN.fullmatch(normalized) or _DECIMAL_COMMA_PATTERN.fullmatch(normalized):
        return float(normalized.replace(",", "."))
    raise InputError(
        f"{location}: {text[:40]!r} is not a valid number. Write it as 7 or 7.5, or leave it blank."
    )
