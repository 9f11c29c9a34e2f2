"""The Export page's gradebook form: roster matching, a preview of changes and downloads."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from rubricate.app.views import persistence, widgets
from rubricate.app.workspace.state import StateStore
from rubricate.platform.answers import SOURCE_COLUMNS
from rubricate.platform.errors import format_count
from rubricate.platform.io.gradebook import ID_COLUMNS, Gradebook, build_gradebook, get_output_paths
from rubricate.platform.io.gradebook_changes import GradeChange
from rubricate.platform.io.roster import Roster, read_roster
from rubricate.platform.io.writers import write_table


def render_form(store: StateStore, project_name: str, rows: list[dict[str, Any]]) -> None:
    def bind_field(name: str, default: Any, choices: list[str] | None = None) -> dict[str, Any]:
        return persistence.bind_widget(store, f"export/{name}", default, choices)

    files = persistence.render_file_uploader(
        store,
        "export/roster",
        "Optional: the gradebook's export, to match students and see what would change, or a "
        "Moodle grading worksheet to fill in",
        ["csv", "tsv", "txt", "xlsx", "xls", "ods"],
    )
    roster = persistence.read_stored_file(files[0], read_roster) if files else None
    is_worksheet = roster is not None and roster.is_worksheet
    with st.container(horizontal=True):
        lms_names = [roster.lms] if roster and roster.lms else list(ID_COLUMNS)
        lms = st.selectbox(
            "Gradebook",
            lms_names,
            format_func=str.title,
            **bind_field("lms", lms_names[0], lms_names),
        )
        assignment_name = project_name
        if not is_worksheet:
            assignment_name = _select_assignment(store, project_name, roster)
        id_columns = list(roster.id_columns if roster and roster.lms else ID_COLUMNS[lms])
        id_column = st.selectbox(
            "The ids are its",
            id_columns,
            None,
            placeholder="Detect automatically",
            **bind_field("id_column", None, id_columns),
        )
    can_split = not is_worksheet and len({row.get("item") for row in rows}) > 1
    each_item = can_split and st.checkbox(
        "A column for each item, in place of their sum", **bind_field("each_item", False)
    )
    include_flagged = any(row["review"] for row in rows) and st.checkbox(
        "Include grades still flagged for review", **bind_field("include_flagged", False)
    )
    has_other_maxima = any(
        row.get(SOURCE_COLUMNS["max_points"]) not in (None, row.get("max_points")) for row in rows
    )
    rescale = has_other_maxima and st.checkbox(
        "Scale the points to the quiz's maximum, which differs from the rubric's",
        **bind_field("rescale", False),
    )
    flagged_ids = {row["id"] for row in rows if row["review"]}
    if not include_flagged and flagged_ids == {row["id"] for row in rows}:
        st.info("Every student has a flagged answer. Mark those on **Mark**.")
        return
    gradebook = build_gradebook(
        rows,
        lms,
        assignment_name,
        points=None,
        rescale=rescale,
        id_column=id_column,
        each_item=each_item,
        include_flagged=include_flagged,
        roster=roster,
    )
    _render_summary(gradebook)
    if gradebook.changes is not None:
        _render_changes(gradebook.changes)
    paths = get_output_paths(Path(f"{lms}.csv"), len(gradebook.tables))
    with st.container(horizontal=True):
        for number, (table, path) in enumerate(zip(gradebook.tables, paths, strict=True), 1):
            suffix = f", file {number} of {len(paths)}" if len(paths) > 1 else ""
            widgets.render_download_button(
                f"Download for {lms.title()}{suffix}", path.name, partial(write_table, table)
            )


def _select_assignment(store: StateStore, project_name: str, roster: Roster | None) -> str:
    """Return a typed name, or one of the roster's assignments."""
    if roster is None or not roster.grade_columns:
        field = persistence.bind_widget(store, "export/assignment", project_name)
        return st.text_input("Assignment", **field)
    field = persistence.bind_widget(store, "export/roster_assignment", project_name)
    column_names = [name for name in roster.grade_columns if not name.endswith("(Feedback)")]
    names = dict.fromkeys([project_name, *column_names, st.session_state[field["key"]]])
    return st.selectbox("Assignment", list(names), accept_new_options=True, **field)


def _render_summary(gradebook: Gradebook) -> None:
    summary = (
        f"{format_count(gradebook.student_count, 'student')}, by the column {gradebook.id_column}."
    )
    widgets.render_text(
        " ".join([summary, *gradebook.warnings]), "flag" if gradebook.warnings else "muted"
    )
    for heading, names in (
        ("Not matched in the roster", gradebook.unmatched_ids),
        ("In the roster, but not in the grades", gradebook.ungraded_students),
    ):
        if names:
            widgets.render_text(f"{heading}: {'; '.join(names)}.", "flag")


def _render_changes(changes: Sequence[GradeChange]) -> None:
    """Render every change, with lowered grades first."""
    lowered_count = sum(change.is_lowered for change in changes)
    widgets.render_text(
        f"The import would change {format_count(len(changes), 'grade')}, "
        f"and lower {lowered_count:,} of them.",
        "flag" if lowered_count else "note",
    )
    records = [
        {
            "Student": change.student_name or change.student_id,
            "Assignment": change.assignment,
            "Now": change.old_grade,
            "After the import": change.new_grade,
            "Lowered": change.is_lowered,
        }
        for change in sorted(changes, key=lambda change: not change.is_lowered)
    ]
    if records:
        st.dataframe(records, hide_index=True)
