"""Agreement within each subgroup of students and within each item, and fairness tests."""

from collections import Counter
from collections.abc import Mapping, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import stats

from rubricate.audit.bootstrap import Bootstrap, BootstrapDistribution
from rubricate.audit.dataset import EvaluationDataset
from rubricate.audit.evaluation.gap_sources import GapDecomposer
from rubricate.audit.evaluation.statistics import (
    CONSTANT_HUMAN_SCORES,
    CONSTANT_SCORES,
    Statistics,
    build_statistic_records,
    compute_level_statistics,
    compute_score_statistics,
)
from rubricate.audit.evaluation.systems import ScoringSystem
from rubricate.audit.records import Record, Tables
from rubricate.platform.errors import format_count
from rubricate.platform.metrics import safe_divide

MISSING_GROUP = "(not given)"
GROUP_STATISTICS = ("qwk", "exact", "adjacent", "kappa", "r", "rmse", "r2", "mean", "human_mean")
MIN_ITEM_SIZE = 5
# Unrounded marks are binned, since one indicator for each value would absorb every difference.
MAX_SCORE_BINS = 60


def build_fairness_tables(
    dataset: EvaluationDataset,
    system: ScoringSystem,
    bootstrap: Bootstrap,
    *,
    group_columns: Mapping[str, Sequence[str]],
    student_ids: np.ndarray,
    min_group_size: int,
) -> tuple[Tables, list[str]]:
    """Build the `fairness`, `fairness_tests`, `gap_sources` and `items` tables.

    Args:
        dataset: The evaluated answers.
        system: The system under evaluation.
        bootstrap: The resamples.
        group_columns: For each column name, the subgroup at each answer index.
        student_ids: Shape (n_rows,).
        min_group_size: Subgroups with fewer students are omitted and, for privacy, never named.

    Returns:
        The tables, and notes on what they omit.
    """
    human, predicted = dataset.true_scores, system.get_scores(dataset)
    human_scores, system_scores = np.array([human.points, predicted.points]) / dataset.normalizers
    decomposer = GapDecomposer(dataset, bootstrap, human_scores, system_scores)

    def compare_rows(rows: np.ndarray) -> Statistics:
        return compute_level_statistics(
            dataset, bootstrap, rows, human.select(rows), predicted.select(rows)
        )

    overall = compute_score_statistics(bootstrap, dataset.rows, human_scores, system_scores)
    system_mean, system_sd, human_mean, human_sd = (
        overall[name].values for name in ("mean", "sd", "human_mean", "human_sd")
    )
    tables: Tables = {"fairness": [], "fairness_tests": [], "gap_sources": [], "items": []}
    notes = []
    for column, values in group_columns.items():
        groups = _merge_spelling_variants(
            [values[index] or MISSING_GROUP for index in dataset.answer_indices]
        )
        rows_by_group, omitted_count = _select_large_groups(groups, student_ids, min_group_size)
        for group, rows in rows_by_group.items():
            statistics = compare_rows(rows)
            group_system_mean, group_human_mean = bootstrap.compute_means(
                rows, system_scores[rows], human_scores[rows]
            )
            system_z_score = safe_divide(group_system_mean - system_mean, system_sd)
            human_z_score = safe_divide(group_human_mean - human_mean, human_sd)
            smd = safe_divide(group_system_mean - group_human_mean, human_sd)
            reported = {name: statistics[name] for name in GROUP_STATISTICS} | {
                "smd": BootstrapDistribution(smd, CONSTANT_HUMAN_SCORES),
                "dsm": BootstrapDistribution(system_z_score - human_z_score, CONSTANT_SCORES),
            }
            tables["fairness"] += build_statistic_records(
                reported, rows, column=column, group=group
            )
        if len(rows_by_group) > 1:
            rows = np.concatenate(list(rows_by_group.values()))
            tests = _run_fairness_tests(human_scores[rows], system_scores[rows], groups[rows])
            tables["fairness_tests"] += [{"column": column} | test for test in tests]
        if rows_by_group and len(set(groups)) > 1:
            sources = decomposer.decompose_gaps(groups, rows_by_group, human_sd)
            tables["gap_sources"] += [{"column": column} | source for source in sources]
        if omitted_count:
            notes.append(
                f"By {column}: left out {format_count(omitted_count, 'group')} of under "
                f"{min_group_size} students."
            )
    if len(dataset.rubrics) > 1:
        rows_by_item, omitted_count = _select_large_groups(
            dataset.items, dataset.rows, MIN_ITEM_SIZE
        )
        for item, rows in rows_by_item.items():
            tables["items"] += build_statistic_records(
                compare_rows(rows), rows, item=item, max_points=dataset.rubrics[item].top_points
            )
        note = (
            "The items are pooled, which flatters agreement if some are harder than others. "
            "The within-item r is free of that."
        )
        if dataset.has_mixed_scales:
            note += " Their maxima differ, so QWK, r, R² and SMD use fractions of the maximum."
        if omitted_count:
            note += f" {format_count(omitted_count, 'item')} had too few answers to judge alone."
        notes.append(note)
    return tables, notes


def _merge_spelling_variants(names: list[str]) -> np.ndarray:
    """Replace variants such as `NORTH` and `North.` with their most frequent spelling."""
    keys = {name: normalize("NFKC", name).casefold().rstrip(".") for name in set(names)}
    counts = Counter(names)
    ascending = sorted(counts, key=lambda name: (counts[name], name))
    canonical_names = {keys[name]: name for name in ascending}
    return np.array([canonical_names[keys[name]] for name in names])


def _select_large_groups(
    groups: np.ndarray, student_ids: np.ndarray, min_group_size: int
) -> tuple[dict[str, np.ndarray], int]:
    """Return the rows of each group with enough students, and the number of other groups."""
    rows_by_group = pd.Series(student_ids).groupby(groups).indices
    selected = {
        str(group): np.asarray(rows)
        for group, rows in rows_by_group.items()
        if len(np.unique(student_ids[rows])) >= min_group_size
    }
    return selected, len(rows_by_group) - len(selected)


def _run_fairness_tests(
    human_scores: np.ndarray, system_scores: np.ndarray, groups: np.ndarray
) -> list[Record]:
    """F-test the gain in adjusted R² from the subgroup (Loukina, Madnani and Zechner, 2019)."""
    errors = system_scores - human_scores
    if len(np.unique(human_scores)) > MAX_SCORE_BINS:
        human_scores = np.asarray(pd.cut(human_scores, MAX_SCORE_BINS, labels=False))
    intercept = np.ones((len(errors), 1))
    group_indicators, level_indicators = (
        pd.get_dummies(values, dtype=float).to_numpy() for values in (groups, human_scores)
    )
    records = []
    for name, outcome, null_design in (
        ("overall_score_accuracy", errors**2, intercept),
        ("overall_score_difference", errors, intercept),
        ("conditional_score_difference", errors, level_indicators),
    ):
        null_rss, null_df = _fit_least_squares(null_design, outcome)
        full_rss, full_df = _fit_least_squares(np.c_[null_design, group_indicators], outcome)
        null_mse, full_mse = safe_divide(null_rss, null_df), safe_divide(full_rss, full_df)
        r2_gain = float(safe_divide(null_mse - full_mse, outcome.var(ddof=1)))
        f_statistic = safe_divide(safe_divide(null_rss - full_rss, null_df - full_df), full_mse)
        records.append(
            {
                "statistic": name,
                "count": len(errors),
                "value": r2_gain,
                "p": stats.f.sf(f_statistic, null_df - full_df, full_df),
                "reason": "The system's error never varies." if np.isnan(r2_gain) else None,
            }
        )
    return records


def _fit_least_squares(design_matrix: np.ndarray, outcome: np.ndarray) -> tuple[float, int]:
    """Return the residual sum of squares and its degrees of freedom."""
    coefficients, _, rank, _ = np.linalg.lstsq(design_matrix, outcome)
    return float(np.square(outcome - design_matrix @ coefficients).sum()), len(outcome) - int(rank)
