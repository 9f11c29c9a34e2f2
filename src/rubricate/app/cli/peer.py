"""`rubricate peer`: assign bundles, aggregate reviews, and convert a ranking to levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from rubricate.app import console
from rubricate.app.cli.options import SeedOption, make_column_option
from rubricate.platform.errors import InputError
from rubricate.platform.io.filesystem import write_atomically
from rubricate.platform.io.writers import (
    TABLE_SUFFIXES,
    check_output,
    check_outputs,
    write_table,
)

peer_app = typer.Typer(
    name="peer",
    help="Grade without staff marks, from students' rankings of each other's answers.",
    no_args_is_help=True,
)

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PREVIEW_ROW_COUNT = 5


ReviewsArgument = Annotated[
    Path, typer.Argument(metavar="FILE", help="PGF, a CMT export, or a table of ranks or scores.")
]
OutputOption = Annotated[Path, typer.Option(help="The table to write, such as a .csv or .xlsx.")]
MethodOption = Annotated[
    str,
    typer.Option(
        help="auto, bayes-thurstone, bias-noise, borda, mean-score, rsd or bayes-mallows; or "
        "mallows, weighted-mallows, bradley-terry, thurstone or plackett-luce, each of which "
        "may end in +reliability."
    ),
]
MachineOption = Annotated[
    Path | None, typer.Option(help="Grades from `rubricate grade`, to count as one more reviewer.")
]
OnlyOption = Annotated[str | None, typer.Option(metavar="TASK", help="Keep just this task.")]
RosterOption = Annotated[
    Path | None, typer.Option(help="A roster or a Canvas gradebook. Any other id is an error.")
]
AssignmentOption = Annotated[
    Path | None, typer.Option(help="The bundles from `peer assign`. Any other review is an error.")
]
FollowUpOption = Annotated[
    list[Path] | None,
    typer.Option("--follow-up", help="A --next-out table with `better` filled in. Once per file."),
]
ExactIdsOption = Annotated[
    bool, typer.Option("--exact-ids", help="Accept similar ids, such as 22 and 00022, as distinct.")
]
MinScoreOption = Annotated[float | None, typer.Option(help="The lowest valid score.")]
MaxScoreOption = Annotated[float | None, typer.Option(help="The highest valid score.")]
SizeOption = Annotated[int, typer.Option("--size", "-k", help="Answers in each bundle.")]
DesignOption = Annotated[str, typer.Option(help="random, square-free, planes or blocks.")]
GraderColumn = Annotated[str | None, make_column_option("The student who gave the mark.")]
SubmissionColumn = Annotated[str | None, make_column_option("What the mark is for.")]
RankColumn = Annotated[
    str | None, make_column_option("The place in the grader's bundle; 1 is best.")
]
ScoreColumn = Annotated[str | None, make_column_option("The grader's score; higher is better.")]
TaskColumn = Annotated[
    str | None, make_column_option("Divides the reviews into separate rankings.")
]


@peer_app.command("assign")
def assign_bundles(
    out: OutputOption,
    roster: Annotated[
        Path | None, typer.Argument(help="A table of the students' ids, or a Canvas gradebook.")
    ] = None,
    students: Annotated[
        int | None, typer.Option(help="A class size, in place of a roster.")
    ] = None,
    size: SizeOption = 6,
    design: DesignOption = "random",
    id: Annotated[str | None, make_column_option("The roster's ids.")] = None,
    seed: SeedOption = 0,
) -> None:
    """Say who grades whom. Fill in the rank column, and `peer rank` reads the same file."""
    from rubricate.peer import assign, read_roster

    check_output(out, TABLE_SUFFIXES)
    if roster is not None and students is None:
        assignment = assign(read_roster(roster, id), size, design, seed)
    elif roster is None and students is not None:
        assignment = assign(students, size, design, seed)
    else:
        raise InputError("Give either a roster file or --students N.")
    write_table(assignment.to_rows(), out)
    _print_summary(
        [*assignment.notes, f"Drawn with --seed {seed}. Change it for the class's next task."],
        f"Wrote {len(assignment.bundles)} bundles of {size} to {out}.",
    )


@peer_app.command("rank")
def rank_submissions(
    file: ReviewsArgument,
    out: OutputOption,
    method: MethodOption = "auto",
    graders_out: Annotated[Path | None, typer.Option(help="Write each grader's figures.")] = None,
    next_out: Annotated[
        Path | None, typer.Option(help="Write the pairs to ask about next.")
    ] = None,
    next_count: Annotated[int, typer.Option(min=1, help="Pairs in --next-out.")] = 20,
    plot: Annotated[Path | None, typer.Option(help="Draw the intervals: PNG, SVG or PDF.")] = None,
    machine: MachineOption = None,
    only: OnlyOption = None,
    roster: RosterOption = None,
    assignment: AssignmentOption = None,
    follow_ups: FollowUpOption = None,
    exact_ids: ExactIdsOption = False,
    min_score: MinScoreOption = None,
    max_score: MaxScoreOption = None,
    intervals: Annotated[bool, typer.Option(help="Work out the 80% rank intervals.")] = True,
    sweeps: Annotated[int, typer.Option(help="The length of each bayes-mallows chain.")] = 4000,
    seed: SeedOption = 0,
    grader: GraderColumn = None,
    submission: SubmissionColumn = None,
    rank: RankColumn = None,
    score: ScoreColumn = None,
    task: TaskColumn = None,
) -> None:
    """Merge the reviews into one ranking, best first, with an 80% interval for each rank."""
    from rubricate import peer

    check_outputs(
        [out, graders_out, next_out],
        TABLE_SUFFIXES,
        [file, machine, roster, assignment, *(follow_ups or ())],
    )
    if plot:
        check_output(plot, PLOT_SUFFIXES)
    reviews = peer.read_reviews(
        file,
        grader=grader,
        submission=submission,
        rank=rank,
        score=score,
        task=task,
        only=only,
        roster=roster,
        assignment=assignment,
        exact_ids=exact_ids,
        min_score=min_score,
        max_score=max_score,
        follow_ups=follow_ups or (),
    )
    machine_grades = peer.read_machine_grades(machine, reviews.submissions) if machine else None
    # --next-out and --plot are computed from the intervals, even if --out omits them.
    needs_intervals = intervals or next_out is not None or plot is not None
    ranking = peer.rank(
        reviews, method, machine=machine_grades, intervals=needs_intervals, seed=seed, sweeps=sweeps
    )
    comparisons = ranking.next_comparisons(next_count) if needs_intervals else []
    figure = peer.plot_intervals(ranking) if plot else None
    standings = ranking.standings
    if needs_intervals and not intervals:
        standings = tuple(replace(row, rank_low=None, rank_high=None) for row in standings)
    write_table(peer.as_rows(standings), out)
    if graders_out:
        write_table(peer.as_rows(ranking.graders), graders_out)
    if next_out:
        write_table(peer.build_follow_up_rows(comparisons), next_out)
    if plot and figure:
        with write_atomically(plot) as temporary_path:
            figure.savefig(temporary_path, dpi=130)
    _print_table("Rank 1 is best", peer.as_rows(standings[:PREVIEW_ROW_COUNT]))
    if intervals:
        _print_table("Most uncertain", peer.as_rows(ranking.get_most_uncertain(PREVIEW_ROW_COUNT)))
    _print_table("Least reliable graders", peer.as_rows(ranking.graders[:PREVIEW_ROW_COUNT]))
    _print_table("Ask for these next", peer.as_rows(comparisons[:PREVIEW_ROW_COUNT]))
    summary = f"Ranked {reviews.submission_count} submissions by {ranking.method} into {out}."
    _print_summary(ranking.notes, summary)


@peer_app.command("levels")
def label_answers(
    file: ReviewsArgument,
    anchors: Annotated[Path, typer.Option(help="A few staff marks: columns id and label.")],
    answers: Annotated[Path, typer.Option(help="The answers: columns id and text.")],
    out: OutputOption,
    rubric: Annotated[
        Path | None, typer.Option(help="Left out, the anchors set the scale.")
    ] = None,
    method: MethodOption = "auto",
    machine: MachineOption = None,
    only: OnlyOption = None,
    roster: RosterOption = None,
    assignment: AssignmentOption = None,
    follow_ups: FollowUpOption = None,
    exact_ids: ExactIdsOption = False,
    min_score: MinScoreOption = None,
    max_score: MaxScoreOption = None,
    seed: SeedOption = 0,
    id: Annotated[str | None, make_column_option("The answers' ids.")] = None,
    text: Annotated[str | None, make_column_option("The answers' text.")] = None,
    grader: GraderColumn = None,
    submission: SubmissionColumn = None,
    rank: RankColumn = None,
    score: ScoreColumn = None,
    task: TaskColumn = None,
) -> None:
    """Turn the ranking into rubric levels, in a file that `rubricate train` reads."""
    from rubricate import peer
    from rubricate.platform.io.pipeline import read_answers
    from rubricate.platform.rubric import Rubric

    check_outputs(
        [out],
        TABLE_SUFFIXES,
        [file, anchors, answers, machine, roster, assignment, *(follow_ups or ())],
    )
    unlabeled_answers = read_answers(answers, id=id, text=text, score=())
    scale = Rubric.load(rubric) if rubric else None
    reviews = peer.read_reviews(
        file,
        grader=grader,
        submission=submission,
        rank=rank,
        score=score,
        task=task,
        only=only,
        roster=roster,
        assignment=assignment,
        exact_ids=exact_ids,
        min_score=min_score,
        max_score=max_score,
        follow_ups=follow_ups or (),
    )
    machine_grades = peer.read_machine_grades(machine, reviews.submissions) if machine else None
    anchor_labels = peer.read_anchors(anchors, reviews.submissions)
    ranking = peer.rank(reviews, method, machine=machine_grades, intervals=False, seed=seed)
    levels = peer.anchor_levels(ranking, anchor_labels, scale)
    write_table(levels.to_training_rows(unlabeled_answers), out)
    _print_table(
        "Levels", [{"level": level, "answers": count} for level, count in levels.counts.items()]
    )
    _print_summary([*ranking.notes, *levels.notes], f"Wrote {len(levels.labels)} answers to {out}.")


@peer_app.command("simulate")
def simulate_classes(
    students: Annotated[int, typer.Option("--students", "-n", help="The class size.")] = 1000,
    size: SizeOption = 6,
    design: DesignOption = "random",
    graders: Annotated[str, typer.Option(help="perfect, quality or normal.")] = "perfect",
    noise: Annotated[
        float,
        typer.Option(help="For quality graders, q is from 1 - noise to 1; for normal ones, an SD."),
    ] = 0.0,
    careless: Annotated[float, typer.Option(help="The share who rank at random.")] = 0.0,
    method: Annotated[
        list[str] | None, typer.Option(help="Once per method. Left out: auto and borda.")
    ] = None,
    trials: Annotated[int, typer.Option(help="Classes to draw.")] = 10,
    seed: SeedOption = 0,
    out: Annotated[Path | None, typer.Option(help="Write the results too.")] = None,
) -> None:
    """Measure the percentage of true pairs that each method recovers in simulated classes."""
    from rubricate.peer import Classroom, simulate

    check_outputs([out], TABLE_SUFFIXES, [])
    classroom = Classroom(students, size, design, graders=graders, noise=noise, careless=careless)
    outcomes = simulate(classroom, method or ("auto", "borda"), trials, seed)
    _print_table(f"Percentages over {trials} classes", [asdict(outcome) for outcome in outcomes])
    if out:
        write_table([asdict(classroom) | asdict(outcome) for outcome in outcomes], out)
        console.print_line(f"Wrote {out}.")


def _print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    if not rows:
        return
    table = Table(*rows[0], title=title, title_justify="left", box=None, pad_edge=False)
    for row in rows:
        cells = (f"{value:.2f}" if isinstance(value, float) else value for value in row.values())
        table.add_row(*("" if cell is None else console.sanitize_text(str(cell)) for cell in cells))
    console.stdout_console.print(table, "")


def _print_summary(notes: Iterable[str], summary: str) -> None:
    for note in notes:
        console.print_info(note)
    console.print_line(summary)
