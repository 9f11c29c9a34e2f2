"""Measure pair errors and interval coverage in simulated classes."""

import argparse
from collections import defaultdict

import numpy as np
from scipy.stats import kendalltau

from rubricate.peer import (
    METHODS,
    Classroom,
    Ranking,
    Reviews,
    anchor_levels,
    assign,
    rank,
    simulate,
)

NOISY_CLASSROOM = Classroom(graders="normal", noise=0.5, careless=0.2)
STUDENT_COUNT = 1000


def compare_methods(trials: int) -> None:
    methods = [method for method in METHODS if method not in {"auto", "bias-noise", "mean-score"}]
    classrooms = (Classroom(careless=0.2), NOISY_CLASSROOM, Classroom(graders="quality", noise=0.5))
    print("Pair errors in", *classrooms, sep="\n  ")
    columns = [simulate(classroom, methods, trials) for classroom in classrooms]
    for outcomes in zip(*columns, strict=True):
        errors = " | ".join(f"{100 - outcome.pairs_recovered:.1f}" for outcome in outcomes)
        print(f"| `{outcomes[0].method}` | {errors} |")


def compare_noise_models(trials: int) -> None:
    print("| Students | Graders | Noise | Careless | Borda | Default | Ratio | Coverage |")
    noise_models = [
        ("perfect", 0),
        *(("normal", noise) for noise in (0.3, 0.5, 1, 2)),
        ("quality", 0.2),
        ("quality", 0.5),
    ]
    classrooms = [
        Classroom(graders=graders, noise=noise, careless=careless)
        for careless in (0.2, 0)
        for graders, noise in noise_models
    ]
    for classroom in [*classrooms, Classroom(30, graders="normal", noise=0.5, careless=0.2)]:
        trial_count = trials * max(1, 300 // classroom.students)
        default, borda = simulate(classroom, trials=trial_count, seed=1)
        default_error, borda_error = 100 - default.pairs_recovered, 100 - borda.pairs_recovered
        print(
            f"| {classroom.students} | {classroom.graders} | {classroom.noise} "
            f"| {classroom.careless} | {borda_error:.1f} | {default_error:.1f} "
            f"| {default_error / borda_error:.2f} | {default.coverage:.1f} |"
        )


def compare_inputs(trials: int) -> None:
    """Evaluate scores, ties, a trained grader, additional comparisons and anchors."""
    metrics = defaultdict(list)
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        bundles = assign(STUDENT_COUNT, seed=seed).bundles
        quality = {submission: rng.normal() for submission in bundles}
        rankings = rank_each_input(sample_scores(bundles, quality, rng), quality, rng)
        for name, ranking in rankings.items():
            metrics[f"{name}: pair errors, coverage"].append(evaluate_ranking(ranking, quality))
        for anchor_count in (8, 20, 50):
            accuracies = evaluate_anchors(rankings["rankings"], quality, anchor_count)
            metrics[f"{anchor_count} anchors: exact, within one"].append(accuracies)
    for name, values in metrics.items():
        print(name, (100 * np.mean(values, axis=0)).round(1))


def sample_scores(
    bundles: dict[str, list[str]], quality: dict[str, float], rng: np.random.Generator
) -> dict[str, dict[str, float]]:
    """Sample biased, noisy scores. Every fifth grader scores at random."""
    scores = {}
    for grader, bundle in bundles.items():
        means = [quality[submission] if int(grader) % 5 else rng.normal() for submission in bundle]
        scores[grader] = dict(zip(bundle, rng.normal(means, 0.5) + rng.normal(0, 0.5), strict=True))
    return scores


def rank_each_input(
    scores: dict[str, dict[str, float]], quality: dict[str, float], rng: np.random.Generator
) -> dict[str, Ranking]:
    rounded_scores = {
        grader: {submission: round(score) for submission, score in bundle.items()}
        for grader, bundle in scores.items()
    }
    partial_rankings = {
        grader: sorted(bundle, key=bundle.get, reverse=True) for grader, bundle in scores.items()
    }
    reviews = Reviews.from_rankings(partial_rankings)
    baseline = rank(reviews)
    noisy_grades = {submission: rng.normal(value, 0.6) for submission, value in quality.items()}
    random_grades = {submission: rng.normal() for submission in quality}
    rankings = {
        "rankings": baseline,
        "rankings with ties": rank(Reviews.from_scores(rounded_scores), "bayes-thurstone"),
        "scores": rank(Reviews.from_scores(scores)),
        "scores, by their mean": rank(Reviews.from_scores(scores), "mean-score"),
        "a trained grader": rank(reviews, machine=noisy_grades),
        "an uninformative trained grader": rank(reviews, machine=random_grades),
    }
    suggested_pairs = [(pair.first, pair.second) for pair in baseline.next_comparisons(200)]
    random_pairs = rng.choice(list(quality), (200, 2), replace=False).tolist()
    for name, pairs in (
        ("200 suggested pairs", suggested_pairs),
        ("200 random pairs", random_pairs),
    ):
        extra_rankings = {
            f"extra {index}": sorted(
                pair, key=lambda submission: rng.normal(-quality[submission], 0.5)
            )
            for index, pair in enumerate(pairs)
        }
        rankings[name] = rank(Reviews.from_rankings(partial_rankings | extra_rankings))
    return rankings


def evaluate_ranking(ranking: Ranking, quality: dict[str, float]) -> list[float]:
    """Return the fraction of discordant pairs, and the coverage of the rank intervals."""
    true_order = sorted(quality, key=quality.get, reverse=True)
    true_ranks = {submission: index for index, submission in enumerate(true_order, 1)}
    rank_pairs = [
        (standing.rank, true_ranks[standing.submission]) for standing in ranking.standings
    ]
    is_covered = [
        standing.rank_low <= true_ranks[standing.submission] <= standing.rank_high
        for standing in ranking.standings
    ]
    return [(1 - kendalltau(*np.transpose(rank_pairs)).statistic) / 2, float(np.mean(is_covered))]


def evaluate_anchors(ranking: Ranking, quality: dict[str, float], anchor_count: int) -> list[float]:
    """Return exact and adjacent agreement on the non-anchors, given evenly spaced anchors."""
    true_levels = {
        submission: int(np.digitize(value, [-0.8, 0, 0.8])) for submission, value in quality.items()
    }
    anchor_ids = [
        ranking.standings[int((index + 0.5) * STUDENT_COUNT / anchor_count)].submission
        for index in range(anchor_count)
    ]
    anchors = {submission: str(true_levels[submission]) for submission in anchor_ids}
    labels = anchor_levels(ranking, anchors).labels
    errors = np.array(
        [
            abs(int(labels[submission]) - level)
            for submission, level in true_levels.items()
            if submission not in anchors
        ]
    )
    return [np.mean(errors <= tolerance) for tolerance in (0, 1)]


if __name__ == "__main__":
    studies = {"methods": compare_methods, "noise": compare_noise_models, "uses": compare_inputs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--trials", type=int, default=10)
    arguments = parser.parse_args()
    studies[arguments.study](arguments.trials)
