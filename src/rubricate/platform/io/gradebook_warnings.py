"""Warnings about grades that can be imported, but may not have the expected effect."""

from collections.abc import Iterator, Mapping, Sequence

from rubricate.platform.errors import format_count, format_list
from rubricate.platform.io.gradebook_totals import Totals, format_points, get_common_max_points
from rubricate.platform.io.points import ItemPoints
from rubricate.platform.io.roster import (
    CANVAS_ASSIGNMENT_ID,
    WORKSHEET_FEEDBACK_COLUMN,
    Roster,
)
from rubricate.platform.labels import parse_label_number


def iter_assignment_warnings(totals: Totals, lms: str, export: Roster | None) -> Iterator[str]:
    """Compare each column of `totals` with the assignment of that name in `export`."""
    for name in dict.fromkeys(name for row in totals.values() for name in row):
        if export is None:
            if lms == "canvas" and (match := CANVAS_ASSIGNMENT_ID.search(name)):
                yield f"Canvas will write {name!r} to the assignment whose id is {match[1]}."
        elif name not in export.grade_columns:
            yield (
                f"{export.source} has no points for an assignment named {name!r}, so no grades "
                f"were compared. For an existing assignment, give --name one of: "
                f"{format_list(export.grade_columns)}."
            )
        else:
            max_points = get_common_max_points(totals, name)
            expected = parse_label_number(export.max_points.get(name, ""))
            if max_points is not None and expected is not None and round(max_points - expected, 2):
                yield (
                    f"These grades are out of {format_points(max_points)}, but {name!r} is out of "
                    f"{format_points(expected)} in {export.source}. Check --points."
                )
    if (
        export
        and export.is_worksheet
        and WORKSHEET_FEEDBACK_COLUMN not in export.students[0].cells
        and any(total.feedback for row in totals.values() for total in row.values())
    ):
        yield (
            f"No feedback was written, because {export.source} has no column for it. Enable "
            f"{WORKSHEET_FEEDBACK_COLUMN} in the assignment, and download the worksheet again."
        )


def iter_points_warnings(
    students: Sequence[Mapping[str, ItemPoints]], item_count: int, each_item: bool
) -> Iterator[str]:
    """Describe what the totals include and lack. Each student's results are indexed by item."""
    results = [result for student in students for result in student.values()]
    incomplete_ids = [
        next(iter(student.values())).student_id for student in students if len(student) < item_count
    ]
    if incomplete_ids:
        yield (
            f"An item has no grade for {format_count(len(incomplete_ids), 'student')}: "
            f"{format_list(incomplete_ids)}."
        ) + ("" if each_item else " Their totals have no points for it.")
    if not each_item and any(result.other_points for result in results):
        yield "Each total includes the export's points for the questions that were not graded."
    unattainable_maxima = {
        result.item: f"{format_points(result.top_points)} of {format_points(result.max_points)}"
        for result in results
        if result.top_points is not None
        and result.max_points is not None
        and result.top_points < result.max_points
    }
    for item, fraction in unattainable_maxima.items():
        yield (
            f"The highest level{f' of item {item[:60]}' if item else ''} earns only {fraction} "
            "points. To change that, give --rescale or --points."
        )
