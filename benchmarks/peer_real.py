"""Measure each method's pairwise discordance with staff scores on two public data sets."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from rubricate.peer import METHODS, Ranking, rank, read_reviews


def compute_discordance(
    ranking: Ranking, staff_scores: pd.Series, sample_weights: pd.Series
) -> float:
    """Return the weighted percentage of discordant pairs within tasks. A tie counts as half."""
    discordant_weight = total_weight = 0.0
    for standings in ranking.group_by_task().values():
        labeled_standings = [
            standing for standing in standings if standing.submission in staff_scores.index
        ]
        submissions = [standing.submission for standing in labeled_standings]
        predicted_signs, true_signs = (
            np.sign(np.subtract.outer(values, values))
            for values in (
                [standing.score for standing in labeled_standings],
                staff_scores[submissions].to_numpy(),
            )
        )
        weights = sample_weights[submissions]
        pair_weights = np.outer(weights, weights) * (true_signs != 0)
        discordant_weight += (pair_weights * (1 - predicted_signs * true_signs) / 2).sum()
        total_weight += pair_weights.sum()
    return 100 * discordant_weight / total_weight


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with peer_r2r and peer_auckland")
    data_directory = parser.parse_args().data
    rng = np.random.default_rng(0)
    for dataset, file_name, score_column in (
        ("peer_r2r", "peer_rankings.csv", "staff_score"),
        ("peer_auckland", "peer_grades.csv", "score"),
    ):
        reviews = read_reviews(data_directory / dataset / file_name)
        staff_grades = pd.read_csv(data_directory / dataset / "staff_grades.csv")
        staff_scores = staff_grades.groupby("submission")[score_column].mean().round(6)
        rankings = {method: rank(reviews, method, intervals=False) for method in METHODS}
        unit_weights = pd.Series(1.0, index=staff_scores.index)
        for method, ranking in rankings.items():
            discordance = compute_discordance(ranking, staff_scores, unit_weights)
            print(f"{dataset} {method}: {discordance:.1f}%")
        gains = []
        for _ in range(200):
            bootstrap_indices = rng.integers(len(staff_scores), size=len(staff_scores))
            sample_weights = unit_weights * np.bincount(
                bootstrap_indices, minlength=len(staff_scores)
            )
            borda, default = (
                compute_discordance(rankings[method], staff_scores, sample_weights)
                for method in ("borda", "auto")
            )
            gains.append(borda - default)
        interval = np.percentile(gains, [2.5, 97.5]).round(1)
        print(f"{dataset}: gain on Borda, 95% interval {interval}")


if __name__ == "__main__":
    run_benchmark()
