"""A Dedoose excerpts export, whose scores are one code per level or the weight of one code."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.column_names import ROLE_PATTERNS, ColumnSelection, is_score_column
from rubricate.platform.io.criterion_codes import parse_code_cells
from rubricate.platform.io.exports.base import ConvertedExport
from rubricate.platform.io.exports.patterns import find_column, find_columns
from rubricate.platform.io.tables import LazyRows, Row, Table, normalize_column_name

_TEXT_COLUMN = "excerpt copy"
_CODE_COLUMN = re.compile(r"code: (.+) (applied|weight)", re.I)
_LEVEL_CODE = re.compile(r"(?:level|score) ?(\d+[a-z]?)\b.*|(\d+[a-z]?)", re.I)


class DedooseSchema:
    """The export already has one row per answer, and coder, so conversion only adds columns."""

    signature_columns: Sequence[str] = ()

    def matches_header(self, header: Sequence[str]) -> bool:
        has_excerpts = find_column(header, _TEXT_COLUMN) is not None
        return has_excerpts or any(map(_CODE_COLUMN.fullmatch, header))

    def convert_table(self, table: Table, selection: ColumnSelection) -> ConvertedExport | None:
        if selection.includes_labels:
            table = add_score_from_codes(table)
        if selection.id is None and selection.item is None:
            table = _make_titles_distinct(table)
        return ConvertedExport(_add_coder_column(table), is_reshaped=False)


def _add_coder_column(table: Table) -> Table:
    """Name the excerpt's creator as its rater, so that the coders' rows merge into one answer."""
    index = find_column(table.header, "excerpt creator")
    normalized_header = list(map(normalize_column_name, table.header))
    if index is None or find_columns(normalized_header, *ROLE_PATTERNS["rater"]):
        return table
    rows = LazyRows(lambda: (r._replace(cells=[*r.cells, r.cells[index]]) for r in table.rows))
    return replace(table, header=[*table.header, "coder"], rows=rows)


def _make_titles_distinct(table: Table) -> Table:
    """Append the excerpt's range to the title of a document that has several excerpts."""
    title_index, range_index, text_index = (
        find_column(table.header, pattern)
        for pattern in ("media title", "excerpt range", _TEXT_COLUMN)
    )
    normalized_header = list(map(normalize_column_name, table.header))
    has_items = find_columns(normalized_header, *ROLE_PATTERNS["item"], *ROLE_PATTERNS["question"])
    if title_index is None or range_index is None or text_index is None or has_items:
        return table
    first_texts: dict[str, str] = {}
    repeated_titles = {
        row.cells[title_index]
        for row in table.rows
        if first_texts.setdefault(row.cells[title_index], text := row.cells[text_index]) != text
    }
    if not repeated_titles:
        return table

    def append_range(row: Row) -> Row:
        cells = list(row.cells)
        if cells[title_index] in repeated_titles:
            cells[title_index] += f" ({cells[range_index]})"
        return row._replace(cells=cells)

    warning = (
        "Appended 'Excerpt Range' to the ids of documents with several excerpts: "
        f"{format_list(sorted(repeated_titles))}."
    )
    rows = LazyRows(lambda: map(append_range, table.rows))
    return replace(table, rows=rows, warnings=(*table.warnings, warning))


def add_score_from_codes(table: Table) -> Table:
    """Append a `score` column, unless the table has one or its codes encode no score."""
    labels_by_index: dict[int, str] = {}
    weight_indices: list[int] = []
    for index, column_name in enumerate(table.header):
        if match := _CODE_COLUMN.fullmatch(column_name):
            parent_code, _, code = match[1].rpartition("\\")
            if match[2].lower() == "weight":
                if is_score_column(code):
                    weight_indices.append(index)
            elif level_match := _LEVEL_CODE.fullmatch(code):
                labels_by_index[index] = level_match[1] or level_match[2]
            elif is_score_column(parent_code):
                labels_by_index[index] = code
    has_level_codes = len(labels_by_index) >= 2
    if any(map(is_score_column, table.header)) or not (has_level_codes or len(weight_indices) == 1):
        return table

    def append_score(row: Row) -> Row:
        if has_level_codes:
            label = _parse_level_codes(table, row, labels_by_index)
        else:
            label = row.cells[weight_indices[0]]
        return row._replace(cells=[*row.cells, label])

    source_indices = labels_by_index if has_level_codes else weight_indices
    source_names = format_list(table.header[index] for index in source_indices)
    return replace(
        table,
        header=[*table.header, "score"],
        rows=LazyRows(lambda: map(append_score, table.rows)),
        warnings=(*table.warnings, f"Derived the column 'score' from {source_names}."),
    )


def _parse_level_codes(table: Table, row: Row, labels_by_index: dict[int, str]) -> str:
    """Return the label whose code is applied, or "" if none is."""
    codes = parse_code_cells(table, row, labels_by_index)
    labels = {label for label, is_applied in codes.items() if is_applied}
    # Dedoose can apply a parent code together with its child: 1 with 1A.
    labels -= {label[:-1] for label in labels if label[-1].isalpha()}
    if len(labels) > 1:
        raise InputError(
            f"{table.format_location(row)} is coded with several levels: "
            f"{format_list(sorted(labels))}. Keep one, or add a column named score."
        )
    return "".join(labels)


SCHEMA = DedooseSchema()
