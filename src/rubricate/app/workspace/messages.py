"""Feedback messages: drafting, the teacher's edits and approval, and comments from the bank."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from rubricate.app.workspace.annotations import FeedbackMessage
from rubricate.app.workspace.project import Project, combine_rubrics
from rubricate.feedback import comments
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.progress import Progress
from rubricate.platform.results.feedback import Feedback, Purpose
from rubricate.platform.rubric import Comment

PURPOSE_KEY = "feedback/purpose"

_PARAGRAPH_BREAK = "\n\n"

type DraftKey = tuple[int, str, bool]
"""An answer's index, its signature, and whether a person gave its label."""


class SavedMessage(NamedTuple):
    text: str
    is_approved: bool
    is_edited: bool
    """False for a draft, with or without comments from the bank."""
    outdated_label: str | None
    """The label that it was written for, if the answer now has another."""


def get_purpose(project: Project) -> Purpose:
    """Return the teacher's choice, or else "exam" if the marks are points."""
    has_points = any(rubric.has_point_scale for rubric in project.item_rubrics.values())
    return project.state.get_value(PURPOSE_KEY, "exam" if has_points else "practice")


def check_scales(project: Project) -> None:
    """Raise `InputError` if an item's scale has changed since the answers were graded."""
    if items := project.rescaled_items:
        subject = f"The scale of {format_list(items)}" if any(items) else "The scale"
        raise InputError(
            f"{subject} has changed, so the grader's marks are out of date. "
            "Train again on the Rubric page, or wait for the training in progress."
        )


def compute_signatures(project: Project) -> list[str]:
    """Return, for each answer, the facts that its draft states. A draft lapses if they change."""
    ticks = {index: ticks.to_json() for index, ticks in project.annotations.get_ticks().items()}
    purpose = get_purpose(project)
    scales = {
        item: json.dumps([purpose, rubric.top_points, rubric.concept_points])
        for item, rubric in project.marking_rubrics.items()
    }
    return [
        f"{entry.final_label} {ticks.get(entry.index, '-')} {scales[entry.grade.item]}"
        for entry in project.get_entries()
    ]


def _get_draft_cache(project: Project) -> dict[DraftKey, Feedback]:
    check_scales(project)
    return project.get_cached("drafts", (project.revision, project.rubric.without_comments()), dict)


def _get_draft_keys(project: Project, indices: Iterable[int]) -> dict[int, DraftKey]:
    signatures, labels = compute_signatures(project), project.get_human_labels()
    return {index: (index, signatures[index], index in labels) for index in indices}


def has_drafts(project: Project, indices: Iterable[int]) -> bool:
    """Return whether `get_drafts` would return at once."""
    cache = _get_draft_cache(project)
    return all(key in cache for key in _get_draft_keys(project, indices).values())


def get_drafts(
    project: Project, indices: Iterable[int], progress: Progress | None = None
) -> dict[int, Feedback]:
    """Return a draft for each answer's final label and ticks. Drafts are cached in memory."""
    cache, keys = _get_draft_cache(project), _get_draft_keys(project, indices)
    if missing := [index for index, key in keys.items() if key not in cache]:
        answers, labels = project.get_answers_with_labels(), project.get_human_labels()
        drafts = project.grader.feedback(
            [answers[index] for index in missing],
            rubric=project.rubric_override,
            labels=[labels.get(index) for index in missing],
            purpose=get_purpose(project),
            progress=progress,
        )
        cache.update(zip(map(keys.__getitem__, missing), drafts, strict=True))
    return {index: cache[key] for index, key in keys.items()}


def get_saved_messages(project: Project) -> dict[int, SavedMessage]:
    """Return the saved messages by answer index.

    After a change of mark, an unedited draft is omitted, and an edited message is not approved.
    """
    entries, signatures = project.get_entries(), compute_signatures(project)
    draft_signatures, messages = project.annotations.get_draft_signatures(), {}
    for index, message in project.annotations.get_messages().items():
        is_edited = draft_signatures.get(index) is None
        if is_edited or draft_signatures[index] == signatures[index]:
            is_current = message.label == entries[index].final_label
            is_approved = message.approved and is_current and bool(message.text.strip())
            outdated_label = None if is_current else message.label
            messages[index] = SavedMessage(message.text, is_approved, is_edited, outdated_label)
    return messages


def get_approved_messages(project: Project) -> dict[int, str]:
    messages = get_saved_messages(project)
    return {index: message.text for index, message in messages.items() if message.is_approved}


def save_edit(project: Project, index: int, text: str, label: str) -> None:
    """Store the teacher's own text, written for `label`, as not approved."""
    project.annotations.save_message(index, FeedbackMessage(text, label, approved=False))


def approve_message(project: Project, index: int, text: str, label: str) -> None:
    """Approve `text` for the mark `label`, which the teacher was shown.

    Raises:
        InputError: If `text` is empty.
    """
    if not text.strip():
        raise InputError("The feedback is empty. Write some, or press Redraft.")
    saved = get_saved_messages(project).get(index)
    is_draft = (
        not saved.is_edited and saved.text == text
        if saved
        else get_drafts(project, [index])[index].message == text
    )
    signature = compute_signatures(project)[index] if is_draft else None
    project.annotations.save_message(index, FeedbackMessage(text, label, approved=True), signature)


def approve_unflagged_drafts(project: Project, progress: Progress | None = None) -> int:
    """Approve every unedited draft that has no review flag, and return their number."""
    entries, signatures = project.get_entries(), compute_signatures(project)
    drafts = get_drafts(project, range(len(entries)), progress)
    # Read after drafting, because the teacher may have edited messages meanwhile.
    saved_messages, approved_count = get_saved_messages(project), 0
    for index, draft in drafts.items():
        saved = saved_messages.get(index, SavedMessage(draft.message, False, False, None))
        if saved.text.strip() and not (draft.review or saved.is_edited or saved.is_approved):
            message = FeedbackMessage(saved.text, entries[index].final_label, approved=True)
            project.annotations.save_message(index, message, signatures[index])
            approved_count += 1
    return approved_count


def add_comment(project: Project, draft: Feedback, text: str) -> Comment:
    """Add `text` to the bank, for answers with the diagnosis of `draft`."""
    project.set_rubric(comments.add_comment(project.rubric, draft, text))
    return comments.build_comment(draft, text)


def find_comments(project: Project, draft: Feedback) -> tuple[str, ...]:
    return comments.find_comments(project.item_rubrics[draft.item], draft)


def find_applicable(comment: Comment, item: str, drafts: Mapping[int, Feedback]) -> list[int]:
    return [
        index
        for index, draft in drafts.items()
        if draft.item == item and comments.is_applicable(comment, draft)
    ]


def append_comment(project: Project, indices: Collection[int], text: str) -> None:
    """Add `text` as a last paragraph to the messages that do not have it."""
    saved_messages, drafts = get_saved_messages(project), get_drafts(project, indices)
    texts = {
        i: saved_messages[i].text if i in saved_messages else drafts[i].message for i in indices
    }
    pending = {index: old for index, old in texts.items() if not has_comment(old, text)}
    _rewrite_messages(project, {i: old + _PARAGRAPH_BREAK + text for i, old in pending.items()})


def has_comment(message: str, text: str) -> bool:
    return f"{_PARAGRAPH_BREAK}{text}{_PARAGRAPH_BREAK}" in message + _PARAGRAPH_BREAK


def replace_comment(project: Project, item: str, old_text: str, new_text: str) -> None:
    """Change a comment in the bank and in the item's messages. An empty `new_text` deletes it."""
    new_text, rubrics = new_text.strip(), project.item_rubrics
    bank: Sequence[Comment] = [
        comment.model_copy(update={"text": new_text}) if comment.text == old_text else comment
        for comment in rubrics[item].comments
        if new_text or comment.text != old_text
    ]
    project.set_rubric(combine_rubrics(rubrics | {item: rubrics[item].with_changes(comments=bank)}))
    old_part = f"{_PARAGRAPH_BREAK}{old_text}{_PARAGRAPH_BREAK}"
    new_part = f"{_PARAGRAPH_BREAK}{new_text}{_PARAGRAPH_BREAK}" if new_text else _PARAGRAPH_BREAK
    items = project.answer_items
    _rewrite_messages(
        project,
        {
            index: (message.text + _PARAGRAPH_BREAK).replace(old_part, new_part).strip()
            for index, message in get_saved_messages(project).items()
            if items[index] == item and has_comment(message.text, old_text)
        },
    )


def _rewrite_messages(project: Project, texts: Mapping[int, str]) -> None:
    """Replace messages' texts, and keep whether each is approved, edited or outdated."""
    saved_messages, signatures = get_saved_messages(project), compute_signatures(project)
    entries = project.get_entries()
    for index, text in texts.items():
        saved = saved_messages.get(index, SavedMessage("", False, False, None))
        label = saved.outdated_label or entries[index].final_label
        project.annotations.save_message(
            index,
            FeedbackMessage(text, label, saved.is_approved),
            None if saved.is_edited else signatures[index],
        )
