"""Output path validation, and dispatch to a file format's writer."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from rubricate.platform.errors import OutputError, format_list
from rubricate.platform.io.filesystem import write_atomically
from rubricate.platform.io.formats.registry import FORMATS_BY_SUFFIX, OUTPUT_WRITERS
from rubricate.platform.io.overwrite import check_overwrite, check_writable

TABLE_SUFFIXES = tuple(OUTPUT_WRITERS)
"""The suffixes that commands can write: those that `formats.registry` lists."""
REPORT_SUFFIXES = (".html", ".json")


class SerializableResult(Protocol):
    def to_dict(self) -> dict[str, Any]: ...
    def to_row(self) -> dict[str, Any]: ...


def write_results(
    results: Iterable[SerializableResult],
    path: str | Path,
    extra_columns: Iterable[dict[str, Any]] | None = None,
) -> None:
    """Stream results to a file: nested if its format supports that, else as flat rows.

    `extra_columns` has a mapping for each result, which is appended to its row.
    """
    file_format = FORMATS_BY_SUFFIX.get(Path(path).suffix.lower())
    is_nested = file_format is not None and file_format.supports_nesting
    rows = (result.to_dict() if is_nested else result.to_row() for result in results)
    if extra_columns is not None:
        rows = (row | columns for row, columns in zip(rows, extra_columns, strict=True))
    write_table(rows, path)


def write_table(rows: Iterable[Mapping[str, Any]], path: str | Path) -> None:
    """Stream rows to a file atomically, in the format of its suffix.

    Raises:
        OutputError: `check_output` or the write failed. `path` is unchanged.
    """
    path = Path(path)
    check_output(path, OUTPUT_WRITERS)
    with write_atomically(path) as temporary_path:
        OUTPUT_WRITERS[path.suffix.lower()](rows, temporary_path)


def check_output(path: Path, suffixes: Collection[str], inputs: Iterable[Path] = ()) -> None:
    """Validate an output path, so that a job can fail before it starts.

    Raises:
        OutputError: `path` has none of `suffixes`, is a directory, is one of `inputs`, is a
            table inside an input directory, or is not writable.
        OverwriteError: `path` exists and is not an unedited output, and `force` is not set.
    """
    if path.suffix.lower() not in suffixes:
        raise OutputError(
            f"Cannot write {path.name}. End its name with one of {format_list(suffixes)}."
        )
    if path.is_dir():
        raise OutputError(f"{path} is a directory. Specify an output file.")
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise OutputError(f"{path} is also the input. Choose another name for the output.")
        if path.suffix.lower() in OUTPUT_WRITERS and source.resolve() in path.resolve().parents:
            raise OutputError(
                f"{path} would be read as part of the input, {source}. Choose another directory."
            )
    check_writable(path)
    check_overwrite(path)


def check_outputs(
    paths: Iterable[Path | None], suffixes: Collection[str], inputs: Sequence[Path | None]
) -> None:
    """Apply `check_output` to each path that is not None, and reject duplicates."""
    output_paths = [path for path in paths if path]
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise OutputError("Two outputs have the same name. Give each its own file.")
    for path in output_paths:
        check_output(path, suffixes, filter(None, inputs))
