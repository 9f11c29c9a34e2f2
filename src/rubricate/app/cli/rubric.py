"""The `rubric` command."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import options
from rubricate.platform.errors import format_count, format_list
from rubricate.platform.io.writers import check_output


@options.add_column_options
def convert_rubric(
    source_path: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE",
            help="A rubric in YAML, a spreadsheet or Canvas's CSV, or answers with references.",
        ),
    ],
    output_path: Annotated[
        Path, typer.Option("--out", help="The .yaml, .xlsx, .csv or .tsv rubric to write.")
    ],
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Make a rubric to edit. A reference's key points become criteria, where there are none."""
    from rubricate.platform.io.pipeline import stream_answers
    from rubricate.platform.io.rubric_files import RUBRIC_OUTPUT_SUFFIXES, is_rubric_file
    from rubricate.platform.rubric import Rubric
    from rubricate.platform.rubric_import import add_key_points, build_rubric_from_answers

    check_output(output_path, RUBRIC_OUTPUT_SUFFIXES, [source_path])
    if not columns["text"] and is_rubric_file(source_path, columns["encoding"]):
        source = Rubric.load(source_path, encoding=columns["encoding"])
    else:
        answers = stream_answers(source_path, **options.disable_score_detection(columns))
        source = build_rubric_from_answers(answers)
    rubric = add_key_points(source)
    rubric.save(output_path)

    items = {name or "the item": rubric.for_item(name) for name in rubric.items or [""]}
    maxima = [item.top_points for item in items.values()]
    total = "" if None in maxima else f", out of {sum(filter(None, maxima)):g} points"
    console.print_line(f"Wrote {format_count(len(items), 'item')} to {output_path}{total}.")
    if rubric != source:
        console.print_line(
            "Criteria named key_point_N are parts of a reference, and share its points equally. "
            "Correct them, and add points and hints."
        )
    for problem, names in (
        ("a reference or criteria", [name for name, item in items.items() if not item.criteria]),
        ("max_points or levels", [name for name, item in items.items() if not item.levels]),
    ):
        if names:
            console.print_line(f"Add {problem} to {format_list(names)}.", "yellow")
