"""`pretrain` and `compare-encoders`."""

import logging
import os
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import options
from rubricate.models.pretraining.config import (
    DEFAULT_MINUTES,
    PretrainingConfig,
    PretrainingMethod,
    TokenizerType,
)
from rubricate.platform.io.writers import TABLE_SUFFIXES, check_outputs, write_results

if TYPE_CHECKING:
    from rubricate.encoder_comparison.api import EncoderMeasurement
    from rubricate.models.pretraining.results import PretrainingResult


_column_option = partial(options.make_column_option, panel="Columns of subjects and topics")


def _new_encoder_option(help: str, default: str | bool = False, *names: str) -> Any:
    return typer.Option(*names, help=help, show_default=default, rich_help_panel="A new encoder")


def _training_option(help: str, default: str | bool = True) -> Any:
    return typer.Option(help=help, show_default=default, rich_help_panel="Training")


def pretrain_encoder(
    corpus: Annotated[
        list[Path],
        typer.Argument(metavar="CORPUS...", help="Text, Word files and tables, or directories."),
    ],
    out: Annotated[Path, typer.Option(metavar="ENCODER", help="The encoder directory to write.")],
    method: Annotated[
        PretrainingMethod,
        typer.Option(help="Adapt an encoder, train one from scratch, or distil one."),
    ] = PretrainingMethod.ADAPT,
    minutes: Annotated[
        float | None, typer.Option(help="The time budget.", show_default=str(DEFAULT_MINUTES))
    ] = None,
    target: Annotated[
        float | None, typer.Option(help="Stop once the validation metric is this low.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A text column. Repeat for several.")
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="The encoder to adapt or distil.",
            show_default="roberta-base to adapt, all-MiniLM-L6-v2 to distil",
        ),
    ] = None,
    encoder_layers: Annotated[
        int | None,
        typer.Option(
            help="How many of its lowest layers to train or to distil.",
            show_default="2 to adapt; 4 to distil a named encoder",
        ),
    ] = None,
    shape: Annotated[
        str | None,
        _new_encoder_option("small, edberta, or LAYERS,WIDTH,FEED_FORWARD,HEADS.", "small"),
    ] = None,
    tokenizer: Annotated[
        TokenizerType | None, _new_encoder_option("From scratch: the tokenizer algorithm.", "bpe")
    ] = None,
    pieces: Annotated[
        int | None,
        _new_encoder_option(
            "From scratch: the maximum vocabulary size.", "16000, or 96000 for edberta"
        ),
    ] = None,
    lowercase: Annotated[
        bool, _new_encoder_option("From scratch: lowercase the text.", False, "--lowercase")
    ] = False,
    steps: Annotated[
        int | None, _training_option("A reproducible budget, instead of --minutes.")
    ] = None,
    length: Annotated[
        int, _training_option("The sequence length in tokens.")
    ] = PretrainingConfig.length,
    batch: Annotated[
        int | None, _training_option("The batch size of each process.", "8 or 16; 64 on a GPU")
    ] = None,
    learning_rate: Annotated[
        float | None, _training_option("The peak learning rate.", "by method")
    ] = None,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
) -> None:
    """Train an encoder on your own text, for `train --encoder`. Run it again to resume."""
    from rubricate import pretrain

    is_main_process = os.environ.get("RANK", "0") == "0"
    if not is_main_process:
        logging.getLogger("rubricate").setLevel(logging.WARNING)
    with console.display_progress() as progress:
        result = pretrain(
            corpus,
            out,
            text=text or (),
            progress=progress if is_main_process else None,
            method=method,
            minutes=minutes,
            steps=steps,
            target=target,
            encoder=encoder,
            encoder_layers=encoder_layers,
            shape=shape,
            tokenizer=tokenizer,
            pieces=pieces,
            lowercase=lowercase,
            length=length,
            batch=batch,
            learning_rate=learning_rate,
            seed=seed,
            device=device,
        )
    if is_main_process:
        _print_pretraining_result(result, out)


@options.add_column_options
def compare_encoders(
    encoders: Annotated[
        list[str],
        typer.Argument(metavar="ENCODERS...", help="Names or directories, the baseline first."),
    ],
    subjects: Annotated[Path | None, typer.Option(help="Passages, each with its subject.")] = None,
    topics: Annotated[Path | None, typer.Option(help="Short messages, each with a topic.")] = None,
    answers: Annotated[Path | None, typer.Option(help="Labeled answers, as for `train`.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the metrics as a table too.")] = None,
    rubric: options.RubricOption = None,
    layers: Annotated[
        int | None,
        typer.Option(min=1, help="The maximum layers to use of each.", show_default="as `train`"),
    ] = None,
    sentence_encoder: Annotated[
        str | None, typer.Option(help="A companion for every grader.", show_default="none")
    ] = None,
    subject_column: Annotated[str | None, _column_option("The subjects.")] = None,
    topic_column: Annotated[str | None, _column_option("The topics.")] = None,
    group: Annotated[
        str | None, _column_option("Groups to keep in one fold, such as chapters.")
    ] = None,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Compare encoders on classification, clustering, grading and speed."""
    from rubricate import Rubric, read_answers

    check_outputs([out], TABLE_SUFFIXES, [subjects, topics, answers])
    loaded_rubric = Rubric.load(rubric) if rubric else None
    labeled_answers = read_answers(answers, **columns) if answers else None

    from rubricate import compare_encoders

    with console.display_progress() as progress:
        measurements = compare_encoders(
            encoders,
            subjects=subjects,
            topics=topics,
            answers=labeled_answers,
            rubric=loaded_rubric,
            text=columns["text"],
            subject_column=subject_column,
            topic_column=topic_column,
            group=group,
            layers=layers,
            sentence_encoder=sentence_encoder,
            seed=seed,
            device=device,
            progress=progress,
        )
    _print_comparison(measurements)
    if out:
        write_results(measurements, out)
        console.print_line(f"Wrote {out}.")


def _print_pretraining_result(result: "PretrainingResult", output_directory: Path) -> None:
    from rubricate.app.terminal import create_metrics_table, format_metric
    from rubricate.models.criteria.embedders import SENTENCE_ENCODER

    table = create_metrics_table(f"On {result.held_out_tokens:,} held-out tokens", [result.measure])
    for step, metric_value in result.checks:
        table.add_row(
            f"After step {step:,}" if step else "At the start", format_metric(metric_value)
        )
    console.stdout_console.print(table)
    epochs = result.trained_tokens / result.corpus_tokens
    # By default, `train` adds no sentence encoder to a local encoder, and may truncate its layers.
    is_adapted = result.method == PretrainingMethod.ADAPT
    train_flags = (
        f"--sentence-encoder {SENTENCE_ENCODER}" if is_adapted else f"--layers {result.layers}"
    )
    lines = [
        f"Trained on {result.trained_tokens:,} tokens, or {epochs:.2f} passes over the corpus, "
        f"and stopped because {result.ending}.",
        f"Saved the best weights in {output_directory}: {result.measure} went from "
        f"{format_metric(result.before)} to {format_metric(result.after)}."
        if result.after < result.before
        else f"Validation did not improve, so {output_directory} holds the starting weights.",
        "See whether it grades better with `rubricate compare-encoders`. To use it, give `train`",
        f"  --encoder {output_directory} {train_flags}",
        "An encoder can give away its corpus. If that holds students' text, keep it as private.",
    ]
    console.print_line("\n".join(lines))


def _print_comparison(measurements: "list[EncoderMeasurement]") -> None:
    from rubricate.app.terminal import create_metrics_table, format_metric

    encoder_names = list(dict.fromkeys(entry.encoder for entry in measurements))
    table = create_metrics_table("Encoders", [f"({n})" for n in range(1, len(encoder_names) + 1)])
    for metric_name, metric_entries in groupby(measurements, lambda entry: entry.measure):
        row = list(metric_entries)
        is_count = metric_name == "layers read" or metric_name.endswith("a second")
        table.add_row(
            metric_name,
            *(f"{entry.value:,.0f}" if is_count else format_metric(entry.value) for entry in row),
        )
        if any(entry.verdict for entry in row):
            gains = (f"{entry.gain:+.3f} {entry.verdict}" if entry.verdict else "" for entry in row)
            table.add_row("  against (1)", *gains, style="dim")
    console.stdout_console.print(table)
    lines = [f"({number}) {name}" for number, name in enumerate(encoder_names, 1)]
    if any(entry.verdict for entry in measurements):
        lines.append("A gap is unclear if its 95% interval includes 0.")
    if any(entry.measure.endswith("silhouette") for entry in measurements):
        lines.append(
            "An encoder that reads all texts alike has the lowest centroid distance, so judge "
            "clusters by the silhouette: higher is better."
        )
    console.print_line("\n".join(lines))
