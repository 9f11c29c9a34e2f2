"""Each student's points and feedback in each column of a gradebook."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from rubricate.platform.errors import InputError
from rubricate.platform.io.points import ItemPoints


class Total(NamedTuple):
    """One student's result in one assignment."""

    points: Decimal
    max_points: Decimal | None
    """None if it is unknown."""
    feedback: str


type Totals = dict[str, dict[str, Total]]
"""By student id, then by column name. A column without a grade is absent."""


def group_by_student(results: Iterable[ItemPoints]) -> dict[str, dict[str, ItemPoints]]:
    """Index results by student id, then by item. Raises `InputError` on a duplicate."""
    students: dict[str, dict[str, ItemPoints]] = defaultdict(dict)
    for result in results:
        if (previous := students[result.student_id].setdefault(result.item, result)) is not result:
            raise InputError(
                f"{result.location}: {result.student_id[:60]!r} already has a grade for this item "
                f"({previous.location}). Keep one row, or give each student a unique id."
            )
    if not students:
        raise InputError("There are no grades to write. Grade some answers first.")
    return dict(students)


def compute_total(results: Sequence[ItemPoints], *, label_feedback: bool) -> Total | None:
    """Sum one student's items, and the points of the questions that were not graded.

    Args:
        label_feedback: Prefix each item's feedback with the item.

    Returns:
        None if there are such questions, but the student's points for them are unknown.
    """
    other_points = _get_shared_value(results, "other_points")
    other_max_points = _get_shared_value(results, "other_max_points")
    if other_points is None and other_max_points:
        return None
    maxima = [result.max_points for result in results]
    if other_points or other_max_points:
        maxima.append(other_max_points)
    messages = (
        f"{result.item}: {result.feedback}" if label_feedback else result.feedback
        for result in results
        if result.feedback
    )
    return Total(
        sum((result.points for result in results), other_points or Decimal(0)),
        None if None in maxima else sum(filter(None, maxima), Decimal(0)),
        "\n\n".join(messages),
    )


def get_common_max_points(totals: Totals, column_name: str) -> Decimal | None:
    """Return the column's maximum, if it is known and equal for every student."""
    maxima = {row[column_name].max_points for row in totals.values() if column_name in row}
    return maxima.pop() if len(maxima) == 1 else None


def split_by_item(
    results: Mapping[str, ItemPoints], column_names: Mapping[str, str]
) -> dict[str, Total]:
    """Return one student's items as separate assignments. `column_names` is indexed by item."""
    return {
        column_names[item]: Total(result.points, result.max_points, result.feedback)
        for item, result in results.items()
    }


def format_points(points: Decimal) -> str:
    """Format without trailing zeros. Moodle stores 5 decimals, and Canvas displays 2."""
    return f"{round(points, 5).normalize():f}"


def _get_shared_value(results: Sequence[ItemPoints], field_name: str) -> Decimal | None:
    """Return a per-student value, which the grades repeat on each of the student's rows."""
    rows_by_value = {getattr(result, field_name): result for result in results}
    rows_by_value.pop(None, None)
    if len(rows_by_value) > 1:
        first, second, *_ = rows_by_value.values()
        raise InputError(
            f"{second.location}: {field_name} differs from that of the same student in "
            f"{first.location}. Make them equal, or write one gradebook for each quiz."
        )
    return next(iter(rows_by_value), None)
