"""The column names by which Canvas and Moodle identify students and assignments."""

import re
from collections.abc import Collection, Iterable

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.roster import CANVAS_ASSIGNMENT_ID, WORKSHEET_GRADE_COLUMN, Roster
from rubricate.platform.io.tables import normalize_column_name

_EMAIL, _FULL_NAME = r"\S+@\S+", r"\D+[ ,]\D+"
# Each gradebook's id columns in order of priority, with the pattern that every id must match.
ID_COLUMNS = {
    "canvas": {
        "ID": r"[1-9]\d*",  # Canvas parses it as an integer, so 007 would be student 7.
        "SIS Login ID": _EMAIL,
        "Student": _FULL_NAME,
        "SIS User ID": ".+",
    },
    "moodle": {"Email address": _EMAIL, "ID number": r"\S*\d{3}\S*|\d+", "Username": r"\S+"},
}
CANVAS_STUDENT_COLUMNS = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")

# Canvas ignores any column whose name contains one of these.
_CANVAS_RESERVED_NAME = re.compile("(Current|Final) (Score|Points|Grade)|Override (Score|Grade)")
_MOODLE_POINTS_SUFFIX = " (Real)"


def validate_assignment_name(lms: str, name: str) -> None:
    """Raise `InputError` if the importer would not read `name` as an assignment."""
    is_reserved = lms == "canvas" and _CANVAS_RESERVED_NAME.search(name)
    if is_reserved or name in ("", *CANVAS_STUDENT_COLUMNS, *ID_COLUMNS[lms]):
        raise InputError(f"An assignment cannot be imported as {name!r}. Choose another name.")


def escape_assignment_id(name: str) -> str:
    """Convert `Quiz (2)` to `Quiz [2]`. Canvas would write the former to assignment 2."""
    return CANVAS_ASSIGNMENT_ID.sub(r" [\1]", name).strip()


def build_item_column_names(
    lms: str, name: str, items: Iterable[str], roster: Roster | None
) -> dict[str, str]:
    """Return a distinct column name for each item: the roster's, if it has that assignment."""
    items_by_column: dict[str, str] = {}
    for item in items:
        title = f"{name} {item}".strip()
        if existing_column := find_assignment_column(title, roster, match_id=not item):
            title = existing_column
        elif lms == "canvas" and item:
            title = _CANVAS_RESERVED_NAME.sub(lambda match: match[0].replace(" ", "-"), title)
            title = escape_assignment_id(title)
        column_name, copy_number = title, 1
        while column_name in items_by_column:
            copy_number += 1
            column_name = f"{escape_assignment_id(title)} #{copy_number}"
        items_by_column[column_name] = item
    return {item: column_name for column_name, item in items_by_column.items()}


def find_assignment_column(
    name: str, roster: Roster | None, *, match_id: bool = True
) -> str | None:
    """Return the roster's column of points for the assignment `name`, or None.

    Args:
        match_id: Also accept the whole column name, which in Canvas ends with the assignment id.

    Raises:
        InputError: Several assignments have that name.
    """
    if roster is None:
        return None
    if roster.is_worksheet:
        return WORKSHEET_GRADE_COLUMN
    if match_id and name in roster.grade_columns:
        return name
    matches = [
        column_name
        for column_name in roster.grade_columns
        if name.casefold() in _get_titles(roster.lms, column_name.casefold())
    ]
    if len(matches) > 1:
        raise InputError(
            f"{roster.source} has {len(matches)} assignments named {name!r}. "
            f"Give --name one of: {format_list(matches)}."
        )
    return matches[0] if matches else None


def get_feedback_column_name(column_name: str) -> str:
    """Return the name of the feedback column that Moodle pairs with a grade column."""
    return f"{column_name.removesuffix(_MOODLE_POINTS_SUFFIX)} (Feedback)"


def resolve_id_column(lms: str, student_ids: Collection[str], id_column: str | None) -> str:
    """Return the gradebook's spelling of `id_column`, or infer the column from the ids' form."""
    patterns = ID_COLUMNS[lms]
    for name, pattern in patterns.items():
        if id_column is None:
            if all(re.fullmatch(pattern, student_id) for student_id in student_ids):
                return name
        elif normalize_column_name(name) == normalize_column_name(id_column):
            return name
    if id_column is None:
        raise InputError(
            f"{lms.title()} cannot find students by ids such as {format_list(student_ids, 3)}. "
            f"It needs one of: {format_list(patterns)}. Or give its gradebook export as --roster."
        )
    raise InputError(
        f"{lms.title()} has no column {id_column!r}. Use one of: {format_list(patterns)}."
    )


def _get_titles(lms: str | None, folded_name: str) -> tuple[str, ...]:
    if lms == "canvas":
        return (CANVAS_ASSIGNMENT_ID.sub("", folded_name),)
    title = folded_name.removesuffix(_MOODLE_POINTS_SUFFIX.casefold())
    # Moodle prefixes an activity's title with its type, as in `Quiz: Trees`.
    return (title, title.partition(": ")[2]) if title != folded_name else ()
