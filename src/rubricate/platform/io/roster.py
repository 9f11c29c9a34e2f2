"""The students of a Canvas or Moodle gradebook export, or of a plain class list."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.cell_escaping import unescape_cell
from rubricate.platform.io.readers import read_table
from rubricate.platform.io.tables import LoadedTable, is_unlabeled, normalize_column_name

CANVAS_ASSIGNMENT_ID = re.compile(r"\s\((\d+)\)$")
"""The suffix by which Canvas identifies an assignment's column."""
WORKSHEET_ID_COLUMN = "Identifier"
WORKSHEET_GRADE_COLUMN = "Grade"
WORKSHEET_FEEDBACK_COLUMN = "Feedback comments"

# Moodle's importer requires these columns of an offline grading worksheet.
_WORKSHEET_COLUMNS = {WORKSHEET_ID_COLUMN, WORKSHEET_GRADE_COLUMN, "Last modified (grade)"}
# Each pattern matches a whole normalized column name.
_ID_COLUMN = re.compile(
    "id|identifier|sis(user|login)?id|integrationid|idnumber|sid|(user|login|net)id|username|login"
    "|student(id|number|no)|(student)?email(address)?"
)
_FULL_NAME_COLUMN = re.compile("student|(student|full)?name")
_FIRST_NAME_COLUMN = re.compile("(first|given|fore)name")
_LAST_NAME_COLUMN = re.compile("(last|family|sur)name")
_MOODLE_GRADE_COLUMN = re.compile(r".*\((Real|Percentage|Letter|Feedback)\)", re.DOTALL)
_TEST_STUDENT_NAMES = ("teststudent", "studenttest")
# Canvas translates the test student's name, but its login is always a SHA-1 digest.
_TEST_STUDENT_LOGIN = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class RosterStudent:
    """One student's row."""

    ids: Mapping[str, str]
    """The non-empty ids by column name, in the file's column order."""
    name: str
    """Empty if the roster has no names."""
    grades: Mapping[str, str]
    """The non-empty cells of `Roster.grade_columns`, unparsed: Canvas writes `EX` for excused."""
    cells: Mapping[str, str]
    """The whole row, by column name."""

    @property
    def display_name(self) -> str:
        """The name, else the first id."""
        return self.name or next(iter(self.ids.values()))


@dataclass(frozen=True)
class Roster:
    """The students of a class, in file order."""

    source: str
    lms: str | None
    """Either "canvas" or "moodle", or None for a plain class list."""
    students: tuple[RosterStudent, ...]
    id_columns: tuple[str, ...]
    grade_columns: tuple[str, ...]
    """The assignments' columns, including Moodle's feedback columns."""
    max_points: Mapping[str, str]
    """Canvas's Points Possible row or a worksheet's maximum grade, by column name."""
    is_worksheet: bool = False
    """Whether the file is a Moodle assignment's offline grading worksheet."""


def read_roster(path: str | Path) -> Roster:
    """Read a gradebook export or a class list, without the rows that are not students.

    Raises:
        InputError: The file is unreadable, has no id or name column, or has no students.
    """
    return build_roster(read_table(path, is_roster_column))


def build_roster(table: LoadedTable) -> Roster:
    """Like `read_roster`, for a table that is already in memory."""
    header, lms = table.header, detect_lms(table.header)
    id_columns = _find_columns(header, _ID_COLUMN)
    name_columns = _find_name_columns(header)
    if not id_columns and not name_columns:
        raise InputError(
            f"{table.source} has no column of student ids or names. Its columns are: "
            f"{format_list(header)}. Name one of them id, email or name."
        )
    grade_pattern = CANVAS_ASSIGNMENT_ID if lms == "canvas" else _MOODLE_GRADE_COLUMN
    grade_columns = tuple(filter(grade_pattern.search, header)) if lms else ()
    if is_worksheet := _WORKSHEET_COLUMNS.issubset(header):
        grade_columns = (WORKSHEET_GRADE_COLUMN,)
    students, max_points = [], {}
    for row in table.rows:
        cells = dict(zip(header, map(unescape_cell, row.cells), strict=True))
        grades = {name: cells[name] for name in grade_columns if not is_unlabeled(cells[name])}
        if _is_student(cells, id_columns, name_columns, lms):
            ids = {name: cells[name] for name in id_columns if cells[name]}
            full_name = " ".join(cells[name] for name in name_columns).strip()
            students.append(RosterStudent(ids, full_name, grades, cells))
        elif "pointspossible" in map(normalize_column_name, row.cells[:2]):
            max_points = grades
    if not students:
        raise InputError(f"{table.source} has no students. Export the gradebook again.")
    if is_worksheet:
        cells = {normalize_column_name(name): cell for name, cell in students[0].cells.items()}
        max_points = {WORKSHEET_GRADE_COLUMN: cells.get("maximumgrade", "")}
    return Roster(
        table.source, lms, tuple(students), id_columns, grade_columns, max_points, is_worksheet
    )


def is_roster_column(column_name: str) -> bool:
    """Whether the column holds students' ids or names."""
    patterns = (_ID_COLUMN, _FULL_NAME_COLUMN, _FIRST_NAME_COLUMN, _LAST_NAME_COLUMN)
    return any(_find_columns([column_name], pattern) for pattern in patterns)


def detect_lms(header: Sequence[str]) -> str | None:
    """Return "canvas" or "moodle" for a gradebook export's header, else None."""
    names = set(map(normalize_column_name, header))
    # A plain class list can also have Student, ID and Section.
    has_canvas_column = "sisloginid" in names or any(map(CANVAS_ASSIGNMENT_ID.search, header))
    if has_canvas_column and {"id", "section"} <= names and names & {"student", "lastname"}:
        return "canvas"
    if _WORKSHEET_COLUMNS.issubset(header):
        return "moodle"
    if "lastdownloadedfromthiscourse" in names or any(map(_MOODLE_GRADE_COLUMN.fullmatch, header)):
        return "moodle"
    return None


def is_gradebook_header(header: Sequence[str]) -> bool:
    """Whether the header is that of a Canvas or Moodle gradebook export."""
    return detect_lms(header) is not None


def is_student_row(header: Sequence[str], cells: Sequence[str]) -> bool:
    """False for Canvas's Points Possible row, its posting-policy row and its test student."""
    values = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
    id_columns = _find_columns(header, _ID_COLUMN)
    return _is_student(values, id_columns, _find_name_columns(header), detect_lms(header))


def _is_student(
    values: Mapping[str, str],
    id_columns: Sequence[str],
    name_columns: Sequence[str],
    lms: str | None,
) -> bool:
    full_name = normalize_column_name("".join(values.get(name, "") for name in name_columns))
    has_id = any(values.get(name) for name in id_columns)
    if full_name in _TEST_STUDENT_NAMES or full_name == "pointspossible":
        return False
    if lms == "canvas":
        return has_id and not _TEST_STUDENT_LOGIN.fullmatch(values.get("SIS Login ID", ""))
    return has_id or bool(full_name)


def _find_columns(header: Sequence[str], pattern: re.Pattern[str]) -> tuple[str, ...]:
    return tuple(name for name in header if pattern.fullmatch(normalize_column_name(name)))


def _find_name_columns(header: Sequence[str]) -> tuple[str, ...]:
    """Return the full name's column, else those of the first and last name."""
    return (
        _find_columns(header, _FULL_NAME_COLUMN)[:1]
        or _find_columns(header, _FIRST_NAME_COLUMN)[:1]
        + _find_columns(header, _LAST_NAME_COLUMN)[:1]
    )
