"""`Table`, a header with rows of unparsed text, and header detection."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import Any, NamedTuple

from rubricate.platform.errors import InputError, format_list

HEADER_SEARCH_ROWS = 30
MAX_COLUMNS = 16_384

_MISSING_LABELS = {"", "-", "--", "–", "—", ".", "na", "n/a", "#n/a", "nan", "null"}
_TRUE_VALUES = ("true", "yes", "y", "1", "1.0", "x", "met", "✓")
_FALSE_VALUES = ("false", "no", "n", "0", "0.0", "missing")
_ESCAPED_FORMULA = re.compile(r"'\s*[=+\-@]")
# A number, a numeric date or time, or a boolean.
_VALUE_CELL = re.compile(r"[-+.]?\d[\d\s.,:/%-]*|true|false", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")

type ColumnPredicate = Callable[[str], bool]
"""Whether a cell is a column name that the caller expects. Used to detect the header row."""


class Row(NamedTuple):
    number: int
    """One-based, as in a spreadsheet."""
    cells: list[str]
    file: str = ""
    """The relative path of the row's file, if the table was read from a directory."""


@dataclass(frozen=True)
class LazyRows:
    """A re-iterable that reads its rows again on each iteration instead of storing them."""

    iter_rows: Callable[[], Iterator[Row]]

    def __iter__(self) -> Iterator[Row]:
        return self.iter_rows()


@dataclass(frozen=True)
class Table:
    """Every row has one cell per column name. Column names may repeat."""

    source: str
    header: list[str]
    rows: Iterable[Row]
    """Supports repeated iteration."""
    warnings: tuple[str, ...] = ()
    row_unit: str = "row"
    """What `Row.number` counts, for error messages."""

    def format_location(self, row: Row) -> str:
        return f"{row.file or self.source}, {self.row_unit} {row.number}"

    def get_column_index(self, name: str) -> int:
        """Find a column by its exact name, else by its normalized name.

        Raises:
            InputError: No column matches, or several do.
        """
        normalized_name = normalize_column_name(name)
        indices = [i for i, candidate in enumerate(self.header) if candidate == name] or [
            i
            for i, candidate in enumerate(self.header)
            if normalize_column_name(candidate) == normalized_name
        ]
        if len(indices) > 1:
            raise InputError(
                f"{self.source} has {len(indices)} columns named {name!r}. Rename one."
            )
        if not indices:
            raise InputError(
                f"{self.source} has no column {name!r}. "
                f"Its columns are: {format_list(self.header, 40)}."
            )
        return indices[0]

    def load_rows(self) -> "LoadedTable":
        return LoadedTable(self.source, self.header, list(self.rows), self.warnings, self.row_unit)


@dataclass(frozen=True)
class LoadedTable(Table):
    """A table whose rows are in memory."""

    rows: list[Row]


def normalize_column_name(column_name: str) -> str:
    """Remove case, spacing and punctuation: `Student ID` and `student_id` become `studentid`."""
    return re.sub(r"[\W_]+", "", column_name.casefold())


def is_unlabeled(cell: str) -> bool:
    """Whether a label cell is empty or a placeholder such as `n/a`."""
    return cell.strip().casefold() in _MISSING_LABELS


def parse_boolean(cell: str) -> bool | None:
    """Return None if the cell is neither a true nor a false value."""
    value = cell.strip().casefold()
    return True if value in _TRUE_VALUES else False if value in _FALSE_VALUES else None


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that the CSV writer puts before text that resembles a formula."""
    return cell[1:] if cell[:1] == "'" and _ESCAPED_FORMULA.match(cell) else cell


def format_cell(value: Any) -> str:
    """Convert a typed value to text: 7.0 to "7", and None or NaN to ""."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    text = "" if value is None or value != value else str(value)
    # A lone surrogate, as in a truncated emoji, cannot be encoded.
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def format_rows(numbered_values: Iterable[tuple[int, Iterable[Any]]]) -> Iterator[Row]:
    """Convert pairs of a row number and typed values to rows of text."""
    return (Row(number, list(map(format_cell, values))) for number, values in numbered_values)


def count_filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def count_known_columns(row: Row, is_column: ColumnPredicate) -> int:
    return sum(map(is_column, row.cells))


def detect_header_index(rows: Sequence[Row], is_column: ColumnPredicate) -> int:
    """Return the index of the row with the most known column names, else of the widest row."""
    candidates = rows[:HEADER_SEARCH_ROWS]
    filled_counts = [count_filled_cells(row) for row in candidates]
    known_counts = [count_known_columns(row, is_column) for row in candidates]
    widest_index, known_count = filled_counts.index(max(filled_counts)), max(known_counts)
    known_index = known_counts.index(known_count)
    if _has_value_cell(candidates[known_index]):
        # Data can resemble column names, as `coder1` and `Level 2` do.
        for index, row in enumerate(candidates[:known_index]):
            is_as_wide = filled_counts[index] >= filled_counts[known_index]
            if known_counts[index] and is_as_wide and not _has_value_cell(row):
                return index
    # A single known name far below the widest row is more likely data than a header.
    is_header = known_count > 1 or (known_count == 1 and known_index <= widest_index + 1)
    return known_index if is_header else widest_index


def _is_value(cell: str) -> bool:
    return bool(_VALUE_CELL.fullmatch(cell.strip()))


def _has_value_cell(row: Row) -> bool:
    return any(map(_is_value, row.cells))


def build_table(source: str, rows: Iterable[Row], is_column: ColumnPredicate) -> Table:
    """Detect the header in re-iterable `rows`, and return a lazy table of the rows below it.

    Raises:
        InputError: There is no header, or it exceeds `MAX_COLUMNS`. During iteration: a row's
            cells cannot be aligned with the header's.
    """
    candidates = list(islice(filter(count_filled_cells, rows), HEADER_SEARCH_ROWS))
    if not candidates:
        raise InputError(f"{source} is empty. It needs a header row and rows below it.")
    header_index = detect_header_index(candidates, is_column)
    header_row = candidates[header_index]
    if len(header_row.cells) > MAX_COLUMNS:
        raise InputError(f"{source} has over {MAX_COLUMNS:,} columns. Put one answer on each row.")
    warnings = (f"Used row {header_row.number} of {source} as the header.",) if header_index else ()
    header = [column_name.strip() for column_name in header_row.cells]
    sample_rows = candidates[header_index + 1 :]
    data_rows = LazyRows(lambda: _iter_data_rows(header_row, rows, source, sample_rows))
    return Table(source, header, data_rows, warnings)


def _iter_data_rows(
    header_row: Row, rows: Iterable[Row], source: str, sample_rows: Sequence[Row]
) -> Iterator[Row]:
    column_count = len(header_row.cells)
    named_count = max(i for i, name in enumerate(header_row.cells) if name.strip()) + 1
    text_column_end = _find_text_column_end(sample_rows, named_count)
    group_starts = _find_repeated_group_starts(header_row.cells[:named_count])
    previous_number, previous_length = header_row.number, column_count
    for row in dropwhile(lambda row: row.number <= header_row.number, rows):
        cells = row.cells
        if not any(map(str.strip, cells)):
            continue
        if len(cells) > column_count or (
            len(cells) < named_count
            and len(cells) not in group_starts
            and not _lacks_only_trailing_cells(cells, previous_length, named_count, text_column_end)
        ):
            raise InputError(
                f"{source}, row {row.number} has {len(cells)} cells, but the header in row "
                f"{header_row.number} has {column_count}. Give it one cell per column, with double "
                "quotes around any text that contains a delimiter or a line break."
            )
        if len(cells) > named_count and _has_split_cell(cells, named_count):
            raise InputError(
                f"{source}, row {row.number} has {cells[named_count][:60]!r} in column "
                f"{named_count + 1}, which has no name. If a text was split at a delimiter, join "
                "it and put double quotes around it. Otherwise, name the column."
            )
        if column_count == 1:
            # In a single-column file, a blank line is an empty value.
            yield from (Row(number, [""]) for number in range(previous_number + 1, row.number))
            previous_number = row.number
        previous_length = len(cells)
        if len(cells) == column_count:
            yield row
        else:
            # Not in place, because each iteration over rows in memory must see the same length.
            yield row._replace(cells=cells + [""] * (column_count - len(cells)))


def _find_repeated_group_starts(header: list[str]) -> set[int]:
    """Return the indices at which a final group of columns repeats, as Canvas's ratings do.

    A row may end at any of them.
    """
    names = header[::-1]
    size = names.index(names[0], 1) if names[0] in names[1:] else 0
    starts = set()
    for start in range(len(header) - size, size - 1, -size) if size > 2 else ():
        if header[start : start + size] != header[start - size : start]:
            break
        starts.add(start)
    return starts


def _find_text_column_end(sample_rows: Sequence[Row], named_count: int) -> int:
    """Return the index after the last column with words, or `named_count` if no row is complete."""
    return max(
        (
            index + 1
            for row in sample_rows
            if len(row.cells) >= named_count
            for index, cell in enumerate(row.cells[:named_count])
            if not is_unlabeled(cell) and not _is_value(cell) and len(cell.strip()) > 2
        ),
        default=named_count,
    )


def _lacks_only_trailing_cells(
    cells: list[str], previous_length: int, named_count: int, text_column_end: int
) -> bool:
    """Whether a short row's cells are in their own columns, rather than shifted or broken off."""
    # A writer that keeps the empty cells within a row can have omitted only those at its end.
    has_inner_empty_cell = bool(cells[-1].strip()) and "" in cells[1:]
    # An unquoted line break splits one cell between two rows.
    completes_previous_row = previous_length + len(cells) - 1 == named_count
    if has_inner_empty_cell:
        return not completes_previous_row or previous_length == len(cells)
    # Text cannot belong to the omitted columns if they hold only marks.
    ends_with_last_text = (
        len(cells) == text_column_end > 1 and bool(cells[-1].strip()) and not _is_value(cells[-1])
    )
    return ends_with_last_text and (not completes_previous_row or previous_length == len(cells))


def _has_split_cell(cells: list[str], named_count: int) -> bool:
    """Whether a value after the last named column may have been displaced by a delimiter."""
    last_cell, extra_cell = cells[named_count - 1 : named_count + 1]
    if not extra_cell.strip():
        return False
    # Words beside a mark are a note.
    is_note = (is_unlabeled(last_cell) or _is_value(last_cell)) and not _is_value(extra_cell)
    return not is_note or any(cell.startswith(" ") for cell in cells[1:])
