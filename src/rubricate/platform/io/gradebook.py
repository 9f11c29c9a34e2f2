"""Import files for the gradebooks of Canvas and Moodle."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.io.cell_escaping import is_formula
from rubricate.platform.io.grade_rows import GRADE_COLUMNS
from rubricate.platform.io.gradebook_changes import (
    GradeChange,
    find_protection_reason,
    iter_changes,
)
from rubricate.platform.io.gradebook_names import (
    ID_COLUMNS,
    build_item_column_names,
    escape_assignment_id,
    find_assignment_column,
    resolve_id_column,
    validate_assignment_name,
)
from rubricate.platform.io.gradebook_tables import (
    ImportTable,
    build_canvas_tables,
    build_id_cells,
    build_moodle_tables,
    fill_worksheet,
    select_roster_id_column,
)
from rubricate.platform.io.gradebook_totals import (
    Totals,
    compute_total,
    group_by_student,
    split_by_item,
)
from rubricate.platform.io.gradebook_warnings import iter_assignment_warnings, iter_points_warnings
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.io.points import ItemPoints, PointsMap, compute_item_points
from rubricate.platform.io.readers import read_dataframe, read_records, read_table
from rubricate.platform.io.roster import Roster, read_roster
from rubricate.platform.io.roster_matching import RosterMatch, match_roster
from rubricate.platform.io.tables import Table, normalize_column_name
from rubricate.platform.io.writers import check_output, write_table
from rubricate.platform.results.grades import Grade

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["ID_COLUMNS", "Gradebook", "build_gradebook", "get_output_paths", "write_gradebook"]

type Grades = str | Path | pd.DataFrame | Iterable[Grade | Mapping[str, Any]]

_FLAGGED_REASON = "with an answer still to review"


@dataclass(frozen=True)
class Gradebook:
    """The rows of the import files, and which students they include."""

    tables: list[ImportTable]
    """The rows of each file. A column that only some students have needs a file of its own,
    because an empty cell would clear a grade or feedback."""
    id_column: str
    student_count: int
    """The number of students in `tables`."""
    withheld_ids: tuple[str, ...]
    """The ids of students who are omitted because an answer is still flagged for review."""
    warnings: tuple[str, ...]
    unmatched_ids: tuple[str, ...] = ()
    """The ids that are omitted because they match no student of the roster, or several."""
    ungraded_students: tuple[str, ...] = ()
    """The names of the roster's students who are not in the grades."""
    changes: tuple[GradeChange, ...] | None = None
    """The differences from the roster's grades. None without a gradebook export as the roster."""

    @property
    def rows(self) -> ImportTable:
        """The rows of the first file."""
        return self.tables[0]


def write_gradebook(
    grades: Grades,
    path: str | Path,
    to: str,
    *,
    points: PointsMap | None = None,
    name: str | None = None,
    id_column: str | None = None,
    each_item: bool = False,
    include_flagged: bool = False,
    rescale: bool = False,
    roster: str | Path | Roster | None = None,
    force: bool = False,
) -> Gradebook:
    """Write a CSV file for import into a gradebook.

    Args:
        grades: What `grade` returned or wrote. A teacher may have corrected its labels or
            points.
        path: The .csv file to write. Any further tables go to `NAME-part2.csv` and so on.
        to: "canvas" or "moodle".
        points: Points by level or label. By default, each has its points in the rubric.
        name: The assignment's name. Defaults to the stem of `path`.
        id_column: The gradebook's column for the ids. By default, inferred from their form.
        each_item: Write one column per item, instead of their sum.
        include_flagged: Include students with an answer that is still flagged for review.
        rescale: Scale each item's points to its maximum in the export that was graded.
        roster: The platform's gradebook export or a class list, to match the students against.
            A Moodle offline grading worksheet is filled in.
        force: Replace a file even if it is not an unedited output.

    Raises:
        InputError: An argument or a row of `grades` is invalid, or no student can be included.
        OutputError: `path` cannot be written.
    """
    path = Path(path)
    input_paths = [Path(source) for source in (grades, roster) if isinstance(source, str | Path)]
    with allow_overwrite(force):
        check_output(path, [".csv"], input_paths)
    if isinstance(roster, str | Path):
        roster = read_roster(roster)
    if not name:
        # A browser's `Quiz (2).csv` must not become Canvas's assignment 2.
        is_new = to.lower() == "canvas" and not find_assignment_column(
            path.stem, roster, match_id=False
        )
        name = escape_assignment_id(path.stem) if is_new else path.stem
    gradebook = build_gradebook(
        grades,
        to,
        name,
        points=points,
        id_column=id_column,
        each_item=each_item,
        include_flagged=include_flagged,
        rescale=rescale,
        roster=roster,
    )
    output_paths = get_output_paths(path, len(gradebook.tables))
    with allow_overwrite(force):
        for output_path in output_paths[1:]:
            check_output(output_path, [".csv"], input_paths)
        for rows, output_path in zip(gradebook.tables, output_paths, strict=True):
            write_table(rows, output_path)
    return gradebook


def get_output_paths(path: Path, table_count: int) -> list[Path]:
    """Return the file for each of a gradebook's tables."""
    return [path, *(path.with_stem(f"{path.stem}-part{n}") for n in range(2, table_count + 1))]


def build_gradebook(
    grades: Grades,
    to: str,
    name: str,
    *,
    points: PointsMap | None,
    id_column: str | None,
    each_item: bool,
    include_flagged: bool,
    rescale: bool = False,
    roster: Roster | None = None,
) -> Gradebook:
    """Like `write_gradebook`, but without writing a file."""
    lms, name = to.lower(), name.strip()
    _validate_arguments(lms, name, roster, each_item)
    results = group_by_student(compute_item_points(_read_grades(grades), points, rescale=rescale))
    items = list(dict.fromkeys(item for row in results.values() for item in row))
    match = match_roster(results, roster, id_column) if roster else RosterMatch({}, (), ())
    # A plain class list verifies the ids, but has no grades and none of the platform's ids.
    export = roster if roster and roster.lms else None
    students = match.students if export else {}
    if export:
        id_column = select_roster_id_column(export, students.values())
    else:
        id_column = resolve_id_column(lms, match.students or results, id_column)
    all_totals = _compute_totals(results, items, lms, name, export, each_item)

    def find_omission_reason(student_id: str) -> str | None:
        if roster and student_id not in match.students:
            return f"without exactly one match in {roster.source}"
        if not include_flagged and any(row.needs_review for row in results[student_id].values()):
            return _FLAGGED_REASON
        if student_id not in all_totals:
            return "whose points for the quiz's other questions (other_points) are unknown"
        if export is None:
            return "whose id is a spreadsheet formula" if is_formula(student_id) else None
        is_partial = not each_item and len(results[student_id]) < len(items)
        return find_protection_reason(
            export, students[student_id], all_totals[student_id], is_partial=is_partial
        )

    totals: Totals = {}
    omitted_ids: dict[str, list[str]] = defaultdict(list)
    for student_id in results:
        if reason := find_omission_reason(student_id):
            omitted_ids[reason].append(student_id)
        else:
            totals[student_id] = all_totals[student_id]
    warnings = [
        f"Left out {format_count(len(ids), 'student')} {reason}: {format_list(ids)}."
        for reason, ids in omitted_ids.items()
    ]
    if not totals and list(omitted_ids) == [_FLAGGED_REASON]:
        raise InputError(
            "Every student has an answer that is still flagged for review. Check those answers and "
            "set review to false, or include them as they are with --include-flagged."
        )
    warnings += iter_assignment_warnings(all_totals, lms, export)
    if not totals:
        raise InputError(" ".join(["No student can be written.", *warnings]))

    id_cells = {key: build_id_cells(lms, id_column, key, students.get(key)) for key in totals}
    if export and export.is_worksheet:
        tables = [fill_worksheet(totals, students)]
    elif lms == "moodle":
        tables = build_moodle_tables(totals, id_cells, students)
    else:
        tables = build_canvas_tables(totals, id_cells, export.max_points if export else {})
    warnings += iter_points_warnings([results[key] for key in totals], len(items), each_item)
    warnings += _iter_file_warnings(results, len(tables), has_roster=roster is not None)
    changes = (change for key in totals for change in iter_changes(key, students[key], totals[key]))
    return Gradebook(
        tables,
        id_column,
        len(totals),
        tuple(omitted_ids[_FLAGGED_REASON]),
        tuple(warnings),
        match.unmatched_ids,
        tuple(student.display_name for student in match.ungraded_students),
        tuple(changes) if export else None,
    )


def _validate_arguments(lms: str, name: str, roster: Roster | None, each_item: bool) -> None:
    if lms not in ID_COLUMNS:
        raise InputError(f"Cannot write a gradebook for {lms!r}. Choose canvas or moodle.")
    validate_assignment_name(lms, name)
    if roster and roster.lms and roster.lms != lms:
        raise InputError(f"{roster.source} is from {roster.lms.title()}. Give --to {roster.lms}.")
    if roster and roster.is_worksheet and each_item:
        raise InputError(f"{roster.source} has one grade per student. Remove --each-item.")
    if roster and roster.is_worksheet and "Scale" in roster.students[0].cells:
        raise InputError(
            f"{roster.source} is graded on a scale, which takes no points. Set the assignment's "
            "grade type to Point, and download the worksheet again."
        )


def _read_grades(grades: Grades) -> Table:
    if isinstance(grades, str | Path):
        return read_table(grades, lambda name: normalize_column_name(name) in GRADE_COLUMNS)
    if hasattr(grades, "columns"):
        return read_dataframe(grades)  # type: ignore[arg-type]
    records = (grade.to_row() if isinstance(grade, Grade) else grade for grade in grades)
    return read_records("The grades", records)


def _compute_totals(
    results: Mapping[str, Mapping[str, ItemPoints]],
    items: list[str],
    lms: str,
    name: str,
    export: Roster | None,
    each_item: bool,
) -> Totals:
    """Return the totals under the export's column names, for the students whose total is known."""
    if each_item:
        column_names = build_item_column_names(lms, name, items, export)
        return {key: split_by_item(row, column_names) for key, row in results.items()}
    column_name = find_assignment_column(name, export) or name
    return {
        key: {column_name: total}
        for key, row in results.items()
        if (total := compute_total(list(row.values()), label_feedback=len(items) > 1))
    }


def _iter_file_warnings(
    student_ids: Collection[str], table_count: int, *, has_roster: bool
) -> Iterator[str]:
    if table_count > 1:
        yield (
            f"There are {table_count} files to import, in order, because in one file the empty "
            "cells would clear existing grades or feedback."
        )
    if not has_roster and set(student_ids) == {str(i + 1) for i in range(len(student_ids))}:
        yield "The ids count up from 1. Check that they are students' ids, not row numbers."
