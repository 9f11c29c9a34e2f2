"""Opening input files, and atomic replacement of files and directories."""

import ctypes
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rubricate.platform.errors import InputError, OutputError, format_list
from rubricate.platform.io.output_record import (
    RECORD_FILENAME,
    compute_checksum,
    read_recorded_checksums,
    record_checksum,
)
from rubricate.platform.io.overwrite import check_overwrite, check_unedited, check_writable

MAX_FILE_BYTES = 2_000_000_000

_METADATA_FILES = {".DS_Store", "Thumbs.db", "desktop.ini", RECORD_FILENAME}
# Linux constants for renameat2(2).
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2

log = logging.getLogger("rubricate")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open an input file. Raises `InputError` if it is unreadable or over `MAX_FILE_BYTES`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{path} is over {MAX_FILE_BYTES:,} bytes. Split it into a directory of parts."
            )
        with path.open("rb") as file:
            yield file
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot read {path}: {reason}. Check the path.") from error


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Write a file atomically, without translating line endings."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding=encoding, newline="")


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for an output file, which replaces `target` only on success.

    Raises:
        OutputError: An `OSError` occurred, or `check_overwrite` failed. `target` is unchanged.
    """
    with replace_atomically(target) as temporary_path:
        yield temporary_path
        checksum = compute_checksum(temporary_path)
        # Checked last, because a person can edit `target` while the block runs.
        check_overwrite(target)
        try:
            # Recorded before the rename, so that a crash cannot leave an output unrecorded.
            record_checksum(target.resolve(), checksum)
        except OSError as error:
            log.warning(
                f"Cannot update {RECORD_FILENAME}: {error.strerror}. "
                f"Replacing {target} later will require --force."
            )


@contextmanager
def replace_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `target` only on success.

    It has no overwrite protection. For a file that a person may edit, use `write_atomically`.

    Raises:
        OutputError: An `OSError` occurred. `target` is unchanged.
    """
    target = target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _create_staging_directory(target.parent) as staging_directory:
            temporary_path = staging_directory / f"new{target.suffix}"
            yield temporary_path
            if target.exists() and target.is_dir() == temporary_path.is_dir():
                shutil.copymode(target, temporary_path)  # A private file stays private.
            if temporary_path.is_dir() and target.is_dir():
                _replace_directory(temporary_path, target, staging_directory / "previous")
            else:
                temporary_path.replace(target)
    except OSError as error:
        raise OutputError(
            f"Cannot write {target}: {error.strerror or error}. Nothing there was changed."
        ) from error


@contextmanager
def write_directory_atomically(directory: Path, *, has_manifest: bool = False) -> Iterator[Path]:
    """Yield an empty temporary directory, which replaces `directory` only on success.

    Everything in `directory` is deleted, so call `check_output_directory` first. Unless the
    caller writes a manifest of checksums, they are recorded, so that later edits are detected.

    Raises:
        OutputError: A write failed, as on a full disk. `directory` is unchanged.
    """
    with replace_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        try:
            yield temporary_directory
        except Exception as error:
            # safetensors and tokenizers wrap operating system errors in their own exception types.
            if match := re.search(r"\(os error (\d+)\)", str(error)):
                raise OSError(int(match[1]), os.strerror(int(match[1]))) from error
            raise
        if not has_manifest:
            for name in list_relative_paths(temporary_directory):
                path = temporary_directory / name
                record_checksum(path, compute_checksum(path))
            _check_recorded_files(directory)


def check_output_directory(
    directory: Path, *, replaceable_files: Collection[str], description: str
) -> None:
    """Check that `directory` can be replaced without deleting any of the user's files.

    Args:
        directory: The target of `write_directory_atomically`. It need not exist.
        replaceable_files: Relative POSIX paths that a previous save wrote there.
        description: What is saved, with its article, for error messages: "a model".

    Raises:
        OutputError: `directory` is a file, is not writable, or contains other files, even with
            `force`, which would delete a whole tree. Or a recorded file in it has been edited.
    """
    check_writable(directory)
    if not directory.exists():
        return
    if not directory.is_dir():
        raise OutputError(f"{directory} is a file. Choose a new output directory.")
    if not os.access(directory, os.W_OK):
        raise OutputError(f"Cannot write in {directory}. Choose another output directory.")
    if unexpected := [n for n in list_relative_paths(directory) if n not in replaceable_files]:
        raise OutputError(
            f"{directory} contains files that are not part of {description} "
            f"({format_list(unexpected, 3)}). Choose a new or empty output directory."
        )
    _check_recorded_files(directory)


def _check_recorded_files(directory: Path) -> None:
    for name in list_relative_paths(directory):
        if checksums := read_recorded_checksums(directory / name):
            check_unedited(directory / name, checksums)


def list_relative_paths(directory: Path) -> list[str]:
    """List files recursively as sorted POSIX paths, without hidden metadata files."""
    return sorted(
        path.relative_to(directory).as_posix()
        for path in directory.rglob("*")
        if path.is_file() and path.name not in _METADATA_FILES and not path.name.startswith("._")
    )


@contextmanager
def _create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory, locked while in use so that stale ones can be detected."""
    from filelock import FileLock

    for marker in parent.glob(".rubricate-*/locked"):
        # The filesystem may lack locks, or the directory may be in use or another user's.
        with suppress(OSError, NotImplementedError):
            with FileLock(marker.with_name("lock"), timeout=0):
                has_backup = marker.with_name("previous").exists()
            if not has_backup:  # A backup may be the only copy of a model.
                shutil.rmtree(marker.parent)
    with (
        tempfile.TemporaryDirectory(
            dir=parent, prefix=".rubricate-", ignore_cleanup_errors=True
        ) as directory,
        ExitStack() as stack,
    ):
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(Path(directory, "lock"), timeout=0))
            Path(directory, "locked").touch()
        yield Path(directory)


def _replace_directory(source: Path, target: Path, backup_path: Path) -> None:
    # rename(2) cannot overwrite a non-empty directory.
    if _try_exchange_paths(source, target):
        return
    try:
        target.rename(backup_path)
        source.rename(target)
    finally:
        if not target.exists():
            backup_path.rename(target)


def _try_exchange_paths(source: Path, target: Path) -> bool:
    """Swap two paths atomically. Returns False if the platform or filesystem cannot."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if renameat2 is None:
        return False
    source_bytes, target_bytes = os.fsencode(source), os.fsencode(target)
    return renameat2(_AT_FDCWD, source_bytes, _AT_FDCWD, target_bytes, _RENAME_EXCHANGE) == 0
