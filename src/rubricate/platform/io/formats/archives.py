"""Decompression limits for zip archives, including workbooks and Word documents."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipInfo

from rubricate.platform.errors import InputError

# What `zipfile` raises on a corrupt or encrypted archive, or an unsupported compression method.
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


def check_uncompressed_size(
    entries: Iterable[ZipInfo], path: Path, max_bytes: int, hint: str
) -> None:
    """Limit the entries' declared sizes. `zipfile` never returns more than an entry declares."""
    if sum(entry.file_size for entry in entries) > max_bytes:
        raise InputError(f"{path.name} unpacks to over {max_bytes:,} bytes. {hint}")
