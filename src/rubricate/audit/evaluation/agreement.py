"""The tables of agreement between each system and the human raters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rubricate.audit.bootstrap import Bootstrap, BootstrapDistribution, make_undefined_estimate
from rubricate.audit.dataset import EvaluationDataset, get_level_points, get_rating_scores
from rubricate.audit.evaluation.statistics import (
    NO_ANSWERS,
    NO_RATING_PAIRS,
    LabelCounts,
    Statistics,
    build_statistic_records,
    compute_level_statistics,
    compute_point_statistics,
    compute_score_statistics,
    compute_true_score_statistics,
    count_labels,
)
from rubricate.audit.evaluation.systems import ScoringSystem
from rubricate.audit.records import Record, Tables
from rubricate.platform.metrics import get_resolved_mask, labels_match, safe_divide
from rubricate.platform.results.summary import INTER_RATER_ROW
from rubricate.platform.rubric import ParsedLabel

SYSTEM_RATER_ROW = "system against one rater"
DIFFERENCE_ROW = "difference"
POOLED_RATERS_ROW = "any one rater"
MIN_STUDENTS_FOR_TOTALS = 10
DEGRADATION_STATISTICS = ("qwk", "exact", "adjacent", "kappa", "r", "within_r", "rmse")
PAIRED_TEST_STATISTICS = ("qwk", "exact", "kappa", "macro_f1", "mse", "label_accuracy", "within_r")


def build_agreement_tables(
    dataset: EvaluationDataset, systems: Sequence[ScoringSystem], bootstrap: Bootstrap
) -> Tables:
    """Compare each system with the raters, and the primary system, `systems[0]`, with the rest."""
    primary, rows = systems[0], dataset.rows
    all_statistics = [_compare_with_consensus(dataset, system, bootstrap) for system in systems]
    tables: Tables = {name: [] for name in ("agreement", "unrounded", "subgrades", "comparisons")}
    for system, statistics in zip(systems, all_statistics, strict=True):
        fields = {"system": system.name, "role": system.role}
        tables["agreement"] += build_statistic_records(statistics, rows, **fields)
        points = system.get_unrounded_points(dataset)
        unrounded = compute_point_statistics(
            dataset, bootstrap, rows, dataset.true_scores.points, points
        )
        unrounded |= compute_true_score_statistics(dataset, bootstrap, points)
        tables["unrounded"] += build_statistic_records(unrounded, rows, **fields)
        tables["subgrades"] += _build_subgrade_records(
            dataset, bootstrap, rows, dataset.true_labels, system.get_labels(dataset), **fields
        )
        if system is not primary:
            differences = {
                name: all_statistics[0][name].subtract_paired(statistics[name])
                for name in PAIRED_TEST_STATISTICS
                if name in statistics
            }
            tables["comparisons"] += [
                record | {"p": differences[record["statistic"]].compute_p_value()}
                for record in build_statistic_records(differences, rows, **fields)
            ]
    if len(pairs := dataset.rating_pairs):
        predicted_labels = primary.get_labels(dataset)
        for name, y_pred in (
            (SYSTEM_RATER_ROW, [predicted_labels[row] for row in pairs["row"]]),
            (INTER_RATER_ROW, pairs["label_other"]),
        ):
            fields = {"system": name, "role": "like with like"}
            tables["subgrades"] += _build_subgrade_records(
                dataset, bootstrap, pairs["row"], pairs["label"], y_pred, **fields
            )
    tables["against_raters"] = _build_per_rater_records(dataset, primary, bootstrap)
    tables["like_with_like"] = _build_degradation_records(dataset, primary, bootstrap)
    if not dataset.has_mixed_scales:
        tables["labels"] = _build_per_label_records(dataset, primary, bootstrap)
        tables["confusion"] = _build_confusion_records(dataset, primary)
    return tables


def build_total_records(
    dataset: EvaluationDataset, system: ScoringSystem, bootstrap: Bootstrap, student_ids: np.ndarray
) -> list[Record]:
    """Compare exam totals, for the students who have exactly one answer to every item."""
    item_count = len(dataset.rubrics)
    scores = pd.DataFrame(
        {
            "row": dataset.rows,
            "item": dataset.item_codes,
            "human": dataset.true_scores.points,
            "system": system.get_scores(dataset).points,
        }
    ).groupby(student_ids)
    is_complete = (scores.size() == item_count) & (scores["item"].nunique() == item_count)
    if item_count < 2 or is_complete.sum() < MIN_STUDENTS_FOR_TOTALS:
        return []
    rows, totals = scores["row"].first()[is_complete], scores.sum()[is_complete]
    statistics = compute_score_statistics(bootstrap, rows, totals["human"], totals["system"])
    max_points = sum(max(get_level_points(rubric)) for rubric in dataset.rubrics.values())
    reported = {name: statistics[name] for name in ("human_mean", "mean", "rmse", "r")}
    return build_statistic_records(reported, rows, max_points=max_points)


def is_correct(dataset: EvaluationDataset, system: ScoringSystem) -> np.ndarray:
    """Return whether the system's label matches the consensus, for each row."""
    return np.array(list(map(labels_match, dataset.true_labels, system.get_labels(dataset))))


def is_within_tolerance(dataset: EvaluationDataset, system: ScoringSystem) -> np.ndarray:
    """Like `is_correct`, but allow the scale's `level_tolerance`, as `Grade.confidence` does."""
    tolerances = np.array([rubric.level_tolerance for rubric in dataset.row_rubrics])
    is_near = np.abs(dataset.true_levels - system.get_levels(dataset)) <= tolerances
    return np.where(tolerances > 0, is_near, is_correct(dataset, system))


def _compare_with_consensus(
    dataset: EvaluationDataset, system: ScoringSystem, bootstrap: Bootstrap
) -> Statistics:
    scores = system.get_scores(dataset)
    statistics = compute_level_statistics(
        dataset, bootstrap, dataset.rows, dataset.true_scores, scores
    )
    statistics["prmse"] = compute_true_score_statistics(dataset, bootstrap, scores.points)["prmse"]
    if dataset.scale.has_subgrades:
        [accuracy] = bootstrap.compute_means(dataset.rows, is_correct(dataset, system))
        label_statistics = _count_resolved_labels(dataset, system, bootstrap).compute_statistics()
        statistics |= {
            "label_accuracy": BootstrapDistribution(accuracy, NO_ANSWERS),
            "label_kappa": label_statistics["kappa"],
            "label_macro_f1": label_statistics["macro_f1"],
        }
    return statistics


def _count_resolved_labels(
    dataset: EvaluationDataset, system: ScoringSystem, bootstrap: Bootstrap
) -> LabelCounts:
    """Count labels, excluding the rows whose consensus has no subgrade but needs one."""
    mask = get_resolved_mask(dataset.true_labels)
    y_true, y_pred = compress(dataset.true_labels, mask), compress(system.get_labels(dataset), mask)
    return count_labels(bootstrap, dataset.rows[mask], y_true, y_pred)


def _build_subgrade_records(
    dataset: EvaluationDataset,
    bootstrap: Bootstrap,
    rows: ArrayLike,
    y_true: Iterable[ParsedLabel],
    y_pred: Iterable[ParsedLabel],
    **fields: str,
) -> list[Record]:
    """Measure agreement on the subgrade, among the observations whose levels agree."""
    observations = [
        (row, true, predicted)
        for row, true, predicted in zip(np.asarray(rows), y_true, y_pred, strict=True)
        if true.level == predicted.level and true.subgrade and predicted.subgrade
    ]
    records = []
    for level_index, level in enumerate(dataset.scale.levels):
        if level.subgrades:
            subset = [entry for entry in observations if entry[1].level == level_index]
            level_rows = [row for row, _, _ in subset]
            counts = count_labels(
                bootstrap,
                level_rows,
                (true for _, true, _ in subset),
                (predicted for _, _, predicted in subset),
            )
            records += build_statistic_records(
                counts.compute_statistics(), level_rows, level=level.label, **fields
            )
    return records


def _build_per_rater_records(
    dataset: EvaluationDataset, system: ScoringSystem, bootstrap: Bootstrap
) -> list[Record]:
    scores = system.get_scores(dataset)
    records = []
    for rater, ratings in [(POOLED_RATERS_ROW, dataset.ratings), *dataset.ratings.groupby("rater")]:
        rows = ratings["row"]
        statistics = compute_level_statistics(
            dataset, bootstrap, rows, get_rating_scores(ratings), scores.select(rows)
        )
        records += build_statistic_records(statistics, rows, rater=rater)
    return records


def _build_degradation_records(
    dataset: EvaluationDataset, system: ScoringSystem, bootstrap: Bootstrap
) -> list[Record]:
    """Compare human-system with human-human agreement, on the answers with several ratings."""
    pairs = dataset.rating_pairs
    if not len(pairs):
        return [
            {"comparison": comparison, "statistic": name, "count": 0}
            | make_undefined_estimate(NO_RATING_PAIRS)
            for comparison in (SYSTEM_RATER_ROW, INTER_RATER_ROW, DIFFERENCE_ROW)
            for name in DEGRADATION_STATISTICS
            if name != "within_r" or len(dataset.rubrics) > 1
        ]
    rows = pairs["row"]
    human_system, human_human = (
        compute_level_statistics(dataset, bootstrap, rows, get_rating_scores(pairs), second_scores)
        for second_scores in (
            system.get_scores(dataset).select(rows),
            get_rating_scores(pairs, "_other"),
        )
    )
    names = [name for name in DEGRADATION_STATISTICS if name in human_human]
    comparisons = {
        SYSTEM_RATER_ROW: {name: human_system[name] for name in names},
        INTER_RATER_ROW: {name: human_human[name] for name in names},
        DIFFERENCE_ROW: {
            name: human_system[name].subtract_paired(human_human[name]) for name in names
        },
    }
    comparisons[SYSTEM_RATER_ROW]["disattenuated_r"] = BootstrapDistribution(
        safe_divide(human_system["r"].values, np.sqrt(np.maximum(human_human["r"].values, 0))),
        "It needs both correlations, and the raters' must be positive.",
    )
    return [
        record
        for comparison, statistics in comparisons.items()
        for record in build_statistic_records(statistics, rows, comparison=comparison)
    ]


def _build_per_label_records(
    dataset: EvaluationDataset, system: ScoringSystem, bootstrap: Bootstrap
) -> list[Record]:
    counts = _count_resolved_labels(dataset, system, bootstrap)
    records = []
    for label in dataset.scale.parsed_labels:
        if label not in counts.labels:
            continue
        index = counts.labels.index(label)
        true_count, predicted_count = counts.true_counts[index], counts.predicted_counts[index]
        precision = safe_divide(counts.true_positives[index], predicted_count)
        recall = safe_divide(counts.true_positives[index], true_count)
        statistics = {
            "precision": BootstrapDistribution(precision, "The system never gave this label."),
            "recall": BootstrapDistribution(recall, "The raters never agreed on this label."),
            "f1": BootstrapDistribution(counts.f1[index], NO_ANSWERS),
        }
        label_name = dataset.scale.format_label(label)
        records += [
            record | {"count": int(true_count[0]), "given": int(predicted_count[0])}
            for record in build_statistic_records(statistics, [], label=label_name)
        ]
    return records


def _build_confusion_records(dataset: EvaluationDataset, system: ScoringSystem) -> list[Record]:
    """Return one record for each cell of each confusion matrix."""
    label_pairs = {
        "system": list(zip(dataset.true_labels, system.get_labels(dataset), strict=True))
    }
    if len(ratings := dataset.rating_pairs):
        label_pairs["raters"] = list(zip(ratings["label"], ratings["label_other"], strict=True))
    matrices = {(between, "labels"): Counter(pairs) for between, pairs in label_pairs.items()}
    if dataset.scale.has_subgrades:
        for between, pairs in label_pairs.items():
            matrices[between, "levels"] = Counter(
                (ParsedLabel(human.level), ParsedLabel(other.level)) for human, other in pairs
            )
    records = []
    for (between, granularity), cell_counts in matrices.items():
        observed_labels = {label for cell in cell_counts for label in cell}
        label_names = {
            label: dataset.scale.format_label(label)
            for label in dataset.scale.parsed_labels
            if label in observed_labels
        }
        records += [
            {
                "between": between,
                "of": granularity,
                "human": label_names[human],
                "other": label_names[other],
                "count": cell_counts[human, other],
            }
            for human, other in product(label_names, repeat=2)
        ]
    return records
