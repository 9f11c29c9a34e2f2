"""An editable answer with its grade and explanation, shown on the Explore page."""

from dataclasses import replace
from itertools import cycle

import streamlit as st

from rubricate import Answer, Explanation
from rubricate.app.views import selectors, widgets
from rubricate.app.views.formatting import convert_level, format_mark, get_unit, render_table
from rubricate.app.views.persistence import bind_widget
from rubricate.app.workspace import Entry, Project
from rubricate.explain.methods.registry import ATTRIBUTION_METHODS
from rubricate.platform.html_rendering import format_signed
from rubricate.platform.point_scales import format_points
from rubricate.platform.results.grades import Conflict, Grade
from rubricate.platform.results.method_names import format_method_name
from rubricate.platform.rubric import Rubric

COMMON_SECTIONS = [
    "Verification",
    "Draft feedback",
    "How it adds up",
    "Features",
    "Contrast",
    "Precedents",
]
ESSAY_SECTION = "Paragraphs and scales"
MEMBER_NAMES = {
    "encoder": "Neural encoder",
    "forest": "Random forest",
    "xgboost": "Boosted trees",
    "essay": "Essay model",
    "llm": "Language model",
    "small_class": "Gaussian process",
}
CONFLICT_NAMES = {
    "contradiction": "Contradicts the rubric",
    "arithmetic": "Arithmetic error",
    "quantity": "Wrong quantity",
    "reversal": "Reversed relation",
}


def render_answer_detail(project: Project, answer: Answer, entry: Entry | None) -> None:
    """Render `answer`, and regrade it on each edit. `entry` is None if it is not stored."""
    is_essay, rubric = project.grader.reads_essays, project.grader.rubrics[answer.item]
    edit_key = f"explore/edit/{answer.item}/{entry.index if entry else ''}"
    left, right = st.columns([3, 2], gap="large")
    text = left.text_area(
        "Edit the answer, or type your own, and see the grade move",
        height=300 if is_essay else None,
        **bind_widget(project.state, edit_key, answer.text),
    )
    if not text.strip() and entry is None:
        left.info("Type an answer, and press Ctrl+Enter.")
        return
    if entry and text != answer.text:
        left.button(
            "Restore the student's text",
            help="An edit is an experiment. It never changes the student's answer or mark.",
            on_click=project.state.set_value,
            args=(edit_key, answer.text),
        )
    answer = replace(answer, text=text)
    with project.lock:
        [explanation] = project.grader.explain([answer])
    with left:
        st.html(explanation.to_html("highlighted"))
        st.caption(
            f"A straight line raises the grade, and a wavy line lowers it, in {get_unit(rubric)}."
        )
        if explanation.missing:
            widgets.render_text("Not found: " + "; ".join(explanation.missing))
    with right:
        _render_grade(rubric, explanation, entry)
    sections = [*COMMON_SECTIONS, ESSAY_SECTION if is_essay else "Methods"]
    section = selectors.select_section(project.state, "explore/detail", sections)
    with project.lock:
        _render_section(project, answer, explanation, section)


def _render_grade(rubric: Rubric, explanation: Explanation, entry: Entry | None) -> None:
    is_edited = entry is not None and entry.answer.text != explanation.text
    oof_grade = entry.oof_grade if entry and not is_edited else None
    grade, unit = oof_grade or explanation.grade, get_unit(rubric)
    expected_value = convert_level(rubric, grade.expected_level)
    interval = " to ".join(map(format_points, grade.interval or ()))
    widgets.render_text(
        f"{'Held-out grade' if oof_grade else 'Grade'}: {format_mark(rubric, grade.label)}\n"
        f"{grade.confidence:.0%} sure · {expected_value:.2f} {unit} expected"
        + (interval and f" · likely {interval}"),
        "note",
    )
    if entry and is_edited:
        change = format_signed(expected_value - convert_level(rubric, entry.grade.expected_level))
        widgets.render_text(
            f"Before your edit: {format_mark(rubric, entry.grade.label)}. "
            f"Expected change: {change} {unit}."
        )
    elif entry and entry.human_label:
        widgets.render_text(f"Marked {format_mark(rubric, entry.human_label)}.")
    render_grade_notes(rubric, grade, explanation)
    render_table(
        [
            {
                "Model": MEMBER_NAMES.get(name, name.replace("_", " ").capitalize()),
                "Vote": prediction.label,
                f"Expected {unit}": f"{convert_level(rubric, prediction.expected_level):.2f}",
            }
            for name, prediction in grade.votes.items()
        ]
    )
    render_table([{"Trait": name, "Score": f"{t.score:.2f}"} for name, t in grade.traits.items()])


def render_grade_notes(rubric: Rubric, grade: Grade, explanation: Explanation) -> None:
    """Render the flags of `grade`, which may be out of fold while `explanation` is not."""
    if grade.label != explanation.label:
        widgets.render_text(
            "The explanation is of the finished grader, which trained on this answer and gives "
            f"it {format_mark(rubric, explanation.label)}.",
            "muted",
        )
    widgets.render_review_reasons(replace(grade, conflicts=explanation.grade.conflicts))


def _render_verification(rubric: Rubric, grade: Grade) -> None:
    def format_effect(conflict: Conflict) -> str:
        if conflict.effect != "capped":
            is_flagged = conflict.effect == "flagged"
            return "Flagged the grade" if is_flagged else "None: the grade was already low"
        uncapped_value = convert_level(rubric, grade.expected_level - conflict.contribution)
        change = convert_level(rubric, grade.expected_level) - uncapped_value
        return f"Capped the grade: {format_signed(change)} {get_unit(rubric)}"

    if not grade.conflicts:
        st.write("No false statement was found. The checks can miss one.")
    render_table(
        [
            {
                "Statement": conflict.quote,
                "Finding": CONFLICT_NAMES.get(conflict.kind, conflict.kind),
                "Conflicts with": conflict.conflicts_with,
                "Probability": f"{conflict.probability:.0%}",
                "Effect": format_effect(conflict),
            }
            for conflict in grade.conflicts
        ]
    )
    render_table(
        [
            {
                f"Part of the {format_mark(rubric, grade.label)}": part.description,
                "Points": f"{format_points(part.points)} of {format_points(part.max_points)}",
            }
            for part in grade.breakdown
        ]
    )
    render_table(
        [
            {
                "Criterion": verdict.description,
                "The language model's verdict": verdict.status,
                "Evidence": verdict.quote,
            }
            for verdict in grade.verdicts
        ]
    )


def _render_section(
    project: Project, answer: Answer, explanation: Explanation, section: str
) -> None:
    grader, rubric = project.grader, project.grader.rubrics[answer.item]
    if section == "Verification":
        _render_verification(rubric, explanation.grade)
    elif section == "Draft feedback":
        widgets.render_text(
            grader.feedback([answer], rubric=project.rubric_override)[0].message, "answer"
        )
    elif section == "How it adds up":
        st.html(explanation.to_html("accounts"))
    elif section == ESSAY_SECTION:
        st.html(explanation.to_html("outline"))
    elif section == "Features":
        st.caption("The features that moved the tree models most (SHAP values).")
        st.html(explanation.to_html("shap"))
    elif section == "Contrast":
        predicted_labels = (explanation.label, explanation.grade.level)
        names = {"runner-up": "The next most likely grade"} | {
            label: format_mark(rubric, label)
            for label in rubric.labels
            if label not in predicted_labels
        }
        contrast_label = selectors.select_option(
            project.state, "explore/contrast", "Why not", names
        )
        find_deletion = st.toggle(
            "Find the smallest deletion that changes the grade",
            **bind_widget(project.state, "explore/deletion", False),
        )
        [contrast] = grader.explain([answer], against=contrast_label, deletion=find_deletion)
        widgets.render_text(f"Why {contrast.target}, in probability:")
        st.html(contrast.to_html("highlighted"))
        if find_deletion:
            st.html(contrast.to_html("deletion"))
    elif section == "Precedents":
        [neighbor_explanation] = grader.explain([answer], precedents=project.build_neighbor_index())
        if neighbor_explanation.precedents:
            st.html(neighbor_explanation.to_html("precedents"))
        else:
            st.info("No answer here is marked yet. Mark some on **Mark**.")
    else:
        for column, method in zip(cycle(st.columns(2)), ATTRIBUTION_METHODS):
            [method_explanation] = grader.explain([answer], method=method)
            column.caption(
                f"**{format_method_name(method)}.** "
                f"Its weights miss the total by {method_explanation.completeness_error:.0%}."
            )
            column.html(method_explanation.to_html("highlighted"))
