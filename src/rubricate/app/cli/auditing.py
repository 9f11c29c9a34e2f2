"""The `evaluate` and `audit` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import options
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.io.writers import REPORT_SUFFIXES, check_outputs

if TYPE_CHECKING:
    from rubricate import Grader
    from rubricate.audit import Audit, Evaluation


_RETRAINING_PANEL = "Retraining (takes minutes)"

ReportPaths = Annotated[
    list[Path] | None,
    typer.Option(help="The report: .html or .json. Give it twice for both.", show_default=False),
]
QuotesFlag = Annotated[bool, typer.Option(help="Show students' words in the report.")]


@options.add_column_options
def evaluate_grader(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[MODEL] ANSWERS",
            help="A model directory, and marked answers. With --predicted, omit the model.",
        ),
    ],
    out: ReportPaths = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Check fairness by this column.")
    ] = None,
    student: Annotated[
        str | None, typer.Option(metavar="COL", help="Keep each student's answers together.")
    ] = None,
    predicted: Annotated[
        str | None, typer.Option(metavar="COL", help="Judge this column of scores, not a model.")
    ] = None,
    versus: Annotated[
        str | None,
        typer.Option(metavar="MODEL|COL", help="Compare with another model, or a column."),
    ] = None,
    rubric: Annotated[Path | None, typer.Option(help="The scale, for --predicted.")] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=2, help="Cross-validate in this many folds.", rich_help_panel=_RETRAINING_PANEL
        ),
    ] = None,
    split: Annotated[
        bool,
        typer.Option("--split", help="Use an 80/10/10 split.", rich_help_panel=_RETRAINING_PANEL),
    ] = False,
    learning_curve: Annotated[
        bool,
        typer.Option(
            "--learning-curve",
            help="Train on four sizes of data.",
            rich_help_panel=_RETRAINING_PANEL,
        ),
    ] = False,
    smallest_group: Annotated[
        int, typer.Option(min=5, help="Groups with fewer students are not reported.")
    ] = 20,
    quotes: QuotesFlag = True,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Measure agreement with the raters, and judge it by the usual standards."""
    from rubricate import Rubric
    from rubricate.audit import evaluate, evaluate_scores, read_sheet

    if len(paths) != (1 if predicted else 2):
        raise InputError(
            f"Expected MODEL and ANSWERS, or only ANSWERS with --predicted COL, but got "
            f"{format_count(len(paths), 'path')}."
        )
    if predicted and (folds or split or learning_curve):
        raise InputError(
            "A --predicted column cannot be retrained. "
            "Pass a MODEL to use --folds, --split or --learning-curve."
        )
    if rubric and not predicted:
        raise InputError("--rubric requires --predicted, since a model has its own scale. Omit it.")
    check_outputs(out or [], REPORT_SUFFIXES, [*paths, rubric])
    versus_directory = Path(versus) if versus and Path(versus).is_dir() else None
    versus_column = None if versus_directory else versus
    table = read_sheet(paths[-1], **columns, predicted=predicted, versus=versus_column)
    # Validate the column names first, because loading a model is slow.
    for name in filter(None, [*(by or []), student, predicted, versus_column]):
        table.get_column(name)
    common_options: dict[str, Any] = {
        "by": by or (),
        "student": student,
        "versus": _load_grader(versus_directory, device) if versus_directory else versus_column,
        "smallest_group": smallest_group,
        "quotes": quotes,
        "seed": seed,
    }
    if predicted:
        scale = Rubric.load(rubric) if rubric else None
        report = evaluate_scores(predicted, table, rubric=scale, **common_options)
    else:
        grader = _load_grader(paths[0], device)
        with console.display_progress() as progress:
            report = evaluate(
                grader,
                table,
                folds=folds,
                split=split,
                learning_curve=learning_curve,
                progress=progress,
                **common_options,
            )
    _save_and_print_report(report, out)


@options.add_column_options
def audit_rubric(
    model: options.ModelArgument,
    answers: options.AnswersArgument,
    out: ReportPaths = None,
    rubric: Annotated[
        Path | None, typer.Option(help="Audit this rubric, not the model's own.")
    ] = None,
    previous: Annotated[Path | None, typer.Option(help="An older rubric to compare with.")] = None,
    corrections: Annotated[
        Path | None, typer.Option(help="A table of wrong matches: row, criterion, met.")
    ] = None,
    student: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="Identifies a student across items.", show_default="the id"
        ),
    ] = None,
    edits: Annotated[
        int | None,
        typer.Option(min=0, help="Answers to edit in each experiment.", show_default="20"),
    ] = None,
    quotes: QuotesFlag = True,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Check whether the raters and the model reward what the rubric asks for."""
    from rubricate import Rubric
    from rubricate.audit import audit, read_corrections, read_sheet

    check_outputs(out or [], REPORT_SUFFIXES, [answers, rubric, previous, corrections])
    current_rubric, previous_rubric = (
        Rubric.load(path) if path else None for path in (rubric, previous)
    )
    table = read_sheet(answers, **columns)
    if student:
        table.get_column(student)
    parsed_corrections = read_corrections(corrections, table.answers) if corrections else None
    grader = _load_grader(model, device)
    with console.display_progress() as progress:
        report = audit(
            grader,
            table,
            rubric=current_rubric,
            previous=previous_rubric,
            corrections=parsed_corrections,
            student=student,
            edits=edits,
            quotes=quotes,
            seed=seed,
            progress=progress,
        )
    _save_and_print_report(report, out)


def _load_grader(model_directory: Path, device: str) -> "Grader":
    from rubricate import Grader

    return Grader.load(model_directory, device)


def _save_and_print_report(report: "Audit | Evaluation", output_paths: list[Path] | None) -> None:
    for path in output_paths or []:
        report.save(path)
    console.print_paragraph(report.verdict, "bold")
    for finding in report.findings:
        console.print_paragraph(f"- {finding}")
    written_paths = " and ".join(map(str, output_paths or []))
    console.print_line(
        f"Wrote {written_paths}." if output_paths else "Add --out report.html for the whole report."
    )
