"""The Summary page: what the class got wrong or left out, for reteaching."""

from functools import partial

import streamlit as st

from rubricate.app.views import widgets
from rubricate.app.workspace import Project
from rubricate.platform.class_summary import summarize_class
from rubricate.platform.errors import format_count
from rubricate.platform.io.feedback_writers import write_class_summary
from rubricate.platform.results.feedback import ConceptGap

_KIND_NAMES = {
    "criterion": "Missing",
    "misconception": "Misconception",
    "error": "Error",
    "unforeseen": "Recurs in weak answers",
}


def render_page(project: Project) -> None:
    st.title("Class summary")
    if not (entries := widgets.get_entries_or_notify(project)):
        return
    if (drafts_by_index := widgets.get_drafts_or_wait(project, range(len(entries)))) is None:
        return
    drafts, rubrics = list(drafts_by_index.values()), project.item_rubrics
    st.caption("Your ticks count where you gave them. The rest is the grader's reading.")
    with st.container(horizontal=True):
        for name, suffix in (("a page", "html"), ("a table", "xlsx")):
            write = partial(write_class_summary, drafts, rubrics=rubrics)
            widgets.render_download_button(f"Download as {name}", f"class.{suffix}", write)
    for summary in summarize_class(drafts, rubrics):
        with st.container(border=True):
            title = widgets.format_question(summary.item, summary.question)
            widgets.render_text(title, "heading")
            if not summary.gaps:
                st.write("No gap or error was found.")
            for gap in summary.gaps:
                _render_gap(gap)


def _render_gap(gap: ConceptGap) -> None:
    text_column, bar_column = st.columns([3, 1], vertical_alignment="center")
    with text_column, st.container(gap=None):
        widgets.render_text(f"{_KIND_NAMES[gap.kind]}: {gap.description}")
        if gap.examples:
            widgets.render_text("  ".join(f"“{quote}”" for quote in gap.examples), "muted")
    bar_column.progress(gap.share, f"{format_count(gap.count, 'answer')}, {gap.share:.0%}")
