"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from rubricate.platform.errors import InputError
from rubricate.platform.io.cell_escaping import is_verbatim_cell
from rubricate.platform.io.formats.base import FileFormat
from rubricate.platform.io.formats.decoding import open_text
from rubricate.platform.io.formats.spool import spool_rows
from rubricate.platform.io.tables import (
    HEADER_SEARCH_ROWS,
    MAX_COLUMNS,
    ColumnPredicate,
    LazyRows,
    Row,
    Table,
    build_table,
    count_filled_cells,
    count_known_columns,
    detect_header_index,
)

DELIMITERS = ",;\t|"
MAX_LINE_CHARACTERS = 10_000_000
SAMPLE_CHARACTERS = 1_000_000

_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]?[\d.]*[A-Za-z]?")


def read_delimited(
    path: Path, is_column: ColumnPredicate, encoding: str | None, *, default_delimiter: str
) -> Table:
    """Read with the delimiter that yields the most known column names, then the most columns."""
    with open_text(path, encoding) as file:
        sample = file.read(SAMPLE_CHARACTERS)
    header_rows = {
        delimiter: _detect_header_row(sample, delimiter, is_column)
        for delimiter in default_delimiter + DELIMITERS
    }

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        header_row = header_rows[delimiter]
        return count_known_columns(header_row, is_column), count_filled_cells(header_row)

    delimiter = max(header_rows, key=score_delimiter)
    parse_rows = _select_parser(path, encoding, delimiter, header_rows[delimiter])
    rows = LazyRows(lambda: (Row(number, cells) for number, cells in enumerate(parse_rows(), 1)))
    return build_table(path.name, rows, is_column)


def write_delimited(rows: Iterable[Mapping[str, Any]], path: Path, *, delimiter: str) -> None:
    with spool_rows(rows, path.parent) as spool:
        # Excel needs a byte-order mark to read UTF-8. ASCII needs none.
        is_ascii = spool.has_only_ascii_values and str(spool.header).isascii()
        with path.open("w", encoding="utf-8" if is_ascii else "utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerow(map(_escape_value, spool.header))
            writer.writerows(map(_escape_value, row, spool.header) for row in spool)


def iter_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield decoded lines with their endings. Raises `InputError` at `MAX_LINE_CHARACTERS`."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{path.name}, line {number} is over {MAX_LINE_CHARACTERS:,} characters long. "
                    "Put one answer on each row."
                )
            yield line


def _detect_header_row(sample: str, delimiter: str, is_column: ColumnPredicate) -> Row:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter)
    rows = [
        Row(number, cells[:MAX_COLUMNS])
        for number, cells in enumerate(islice(reader, HEADER_SEARCH_ROWS), 1)
    ] or [Row(0, [])]
    return rows[detect_header_index(rows, is_column)]


def _select_parser(
    path: Path, encoding: str | None, delimiter: str, header_row: Row
) -> Callable[[], Iterator[list[str]]]:
    """Detect the file's dialect, and return a function that yields each row's cells."""
    header = header_row.cells
    # Leading spaces belong to the text, unless the header has one after every delimiter.
    later_names = [column_name for column_name in header[1:] if column_name]
    is_padded = bool(later_names) and all(name.startswith(" ") for name in later_names)
    # Many programs write TSV without escaping quotes. Splitting by line is safe if every line has
    # the header's cell count; with only two columns, that could be a coincidence.
    if delimiter == "\t" and len(header) > 2 and not is_padded:
        quoted_count = unescaped_count = 0
        lines = _parse_tsv_lines(path, encoding, unquote=False)
        for cells in islice(lines, max(header_row.number - 1, 0), None):
            if len(cells) != len(header) and any(map(str.strip, cells)):
                break
            for cell in cells:
                if _QUOTED_CELL.fullmatch(cell):
                    quoted_count += 1
                elif '"' in cell:
                    unescaped_count += 1
        else:
            return partial(_parse_tsv_lines, path, encoding, unquote=quoted_count > unescaped_count)
    return partial(_parse_quoted_rows, path, encoding, delimiter, is_padded)


def _parse_tsv_lines(path: Path, encoding: str | None, unquote: bool) -> Iterator[list[str]]:
    for line in iter_lines(path, encoding):
        yield [
            cell[1:-1].replace('""', '"') if unquote and _QUOTED_CELL.fullmatch(cell) else cell
            for cell in line.rstrip("\r\n").split("\t")
        ]


def _parse_quoted_rows(
    path: Path, encoding: str | None, delimiter: str, is_padded: bool
) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    reader = csv.reader(
        iter_lines(path, encoding), delimiter=delimiter, skipinitialspace=is_padded, strict=True
    )
    row_number, line_count = 1, 0
    with suppress(csv.Error):
        for cells in reader:
            if reader.line_num > line_count + 1 and _has_merged_rows(cells, delimiter):
                raise InputError(
                    f'{path.name}, row {row_number}: a cell opens with a double quote (") that '
                    f"closes only on line {reader.line_num}, and each line between looks like a "
                    "row. Remove the quote. If the lines are one answer, save the file as XLSX."
                )
            line_count = reader.line_num
            yield cells
            row_number += 1
        else:
            return
    raise InputError(
        f'{path.name}, row {row_number}: a cell opens with a double quote (") that does not close '
        "at the cell's end. Remove the quote, or quote the whole cell and double the quotes in it."
    )


def _has_merged_rows(cells: list[str], delimiter: str) -> bool:
    """Whether two unescaped quotes have merged lines that are each a complete row."""
    lines = delimiter.join(cells).splitlines()
    if len(lines) < 2 or not all(0 < line.count(delimiter) == len(cells) - 1 for line in lines):
        return False
    if delimiter == "\t":
        return True
    # Other delimiters also occur in prose, before a space or inside a number.
    prose_delimiter = re.compile(rf"{re.escape(delimiter)} |\b\d{{1,3}},\d{{3}}\b")
    if any(prose_delimiter.search(cell) for cell in cells if "\n" in cell or "\r" in cell):
        return False
    # Two lines could match by coincidence, unless both start with the same kind of id.
    id_shapes = {_get_id_shape(line.partition(delimiter)[0]) for line in lines}
    return len(lines) > 2 or len(id_shapes) == 1


def _get_id_shape(cell: str) -> str:
    """Map `s9` and `t10` alike to `a0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]", "a", cell))


def _escape_value(value: Any, column_name: str = "") -> Any:
    """Lowercase booleans, and prevent spreadsheets from evaluating text as a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and _FORMULA_PREFIX.match(value):
        is_verbatim = _SIGNED_NUMBER.fullmatch(value) or is_verbatim_cell(column_name, value)
        return value if is_verbatim else "'" + value
    return value


CSV_FORMAT = FileFormat(
    name="CSV",
    suffixes=(".csv",),
    read=partial(read_delimited, default_delimiter=","),
    write=partial(write_delimited, delimiter=","),
)
TSV_FORMAT = FileFormat(
    name="TSV",
    suffixes=(".tsv", ".tab", ".txt", ""),
    read=partial(read_delimited, default_delimiter="\t"),
    write=partial(write_delimited, delimiter="\t"),
)
