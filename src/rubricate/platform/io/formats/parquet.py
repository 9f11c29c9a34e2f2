"""Parquet."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

from rubricate.platform.errors import InputError
from rubricate.platform.io.filesystem import MAX_FILE_BYTES, open_bytes
from rubricate.platform.io.formats.base import FileFormat
from rubricate.platform.io.formats.spool import RowSpool, spool_rows
from rubricate.platform.io.tables import ColumnPredicate, LazyRows, Table, format_rows

READ_BATCH_SIZE = 256
ROW_GROUP_SIZE = 8192


def read_parquet(path: Path, _is_column: ColumnPredicate, _encoding: str | None) -> Table:
    with _open_parquet(path) as file:
        header = [column_name.strip() for column_name in file.schema_arrow.names]
    rows = LazyRows(lambda: format_rows(enumerate(iter_parquet_rows(path), 1)))
    return Table(path.name, header, rows)


def write_parquet(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Write boolean and numeric columns with their types, and all other columns as strings."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    arrow_types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
    with spool_rows(rows, path.parent) as spool:
        column_types = _infer_column_types(spool)
        schema = pa.schema(
            (column_name, arrow_types.get(column_type, pa.string()))
            for column_name, column_type in zip(spool.header, column_types, strict=True)
        )
        with path.open("wb") as file, ParquetWriter(file, schema) as writer:
            for row_group in batched(spool, ROW_GROUP_SIZE):
                columns = [
                    values
                    if column_type in arrow_types
                    else [None if value is None else str(value) for value in values]
                    for column_type, values in zip(
                        column_types, zip(*row_group, strict=True), strict=True
                    )
                ]
                writer.write_table(pa.table(columns, schema=schema))


def iter_parquet_rows(path: Path) -> Iterator[tuple[Any, ...]]:
    """Yield each row's values. Raises `InputError` beyond `MAX_FILE_BYTES` uncompressed."""
    with _open_parquet(path) as file:
        metadata = file.metadata
        declared_bytes = sum(
            metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)
        )
        _check_decoded_size(path, max(declared_bytes, metadata.num_rows * metadata.num_columns))
        # With dictionary encoding, the declared size counts a repeated string only once.
        decoded_bytes = 0
        for batch in file.iter_batches(READ_BATCH_SIZE, use_threads=False):
            decoded_bytes += batch.nbytes
            _check_decoded_size(path, decoded_bytes)
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _infer_column_types(spool: RowSpool) -> list[type]:
    """A mix of int and float is float. Any other mix, or a column of None, is str."""
    types_by_column: list[set[type]] = [set() for _ in spool.header]
    for row in spool:
        for value_types, value in zip(types_by_column, row, strict=True):
            if value is not None:
                value_types.add(type(value))
    return [
        float if types == {int, float} else types.pop() if len(types) == 1 else str
        for types in types_by_column
    ]


def _check_decoded_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"{path.name} unpacks to over {MAX_FILE_BYTES:,} bytes. "
            "Split it into a directory of parts."
        )


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    with open_bytes(path) as file:
        try:
            # Without a buffer, pyarrow reads a whole row group, which may be the whole file.
            yield ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        except (ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"{path.name} is not a readable Parquet file ({error}). Export it again."
            ) from error


FORMAT = FileFormat(
    name="Parquet", suffixes=(".parquet", ".pq"), read=read_parquet, write=write_parquet
)
