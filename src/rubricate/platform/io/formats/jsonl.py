"""JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rubricate.platform.errors import InputError
from rubricate.platform.io.formats.base import FileFormat
from rubricate.platform.io.formats.delimited import iter_lines
from rubricate.platform.io.tables import (
    MAX_COLUMNS,
    ColumnPredicate,
    LazyRows,
    Row,
    Table,
    format_cell,
    format_rows,
)

# Numbers stay text, so that the id 1E1 does not become 10.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)


def read_jsonl(path: Path, _is_column: ColumnPredicate, encoding: str | None) -> Table:
    """Read a table whose columns are the union of the records' keys."""
    keys = _collect_keys(path, encoding)

    def iter_rows() -> Iterator[Row]:
        records = _iter_records(path, encoding)
        return format_rows((number, map(record.get, keys)) for number, record in records)

    return Table(path.name, [format_cell(key).strip() for key in keys], LazyRows(iter_rows))


def write_jsonl(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # Non-ASCII is escaped, because some readers treat U+2028 and U+2029 as line endings.
        file.writelines(json.dumps(row, allow_nan=False) + "\n" for row in rows)


def _iter_records(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(iter_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = _DECODER.decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{path.name}, row {number} is not a JSON object. Write one complete object on "
                'each line, such as {"id": "1", "text": "..."}.'
            )
        yield number, record


def _collect_keys(path: Path, encoding: str | None) -> list[str]:
    keys: dict[str, Any] = {}
    for number, record in _iter_records(path, encoding):
        keys |= record
        if len(keys) > MAX_COLUMNS:
            raise InputError(
                f"{path.name} has over {MAX_COLUMNS:,} distinct keys by row {number}. "
                "Use the same keys on every line."
            )
    if not keys:
        raise InputError(f"{path.name} is empty. It needs one JSON object on each line.")
    return list(keys)


FORMAT = FileFormat(
    name="JSONL",
    suffixes=(".jsonl", ".ndjson"),
    read=read_jsonl,
    write=write_jsonl,
    supports_nesting=True,
)
