"""Comparing new grades with those in a roster, and deciding which must not be replaced."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from rubricate.platform.errors import InputError
from rubricate.platform.io.gradebook_totals import Total, format_points
from rubricate.platform.io.roster import Roster, RosterStudent
from rubricate.platform.io.tables import parse_boolean
from rubricate.platform.labels import parse_label_number

# Both platforms round to 2 decimals on export.
_ROUNDING_TOLERANCE = Decimal("0.005")


@dataclass(frozen=True)
class GradeChange:
    """A grade that the import would add or replace."""

    student_id: str
    student_name: str
    assignment: str
    old_grade: str
    """Empty if the student has no grade yet."""
    new_grade: str
    is_lowered: bool


def iter_changes(
    student_id: str, student: RosterStudent, totals: Mapping[str, Total]
) -> Iterator[GradeChange]:
    """Yield a change for each of `totals`, by column name, that differs from the roster."""
    for column_name, total in totals.items():
        old_grade = student.grades.get(column_name, "")
        old_points = parse_label_number(old_grade)
        if old_points is None or abs(old_points - total.points) > _ROUNDING_TOLERANCE:
            yield GradeChange(
                student_id,
                student.name,
                column_name,
                old_grade,
                format_points(total.points),
                _is_below(total.points, old_points),
            )


def find_protection_reason(
    roster: Roster, student: RosterStudent, totals: Mapping[str, Total], *, is_partial: bool
) -> str | None:
    """Return why the student's existing grades must be kept, as a phrase for a warning.

    Args:
        is_partial: Whether a total lacks an item that other students have.

    Raises:
        InputError: A total exceeds a worksheet's maximum. Moodle would skip it without a message.
    """
    if parse_boolean(student.cells.get("Grade can be changed", "")) is False:
        return "whose grade is locked"
    for column_name, total in totals.items():
        old_grade = student.grades.get(column_name, "")
        max_points = parse_label_number(roster.max_points.get(column_name, ""))
        if roster.is_worksheet and max_points is not None and total.points > max_points:
            raise InputError(
                f"{format_points(total.points)} points exceed the maximum grade in {roster.source}"
                f", {format_points(max_points)}. Give each level its points with --points."
            )
        if old_grade.casefold() in ("ex", "excused"):
            return "who is excused"
        if total.max_points is not None and max_points is not None:
            has_ungraded_part = _is_below(total.max_points, max_points)
        else:
            has_ungraded_part = is_partial
        if has_ungraded_part and _is_below(total.points, parse_label_number(old_grade)):
            return "whose higher grade may include questions that were not graded here"
    return None


def _is_below(points: Decimal, reference: Decimal | None) -> bool:
    return reference is not None and points < reference - _ROUNDING_TOLERANCE
