"""The Overview page: the exam's questions, progress and distributions, and what to do next."""

from html import escape
from textwrap import shorten

import streamlit as st

from rubricate.app.views import mark, widgets
from rubricate.app.workspace import Project, Workspace, exporting, progress, refitting
from rubricate.app.workspace.marking import MarkingState
from rubricate.platform.errors import format_count

_HISTOGRAM_HEIGHT_PIXELS = 44
_HUMAN_COLOR, _GRADER_COLOR = "#2b78d6", "#8888"


def render_page(workspace: Workspace, project: Project) -> None:
    st.title("Overview")
    state = MarkingState.from_project(project)
    if not state.items:
        st.info("This project has a grader and no answers. Try it on **Explore**.")
    else:
        _render_totals(state)
        _render_next_step(state)
        st.subheader("Questions")
        st.caption("In the distributions, blue is marked by a person, and grey by the grader.")
        for summary in progress.summarize_questions(state):
            _render_question(project, summary)
    with st.expander("Rename or delete this project"), widgets.display_errors():
        _render_settings(workspace, project)


def _render_totals(state: MarkingState) -> None:
    counts = [
        format_count(len(exporting.group_students(state.project)), "student"),
        format_count(len(state.rubrics), "question"),
        f"{len(state.labels):,} of {len(state.items):,} answers marked",
    ]
    widgets.render_text(f"{state.project.name}: {', '.join(counts)}.")


def _render_next_step(state: MarkingState) -> None:
    step = progress.find_next_step(state)
    with st.container(border=True):
        widgets.render_text(f"Next: {step.description}")
        if step.page and st.button(step.button_text, type="primary"):
            if step.item is not None:
                widgets.set_current_item(state.project, step.item)
            if step.page == "mark":
                section = mark.SPOT_CHECK_SECTION if step.is_spot_check else mark.QUEUE_SECTION
                mark.open_section(state.project, section)
            widgets.switch_page(step.page)
        if state.plan.estimate and not refitting.is_training(state.project):
            widgets.render_text(state.plan.estimate, "muted")


def _render_question(project: Project, summary: progress.QuestionSummary) -> None:
    with st.container(border=True):
        text_column, chart_column, button_column = st.columns(
            [5, 3, 1], vertical_alignment="center"
        )
        with text_column:
            question = project.item_rubrics[summary.item].question
            title = shorten(widgets.format_question(summary.item, question), 160, placeholder="…")
            details = [f"{summary.marked_count} of {summary.answer_count} marked"]
            details += [f"{summary.flagged_count} flagged"] if summary.flagged_count else []
            details += [summary.mean_text] if summary.mean_text else []
            st.html(
                f'<div dir="auto" style="overflow-wrap:anywhere"><b>{escape(title)}</b></div>'
                '<div style="background:#8883;border-radius:4px;margin:.4rem 0">'
                f'<div style="width:{summary.marked_count / summary.answer_count:.0%};height:8px;'
                f'background:{_HUMAN_COLOR};border-radius:4px"></div></div>'
                f'<div style="font-size:.875rem">{escape(" · ".join(details))}</div>'
            )
        chart_column.html(_format_histogram(summary.bins))
        if button_column.button("Mark", key=f"mark {summary.item}"):
            widgets.set_current_item(project, summary.item)
            mark.open_section(project, mark.QUEUE_SECTION)


def _format_histogram(bins: list[progress.HistogramBin]) -> str:
    max_count = max((b.human_count + b.grader_count for b in bins), default=0) or 1
    columns = []
    for name, human_count, grader_count in bins:
        bars = "".join(
            f'<div style="height:{_HISTOGRAM_HEIGHT_PIXELS * count / max_count:.1f}px;'
            f'background:{color}"></div>'
            for count, color in ((grader_count, _GRADER_COLOR), (human_count, _HUMAN_COLOR))
        )
        title = escape(f"{name}: {human_count} by a person, {grader_count} by the grader")
        columns.append(
            f'<div role="img" title="{title}" aria-label="{title}" style="flex:1;min-width:0">'
            f'{bars}<div style="border-top:1px solid #8886;overflow:hidden;white-space:nowrap">'
            f"{escape(name)}</div></div>"
        )
    style = "display:flex;align-items:end;gap:2px;font-size:.75rem;text-align:center"
    return f'<div style="{style}">{"".join(columns)}</div>'


def _render_settings(workspace: Workspace, project: Project) -> None:
    name = st.text_input("Project name", project.name, key=f"name {project.id} {project.name}")
    with widgets.display_errors():
        if " ".join(name.split()) != project.name:
            workspace.rename_project(project, name)
            st.rerun()
    mark_count = format_count(len(project.annotations.get_labels()), "mark")
    is_confirmed = st.checkbox(
        f"Delete its answers, its feedback and the {mark_count} given here. This cannot be undone.",
        key=f"delete {project.id}",
    )
    if st.button("Delete the project", disabled=not is_confirmed):
        workspace.delete_project(project)
        widgets.switch_page("start")
