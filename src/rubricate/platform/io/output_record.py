"""The hidden file that lists the checksums of the outputs written in a directory.

Each line holds the SHA-256 of an output's name and of its content, so it has no student text and
stays valid if the directory moves. Lines are only appended, so concurrent runs need no lock.
"""

import hashlib
import os
import unicodedata
from contextlib import suppress
from pathlib import Path

RECORD_FILENAME = ".rubricate.sha256"


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_recorded_checksums(path: Path) -> set[str]:
    """Return the checksum of each version of `path` that was recorded. Ignores malformed lines."""
    name_digest = _hash_name(path)
    with suppress(OSError):
        lines = path.with_name(RECORD_FILENAME).read_text("ascii", "replace").splitlines()
        entries = (line.partition(" ") for line in lines)
        return {checksum for digest, _, checksum in entries if digest == name_digest}
    return set()


def record_checksum(path: Path, checksum: str) -> None:
    """Record that content with `checksum` is written to `path`. May raise `OSError`."""
    if checksum not in read_recorded_checksums(path):
        # One unbuffered append. The leading newline ends a line that a crash truncated.
        with path.with_name(RECORD_FILENAME).open("ab", buffering=0) as record:
            record.write(f"\n{_hash_name(path)} {checksum}".encode())


def _hash_name(path: Path) -> str:
    # A copy to another filesystem may change the Unicode normalization form of a name.
    return hashlib.sha256(os.fsencode(unicodedata.normalize("NFC", path.name))).hexdigest()
