"""A zip file, read as the directory that it unpacks to."""

import shutil
import tempfile
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo, is_zipfile

from rubricate.platform.errors import InputError
from rubricate.platform.io.filesystem import open_bytes
from rubricate.platform.io.formats.archives import ZIP_ERRORS, check_uncompressed_size
from rubricate.platform.io.formats.directories import is_ignored, read_directory
from rubricate.platform.io.formats.registry import FORMATS_BY_SUFFIX
from rubricate.platform.io.formats.submissions import DOCUMENT_SUFFIXES
from rubricate.platform.io.tables import ColumnPredicate, LoadedTable

MAX_ARCHIVE_BYTES = 1_000_000_000
MAX_ARCHIVE_FILES = 50_000
# The rows are held in memory, where a cell costs far more than its delimiter.
MAX_ARCHIVE_CELLS = 5_000_000

_SIZE_HINT = "Unpack it, and give the directory."


def read_zip(path: Path, is_column: ColumnPredicate, encoding: str | None) -> LoadedTable:
    """Load every row, so that no unpacked copy of students' work outlives the call."""
    with tempfile.TemporaryDirectory(prefix="rubricate-") as temporary_directory:
        directory = Path(temporary_directory, path.name)
        directory.mkdir()
        with open_bytes(path) as file:
            try:
                _extract_files(ZipFile(file), path, directory)
            except ZIP_ERRORS as error:
                raise InputError(
                    f"{path.name} is not a zip file that can be unpacked ({error}). Download it "
                    "again, or unpack it and give the directory."
                ) from error
        try:
            table = read_directory(directory, is_column, encoding)
            rows, character_count = [], 0
            for row in table.rows:
                rows.append(row)
                character_count += sum(map(len, row.cells))
                if (
                    len(rows) * len(table.header) > MAX_ARCHIVE_CELLS
                    or character_count > MAX_ARCHIVE_BYTES
                ):
                    raise InputError(
                        f"{path.name} holds over {MAX_ARCHIVE_CELLS:,} cells or "
                        f"{MAX_ARCHIVE_BYTES:,} characters. {_SIZE_HINT}"
                    )
        except InputError as error:
            error.args = (str(error).replace(str(directory), path.name),)
            raise
    return LoadedTable(table.source, table.header, rows, table.warnings, table.row_unit)


def _extract_files(archive: ZipFile, path: Path, directory: Path) -> None:
    """Unpack the readable files. Others, such as videos, are created empty, to be listed."""
    if len(archive.infolist()) > MAX_ARCHIVE_FILES:
        raise InputError(f"{path.name} holds over {MAX_ARCHIVE_FILES:,} files. {_SIZE_HINT}")
    targets = _resolve_entry_paths(archive)
    readable_suffixes = {*DOCUMENT_SUFFIXES, *FORMATS_BY_SUFFIX} - {""}
    readable_entries = {
        entry for entry, target in targets.items() if target.suffix.lower() in readable_suffixes
    }
    check_uncompressed_size(readable_entries, path, MAX_ARCHIVE_BYTES, _SIZE_HINT)
    nested_bytes = 0
    for entry, relative_path in targets.items():
        target = directory / relative_path
        target.parent.mkdir(parents=True, exist_ok=True)
        # Exclusive creation: of two entries with one name, neither may replace the other.
        with target.open("xb") as output:
            if entry in readable_entries:
                with archive.open(entry) as source:
                    shutil.copyfileobj(source, output)
        nested_bytes += _measure_nested_archive(target)
        if nested_bytes > MAX_ARCHIVE_BYTES:
            raise InputError(
                f"The documents in {path.name} unpack to over {MAX_ARCHIVE_BYTES:,} bytes. "
                f"{_SIZE_HINT}"
            )


def _measure_nested_archive(path: Path) -> int:
    """Return the unpacked size of a Word document or a workbook, and 0 for any other file."""
    try:
        if not is_zipfile(path):
            return 0
        with ZipFile(path) as archive:
            return sum(entry.file_size for entry in archive.infolist())
    except ZIP_ERRORS:
        return 0  # The file's own reader reports it.


def _resolve_entry_paths(archive: ZipFile) -> dict[ZipInfo, Path]:
    """Map each file to a path that stays inside the target directory."""
    paths = {}
    for entry in archive.infolist():
        # Some Windows programs write backslashes. A colon would name a drive there.
        name = entry.filename.replace("\\", "/").replace(":", "_")
        parts = [part for part in PurePosixPath(name.lstrip("/")).parts if part != ".."]
        if parts and not name.endswith("/") and not is_ignored(Path(*parts)):
            paths[entry] = Path(*parts)
    # Compressing a directory adds its name to every path. It is not part of the ids, unless it
    # names a student or a partition.
    roots = {path.parts[0] if len(path.parts) > 1 else "" for path in paths.values()}
    if len(roots) == 1 and (root := roots.pop()) and not _carries_data(root):
        return {entry: path.relative_to(root) for entry, path in paths.items()}
    return paths


def _carries_data(directory_name: str) -> bool:
    return "=" in directory_name or "_assignsubmission_" in directory_name
