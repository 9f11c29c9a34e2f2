"""The out-of-fold metrics and warnings that training reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from statistics import fmean

import numpy as np

from rubricate.platform.dataset import LabeledExample
from rubricate.platform.metrics import (
    Agreement,
    compute_agreement,
    compute_within_group_correlation,
)
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.llm_summary import LlmSummary
from rubricate.platform.rubric import ParsedLabel, Rubric

ENSEMBLE_ROW = "vote"
MAJORITY_ROW = "most common label"
ENSEMBLE_VS_RATER_ROW = "vote against one rater"
INTER_RATER_ROW = "rater against rater"

# From Williamson, Xi and Breyer (2012).
MIN_ACCEPTABLE_QWK = 0.70
MAX_QWK_DEGRADATION = 0.10

MAX_MEMBER_QWK_ADVANTAGE = 0.02
# A member with less weight cannot harm the vote.
MIN_REPORTED_WEIGHT = 0.05
COMMON_STEP_COUNT = 10


@dataclass(frozen=True)
class EssaySummary:
    scales: tuple[int, ...]
    """The essay model's segment lengths, in tokens."""
    loss_weights: Mapping[str, float]
    traits: Mapping[str, float]
    """The correlation of each trait's scores with its labels, out of fold."""

    def __str__(self) -> str:
        description = f"The essay model reads pieces of {', '.join(map(str, self.scales))} tokens."
        traits = ", ".join(f"{name} {correlation:.2f}" for name, correlation in self.traits.items())
        return (
            f"{description} Each trait's correlation with its marks: {traits}."
            if traits
            else description
        )


@dataclass(frozen=True)
class OutOfFoldMetrics:
    """Out-of-fold agreement for the items of one ensemble."""

    items: tuple[str, ...]
    rows: Mapping[str, Agreement]
    """By row name. Agreement is with the resolved labels, unless the name says otherwise."""
    weights: Mapping[str, float]
    essays: EssaySummary | None = None
    within_item_r: float | None = None
    """For several items: the correlation of grades and labels, each less its item's mean."""
    rmse: float | None = None
    """In points."""

    @property
    def title(self) -> str:
        items = f"item {self.items[0]}" if len(self.items) == 1 else f"{len(self.items)} items"
        suffix = f" to {items}" if any(self.items) else ""
        return f"Out of fold, on {self.rows[ENSEMBLE_ROW].count} answers{suffix}"

    @property
    def verdict(self) -> str:
        if self.within_item_r is None:
            return self._judge_qwk()
        error = "" if self.rmse is None else f", and the RMSE is {self.rmse:.2f} points"
        finding = f"Within a question, the correlation is {self.within_item_r:.2f}{error}."
        # A pooled QWK gets credit for knowing which questions are easy, which grades nobody.
        if self.within_item_r < MIN_ACCEPTABLE_QWK <= (self.rows[ENSEMBLE_ROW].qwk or 0):
            return (
                f"{finding} That is below the usual standard of {MIN_ACCEPTABLE_QWK:.2f}, which "
                "QWK meets only because the questions differ in difficulty: check every grade."
            )
        return f"{finding} {self._judge_qwk()}"

    def _judge_qwk(self) -> str:
        qwk = self.rows[ENSEMBLE_ROW].qwk or 0
        if qwk < MIN_ACCEPTABLE_QWK:
            return (
                f"QWK is below the usual standard of {MIN_ACCEPTABLE_QWK:.2f}: check every grade."
            )
        if INTER_RATER_ROW in self.rows:
            rater_qwk, ensemble_qwk = (
                self.rows[row].qwk or 0 for row in (INTER_RATER_ROW, ENSEMBLE_VS_RATER_ROW)
            )
            if rater_qwk - ensemble_qwk > MAX_QWK_DEGRADATION:
                return (
                    f"QWK meets the usual standard of {MIN_ACCEPTABLE_QWK:.2f}, but is more than "
                    f"{MAX_QWK_DEGRADATION:.2f} below the raters' own. Use it as a second opinion."
                )
        return (
            f"QWK meets the usual standard of {MIN_ACCEPTABLE_QWK:.2f}. "
            "Still check the flagged grades."
        )


@dataclass(frozen=True)
class TrainingSummary:
    encoder: str
    seed: int
    scorecards: tuple[OutOfFoldMetrics, ...]
    warnings: tuple[str, ...]
    reads_essays: bool = False
    inferred_items: tuple[str, ...] = ()
    """The items whose scale was not stated. `refit` extends it to fit new marks."""
    llm: LlmSummary | None = None


def compute_oof_metrics(
    rubrics: Mapping[str, Rubric],
    examples: Sequence[LabeledExample],
    grades: Sequence[Grade],
    weights: Mapping[str, float],
) -> tuple[OutOfFoldMetrics, list[str]]:
    """Compute the agreement of the ensemble and of each member with the labels.

    Args:
        rubrics: The rubrics of the ensemble's items.
        examples: The training examples.
        grades: Each example's out-of-fold grade.
        weights: Each member's weight, by name.

    Returns:
        The metrics, and warnings about collapsed predictions or a member that beats the ensemble.
    """
    predictions = {
        # Where a language model had no vote, the other members' grade stands for it.
        member: [rubrics[g.item].parse_label((g.votes.get(member) or g).label) for g in grades]
        for member in weights
    }
    predictions[ENSEMBLE_ROW] = [rubrics[grade.item].parse_label(grade.label) for grade in grades]
    within_item_r = _compute_within_item_r(rubrics, examples, predictions[ENSEMBLE_ROW])
    rmse = _compute_rmse(rubrics, examples, grades)
    if len({rubric.labels for rubric in rubrics.values()}) > 1:
        examples, predictions = _convert_to_common_scale(rubrics, examples, predictions)
    rows = _compute_agreement_rows(examples, predictions)
    warnings = [
        f"The {name} collapsed: it gave every answer the same label."
        for name, labels in predictions.items()
        if len(set(labels)) == 1 and weights.get(name, 1) >= MIN_REPORTED_WEIGHT
    ]
    best_member = max(weights, key=lambda member: rows[member].qwk or 0)
    if (rows[best_member].qwk or 0) > (rows[ENSEMBLE_ROW].qwk or 0) + MAX_MEMBER_QWK_ADVANTAGE:
        warnings.append(f"The {best_member} alone had a higher QWK than the vote.")
    return OutOfFoldMetrics(tuple(rubrics), rows, weights, None, within_item_r, rmse), warnings


def _compute_within_item_r(
    rubrics: Mapping[str, Rubric], examples: Sequence[LabeledExample], labels: Sequence[ParsedLabel]
) -> float | None:
    if len(rubrics) < 2:
        return None
    items = [example.answer.item for example in examples]
    step_counts = np.array([len(rubrics[item].levels) - 1 for item in items])
    true_levels = [fmean(rating.level for rating in e.ratings.values()) for e in examples]
    return compute_within_group_correlation(
        true_levels / step_counts, [label.level for label in labels] / step_counts, items
    )


def _compute_rmse(
    rubrics: Mapping[str, Rubric], examples: Sequence[LabeledExample], grades: Sequence[Grade]
) -> float | None:
    errors = [
        grade.points - fmean(rubrics[grade.item].level_points[r.level] for r in e.ratings.values())
        for e, grade in zip(examples, grades, strict=True)
        if grade.points is not None
    ]
    return float(np.sqrt(np.square(errors).mean())) if errors else None


def _convert_to_common_scale(
    rubrics: Mapping[str, Rubric],
    examples: Sequence[LabeledExample],
    predictions: Mapping[str, Sequence[ParsedLabel]],
) -> tuple[list[LabeledExample], dict[str, list[ParsedLabel]]]:
    """Round every label to a tenth of its item's scale."""

    def convert_label(example: LabeledExample, label: ParsedLabel) -> ParsedLabel:
        step_count = len(rubrics[example.answer.item].levels) - 1
        return ParsedLabel(round(COMMON_STEP_COUNT * label.level / step_count))

    converted = [
        LabeledExample(
            example.answer,
            {rater: convert_label(example, rating) for rater, rating in example.ratings.items()},
            convert_label(example, example.resolved_label),
        )
        for example in examples
    ]
    return converted, {
        name: list(map(convert_label, examples, labels)) for name, labels in predictions.items()
    }


def _compute_agreement_rows(
    examples: Sequence[LabeledExample], predictions: Mapping[str, Sequence[ParsedLabel]]
) -> dict[str, Agreement]:
    y_true = [example.resolved_label for example in examples]
    rows = {name: compute_agreement(y_true, labels) for name, labels in predictions.items()}
    rows[MAJORITY_ROW] = compute_agreement(
        y_true, [Counter(y_true).most_common(1)[0][0]] * len(y_true)
    )
    # Resolved labels are less noisy than one rater, so these two rows both use single raters.
    triples = [
        (rating, other_rating, prediction)
        for example, prediction in zip(examples, predictions[ENSEMBLE_ROW], strict=True)
        for rating, other_rating in permutations(example.ratings.values(), 2)
    ]
    if triples:
        ratings, other_ratings, ensemble_labels = zip(*triples, strict=True)
        rows[ENSEMBLE_VS_RATER_ROW] = compute_agreement(ratings, ensemble_labels)
        rows[INTER_RATER_ROW] = compute_agreement(ratings, other_ratings)
    return rows
