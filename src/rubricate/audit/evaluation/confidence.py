"""Calibration of a grader's confidence, and its accuracy after human review."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import binomtest, rankdata

from rubricate.audit.bootstrap import (
    CONFIDENCE_LEVEL,
    Bootstrap,
    BootstrapDistribution,
    encode_one_hot,
)
from rubricate.audit.dataset import EvaluationDataset
from rubricate.audit.evaluation.agreement import is_within_tolerance
from rubricate.audit.evaluation.statistics import NO_ANSWERS, build_statistic_records
from rubricate.audit.evaluation.systems import ScoringSystem
from rubricate.audit.records import Record, Tables
from rubricate.platform.metrics import safe_divide
from rubricate.platform.results.grades import Grade

MAX_BINS = 10
MIN_BIN_SIZE = 30
REVIEW_CURVE_STEPS = 20
ALL_FLAGGED = "Every answer was flagged."


def build_confidence_tables(
    dataset: EvaluationDataset,
    grades: Mapping[int, Grade],
    system: ScoringSystem,
    bootstrap: Bootstrap,
) -> Tables:
    """Build the `confidence`, `calibration` and `review_curve` tables.

    Args:
        dataset: The evaluated answers.
        grades: Their grades, by answer index.
        system: The scores of those grades.
        bootstrap: The resamples.
    """
    rows, correct = dataset.rows, is_within_tolerance(dataset, system)
    row_grades = [grades[index] for index in dataset.answer_indices]
    confidence = np.array([grade.confidence for grade in row_grades])
    flagged = np.array([grade.review for grade in row_grades])
    squared_errors = [
        sum(
            (grade.probabilities[level.label] - (index == true_level)) ** 2
            for index, level in enumerate(rubric.levels)
        )
        for grade, rubric, true_level in zip(
            row_grades, dataset.row_rubrics, dataset.true_levels, strict=True
        )
    ]

    # Quantile bins, in which tied confidences stay together.
    n_bins = min(MAX_BINS, max(1, len(rows) // MIN_BIN_SIZE))
    bin_ids = np.searchsorted(np.quantile(confidence, np.arange(1, n_bins) / n_bins), confidence)
    bin_errors = bootstrap.compute_sums(rows, encode_one_hot(bin_ids, n_bins, confidence - correct))
    [row_count] = bootstrap.compute_sums(rows, np.ones((len(rows), 1)))
    calibration_error = np.abs(bin_errors).sum(axis=0) / row_count
    overconfidence, brier, flagged_fraction, accuracy_after_review = bootstrap.compute_means(
        rows, confidence - correct, squared_errors, flagged, correct | flagged
    )
    true_points = dataset.true_scores.points
    errors = system.get_scores(dataset).points - true_points
    unflagged_accuracy, unflagged_mse = bootstrap.compute_means(
        rows[~flagged], correct[~flagged], errors[~flagged] ** 2
    )
    statistics = {
        # Point estimate only: resampling noise biases an absolute error upward.
        "calibration_error": BootstrapDistribution(calibration_error[:1], NO_ANSWERS),
        "overconfidence": BootstrapDistribution(overconfidence, NO_ANSWERS),
        "brier": BootstrapDistribution(brier, NO_ANSWERS),
        "flagged": BootstrapDistribution(flagged_fraction, NO_ANSWERS),
        "unflagged_accuracy": BootstrapDistribution(unflagged_accuracy, ALL_FLAGGED),
        "unflagged_rmse": BootstrapDistribution(np.sqrt(unflagged_mse), ALL_FLAGGED),
        "accuracy_after_review": BootstrapDistribution(accuracy_after_review, NO_ANSWERS),
    }
    if all(grade.interval for grade in row_grades):
        low, high = np.array([grade.interval for grade in row_grades]).T
        [coverage] = bootstrap.compute_means(rows, (low <= true_points) & (true_points <= high))
        statistics["interval_coverage"] = BootstrapDistribution(coverage, NO_ANSWERS)
    return {
        "confidence": build_statistic_records(statistics, rows),
        "calibration": [
            _build_bin_record(confidence[bin_ids == bin_id], correct[bin_ids == bin_id])
            for bin_id in np.unique(bin_ids)
        ],
        "review_curve": _compute_review_curve(confidence, correct, bootstrap),
    }


def _build_bin_record(confidence: np.ndarray, correct: np.ndarray) -> Record:
    test = binomtest(int(correct.sum()), len(correct))
    low, high = test.proportion_ci(CONFIDENCE_LEVEL, "wilson")
    return {
        "count": len(correct),
        "confidence": confidence.mean(),
        "value": correct.mean(),
        "low": low,
        "high": high,
    }


def _compute_review_curve(
    confidence: np.ndarray, correct: np.ndarray, bootstrap: Bootstrap
) -> list[Record]:
    """Compute the accuracy after a person corrects each fraction of the least confident grades."""
    row_count = len(correct)
    rank_start, rank_stop = rankdata(confidence, "min") - 1, rankdata(confidence, "max")
    review_counts = np.unique(np.linspace(0, row_count, REVIEW_CURVE_STEPS + 1).round().astype(int))
    # Shape (n_steps, n_rows). Tied confidences have the same probability of review.
    review_probabilities = np.clip(
        (review_counts[:, None] - rank_start) / (rank_stop - rank_start), 0, 1
    )
    accuracies = bootstrap.compute_means(
        np.arange(row_count), *np.maximum(correct, review_probabilities)
    )
    unreviewed_accuracies = safe_divide(
        (1 - review_probabilities) @ correct, row_count - review_counts
    )
    return [
        {"reviewed": review_count / row_count, "accuracy_of_rest": unreviewed_accuracy}
        | BootstrapDistribution(accuracy, NO_ANSWERS).to_record()
        for review_count, unreviewed_accuracy, accuracy in zip(
            review_counts, unreviewed_accuracies, accuracies, strict=True
        )
    ]
