"""Inter-rater reliability, rater severity and outlier ratings."""

from collections.abc import Mapping

import numpy as np

from rubricate.audit.bootstrap import Bootstrap, BootstrapDistribution, make_undefined_estimate
from rubricate.audit.dataset import EvaluationDataset, get_rating_scores
from rubricate.audit.evaluation.statistics import (
    NO_RATING_PAIRS,
    build_statistic_records,
    compute_level_statistics,
    compute_ordinal_alpha,
    count_labels,
)
from rubricate.audit.evaluation.systems import ScoringSystem
from rubricate.audit.quoting import AnswerQuoter
from rubricate.audit.records import Record, Tables
from rubricate.platform.metrics import labels_match
from rubricate.platform.results.grades import Grade

MAX_OUTLIER_RATINGS = 25
# Subgrades are unordered, so a disagreement between two of them is assigned half a point.
SUBGRADE_DISTANCE = 0.5


def build_rater_tables(dataset: EvaluationDataset, bootstrap: Bootstrap) -> Tables:
    """Build the `reliability`, `rater_pairs` and `raters` tables."""
    pairs = dataset.rating_pairs
    if len(pairs):
        alpha = compute_ordinal_alpha(dataset, bootstrap).to_record()
    else:
        alpha = make_undefined_estimate(NO_RATING_PAIRS)
    tables: Tables = {
        "reliability": [{"statistic": "ordinal_alpha", "count": pairs["row"].nunique()} | alpha],
        "rater_pairs": [],
        "raters": [],
    }
    unordered_pairs = pairs[pairs["rater"] < pairs["rater_other"]]
    for (first, second), ratings in unordered_pairs.groupby(["rater", "rater_other"]):
        rows = ratings["row"]
        scores = get_rating_scores(ratings), get_rating_scores(ratings, "_other")
        statistics = compute_level_statistics(dataset, bootstrap, rows, *scores, pooled_sd=True)
        if dataset.scale.has_subgrades:
            counts = count_labels(bootstrap, rows, ratings["label"], ratings["label_other"])
            statistics["label_kappa"] = counts.compute_statistics()["kappa"]
        tables["rater_pairs"] += build_statistic_records(
            statistics, rows, first=first, second=second
        )
    for rater, ratings in pairs.groupby("rater"):
        points = ratings.groupby("row")[["points", "points_other"]].mean()
        differences = (points["points_other"] - points["points"]).to_numpy()
        severity, mean_square = bootstrap.compute_means(points.index, differences, differences**2)
        scores = get_rating_scores(ratings, "_other"), get_rating_scores(ratings)
        agreement = compute_level_statistics(dataset, bootstrap, ratings["row"], *scores)
        statistics = {
            "severity": BootstrapDistribution(severity, NO_RATING_PAIRS),
            "scatter": BootstrapDistribution(
                np.sqrt(np.maximum(mean_square - severity**2, 0)), NO_RATING_PAIRS
            ),
            "qwk": agreement["qwk"],
            "exact": agreement["exact"],
        }
        tables["raters"] += build_statistic_records(statistics, points.index, rater=rater)
    return tables


def find_outlier_ratings(
    dataset: EvaluationDataset,
    system: ScoringSystem,
    grades: Mapping[int, Grade],
    quoter: AnswerQuoter,
) -> list[Record]:
    """Return the ratings farthest from their answer's other ratings, counting `system` as one."""
    outliers = []
    system_labels, system_points = system.get_labels(dataset), system.get_unrounded_points(dataset)
    rating_points = dataset.ratings.set_index(["row", "rater"])["points"].to_dict()
    for row, example in enumerate(dataset.examples):
        ratings, distances = example.ratings, {}
        for rater, label in ratings.items():
            others = [name for name in ratings if name != rater]
            other_labels = [system_labels[row], *(ratings[name] for name in others)]
            disagreements = [other for other in other_labels if not labels_match(label, other)]
            if disagreements:
                points = [system_points[row], *(rating_points[row, name] for name in others)]
                distances[rater] = abs(rating_points[row, rater] - float(np.mean(points)))
                if label.subgrade:
                    min_distance = SUBGRADE_DISTANCE * len(disagreements) / len(other_labels)
                    distances[rater] = max(distances[rater], min_distance)
        # If several raters are unanimous, the outlier is the system's score.
        if distances and (len(ratings) == 1 or len(set(ratings.values())) > 1):
            rater = max(distances, key=distances.__getitem__)
            outliers.append((distances[rater], row, rater))
    outliers.sort(key=lambda outlier: -outlier[0])
    records = []
    for distance, row, rater in outliers[:MAX_OUTLIER_RATINGS]:
        index, marks = int(dataset.answer_indices[row]), dataset.format_marks(row)
        records.append(
            {
                "position": index,
                "where": quoter.format_location(index),
                "item": dataset.answers[row].item,
                "rater": rater,
                "mark": marks.pop(rater),
                "others": list(marks.values()),
                "system": dataset.row_rubrics[row].format_label(system_labels[row]),
                "confidence": grades[index].confidence if grades else np.nan,
                "distance": distance,
                "text": quoter.quote_answer(index),
            }
        )
    return records
