"""The `grade` command."""

from pathlib import Path
from typing import Annotated, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import options
from rubricate.platform.errors import format_count


@options.add_column_options
def grade_answers(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[
        Path,
        typer.Option("--out", help="The file to write: .csv, .tsv, .xlsx, .parquet or .jsonl."),
    ],
    cluster: options.ClusterOption = None,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Grade answers: one row each, with a confidence, a review flag and each member's vote."""
    from rubricate.jobs import Grading

    with options.run_job(
        Grading(),
        model_directory,
        answers_path,
        output_path,
        columns=columns,
        cluster=cluster,
        device=device,
    ) as grades:
        flagged_count = sum(grade.review for grade in grades)
    console.print_line(
        f"Graded {format_count(len(grades), 'answer')} into {output_path}; "
        f"{flagged_count:,} to review."
    )
