"""The registry of file formats. To add one, list its `FileFormat` at the end of this module."""

from pathlib import Path

from rubricate.platform.errors import InputError
from rubricate.platform.io.formats import delimited, excel, jsonl, parquet, submissions
from rubricate.platform.io.formats.base import FileFormat, TableWriter
from rubricate.platform.io.tables import ColumnPredicate, Table

FORMATS_BY_SUFFIX: dict[str, FileFormat] = {}
OUTPUT_WRITERS: dict[str, TableWriter] = {}
"""Keyed by suffix."""


def register_file_format(file_format: FileFormat) -> None:
    """Make a format available to `stream_table`, `read_answers` and `write_table`.

    Raises:
        ValueError: One of its suffixes is already registered.
    """
    if duplicates := sorted(FORMATS_BY_SUFFIX.keys() & file_format.suffixes):
        raise ValueError(
            f"Cannot register {file_format.name}: the suffixes {duplicates} are already registered."
        )
    FORMATS_BY_SUFFIX.update(dict.fromkeys(file_format.suffixes, file_format))
    if file_format.write is not None:
        OUTPUT_WRITERS[file_format.suffixes[0]] = file_format.write


def read_file(path: Path, is_column: ColumnPredicate, encoding: str | None = None) -> Table:
    """Read a file with the reader that is registered for its suffix."""
    if not path.exists():
        raise InputError(f"Cannot read {path}: No such file or directory. Check the path.")
    file_format = FORMATS_BY_SUFFIX.get(path.suffix.lower())
    if file_format is None:
        *names, last_name = (FORMATS_BY_SUFFIX[suffix].name for suffix in OUTPUT_WRITERS)
        raise InputError(
            f"Cannot read {path.suffix} files. "
            f"Save {path.name} as {', '.join(names)} or {last_name}."
        )
    return file_format.read(path, is_column, encoding)


register_file_format(delimited.CSV_FORMAT)
register_file_format(delimited.TSV_FORMAT)
register_file_format(excel.FORMAT)
register_file_format(parquet.FORMAT)
register_file_format(jsonl.FORMAT)
register_file_format(submissions.DOCX_FORMAT)
