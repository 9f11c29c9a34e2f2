"""The interface of a file format."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubricate.platform.io.tables import ColumnPredicate, Table

type TableReader = Callable[[Path, ColumnPredicate, str | None], Table]
type TableWriter = Callable[[Iterable[Mapping[str, Any]], Path], None]


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """A reader, and optionally a writer, selected by a file's suffix.

    Attributes:
        name: The format's name in error messages.
        suffixes: Lowercase, with the dot. All are read; only the first is written.
        read: Returns a file's table, and raises `InputError` if the file is malformed. Its last
            argument is the user's `encoding`, for `decoding.open_text`.
        write: Writes rows to a temporary path, which the caller renames. The rows can be iterated
            only once, and their keys may differ; `spool.spool_rows` handles both.
        supports_nesting: Whether `write` accepts lists and dicts as values.
    """

    name: str
    suffixes: tuple[str, ...]
    read: TableReader
    write: TableWriter | None = None
    supports_nesting: bool = False
