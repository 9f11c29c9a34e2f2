"""The text of Word and plain-text documents."""

from pathlib import Path
from zipfile import ZipFile

from rubricate.platform.errors import InputError
from rubricate.platform.io.filesystem import open_bytes
from rubricate.platform.io.formats.archives import ZIP_ERRORS, check_uncompressed_size
from rubricate.platform.io.formats.decoding import open_text

MAX_TEXT_CHARACTERS = 10_000_000
MAX_DOCUMENT_BYTES = 200_000_000
MAX_MARKUP_BYTES = 20_000_000

# Excludes tracked deletions, and text boxes, which Word stores twice.
_VISIBLE_XPATH = "[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"


def read_document(path: Path, encoding: str | None = None) -> str:
    """Return a file's text. Raises `InputError` if it is unreadable or too large."""
    if path.suffix.lower() == ".docx":
        return read_docx(path)[0]
    with open_text(path, encoding) as file:
        text = file.read(MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"{path.name} has over {MAX_TEXT_CHARACTERS:,} characters, which is too long to be an "
            "answer. Remove it."
        )
    return text


def read_docx(path: Path) -> tuple[str, int]:
    """Return the text of the body and its tables, and the number of pictures in them.

    Each paragraph is a line, and tracked changes are accepted.
    """
    from docx import Document
    from docx.exceptions import PythonDocxError

    hint = "Save it as plain text."
    with open_bytes(path) as file:
        try:
            entries = ZipFile(file).infolist()
            xml_entries = [entry for entry in entries if entry.filename.endswith((".xml", ".rels"))]
            check_uncompressed_size(entries, path, MAX_DOCUMENT_BYTES, hint)
            check_uncompressed_size(xml_entries, path, MAX_MARKUP_BYTES, hint)
            body = Document(file).element.body
            paragraphs = body.xpath(f".//w:p{_VISIBLE_XPATH}")
            text = "\n".join(
                "".join(run.text for run in paragraph.xpath(f".//w:r{_VISIBLE_XPATH}"))
                for paragraph in paragraphs
            )
            return text, len(body.xpath(f".//pic:pic{_VISIBLE_XPATH}"))
        # python-docx does not wrap the exceptions that a missing or malformed entry causes.
        except (
            *ZIP_ERRORS,
            PythonDocxError,
            KeyError,
            SyntaxError,
            AttributeError,
            TypeError,
        ) as error:
            raise InputError(
                f"{path.name} is not a Word document that can be opened. Save it again as .docx, "
                "without a password, or as plain text."
            ) from error
