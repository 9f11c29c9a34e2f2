"""A table with one row per submission, whose text is that of all its files."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rubricate.platform.errors import AmbiguityError, InputError
from rubricate.platform.io.column_names import UNREAD_COLUMN
from rubricate.platform.io.formats.base import FileFormat
from rubricate.platform.io.formats.documents import read_document, read_docx
from rubricate.platform.io.formats.pdf import read_pdf
from rubricate.platform.io.formats.submission_names import Submission, name_by_path
from rubricate.platform.io.tables import LazyRows, Row, Table, format_cell
from rubricate.platform.text.markup import convert_html, find_attachments

# A .txt file is a document only inside a directory. On its own, it is a delimited table.
DOCUMENT_SUFFIXES = (".txt", ".docx", ".html", ".htm", ".pdf")

# Canvas heads a text entry with the assignment's title and the student's name.
_CANVAS_HEADING = re.compile(r'<body>\s*<h1>.{0,1000}?</h1>(?=\s*<div style="width: 600px)')
_CANVAS_LINK_NAME = re.compile(r"_(\d+|anon_\w{5})_link\.html$")


def read_submissions(
    directory: Path,
    submissions: list[Submission],
    encoding: str | None = None,
    *,
    is_download: bool = False,
) -> Table:
    """Read the columns `id`, `text` and `unread`, and `name` and `item` where they are known.

    Args:
        directory: The base of the submissions' paths.
        submissions: One per row.
        encoding: The encoding of the text files that are not Unicode.
        is_download: Whether students supplied the files. One that cannot be opened is then listed
            in `unread`, so that it does not prevent reading the others.
    """
    has_names = any(submission.name for submission in submissions)
    has_items = len({submission.assignment for submission in submissions}) > 1

    def read_file(path: Path) -> tuple[str, list[str]]:
        if is_download and _CANVAS_LINK_NAME.search(path.name):
            return "", [path.name]
        try:
            return _extract_text(directory / path, encoding)
        except InputError as error:
            if isinstance(error, AmbiguityError) or not (is_download or _has_suffix(path, ".pdf")):
                raise
            return "", [path.name]

    # Rows are iterated several times, and parsing costs far more than holding the text.
    read_cached_file = cache(read_file)

    def iter_rows() -> Iterator[Row]:
        for number, submission in enumerate(submissions, 1):
            contents = [
                read_file(path) if _has_suffix(path, ".txt") else read_cached_file(path)
                for path in submission.paths
            ]
            cells = [
                submission.id,
                "\n\n".join(text for text, _ in contents if text),
                ", ".join(name for _, unread_names in contents for name in unread_names),
                *([submission.name] if has_names else []),
                *([submission.assignment or "."] if has_items else []),
            ]
            first_path = format_cell(submission.paths[0].as_posix())
            yield Row(number, list(map(format_cell, cells)), first_path)

    header = ["id", "text", UNREAD_COLUMN, *["name"] * has_names, *["item"] * has_items]
    return Table(directory.resolve().name, header, LazyRows(iter_rows), row_unit="file")


def _has_suffix(path: Path, *suffixes: str) -> bool:
    return path.suffix.lower() in suffixes


def _extract_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return a file's text, and the names of its parts that could not be read as text."""
    if not _has_suffix(path, *DOCUMENT_SUFFIXES):
        return "", [path.name]
    if _has_suffix(path, ".pdf"):
        text, scanned_pages = read_pdf(path)
        if not text:
            return "", [path.name]
        return text, [f"{path.name} page {number}" for number in scanned_pages]
    if _has_suffix(path, ".docx"):
        text, picture_count = read_docx(path)
        return text, [f"pictures in {path.name}"] if picture_count else []
    try:
        text = read_document(path)
    except AmbiguityError:
        # Each file has its own author, so `encoding` must not garble those that are in UTF-8.
        if encoding is None:
            raise
        text = read_document(path, encoding)
    if _has_suffix(path, ".html", ".htm"):
        markup = _CANVAS_HEADING.sub("", text, count=1)
        return convert_html(markup), find_attachments(markup)
    return text, []


DOCX_FORMAT = FileFormat(
    name="DOCX",
    suffixes=(".docx",),
    read=lambda path, *_: read_submissions(path.parent, name_by_path([Path(path.name)])),
)
