"""The penalty for an essay far shorter than any that the members were trained on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.features import WORD_COUNT_FEATURE
from rubricate.models.members.base import LoadContext, PenaltyResult
from rubricate.models.training_data import TrainingContext

REVIEW_REASON = "It is far shorter than any training essay."


@dataclass(frozen=True)
class ShortTextPenalty:
    """Rises linearly from 0, at half the length of the shortest training essay, to 1."""

    min_token_count: int

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, list[PenaltyResult]]:
        essays = context.inputs.encode_answers()
        return cls(min(essay.token_count for essay in essays)), [PenaltyResult()] * len(essays)

    def predict(self, batch: Batch) -> list[PenaltyResult]:
        fractions = (1 - 2 * e.token_count / self.min_token_count for e in batch.encode_answers())
        return [
            PenaltyResult(fraction, feature_name=WORD_COUNT_FEATURE, review_reason=REVIEW_REASON)
            if fraction > 0
            else PenaltyResult()
            for fraction in fractions
        ]

    def save(self, directory: Path) -> None:
        serialization.update_essay_settings(directory, min_token_count=self.min_token_count)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        return cls(serialization.load_essay_settings(directory)["min_token_count"])
