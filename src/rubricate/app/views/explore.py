"""The Explore page: explanations of individual grades and of the grader as a whole."""

from dataclasses import replace
from functools import partial

import altair as alt
import streamlit as st

from rubricate import Answer
from rubricate.app.views import answer_detail, grader_comparison, selectors, widgets
from rubricate.app.views.formatting import format_mark
from rubricate.app.views.persistence import bind_widget
from rubricate.app.workspace import Entry, Project, Workspace, exploring
from rubricate.platform.rubric import Rubric

SECTIONS = ["Answers", "Map", "Typical phrases", "Two graders"]


def render_page(workspace: Workspace, project: Project) -> None:
    st.title("Explore")
    item = selectors.select_item(project.state, "explore/item", project.grader.rubrics)
    entries = [entry for entry in project.get_entries() if entry.grade.item == item]
    widgets.render_question(project, item)
    if not entries:
        answer_detail.render_answer_detail(project, Answer("typed", "", item), None)
        return
    section = selectors.select_section(project.state, "explore/section", SECTIONS)
    if section == "Typical phrases":
        _render_typical_phrases(project, item, entries)
    elif section == "Two graders":
        grader_comparison.render_comparison(workspace, project, item, entries)
    elif filtered_entries := _apply_filter_controls(project, item, entries):
        selection_key = f"explore/answer/{item}"
        map_container = st.container()
        entry = selectors.select_entry(project.state, selection_key, filtered_entries)
        if section == "Map":
            with map_container:
                _render_map(project, filtered_entries, entry, selection_key)
        answer_detail.render_answer_detail(project, replace(entry.answer, item=item), entry)
    else:
        st.info("No answer fits these filters. Clear one of them.")


def _apply_filter_controls(project: Project, item: str, entries: list[Entry]) -> list[Entry]:
    rubric, store = project.grader.rubrics[item], project.state
    left, middle, right = st.columns(3)
    filter_names = {name: name for name in exploring.ENTRY_FILTERS}
    return exploring.filter_entries(
        entries,
        selectors.select_option(store, "explore/filter", "Show", filter_names, left),
        middle.multiselect(
            "Grade",
            rubric.labels,
            format_func=partial(format_mark, rubric),
            placeholder="Any",
            **bind_widget(store, f"explore/labels/{item}", [], rubric.labels),
        ),
        right.text_input("With the words", **bind_widget(store, f"explore/query/{item}", "")),
    )


def _render_map(
    project: Project, entries: list[Entry], open_entry: Entry, selection_key: str
) -> None:
    """Render the PCA scatter plot. A click stores the answer's index under `selection_key`."""
    st.caption("Answers that the grader finds alike lie close together. Click one to open it.")
    item = open_entry.grade.item
    rubric, chart_key = project.grader.rubrics[item], f"map {project.id} {item}"
    frame = exploring.project_embeddings(entries)
    frame["mark"] = [format_mark(rubric, label) for label in frame["label"]]
    frame["points"] = [rubric.parse_points(label) for label in frame["label"]]
    frame["is_open"] = frame["answer_index"] == open_entry.index

    def store_selection() -> None:
        for point in st.session_state[chart_key]["selection"]["selected"]:
            project.state.set_value(selection_key, point["answer_index"])

    chart = (
        alt.Chart(frame, height=360)
        .mark_point(filled=True, opacity=0.85)
        .encode(
            alt.X("x", axis=None),
            alt.Y("y", axis=None),
            *_build_grade_channels(rubric),
            size=alt.when(alt.datum.is_open).then(alt.value(320)).otherwise(alt.value(80)),
            tooltip=["id", alt.Tooltip("mark", title="grade"), "text"],
        )
        .add_params(alt.selection_point("selected", fields=["answer_index"]))
    )
    st.altair_chart(chart, on_select=store_selection, key=chart_key)


def _build_grade_channels(rubric: Rubric) -> list[alt.Color | alt.Shape]:
    if rubric.level_points and not rubric.has_subgrades:
        domain = [min(rubric.level_points), max(rubric.level_points)]
        # The darkest part of the scheme is invisible on the dark theme.
        scheme = alt.SchemeParams("viridis", extent=[0.2, 0.95])
        return [alt.Color("points:Q", title="Points").scale(scheme=scheme, domain=domain)]
    return [
        alt.Color("label:N", title="Grade", sort=list(rubric.labels)).scale(scheme="tableau10"),
        alt.Shape("label:N", title="Grade", sort=list(rubric.labels)),
    ]


def _render_typical_phrases(project: Project, item: str, entries: list[Entry]) -> None:
    st.caption("The decisive phrases behind each grade, with paraphrases grouped.")
    grader, answers = project.grader, [entry.answer for entry in entries]
    overview = widgets.run_task_on_click(
        project,
        f"overview {item}",
        "Find the typical phrases",
        lambda progress: grader.overview(answers, progress=progress),
    )
    if overview:
        st.html(overview.to_html())
