"""The `feedback`, `comments`, `templates`, `propose` and `group` commands."""

from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Unpack

import typer

from rubricate.app import console
from rubricate.app.cli import options
from rubricate.platform.answers import SOURCE_COLUMNS
from rubricate.platform.errors import format_count
from rubricate.platform.io.writers import (
    TABLE_SUFFIXES,
    check_output,
    check_outputs,
    write_table,
)
from rubricate.platform.results.feedback import Purpose, ReadingLevel, Tone

_REWORDING_PANEL = "Rewording by a language model (off unless named)"

ToneOption = Annotated[Tone, typer.Option(help="How the drafts sound.")]
ReadingLevelOption = Annotated[
    ReadingLevel, typer.Option(help="Simple has shorter words and sentences.")
]


@options.add_column_options
def draft_feedback(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[
        Path,
        typer.Option("--out", help="The file to write: .jsonl, .csv, .xlsx, or .html to print."),
    ],
    summary_path: Annotated[
        Path | None,
        typer.Option("--summary", help="Also write the class's common gaps: .html, .csv or .xlsx."),
    ] = None,
    rubric_path: Annotated[
        Path | None, typer.Option("--rubric", help="An edited rubric, in place of the model's own.")
    ] = None,
    grades_path: Annotated[
        Path | None,
        typer.Option("--grades", help="What `grade` wrote, to follow the labels you corrected."),
    ] = None,
    purpose: Annotated[
        Purpose,
        typer.Option(
            help="Practice hides the answer. Exam shows the points and what was expected."
        ),
    ] = "practice",
    tone: ToneOption = "warm",
    reading_level: ReadingLevelOption = "standard",
    templates_path: Annotated[
        Path | None,
        typer.Option("--templates", help="Your own sentences; `templates` writes a file to edit."),
    ] = None,
    previous_path: Annotated[
        Path | None,
        typer.Option("--before", help="Earlier answers with the same ids, to say what improved."),
    ] = None,
    reword_model: Annotated[
        str | None,
        typer.Option(
            "--reword",
            metavar="NAME",
            help="A chat model or its directory.",
            rich_help_panel=_REWORDING_PANEL,
        ),
    ] = None,
    reword_url: Annotated[
        str | None,
        typer.Option(
            "--reword-at",
            metavar="URL",
            help="An OpenAI-compatible address that serves it. Students' words are not sent.",
            rich_help_panel=_REWORDING_PANEL,
        ),
    ] = None,
    cluster: options.ClusterOption = None,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Draft a message for each student: what is right, wrong and missing."""
    from rubricate import Rubric, write_class_summary
    from rubricate.jobs import Drafting
    from rubricate.platform.io.corrected_labels import read_corrected_labels

    check_outputs(
        [output_path, summary_path],
        Drafting.output_suffixes,
        [answers_path, previous_path, grades_path, rubric_path, templates_path],
    )
    rubric = Rubric.load(rubric_path) if rubric_path else None
    labels = read_corrected_labels(grades_path) if grades_path else None
    task = Drafting(
        rubric=rubric,
        purpose=purpose,
        tone=tone,
        reading_level=reading_level,
        templates=templates_path,
        reword=reword_model,
        reword_at=reword_url,
        labels=labels,
    )
    with options.run_job(
        task,
        model_directory,
        answers_path,
        output_path,
        columns=columns,
        cluster=cluster,
        device=device,
        previous_path=previous_path,
    ) as drafts:
        if summary_path:
            write_class_summary(drafts, summary_path, drafts.grader.resolve_rubrics(rubric))
        flagged_count = reworded_count = 0
        for draft in drafts:
            flagged_count += draft.review
            reworded_count += draft.reworded
    console.print_line(
        f"Drafted {format_count(len(drafts), 'message')} into {output_path}; "
        f"{flagged_count:,} to review."
    )
    if summary_path:
        console.print_line(f"Wrote the class's common gaps to {summary_path}.")
    if reword_model:
        console.print_line(f"Reworded {reworded_count}. For the rest, the plain draft stands.")


def save_comments(
    sheet_path: Annotated[
        Path,
        typer.Argument(metavar="SHEET", help="What `feedback` wrote, with your comments added."),
    ],
    output_path: Annotated[Path, typer.Option("--out", help="The .yaml rubric to write.")],
    rubric_path: Annotated[
        Path | None, typer.Option("--rubric", help="The rubric to add them to.")
    ] = None,
) -> None:
    """Keep your comments in the rubric, to offer them for answers with the same diagnosis."""
    from rubricate import Rubric
    from rubricate.feedback.comments import import_comments
    from rubricate.platform.io.yaml_files import YAML_SUFFIXES

    check_outputs([output_path], YAML_SUFFIXES, [sheet_path, rubric_path])
    rubric, count = import_comments(
        Rubric.load(rubric_path) if rubric_path else Rubric(), sheet_path
    )
    rubric.save(output_path)
    console.print_line(
        f"Kept {format_count(count, 'comment')} in {output_path}. Pass it to `feedback --rubric`."
    )


def write_templates(
    output_path: Annotated[Path, typer.Option("--out", help="The .yaml file to write.")],
    tone: ToneOption = "warm",
    reading_level: ReadingLevelOption = "standard",
) -> None:
    """Write out the sentences that drafts are built from, for you to edit."""
    from rubricate.feedback.templates import FeedbackTemplates
    from rubricate.platform.io.yaml_files import YAML_SUFFIXES

    check_output(output_path, YAML_SUFFIXES)
    FeedbackTemplates(tone, reading_level).save(output_path)
    console.print_line(f"Edit {output_path}, then pass it to `feedback --templates`.")


@options.add_column_options
def propose_criteria(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[Path, typer.Option("--out", help="The .yaml rubric to write.")],
    max_criteria: Annotated[
        int, typer.Option("--count", min=1, help="The most criteria for an item.")
    ] = 6,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Propose criteria from the decisive phrases of strong answers, as a rubric to edit."""
    from rubricate.platform.io.yaml_files import YAML_SUFFIXES

    grader, answers = options.load_grader_and_answers(
        model_directory, answers_path, output_path, YAML_SUFFIXES, device=device, **columns
    )
    with console.display_progress() as progress:
        grader.propose_rubric(answers, max_criteria, progress=progress).save(output_path)
    console.print_line(
        f"Wrote {output_path}. Its criteria are in students' own words: correct them, add a hint "
        "to each, then pass the file to `feedback --rubric` or `train --rubric`."
    )


@options.add_column_options
def group_answers(
    model_directory: options.ModelArgument,
    answers_path: options.AnswersArgument,
    output_path: Annotated[
        Path, typer.Option("--out", help="The sheet to write, such as a .csv or .xlsx.")
    ],
    suggestion_count: Annotated[
        int, typer.Option("--suggest", min=0, help="How many answers to suggest marking.")
    ] = 30,
    device: options.DeviceOption = "auto",
    **columns: Unpack[options.ColumnOptions],
) -> None:
    """Write a marking sheet: like answers side by side, and which to mark first."""
    grader, answers = options.load_grader_and_answers(
        model_directory, answers_path, output_path, TABLE_SUFFIXES, device=device, **columns
    )
    groups = grader.group(answers)
    suggested_indices = grader.suggest(answers, suggestion_count)
    suggestion_ranks = {index: rank for rank, index in enumerate(suggested_indices, 1)}
    rater_count = max(1, *(len(answer.marks) for answer in answers))
    score_columns = (
        [f"score{n}" for n in range(1, rater_count + 1)] if rater_count > 1 else ["score"]
    )
    source_fields = [
        name
        for name, column in SOURCE_COLUMNS.items()
        if any(column in a.source_columns for a in answers)
    ]
    rows = []
    for group_number, indices in enumerate(groups, 1):
        for index in indices:
            answer = answers[index]
            context = {
                "item": answer.item,
                "question": answer.question,
                "reference": answer.reference,
            }
            rows.append(
                {"group": group_number, "suggested": suggestion_ranks.get(index), "id": answer.id}
                | {name: value for name, value in context.items() if value}
                | {"text": answer.text}
                | dict(zip_longest(score_columns, answer.marks.values(), fillvalue=""))
                | {name: getattr(answer, name) for name in source_fields}
            )
    write_table(rows, output_path)
    console.print_line(
        f"Sorted {len(answers)} answers into {len(groups)} groups in {output_path}. Put your marks "
        "in its score column, starting with the suggested rows, then run `train` on that file."
    )
    console.print_line(str(grader.estimate_marks(answers)))
