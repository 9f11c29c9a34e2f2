"""CMT's review export: a SpreadsheetML (XML) file with the suffix `.xls`."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from rubricate.platform.errors import InputError
from rubricate.platform.io.tables import HEADER_SEARCH_ROWS, ColumnPredicate, Row, Table

NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
MAX_COLUMNS = 1000

_PREFIX = f"{{{NAMESPACE}}}"
_SCORE_COLUMN_PATTERN = re.compile(r"(Q\d+) \(.* - Value\)", re.S)


def looks_like_xml(text: str) -> bool:
    return text[:2000].lstrip().startswith("<")


def parse_cmt_export(source: str, text: str, is_column: ColumnPredicate) -> Table:
    """Concatenate the rows of every worksheet.

    Args:
        source: The file name, for error messages.
        text: The XML document.
        is_column: Recognizes column names, to locate each worksheet's header row.

    Raises:
        InputError: The XML is malformed, empty or has a DOCTYPE, or the headers differ.
    """
    hint = "Export the reviews again, or save them as CSV."
    if "<!DOCTYPE" in text:
        raise InputError(f"{source} has a DOCTYPE, which an XML spreadsheet does not. {hint}")
    try:
        workbook = ElementTree.fromstring(text.lstrip())
        sheets = [list(_iter_rows(sheet)) for sheet in workbook.iter(f"{_PREFIX}Worksheet")]
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{source} is not a valid XML spreadsheet ({error}). {hint}") from error
    tables = [_build_table(source, rows, is_column) for rows in sheets if rows]
    if not tables:
        raise InputError(f"{source} contains no spreadsheet rows. {hint}")
    if any(table.header != tables[0].header for table in tables):
        raise InputError(f"{source} has sheets with different columns. Export one track at a time.")
    return Table(source, tables[0].header, [row for table in tables for row in table.rows])


def find_question_score_columns(table: Table) -> dict[str, str]:
    """Map each question id, such as `Q1`, to the name of its numeric column."""
    matches = map(_SCORE_COLUMN_PATTERN.fullmatch, table.header)
    return {match[1]: match[0] for match in matches if match}


def _iter_rows(sheet: ElementTree.Element) -> Iterator[Row]:
    row_number = 0
    for row in sheet.iter(f"{_PREFIX}Row"):
        row_number = int(row.get(f"{_PREFIX}Index", row_number + 1))
        cells: list[str] = []
        for cell in row.iter(f"{_PREFIX}Cell"):
            column_number = int(cell.get(f"{_PREFIX}Index", len(cells) + 1))
            if not len(cells) < column_number <= MAX_COLUMNS:
                raise ValueError(f"row {row_number} has a cell in column {column_number}")
            data = cell.find(f"{_PREFIX}Data")
            cells += [""] * (column_number - 1 - len(cells))
            cells.append("" if data is None else "".join(data.itertext()))
        if any(map(str.strip, cells)):
            yield Row(row_number, cells)


def _build_table(source: str, rows: list[Row], is_column: ColumnPredicate) -> Table:
    header = max(rows[:HEADER_SEARCH_ROWS], key=lambda row: sum(map(is_column, row.cells)))
    padding = [""] * len(header.cells)
    data_rows = [Row(row.number, row.cells + padding) for row in rows if row.number > header.number]
    return Table(source, [column_name.strip() for column_name in header.cells], data_rows)
