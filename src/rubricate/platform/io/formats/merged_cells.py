"""Merged cells, whose value a workbook stores only in the top left cell."""

from rubricate.platform.io.tables import ColumnPredicate, Row, detect_header_index

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The zero-based (row, column) indices of the first and last cells."""


def expand_merged_cells(
    rows: list[Row], ranges: list[CellRange], is_column: ColumnPredicate
) -> None:
    """Fill in, in place, the cells that merged ranges cover. `rows` is a rectangular grid."""
    ranges = [
        ((top, left), (bottom, min(right, len(rows[0].cells) - 1)))
        for (top, left), (bottom, right) in ranges
        if top < len(rows) and left < len(rows[0].cells) and rows[top].cells[left]
    ]
    if ranges:
        _fill_down(rows, ranges)
        _name_merged_columns(rows, ranges, is_column)


def _fill_down(rows: list[Row], ranges: list[CellRange]) -> None:
    # A row with no value of its own only adds height to the row above it.
    has_values = [any(row.cells) for row in rows]
    for (top, left), (bottom, _) in ranges:
        for index in range(top + 1, min(bottom + 1, len(rows))):
            if rows[index].cells[left]:
                break
            if has_values[index]:
                rows[index].cells[left] = rows[top].cells[left]


def _name_merged_columns(
    rows: list[Row], ranges: list[CellRange], is_column: ColumnPredicate
) -> None:
    """Name the columns under a merged `Score` by their subheadings, or `Score 1` and `Score 2`."""
    header_index = detect_header_index(rows, is_column)
    header, data_rows = rows[header_index].cells, rows[header_index + 1 :]
    spans = [
        range(left, right + 1)
        for (top, left), (bottom, right) in ranges
        if top <= header_index <= bottom and left < right
    ]
    if not spans or not data_rows:
        return
    merged_indices = {index for span in spans for index in span}
    next_cells = data_rows[0].cells
    other_indices = [i for i, name in enumerate(header) if name and i not in merged_indices]
    has_subheadings = bool(other_indices) and all(
        next_cells[index] in ("", header[index]) for index in other_indices
    )
    subheadings = list(next_cells) if has_subheadings else [""] * len(header)
    if has_subheadings:
        next_cells[:] = [""] * len(header)
    for span in spans:
        name = header[span[0]]
        # A heading may be merged only to widen one column.
        used_indices = [index for index in span if any(row.cells[index] for row in data_rows)]
        if len(used_indices) > 1:
            header[span[0]] = ""
            for number, index in enumerate(used_indices, 1):
                subheading = subheadings[index]
                if is_column(subheading):
                    header[index] = subheading
                else:
                    header[index] = f"{name} {number if is_column(name) else subheading or number}"
