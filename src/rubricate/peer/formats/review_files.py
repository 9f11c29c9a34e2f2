"""Read reviews from PGF, CMT exports, and tables of ranks, scores or pairwise comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING

from rubricate.peer.designs import Assignment
from rubricate.peer.formats.cmt import find_question_score_columns, looks_like_xml, parse_cmt_export
from rubricate.peer.formats.columns import PeerColumnResolver, get_required_cell, parse_numeric_cell
from rubricate.peer.formats.follow_ups import read_follow_ups
from rubricate.peer.formats.keyed_tables import read_roster_id_columns
from rubricate.peer.formats.pgf import looks_like_pgf, parse_pgf
from rubricate.peer.reviews import PeerRating, Reviews
from rubricate.peer.validation.ids import validate_id_variants
from rubricate.peer.validation.pipeline import ParsedReviews, validate_reviews
from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.io.formats.decoding import open_text
from rubricate.platform.io.readers import read_dataframe, read_table
from rubricate.platform.io.tables import Table, normalize_column_name
from rubricate.platform.io.writers import TABLE_SUFFIXES

if TYPE_CHECKING:
    import pandas as pd

COLUMN_ALIASES = {
    "grader": "grader graderid reviewer reviewerid revieweremail rater raterid | judge peer",
    "submission": "submission submissionid paperid answerid | paper answer document item id",
    "rank": "rank ranking | place position",
    "score": "score | rating grade mark points",
    "task": "task taskid | session question",
    "left": "left",
    "operator": "operator",
    "right": "right",
}
# The rank of the right operand, given that the left operand has rank 0.
RIGHT_RANK_BY_OPERATOR = {"preferredover": 1, ">": 1, "comparable": 0, "=": 0, "<": -1}


def read_reviews(
    source: "str | Path | pd.DataFrame",
    *,
    grader: str | None = None,
    submission: str | None = None,
    rank: str | None = None,
    score: str | None = None,
    task: str | None = None,
    only: str | None = None,
    roster: str | Path | Sequence[str] | None = None,
    assignment: str | Path | Assignment | None = None,
    exact_ids: bool = False,
    min_score: float | None = None,
    max_score: float | None = None,
    follow_ups: Sequence[str | Path] | str | Path = (),
) -> Reviews:
    """Read reviews from a file or DataFrame. Unspecified columns are detected by name.

    Args:
        source: A PGF file, a CMT export or a table.
        grader: The column of grader ids.
        submission: The column of submission ids.
        rank: The column of ranks, where 1 is best. Without `score`, scores are ignored.
        score: The column of scores, or a CMT question id. Without `rank`, ranks are ignored.
        task: The column of task ids.
        only: A task id. Other tasks are discarded.
        roster: A roster file, a Canvas gradebook or the student ids. Any other id is an error.
        assignment: The result of `assign`, or its file. Any unassigned review is an error.
        exact_ids: Accept similar ids, such as 22 and 00022, as distinct.
        min_score: The lowest valid score. If None, a negative outlier is an error.
        max_score: The highest valid score. If None, a high outlier is an error.
        follow_ups: Tables from `build_follow_up_rows`, with the column `better` filled in.

    Raises:
        InputError: The input is malformed, a column is missing or ambiguous, `only` is unknown,
            an id is mistyped, a rank is outside its bundle, or a score is outside the scale.
    """
    overrides = {
        "grader": grader,
        "submission": submission,
        "rank": rank,
        "score": score,
        "task": task,
    }
    parsed = _parse_source(source, PeerColumnResolver(COLUMN_ALIASES, overrides))
    if not exact_ids:
        validate_id_variants(parsed.ratings, "task")
    if only is not None:
        tasks = sorted({rating.task for rating in parsed.ratings} - {""})
        if only not in tasks:
            raise InputError(
                f"There is no task {only!r}. The tasks are: {format_list(tasks) or 'none'}."
            )
        parsed.ratings = [rating for rating in parsed.ratings if rating.task == only]
        parsed.unrated_rows = [row for row in parsed.unrated_rows if row.task == only]
    self_graders = {
        rating.grader for rating in parsed.ratings if rating.grader == rating.submission
    }
    if self_graders:
        parsed.notes.append(
            "These graders judged a submission with their own id: "
            f"{format_list(sorted(self_graders), 6)}. "
            "The marks count; clear them if they are self-assessments."
        )
    reviews = Reviews.from_ratings(parsed.ratings, parsed.notes)
    roster_id_columns: Sequence[Sequence[str]] | None = None
    if isinstance(roster, str | Path):
        roster_id_columns = read_roster_id_columns(roster)
    elif roster is not None:
        roster_id_columns = [list(map(str, roster))]
    if isinstance(assignment, str | Path):
        assignment = _read_assignment(assignment)
    warnings = validate_reviews(
        parsed,
        roster_id_columns=roster_id_columns,
        bundles=None if assignment is None else assignment.bundles,
        exact_ids=exact_ids,
        min_score=min_score,
        max_score=max_score,
    )
    follow_up_paths = [follow_ups] if isinstance(follow_ups, str | Path) else follow_ups
    replies, follow_up_notes = read_follow_ups(follow_up_paths, parsed.ratings, only)
    notes = (*reviews.notes, *warnings, *follow_up_notes)
    if replies and reviews.scores is not None:
        reviews = reviews.with_unscored_ratings(replies)
    elif replies:
        reviews = Reviews.from_ratings([*parsed.ratings, *replies])
    return replace(reviews, notes=notes)


def _read_assignment(path: str | Path) -> Assignment:
    """Read the table that `Assignment.to_rows` produces."""
    resolver = PeerColumnResolver(COLUMN_ALIASES, overrides={})
    table = read_table(path, resolver.is_known_column)
    column_indices = [resolver.require_column(table, role) for role in ("grader", "submission")]
    bundles: dict[str, list[str]] = {}
    for row in table.rows:
        grader, submission = (get_required_cell(table, row, index) for index in column_indices)
        bundles.setdefault(grader, []).append(submission)
    return Assignment(bundles, notes=())


def _parse_source(
    source: "str | Path | pd.DataFrame", resolver: PeerColumnResolver
) -> ParsedReviews:
    """Detect the format and parse the ratings."""
    if not isinstance(source, str | Path):
        return _parse_table(read_dataframe(source), resolver)
    path = Path(source)
    suffix = path.suffix.lower()
    text = ""
    if suffix not in TABLE_SUFFIXES:
        with open_text(path) as file:
            text = file.read()
    if suffix == ".xml" or looks_like_xml(text):
        table = parse_cmt_export(path.name, text, resolver.is_known_column)
    elif suffix == ".pgf" or (suffix != ".xls" and looks_like_pgf(text)):
        return ParsedReviews(list(parse_pgf(path.name, text)))
    else:
        table = read_table(path, resolver.is_known_column)
    return _parse_table(table, resolver)


def _parse_table(table: Table, resolver: PeerColumnResolver) -> ParsedReviews:
    notes = list(table.warnings)
    if resolver.find_column(table, "operator") is not None:
        return ParsedReviews(list(_parse_comparison_rows(table, resolver)), notes=notes)
    column_indices = {
        "grader": resolver.require_column(table, "grader"),
        "submission": resolver.require_column(table, "submission"),
        **_find_value_columns(table, resolver),
    }
    if (task_index := resolver.find_column(table, "task")) is not None:
        column_indices["task"] = task_index
    descriptions = (
        f"{table.header[index]!r} as the {role}" for role, index in column_indices.items()
    )
    notes.append(f"Took {', '.join(descriptions)}.")
    if {"rank", "score"} <= column_indices.keys():
        notes.append(
            "The default method reads the scores. Name the ranks with --rank to use those."
        )
    return _parse_rating_rows(table, column_indices, notes)


def _find_value_columns(table: Table, resolver: PeerColumnResolver) -> dict[str, int]:
    """Return the column index of `rank`, `score` or both, ignoring empty columns."""
    question_columns = find_question_score_columns(table)
    if column_name := question_columns.get((resolver.overrides["score"] or "").upper()):
        return {"score": table.get_column_index(column_name)}
    specified_roles = [role for role in ("rank", "score") if resolver.overrides[role]]
    if question_columns and not specified_roles:
        if len(question_columns) > 1:
            raise InputError(
                f"{table.source} has several scored questions: "
                f"{format_list(question_columns.values())}. "
                f"Select one, as in --score {next(iter(question_columns))}."
            )
        return {"score": table.get_column_index(*question_columns.values())}
    column_indices = {
        role: index
        for role in specified_roles or ("rank", "score")
        if (index := resolver.find_column(table, role)) is not None
    }
    if not column_indices:
        raise InputError(
            f"{table.source} has no ranks or scores. Its columns are: "
            f"{format_list(table.header, 40)}. "
            "Specify the column with --rank (1 is best) or --score (higher is better)."
        )
    nonempty_indices = {
        role: index
        for role, index in column_indices.items()
        if any(row.cells[index].strip() for row in table.rows)
    }
    if not nonempty_indices:
        column_names = format_list(repr(table.header[index]) for index in column_indices.values())
        raise InputError(
            f"{table.source} has no ranks or scores in {column_names}. Fill in ranks (1 is best) "
            "or scores (higher is better)."
        )
    return nonempty_indices


def _parse_rating_rows(
    table: Table, column_indices: dict[str, int], notes: list[str]
) -> ParsedReviews:
    ratings, unrated_rows, skipped_row_numbers = [], [], []
    task_index = column_indices.get("task")
    for row in table.rows:
        submission = get_required_cell(table, row, column_indices["submission"])
        rank = parse_numeric_cell(table, row, column_indices.get("rank"))
        score = parse_numeric_cell(table, row, column_indices.get("score"))
        if rank is None and score is not None:
            if "rank" in column_indices:
                raise InputError(
                    f"{table.format_location(row)} has a score but no rank. Fill it in, or use "
                    f"only the scores with --score {table.header[column_indices['score']]!r}."
                )
            rank = -score
        location = table.format_location(row)
        if rank is None:
            skipped_row_numbers.append(row.number)
            grader = row.cells[column_indices["grader"]].strip()
            task = "" if task_index is None else row.cells[task_index].strip()
            unrated_rows.append(PeerRating(grader, submission, nan, task=task, location=location))
            continue
        grader = get_required_cell(table, row, column_indices["grader"])
        task = "" if task_index is None else get_required_cell(table, row, task_index)
        ratings.append(PeerRating(grader, submission, rank, score, task, location=location))
    if skipped_row_numbers:
        notes.append(
            f"Left out {format_count(len(skipped_row_numbers), 'row')} with no mark: "
            f"{format_list(skipped_row_numbers)}."
        )
    rated_submissions = {rating.submission for rating in ratings}
    if unrated_submissions := sorted({row.submission for row in unrated_rows} - rated_submissions):
        notes.append(
            "Nobody marked these submissions, so they have no rank: "
            f"{format_list(unrated_submissions)}."
        )
    return ParsedReviews(ratings, unrated_rows, "rank" in column_indices, notes)


def _parse_comparison_rows(table: Table, resolver: PeerColumnResolver) -> Iterator[PeerRating]:
    """Yield each pairwise comparison as a bundle of two ratings."""
    column_indices = [
        resolver.require_column(table, role) for role in ("grader", "left", "operator", "right")
    ]
    task_index = resolver.find_column(table, "task")
    for row in table.rows:
        grader, left, operator, right = (
            get_required_cell(table, row, index) for index in column_indices
        )
        task = "" if task_index is None else get_required_cell(table, row, task_index)
        location = table.format_location(row)
        right_rank = RIGHT_RANK_BY_OPERATOR.get(normalize_column_name(operator) or operator)
        if right_rank is None:
            raise InputError(
                f"{location}: unknown operator {operator[:40]!r}. "
                "Use PreferredOver, Comparable, >, < or =."
            )
        for submission, rank in ((left, 0), (right, right_rank)):
            yield PeerRating(
                grader, submission, rank, task=task, bundle_id=row.number, location=location
            )
