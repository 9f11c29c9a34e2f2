"""A rubric as a spreadsheet, with a criterion on each row."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rubricate.platform.errors import RubricError, format_list
from rubricate.platform.io.cell_escaping import unescape_cell
from rubricate.platform.io.column_names import (
    ATTEMPT_PATTERN,
    MAX_POINTS_PATTERN,
    ROLE_PATTERNS,
    find_columns,
)
from rubricate.platform.io.tables import (
    Row,
    Table,
    is_unlabeled,
    normalize_column_name,
    parse_boolean,
)
from rubricate.platform.labels import parse_points_text
from rubricate.platform.rubric_parts import split_examples
from rubricate.platform.text.words import FUNCTION_WORDS

logger = logging.getLogger("rubricate")

MAX_RUBRIC_ROWS = 10_000
MAX_ID_WORD_COUNT = 3

# By field, in the order in which they are written: the normalized column names.
COLUMN_PATTERNS = {
    "item": "item(id|no|number)?|q(uestion)?(id|number|num|no)|q|number|no|problem|task",
    "question": "(question|prompt)(text|wording)?",
    "reference": "(reference|model|sample|correct|expected|ideal)(answers?|solution)"
    "|references?|solution|answer(key)?",
    "max_points": f"{MAX_POINTS_PATTERN}|max(imum)?|(question)?total(points|marks)?",
    "continuous": "continuous",
    "type": "type|kind",
    "id": "(criteri(on|a))?(id|code)",
    "name": "(criteri(on|a)|rubricitem|keypoint|markingpoint|markscheme)s?(name)?|name|title",
    "description": "(criteri(on|a))?(description|descriptor)s?",
    "points": "(criteri(on|a))?(points?|pts|marks?|score|weight|value)(value|worth|awarded)?",
    "examples": "examples?",
    "hint": "hints?|feedback",
    "level": "level|label",
    "wrong": "wrong",
    "missing": "missing",
}
_STUDENT_PATTERN = "|".join(
    [*ROLE_PATTERNS["id"][1:5], "student(name)?|email.*|username|(first|last)name"]
)
_STUDENT_TEXT_PATTERN = "text|response|essay|student(text|answer|response)"
_QUESTION_NUMBER_PATTERN = re.compile(r"(?i)(q|question|item|problem)? ?\d+[\w.()]{0,6}")
_TOTAL_PATTERN = re.compile(r"(?i)(grand |sub-?)?total( points| marks)?:?")
# The value of the `type` column -> the list that the row belongs to.
LISTS_BY_TYPE = {
    "criterion": "criteria",
    "criteria": "criteria",
    "misconception": "misconceptions",
    "deduction": "misconceptions",
    "penalty": "misconceptions",
    "level": "levels",
    "subgrade": "levels",
    "comment": "comments",
}
_ITEM_FIELDS = {"item", "question", "reference"}


def is_rubric_column(column_name: str) -> bool:
    return _get_field(column_name) is not None


def _get_field(column_name: str) -> str | None:
    name = normalize_column_name(column_name[:100].replace("#", "number"))
    return next((f for f, pattern in COLUMN_PATTERNS.items() if re.fullmatch(pattern, name)), None)


def is_rubric_header(header: Sequence[str]) -> bool:
    """Whether the rows are criteria or questions, rather than students' answers."""
    if find_columns(header, f"{_STUDENT_PATTERN}|{_STUDENT_TEXT_PATTERN}|{ATTEMPT_PATTERN}"):
        return False
    fields = set(map(_get_field, header))
    if "description" in fields or ("name" in fields and not find_columns(header, "name")):
        return True
    # Without criteria, a name is a student's, and so is an id beside an answer.
    if "name" in fields or ("id" in fields and find_columns(header, "answer")):
        return False
    return bool(fields & {"item", "question"} and fields & {"reference", "max_points", "points"})


def iter_rubric_rows(table: Table) -> Iterator[Row]:
    """Yield the rows with their cells stripped. Raises `RubricError` for none, or too many."""
    row_count = 0
    for row_count, row in enumerate(table.rows, 1):
        if row_count > MAX_RUBRIC_ROWS:
            raise RubricError(
                f"{table.source} has over {MAX_RUBRIC_ROWS:,} rows, which is too many for a "
                "rubric. Check that it is the right file."
            )
        cells = [unescape_cell(cell) for cell in row.cells]
        if cells != table.header:
            yield row._replace(cells=cells)
    if not row_count:
        raise RubricError(f"{table.source} has a header but no criteria. Add rows below it.")


def parse_points_cell(table: Table, row: Row, index: int | None) -> float | None:
    if index is None or is_unlabeled(cell := row.cells[index]):
        return None
    if (points := parse_points_text(cell)) is None:
        raise RubricError(
            f"{table.format_location(row)}: {cell[:60]!r} under {table.header[index]!r} is not a "
            "number. Write one such as 2.5, or -1 for a deduction."
        )
    return float(points)


def add_missing_ids(concepts: Sequence[dict[str, Any]]) -> None:
    """Give each concept without an id a distinct one, from its `name` or else its description."""
    counts = Counter(concept.get("id") for concept in concepts)
    for concept in concepts:
        words = re.findall(r"[^\W_]+", (concept.pop("name", "") or concept["description"]).lower())
        if not concept.get("id"):
            content_words = [word for word in words if word not in FUNCTION_WORDS] or words
            candidate = stem = "_".join(content_words[:MAX_ID_WORD_COUNT])[:40] or "criterion"
            while counts[candidate]:
                counts[stem] += 1
                candidate = f"{stem}_{counts[stem]}"
            concept["id"], counts[candidate] = candidate, 1


def parse_rubric_table(table: Table) -> dict[str, Any]:
    """Return the fields of a rubric. A row without an item belongs to that of the row above."""
    indices = _assign_columns(table)
    rows = list(iter_rubric_rows(table))
    if "item" not in indices and "question" in indices:
        questions = {row.cells[indices["question"]] for row in rows} - {""}
        # As in a file of answers, distinct questions are distinct items.
        if len(questions) > 1:
            indices["item"] = indices["question"]
        if all(map(_QUESTION_NUMBER_PATTERN.fullmatch, questions)):
            del indices["question"]
    rubrics: dict[str, dict[str, Any]] = {"": {}}
    item = ""
    for row in rows:
        cells = dict.fromkeys(COLUMN_PATTERNS, "") | {f: row.cells[i] for f, i in indices.items()}
        if _is_total_row(cells):
            continue
        item = cells["item"] or item
        numbers = {
            f: parse_points_cell(table, row, indices.get(f)) for f in ("points", "max_points")
        }
        try:
            _add_row(rubrics.setdefault(item, {}), cells | numbers)
        except RubricError as error:
            raise RubricError(f"{table.format_location(row)}: {error}") from error
    for fields in rubrics.values():
        add_missing_ids([*fields.get("criteria", ()), *fields.get("misconceptions", ())])
    return rubrics.pop("") | {"items": rubrics}


def _assign_columns(table: Table) -> dict[str, int]:
    indices: dict[str, int] = {}
    unused_names = []
    for index, name in enumerate(table.header):
        if (field := _get_field(name)) is None:
            unused_names += [repr(name)] if name else []
        elif indices.setdefault(field, index) != index:
            raise RubricError(
                f"The columns {table.header[indices[field]]!r} and {name!r} of {table.source} "
                f"could both hold the {field}. Rename or remove one."
            )
    if unused_names:
        logger.warning(f"{table.source}: did not use the columns {format_list(unused_names)}.")
    if "points" not in indices and "max_points" in indices and not indices.keys() & _ITEM_FIELDS:
        # Beside criteria alone, `Max points` is each criterion's.
        indices["points"] = indices.pop("max_points")
    return indices


def _is_total_row(cells: Mapping[str, str]) -> bool:
    texts = [cells[field] for field in ("item", "question", "reference", "name", "description")]
    return not (cells["type"] or cells["id"]) and any(map(_TOTAL_PATTERN.fullmatch, texts))


def _add_row(fields: dict[str, Any], cells: dict[str, Any]) -> None:
    has_entry = any(cells[field] for field in ("id", "name", "description", "examples", "hint"))
    if not has_entry and cells["max_points"] is None:
        # A row with a question and points, but no criterion, gives the question's maximum.
        cells["max_points"] = cells["points"]
    for field in ("question", "max_points"):
        if (
            cells[field] not in ("", None)
            and fields.setdefault(field, cells[field]) != cells[field]
        ):
            raise RubricError(
                f"{field} is {str(cells[field])[:60]!r}, but {str(fields[field])[:60]!r} in an "
                "earlier row of this item. Make them equal, or name another item. Each "
                "criterion's own points go under 'points'."
            )
    if cells["reference"] and cells["reference"] not in fields.setdefault("references", []):
        fields["references"].append(cells["reference"])
    if parse_boolean(cells["continuous"]):
        fields["continuous"] = True
    if has_entry or cells["type"].casefold() == "level":
        _add_entry(fields, cells)


def _add_entry(fields: dict[str, Any], cells: Mapping[str, Any]) -> None:
    is_deduction = (cells["points"] or 0) < 0
    row_type = cells["type"].casefold() or ("deduction" if is_deduction else "criterion")
    if row_type not in LISTS_BY_TYPE:
        raise RubricError(f"unknown type {row_type[:60]!r}. Use {format_list(LISTS_BY_TYPE)}.")
    entries = fields.setdefault(LISTS_BY_TYPE[row_type], [])
    description = cells["description"] or cells["name"]
    if row_type in ("level", "subgrade"):
        if not cells["level"] or (row_type == "subgrade" and not entries):
            raise RubricError(f"the {row_type} needs a label under 'level', or a level above it.")
        if row_type == "level":
            entries.append({"label": cells["level"], "description": description, "subgrades": {}})
        else:
            entries[-1]["subgrades"][cells["level"]] = description
    elif not description:
        raise RubricError(f"the {row_type} has no description. Add one.")
    elif row_type == "comment":
        ids = {field: split_examples(cells[field]) for field in ("wrong", "missing")}
        entries.append({"text": description, "label": cells["level"], **ids})
    else:
        label_field = "level" if LISTS_BY_TYPE[row_type] == "criteria" else "label"
        entries.append(
            {field: cells[field] for field in ("id", "name", "hint", "points")}
            | {"description": description, "examples": split_examples(cells["examples"])}
            | {label_field: cells["level"]}
        )
