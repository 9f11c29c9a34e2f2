"""The messages that account for every column of a converted export."""

from collections.abc import Collection, Iterable, Sequence

from rubricate.platform.errors import format_list
from rubricate.platform.io.tables import Table

_MAX_LISTED_COLUMNS = 100


def format_column_names(table: Table, indices: Iterable[int]) -> str:
    names = (repr(table.header[index][:56] or f"column {index + 1}") for index in indices)
    return format_list(names, _MAX_LISTED_COLUMNS)


def format_summary(
    table: Table,
    schema_name: str,
    *,
    id_indices: Sequence[int],
    text_indices: Sequence[int],
    score_indices: Sequence[int],
) -> str:
    id_names = format_column_names(table, id_indices) or "the row order"
    scores = f"; marks from {format_column_names(table, score_indices)}" if score_indices else ""
    return (
        f"Read {table.source} as {schema_name}: id from {id_names}; "
        f"text from {format_column_names(table, text_indices)}{scores}."
    )


def find_unused_columns(table: Table, known_indices: Collection[int | None]) -> list[int]:
    """Return the columns outside `known_indices`, except those with no name and no values."""
    indices = {index for index in range(len(table.header)) if index not in known_indices}
    empty_indices = {index for index in indices if not table.header[index]}
    for row in table.rows if empty_indices else ():
        empty_indices -= {index for index in empty_indices if row.cells[index].strip()}
    return sorted(indices - empty_indices)


def format_unused_columns(table: Table, indices: Sequence[int]) -> list[str]:
    return [f"Unused columns: {format_column_names(table, indices)}."] if indices else []
