"""Evaluate aggregation methods against the ground truth of simulated classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rubricate.peer.classroom import Classroom
from rubricate.peer.intervals import compute_rank_intervals
from rubricate.peer.methods.base import InferenceConfig, compute_ranks
from rubricate.peer.methods.registry import DEFAULT_METHOD, resolve_method, run_method
from rubricate.peer.ranking import rank_with_random_ties
from rubricate.platform.errors import InputError

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Outcome:
    """One method's metrics, as percentages averaged over trials."""

    method: str
    pairs_recovered: float
    """Pairs that are concordant with the true ranking."""
    standard_error: float | None
    """The standard error of `pairs_recovered`, or None for a single trial."""
    coverage: float | None
    """True ranks inside their 80% credible interval, or None for a method with no posterior."""


def simulate(
    classroom: Classroom,
    methods: Sequence[str] = (DEFAULT_METHOD, "borda"),
    trials: int = 10,
    seed: int = 0,
) -> list[Outcome]:
    """Sample `trials` classes, rank each with every method, and return an outcome per method."""
    from scipy.stats import kendalltau  # Slow to import, and `rank` does not need it.

    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials must be from 1 to {MAX_TRIALS:,}, got {trials}.")
    concordances_by_method: dict[str, list[float]] = defaultdict(list)
    coverages_by_method: dict[str, list[float]] = defaultdict(list)
    for trial_seed in range(seed * MAX_TRIALS, seed * MAX_TRIALS + trials):
        config = InferenceConfig(seed=trial_seed)
        reviews, quality = classroom.sample_reviews(trial_seed)
        true_ranks = compute_ranks(quality, reviews.task_slices)
        for method in dict.fromkeys([resolve_method(name, reviews) for name in methods]):
            rng = np.random.default_rng(trial_seed)
            estimate = run_method(method, reviews, config)
            ranks = rank_with_random_ties(reviews, estimate.scores, rng)
            tau = kendalltau(ranks, true_ranks).statistic
            concordances_by_method[method].append(50 * (1 + tau))
            if estimate.has_posterior:
                low, high = compute_rank_intervals(reviews, estimate, ranks, rng)
                is_covered = (low <= true_ranks) & (true_ranks <= high)
                coverages_by_method[method].append(100 * np.mean(is_covered))
    return [
        _summarize_trials(method, concordances, coverages_by_method[method])
        for method, concordances in concordances_by_method.items()
    ]


def _summarize_trials(method: str, concordances: list[float], coverages: list[float]) -> Outcome:
    standard_error = None
    if (trial_count := len(concordances)) > 1:
        standard_error = round(float(np.std(concordances, ddof=1) / np.sqrt(trial_count)), 2)
    return Outcome(
        method=method,
        pairs_recovered=round(float(np.mean(concordances)), 2),
        standard_error=standard_error,
        coverage=round(float(np.mean(coverages)), 2) if coverages else None,
    )
