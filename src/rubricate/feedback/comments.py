"""The comment bank: a teacher's comments, stored in the rubric under the diagnosis they address."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rubricate.platform.errors import InputError
from rubricate.platform.io.cell_escaping import unescape_cell
from rubricate.platform.io.readers import read_table
from rubricate.platform.io.tables import normalize_column_name
from rubricate.platform.results.feedback import Feedback
from rubricate.platform.rubric import Comment, Rubric


def build_comment(draft: Feedback, text: str) -> Comment:
    """Return `text` under the diagnosis of `draft`, or under its label if that has no fault."""
    if not text.strip():
        raise InputError(f"The comment on answer {draft.id!r} is empty. Write its text.")
    diagnosis = draft.diagnosis
    return _build_comment(text, diagnosis.wrong_keys, diagnosis.missing_keys, draft.label)


def is_applicable(comment: Comment, draft: Feedback) -> bool:
    """Return whether the answer has every error and gap that `comment` was written for."""
    wrong, missing = draft.diagnosis.wrong_keys, draft.diagnosis.missing_keys
    if not (comment.wrong or comment.missing):
        return comment.label is None or (comment.label == draft.label and not (wrong or missing))
    # A comment on an incomplete answer does not suit one that is also wrong.
    has_same_errors = set(comment.wrong) <= set(wrong) and bool(comment.wrong or not wrong)
    return has_same_errors and set(comment.missing) <= set(missing)


def find_comments(rubric: Rubric, draft: Feedback) -> tuple[str, ...]:
    """Return the texts of the comments that apply to `draft`, most specific first."""
    comments = rubric.items.get(draft.item, Rubric()).comments + rubric.comments
    applicable = [comment for comment in comments if is_applicable(comment, draft)]
    applicable.sort(key=lambda comment: -len(comment.wrong + comment.missing))
    return tuple(dict.fromkeys(comment.text for comment in applicable))


def add_comment(rubric: Rubric, draft: Feedback, text: str) -> Rubric:
    """Return a copy of `rubric` that offers `text` for answers with the diagnosis of `draft`."""
    return _append_comment(rubric, draft.item, build_comment(draft, text))


def import_comments(rubric: Rubric, path: Path) -> tuple[Rubric, int]:
    """Add each `comment` in a sheet that `feedback` wrote. Also return the number of them."""
    names = ("comment", "wrong", "missing", "label")
    table = read_table(path, lambda name: normalize_column_name(name) in (*names, "item"))
    header = list(map(normalize_column_name, table.header))
    indices = [table.get_column_index(name) for name in names]
    comment_count = 0
    for row in table.rows:
        text, wrong, missing, label = (unescape_cell(row.cells[index]) for index in indices)
        if text.strip():
            item = unescape_cell(row.cells[header.index("item")]) if "item" in header else ""
            comment = _build_comment(text, wrong.splitlines(), missing.splitlines(), label)
            rubric, comment_count = _append_comment(rubric, item, comment), comment_count + 1
    if not comment_count:
        raise InputError(f"{path.name} has no comments. Write them in its `comment` column.")
    return rubric, comment_count


def _build_comment(text: str, wrong: Sequence[str], missing: Sequence[str], label: str) -> Comment:
    return Comment(
        text=text,
        wrong=tuple(wrong),
        missing=tuple(missing),
        label=None if wrong or missing else label,
    )


def _append_comment(rubric: Rubric, item: str, comment: Comment) -> Rubric:
    return _update_comments(rubric, item, lambda old: tuple(dict.fromkeys((*old, comment))))


def _update_comments(
    rubric: Rubric, item: str, update: Callable[[tuple[Comment, ...]], tuple[Comment, ...]]
) -> Rubric:
    if not item and len(rubric.items) == 1:
        [item] = rubric.items
    if not item:
        return rubric.with_changes(comments=update(rubric.comments))
    item_rubric = rubric.items.get(item, Rubric())
    updated = item_rubric.with_changes(comments=update(item_rubric.comments))
    return rubric.with_changes(items=rubric.items | {item: updated})
