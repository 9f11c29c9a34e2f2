"""Converting a rubric's fields to the rows of a spreadsheet."""

from collections.abc import Mapping
from typing import Any

from rubricate.platform.io.rubric_tables import COLUMN_PATTERNS, LISTS_BY_TYPE
from rubricate.platform.rubric_parts import join_examples

# The other columns are written only if some row has a value.
_EDITABLE_COLUMNS = {
    *("question", "reference", "max_points"),
    *("type", "id", "description", "points", "examples", "hint"),
}


def build_rubric_rows(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the rows that `parse_rubric_table` converts to `fields`."""
    rows = _build_item_rows(fields)
    for item, item_fields in fields.get("items", {}).items():
        rows += [{"item": item} | row for row in _build_item_rows(item_fields) or [{}]]
    used_columns = {column for row in rows for column, value in row.items() if value}
    used_columns |= _EDITABLE_COLUMNS
    columns = [column for column in COLUMN_PATTERNS if column in used_columns]
    return [{column: row.get(column) for column in columns} for row in rows or [{}]]


def _build_item_rows(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a row for each entry. The first rows also hold the question and the references."""
    rows: list[dict[str, Any]] = []
    for level in fields.get("levels", ()):
        rows.append({"type": "level", **level, "level": level["label"]})
        rows += [
            {"type": "subgrade", "level": name, "description": description}
            for name, description in level.get("subgrades", {}).items()
        ]
    for row_type in ("criterion", "misconception", "comment"):
        for entry in fields.get(LISTS_BY_TYPE[row_type], ()):
            lists = {key: join_examples(v) for key, v in entry.items() if isinstance(v, list)}
            aliases = {"level": entry.get("label"), "description": entry.get("text")}
            rows.append({"type": row_type, **aliases, **entry, **lists})
    shared = {f: fields[f] for f in ("question", "max_points", "continuous") if f in fields}
    references = fields.get("references", ())
    rows += [{} for _ in range(max(len(references), bool(shared)) - len(rows))]
    for row, reference in zip(rows, references, strict=False):
        row["reference"] = reference
    return [rows[0] | shared, *rows[1:]] if rows else []
