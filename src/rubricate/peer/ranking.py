"""Aggregate reviews into one ranking per task."""

from collections.abc import Iterator, Mapping
from math import isnan

import numpy as np

from rubricate.peer.intervals import compute_rank_intervals
from rubricate.peer.methods.base import Estimate, InferenceConfig, compute_ranks
from rubricate.peer.methods.registry import DEFAULT_METHOD, resolve_method, run_method
from rubricate.peer.results import GraderReport, Ranking, Standing
from rubricate.peer.reviews import MAX_PAIRS, FloatArray, IntArray, Reviews
from rubricate.platform.errors import InputError, format_list

SCORE_DECIMALS = 6
MIN_MACHINE_GRADES = 3


def rank(
    reviews: Reviews,
    method: str = DEFAULT_METHOD,
    *,
    machine: Mapping[str, float] | None = None,
    intervals: bool = True,
    seed: int = 0,
    prior_sd: float = InferenceConfig.prior_sd,
    sweeps: int = InferenceConfig.sweeps,
) -> Ranking:
    """Rank the submissions of each task, best first.

    >>> ranking = rank(Reviews.from_rankings({"ann": ["a", "b"], "bo": ["b", "c"]}))
    >>> [standing.submission for standing in ranking.standings]
    ['a', 'b', 'c']

    Args:
        reviews: The graders' rankings or scores.
        method: One of `METHODS`.
        machine: A trained grader's expected level by submission id, modeled as an additional
            reviewer. Requires a single task and the default method.
        intervals: Whether to compute 80% credible intervals for the ranks. A method with no
            posterior uses the posterior of the default method.
        seed: Seeds sampling and tie breaking.
        prior_sd: The standard deviation of the Gaussian prior on scores, for MAP estimation.
        sweeps: The length of each `bayes-mallows` chain.

    Raises:
        InputError: An argument is invalid, `method` does not support these reviews, or MAP
            estimation does not converge.
    """
    method = resolve_method(method, reviews)
    if reviews.unscored and method != resolve_method(DEFAULT_METHOD, reviews):
        raise InputError(
            f"Method {method} cannot combine scores with follow-up comparisons. "
            "Use the default method."
        )
    machine_levels = None if machine is None else _align_machine_levels(reviews, machine)
    config = InferenceConfig(
        seed=seed, prior_sd=prior_sd, sweeps=sweeps, machine_levels=machine_levels
    )
    estimate = run_method(method, reviews, config)
    rng = np.random.default_rng(seed)
    ranks = rank_with_random_ties(reviews, estimate.scores, rng)
    notes = [*reviews.notes, *estimate.notes, *_iter_notes(reviews, estimate, machine_levels)]
    bounds: list[list[int | None]] = [[None] * reviews.submission_count] * 2
    if intervals:
        posterior = estimate
        if not estimate.has_posterior:
            posterior = run_method(DEFAULT_METHOD, reviews, config)
            notes.append(
                f"{method} has no intervals of its own. These come from "
                f"{resolve_method(DEFAULT_METHOD, reviews)}, widened where needed to hold the rank."
            )
        bounds = compute_rank_intervals(reviews, posterior, ranks, rng).tolist()
    return Ranking(
        method=method,
        standings=_build_standings(reviews, estimate.scores, ranks, bounds),
        graders=_build_grader_reports(reviews, estimate, ranks),
        diagnostics=estimate.diagnostics,
        notes=tuple(notes),
    )


def rank_with_random_ties(
    reviews: Reviews, scores: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Return 1-based ranks within each task. Ties are broken at random, so no id is favored."""
    ascending_order = np.lexsort((rng.random(reviews.submission_count), scores.round(10)))
    return compute_ranks(np.argsort(ascending_order).astype(float), reviews.task_slices)


def _align_machine_levels(reviews: Reviews, machine: Mapping[str, float]) -> FloatArray:
    """Return the expected level of each of `reviews.submissions`, or NaN where it is missing."""
    if (task_count := len(reviews.task_slices)) > 1:
        raise InputError(
            f"--machine requires a single task, got {task_count}. Select one with --only."
        )
    levels = np.array(
        [machine.get(submission, np.nan) for submission in reviews.submissions], dtype=float
    )
    observed_levels = levels[~np.isnan(levels)]
    if len(observed_levels) < MIN_MACHINE_GRADES:
        raise InputError(
            f"The trained grader graded {len(observed_levels)} of the submissions, and at least "
            f"{MIN_MACHINE_GRADES} are required. Its ids ({format_list(machine, 3)}) must be those "
            f"of the reviews ({format_list(reviews.submissions, 3)})."
        )
    if observed_levels.min() == observed_levels.max():
        raise InputError(
            f"The trained grader gave every submission the same level ({observed_levels[0]:g}). "
            "Leave out its grades."
        )
    return levels


def _iter_notes(
    reviews: Reviews, estimate: Estimate, machine_levels: FloatArray | None
) -> Iterator[str]:
    task_count = len(reviews.task_slices)
    component_sizes = np.bincount(reviews.component_indices)
    if task_count > 1:
        yield f"Ranks start again in each of the {task_count} tasks, which cannot be compared."
    if len(component_sizes) > task_count:
        assumption = "assumes that they are equally strong"
        if machine_levels is not None:
            assumption = "rests on the trained grader"
        elif reviews.scores is not None:
            assumption = "at best assumes that their graders are equally strict"
        yield (
            f"The submissions fall into {len(component_sizes)} groups that cannot be compared, "
            f"since no bundle joins them (sizes {format_list(component_sizes, 6)}). The order "
            f"across groups {assumption}. See the group column, and ask for comparisons that "
            "join them."
        )
    if np.ptp(estimate.scores) < 1e-9:
        yield "The reviews favour no submission over another, so this order is chance."
    if machine_levels is not None:
        yield (
            f"The trained grader reviewed {np.isfinite(machine_levels).sum()} of "
            f"{reviews.submission_count} submissions, with a reliability of "
            f"{estimate.diagnostics['machine_reliability']:.2f}."
        )


def _build_standings(
    reviews: Reviews, scores: FloatArray, ranks: IntArray, bounds: list[list[int | None]]
) -> tuple[Standing, ...]:
    standings = list(
        map(
            Standing,
            reviews.submissions,
            ranks.tolist(),
            (scores.round(SCORE_DECIMALS) + 0.0).tolist(),  # Adding 0.0 normalizes -0.0.
            bounds[0],
            bounds[1],
            np.bincount(reviews.submission_indices).tolist(),
            (reviews.component_indices + 1).tolist(),
            [task or None for task in reviews.tasks],
        )
    )
    return tuple(standings[index] for index in np.lexsort((ranks, reviews.task_indices)))


def _build_grader_reports(
    reviews: Reviews, estimate: Estimate, ranks: IntArray
) -> tuple[GraderReport, ...]:
    metrics = {**estimate.grader_metrics, "agreement": _compute_agreement(reviews, ranks)}
    sort_keys = metrics.get("reliability", metrics.get("weight", metrics["agreement"]))
    rounded_metrics = {
        name: [None if isnan(value) else value for value in values.round(4).tolist()]
        for name, values in metrics.items()
    }
    rating_counts = np.bincount(reviews.grader_indices).tolist()
    return tuple(
        GraderReport(
            grader=reviews.graders[index],
            reviews=rating_counts[index],
            **{name: values[index] for name, values in rounded_metrics.items()},
        )
        for index in np.argsort(sort_keys, kind="stable")
    )


def _compute_agreement(reviews: Reviews, ranks: IntArray) -> FloatArray:
    """Return the fraction of each grader's pairwise comparisons that are concordant with `ranks`.

    It is NaN for a grader with no strict preference, and for all graders above `MAX_PAIRS`.
    """
    grader_count = len(reviews.graders)
    if reviews.pair_count > MAX_PAIRS:
        return np.full(grader_count, np.nan)
    winners, losers = reviews.get_pairwise_comparisons()
    is_concordant = (
        ranks[reviews.submission_indices[winners]] < ranks[reviews.submission_indices[losers]]
    )
    grader_indices = reviews.grader_indices[winners]
    pair_counts = np.bincount(grader_indices, minlength=grader_count)
    concordant_counts = np.bincount(grader_indices, is_concordant, grader_count)
    return concordant_counts / np.where(pair_counts, pair_counts, np.nan)
