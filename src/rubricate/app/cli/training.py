"""The `train`, `tune` and `threshold` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import llm_options, options
from rubricate.models.config import Preset
from rubricate.platform.errors import format_list
from rubricate.platform.io.manifest import check_model_target
from rubricate.platform.io.writers import check_outputs

if TYPE_CHECKING:
    from rubricate import Grader, Rubric

LevelsOption = Annotated[
    str | None, typer.Option(help="The scale without a rubric file, lowest first: poor,fair,good.")
]
LayersOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="How many of the encoder's layers to use.",
        show_default="4, or 2 from 1,000 answers on; best tunes 4, or all on a GPU",
    ),
]
SentenceEncoderOption = Annotated[
    str | None,
    typer.Option(
        help="Reads beside the encoder, and matches criteria.", show_default="all-MiniLM-L6-v2"
    ),
]
EntailmentModelOption = Annotated[
    str | None,
    typer.Option(help="Checks each match of a criterion.", show_default="nli-deberta-v3-xsmall"),
]
_MAX_ERROR_OPTION = typer.Option(
    metavar="SHARE", help="The most errors to tolerate among unreviewed grades, such as 0.1."
)


@options.add_column_options
def train_grader(
    answers_path: options.AnswersArgument,
    output_path: Annotated[
        Path, typer.Option("--out", metavar="MODEL", help="The model directory to write.")
    ],
    rubric_path: options.RubricOption = None,
    levels: LevelsOption = None,
    preset: Annotated[
        Preset,
        typer.Option(help="`essay` is for long texts. `best` and `essay-paper` are slow on a CPU."),
    ] = Preset.FAST,
    settings_path: Annotated[
        Path | None, typer.Option("--settings", help="A file that `tune` wrote.")
    ] = None,
    max_error: Annotated[float | None, _MAX_ERROR_OPTION] = None,
    encoder: options.EncoderOption = None,
    layers: LayersOption = None,
    sentence_encoder: SentenceEncoderOption = None,
    entailment_model: EntailmentModelOption = None,
    verification_model: Annotated[
        str | None,
        typer.Option(
            help="Finds contradictions of the rubric.",
            show_default="DeBERTa-v3-base-mnli-fever-anli",
        ),
    ] = None,
    verify: Annotated[bool, typer.Option(help="Let false statements cap or flag a grade.")] = True,
    llm: llm_options.LlmOption = None,
    llm_url: llm_options.LlmUrlOption = None,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Train a grader, and say how far to trust it. With no marks, a rubric gives a first one."""
    from rubricate import read_answers

    check_model_target(output_path)
    rubric = load_rubric(rubric_path, levels)
    answers = read_answers(answers_path, **columns)

    from rubricate import Grader
    from rubricate.app.terminal import print_training_summary
    from rubricate.models.overwrite import check_provisional_overwrite
    from rubricate.models.planning import plan_ensembles

    if output_path.exists():
        plans, _ = plan_ensembles(answers, rubric, seed)
        check_provisional_overwrite(output_path, plans)
    checkpoint_path = output_path.resolve().with_name(f"{output_path.resolve().name}.checkpoint")
    with console.display_progress() as progress:
        grader = Grader.train(
            answers,
            rubric,
            preset=preset,
            settings=settings_path or (),
            max_error=max_error,
            checkpoint=checkpoint_path,
            encoder=encoder,
            layers=layers,
            sentence_encoder=sentence_encoder,
            entailment_model=entailment_model,
            verification_model=verification_model,
            verify=verify,
            llm=llm,
            llm_url=llm_url,
            seed=seed,
            device=device,
            progress=progress,
        )
    grader.save(output_path)
    if preset is Preset.BEST:
        checkpoint_path.unlink(missing_ok=True)
    print_training_summary(grader.summary)
    if max_error is not None:
        _print_thresholds(grader, max_error)
    console.print_line(f"Saved the model in {output_path}.")


@options.add_column_options
def tune_hyperparameters(
    answers_path: options.AnswersArgument,
    output_path: Annotated[Path, typer.Option("--out", help="The settings file to write: .yaml.")],
    minutes: Annotated[float, typer.Option(help="The time to spend, on all items together.")] = 10,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Stop sooner, after this many for each vote.")
    ] = None,
    rubric_path: options.RubricOption = None,
    levels: LevelsOption = None,
    encoder: options.EncoderOption = None,
    layers: LayersOption = None,
    sentence_encoder: SentenceEncoderOption = None,
    entailment_model: EntailmentModelOption = None,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Search for training settings that suit your answers, within a time budget."""
    from rubricate import read_answers
    from rubricate.platform.hyperparameters import write_settings
    from rubricate.platform.io.yaml_files import YAML_SUFFIXES

    check_outputs([output_path], YAML_SUFFIXES, [answers_path, rubric_path])
    rubric = load_rubric(rubric_path, levels)
    answers = read_answers(answers_path, **columns)

    from rubricate import Grader
    from rubricate.app.terminal import create_metrics_table, format_metric

    with console.display_progress() as progress:
        results = Grader.tune(
            answers,
            rubric,
            minutes=minutes,
            trials=trials,
            encoder=encoder,
            layers=layers,
            sentence_encoder=sentence_encoder,
            entailment_model=entailment_model,
            seed=seed,
            device=device,
            progress=progress,
        )
    write_settings(results, output_path)
    table = create_metrics_table("Out of fold", ["Trials", "Usual QWK", "Tuned QWK"])
    for result in results:
        tuned_qwk = format_metric(result.qwk) if result.settings else "no clear gain"
        table.add_row(
            console.sanitize_text(format_list(result.items, 3)),
            str(result.trials),
            format_metric(result.default_qwk),
            tuned_qwk,
        )
    console.stdout_console.print(table)
    hint = (
        f"Train with --settings {output_path}. "
        "These folds chose the settings, so expect a smaller gain."
        if any(result.settings for result in results)
        else "Nothing did clearly better than the usual settings, so it changes none."
    )
    console.print_line(f"Wrote {output_path}. {hint}")


def set_review_threshold(
    model_directory: options.ModelArgument,
    max_error: Annotated[float, _MAX_ERROR_OPTION],
    output_path: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="MODEL", help="Save the model with this threshold. May be MODEL."
        ),
    ] = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Find how much to review, for the rate of errors that you can tolerate in the rest."""
    if output_path:
        check_model_target(output_path)

    from rubricate import Grader

    grader = Grader.load(model_directory, device)
    _print_thresholds(grader, max_error)
    if output_path:
        grader.tolerating(max_error).save(output_path)
        console.print_line(f"Saved the model in {output_path}.")
    else:
        console.print_line(f"The model is unchanged. To apply this, add --out {model_directory}.")


def load_rubric(rubric_path: Path | None, levels: str | None) -> "Rubric":
    """Load the rubric, if any. The comma-separated `levels` replace its scale."""
    from rubricate import Rubric

    rubric = Rubric.load(rubric_path) if rubric_path else Rubric()
    if levels:
        rubric = rubric.with_changes(levels=[label for label in levels.split(",") if label.strip()])
    return rubric.with_sorted_levels()


def _print_thresholds(grader: "Grader", max_error: float) -> None:
    for threshold in grader.thresholds(max_error):
        console.print_paragraph(str(threshold), None if threshold.supported else "yellow")
