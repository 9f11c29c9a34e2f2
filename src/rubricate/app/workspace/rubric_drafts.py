"""Conversion between an item's rubric and the values of its editing form, which may be invalid."""

from collections.abc import Collection
from itertools import count
from typing import Any, Literal

from rubricate.platform.errors import RubricError
from rubricate.platform.rubric import Criterion, Misconception, Rubric
from rubricate.platform.rubric_parts import join_examples, split_examples

type RubricDraft = dict[str, Any]
"""JSON: `question`, `references`, `max_points`, `levels`, and a list of rows for each kind."""
type ConceptKind = Literal["criteria", "misconceptions"]

CONCEPT_NOUNS: dict[ConceptKind, str] = {"criteria": "criterion", "misconceptions": "misconception"}
_LABEL_FIELDS = {"criteria": "level", "misconceptions": "label"}


def create_draft(rubric: Rubric) -> RubricDraft:
    level_lines = []
    for level in () if rubric.has_point_scale else rubric.levels:
        level_lines.append(_format_level_line(level.label, level.description))
        level_lines += ["  " + _format_level_line(*pair) for pair in level.subgrades.items()]
    return {
        "question": rubric.question,
        "references": _join_lines(rubric.references),
        "max_points": rubric.max_points,
        "levels": "\n".join(level_lines),
        "criteria": [_create_row(c, c.level) for c in rubric.criteria],
        "misconceptions": [_create_row(m, m.label) for m in rubric.misconceptions],
    }


def create_empty_row(kind: ConceptKind, used_ids: Collection[str]) -> dict[str, Any]:
    ids = (f"{CONCEPT_NOUNS[kind]}_{number}" for number in count(1))
    new_id = next(id for id in ids if id not in used_ids)
    return {"id": new_id, "points": None} | dict.fromkeys(
        ("description", "hint", "examples", "label"), ""
    )


def parse_draft(draft: RubricDraft, base: Rubric) -> Rubric:
    """Return `base` with the draft's values. What the form does not show is kept.

    Raises:
        RubricError: A level has no label, a concept has no description, or the result is invalid.
    """
    levels = _parse_levels(draft["levels"])
    rubric = Rubric(comments=base.comments).with_changes(
        question=draft["question"],
        references=_split_references(draft["references"], base.references),
        max_points=draft["max_points"],
        levels=levels,
        continuous=bool(levels) and base.continuous and not base.has_point_scale,
        **{kind: _parse_rows(draft[kind], kind, base) for kind in CONCEPT_NOUNS},
    )
    # A stored scale keeps its order until its labels are edited.
    return rubric if rubric.labels == base.labels else rubric.with_sorted_levels()


def _join_lines(texts: Collection[str]) -> str:
    return "\n".join(" ".join(text.split()) for text in texts)


def _split_references(text: str, originals: tuple[str, ...]) -> list[str]:
    """Return a reference per line. An unedited one keeps the line breaks that the form hides."""
    originals_by_line = {_join_lines([original]): original for original in originals}
    return [originals_by_line.get(line, line) for line in text.splitlines() if line.strip()]


def _format_level_line(label: str, description: str) -> str:
    return f"{label}: {' '.join(description.split())}".removesuffix(": ")


def _parse_levels(text: str) -> list[dict[str, Any]]:
    levels: list[dict[str, Any]] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        label, _, description = (part.strip() for part in line.partition(":"))
        if not label and description:
            raise RubricError(f"Line {line_number} of the levels has no label before its colon.")
        if label and line[0].isspace() and levels:
            levels[-1]["subgrades"][label.removeprefix(levels[-1]["label"]) or label] = description
        elif label:
            levels.append({"label": label, "description": description, "subgrades": {}})
    return levels


def _create_row(concept: Criterion | Misconception, label: str | None) -> dict[str, Any]:
    return {
        "id": concept.id,
        "description": concept.description,
        "points": None if concept.points is None else abs(concept.points),
        "hint": concept.hint,
        "examples": "\n".join(join_examples([example]) for example in concept.examples),
        "label": label or "",
    }


def _parse_rows(rows: list[dict[str, Any]], kind: ConceptKind, base: Rubric) -> list[Any]:
    base_fields = {concept.id: concept.model_dump() for concept in getattr(base, kind)}
    concepts = []
    for row_number, row in enumerate(rows, 1):
        if not row["description"].strip():
            # A new row may be left empty. An existing one is deleted only by its button.
            if row["id"] in base_fields or any(row[name] for name in row.keys() - {"id"}):
                raise RubricError(
                    f"{CONCEPT_NOUNS[kind].capitalize()} {row_number} has no description. "
                    "Write one, or remove it."
                )
            continue
        fields = base_fields.get(row["id"], {}) | {"examples": split_examples(row["examples"])}
        fields |= {name: row[name] for name in ("id", "description", "points", "hint")}
        concepts.append(fields | {_LABEL_FIELDS[kind]: row["label"].strip()})
    return concepts
