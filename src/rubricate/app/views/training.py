"""The training form and the training summary."""

from functools import partial

import streamlit as st

from rubricate.app.views import persistence, widgets
from rubricate.app.workspace import Project, refitting, rubric_editing
from rubricate.app.workspace.project import TRAINING_TASK
from rubricate.models.llm.consent import confirm_url
from rubricate.models.llm.disclosure import describe_llm_use
from rubricate.platform.errors import InputError, format_count, format_list


def render_form(project: Project) -> None:
    if not project.answers:
        return
    with st.container(border=True):
        if project.is_task_running(TRAINING_TASK):
            st.write("Training goes on if you change the page or close the tab.")
        elif project.model_path and not project.revision:
            if st.button("Grade the answers", type="primary"):
                refitting.start_training(project, project.grade_answers)
                st.rerun()
        else:
            _render_controls(project)


def _describe_status(project: Project) -> str:
    if not project.model_path:
        return "Edits are saved as you make them. Train when the rubric is ready."
    if not project.is_trained_in_project:
        return "This project reuses a grader that was trained elsewhere."
    if project.is_rubric_changed:
        return "The rubric has changed since the grader was trained."
    if new_count := refitting.count_new_marks(project):
        return f"The grader has not yet learned from {format_count(new_count, 'mark')}."
    if project.grader.provisional:
        return "A provisional grader is ready: it follows the rubric until you have marked more."
    return "The grader is ready."


def _render_controls(project: Project) -> None:
    status_row = st.container(horizontal=True, vertical_alignment="center")
    errors, is_confirmed = rubric_editing.get_draft_errors(project), True
    if any(errors):
        widgets.render_text(f"Correct the rubric of {format_list(errors)} to train.", "flag")
    if project.model_path and not project.is_trained_in_project:
        mark_count = format_count(len(project.get_human_labels()), "mark")
        is_confirmed = st.checkbox(
            f"Replace it by a grader that learns only from this project's {mark_count}. "
            "That may be less accurate, and you can restore this one.",
            key=f"replace grader {project.id} {project.revision}",
        )
    with st.expander("Training options"):
        as_essays = st.toggle(
            "Grade as essays",
            help="For long texts: also judges the writing, and learns traits such as organisation.",
            **persistence.bind_widget(project.state, "training/essays", project.reads_essays),
        )
        st.toggle(
            "Refit in the background as I mark",
            **persistence.bind_widget(project.state, refitting.AUTO_REFIT_KEY, True),
        )
        llm, llm_url = _render_llm_fields(project)
    is_llm_valid = _render_llm_disclosure(project, llm, llm_url)
    with status_row:
        widgets.render_text(_describe_status(project))
        is_current = project.model_path is not None and not project.is_rubric_changed
        if st.button(
            "Train again" if project.model_path else "Train",
            type="secondary" if is_current else "primary",
            disabled=bool(errors) or not is_confirmed or not is_llm_valid,
            # A click counts only for the language model whose disclosure was on screen.
            key=f"train {(llm, llm_url)}",
        ):
            if llm_url:
                confirm_url(llm_url)
            train = partial(project.train_grader, as_essays=as_essays, llm=llm, llm_url=llm_url)
            refitting.start_training(project, train)
            st.rerun()
        if project.replaced_model_path and st.button("Restore the reused grader"):
            refitting.start_training(project, project.restore_grader)
            st.rerun()
        if is_current:
            widgets.render_page_button("Go on to Mark", "mark", type="primary")


def _render_llm_fields(project: Project) -> tuple[str, str | None]:
    """Return the language model's name and its server's address. By default, the grader's."""
    current = project.grader.summary.llm if project.model_path else None
    current_url = current.url if current else None
    name_column, url_column = st.columns(2)
    name = name_column.text_input(
        "Optional: a language model that also votes",
        **persistence.bind_widget(project.state, "training/llm", current.model if current else ""),
    )
    url = url_column.text_input(
        "Its server's address",
        placeholder="http://localhost:11434/v1",
        help="Leave this empty to run a transformers model on this computer.",
        **persistence.bind_widget(project.state, "training/llm_url", current_url or ""),
    )
    return name.strip(), url.strip() or None


def _render_llm_disclosure(project: Project, llm: str, llm_url: str | None) -> bool:
    """Say what training would send, and where. Return whether the fields are valid."""
    try:
        if llm or llm_url:
            disclosure = describe_llm_use(project.get_answers_with_labels(), llm, llm_url)
            widgets.render_text(f"{disclosure} Every refit does the same.", "flag")
    except InputError as error:
        widgets.render_text(str(error), "error")
        return False
    return True


def render_summary(project: Project) -> None:
    if not project.model_path:
        return
    summary = project.grader.summary
    st.subheader("How well the grader agrees with the marks")
    for oof_metrics in summary.scorecards:
        widgets.render_text(f"{oof_metrics.title}. {oof_metrics.verdict}")
        rows = [
            (name, row.qwk, row.accuracy, row.macro_f1) for name, row in oof_metrics.rows.items()
        ]
        widgets.render_metrics_table(rows, ["", "QWK", "Accuracy", "Macro-F1"])
        if oof_metrics.essays:
            widgets.render_text(str(oof_metrics.essays), "muted")
    if summary.llm:
        widgets.render_message(str(summary.llm), "plain")
    for warning in summary.warnings:
        widgets.render_message(warning, "muted")
