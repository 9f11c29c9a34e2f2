"""The `explain`, `overview` and `compare-methods` commands."""

import json
import random
from pathlib import Path
from typing import Annotated, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import options
from rubricate.explain.methods.registry import ATTRIBUTION_METHODS, Method
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.io.writers import (
    REPORT_SUFFIXES,
    TABLE_SUFFIXES,
    check_outputs,
    write_results,
)

METHOD_HELP = f"{', '.join(ATTRIBUTION_METHODS)}. Add a baseline and steps as in embeddings:pad:50."


@options.add_column_options
def explain_grades(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", help="The file to write: .html or .jsonl. Left out, the terminal."),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Explain why not this label, or why not `runner-up`."),
    ] = None,
    deletion: Annotated[
        bool, typer.Option("--deletion", help="Find the fewest words that change the grade.")
    ] = False,
    precedents_path: Annotated[
        Path | None,
        typer.Option("--precedents", help="Marked answers, of which to show the nearest."),
    ] = None,
    method: Annotated[str, typer.Option(help=METHOD_HELP)] = "states",
    cluster: options.ClusterOption = None,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Show the phrases and features that decided each grade."""
    from rubricate import read_answers
    from rubricate.app.terminal import print_explanation
    from rubricate.jobs import Explaining

    attribution_method, labeled_answers = Method.parse(method), []
    if precedents_path:
        labeled_answers = read_answers(precedents_path, **columns)
        if not any(answer.marks for answer in labeled_answers):
            raise InputError(
                f"--precedents {precedents_path} has no labels. Name their column with --score."
            )
        check_outputs([output_path], Explaining.output_suffixes, [precedents_path])
    task = Explaining(
        method=attribution_method, against=against, deletion=deletion, precedents=labeled_answers
    )
    with options.run_job(
        task,
        model_directory,
        answers_path,
        output_path,
        columns=columns | {"score": []},
        cluster=cluster,
        device=device,
    ) as job:
        if output_path:
            console.print_line(f"Explained {format_count(len(job), 'answer')} into {output_path}.")
        else:
            for explanation in job:
                print_explanation(explanation)


@options.add_column_options
def write_overview(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[Path, typer.Option("--out", help="The file to write: .html or .json.")],
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """List the phrases that typify each label, and the features that matter most."""
    from rubricate.platform.html_rendering import write_html
    from rubricate.platform.io.filesystem import write_text

    grader, answers = options.load_grader_and_answers(
        model_directory,
        answers_path,
        output_path,
        REPORT_SUFFIXES,
        device=device,
        **options.disable_score_detection(columns),
    )
    with console.display_progress() as progress:
        overview = grader.overview(answers, progress=progress)
    if output_path.suffix.lower() == ".html":
        write_html(output_path, "overview.html", overview=overview)
    else:
        write_text(output_path, json.dumps(overview.to_dict(), indent=1))
    console.print_line(
        f"Wrote the overview of {format_count(overview.answers, 'answer')} to {output_path}."
    )


@options.add_column_options
def compare_methods(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[
        Path | None, typer.Option("--out", help="Also write a table, such as a .csv.")
    ] = None,
    method_names: Annotated[
        list[str] | None,
        typer.Option("--method", help=f"Once for each. {METHOD_HELP}", show_default="all"),
    ] = None,
    sample_size: Annotated[
        int, typer.Option("--sample", min=1, help="How many answers to draw.")
    ] = 30,
    reseeded_directory: Annotated[
        Path | None,
        typer.Option(
            "--reseeded", metavar="MODEL", help="A model from another seed, for stability."
        ),
    ] = None,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Test the attribution methods on your answers, by deleting the words that they pick."""
    from rubricate.app.terminal import create_metrics_table, format_metric

    methods = [Method.parse(name) for name in method_names or ()]
    grader, answers = options.load_grader_and_answers(
        model_directory,
        answers_path,
        output_path,
        TABLE_SUFFIXES,
        device=device,
        **options.disable_score_detection(columns),
    )
    sampled_answers = random.Random(seed).sample(answers, min(sample_size, len(answers)))
    reseeded_grader = grader.load(reseeded_directory, device) if reseeded_directory else None
    with console.display_progress() as progress:
        scores = grader.compare_methods(
            sampled_answers, methods, reseeded=reseeded_grader, seed=seed, progress=progress
        )
    table = create_metrics_table(
        f"Attribution methods, on {len(sampled_answers)} answers",
        ["Deleted", "Kept", "Agrees", "Stable", "Error", "Seconds"],
    )
    for row in scores:
        name, *values = row.to_row().values()
        table.add_row(name, *(format_metric(value, "-") for value in values))
    console.stdout_console.print(table)
    console.print_paragraph(
        "Deleted (comprehensiveness): the fall in level without the top words; higher is better.\n"
        "Kept (sufficiency): the fall with only the top words; lower is better.\n"
        "Agrees, Stable: rank correlation with leave-one-out, and across seeds.\n"
        "Error: the median share by which the parts miss the total."
    )
    if output_path:
        write_results(scores, output_path)
        console.print_line(f"Wrote {output_path}.")
