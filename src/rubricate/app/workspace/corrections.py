"""Corrections to concept matches, which follow a concept's description and not its id.

The `corrections` table refers to a concept by a key. The project's state maps each item's keys to
the id and description that the concept had when it was corrected.
"""

from collections.abc import Mapping
from itertools import chain, count
from typing import NamedTuple

from rubricate.app.workspace.project import Project
from rubricate.platform.rubric import Criterion, Misconception, Rubric

type Concept = Criterion | Misconception

_STATE_PREFIX = "audit/concepts/"


class Correction(NamedTuple):
    answer_index: int
    key: str
    met: bool
    description: str
    """The concept's description when the correction was made."""
    concept: Concept | None
    """The current concept with that description, or None if the correction has lapsed."""
    successor: Concept | None
    """The current concept with the same id, whatever its description."""


def _normalize_description(description: str) -> str:
    return " ".join(description.casefold().split()).rstrip(".")


def _find_by_id(rubric: Rubric, concept_id: str) -> Concept | None:
    return next((concept for concept in rubric.concepts if concept.id == concept_id), None)


def _find_by_description(rubric: Rubric, description: str) -> Concept | None:
    normalized = _normalize_description(description)
    matches = (c for c in rubric.concepts if _normalize_description(c.description) == normalized)
    return next(matches, None)


def _read_definitions(project: Project, item: str) -> dict[str, list[str]]:
    """Return the id and the description of each of `item`'s concept keys."""
    return project.state.get_value(_STATE_PREFIX + item, {})


def _register_concept(project: Project, item: str, concept: Concept) -> str:
    """Return the key of `concept`'s description, adding one if there is none."""
    definitions = _read_definitions(project, item)
    normalized = _normalize_description(concept.description)
    keys = chain(
        (
            key
            for key, (_, text) in definitions.items()
            if _normalize_description(text) == normalized
        ),
        (key for number in count() if (key := concept.id + "'" * number) not in definitions),
    )
    key = next(keys)
    definitions[key] = [concept.id, concept.description]
    project.state.set_value(_STATE_PREFIX + item, definitions)
    return key


def list_corrections(project: Project) -> list[Correction]:
    """Return every correction, lapsed ones included, in order of answer index."""
    entries, corrections = project.get_entries(), []
    rubrics = project.marking_rubrics
    definitions_by_item = {item: _read_definitions(project, item) for item in rubrics}
    for (index, key), met in sorted(project.annotations.get_corrections().items()):
        item = entries[index].grade.item
        rubric, definitions = rubrics[item], definitions_by_item[item]
        if key not in definitions:
            # A format 1 workspace stored only the id.
            original = _find_by_id(project.grader.rubrics[item], key) or _find_by_id(rubric, key)
            definitions[key] = [key, original.description if original else key]
            project.state.set_value(_STATE_PREFIX + item, definitions)
        concept_id, description = definitions[key]
        concept, successor = (
            _find_by_description(rubric, description),
            _find_by_id(rubric, concept_id),
        )
        corrections.append(Correction(index, key, met, description, concept, successor))
    return corrections


def get_active_corrections(project: Project) -> Mapping[tuple[int, str], bool]:
    """Return the `corrections` argument of `audit`, keyed by the concepts' current ids."""
    return {
        (correction.answer_index, correction.concept.id): correction.met
        for correction in list_corrections(project)
        if correction.concept
    }


def save_correction(project: Project, answer_index: int, concept: Concept, met: bool) -> None:
    """Record whether the answer at `answer_index` states `concept`."""
    item = project.get_entries()[answer_index].grade.item
    with project.lock:
        key = _register_concept(project, item, concept)
    project.annotations.save_correction(answer_index, key, met)


def delete_correction(project: Project, correction: Correction) -> None:
    project.annotations.delete_correction(correction.answer_index, correction.key)


def transfer_correction(project: Project, correction: Correction, concept: Concept) -> None:
    """Apply a lapsed correction to `concept`, such as after a spelling fix."""
    save_correction(project, correction.answer_index, concept, correction.met)
    delete_correction(project, correction)
