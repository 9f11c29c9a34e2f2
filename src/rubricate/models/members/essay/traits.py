"""Essay traits, such as content or conventions: their training targets and their scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.io.trait_columns import parse_trait_score
from rubricate.platform.results.grades import TraitScore

MIN_SCORED_ANSWER_COUNT = 20


def collect_trait_scores(answers: Sequence[Answer]) -> dict[str, np.ndarray]:
    """Return, for each learnable trait, each answer's mean rating, or NaN where it has none.

    Raises:
        InputError: If a trait's rating is not a number.
    """
    names = dict.fromkeys(name for answer in answers for name in answer.traits)
    scores_by_trait = {
        name: np.array([_compute_mean_rating(answer, name) for answer in answers]) for name in names
    }
    return {
        name: scores
        for name, scores in scores_by_trait.items()
        if np.isfinite(scores).sum() >= MIN_SCORED_ANSWER_COUNT
        and np.nanmax(scores) > np.nanmin(scores)
    }


def _compute_mean_rating(answer: Answer, trait_name: str) -> float:
    scores = []
    for rating in answer.traits.get(trait_name, []):
        if (score := parse_trait_score(rating)) is None:
            raise InputError(
                f"{answer.location}: the mark {rating[:60]!r} for the trait {trait_name} is not a "
                "number. Correct or clear it."
            )
        scores.append(score)
    return sum(scores) / len(scores) if scores else np.nan


@dataclass(frozen=True)
class TraitScale:
    name: str
    min_score: float
    max_score: float
    mean: float
    std: float
    """Of the predictions. With the ratings' own, a trait that is hard to predict would never
    stand out."""
    correlation: float
    """Between the out-of-fold predictions and the ratings."""

    @classmethod
    def fit(cls, name: str, y_true: np.ndarray, y_pred: np.ndarray) -> Self:
        y_true, y_pred = y_true[~np.isnan(y_true)], y_pred[~np.isnan(y_true)]
        return cls(
            name=name,
            min_score=float(y_true.min()),
            max_score=float(y_true.max()),
            mean=float(y_true.mean()),
            std=float(max(y_pred.std(), 1e-6)),
            correlation=float(np.nan_to_num(np.corrcoef(y_true, y_pred)[0, 1])),
        )

    def build_score(self, prediction: float) -> TraitScore:
        clipped = min(max(prediction, self.min_score), self.max_score)
        return TraitScore(clipped, (clipped - self.mean) / self.std)
