"""The content of the marking card: one answer with its evidence, suggestion and choices."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rubricate.app.workspace import refitting
from rubricate.app.workspace.entries import Entry
from rubricate.app.workspace.marking import MarkingState, format_mark
from rubricate.app.workspace.project import Project
from rubricate.platform.point_scales import format_points
from rubricate.platform.results.feedback import Finding
from rubricate.platform.rubric import Rubric

MAX_SIMILAR_COUNT = 200
# A longer scale, such as an essay's 10 to 60, is marked by typing.
MAX_LISTED_LEVEL_COUNT = 12

type Card = dict[str, Any]
"""JSON for marking_card.js."""


def build_card(state: MarkingState, index: int, *, is_blind: bool = False) -> Card:
    """Describe the answer at `index`. If `is_blind`, nothing from the grader is included."""
    project, rubric = state.project, state.rubrics[state.items[index]]
    answer, entry = project.answers[index], None if is_blind else state.entries.get(index)
    findings = {finding.id: finding for finding in _get_findings(project, entry)} if entry else {}
    conflicts = [c for c in entry.grade.conflicts if c.effect != "none"] if entry else []
    concepts = [
        {
            "id": concept.id,
            "description": concept.description,
            "points": rubric.concept_points.get(concept.id),
            "isMisconception": concept in rubric.misconceptions,
            "quote": findings[concept.id].quote if concept.id in findings else "",
            "isDenied": concept.id in findings and findings[concept.id].denied,
        }
        for concept in rubric.concepts
    ]
    spans = [(conflict.start, conflict.end, "conflict") for conflict in conflicts]
    spans += [(f.start, f.end, f.kind) for f in findings.values() if f.met]
    similar = {} if is_blind else state.find_similar(index)
    has_level_list = not rubric.has_point_scale and len(rubric.levels) <= MAX_LISTED_LEVEL_COUNT
    return {
        "index": index,
        "student": answer.id,
        "segments": _split_segments(answer.text, spans) if not answer.is_blank else [],
        "warnings": [
            *([f"Not shown here: {answer.unread}"] if answer.unread else []),
            *(conflict.description for conflict in conflicts),
        ],
        "maxPoints": rubric.max_points if rubric.has_point_scale else None,
        "concepts": concepts,
        "levels": list(rubric.described_labels.items()) if has_level_list else [],
        "suggestion": _build_suggestion(project, entry, rubric) if entry else None,
        "saved": _get_saved_mark(state, index),
        "similar": [
            {
                "index": other,
                "student": project.answers[other].id,
                "text": project.answers[other].text,
                "isIdentical": is_identical,
            }
            for other, is_identical in list(similar.items())[:MAX_SIMILAR_COUNT]
        ],
    }


def _get_findings(project: Project, entry: Entry) -> Sequence[Finding]:
    item = entry.grade.item
    trained, current = project.trained_rubrics[item], project.item_rubrics[item]
    if entry.findings is not None and _has_same_concepts(trained, current):
        return entry.findings
    if refitting.is_training(project):
        return ()
    with project.lock:
        return project.grader.criteria([entry.answer], rubric=project.rubric_override)[0]


def _has_same_concepts(first: Rubric, second: Rubric) -> bool:
    return (first.concepts, first.references) == (second.concepts, second.references)


def _split_segments(text: str, spans: Sequence[tuple[int, int, str]]) -> list[tuple[str, str]]:
    """Split `text` into pieces, each with the kind of the first span that covers it, or ""."""
    offsets = sorted({0, len(text), *(offset for span in spans for offset in span[:2])})
    return [
        (text[start:end], next((kind for low, high, kind in spans if low <= start < high), ""))
        for start, end in pairwise(offsets)
    ]


def _build_suggestion(project: Project, entry: Entry, rubric: Rubric) -> dict[str, Any] | None:
    grade, item = entry.grade, entry.grade.item
    # The grader has fitted a training answer's mark, so repeating it would be no second opinion.
    if entry.human_label is not None:
        return None
    if not _has_same_concepts(project.trained_rubrics[item], project.item_rubrics[item]):
        credits = None
    else:
        parts = [part for part in grade.breakdown if part.id and part.max_points]
        credits = {part.id: part.points / part.max_points for part in parts} or None
    if rubric.has_point_scale and grade.interval:
        certainty = "likely {} to {}".format(*map(format_points, grade.interval))
    else:
        certainty = f"{grade.confidence:.0%} sure"
    return {
        "label": grade.label,
        "credits": credits,
        "text": format_mark(grade.label, rubric),
        "certainty": certainty,
        "reason": grade.review_reason if grade.review else "",
    }


def _get_saved_mark(state: MarkingState, index: int) -> dict[str, Any] | None:
    if index not in state.labels:
        return None
    ticks = state.project.annotations.get_ticks().get(index)
    return {"label": state.labels[index], "credits": ticks and dict(ticks.credits)}
