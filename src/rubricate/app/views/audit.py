"""The Audit page: agreement between grader and raters, and their alignment with the rubric."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from rubricate.app.views import audit_matches, selectors, widgets
from rubricate.app.views.formatting import render_table
from rubricate.app.views.persistence import bind_widget
from rubricate.app.workspace import Project, auditing, corrections, reports
from rubricate.app.workspace.reports import StoredReport
from rubricate.audit.evaluation.api import DEFAULT_MIN_GROUP_SIZE
from rubricate.audit.report import Report
from rubricate.platform.errors import format_count
from rubricate.platform.html_rendering import format_signed
from rubricate.platform.progress import Progress
from rubricate.platform.rubric import Rubric

SECTIONS = ["Agreement", "Rubric", "Matches", "Corrections"]


def render_page(project: Project) -> None:
    st.title("Audit")
    entries = widgets.get_entries_or_notify(project)
    if not entries:
        return
    auditing.record_rubric_versions(project, include_current=False)
    if not any(entry.human_label for entry in entries):
        st.info("An audit compares the grader with people's marks. Give some on **Mark**.")
        return
    section = selectors.select_section(project.state, "audit/section", SECTIONS)
    if section == "Agreement":
        _render_evaluation(project)
    elif section == "Rubric":
        _render_rubric_audit(project)
    elif section == "Matches":
        audit_matches.render_matches(project, entries)
    else:
        audit_matches.render_corrections(project, entries)


def _request_report(
    project: Project,
    name: str,
    button_text: str,
    inputs: Mapping[str, Any],
    build_report: Callable[[Progress], Report],
) -> StoredReport | None:
    """Render the button that builds a report. Return the stored report only if it is current."""
    fingerprint = reports.compute_fingerprint(project, inputs)
    task = project.background_tasks.get(name)
    if task and task.is_running:
        widgets.render_task_progress(task)
        return None
    report = reports.load_report(project, name)
    if report and not report.find_changed_inputs(fingerprint):
        _render_downloads(report, name)
        return report
    if task and task.error:
        widgets.render_text(task.error, "error")
    elif report:
        changes = ", ".join(report.find_changed_inputs(fingerprint))
        widgets.render_text(f"The last {name} is out of date. Changed: {changes}.", "flag")
    if st.button(button_text, type="primary"):
        project.start_task(
            name,
            lambda progress: reports.store_report(
                project, name, fingerprint, partial(build_report, progress)
            ),
        )
        st.rerun()
    return None


def _render_downloads(report: StoredReport, name: str) -> None:
    with st.container(horizontal=True):
        for label, content, file_name, media_type in (
            (f"Download the {name}", report.html, f"{name}.html", "text/html"),
            ("Download as JSON", report.json_text, f"{name}.json", "application/json"),
        ):
            st.download_button(label, content, file_name, media_type, on_click="ignore")


def _embed_report(report: StoredReport) -> None:
    # Without <base>, the report's anchor links would load the app inside the iframe.
    st.iframe(report.html.replace("<head>", '<head><base href="about:srcdoc">', 1), height=900)


def _select_student_column(project: Project, columns: Sequence[str], container: Any) -> str | None:
    names = {"": "None", auditing.ANSWER_ID_COLUMN: "The answer's id"}
    # Ids that repeat across items identify students, so they are the default.
    if len({answer.id for answer in project.answers}) < len(project.answers):
        names = dict(reversed(names.items()))
    names |= {name: name for name in columns}
    key = "audit/student_column"
    return selectors.select_option(project.state, key, "Student column", names, container) or None


def _render_evaluation(project: Project) -> None:
    store, columns = project.state, auditing.list_metadata_columns(project)
    group_column, student_column, size_column = st.columns([3, 3, 2])
    options: dict[str, Any] = {
        "group_columns": group_column.multiselect(
            "Group columns, to check fairness",
            columns,
            placeholder="None" if columns else "The upload has no other columns",
            **bind_widget(store, "audit/group_columns", [], columns),
        ),
        "student_column": _select_student_column(project, columns, student_column),
        "min_group_size": size_column.number_input(
            "Smallest group shown",
            2,
            **bind_widget(store, "audit/min_group_size", DEFAULT_MIN_GROUP_SIZE),
        ),
    }
    st.caption("With a student column, the intervals count one student's answers as one unit.")
    evaluate = partial(auditing.evaluate_grader, project, **options)
    inputs = {"options": options}
    if report := _request_report(project, "evaluation", "Evaluate the grader", inputs, evaluate):
        _embed_report(report)


def _render_rubric_audit(project: Project) -> None:
    left, right = st.columns(2)
    student_column = _select_student_column(project, auditing.list_metadata_columns(project), left)
    previous, previous_hash = None, ""
    if versions := auditing.list_previous_rubrics(project):
        names = {digest: version.name for digest, version in versions.items()}
        # The selection resets to the latest version whenever one is added.
        key = f"audit/previous/{next(iter(versions))}"
        previous_hash = selectors.select_option(
            project.state, key, "Compare with the rubric", names, right
        )
        previous = versions[previous_hash].rubric
    inputs = {
        "corrections": sorted(corrections.get_active_corrections(project).items()),
        "version to compare with": previous_hash,
        "student column": student_column,
    }
    run_audit = partial(
        auditing.audit_rubric, project, previous=previous, student_column=student_column
    )
    report = _request_report(project, "audit", "Audit the rubric", inputs, run_audit)
    if report is None:
        return
    content = report.content
    widgets.render_text(content["verdict"], "note")
    if previous:
        _render_comparison(project, previous, content)
    st.subheader("Criteria and misconceptions")
    if concept_rows := [*content["criteria"], *content["misconceptions"]]:
        render_table([_format_concept_row(row) for row in concept_rows])
        st.caption(
            "An effect is the difference between answers with and without, at equal length. "
            "Check which answers were counted under **Matches**."
        )
    else:
        st.info("The rubric has no criteria. Add some on the **Rubric** page.")
    st.subheader("The whole report")
    _embed_report(report)


def _format_concept_row(row: Mapping[str, Any]) -> dict[str, Any]:
    def format_effect(source: str) -> str:
        effect, low, high = (row[f"{source}_{suffix}"] for suffix in ("effect", "low", "high"))
        if None in (effect, low, high):
            return ""
        interval = f"{format_signed(low)} to {format_signed(high)}"
        return f"{format_signed(effect)} {row['unit']} ({interval})"

    return {
        "Question": row["part"],
        "Criterion": f"{row['id']}: {row['description']}",
        "Verdict": row["verdict"].replace("_", " "),
        "Answers": row["count"],
        "Effect on raters": format_effect("rater"),
        "Effect on the model": format_effect("model"),
    }


def _render_comparison(project: Project, previous: Rubric, content: Mapping[str, Any]) -> None:
    def format_status(row: Mapping[str, Any], suffix: str) -> str:
        if not (verdict := row[f"verdict_{suffix}"]):
            return "(absent)"
        return f"{verdict.replace('_', ' ')}, {format_count(int(row[f'count_{suffix}']), 'answer')}"

    st.subheader("What changed in the rubric")
    scale_changes = auditing.compare_scales(previous, project.item_rubrics)
    rows = [
        (item, part, before or "(absent)", after or "(absent)")
        for item, part, before, after in scale_changes
    ] + [
        (
            row["part"],
            f"{row['id']} ({row['change']})",
            format_status(row, "before"),
            format_status(row, "after"),
        )
        for row in content["changes"]
        if row["change"] not in ("unchanged", "points only")
    ]
    if rows:
        columns = ("Question", "Part", "Before", "Now")
        render_table([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        st.write("The levels, points, criteria and misconceptions are the same.")
    for row in content["stale"]:
        prefix = f"{row['part']}: " if row["part"] else ""
        widgets.render_text(
            f"{prefix}Check {format_count(row['count'], 'answer')} marked {row['label']}: "
            f"that mark was {row['change']}.",
            "flag",
        )
