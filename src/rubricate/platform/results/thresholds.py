"""The confidence threshold that bounds the error rate of unreviewed grades."""

import math
from dataclasses import dataclass

from rubricate.platform.errors import InputError, format_list

REVIEW_ALL_THRESHOLD = 2.0
"""A threshold that no confidence reaches."""


def check_error_rate(max_error: float) -> None:
    if not 0 < max_error < 1:
        raise InputError(
            f"The maximum error rate (max_error) is {max_error:g}. Use a fraction between 0 and 1: "
            "0.05 is one grade in twenty."
        )


@dataclass(frozen=True)
class ReviewThreshold:
    items: tuple[str, ...]
    max_error: float
    below: float
    """Grades with a lower confidence are flagged for review."""
    reviewed: float
    """The fraction of out-of-fold grades that were flagged, for any reason."""
    error: float | None
    """The error rate of the unflagged grades. None if the data cannot support `max_error`."""
    least_supported: float
    """The lowest `max_error` that the data can support, or 1."""

    @property
    def supported(self) -> bool:
        return self.error is not None

    def __str__(self) -> str:
        prefix = f"Item {format_list(self.items, 3)}: " if any(self.items) else ""
        rate = f"{self.max_error * 100:g}% errors"
        if self.error is not None:
            return (
                f"{prefix}For at most {rate} among the unreviewed grades, review those with a "
                f"confidence below {self.below:.3f}. Of the held-out answers, {self.reviewed:.0%} "
                f"went to review, and {self.error:.1%} of the rest were wrong."
            )
        min_percent = math.ceil(self.least_supported * 100)
        hint = (
            f"Tolerate {min_percent}%, or mark more answers"
            if min_percent < 50
            else "Mark more answers"
        )
        return (
            f"{prefix}The marked answers cannot support at most {rate}, so every grade would need "
            f"review. {hint} and train again."
        )
