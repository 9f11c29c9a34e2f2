"""The Explore page's comparison of two projects' graders, on held-out grades."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from rubricate.app.views import selectors, widgets
from rubricate.app.views.answer_detail import render_grade_notes
from rubricate.app.views.formatting import format_mark
from rubricate.app.workspace import Entry, Project, Workspace, exploring
from rubricate.app.workspace.exploring import GradePair
from rubricate.platform.errors import format_count
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric


def render_comparison(
    workspace: Workspace, project: Project, item: str, entries: Sequence[Entry]
) -> None:
    names = workspace.get_trained_project_names()
    del names[project.id]
    if not names:
        st.info("Train a second project on **Start**, such as one with another rubric or marks.")
        return
    left, right = st.columns(2)
    other_project = workspace.get_project(
        selectors.select_option(project.state, "explore/other_project", "Compare with", names, left)
    )
    with right:
        other_item = _select_other_item(project, item, other_project)
    rubric, other_rubric = project.grader.rubrics[item], other_project.grader.rubrics[other_item]
    _render_mismatch_warnings(rubric, other_rubric)
    other_grades = widgets.run_task_once(
        project,
        f"compare {item} {other_project.model_path} {other_item}",
        partial(exploring.grade_with_other, entries, other_project, other_item),
    )
    if other_grades is None:
        return
    pairs = [
        GradePair(entry, exploring.get_held_out_grade(entry), other_grade)
        for entry, other_grade in zip(entries, other_grades, strict=True)
    ]
    pairs = exploring.sort_by_difference(pairs, rubric, other_rubric)
    _render_differences(pairs, rubric, other_rubric)
    entry = selectors.select_entry(
        project.state, f"explore/answer/{item}", [pair.entry for pair in pairs]
    )
    pair = next(pair for pair in pairs if pair.entry is entry)
    left, right = st.columns(2, border=True)
    with left:
        _render_explanation(project, entry, pair.grade)
    with right:
        _render_explanation(other_project, entry, pair.other_grade)


def _select_other_item(project: Project, item: str, other_project: Project) -> str:
    rubrics = other_project.grader.rubrics
    best_item = exploring.find_matching_item(item, project.grader.rubrics[item], rubrics)
    key = f"explore/other_item/{other_project.id}/{item}"
    return selectors.select_item(
        project.state, key, {best_item: rubrics[best_item], **rubrics}, "Its question"
    )


def _render_mismatch_warnings(rubric: Rubric, other_rubric: Rubric) -> None:
    if not (rubric.question and other_rubric.question):
        widgets.render_text(
            "One of these graders has no question text. Check that both grade the same question.",
            "flag",
        )
    elif not exploring.is_same_question(rubric, other_rubric):
        widgets.render_text(
            "The other grader was trained on a different question, so its grades may mean nothing "
            f"here: “{other_rubric.question}”",
            "flag",
        )
    if rubric.labels != other_rubric.labels:
        widgets.render_text(
            "These graders have different scales. Differences are sorted by share of each scale.",
            "flag",
        )


def _render_differences(pairs: Sequence[GradePair], rubric: Rubric, other_rubric: Rubric) -> None:
    if rubric.labels == other_rubric.labels:
        entries, *grade_lists = zip(*pairs, strict=True)
        pairs = [pair for pair in pairs if pair.grade.label != pair.other_grade.label]
        summary = f"They differ on {len(pairs)} of {format_count(len(entries), 'answer')}."
        if marked_count := sum(entry.human_label is not None for entry in entries):
            own, other = (exploring.count_agreements(entries, g, rubric) for g in grade_lists)
            summary += (
                f" Of {format_count(marked_count, 'mark')}, this grader matches {own} "
                f"({own / marked_count:.0%}), and the other {other} ({other / marked_count:.0%})."
            )
        if marked_count and rubric.level_points:
            errors = [exploring.compute_point_error(entries, g, rubric) for g in grade_lists]
            summary += f" Their mean errors are {errors[0]:.2f} and {errors[1]:.2f} points."
        widgets.render_text(summary, "note")
    st.caption("An answer that a grader trained on shows the grade that it got while held out.")
    rows = [
        {
            "Id": entry.answer.id,
            "Mark": format_mark(rubric, entry.human_label or ""),
            "This grader": format_mark(rubric, grade.label),
            "Other grader": format_mark(other_rubric, other_grade.label),
            "Answer": entry.answer.text,
        }
        for entry, grade, other_grade in pairs
    ]
    if rows:
        st.dataframe(rows, hide_index=True, height=240 if len(rows) > 5 else "auto")


def _render_explanation(project: Project, entry: Entry, grade: Grade) -> None:
    with project.lock:
        [explanation] = project.grader.explain([replace(entry.answer, item=grade.item, marks={})])
    rubric = project.grader.rubrics[grade.item]
    widgets.render_text(f"{project.name}: {format_mark(rubric, grade.label)}", "note")
    st.html(explanation.to_html("highlighted"))
    render_grade_notes(rubric, grade, explanation)
