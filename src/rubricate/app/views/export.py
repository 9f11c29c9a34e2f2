"""The Export page: tables of marks, the students' pages and gradebook files."""

from functools import partial

import streamlit as st

from rubricate.app.views import gradebook_export, persistence, widgets
from rubricate.app.workspace import Project, exporting
from rubricate.platform.errors import format_count, format_list
from rubricate.platform.io.feedback_writers import write_feedback
from rubricate.platform.io.writers import write_table


def render_page(project: Project) -> None:
    st.title("Export")
    if not widgets.get_entries_or_notify(project):
        return
    _render_level_points(project)
    rows = exporting.build_export_rows(project)
    st.subheader("Table of marks")
    if flagged_count := sum(row["review"] for row in rows):
        st.warning(f"Still flagged for review: {flagged_count}. The file shows which.")
    with st.container(horizontal=True):
        for file_format in ("CSV", "XLSX", "Parquet"):
            widgets.render_download_button(
                f"Download {file_format}",
                f"grades.{file_format.lower()}",
                partial(write_table, rows),
            )
    with st.expander("Preview"):
        st.dataframe(rows, hide_index=True)
    st.subheader("Students' pages")
    _render_student_pages(project)
    st.subheader("Gradebook of Canvas or Moodle")
    with widgets.display_errors():
        gradebook_export.render_form(project.state, project.name, rows)


def _render_level_points(project: Project) -> None:
    """Render the points of each level, once for each distinct scale that is not in points."""
    rubrics, items_by_key = project.item_rubrics, dict[str, list[str]]()
    for item, rubric in rubrics.items():
        if not rubric.has_point_scale:
            items_by_key.setdefault(exporting.get_points_key(rubric, ""), []).append(item)
    if items_by_key:
        st.subheader("Points for each level")
    for items in items_by_key.values():
        if len(items) < len(rubrics):
            widgets.render_text(format_list(items), "muted")
        with st.container(horizontal=True):
            for label, points in exporting.get_default_points(rubrics[items[0]]).items():
                key = exporting.get_points_key(rubrics[items[0]], label)
                st.number_input(
                    f"Level {widgets.escape_markdown(label)}",
                    step=0.5,
                    format="%g",
                    width=100,
                    **persistence.bind_widget(project.state, key, points),
                )


def _render_student_pages(project: Project) -> None:
    pages = exporting.build_student_pages(project)
    student_count = format_count(len(exporting.group_students(project)), "student")
    sentences = [f"One file to print, with a page for each of the {student_count}."]
    if count := sum(not page.message for page in pages):
        sentences.append(f"There is no approved feedback for {format_count(count, 'answer')}.")
    if count := sum(not page.label for page in pages):
        sentences.append(f"It withholds {format_count(count, 'flagged mark')}, as not marked yet.")
    widgets.render_text(" ".join(sentences), "flag" if len(sentences) > 1 else "plain")
    write_pages = partial(write_feedback, pages, rubrics=project.item_rubrics)
    widgets.render_download_button("Download a page for each student", "feedback.html", write_pages)
