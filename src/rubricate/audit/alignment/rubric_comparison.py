"""Comparison of two versions of a rubric on the same labeled answers."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from rubricate.audit.alignment.dataset import AuditDataset, ConceptOccurrences
from rubricate.audit.records import Record, Tables
from rubricate.platform.rubric import ParsedLabel, Rubric


def compare_rubric_versions(
    old_dataset: AuditDataset,
    new_dataset: AuditDataset,
    old_assessments: Mapping[str, Record],
    new_assessments: Mapping[str, Record],
) -> Tables:
    """Build the `changes` and `stale` tables. The two datasets must have the same rows."""
    old_concepts, new_concepts = (
        {concept.id: concept for concept in dataset.concepts}
        for dataset in (old_dataset, new_dataset)
    )
    changes = [
        {"id": id}
        | _compare_matches(new_dataset, old_concepts.get(id), new_concepts.get(id))
        | {
            f"{key}_{suffix}": assessments.get(id, {}).get(key)
            for suffix, assessments in (("before", old_assessments), ("after", new_assessments))
            for key in ("verdict", "count", "rater_effect")
        }
        for id in new_concepts | old_concepts
    ]
    return {"changes": changes, "stale": _find_stale_ratings(old_dataset, new_dataset)}


def _classify_change(old: ConceptOccurrences | None, new: ConceptOccurrences | None) -> str:
    if not (old and new):
        return "added" if new else "removed"
    if old.definition == new.definition:
        return "unchanged"
    if old.definition.model_copy(update={"points": new.definition.points}) == new.definition:
        return "points only"
    with_new_hint = old.definition.model_copy(update={"hint": new.definition.hint})
    return "hint only" if with_new_hint == new.definition else "reworded"


def _compare_matches(
    new_dataset: AuditDataset,
    old: ConceptOccurrences | None,
    new: ConceptOccurrences | None,
) -> Record:
    record: Record = {"change": _classify_change(old, new)}
    old_met, new_met = (
        concept.met if concept else np.zeros(len(new_dataset.labeled), bool)
        for concept in (old, new)
    )
    for name, concept, rows in (
        ("gained", new, np.flatnonzero(new_met & ~old_met)),
        ("lost", old, np.flatnonzero(old_met & ~new_met)),
    ):
        spans = concept.spans if concept else {}
        record[name] = new_dataset.get_answer_indices(rows)
        record[f"{name}_examples"] = new_dataset.sample_example_records(rows, spans)
    return record


def _get_label_definition(rubric: Rubric, label: ParsedLabel) -> tuple[str, str, tuple[str, ...]]:
    level = rubric.levels[label.level]
    possible_subgrades = () if label.subgrade else tuple(level.subgrades)
    return level.description, level.subgrades.get(label.subgrade or "", ""), possible_subgrades


def _find_stale_ratings(old_dataset: AuditDataset, new_dataset: AuditDataset) -> list[Record]:
    """Find the ratings whose label the new rubric removes or redefines."""
    labeled = new_dataset.labeled
    rows_by_change: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, example in enumerate(labeled.examples):
        old_rubric = old_dataset.rubrics[example.answer.item]
        new_rubric = new_dataset.rubrics[example.answer.item]
        if old_rubric.has_point_scale and new_rubric.has_point_scale:
            if old_rubric.max_points != new_rubric.max_points:
                rows_by_change[old_rubric.levels[-1].label, "rescaled"].append(row)
            continue
        for name in dict.fromkeys(map(labeled.scale.format_label, example.ratings.values())):
            old_label, new_label = old_rubric.find_label(name), new_rubric.find_label(name)
            if not old_label:
                continue
            old_definition = _get_label_definition(old_rubric, old_label)
            if not new_label:
                rows_by_change[name, "removed"].append(row)
            elif old_definition != _get_label_definition(new_rubric, new_label):
                rows_by_change[name, "redefined"].append(row)
    return [
        {
            "label": name,
            "change": change,
            "count": len(rows),
            "positions": new_dataset.get_answer_indices(rows),
        }
        for (name, change), rows in sorted(rows_by_change.items())
    ]
