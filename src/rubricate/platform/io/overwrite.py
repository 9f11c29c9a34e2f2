"""Which output paths may be written: the checks, and the `force` override."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from rubricate.platform.errors import OutputError
from rubricate.platform.io.output_record import compute_checksum, read_recorded_checksums

_is_forced = ContextVar("is_overwrite_forced", default=False)


class OverwriteError(OutputError):
    """A write would destroy a person's work, and `force` is not set. Takes the problem."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]}, so it was not replaced. Rename it or choose another output. "
            "To replace it, add --force (in Python, force=True)."
        )


@contextmanager
def allow_overwrite(force: bool) -> Iterator[None]:
    """If `force` is true, disable `OverwriteError` in this block, for the current thread only."""
    token = _is_forced.set(force or _is_forced.get())
    try:
        yield
    finally:
        _is_forced.reset(token)


def is_overwrite_forced() -> bool:
    return _is_forced.get()


def check_overwrite(path: Path) -> None:
    """Raise `OverwriteError` unless the file `path` is absent, empty or an unedited output."""
    resolved = path.resolve()
    if is_overwrite_forced() or not resolved.exists():
        return
    if not os.access(resolved, os.W_OK):
        raise OverwriteError(f"{path} is read-only")
    if resolved.is_file() and not resolved.stat().st_size:
        return
    checksums = read_recorded_checksums(resolved)
    if not checksums:
        raise OverwriteError(
            f"{path} is not recorded as an output of Rubricate and may hold your edits"
        )
    check_unedited(path, checksums)


def check_unedited(path: Path, checksums: set[str]) -> None:
    """Raise `OverwriteError` if `path` is a file whose SHA-256 is not one of `checksums`."""
    if is_overwrite_forced() or not path.is_file():
        return
    try:
        checksum = compute_checksum(path)
    except OSError as error:
        raise OverwriteError(f"{path} cannot be read ({error.strerror})") from error
    if checksum not in checksums:
        raise OverwriteError(f"{path} has changed since Rubricate wrote it and may hold your edits")


def check_writable(path: Path) -> None:
    """Raise `OutputError` unless `path` and its missing parents can be created."""
    resolved = path.resolve()
    ancestor = next((parent for parent in resolved.parents if os.path.lexists(parent)), resolved)
    # Permission bits do not reveal an invalid name, a quota or a network share's access rules.
    try:
        with tempfile.TemporaryDirectory(dir=ancestor, prefix=".rubricate-") as probe_directory:
            Path(probe_directory, resolved.relative_to(ancestor)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"Cannot write in {ancestor} ({error.strerror}), so {path} cannot be saved. "
            "Choose another output path."
        ) from error
