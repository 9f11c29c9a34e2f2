"""Reading and writing a rubric's unvalidated fields, in the format of the file's suffix."""

from pathlib import Path
from typing import Any

from rubricate.platform.errors import AmbiguityError, InputError, RubricError, format_list
from rubricate.platform.io.canvas_rubrics import is_canvas_rubric, parse_canvas_rubric
from rubricate.platform.io.readers import stream_table
from rubricate.platform.io.rubric_table_writer import build_rubric_rows
from rubricate.platform.io.rubric_tables import (
    is_rubric_column,
    is_rubric_header,
    parse_rubric_table,
)
from rubricate.platform.io.writers import write_table
from rubricate.platform.io.yaml_files import YAML_SUFFIXES, read_yaml, write_yaml

_WRITABLE_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_TABLE_SUFFIXES = (*_WRITABLE_TABLE_SUFFIXES, ".xls", ".ods")

RUBRIC_INPUT_SUFFIXES = (*YAML_SUFFIXES, *_TABLE_SUFFIXES)
RUBRIC_OUTPUT_SUFFIXES = (*YAML_SUFFIXES, *_WRITABLE_TABLE_SUFFIXES)


def read_rubric_fields(path: Path, encoding: str | None = None) -> Any:
    """Parse a table, or a file with any other suffix as YAML."""
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        content = read_yaml(path)
        if not content and content != {}:
            raise RubricError(f"{path.name} is empty. Write the rubric in it, or leave it out.")
        return content
    try:
        table = stream_table(path, is_rubric_column, encoding)
        if is_canvas_rubric(table.header):
            return parse_canvas_rubric(table)
        if is_rubric_header(table.header):
            return parse_rubric_table(table)
    except AmbiguityError as error:
        if error.option != "encoding":
            raise
        raise InputError(
            f"{path.name} is not UTF-8. Save it as CSV UTF-8 or XLSX, or convert it with "
            "`rubricate rubric --encoding NAME`."
        ) from error
    raise RubricError(
        f"{path.name} is not a rubric: its columns are {format_list(table.header)}. Put a "
        "criterion on each row, under item, description and points. `rubricate rubric` makes a "
        "rubric from a file of answers."
    )


def is_rubric_file(path: Path, encoding: str | None = None) -> bool:
    """Whether `path` holds a rubric, rather than answers."""
    if path.suffix.lower() not in _TABLE_SUFFIXES or path.is_dir():
        return path.suffix.lower() in YAML_SUFFIXES
    header = stream_table(path, is_rubric_column, encoding).header
    return is_canvas_rubric(header) or is_rubric_header(header)


def write_rubric_fields(path: Path, fields: dict[str, Any]) -> None:
    fields = _convert_whole_numbers(fields)
    if path.suffix.lower() in _TABLE_SUFFIXES:
        write_table(build_rubric_rows(fields), path)
    else:
        write_yaml(path, fields)


def _convert_whole_numbers(value: Any) -> Any:
    """Write 5.0 points as 5."""
    if isinstance(value, dict):
        return {key: _convert_whole_numbers(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_convert_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
