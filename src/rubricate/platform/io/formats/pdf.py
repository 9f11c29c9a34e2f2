"""The text layer of a PDF."""

import logging
import re
import unicodedata
from pathlib import Path

from rubricate.platform.errors import InputError
from rubricate.platform.io.filesystem import open_bytes

MAX_PDF_PAGES = 500
MAX_PDF_CONTENT_BYTES = 20_000_000

_LIGATURE = re.compile("[\ufb00-\ufb06]")
# A PDF breaks every line, so a break is kept only after a sentence.
_WRAPPED_LINE_BREAK = re.compile(r"(?<![.?!:\"”\n])\n(?!\n)")


def read_pdf(path: Path) -> tuple[str, list[int]]:
    """Return the text, and the numbers of the pages that have content but no text, as scans do.

    Raises:
        InputError: The file is malformed, needs a password, or is too large.
    """
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs each defect that it repairs.
    size_error = InputError(
        f"{path.name} has over {MAX_PDF_PAGES} pages or {MAX_PDF_CONTENT_BYTES:,} bytes of page "
        "content, which is too long to be an answer."
    )
    lines, scanned_pages, content_bytes = [], [], 0
    with open_bytes(path) as file:
        try:
            pages = PdfReader(file).pages
            if len(pages) > MAX_PDF_PAGES:
                raise size_error
            for number, page in enumerate(pages, 1):
                contents = page.get_contents()
                page_bytes = 0 if contents is None else len(contents.get_data())
                if (content_bytes := content_bytes + page_bytes) > MAX_PDF_CONTENT_BYTES:
                    raise size_error
                text = page.extract_text()
                lines += [line.strip() for line in text.splitlines()]
                if not text.strip() and page.images.keys():
                    scanned_pages.append(number)
        except InputError:
            raise
        # On a malformed file, pypdf raises most built-in exception types besides its own.
        except Exception as error:
            raise InputError(
                f"{path.name} is not a PDF that can be opened. Save it again, without a password."
            ) from error
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), "\n".join(lines))
    return _WRAPPED_LINE_BREAK.sub(" ", text.strip()), scanned_pages
