"""What a language model added to a grader, out of fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rubricate.platform.errors import format_count, format_list
from rubricate.platform.metrics import quadratic_weighted_kappa


@dataclass(frozen=True)
class ScoreAgreement:
    """Agreement with the raters' marks, which are taken as fractions of each item's scale."""

    qwk: float | None
    mean_error: float

    @classmethod
    def compute(cls, true_fractions: np.ndarray, fractions: np.ndarray) -> Self:
        mean_error = float(np.abs(true_fractions - fractions).mean())
        return cls(quadratic_weighted_kappa(true_fractions, fractions), mean_error)


@dataclass(frozen=True)
class LlmContribution:
    """For the items of one ensemble. With too few marks, the agreements are None."""

    items: tuple[str, ...]
    weight: float
    """0 if the language model was left out."""
    answer_count: int
    judged_count: int
    """The marked answers with a usable reply."""
    failed_request_count: int
    discarded_quote_count: int
    """In the usable replies."""
    alone: ScoreAgreement | None = None
    """Of its uncalibrated marks, on the answers with a usable reply."""
    without_llm: ScoreAgreement | None = None
    with_llm: ScoreAgreement | None = None
    gain_standard_error: float | None = None
    """Of the difference between the last two mean errors."""

    def __str__(self) -> str:
        sentences = []
        if self.answer_count:
            sentences.append(
                f"Its reply was usable for {self.judged_count:,} of "
                f"{format_count(self.answer_count, 'marked answer')}."
            )
        if self.discarded_quote_count:
            verdicts = format_count(self.discarded_quote_count, "verdict")
            sentences.append(f"Discarded {verdicts} in those, for quoting text not in the answer.")
        if self.failed_request_count:
            failures = format_count(self.failed_request_count, "request")
            sentences.append(f"{failures} failed: train again to send only those.")
        if not self.weight:
            sentences.append("It did not help, so its weight is 0 and grading will not use it.")
        elif self.with_llm and self.without_llm:
            sentences.append(
                f"Its weight is {self.weight:.2f}. Out of fold, it changed the mean error from "
                f"{self.without_llm.mean_error:.1%} to {self.with_llm.mean_error:.1%} of the scale "
                f"(standard error {self.gain_standard_error or 0:.1%}), and QWK from "
                f"{self.without_llm.qwk or 0:.3f} to {self.with_llm.qwk or 0:.3f}."
            )
        else:
            sentences.append(
                f"Its weight of {self.weight:.2f} is provisional: it has judged too few marked "
                "answers to measure what it adds."
            )
        return " ".join(sentences)


@dataclass(frozen=True)
class LlmSummary:
    model: str
    url: str | None
    """Without any key. None for a transformers model."""
    contributions: tuple[LlmContribution, ...]
    example_count: int
    """The marked answers that the grader keeps for its prompts."""

    @property
    def is_used(self) -> bool:
        return any(contribution.weight for contribution in self.contributions)

    @property
    def storage_notice(self) -> str:
        """Empty if the saved model holds no student text."""
        if not self.example_count:
            return ""
        return (
            f"The saved model holds the text of {format_count(self.example_count, 'marked answer')}"
            ", with known names masked, as examples for the language model. Share it only with "
            "people who may read them."
        )

    def describe_contributions(self) -> str:
        has_several = len(self.contributions) > 1
        return "\n".join(
            f"Language model {self.model}"
            f"{f', for item {format_list(contribution.items, 3)}' if has_several else ''}. "
            f"{contribution}"
            for contribution in self.contributions
        )

    def __str__(self) -> str:
        return f"{self.describe_contributions()}\n{self.storage_notice}".strip()
