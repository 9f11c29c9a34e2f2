"""Streaming the texts of a corpus from prose files and tables."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.io.column_roles import is_answer_column
from rubricate.platform.io.formats import delimited, directories, documents
from rubricate.platform.io.readers import stream_table
from rubricate.platform.io.tables import Table, normalize_column_name
from rubricate.platform.io.writers import TABLE_SUFFIXES

PROSE_SUFFIXES = (".txt", ".md", ".docx")
CORPUS_SUFFIXES = (*PROSE_SUFFIXES, *TABLE_SUFFIXES, ".ndjson", ".xls", ".ods")
WRAPPED_LINE_LENGTHS = range(60, 101)

_TEXT_COLUMN_PATTERN = re.compile(
    r"(student|full)?"
    r"(text|answer|response|essay|question|prompt|paragraph|passage|content|body|message)"
    r"(text)?s?\d*"
)
_SENTENCE_END_PATTERN = re.compile(r"[.!?。][\"'”’)]*$")

log = logging.getLogger("rubricate")


def read_texts(sources: Iterable[Path], requested_columns: Sequence[str]) -> Iterator[str]:
    """Yield each paragraph of a prose file, and each cell of a table's text columns.

    Args:
        sources: Files, or directories of files.
        requested_columns: The text columns. If empty, they are detected by name.

    Raises:
        InputError: A source is unreadable, a table has no text column, or a requested column is
            in no table.
    """
    missing_columns = {normalize_column_name(name): name for name in requested_columns}
    logged_columns: set[tuple[str, ...]] = set()
    for path in [path for source in sources for path in _list_corpus_files(source)]:
        if path.suffix.lower() in PROSE_SUFFIXES:
            yield from _iter_paragraphs(path)
            continue
        table = stream_table(path, lambda name: is_known_column(name, requested_columns))
        column_indices = find_text_columns(table, requested_columns)
        column_names = tuple(table.header[index] for index in column_indices)
        if column_names not in logged_columns:
            logged_columns.add(column_names)
            quoted_names = format_list(map(repr, column_names))
            log.info(f"Text columns: {quoted_names}, first found in {table.source}.")
        for name in column_names:
            missing_columns.pop(normalize_column_name(name), None)
        yield from (row.cells[index] for row in table.rows for index in column_indices)
    if missing_columns:
        raise InputError(
            f"No table in the corpus has the column {format_list(missing_columns.values())}. "
            "Check the names given with --text."
        )


def is_known_column(column_name: str, requested_columns: Sequence[str]) -> bool:
    """Return whether a cell with this name identifies its row as the header."""
    return _is_text_column(column_name, requested_columns) or is_answer_column(column_name)


def find_text_columns(table: Table, requested_columns: Sequence[str]) -> list[int]:
    """Return the indices of `requested_columns`, or if it is empty, of columns named like text.

    Raises:
        InputError: No column matches.
    """
    column_indices = [
        index for index, name in enumerate(table.header) if _is_text_column(name, requested_columns)
    ]
    if not column_indices:
        raise InputError(
            f"Cannot detect the text column of {table.source}. Name it with --text. "
            f"The columns are: {format_list(table.header, 40)}."
        )
    return column_indices


def _is_text_column(column_name: str, requested_columns: Sequence[str]) -> bool:
    normalized_name = normalize_column_name(column_name)
    if requested_columns:
        return normalized_name in map(normalize_column_name, requested_columns)
    return bool(_TEXT_COLUMN_PATTERN.fullmatch(normalized_name))


def _list_corpus_files(source: Path) -> list[Path]:
    if not source.exists():
        raise InputError(f"Cannot read {source}: No such file or directory. Check the path.")
    paths = directories.list_files(source) if source.is_dir() else [source]
    supported_paths = [path for path in paths if path.suffix.lower() in CORPUS_SUFFIXES]
    if not supported_paths:
        raise InputError(
            f"Found no text in {source}. Save it as one of {format_list(CORPUS_SUFFIXES)}."
        )
    if skipped_names := [path.name for path in paths if path.suffix.lower() not in CORPUS_SUFFIXES]:
        log.info(
            f"Skipped {format_count(len(skipped_names), 'file')} in an unsupported format: "
            f"{format_list(skipped_names)}."
        )
    return supported_paths


def _iter_paragraphs(path: Path) -> Iterator[str]:
    """Yield each line as a paragraph, but join lines that appear hard-wrapped in mid-sentence."""
    if path.suffix.lower() == ".docx":
        yield from documents.read_document(path).splitlines()
        return
    paragraph = ""
    for line_number, line in enumerate(map(str.strip, delimited.iter_lines(path)), 1):
        if "\0" in line:
            raise InputError(
                f"{path.name}, line {line_number} is not text. Save the file as UTF-8."
            )
        paragraph += " " + line
        is_wrapped = len(line) in WRAPPED_LINE_LENGTHS and not _SENTENCE_END_PATTERN.search(line)
        if not is_wrapped or len(paragraph) > delimited.MAX_LINE_CHARACTERS:
            yield paragraph
            paragraph = ""
    yield paragraph
