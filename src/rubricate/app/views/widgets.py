"""Widgets shared by the pages. User-supplied text is never rendered as Markdown."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from rubricate import Answer, Grade, RubricateError
from rubricate.app.views.message_wording import reword_for_app
from rubricate.app.workspace import Entry, Project, Workspace, messages, refitting
from rubricate.app.workspace.background import BackgroundTask, TaskFunction
from rubricate.app.workspace.project import TRAINING_TASK
from rubricate.platform.results.feedback import Feedback

MAX_OPTION_LENGTH = 90

_ITEM_KEY = "marking/item"
_PROJECT_KEY = "projects/current"

_BOX_STYLE = "padding:.6rem 1rem;border-radius:.5rem;"
_TEXT_STYLES = {
    "plain": "",
    "heading": "font-weight:600",
    "muted": "opacity:.75;font-size:.875rem",
    "answer": _BOX_STYLE + "background:#8881;font-size:1.1rem",
    "note": _BOX_STYLE + "background:#1e78e61c",
    "flag": _BOX_STYLE + "background:#d98e0422;border-left:4px solid #d98e04",
    "error": _BOX_STYLE + "background:#e0303022;border-left:4px solid #e03030",
}


def render_text(text: str, variant: str = "plain") -> None:
    """Render `text` HTML-escaped. `variant` is a key of `_TEXT_STYLES`.

    The text is verbatim, except that an error or a flag is reworded as in `render_message`.
    """
    text = reword_for_app(text) if variant in ("error", "flag") else text
    role = ' role="alert"' if variant == "error" else ""
    style = f"white-space:pre-wrap;overflow-wrap:anywhere;{_TEXT_STYLES[variant]}"
    st.html(f'<div class="text-{variant}" dir="auto"{role} style="{style}">{escape(text)}</div>')


def render_message(message: str, variant: str) -> None:
    """Render a message from the library, without its command-line flags."""
    render_text(reword_for_app(message), variant)


def escape_markdown(text: str) -> str:
    """Escape `text` for a widget's label, which is always Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def render_review_reasons(grade: Grade) -> None:
    if grade.review:
        render_text(f"To review: {grade.review_reason}", "flag")
    for conflict in grade.conflicts:
        render_text(conflict.description, "flag")


def format_diagnosis(draft: Feedback, *, has_quotes: bool = True) -> str:
    """Return a line for each error and gap in an answer."""
    diagnosis = draft.diagnosis
    if diagnosis.answer_kind != "attempt":
        return f"Not an attempt: {diagnosis.answer_kind.replace('_', ' ')}"
    lines = []
    for name, observations in (("wrong", diagnosis.wrong), ("missing", diagnosis.missing)):
        for observation in observations:
            heading = name if observation.established or not has_quotes else f"possibly {name}"
            quote = f" (“{observation.quote}”)" if observation.quote and has_quotes else ""
            is_conflict = name == "wrong" and observation.error != "misconception"
            relation = "conflicts with " if is_conflict else ""
            lines.append(f"{heading.capitalize()}{quote}: {relation}{observation.description}")
    return "\n".join(lines)


@contextmanager
def display_errors(replacement_message: str = "") -> Iterator[None]:
    """Catch a `RubricateError` and render its message, or `replacement_message` if given."""
    try:
        yield
    except RubricateError as error:
        render_text(replacement_message or str(error), "error")


def render_download_button(label: str, file_name: str, write: Callable[[Path], object]) -> None:
    """Render a download button. `write` creates the file at a given path, on click."""

    def generate_content() -> bytes:
        with tempfile.TemporaryDirectory() as temporary_directory:
            write(Path(temporary_directory, file_name))
            return Path(temporary_directory, file_name).read_bytes()

    st.download_button(label, generate_content, file_name, on_click="ignore")


def switch_page(url_path: str) -> None:
    # Streamlit identifies a page by its path, so the page's function is not needed.
    st.switch_page(st.Page(lambda: None, title=url_path, url_path=url_path))


def render_page_button(text: str, url_path: str, **options: Any) -> None:
    if st.button(text, **options):
        switch_page(url_path)


def select_project(workspace: Workspace) -> Project | None:
    """Render the project picker. The selection is in the URL, so that tabs can differ."""
    names = workspace.get_project_names()
    if not names:
        return None
    url_project_id = {str(id): id for id in names}.get(st.query_params.get("project", ""))
    stored_id = workspace.state.get_value(_PROJECT_KEY)
    opened_id = st.session_state.pop("open_project", None)
    candidates = opened_id, st.session_state.get("project"), url_project_id, stored_id, max(names)
    st.session_state["project"] = next(id for id in candidates if id in names)
    selected_id = st.sidebar.selectbox(
        "Project", list(names), format_func=names.__getitem__, key="project"
    )
    if selected_id not in (stored_id, url_project_id):
        workspace.state.set_value(_PROJECT_KEY, selected_id)
    if len(names) > 1 and url_project_id != selected_id:
        st.query_params["project"] = str(selected_id)
    return workspace.get_project(selected_id)


def render_no_grader_notice() -> None:
    st.info("There is no grader yet. Bring answers on **Start**, and train on **Rubric**.")


def get_entries_or_notify(project: Project) -> list[Entry]:
    """Return the project's entries, and render a notice if there are none."""
    entries = project.get_entries()
    if not entries:
        st.info("No answers have been graded here yet. Train a grader on **Rubric**.")
    return entries


def render_training_progress(project: Project | None) -> None:
    """Render the progress or the error of the project's training. Called on every page."""
    # Always present, so that the page below keeps its position and is not remounted.
    with st.container():
        if project and (task := project.background_tasks.get(TRAINING_TASK)):
            _poll_result(task)


def render_refit_progress(project: Project | None) -> None:
    """Render a background refit's progress or error in the sidebar, away from the marking."""
    if project and (task := project.background_tasks.get(refitting.REFIT_TASK)):
        with st.sidebar:
            if task.is_running:
                st.caption("Learning from your marks")
            _poll_result(task)


@st.fragment(run_every=1)
def render_task_progress(task: BackgroundTask) -> None:
    if not task.is_running:
        st.rerun()
    suffix = (
        "" if task.remaining_seconds is None else f": about {task.remaining_seconds:.0f} s left"
    )
    st.progress(task.fraction_completed, task.stage + suffix)


def get_drafts_or_wait(project: Project, indices: Collection[int]) -> dict[int, Feedback] | None:
    """Return the answers' drafts, or else draft them in the background and return None."""
    while not messages.has_drafts(project, indices):
        task = project.start_task("drafts", partial(messages.get_drafts, project, indices))
        task.wait_until_finished(0.5)
        if task.is_running or task.error:
            _poll_result(task)
            return None
    return messages.get_drafts(project, indices)


def run_task_on_click(project: Project, name: str, button_text: str, func: TaskFunction) -> Any:
    """Render a button that runs `func` in the background; return its result, or None until then."""
    name = f"{name} {project.revision}"
    task = project.background_tasks.get(name)
    is_running = task is not None and task.is_running
    if not is_running and st.button(button_text, type="secondary" if task else "primary"):
        project.start_task(name, func)
        st.rerun()
    return _poll_result(task) if task else None


def run_task_once(project: Project, name: str, func: TaskFunction) -> Any:
    """Run `func` in the background once per revision; return its result, or None until then."""
    name = f"{name} {project.revision}"
    if name not in project.background_tasks:
        project.start_task(name, func).wait_until_finished(0.5)
    return _poll_result(project.background_tasks[name])


def _poll_result(task: BackgroundTask) -> Any:
    """Return the task's result, or render its progress or error and return None."""
    if task.is_running:
        render_task_progress(task)
        return None
    if task.error:
        render_text(task.error, "error")
    return task.result


def truncate_text(text: str) -> str:
    """Shorten `text` to fit an option in a select box."""
    if not text.strip():
        return "(blank)"
    return text[:MAX_OPTION_LENGTH] + "…" if len(text) > MAX_OPTION_LENGTH else text


def format_answer(answer: Answer) -> str:
    return f"{answer.id} · {truncate_text(answer.text)}"


def format_question(item: str, question: str) -> str:
    if question.startswith(item):
        return question or "The question"
    return " · ".join(filter(None, (item, question)))


def set_current_item(project: Project, item: str) -> None:
    st.session_state[f"current item {project.id}"] = item
    project.state.set_value(_ITEM_KEY, item)


def select_question(project: Project) -> str:
    """Render the question picker, whose selection the marking pages share."""
    rubrics, key = project.item_rubrics, f"question {project.id}"
    if (item := st.session_state.get(f"current item {project.id}")) is None:
        item = project.state.get_value(_ITEM_KEY)
    item = item if item in rubrics else next(iter(rubrics))
    st.session_state[f"current item {project.id}"] = item
    if len(rubrics) > 1:
        st.session_state[key] = item
        st.selectbox(
            "Question",
            list(rubrics),
            format_func=lambda item: format_question(item, rubrics[item].question[:200]),
            key=key,
            on_change=lambda: set_current_item(project, st.session_state[key]),
            label_visibility="collapsed",
        )
    return item


def render_question(project: Project, item: str, variant: str = "muted") -> None:
    if question := (project.item_rubrics.get(item) or project.trained_rubrics[item]).question:
        render_text(question, variant)


def render_metrics_table(
    rows: Sequence[Sequence[Any]], columns: Sequence[str], width: int = 560
) -> None:
    """Render a table with two decimals in every numeric column."""
    frame = pd.DataFrame(rows, columns=list(columns))
    number_format = st.column_config.NumberColumn(format="%.2f")
    column_config = dict.fromkeys(frame.select_dtypes("number").columns, number_format)
    st.dataframe(frame, hide_index=True, column_config=column_config, width=width)
