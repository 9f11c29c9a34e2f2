"""The arguments and options that several commands share."""

import inspect
import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Unpack

import typer

from rubricate.app import console
from rubricate.platform.io.writers import check_outputs

if TYPE_CHECKING:
    from rubricate import Answer, Explanation, Feedback, Grade, Grader
    from rubricate.jobs import Job
    from rubricate.jobs.tasks import JobTask


ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A directory that `train` wrote.")
]
AnswersArgument = Annotated[
    Path,
    typer.Argument(
        metavar="ANSWERS", help="A CSV, TSV, XLSX, Parquet or JSON Lines file, or a directory."
    ),
]
RubricOption = Annotated[
    Path | None, typer.Option("--rubric", help="A rubric: YAML, a spreadsheet or Canvas's CSV.")
]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        help="A Hugging Face name or a directory, to train on.", show_default="roberta-base"
    ),
]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
DeviceOption = Annotated[
    str,
    typer.Option(
        metavar="auto|cpu|cuda|mps", help="Where models run. auto uses a GPU if one works."
    ),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Compute on this Dask scheduler's workers, which see the answers."
    ),
]


def make_column_option(help: str, panel: str = "Columns (found by their names if left out)") -> Any:
    """Return an option that takes a column name, listed under `panel` in `--help`."""
    return typer.Option(metavar="COL", help=help, rich_help_panel=panel)


class ColumnOptions(TypedDict):
    id: Annotated[str | None, make_column_option("The answers' ids. none numbers the rows.")]
    text: Annotated[str | None, make_column_option("The answers.")]
    item: Annotated[str | None, make_column_option("The item, or question, that each row answers.")]
    score: Annotated[
        list[str] | None,
        make_column_option("Marks, once for each rater, or none."),
    ]
    zeros: Annotated[
        str | None,
        typer.Option(
            metavar="marks|unmarked",
            help="What a 0 means in an export that also writes 0 for an unmarked answer.",
            rich_help_panel="Reading",
        ),
    ]
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The file's text encoding, such as cp1251 or mac-roman.",
            rich_help_panel="Reading",
        ),
    ]


def add_column_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the trailing `**columns` of `command` with an option per `ColumnOptions` key."""
    *parameters, _ = inspect.signature(command).parameters.values()
    column_parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in ColumnOptions.__annotations__.items()
    ]
    command.__signature__ = inspect.Signature([*parameters, *column_parameters])  # type: ignore[attr-defined]
    del command.__annotations__["columns"]
    return command


def disable_score_detection(columns: ColumnOptions) -> ColumnOptions:
    """Disable automatic detection of score columns. An explicit `--score` must still exist."""
    return columns | {"score": columns["score"] or []}


def load_grader_and_answers(
    model_directory: Path,
    answers_path: Path,
    output_path: Path | None,
    suffixes: Collection[str],
    *,
    device: str,
    **columns: Unpack[ColumnOptions],
) -> tuple["Grader", list["Answer"]]:
    """Validate `output_path` and read the answers first, because loading a model takes seconds."""
    from rubricate import read_answers

    check_outputs([output_path], suffixes, [answers_path])
    answers = read_answers(answers_path, **columns)

    from rubricate import Grader

    return Grader.load(model_directory, device), answers


@contextmanager
def run_job[R: (Grade, Explanation, Feedback)](
    task: "JobTask[R]",
    model_directory: Path,
    answers_path: Path,
    output_path: Path | None,
    *,
    columns: ColumnOptions,
    cluster: str | None,
    device: str,
    previous_path: Path | None = None,
) -> Iterator["Job[R]"]:
    """Run `task` over a file of any size as a resumable job, and yield the finished job.

    Args:
        output_path: The file to write, if any.
        cluster: The address of a Dask scheduler, or None to compute locally.
        device: Where the model runs: on each worker with `cluster`, otherwise locally.
        previous_path: Previous versions of the answers, with the same ids.
    """
    from rubricate.jobs import Job
    from rubricate.platform.io.pipeline import stream_answers

    check_outputs([output_path], task.output_suffixes, [answers_path, previous_path])
    # Dask would print tracebacks ahead of our own error about a lost scheduler connection.
    logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
    answers = stream_answers(answers_path, **disable_score_detection(columns))
    previous_answers = (
        stream_answers(previous_path, **columns | {"score": []}) if previous_path else None
    )
    with Job(task, model_directory, output_path, device=device) as job:
        with console.display_progress() as progress:
            job.run(answers, before=previous_answers, cluster=cluster, progress=progress)
        yield job
