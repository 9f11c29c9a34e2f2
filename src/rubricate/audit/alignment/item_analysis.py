"""Classical item analysis: difficulty, discrimination and the exam's reliability."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from rubricate.audit.alignment.regression import estimate_mean_effect
from rubricate.audit.bootstrap import CONFIDENCE_LEVEL
from rubricate.audit.dataset import EvaluationDataset, get_level_points
from rubricate.audit.records import Record, Tables
from rubricate.platform.metrics import safe_divide

EASY, HARD = "easy", "hard"
NEGATIVE_DISCRIMINATION, LOW_DISCRIMINATION = "negative_discrimination", "low_discrimination"
RATER_DISAGREEMENT = "rater_disagreement"

MIN_STUDENTS = 10
# One-sided, Bonferroni-corrected over the items.
FAMILYWISE_ALPHA = 0.025
# Ebel's threshold for a poor item.
MIN_DISCRIMINATION = 0.2
# As fractions of the scale's range. A flag needs the whole interval beyond its limit.
MIN_EASY_FRACTION = 0.9
MAX_HARD_FRACTION = 0.35
MAX_RATER_GAP_FRACTION = 0.1


def analyze_items(dataset: EvaluationDataset, student_keys: Sequence[str]) -> Tables:
    """Build the `items` table, and the reliability record of the `pooled` table.

    Args:
        dataset: Every labeled answer, including blank ones.
        student_keys: The student of each row.
    """
    scores = pd.DataFrame(
        {"student": student_keys, "item": dataset.items, "points": dataset.mean_human_scores}
    )
    # Shape (n_students, n_items), with NaN where an answer is unmarked.
    matrix = scores.pivot_table("points", "student", "item")
    pairs = dataset.rating_pairs
    rater_gaps = (pairs["points"] - pairs["points_other"]).abs().groupby(pairs["row"]).mean()
    records: list[Record] = []
    for item, item_scores in scores.groupby("item")["points"]:
        level_points = get_level_points(dataset.rubrics[str(item)])
        gaps = rater_gaps.reindex(item_scores.index).dropna().to_numpy(float)
        difficulty = _measure_difficulty(item_scores.to_numpy(), gaps, level_points)
        records.append({"item": item} | difficulty | _measure_discrimination(matrix, str(item)))
    for record in records:
        record["flags"] += _flag_discrimination(record, records)
    return {"items": records, "pooled": _measure_reliability(matrix)}


def _measure_difficulty(
    points: np.ndarray, rater_gaps: np.ndarray, level_points: Sequence[float]
) -> Record:
    """`difficulty` is the classical index: the mean fraction earned, so an easy item is near 1."""
    min_points, max_points = min(0, *level_points), max(level_points)
    point_range = max_points - min_points or 1
    difficulty = estimate_mean_effect((points - min_points) / point_range)
    flags = []
    if len(points) >= MIN_STUDENTS:
        flags += [EASY] * (difficulty.low >= MIN_EASY_FRACTION)
        flags += [HARD] * (difficulty.high <= MAX_HARD_FRACTION)
    if len(rater_gaps) >= MIN_STUDENTS:
        gap = estimate_mean_effect(rater_gaps / point_range)
        flags += [RATER_DISAGREEMENT] * (gap.low > MAX_RATER_GAP_FRACTION)
    return {
        "count": len(points),
        "max_points": max_points,
        "mean": points.mean(),
        "full_marks": np.mean(points >= max_points - 1e-9),
        "difficulty": difficulty.value,
        "difficulty_low": np.clip(difficulty.low, 0, 1),
        "difficulty_high": np.clip(difficulty.high, 0, 1),
        "rater_gap": rater_gaps.mean() if len(rater_gaps) else np.nan,
        "flags": flags,
    }


def _measure_discrimination(matrix: pd.DataFrame, item: str) -> Record:
    """Correlate an item with the rest of the exam.

    The rest is a student's mean deviation from the class on their other marked items. If every
    answer is marked, this gives the corrected item-total correlation.
    """
    rest = (matrix - matrix.mean()).drop(columns=item).mean(axis=1)
    paired = pd.DataFrame({"item": matrix[item], "rest": rest}, dtype=float).dropna()
    value = low = high = np.nan
    reason = None
    if len(paired) < MIN_STUDENTS:
        reason = f"Fewer than {MIN_STUDENTS} of its students have a mark on another item."
    elif paired.std().min() < 1e-9:
        reason = "The marks do not vary."
    else:
        result = stats.pearsonr(paired["item"], paired["rest"])
        value, (low, high) = result.statistic, result.confidence_interval(CONFIDENCE_LEVEL)
    return {
        "students": len(paired),
        "discrimination": value,
        "discrimination_low": low,
        "discrimination_high": high,
        "reason": reason,
    }


def _flag_discrimination(record: Record, records: Sequence[Record]) -> list[str]:
    """Flag an item whose correlation is clearly negative, or low and clearly below the others'."""
    others = [other for other in records if other is not record and not other["reason"]]
    if record["reason"] or record["discrimination"] >= MIN_DISCRIMINATION:
        return []
    z_score, *other_z_scores = np.arctanh(
        np.clip([entry["discrimination"] for entry in (record, *others)], -0.999, 0.999)
    )
    margin = stats.norm.isf(FAMILYWISE_ALPHA / len(records)) / np.sqrt(record["students"] - 3)
    if z_score < -margin:
        return [NEGATIVE_DISCRIMINATION]
    # The others' mean is itself an estimate.
    if others and np.mean(other_z_scores) - z_score > margin * np.sqrt(1 + 1 / len(others)):
        return [LOW_DISCRIMINATION]
    return []


def _measure_reliability(matrix: pd.DataFrame) -> list[Record]:
    """Return Cronbach's alpha with Feldt's interval, on the students with every item marked."""
    complete = matrix.dropna()
    student_count, item_count = complete.shape
    if item_count < 2 or student_count < MIN_STUDENTS:
        return []
    variance_ratio = float(safe_divide(complete.var().sum(), complete.sum(axis=1).var()))
    alpha = item_count / (item_count - 1) * (1 - variance_ratio)
    f_low, f_high = stats.f.interval(
        CONFIDENCE_LEVEL, student_count - 1, (student_count - 1) * (item_count - 1)
    )
    low, high = 1 - (1 - alpha) * f_high, 1 - (1 - alpha) * f_low
    return [
        {
            "statistic": "cronbach_alpha",
            "count": student_count,
            "value": alpha,
            "low": low,
            "high": high,
        }
    ]
