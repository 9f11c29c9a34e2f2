"""A directory as one table: submissions with optional labels, or the parts of a table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.io.formats.registry import FORMATS_BY_SUFFIX, read_file
from rubricate.platform.io.formats.submission_names import Submission, match_download, name_by_path
from rubricate.platform.io.formats.submissions import DOCUMENT_SUFFIXES, read_submissions
from rubricate.platform.io.tables import (
    ColumnPredicate,
    LazyRows,
    Row,
    Table,
    normalize_column_name,
)

# Hidden files, and the metadata and lock files of file managers, Word and Spark.
_IGNORED_NAME = re.compile(
    r"\.|~\$|__MACOSX$|_(SUCCESS|temporary|(common_)?metadata)$|(Thumbs\.db|desktop\.ini)$"
)


def read_directory(
    directory: Path, is_column: ColumnPredicate, encoding: str | None = None
) -> Table:
    """Read every supported file, recursively. The table's warnings list the other files."""
    paths = [path.relative_to(directory) for path in list_files(directory)]
    document_paths = [path for path in paths if path.suffix.lower() in DOCUMENT_SUFFIXES]
    download = match_download(paths, document_paths)
    submissions = download.submissions if download else name_by_path(document_paths)
    used_paths = {path for submission in submissions for path in submission.paths}
    table_suffixes = FORMATS_BY_SUFFIX.keys() - {"", *DOCUMENT_SUFFIXES}
    table_paths = [p for p in paths if p.suffix.lower() in table_suffixes and p not in used_paths]

    table: Table | None = None
    if submissions:
        table = read_submissions(directory, submissions, encoding, is_download=bool(download))
        answer_count = format_count(len(submissions), "submission" if download else "essay")
        id_description = download.id_description if download else "the file names"
        table = replace(table, warnings=(f"Read {answer_count}, with {id_description} as ids.",))
    if table and table_paths:
        label_paths = [directory / path for path in table_paths]
        table = _join_label_table(table, submissions, label_paths, is_column, encoding)
        # A PDF or a web page beside tables that do not name it is taken as their documentation.
        if not table and (download or {p.suffix.lower() for p in used_paths} & {".txt", ".docx"}):
            raise InputError(
                f"{directory.resolve().name} contains both essays and tables "
                f"({format_list(path.name for path in table_paths)}). Beside essays, keep only one "
                "table, with their file names in its first column and marks in the others."
            )
    if table is None:
        if not table_paths:
            raise InputError(
                f"{directory} contains neither essays ({', '.join(DOCUMENT_SUFFIXES)}) nor tables "
                "(such as .csv or .parquet)."
            )
        part_paths = [directory / path for path in table_paths]
        table, used_paths = _concatenate_parts(directory, part_paths, is_column, encoding), set()

    used_paths.update(table_paths)
    if unused_paths := [path for path in paths if path not in used_paths]:
        reason = "without a student's id" if download else "in a format that cannot be read"
        file_count = format_count(len(unused_paths), "file")
        warning = f"Left out {file_count} {reason}: {format_list(unused_paths)}."
        table = replace(table, warnings=(*table.warnings, warning))
    return table


def is_ignored(relative_path: Path) -> bool:
    """Whether the path is of a hidden or metadata file, or is inside such a directory."""
    return any(map(_IGNORED_NAME.match, relative_path.parts))


def list_files(directory: Path) -> list[Path]:
    """List files recursively in natural order, without hidden and metadata files."""
    paths = [
        path
        for path in directory.rglob("*")
        if path.is_file() and not is_ignored(path.relative_to(directory))
    ]
    return sorted(paths, key=lambda path: (get_natural_sort_key(str(path)), path))


def get_natural_sort_key(name: str) -> str:
    """Return a key that sorts `part2` before `part10`."""
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name)


def _join_label_table(
    documents: Table,
    submissions: list[Submission],
    table_paths: list[Path],
    is_column: ColumnPredicate,
    encoding: str | None,
) -> Table | None:
    """Left-join the only table by its first column. Return None if that names no submission."""
    if len(table_paths) > 1:
        return None
    label_table = read_file(
        table_paths[0],
        lambda name: is_column(name) or normalize_column_name(name) in ("file", "filename"),
        encoding,
    ).load_rows()
    row_numbers = _index_submissions(submissions)
    if not any(row.cells[0].strip() in row_numbers for row in label_table.rows):
        return None
    cells_by_number: dict[int, list[str]] = {}
    for row in label_table.rows:
        number = row_numbers.get(row.cells[0].strip())
        if number is None or number in cells_by_number:
            problem = "matches no essay in the directory" if number is None else "already has a row"
            raise InputError(
                f"{label_table.format_location(row)}: {row.cells[0][:60]!r} {problem}. "
                "Correct the file name."
            )
        cells_by_number[number] = row.cells[1:]
    joined_header = label_table.header[1:]
    empty_cells = [""] * len(joined_header)

    def iter_rows() -> Iterator[Row]:
        for row in documents.rows:
            yield row._replace(cells=row.cells + cells_by_number.get(row.number, empty_cells))

    # An id column in the label table takes precedence over the file names.
    key_column = "file" if "id" in map(normalize_column_name, joined_header) else "id"
    essay_count = format_count(len(cells_by_number), "essay")
    warning = f"Read the other columns of {essay_count} from {label_table.source}."
    return replace(
        documents,
        header=[key_column, *documents.header[1:], *joined_header],
        rows=LazyRows(iter_rows),
        warnings=(*documents.warnings, warning),
    )


def _index_submissions(submissions: list[Submission]) -> dict[str, int]:
    """Map each id, path and path without suffix that names one submission to its row number."""
    numbers_by_key = defaultdict(set)
    for number, submission in enumerate(submissions, 1):
        numbers_by_key[submission.id].add(number)
        for path in submission.paths:
            numbers_by_key[path.as_posix()].add(number)
            numbers_by_key[path.with_suffix("").as_posix()].add(number)
    return {key: min(numbers) for key, numbers in numbers_by_key.items() if len(numbers) == 1}


def _concatenate_parts(
    directory: Path, paths: list[Path], is_column: ColumnPredicate, encoding: str | None
) -> Table:
    """Concatenate tables that have the same columns, in any order."""
    if len(paths) == 1 and paths[0].parent == directory:
        return read_file(paths[0], is_column, encoding)

    def read_part(path: Path) -> tuple[list[str], Iterator[Row]]:
        table, relative_path = read_file(path, is_column, encoding), path.relative_to(directory)
        partition = {
            column_name: value
            for column_name, value in _parse_partition_keys(relative_path).items()
            if column_name not in table.header
        }
        rows = (
            Row(row.number, [*row.cells, *partition.values()], relative_path.as_posix())
            for row in table.rows
        )
        return [*table.header, *partition], rows

    header, _ = read_part(paths[0])

    def iter_rows() -> Iterator[Row]:
        for path in paths:
            part_header, rows = read_part(path)
            if part_header == header:
                yield from rows
            elif sorted(part_header) == sorted(set(header)):
                indices = [part_header.index(column_name) for column_name in header]
                yield from (row._replace(cells=[row.cells[i] for i in indices]) for row in rows)
            else:
                raise InputError(
                    f"{path} has other columns ({format_list(part_header)}) than {paths[0]} "
                    f"({format_list(header)}). Keep only the parts of one table in the directory."
                )

    warning = f"Read {format_count(len(paths), 'file')} as one table."
    return Table(directory.resolve().name, header, LazyRows(iter_rows), (warning,))


def _parse_partition_keys(relative_path: Path) -> dict[str, str]:
    """Parse Hive partition columns, as in `item=q1/part-0.parquet`."""
    pairs = (segment.split("=", 1) for segment in relative_path.parent.parts if "=" in segment)
    return {key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}
