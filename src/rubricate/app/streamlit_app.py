"""The script that Streamlit runs on every rerun of every browser session."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial

import streamlit as st

from rubricate.app.authentication import SIGN_OUT_PATH
from rubricate.app.session import open_workspace
from rubricate.app.streamlit_server import PASSWORD_VARIABLE
from rubricate.app.views import student, widgets
from rubricate.app.workspace import Workspace

# The top padding clears Streamlit's fixed header, which is 3.75rem high.
_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding: 3.75rem clamp(1rem, 3vw, 3rem) 4rem }
[data-testid=stMainBlockContainer] h1 { font-size: 1.9rem; padding: .25rem 0 1rem }
[data-testid=stMainBlockContainer] h3 { font-size: 1.3rem }
</style>"""
# Shows the sign-in form once the session has expired, or was ended in another tab.
_SESSION_POLL_SCRIPT = """
window.sessionPoll ??= setInterval(async () => {
  const response = await fetch("_stcore/health").catch(() => null);
  if (response?.status === 401) location.reload();
}, 3000);
"""


def render_app(
    directory: str, encoder: str | None, device: str, student_project_id: int | None
) -> None:
    """Render the staff pages, or only the student page if `student_project_id` is set."""
    workspace = open_workspace(directory, encoder, device)
    st.html(_STYLE)
    if student_project_id is not None:
        # No other page is registered, so no URL can reach one.
        st.set_page_config("Practice with feedback")
        with widgets.display_errors("Something went wrong. Please tell your teacher."):
            student.render_page(workspace.get_project(student_project_id))
        return
    st.set_page_config("Rubricate", layout="wide", initial_sidebar_state=240)
    _render_staff_pages(workspace)


def _render_sign_out_button() -> None:
    # An HTML form, because only an HTTP response can delete the HttpOnly session cookie.
    style = (
        "font:inherit;color:inherit;background:none;cursor:pointer;"
        "padding:.35rem .75rem;border:1px solid #8886;border-radius:.5rem"
    )
    st.sidebar.html(
        f'<form method="post" action="{SIGN_OUT_PATH}">'
        f'<button style="{style}">Sign out</button></form>'
        f"<script>{_SESSION_POLL_SCRIPT}</script>",
        unsafe_allow_javascript=True,
    )


def _render_staff_pages(workspace: Workspace) -> None:
    from rubricate.app.views import (
        audit,
        class_summary,
        comments,
        explore,
        export,
        mark,
        overview,
        peer,
        rubric_editor,
        start,
        students,
    )

    project = widgets.select_project(workspace)
    if os.environ.get(PASSWORD_VARIABLE):
        _render_sign_out_button()
    has_grader = project is not None and project.model_path is not None

    def create_page(render: Callable[[], None], title: str, url_path: str = "") -> st.Page:
        # No icons: Streamlit would fetch them from an external font service.
        return st.Page(render, title=title, url_path=url_path or title.lower())

    def require_project(render: Callable[..., None]) -> Callable[[], None]:
        return partial(render, project) if project else widgets.render_no_grader_notice

    def require_grader(render: Callable[..., None]) -> Callable[[], None]:
        return partial(render, project) if has_grader else widgets.render_no_grader_notice

    def redirect_from_home() -> None:
        widgets.switch_page(
            "start" if not project else "overview" if project.answers else "explore"
        )

    home_page = st.Page(
        redirect_from_home, title="home", url_path="home", default=True, visibility="hidden"
    )
    current_page = st.navigation(
        {
            "": [
                home_page,
                create_page(partial(start.render_page, workspace), "Start"),
                create_page(require_project(partial(overview.render_page, workspace)), "Overview"),
                create_page(require_project(rubric_editor.render_page), "Rubric"),
                create_page(require_project(mark.render_page), "Mark"),
                create_page(require_grader(students.render_page), "Students"),
                create_page(require_grader(comments.render_page), "Comments"),
                create_page(require_grader(class_summary.render_page), "Summary"),
                create_page(require_grader(export.render_page), "Export"),
            ],
            "More": [
                create_page(require_grader(partial(explore.render_page, workspace)), "Explore"),
                create_page(require_grader(audit.render_page), "Audit"),
                create_page(require_grader(student.render_page), "Practice", "student"),
                create_page(partial(peer.render_page, workspace), "Peer"),
            ],
        },
        expanded=True,
    )
    widgets.render_training_progress(project)
    with widgets.display_errors():
        current_page.run()
    widgets.render_refit_progress(project)


if __name__ == "__main__":
    render_app(**json.loads(sys.argv[-1]))
