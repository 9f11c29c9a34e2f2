"""The `benchmark-llm` and `confirm-llm` commands."""

from typing import Annotated, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import llm_options, options
from rubricate.app.cli.training import LevelsOption, load_rubric
from rubricate.models.config import Preset
from rubricate.platform.errors import InputError, format_count, format_list


@options.add_column_options
def benchmark_llm(
    answers_path: options.AnswersArgument,
    llm: Annotated[str, typer.Option(metavar="NAME", help="The chat model to measure.")],
    llm_url: llm_options.LlmUrlOption = None,
    rubric_path: options.RubricOption = None,
    levels: LevelsOption = None,
    preset: Annotated[Preset, typer.Option(help="As in `train`.")] = Preset.FAST,
    encoder: options.EncoderOption = None,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Measure a language model against your marks: alone, and as a member of the grader."""
    from rubricate import read_answers

    rubric, answers = load_rubric(rubric_path, levels), read_answers(answers_path, **columns)

    from rubricate import Grader
    from rubricate.app.terminal import create_metrics_table, format_metric
    from rubricate.models.planning import MIN_SUPERVISED_ANSWER_COUNT

    marked_count = sum(bool(answer.marks) and not answer.is_blank for answer in answers)
    if marked_count < MIN_SUPERVISED_ANSWER_COUNT:
        raise InputError(
            f"{answers_path.name} has {format_count(marked_count, 'marked answer')}, and a "
            f"benchmark needs {MIN_SUPERVISED_ANSWER_COUNT}. Mark more, or name --score."
        )
    with console.display_progress() as progress:
        summary = Grader.train(
            answers,
            rubric,
            preset=preset,
            encoder=encoder,
            llm=llm,
            llm_url=llm_url,
            seed=seed,
            device=device,
            progress=progress,
        ).summary.llm
    if summary is None:
        raise InputError("--llm is empty. Give the language model's name.")
    for result in summary.contributions:
        suffix = f", item {format_list(result.items, 3)}" if any(result.items) else ""
        table = create_metrics_table(f"Out of fold{suffix}", ["Answers", "QWK", "Mean error"])
        for name, count, agreement in (
            ("language model alone", result.judged_count, result.alone),
            ("grader without it", result.answer_count, result.without_llm),
            ("grader with it", result.answer_count, result.with_llm),
        ):
            if agreement:
                qwk, error = format_metric(agreement.qwk), f"{agreement.mean_error:.1%}"
                table.add_row(name, f"{count:,}", qwk, error)
        if table.row_count:
            console.stdout_console.print(table)
    console.print_paragraph(summary.describe_contributions())


def confirm_llm(
    url: Annotated[str, typer.Argument(metavar="URL", help="The address given to `train`.")],
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw the confirmation.")] = False,
) -> None:
    """Let models that were trained with this address send answers to it, without --llm-url."""
    from rubricate.models.llm.consent import confirm_url, revoke_url
    from rubricate.models.llm.endpoint import Endpoint

    (revoke_url if revoke else confirm_url)(url)
    effect = "now need --llm-url to send" if revoke else "will send"
    console.print_line(
        f"For your account on this machine, models trained with {Endpoint.parse(url).public_url} "
        f"{effect} students' answers to it."
    )
