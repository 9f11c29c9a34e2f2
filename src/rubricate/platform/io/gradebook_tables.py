"""The layouts of the import files. No layout has an empty cell that would clear a value."""

import html
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.cell_escaping import IdColumnName, has_formula_prefix
from rubricate.platform.io.gradebook_names import (
    CANVAS_STUDENT_COLUMNS,
    ID_COLUMNS,
    get_feedback_column_name,
)
from rubricate.platform.io.gradebook_totals import Totals, format_points, get_common_max_points
from rubricate.platform.io.roster import (
    WORKSHEET_FEEDBACK_COLUMN,
    WORKSHEET_GRADE_COLUMN,
    WORKSHEET_ID_COLUMN,
    Roster,
    RosterStudent,
)
from rubricate.platform.labels import parse_label_number
from rubricate.platform.text.markup import convert_html

type ImportTable = list[dict[str, Any]]
type IdCells = Mapping[str, dict[str, str]]
"""The cells that identify each student to the importer, by student id."""


def select_roster_id_column(roster: Roster, students: Collection[RosterStudent]) -> str:
    """Return the first column by which the importer can find every one of `students`."""
    column_names = [WORKSHEET_ID_COLUMN] if roster.is_worksheet else ID_COLUMNS[str(roster.lms)]
    for name in column_names:
        if len({student.ids.get(name) for student in students} - {None}) == len(students):
            return name
    raise InputError(
        f"{roster.source} has no column with a unique id for every student. "
        f"Export it with one of: {format_list(column_names)}."
    )


def build_id_cells(
    lms: str, id_column: str, student_id: str, student: RosterStudent | None = None
) -> dict[str, str]:
    """Return the cells that identify a student: those of the platform's roster, if given."""
    if lms == "moodle":
        return {IdColumnName(id_column): student.ids[id_column] if student else student_id}
    # Canvas displays the `Student` cell of an unmatched row, so that the teacher can match it.
    cells = {"Student": student_id, id_column: student_id}
    if student:
        cells = {**student.cells, "Student": student.name}
    return {IdColumnName(name): cells.get(name, "") for name in CANVAS_STUDENT_COLUMNS}


def build_canvas_tables(
    totals: Totals, id_cells: IdCells, existing_max_points: Mapping[str, str]
) -> list[ImportTable]:
    """Return one table per set of students. `existing_max_points` is the roster's, by column."""
    tables = []
    for student_ids, column_names in _group_columns(totals).items():
        rows = _build_rows(totals, id_cells, student_ids, column_names)
        maxima = {
            name: parse_label_number(existing_max_points.get(name, ""))
            or get_common_max_points(totals, name)
            for name in column_names
        }
        cells = {name: format_points(value) for name, value in maxima.items() if value is not None}
        if len(cells) == len(maxima):
            rows.insert(0, build_id_cells("canvas", "Student", "Points Possible") | cells)
        tables.append(rows)
    return tables


def build_moodle_tables(
    totals: Totals, id_cells: IdCells, students: Mapping[str, RosterStudent]
) -> list[ImportTable]:
    """Return one table per set of students. Feedback for only some students gets its own."""
    tables = {
        student_ids: _build_rows(totals, id_cells, student_ids, column_names)
        for student_ids, column_names in _group_columns(totals).items()
    }
    for column_name in _get_column_names(totals):
        feedback_column = get_feedback_column_name(column_name)
        student_ids = tuple(
            key for key, row in totals.items() if column_name in row and row[column_name].feedback
        )
        if not student_ids:
            continue
        rows = tables.setdefault(student_ids, [dict(id_cells[key]) for key in student_ids])
        for key, row in zip(student_ids, rows, strict=True):
            total = totals[key][column_name]
            previous = students[key].cells.get(feedback_column, "") if key in students else ""
            row[column_name] = format_points(total.points)
            row[feedback_column] = _append_feedback(previous, total.feedback)
    return list(tables.values())


def fill_worksheet(totals: Totals, students: Mapping[str, RosterStudent]) -> ImportTable:
    """Return the graded students' rows of a Moodle offline grading worksheet."""
    has_feedback = any(row[WORKSHEET_GRADE_COLUMN].feedback for row in totals.values())
    rows = []
    for student_id, row in totals.items():
        total = row[WORKSHEET_GRADE_COLUMN]
        cells = {**students[student_id].cells, WORKSHEET_GRADE_COLUMN: format_points(total.points)}
        # Moodle stores every cell of this column, so it is written only if there is new feedback.
        previous = cells.pop(WORKSHEET_FEEDBACK_COLUMN, None)
        if has_feedback and previous is not None:
            cells[WORKSHEET_FEEDBACK_COLUMN] = _append_feedback(previous, total.feedback)
        rows.append(cells)
    return rows


def _get_column_names(totals: Totals) -> list[str]:
    return list(dict.fromkeys(name for row in totals.values() for name in row))


def _group_columns(totals: Totals) -> dict[tuple[str, ...], list[str]]:
    """Group the columns by the students who have a grade in them, the largest group first."""
    groups = defaultdict(list)
    for name in _get_column_names(totals):
        groups[tuple(key for key, row in totals.items() if name in row)].append(name)
    return dict(sorted(groups.items(), key=lambda group: -len(group[0])))


def _build_rows(
    totals: Totals, id_cells: IdCells, student_ids: Iterable[str], column_names: list[str]
) -> ImportTable:
    return [
        id_cells[key] | {name: format_points(totals[key][name].points) for name in column_names}
        for key in student_ids
    ]


def _append_feedback(previous_markup: str, text: str) -> str:
    """Return HTML, which is how Moodle renders feedback. `text` is added unless it is present."""
    markup = html.escape(text, quote=False)
    # A leading tag also keeps a spreadsheet from evaluating the cell, without an apostrophe.
    if has_formula_prefix(previous_markup):
        previous_markup = f"<p>{previous_markup}</p>"
    if previous_markup or "\n" in text or has_formula_prefix(text):
        markup = f"<p>{'<br>'.join(markup.splitlines())}</p>"
    if previous_markup and "".join(text.split()) in "".join(convert_html(previous_markup).split()):
        return previous_markup
    return previous_markup + markup
