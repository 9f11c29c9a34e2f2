"""Workbooks. XLSX, XLS and ODS are read; XLSX is written."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, is_zipfile

from rubricate.platform.errors import InputError, OutputError, format_list
from rubricate.platform.io.filesystem import open_bytes
from rubricate.platform.io.formats.archives import ZIP_ERRORS, check_uncompressed_size
from rubricate.platform.io.formats.base import FileFormat
from rubricate.platform.io.formats.merged_cells import CellRange, expand_merged_cells
from rubricate.platform.io.formats.number_formats import apply_id_formats, parse_column_label
from rubricate.platform.io.formats.spool import spool_rows
from rubricate.platform.io.formats.xls_probe import XLS_SIGNATURE, measure_xls
from rubricate.platform.io.tables import (
    ColumnPredicate,
    Row,
    Table,
    build_table,
    count_known_columns,
    detect_header_index,
    format_rows,
)

MAX_WORKBOOK_BYTES = 500_000_000
MAX_CELLS = 20_000_000
MAX_XLSX_CELL_CHARACTERS = 32_767
MAX_XLSX_ROWS = 1_048_575

_SIZE_HINT = "Save the sheet with the answers as CSV."
_OVERFLOW_MESSAGE = "The results do not fit in a workbook. Write a .csv file instead."
_XLSX_CELL_REFERENCE = re.compile(
    rb"""<(?:\w+:)?c [^<>]{0,200}?\br=["']([A-Z]{1,4})(\d{1,9})[^<>]*+(?<!/)>"""
)
_XLSX_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[ />]")
_XLSX_STRING_INDEX = re.compile(rb"""\bt=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<""")
_ODS_REPEAT_COUNT = re.compile(rb"""[^>]*?number-(?:rows|columns)-repeated=["'](\d{1,12})""")


def read_workbook(path: Path, is_column: ColumnPredicate, _encoding: str | None) -> Table:
    """Read the sheet with the most known column names. Raises `InputError` on a tie."""
    sheets = _load_sheets(path, is_column)
    if len(sheets) < 2:
        return build_table(path.name, next(iter(sheets.values()), []), is_column)
    known_counts = {
        name: count_known_columns(rows[detect_header_index(rows, is_column)], is_column)
        for name, rows in sheets.items()
    }
    best_names = [name for name in sheets if known_counts[name] == max(known_counts.values())]
    if len(best_names) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be the table: {format_list(best_names)}. "
            "Save one of them as a separate file, or merge them into one sheet."
        )
    table = build_table(path.name, sheets[best_names[0]], is_column)
    warning = (
        f"Used the sheet {best_names[0]!r} of {path.name}, and skipped {len(sheets) - 1} more."
    )
    return replace(table, warnings=(warning, *table.warnings))


def write_workbook(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Write one sheet. Raises `OutputError` if the rows exceed the limits of XLSX."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError, FileSizeError

    with spool_rows(_check_xlsx_limits(rows), path.parent) as spool:
        workbook = Workbook(path, {"constant_memory": True, "tmpdir": path.parent})
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row_index, row in enumerate(chain([spool.header], spool)):
            for column_index, value in enumerate(row):
                if isinstance(value, int | float) and math.isfinite(value):
                    sheet.write(row_index, column_index, value)
                elif value is not None:
                    text = str(value)
                    if text.startswith("<r>") and text.endswith("</r>"):
                        # XlsxWriter would treat the unsplit string as rich-text markup.
                        sheet.write_rich_string(row_index, column_index, "<", "r", text[2:])
                    else:
                        sheet.write_string(row_index, column_index, text)
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # The wrapped OSError, such as a full disk.
        except FileSizeError as error:
            raise OutputError(_OVERFLOW_MESSAGE) from error


def _check_xlsx_limits(rows: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    for row_count, row in enumerate(rows, 1):
        has_long_cell = any(
            isinstance(value, str) and len(value) > MAX_XLSX_CELL_CHARACTERS
            for value in row.values()
        )
        if has_long_cell or row_count > MAX_XLSX_ROWS:
            raise OutputError(_OVERFLOW_MESSAGE)
        yield row


def _load_sheets(path: Path, is_column: ColumnPredicate) -> dict[str, list[Row]]:
    """Return the rows of each non-empty sheet, by its name."""
    from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

    values_by_sheet: dict[str, list[list[Any]]] = {}
    merged_ranges: dict[str, list[CellRange]] = {}
    with open_bytes(path) as file:
        try:
            if is_xls := file.read(len(XLS_SIGNATURE)) == XLS_SIGNATURE:
                _check_xls_size(path)
            if is_archive := not is_xls and is_zipfile(file):
                _check_expanded_size(file, path)
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
            for name in workbook.sheet_names:
                try:
                    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                    merged_ranges[name] = sheet.merged_cell_ranges
                except MergedCellsNotSupported:
                    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                values_by_sheet[name] = sheet.to_python(skip_empty_area=False)
            if is_archive:
                apply_id_formats(ZipFile(file), values_by_sheet)
        # SyntaxError is the base class of XML parsing errors; KeyError is a missing entry.
        except (CalamineError, SyntaxError, KeyError, *ZIP_ERRORS) as error:
            raise InputError(
                f"{path.name} is not a workbook that can be opened ({error}). Save it again as "
                "XLSX, without a password, or as CSV."
            ) from error
    sheets = {}
    for name, values in values_by_sheet.items():
        if values:
            sheets[name] = list(format_rows(enumerate(values, 1)))
            expand_merged_cells(sheets[name], merged_ranges.get(name, []), is_column)
    return sheets


def _check_xls_size(path: Path) -> None:
    if (size := measure_xls(path)) is None:
        raise InputError(
            f"{path.name} is damaged, or takes too much memory or time to open. {_SIZE_HINT}"
        )
    _check_totals(path, *size)


def _check_expanded_size(file: BinaryIO, path: Path) -> None:
    """Bound calamine's memory: it allocates a dense grid, and copies a shared string per cell."""
    archive = ZipFile(file)
    check_uncompressed_size(archive.infolist(), path, MAX_WORKBOOK_BYTES, _SIZE_HINT)
    entries = [entry for entry in archive.infolist() if entry.filename.lower().endswith(".xml")]
    shared_strings = b"".join(
        archive.read(entry) for entry in entries if "sharedstrings" in entry.filename.lower()
    )
    string_lengths = [len(string) for string in _XLSX_SHARED_STRING.split(shared_strings)[1:]]
    total_cells = total_bytes = 0
    for entry in entries:
        markup = archive.read(entry)
        if entry.filename == "content.xml":
            cell_count, byte_count = _measure_ods_content(markup)
        else:
            cell_count, byte_count = _measure_xlsx_sheet(markup, string_lengths)
        total_cells += cell_count
        total_bytes += byte_count
        _check_totals(path, total_cells, total_bytes)


def _check_totals(path: Path, cell_count: int, byte_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(
            f"{path.name} spans over {MAX_CELLS:,} cells. Clear any cell far outside the "
            "table, or save the table as CSV."
        )
    if byte_count > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path.name} contains over {MAX_WORKBOOK_BYTES:,} bytes of text. {_SIZE_HINT}"
        )


def _measure_xlsx_sheet(markup: bytes, string_lengths: list[int]) -> tuple[int, int]:
    """Return the cell count of the sheet's bounding box, and the bytes of shared strings used."""
    height, column_labels = 0, set()
    for reference in _XLSX_CELL_REFERENCE.finditer(markup):
        column_labels.add(reference[1])
        height = max(height, int(reference[2]))
    width = max(map(parse_column_label, column_labels), default=0)
    indices = (int(match[1]) for match in _XLSX_STRING_INDEX.finditer(markup))
    return height * width, sum(string_lengths[i] for i in indices if i < len(string_lengths))


def _measure_ods_content(markup: bytes) -> tuple[int, int]:
    """Return the cell count and the bytes of text, with repeated rows and cells expanded."""
    cell_count = byte_count = 0
    for sheet in markup.split(b"<table:table "):
        row_number = height = width = 0
        for row in re.split(rb"<table:table-row\b", sheet)[1:]:
            row_repeats, column_number = _get_repeat_count(row), 0
            row_number += row_repeats
            for cell in re.split(rb"<table:(?:covered-)?table-cell\b", row)[1:]:
                column_number += _get_repeat_count(cell)
                if b"office:" in cell.partition(b">")[0]:  # Only a cell with a value counts.
                    height, width = row_number, max(width, column_number)
                    space_count = sum(map(int, re.findall(rb"""text:c=["'](\d{1,12})""", cell)))
                    byte_count += row_repeats * _get_repeat_count(cell) * (len(cell) + space_count)
        cell_count += height * width
    return cell_count, byte_count


def _get_repeat_count(element: bytes) -> int:
    match = _ODS_REPEAT_COUNT.match(element)
    return int(match[1]) if match else 1


FORMAT = FileFormat(
    name="XLSX",
    suffixes=(".xlsx", ".xlsm", ".xls", ".ods"),
    read=read_workbook,
    write=write_workbook,
)
