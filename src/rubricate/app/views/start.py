"""The Start page: a new project from an upload, or a bundled example."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from rubricate import Rubric
from rubricate.app.views import answer_import, persistence, widgets
from rubricate.app.workspace import Project, Workspace, refitting


def render_page(workspace: Workspace) -> None:
    st.title("Start")
    st.write("Bring students' answers, with or without marks. They stay on this computer.")
    with widgets.display_errors():
        _render_new_project(workspace)
    st.divider()
    st.caption("Or try synthetic answers: an exam with points, or one question with levels.")
    with st.container(horizontal=True):
        _render_example_button("Open the sample exam", workspace.get_or_create_exam)
        _render_example_button("Open the example", workspace.get_or_create_example)


def _open_project(project: Project, page: str) -> None:
    st.session_state["open_project"] = project.id
    widgets.switch_page(page)


def _render_example_button(text: str, get_project: Callable[[], Project]) -> None:
    if st.button(text):
        project = get_project()
        if project.model_path is None:
            refitting.start_training(project, project.train_grader)
        _open_project(project, "overview")


def _render_new_project(workspace: Workspace) -> None:
    files = answer_import.render_uploader(workspace.state)
    imported = answer_import.import_answers(workspace.state, files) if files else None
    if imported is None or not imported.answers:
        return
    prefix = answer_import.CHOICE_PREFIX
    default_name = Path(files[0].name).stem if len(files) == 1 else f"{len(files)} files"
    name = st.text_input(
        "Project name", **persistence.bind_widget(workspace.state, f"{prefix}name", default_name)
    )
    source_id = None
    if trained_names := workspace.get_trained_project_names():
        source_id = st.selectbox(
            "Optional: reuse the grader and rubric of an earlier project",
            list(trained_names),
            None,
            format_func=trained_names.__getitem__,
            **persistence.bind_widget(workspace.state, f"{prefix}source", None, [*trained_names]),
        )
    if not st.button("Create the project", type="primary"):
        return
    source = None if source_id is None else workspace.get_project(source_id)
    if source:
        # Fails now if the grader does not know these questions, while the upload can be changed.
        source.grader.get_oof_grades(imported.answers)
    project = workspace.create_project(
        name.strip() or default_name,
        imported.answers,
        source.rubric if source else Rubric(),
        model_path=source.model_path if source else None,
        source_table=imported.source_table,
    )
    workspace.state.delete_prefix(answer_import.STATE_PREFIX)
    if source:
        refitting.start_training(project, project.grade_answers)
    _open_project(project, "overview" if source else "rubric")
