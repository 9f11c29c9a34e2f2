"""The `gradebook` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rubricate.app import console
from rubricate.platform.errors import format_count

if TYPE_CHECKING:
    from rubricate.platform.io.gradebook_changes import GradeChange

MAX_DISPLAYED_CHANGES = 20


def export_gradebook(
    grades_path: Annotated[
        Path,
        typer.Argument(metavar="GRADES", help="What `grade` wrote. You may correct its labels."),
    ],
    lms: Annotated[
        str, typer.Option("--to", metavar="canvas|moodle", help="Where it will be imported.")
    ],
    output_path: Annotated[Path, typer.Option("--out", help="The .csv file to write.")],
    points: Annotated[
        list[str] | None,
        typer.Option(metavar="LEVEL=POINTS,...", help="Without it, the points in the grades."),
    ] = None,
    assignment_name: Annotated[
        str | None, typer.Option("--name", help="The assignment. Without it, the name of --out.")
    ] = None,
    id_column: Annotated[
        str | None,
        typer.Option(help="What the ids are to the gradebook, such as 'SIS User ID' or Username."),
    ] = None,
    each_item: Annotated[
        bool, typer.Option("--each-item", help="A column for each item, in place of their sum.")
    ] = False,
    include_flagged: Annotated[
        bool, typer.Option("--include-flagged", help="Write grades still flagged for review too.")
    ] = False,
    rescale: Annotated[
        bool, typer.Option("--rescale", help="Scale each item to its maximum in the export.")
    ] = False,
    roster_path: Annotated[
        Path | None,
        typer.Option(
            "--roster",
            help="The gradebook's export, to match students and show what changes. "
            "A Moodle grading worksheet is filled in.",
        ),
    ] = None,
) -> None:
    """Turn grades into a file that the gradebook of Canvas or Moodle imports."""
    from rubricate.platform.io.gradebook import get_output_paths, write_gradebook
    from rubricate.platform.io.points import parse_points

    gradebook = write_gradebook(
        grades_path,
        output_path,
        lms,
        points=parse_points(points or ()),
        name=assignment_name,
        id_column=id_column,
        each_item=each_item,
        include_flagged=include_flagged,
        rescale=rescale,
        roster=roster_path,
    )
    *output_paths, unused_path = get_output_paths(output_path, len(gradebook.tables) + 1)
    console.print_line(
        f"Wrote {format_count(gradebook.student_count, 'student')} to "
        f"{', '.join(map(str, output_paths))}, by the column {gradebook.id_column!r}."
    )
    if gradebook.changes is not None:
        _print_changes(gradebook.changes)
    for heading, names in (
        ("Not matched in the roster", gradebook.unmatched_ids),
        ("In the roster, but not in the grades", gradebook.ungraded_students),
    ):
        if names:
            console.print_line(f"{heading}: {'; '.join(names)}.", "yellow")
    if unused_path.exists():
        console.print_line(f"{unused_path} is not from this run. Do not import it.", "yellow")
    for warning in gradebook.warnings:
        console.print_line(warning, "yellow")
    if gradebook.withheld_ids:
        console.print_line("Check their answers and set review to false, or add --include-flagged.")


def _print_changes(changes: Sequence["GradeChange"]) -> None:
    """Print the counts, every lowered grade, and the first of the other replaced grades."""
    lowered = [change for change in changes if change.is_lowered]
    replaced = [change for change in changes if change.old_grade and not change.is_lowered]
    new_count = len(changes) - len(lowered) - len(replaced)
    console.print_line(
        f"The import would add {format_count(new_count, 'grade')}, lower {len(lowered):,}, "
        f"and raise or replace {len(replaced):,}."
    )
    for change in (*lowered, *replaced[:MAX_DISPLAYED_CHANGES]):
        console.print_line(
            f"  {'Lowered' if change.is_lowered else 'Changed'}: "
            f"{change.student_name or change.student_id}, {change.assignment}, "
            f"from {change.old_grade} to {change.new_grade}",
            "red" if change.is_lowered else None,
        )
    if len(replaced) > MAX_DISPLAYED_CHANGES:
        console.print_line(f"  and {len(replaced) - MAX_DISPLAYED_CHANGES:,} more, none lowered")
