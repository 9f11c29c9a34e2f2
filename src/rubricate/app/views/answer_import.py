"""The Start page's upload step: column pickers, ambiguity controls and a preview."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from rubricate import Answer
from rubricate.app.views import persistence, widgets
from rubricate.app.workspace import importing
from rubricate.app.workspace.state import StateStore, StoredFile
from rubricate.audit.answer_table import read_sheet
from rubricate.platform.errors import AmbiguityError
from rubricate.platform.io.column_names import NO_COLUMN
from rubricate.platform.io.column_roles import is_answer_column
from rubricate.platform.io.formats.registry import FORMATS_BY_SUFFIX
from rubricate.platform.io.readers import stream_table
from rubricate.platform.io.tables import LoadedTable

PREVIEW_ROW_COUNT = 8
# Keys of the workspace's state. The choices belong to one upload, and are deleted with it.
STATE_PREFIX = "start/"
CHOICE_PREFIX = "start/choices/"

# The readers take these only inside a directory, so they are not in the format registry.
_SUBMISSION_SUFFIXES = (".html", ".htm", ".pdf")
_COLUMN_LABELS = {"text": "Answer column", "id": "Id column", "item": "Item column, if several"}
_CHOICE_LABELS = {
    "id": "Which column identifies the students?",
    "text": "Which column holds the answers?",
    "score": "Which column holds the marks?",
    "zeros": "What does a 0 mean?",
    "encoding": "Which encoding does the file have?",
}
_OPTION_LABELS = {
    "zeros": {"marks": "A mark of 0", "unmarked": "Not marked yet"},
    "id": {NO_COLUMN: "Number the rows"},
    "score": {NO_COLUMN: "There are no marks"},
}


class ImportedAnswers(NamedTuple):
    answers: list[Answer]
    source_table: LoadedTable


def render_uploader(store: StateStore) -> list[StoredFile]:
    return persistence.render_file_uploader(
        store,
        f"{STATE_PREFIX}files",
        "A table of answers, an export from a quiz or survey, or submissions as files or a zip",
        [*filter(None, FORMATS_BY_SUFFIX), *_SUBMISSION_SUFFIXES, ".zip"],
        multiple=True,
        on_change=partial(store.delete_prefix, CHOICE_PREFIX),
    )


def _bind_choice(
    store: StateStore, name: str, default: Any = None, choices: Sequence[str] | None = None
) -> dict[str, Any]:
    return persistence.bind_widget(store, CHOICE_PREFIX + name, default, choices)


def import_answers(store: StateStore, files: list[StoredFile]) -> ImportedAnswers | None:
    """Render the import controls and a preview. Return None while a choice is pending."""
    choices: dict[str, str] = {}
    with persistence.write_temporary_files(*files) as upload_path:
        is_submission = upload_path.suffix.lower() in _SUBMISSION_SUFFIXES
        path = upload_path.parent if is_submission else upload_path
        header = _read_with_choices(
            lambda: stream_table(path, is_answer_column, choices.get("encoding")).header,
            choices,
            store,
        )
        if header is None:
            return None
        options = _render_column_pickers(header, store)

        def read_upload() -> tuple[ImportedAnswers, list[str]]:
            with importing.capture_log_messages() as messages:
                table = read_sheet(path, **(options | choices))
            return ImportedAnswers(table.answers, table.source_table), messages

        result = _read_with_choices(read_upload, choices, store)
    if result is None:
        return None
    imported, messages = result
    answers = _filter_by_selected_items(imported.answers, store, has_marks=options["score"] != ())
    _render_preview(answers, messages)
    return imported._replace(answers=answers)


def _read_with_choices[T](
    read: Callable[[], T], choices: dict[str, str], store: StateStore
) -> T | None:
    """Call `read`, and render a control for each ambiguity. Return None while one is unresolved.

    Args:
        choices: The selected value by keyword of `read_answers`. Updated before each retry.
    """
    while True:
        try:
            return read()
        except AmbiguityError as error:
            if not error.option or not error.choices or error.option in choices:
                raise
            choice = _render_choice(error, store)
            if choice is None:
                return None
            choices[error.option] = choice


def _render_choice(error: AmbiguityError, store: StateStore) -> str | None:
    is_open_ended = error.option == "encoding"
    field = _bind_choice(
        store, f"ambiguity/{error.option}", None, None if is_open_ended else error.choices
    )
    widgets.render_message(
        str(error), "flag" if st.session_state[field["key"]] is None else "muted"
    )
    labels = _OPTION_LABELS.get(error.option, {})
    return st.selectbox(
        _CHOICE_LABELS.get(error.option, error.option.capitalize()),
        error.choices,
        None,
        format_func=lambda choice: labels.get(choice, choice),
        accept_new_options=is_open_ended,
        **field,
    )


def _render_column_pickers(header: Sequence[str], store: StateStore) -> dict[str, Any]:
    """Return keywords for `read_answers`.

    No picker is preselected, because a specified column would bypass the ambiguity checks.
    """
    column_names, placeholder = list(dict.fromkeys(header)), "Detect automatically"
    options: dict[str, Any] = {
        role: container.selectbox(
            label,
            column_names,
            None,
            placeholder=placeholder,
            **_bind_choice(store, role, None, column_names),
        )
        for (role, label), container in zip(
            _COLUMN_LABELS.items(), st.columns(len(_COLUMN_LABELS)), strict=True
        )
    }
    picker_column, checkbox_column = st.columns([2, 1], vertical_alignment="bottom")
    ignore_marks = checkbox_column.checkbox(
        "Ignore the file's marks", **_bind_choice(store, "ignore_marks", False)
    )
    score_columns = picker_column.multiselect(
        "Mark columns, one for each rater",
        column_names,
        placeholder=placeholder,
        disabled=ignore_marks,
        **_bind_choice(store, "score", [], column_names),
    )
    return options | {"score": () if ignore_marks else score_columns or None}


def _filter_by_selected_items(
    answers: list[Answer], store: StateStore, *, has_marks: bool
) -> list[Answer]:
    item_labels = {
        answer.item: f"{answer.item} · {answer.question.removeprefix(answer.item)}"[:80]
        for answer in answers
    }
    if len(item_labels) < 2:
        return answers
    items = st.multiselect(
        "Items to grade",
        list(item_labels),
        format_func=lambda item: item_labels[item].removesuffix(" · "),
        placeholder="All of them",
        **_bind_choice(store, "items", [], list(item_labels)),
    )
    return importing.select_items(answers, items, has_marks=has_marks) if items else answers


def _render_preview(answers: list[Answer], messages: Sequence[str]) -> None:
    preview = [
        {
            "id": answer.id,
            **({"item": answer.item} if answer.item else {}),
            "answer": answer.text,
            **answer.marks,
        }
        for answer in answers[:PREVIEW_ROW_COUNT]
    ]
    st.dataframe(pd.DataFrame(preview).fillna(""), hide_index=True)
    labeled_count = sum(bool(answer.marks) for answer in answers)
    blank_count = sum(answer.is_blank for answer in answers)
    summary = f"{len(answers)} answers: {labeled_count} marked, {blank_count} blank."
    widgets.render_message("\n".join([summary, *messages]), "note")
