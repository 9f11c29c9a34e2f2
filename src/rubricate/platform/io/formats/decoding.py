"""Strict text decoding. Legacy encodings cannot be told apart reliably, so the user names them."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

from rubricate.platform.errors import AmbiguityError
from rubricate.platform.io.filesystem import open_bytes

# Suggested in error messages. `encoding` accepts any text codec.
COMMON_ENCODINGS = ("windows-1252", "mac-roman", "windows-1250", "windows-1251", "gbk", "shift-jis")

_MAX_SCANNED_LINE_CHARACTERS = 10_000_000
# With "surrogateescape", each undecodable byte becomes a lone surrogate.
_UNDECODABLE_EXCERPT = re.compile("[!-~]{0,12}[\udc80-\udcff][!-~\udc80-\udcff]{0,12}")


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file in the encoding of its byte-order mark, else in `encoding`, else in UTF-8.

    Raises:
        AmbiguityError: `encoding` is unknown or, during reading, a byte is invalid in it.
    """
    from bs4.dammit import EncodingDetector

    with open_bytes(path) as file:
        prefix = file.read(4)
        unmarked_prefix, marked_encoding = EncodingDetector.strip_byte_order_mark(prefix)
        file.seek(len(prefix) - len(unmarked_prefix))
        encoding = marked_encoding or encoding or "utf-8"
        try:
            # Windows accepts the five bytes that Python's Windows-1252 codec leaves undefined.
            errors = "replace" if codecs.lookup(encoding).name == "cp1252" else "strict"
            text = io.TextIOWrapper(file, encoding, errors, newline="")
        except LookupError as error:
            raise AmbiguityError(
                f"Unknown --encoding {encoding!r}. Use one such as {', '.join(COMMON_ENCODINGS)}.",
                "encoding",
                COMMON_ENCODINGS,
            ) from error
        with text:
            try:
                yield text
            except UnicodeError as error:
                raise _build_decoding_error(path, encoding) from error


def _build_decoding_error(path: Path, encoding: str) -> AmbiguityError:
    """Name the first invalid line, and show an excerpt of it in each candidate encoding."""
    line_number, excerpt, has_valid_lines = 0, b"", False
    if encoding == "utf-8":
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            lines = iter(partial(file.readline, _MAX_SCANNED_LINE_CHARACTERS), "")
            for number, line in enumerate(lines, 1):
                if line.isascii():
                    continue
                match = _UNDECODABLE_EXCERPT.search(line)
                has_valid_lines |= match is None
                if match and not line_number:
                    line_number, excerpt = number, match[0].encode(errors="surrogateescape")
    if not line_number:
        return AmbiguityError(
            f"{path.name} is not valid {encoding}. Save it as UTF-8, or name its encoding with "
            "--encoding.",
            "encoding",
            COMMON_ENCODINGS,
        )
    previews = []
    for candidate in COMMON_ENCODINGS:
        with suppress(UnicodeError):
            previews.append(f"{candidate} gives {excerpt.decode(candidate)!r}")
    hint = (
        "Other lines are, so the file may mix encodings: retype this line and save as UTF-8. "
        "--encoding applies to every line"
        if has_valid_lines
        else "Save the file as UTF-8, or name its encoding with --encoding"
    )
    return AmbiguityError(
        f"{path.name}, line {line_number} is not UTF-8. {hint}: {', '.join(previews[:4])}.",
        "encoding",
        COMMON_ENCODINGS,
    )
