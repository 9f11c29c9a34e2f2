"""XLSX number formats that display an integer as an id, such as 00000. calamine omits formats."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

_STYLES_ENTRY = "xl/styles.xml"
# Digit placeholders, and literals: quoted, escaped, or a hyphen or space.
_FORMAT_TOKEN = re.compile(r'0|"[^"]*"|\\.|[- ]')
_LOCALE_PREFIX = re.compile(r"^\[\$-\w+\]")
_CELL_REFERENCE = re.compile(rb"""\br=["']([A-Z]{1,4})(\d{1,9})""")


def apply_id_formats(archive: ZipFile, sheets: dict[str, list[list[Any]]]) -> None:
    """Replace, in place, each integer that has a zero-padded format by its displayed text."""
    if _STYLES_ENTRY not in archive.namelist() or not (formats := _read_id_formats(archive)):
        return
    styled_cell = re.compile(
        rb"""<(?:\w+:)?c [^<>]{0,200}?\bs=["'](%b)["'][^<>]{0,200}>""" % b"|".join(formats)
    )
    for name, entry_name in _iter_sheet_entries(archive):
        if not (values := sheets.get(name)):
            continue
        for cell in styled_cell.finditer(archive.read(entry_name)):
            if not (reference := _CELL_REFERENCE.search(cell[0])):
                continue
            row_index, column_index = int(reference[2]) - 1, parse_column_label(reference[1]) - 1
            if row_index < len(values) and column_index < len(row := values[row_index]):
                value = row[column_index]
                if type(value) in (int, float) and value >= 0 and value % 1 == 0:
                    row[column_index] = _format_integer(int(value), formats[cell[1]])


def parse_column_label(label: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(label)))


def _read_id_formats(archive: ZipFile) -> dict[bytes, list[str]]:
    """Return the tokens of each zero-padded format, by the index of the style that uses it."""
    styles = ElementTree.fromstring(archive.read(_STYLES_ENTRY))
    tokens_by_id = {}
    for element in styles.iterfind("{*}numFmts/{*}numFmt"):
        code = _LOCALE_PREFIX.sub("", element.get("formatCode", "")[:255].partition(";")[0])
        tokens = _FORMAT_TOKEN.findall(code)
        if "".join(tokens) == code and tokens.count("0") > 1:
            tokens_by_id[element.get("numFmtId")] = tokens
    return {
        str(index).encode(): tokens_by_id[style.get("numFmtId")]
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in tokens_by_id
    }


def _iter_sheet_entries(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Yield each sheet's name, and the name of its entry in the archive."""
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for attribute, value in sheet.items():
            if attribute.endswith("}id"):
                target = targets[value]
                yield sheet.get("name", ""), target[1:] if target[:1] == "/" else f"xl/{target}"


def _format_integer(value: int, tokens: list[str]) -> str:
    """Fill the placeholders from the right. The first takes any surplus digits."""
    placeholder_count = tokens.count("0")
    digits = str(value).zfill(placeholder_count)
    first_length = len(digits) - placeholder_count + 1
    groups = iter([digits[:first_length], *digits[first_length:]])
    return "".join(
        next(groups) if token == "0" else token.removeprefix("\\").strip('"') for token in tokens
    )
