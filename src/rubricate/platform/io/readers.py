"""Decoding a file, a directory, a DataFrame or records into a `Table`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubricate.platform.io.formats.directories import read_directory
from rubricate.platform.io.formats.registry import read_file
from rubricate.platform.io.formats.zip_files import read_zip
from rubricate.platform.io.tables import ColumnPredicate, LoadedTable, Table, format_rows

if TYPE_CHECKING:
    import pandas as pd


def stream_table(
    path: str | Path, is_column: ColumnPredicate, encoding: str | None = None
) -> Table:
    """Read a file's or directory's header. Rows are read lazily, except a workbook's or zip's.

    Args:
        path: A directory, a zip file, or a file in a registered format.
        is_column: Recognizes the caller's column names, to detect the header row.
        encoding: The encoding of text files without a byte-order mark. UTF-8 by default.

    Raises:
        InputError: The path is unreadable, malformed, too large or in an unknown format.
    """
    path = Path(path)
    if path.is_dir():
        return read_directory(path, is_column, encoding)
    read = read_zip if path.suffix.lower() == ".zip" else read_file
    return read(path, is_column, encoding)


def read_table(
    path: str | Path, is_column: ColumnPredicate, encoding: str | None = None
) -> LoadedTable:
    """Like `stream_table`, but load every row."""
    return stream_table(path, is_column, encoding).load_rows()


def read_dataframe(frame: "pd.DataFrame") -> LoadedTable:
    values = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    header = [str(column_name) for column_name in frame.columns]
    return LoadedTable("The DataFrame", header, list(format_rows(enumerate(values, 1))))


def read_records(source: str, records: Iterable[Mapping[str, Any]]) -> LoadedTable:
    """Build a table whose columns are the union of the records' keys."""
    records = list(records)
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = format_rows(enumerate((map(record.get, header) for record in records), 1))
    return LoadedTable(source, header, list(rows))
