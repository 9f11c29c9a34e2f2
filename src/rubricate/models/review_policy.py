"""Selective prediction: the confidence below which a grade is flagged for review."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaincinv

from rubricate.platform.results.grades import Grade
from rubricate.platform.results.thresholds import REVIEW_ALL_THRESHOLD, ReviewThreshold

DEFAULT_REVIEW_FRACTION = 0.25
MAX_DEFAULT_THRESHOLD = 0.8
# For one bound. Every threshold is tested, which raises the overall error rate to about 0.1.
SIGNIFICANCE_LEVEL = 0.02


@dataclass(frozen=True)
class ReviewPolicy:
    confidence_threshold: float
    answer_count: int
    confidences: list[float]
    """In descending order, for the out-of-fold grades that had no other review reason."""
    is_error: list[bool]

    @classmethod
    def fit(
        cls, oof_grades: Sequence[Grade], true_labels: Sequence[str], reserved_fraction: float = 0.0
    ) -> Self:
        """Fit on grades that are flagged for every reason except low confidence.

        `reserved_fraction` of new answers is expected to be flagged by checks that these skipped.
        """
        unflagged = [
            (grade.confidence, grade.label != label)
            for grade, label in zip(oof_grades, true_labels, strict=True)
            if not grade.review
        ]
        unflagged.sort(reverse=True)
        confidences, answer_count = [confidence for confidence, _ in unflagged], len(oof_grades)
        # One standard error less, so that new answers seldom exceed the fraction by much.
        variance = DEFAULT_REVIEW_FRACTION * (1 - DEFAULT_REVIEW_FRACTION) / answer_count
        review_fraction = DEFAULT_REVIEW_FRACTION - np.sqrt(variance) - reserved_fraction
        accepted = confidences[: int(np.ceil((1 - review_fraction) * answer_count))]
        threshold = min([MAX_DEFAULT_THRESHOLD, *accepted])
        return cls(threshold, answer_count, confidences, [is_error for _, is_error in unflagged])

    def flag_low_confidence(self, grade: Grade) -> Grade:
        if grade.confidence >= self.confidence_threshold:
            return grade
        reason = (
            "The training answers cannot support the tolerated error rate."
            if self.confidence_threshold == REVIEW_ALL_THRESHOLD
            else f"The grader is only {grade.confidence:.0%} sure."
        )
        return replace(grade, review=True, review_reason=f"{reason} {grade.review_reason}".strip())

    def find_threshold(self, items: Sequence[str], max_error: float) -> ReviewThreshold:
        """Return the lowest threshold whose Clopper-Pearson error bound is within `max_error`."""
        # Grades of equal confidence are accepted or flagged together.
        counts = np.flatnonzero(np.diff(self.confidences, append=-1)) + 1
        errors = np.cumsum(self.is_error, dtype=int)[counts - 1]
        bounds = betaincinv(errors + 1, counts - errors, 1 - SIGNIFICANCE_LEVEL)
        bounds = np.nan_to_num(bounds, nan=1.0)
        min_bound = float(bounds.min(initial=1.0))
        feasible = np.flatnonzero(bounds <= max_error)
        if not len(feasible):
            return ReviewThreshold(
                tuple(items), max_error, REVIEW_ALL_THRESHOLD, 1.0, None, min_bound
            )
        accepted_count, error_count = int(counts[feasible[-1]]), int(errors[feasible[-1]])
        return ReviewThreshold(
            tuple(items),
            max_error,
            self.confidences[accepted_count - 1],
            1 - accepted_count / self.answer_count,
            error_count / accepted_count,
            min_bound,
        )


REVIEW_ALL_POLICY = ReviewPolicy(REVIEW_ALL_THRESHOLD, 0, [], [])
