"""The neural member: a weighted mean of the heads on each of the model's encoders."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.members.base import LoadContext, MemberOutput
from rubricate.models.members.head_ensemble import HeadEnsemble
from rubricate.models.members.head_training import train_heads
from rubricate.models.serialization import COMPANION_ENCODER, FINETUNED_ENCODER, MAIN_ENCODER
from rubricate.models.training_data import TrainingContext, add_encoder_suffix

ENCODER_WEIGHTS = {MAIN_ENCODER: 1, COMPANION_ENCODER: 1, FINETUNED_ENCODER: 2}


@dataclass(frozen=True)
class EncoderHeadsMember:
    name: ClassVar[str] = "encoder"
    uses_encoder: ClassVar[bool] = True

    head_ensembles: Mapping[str, HeadEnsemble]
    """By encoder name."""

    @property
    def encoder_weights(self) -> dict[str, float]:
        total = sum(ENCODER_WEIGHTS[name] for name in self.head_ensembles)
        return {name: ENCODER_WEIGHTS[name] / total for name in self.head_ensembles}

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, MemberOutput]:
        head_ensembles, oof_predictions = {}, {}
        for name, extractor in context.inputs.extractors.items():
            head_ensembles[name], oof_predictions[name] = train_heads(
                extractor,
                context.data.target_encoder,
                context.inputs.encode_answers(name),
                context.data.targets,
                splits=context.splits,
                config=context.config,
                seed=context.seed,
                progress=add_encoder_suffix(context.progress, name),
            )
        member = cls(head_ensembles)
        return member, member._average_predictions(oof_predictions)

    def predict(self, batch: Batch) -> MemberOutput:
        return self._average_predictions(
            {
                name: heads.predict(batch.encode_answers(name))
                for name, heads in self.head_ensembles.items()
            }
        )

    def _average_predictions(self, predictions: Mapping[str, np.ndarray]) -> MemberOutput:
        weighted = [weight * predictions[name] for name, weight in self.encoder_weights.items()]
        return MemberOutput(np.sum(weighted, axis=0, dtype=float))

    def select_heads(self, selection: slice) -> Self:
        """Return this member with only some of each encoder's heads."""
        return type(self)({n: h.select_heads(selection) for n, h in self.head_ensembles.items()})

    def save(self, directory: Path) -> None:
        for name, heads in self.head_ensembles.items():
            heads.save(serialization.get_heads_path(directory, name))

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        return cls(
            {
                name: HeadEnsemble.load(
                    serialization.get_heads_path(directory, name), extractor, context.target_encoder
                )
                for name, extractor in context.extractors.items()
            }
        )
