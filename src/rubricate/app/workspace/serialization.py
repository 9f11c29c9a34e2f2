"""The stored form of answers, source tables, grades and embeddings in `workspace.sqlite`."""

import json

import numpy as np
from pydantic import TypeAdapter

from rubricate.platform.answers import Answer
from rubricate.platform.io.tables import LoadedTable, Row
from rubricate.platform.results.feedback import Finding
from rubricate.platform.results.grades import Grade

# `Answer` attribute -> stored JSON key. The keys are part of the workspace format.
ANSWER_KEYS = {
    "id": "id",
    "text": "text",
    "item": "item",
    "marks": "marks",
    "question": "question",
    "reference": "reference",
    "origin": "origin",
    "codes": "codes",
    "traits": "traits",
    "max_points": "max_points",
    "other_points": "other_points",
    "other_max_points": "other_max_points",
    "unread": "unread",
    "is_numbered": "is_numbered",
    "identifiers": "identifiers",
}

# A grade's field names are documented output keys, so they need no mapping.
_GRADE_ADAPTER = TypeAdapter(Grade)
_FINDINGS_ADAPTER = TypeAdapter(tuple[Finding, ...])


def serialize_answer(answer: Answer) -> str:
    return json.dumps({key: getattr(answer, name) for name, key in ANSWER_KEYS.items()})


def deserialize_answer(data: str) -> Answer:
    """Parse a stored answer. An absent key takes the field's default."""
    record = json.loads(data)
    values = {name: record[key] for name, key in ANSWER_KEYS.items() if key in record}
    values["identifiers"] = tuple(values.get("identifiers", ()))
    return Answer(**values)


def serialize_table(table: LoadedTable) -> str:
    rows = [[row.number, row.cells, row.file] for row in table.rows]
    return json.dumps(
        {"source": table.source, "header": table.header, "rows": rows, "row_unit": table.row_unit}
    )


def deserialize_table(data: str) -> LoadedTable:
    record = json.loads(data)
    rows = [Row(*row) for row in record["rows"]]
    return LoadedTable(record["source"], record["header"], rows, row_unit=record["row_unit"])


def serialize_grade(grade: Grade) -> bytes:
    return _GRADE_ADAPTER.dump_json(grade)


def deserialize_grade(data: str | bytes) -> Grade:
    return _GRADE_ADAPTER.validate_json(data)


def serialize_findings(findings: tuple[Finding, ...]) -> bytes:
    return _FINDINGS_ADAPTER.dump_json(findings)


def deserialize_findings(data: bytes) -> tuple[Finding, ...]:
    return _FINDINGS_ADAPTER.validate_json(data)


def serialize_embedding(embedding: np.ndarray) -> bytes:
    return embedding.astype(np.float16).tobytes()


def deserialize_embedding(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.float16).astype(np.float32)
