"""Editing a project's rubric. A valid edit applies at once, and an invalid one is kept as typed."""

from typing import Any

from rubricate.app.workspace.project import Project, combine_rubrics
from rubricate.app.workspace.rubric_drafts import (
    CONCEPT_NOUNS,
    ConceptKind,
    RubricDraft,
    create_draft,
    create_empty_row,
    parse_draft,
)
from rubricate.platform.errors import RubricateError, RubricError, format_count, format_list
from rubricate.platform.rubric import Rubric

MAX_UNDO_DEPTH = 30

_DRAFT_PREFIX = "rubric/draft/"
_HISTORY_KEY = "rubric/history"


def get_draft(project: Project, item: str) -> tuple[RubricDraft, str]:
    """Return the form's values for `item`, and why they could not be applied, or ""."""
    record = project.state.get_value(_DRAFT_PREFIX + item, {})
    draft = record.get("draft") or create_draft(project.item_rubrics[item])
    # Once key points have ticks, they must not change with the reference's wording.
    if not draft["criteria"] and not project.item_rubrics[item].criteria:
        items = project.answer_items
        if any(items[index] == item for index in project.annotations.get_ticks()):
            draft["criteria"] = create_draft(project.marking_rubrics[item])["criteria"]
    return draft, record.get("error", "")


def get_draft_errors(project: Project) -> dict[str, str]:
    """Return the error of each item whose form could not be applied."""
    records = project.state.get_values(_DRAFT_PREFIX)
    return {item: record["error"] for item, record in records.items() if record["error"]}


def save_draft(project: Project, item: str, draft: RubricDraft) -> str:
    """Store `draft`, and apply it if it is valid. Return a notice of changed marks, or ""."""
    notice = error_message = ""
    try:
        rubric = parse_draft(draft, project.item_rubrics[item])
        if rubric != project.item_rubrics[item]:
            notice = _apply_rubric(project, combine_rubrics(project.item_rubrics | {item: rubric}))
    except RubricateError as error:
        error_message = str(error)
    project.state.set_value(_DRAFT_PREFIX + item, {"draft": draft, "error": error_message})
    return notice


def create_row(project: Project, draft: RubricDraft, kind: ConceptKind) -> dict[str, Any]:
    """Return an empty row with an id that no row has, and that no mark has a tick for."""
    used_ids = {row["id"] for other_kind in CONCEPT_NOUNS for row in draft[other_kind]}
    for action in project.annotations.get_actions():
        used_ids.update(action.ticks.credits if action.ticks else ())
    return create_empty_row(kind, used_ids)


def import_rubric(project: Project, imported: Rubric, item: str) -> str:
    """Replace the rubrics of the items that `imported` names, or else that of `item`.

    Returns:
        A description of what changed.

    Raises:
        RubricError: If `imported` names only other items, or a mark is not on its scale.
    """
    current = project.item_rubrics
    if not imported.items:
        rubrics = {item: imported}
    elif len(imported.items) == len(current) == 1:
        rubrics = {item: imported.for_item(next(iter(imported.items)))}
    else:
        rubrics = {name: imported.for_item(name) for name in current if name in imported.items}
    if not rubrics:
        raise RubricError(
            f"The file's questions ({format_list(imported.items)}) are not this project's "
            f"({format_list(current)}). Rename them in the file."
        )
    for name, rubric in rubrics.items():
        comments = dict.fromkeys((*current[name].comments, *rubric.comments))
        question = rubric.question or current[name].question
        rubrics[name] = rubric.with_changes(comments=tuple(comments), question=question)
    notice = _apply_rubric(project, combine_rubrics(current | rubrics), is_replacement=True)
    for name in rubrics:
        project.state.set_value(_DRAFT_PREFIX + name, {"error": ""})
    sentences = [f"Imported the rubric of {format_count(len(rubrics), 'question')}.", notice]
    if len(current) > 1 and (unknown := [name for name in imported.items if name not in current]):
        sentences.append(f"This project has no answers to {format_list(unknown)}.")
    return " ".join(filter(None, sentences))


def share_scale(project: Project, item: str) -> str:
    """Give every item the scale of `item`. Return a notice of changed marks, or ""."""
    source = project.item_rubrics[item]
    scale = {name: getattr(source, name) for name in ("levels", "max_points", "continuous")}
    rubrics = {
        name: Rubric(**{field: getattr(rubric, field) for field in Rubric.model_fields} | scale)
        for name, rubric in project.item_rubrics.items()
    }
    notice = _apply_rubric(project, combine_rubrics(rubrics))
    project.state.delete_prefix(_DRAFT_PREFIX)
    return notice


def can_undo(project: Project) -> bool:
    return bool(project.state.get_value(_HISTORY_KEY) or get_draft_errors(project))


def undo_edit(project: Project) -> str:
    """Discard the edits that could not be applied, or else the last that was, and describe it."""
    if errors := get_draft_errors(project):
        project.state.delete_prefix(_DRAFT_PREFIX)
        return f"Discarded the edits that could not be applied{_name_items(list(errors))}."
    if not (history := project.state.get_value(_HISTORY_KEY)):
        return "There is nothing to undo."
    record, before = history.pop(), project.item_rubrics
    restored = project.resolve_rubrics(Rubric.model_validate_json(record["rubric"]))
    # The comment bank is not part of an edit.
    restored = {i: r.with_changes(comments=before[i].comments) for i, r in restored.items()}
    notice = _set_rubric(project, combine_rubrics(restored), record["is_replacement"])
    project.state.set_value(_HISTORY_KEY, history)
    project.state.delete_prefix(_DRAFT_PREFIX)
    changed_items = [item for item in before if before[item] != project.item_rubrics[item]]
    return f"Undid the last change to the rubric{_name_items(changed_items)}. {notice}".strip()


def _name_items(items: list[str]) -> str:
    return f" ({format_list(items)})" if any(items) else ""


def _apply_rubric(project: Project, rubric: Rubric, *, is_replacement: bool = False) -> str:
    record = {"rubric": project.rubric.model_dump_json(), "is_replacement": is_replacement}
    notice = _set_rubric(project, rubric, is_replacement)
    history = [*project.state.get_value(_HISTORY_KEY, []), record]
    project.state.set_value(_HISTORY_KEY, history[-MAX_UNDO_DEPTH:])
    return notice


def _set_rubric(project: Project, rubric: Rubric, is_replacement: bool) -> str:
    """Set the rubric, and describe its effect on the existing marks."""
    labels, rubrics = project.get_human_labels(), project.marking_rubrics
    project.set_rubric(rubric, is_replacement=is_replacement)
    new_labels, ticks = project.get_human_labels(), project.annotations.get_ticks()
    repointed_items = {
        item
        for item, new in project.marking_rubrics.items()
        if (new.concept_points, new.top_points)
        != (rubrics[item].concept_points, rubrics[item].top_points)
    }
    items = project.answer_items
    changed_count = sum(labels.get(index) != new_labels[index] for index in ticks)
    fixed_count = sum(index not in ticks and items[index] in repointed_items for index in labels)
    sentences = []
    if changed_count:
        sentences.append(f"Recomputed {format_count(changed_count, 'mark')} from the ticks.")
    if fixed_count:
        sentences.append(f"Left {format_count(fixed_count, 'mark')} without ticks unchanged.")
    return " ".join(sentences)
