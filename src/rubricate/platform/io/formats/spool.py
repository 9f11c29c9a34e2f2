"""An on-disk row buffer, for formats that need the complete header before the first row."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_encode_json = json.JSONEncoder(
    ensure_ascii=False, default=lambda value: value.item() if hasattr(value, "item") else str(value)
).encode


class RowSpool:
    """Buffered rows. Iteration yields each row's values in header order, with None for gaps."""

    def __init__(self, file: IO[str], rows: Iterable[Mapping[str, Any]]) -> None:
        column_names: dict[str, None] = {}
        self._file = file
        self.has_only_ascii_values = True
        for row in rows:
            if not row.keys() <= column_names.keys():
                column_names |= dict.fromkeys(row)
            line = _encode_json([row.get(name) for name in column_names])
            file.write(line + "\n")
            self.has_only_ascii_values &= line.isascii()
        self.header = list(column_names)

    def __iter__(self) -> Iterator[list[Any]]:
        self._file.seek(0)
        for line in self._file:
            values = json.loads(line)
            yield values + [None] * (len(self.header) - len(values))


@contextmanager
def spool_rows(rows: Iterable[Mapping[str, Any]], directory: Path) -> Iterator[RowSpool]:
    """Consume `rows` into a temporary file in `directory`."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace", dir=directory) as file:
        yield RowSpool(file, rows)
