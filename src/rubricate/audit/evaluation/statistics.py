"""Agreement statistics with their bootstrap distributions. Definitions follow RSMTool.

`rows` has shape (n_observations,) and holds the dataset row of each observation. A row repeats
where the observations are single ratings or pairs of ratings.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rubricate.audit.bootstrap import Bootstrap, BootstrapDistribution, encode_one_hot
from rubricate.audit.dataset import EvaluationDataset, Scores
from rubricate.audit.records import Record
from rubricate.platform.metrics import compute_f1_from_counts, compute_qwk_from_moments, safe_divide

type Statistics = dict[str, BootstrapDistribution]

# The reasons that reports give for an undefined statistic.
NO_ANSWERS = "There are no such answers."
NO_RATING_PAIRS = "No answer has marks from two raters."
SINGLE_LABEL = "Both sides gave every answer one and the same label."
CONSTANT_HUMAN_SCORES = "The raters gave every answer the same level."
CONSTANT_SCORES = "One side gave every answer the same level."
SINGLE_ANSWER = "There is only one answer."
NO_TRUE_SCORE_VARIANCE = "The raters differ as much on one answer as between answers."
CONSTANT_WITHIN_ITEMS = "One side gave the same level to all the answers to each item."
MIXED_SCALES = "The items have different scales, so their labels cannot be pooled."

# Where the items' maxima differ, these are computed on fractions of the maximum. In points, any
# system would agree with the raters that a 40-point item earns more than a 2-point item.
UNITLESS_STATISTICS = ("qwk", "r", "smd", "r2")


def build_statistic_records(statistics: Statistics, rows: ArrayLike, **fields: Any) -> list[Record]:
    """Return one record for each statistic: `fields`, the number of answers and the estimate."""
    answer_count = len(np.unique(rows))
    return [
        fields | {"statistic": name, "count": answer_count} | distribution.to_record()
        for name, distribution in statistics.items()
    ]


def compute_score_statistics(
    bootstrap: Bootstrap,
    rows: ArrayLike,
    human_scores: ArrayLike,
    system_scores: ArrayLike,
    *,
    pooled_sd: bool = False,
) -> Statistics:
    """Compute the statistics that are defined for continuous scores.

    Args:
        bootstrap: The resamples.
        rows: Shape (n_observations,), as are both arrays of scores.
        human_scores: The reference scores.
        system_scores: The scores to evaluate.
        pooled_sd: Divide the SMD by the pooled SD instead of the SD of `human_scores`.

    Returns:
        `qwk`, `r`, `smd`, `mse`, `rmse`, `r2`, `mean`, `sd`, `human_mean` and `human_sd`.
    """
    human, system = np.asarray(human_scores, dtype=float), np.asarray(system_scores, dtype=float)
    count, *sums = bootstrap.compute_sums(
        rows, np.c_[np.ones(len(human)), human, system, human**2, system**2, (human - system) ** 2]
    )
    human_mean, system_mean, human_mean_square, system_mean_square, mse = safe_divide(sums, count)
    human_var, system_var = (
        np.where(variance > 1e-10, variance, 0)
        for variance in (human_mean_square - human_mean**2, system_mean_square - system_mean**2)
    )
    mean_difference = system_mean - human_mean
    covariance = (human_var + system_var + mean_difference**2 - mse) / 2
    bessel_correction = safe_divide(count, np.maximum(count - 1, 0))
    human_sd, system_sd = np.sqrt(np.array([human_var, system_var]) * bessel_correction)
    smd_denominator = np.sqrt((human_sd**2 + system_sd**2) / 2) if pooled_sd else human_sd
    return {
        "qwk": BootstrapDistribution(
            compute_qwk_from_moments(mse, human_var + system_var, mean_difference), SINGLE_LABEL
        ),
        "r": BootstrapDistribution(
            safe_divide(covariance, np.sqrt(human_var * system_var)), CONSTANT_SCORES
        ),
        "smd": BootstrapDistribution(
            safe_divide(mean_difference, smd_denominator), CONSTANT_HUMAN_SCORES
        ),
        "mse": BootstrapDistribution(mse, NO_ANSWERS),
        "rmse": BootstrapDistribution(np.sqrt(mse), NO_ANSWERS),
        "r2": BootstrapDistribution(1 - safe_divide(mse, human_var), CONSTANT_HUMAN_SCORES),
        "mean": BootstrapDistribution(system_mean, NO_ANSWERS),
        "sd": BootstrapDistribution(system_sd, SINGLE_ANSWER),
        "human_mean": BootstrapDistribution(human_mean, NO_ANSWERS),
        "human_sd": BootstrapDistribution(human_sd, SINGLE_ANSWER),
    }


class LabelCounts(NamedTuple):
    """The margins and diagonal of a confusion matrix, each of shape (n_labels, 1 + n_resamples)."""

    labels: list[Any]
    true_counts: np.ndarray
    predicted_counts: np.ndarray
    true_positives: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        return compute_f1_from_counts(self.true_positives, self.true_counts + self.predicted_counts)

    def compute_statistics(self) -> Statistics:
        """Return `exact` (accuracy), Cohen's `kappa`, `macro_f1` and `weighted_f1`."""
        count = self.true_counts.sum(axis=0)
        accuracy = safe_divide(self.true_positives.sum(axis=0), count)
        expected_accuracy = safe_divide(
            (self.true_counts * self.predicted_counts).sum(axis=0), count**2
        )
        kappa = safe_divide(accuracy - expected_accuracy, 1 - expected_accuracy)
        f1 = self.f1
        macro_f1 = safe_divide(np.nansum(f1, 0), np.isfinite(f1).sum(0))
        weighted_f1 = safe_divide(np.nansum(f1 * self.true_counts, 0), count)
        return {
            "exact": BootstrapDistribution(accuracy, NO_ANSWERS),
            "kappa": BootstrapDistribution(kappa, SINGLE_LABEL if count[0] else NO_ANSWERS),
            "macro_f1": BootstrapDistribution(macro_f1, NO_ANSWERS),
            "weighted_f1": BootstrapDistribution(weighted_f1, NO_ANSWERS),
        }


def count_labels(
    bootstrap: Bootstrap, rows: ArrayLike, y_true: Iterable[Hashable], y_pred: Iterable[Hashable]
) -> LabelCounts:
    """Count nominal labels in the data and in each resample."""
    label_codes: dict[Hashable, int] = {}
    true_codes, predicted_codes = (
        np.array([label_codes.setdefault(label, len(label_codes)) for label in labels], dtype=int)
        for labels in (y_true, y_pred)
    )
    n_labels = len(label_codes)
    indicators = sparse.hstack(
        [
            encode_one_hot(true_codes, n_labels),
            encode_one_hot(predicted_codes, n_labels),
            encode_one_hot(true_codes, n_labels, true_codes == predicted_codes),
        ]
    )
    return LabelCounts(list(label_codes), *np.split(bootstrap.compute_sums(rows, indicators), 3))


def compute_within_item_correlation(
    bootstrap: Bootstrap, rows: ArrayLike, items: np.ndarray, first: np.ndarray, second: np.ndarray
) -> BootstrapDistribution:
    """Correlate two arrays of scores, after subtracting each item's mean from each of them."""
    item_names, codes = np.unique(items, return_inverse=True)
    counts, first_sums, second_sums = (
        bootstrap.compute_sums(rows, encode_one_hot(codes, len(item_names), weights))
        for weights in (np.ones(len(codes)), first, second)
    )
    total_products = bootstrap.compute_sums(rows, np.c_[first**2, second**2, first * second])
    between_products = np.array([first_sums**2, second_sums**2, first_sums * second_sums])
    first_ss, second_ss, cross_products = total_products - np.nansum(
        safe_divide(between_products, counts), axis=1
    )
    denominator = np.sqrt(np.where(np.minimum(first_ss, second_ss) > 1e-8, first_ss * second_ss, 0))
    return BootstrapDistribution(safe_divide(cross_products, denominator), CONSTANT_WITHIN_ITEMS)


def compute_point_statistics(
    dataset: EvaluationDataset,
    bootstrap: Bootstrap,
    rows: ArrayLike,
    human_points: np.ndarray,
    system_points: np.ndarray,
    *,
    pooled_sd: bool = False,
) -> Statistics:
    """Extend `compute_score_statistics` with `mae` and, across several items, `within_r`."""
    rows = np.asarray(rows, dtype=int)
    statistics = compute_score_statistics(
        bootstrap, rows, human_points, system_points, pooled_sd=pooled_sd
    )
    [mae] = bootstrap.compute_means(rows, np.abs(human_points - system_points))
    statistics["mae"] = BootstrapDistribution(mae, NO_ANSWERS)
    human, system = np.array([human_points, system_points]) / dataset.normalizers[rows]
    if dataset.has_mixed_scales:
        normalized = compute_score_statistics(bootstrap, rows, human, system, pooled_sd=pooled_sd)
        statistics |= {name: normalized[name] for name in UNITLESS_STATISTICS}
    if len(np.unique(items := dataset.item_codes[rows])) > 1:
        statistics["within_r"] = compute_within_item_correlation(
            bootstrap, rows, items, human, system
        )
    return statistics


def compute_level_statistics(
    dataset: EvaluationDataset,
    bootstrap: Bootstrap,
    rows: ArrayLike,
    human: Scores,
    system: Scores,
    *,
    pooled_sd: bool = False,
) -> Statistics:
    """Compute the continuous statistics on points, and the nominal statistics on levels.

    `adjacent` is agreement within one point on a point scale, and otherwise within one level.
    """
    errors = (
        human.points - system.points if dataset.has_point_scale else human.levels - system.levels
    )
    [adjacent] = bootstrap.compute_means(rows, np.abs(errors) <= 1 + 1e-9)
    counts = count_labels(bootstrap, rows, human.levels.tolist(), system.levels.tolist())
    nominal = counts.compute_statistics()
    if dataset.has_mixed_scales and len(set(dataset.item_codes[np.asarray(rows, dtype=int)])) > 1:
        undefined = BootstrapDistribution(np.full_like(adjacent, np.nan), MIXED_SCALES)
        nominal = dict.fromkeys(nominal, undefined) | {"exact": nominal["exact"]}
    continuous = compute_point_statistics(
        dataset, bootstrap, rows, human.points, system.points, pooled_sd=pooled_sd
    )
    return continuous | nominal | {"adjacent": BootstrapDistribution(adjacent, NO_ANSWERS)}


def compute_true_score_statistics(
    dataset: EvaluationDataset, bootstrap: Bootstrap, system_scores: np.ndarray
) -> Statistics:
    """Evaluate `system_scores` as predictions of the true score (Loukina et al., 2020).

    Args:
        dataset: The ratings.
        bootstrap: The resamples.
        system_scores: Points of shape (n_rows,).

    Returns:
        `prmse`, `true_mse`, `true_variance` and `error_variance`.
    """
    statistics = _estimate_true_score_errors(dataset, bootstrap, system_scores, 1.0)
    if dataset.has_mixed_scales:
        statistics["prmse"] = _estimate_true_score_errors(
            dataset, bootstrap, system_scores, dataset.normalizers
        )["prmse"]
    return statistics


def _estimate_true_score_errors(
    dataset: EvaluationDataset,
    bootstrap: Bootstrap,
    system_scores: np.ndarray,
    normalizers: np.ndarray | float,
) -> Statistics:
    points_by_row = dataset.ratings.groupby("row")["points"]
    counts, means = points_by_row.size().to_numpy(), dataset.mean_human_scores / normalizers
    columns = np.c_[
        np.ones(len(counts)),
        counts,
        counts**2,
        counts * means,
        counts * means**2,
        counts * (means - system_scores / normalizers) ** 2,
        counts * points_by_row.var(ddof=0).to_numpy() / normalizers**2,
    ]
    # "ss" is a sum of squares.
    n_answers, n_ratings, count_ss, score_sum, score_ss, error_ss, within_ss = (
        bootstrap.compute_sums(np.arange(len(counts)), columns)
    )
    error_variance = safe_divide(within_ss, n_ratings - n_answers)
    between_ss = score_ss - score_sum**2 / n_ratings
    true_variance = safe_divide(
        between_ss - (n_answers - 1) * error_variance, n_ratings - count_ss / n_ratings
    )
    true_mse = (error_ss - n_answers * error_variance) / n_ratings
    if counts.max() < 2:
        reason = NO_RATING_PAIRS
    else:
        reason = SINGLE_ANSWER if len(counts) < 2 else NO_TRUE_SCORE_VARIANCE
    return {
        "prmse": BootstrapDistribution(
            1 - safe_divide(true_mse, np.maximum(true_variance, 0)), reason
        ),
        "true_mse": BootstrapDistribution(true_mse, reason),
        "true_variance": BootstrapDistribution(true_variance, reason),
        "error_variance": BootstrapDistribution(error_variance, reason),
    }


def compute_ordinal_alpha(
    dataset: EvaluationDataset, bootstrap: Bootstrap
) -> BootstrapDistribution:
    """Compute Krippendorff's alpha, with the difference of mid-ranks as the distance."""
    rating_pairs = dataset.rating_pairs
    scores = rating_pairs[["points", "points_other"]].to_numpy()
    normalizers = dataset.normalizers[rating_pairs["row"], None]
    _, score_codes = np.unique(scores / normalizers, return_inverse=True)
    weights = 1 / (rating_pairs.groupby("row")["rater"].transform("nunique").to_numpy() - 1)
    cells, codes = np.unique(score_codes.reshape(-1, 2), axis=0, return_inverse=True)
    coincidences = bootstrap.compute_sums(
        rating_pairs["row"], encode_one_hot(codes, len(cells), weights)
    )
    level_counts = encode_one_hot(cells[:, 0], int(cells.max()) + 1).T @ coincidences
    total = level_counts.sum(axis=0)
    ranks = level_counts.cumsum(axis=0) - level_counts / 2
    observed = (coincidences * (ranks[cells[:, 0]] - ranks[cells[:, 1]]) ** 2).sum(axis=0)
    expected = safe_divide(
        2 * total * (level_counts * (ranks - total / 2) ** 2).sum(axis=0), total - 1
    )
    return BootstrapDistribution(1 - safe_divide(observed, expected), CONSTANT_HUMAN_SCORES)
