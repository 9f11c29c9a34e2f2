"""Agreement metrics. An undefined metric is None, or NaN in an array."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from rubricate.platform.rubric import ParsedLabel


@dataclass(frozen=True)
class Agreement:
    """QWK compares levels; accuracy and macro-F1 compare whole labels, subgrades included."""

    count: int
    qwk: float | None
    accuracy: float | None
    macro_f1: float | None


def safe_divide(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """Divide elementwise, with NaN where the denominator is within 1e-10 of zero."""
    return np.divide(numerator, np.where(np.abs(denominator) > 1e-10, denominator, np.nan))


def compute_qwk_from_moments(
    mse: ArrayLike, variance_sum: ArrayLike, mean_difference: ArrayLike
) -> np.ndarray:
    """Compute QWK elementwise as `1 - mse / (variance_sum + mean_difference ** 2)`."""
    return 1 - safe_divide(mse, np.add(variance_sum, np.square(mean_difference)))


def compute_f1_from_counts(true_positives: np.ndarray, total_counts: np.ndarray) -> np.ndarray:
    """Compute each label's F1. `total_counts` is its count in y_true plus its count in y_pred."""
    return safe_divide(2 * true_positives, total_counts)


def quadratic_weighted_kappa(y_true: ArrayLike, y_pred: ArrayLike) -> float | None:
    """Compute one minus the ratio of observed to chance squared disagreement.

    Distances use the levels' values, so an unused level still counts as a step.

    Args:
        y_true: Levels of shape (n_samples,).
        y_pred: Levels of the same shape. The metric is symmetric.

    Returns:
        The QWK, or None if the inputs are empty or all have one value.
    """
    true_levels, predicted_levels = np.asarray(y_true, dtype=float), np.asarray(y_pred, dtype=float)
    if not len(true_levels):
        return None
    mse = np.mean((true_levels - predicted_levels) ** 2)
    variance_sum = true_levels.var() + predicted_levels.var()
    qwk = float(
        compute_qwk_from_moments(mse, variance_sum, true_levels.mean() - predicted_levels.mean())
    )
    # Adding 0.0 converts -0.0 to 0.0.
    return None if np.isnan(qwk) else round(qwk, 12) + 0.0


def get_resolved_mask(y_true: Sequence[ParsedLabel]) -> list[bool]:
    """Return False for each label that lacks a subgrade while others at its level have one."""
    levels_with_subgrades = {label.level for label in y_true if label.subgrade}
    return [bool(label.subgrade) or label.level not in levels_with_subgrades for label in y_true]


def compute_agreement(y_true: Sequence[ParsedLabel], y_pred: Sequence[ParsedLabel]) -> Agreement:
    """Compare predicted with true labels.

    Where the true subgrade is unresolved, accuracy compares only levels and macro-F1 skips the row.
    """
    if not y_true:
        return Agreement(0, None, None, None)
    qwk = quadratic_weighted_kappa(
        [label.level for label in y_true], [label.level for label in y_pred]
    )
    pairs = list(zip(y_true, y_pred, strict=True))
    accuracy = float(np.mean([labels_match(*pair) for pair in pairs]))
    resolved_pairs = list(compress(pairs, get_resolved_mask(y_true)))
    total_counts = Counter(label for pair in resolved_pairs for label in pair)
    true_positives = Counter(true for true, predicted in resolved_pairs if true == predicted)
    f1_scores = compute_f1_from_counts(
        np.array([true_positives[label] for label in total_counts]),
        np.array(list(total_counts.values())),
    )
    # Sorting makes the floating-point sum independent of the row order.
    return Agreement(len(pairs), qwk, accuracy, float(np.mean(np.sort(f1_scores))))


def labels_match(true_label: ParsedLabel, predicted_label: ParsedLabel) -> bool:
    """Compare levels, and subgrades too if the true label has one."""
    return true_label.level == predicted_label.level and true_label.subgrade in (
        None,
        predicted_label.subgrade,
    )


def compute_within_group_correlation(
    y_true: ArrayLike, y_pred: ArrayLike, groups: ArrayLike
) -> float | None:
    """Compute Pearson's r after subtracting each group's means, or None if nothing then varies."""
    _, indices, counts = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    true_values, predicted_values = (
        values - (np.bincount(indices, values) / counts)[indices]
        for values in (np.asarray(y_true, float), np.asarray(y_pred, float))
    )
    norm = np.linalg.norm(true_values) * np.linalg.norm(predicted_values)
    return float(true_values @ predicted_values / norm) if norm > 1e-10 else None
