"""The encoder's member for essays. It fits in a second, where token-level heads take minutes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.members.base import LoadContext, MemberOutput
from rubricate.models.members.essay.residual_distribution import ResidualDistribution
from rubricate.models.members.essay.ridge import ClippedRidge, build_design_matrix
from rubricate.models.members.essay.traits import TraitScale, collect_trait_scores
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.training_data import TrainingContext


@dataclass(frozen=True)
class EssayRidgeMember:
    """Its raw scores are the level, then the subgrades' probabilities, then the traits."""

    name: ClassVar[str] = "encoder"
    uses_encoder: ClassVar[bool] = True

    target_encoder: OrdinalTargetEncoder
    ridge: ClippedRidge
    residuals: ResidualDistribution
    traits: Sequence[TraitScale]

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, MemberOutput]:
        data, essays = context.data, context.inputs.encode_answers()
        target_encoder, trait_scores = data.target_encoder, collect_trait_scores(data.answers)
        levels = target_encoder.compute_expected_level(data.targets)
        subgrade_targets = data.targets[:, target_encoder.step_count :]
        ridge, scores = ClippedRidge.fit_predict_oof(
            build_design_matrix(essays, context.inputs.ngram_selector.numeric_matrix),
            essays[0].hidden_size,
            np.column_stack([levels, subgrade_targets, *trait_scores.values()]),
            context.splits,
        )
        predicted_traits = scores.T[1 + len(target_encoder.subgrades) :]
        traits = list(map(TraitScale.fit, trait_scores, trait_scores.values(), predicted_traits))
        member = cls(target_encoder, ridge, ResidualDistribution.fit(scores[:, 0], levels), traits)
        summary = {"traits": {trait.name: trait.correlation for trait in traits}}
        return member, replace(member._build_output(scores), summary=summary)

    def predict(self, batch: Batch) -> MemberOutput:
        design = build_design_matrix(batch.encode_answers(), batch.numeric_features)
        return self._build_output(self.ridge.predict(design))

    def _build_output(self, scores: np.ndarray) -> MemberOutput:
        traits = [
            {t.name: t.build_score(score) for t, score in zip(self.traits, row, strict=True)}
            for row in scores[:, 1 + len(self.target_encoder.subgrades) :].tolist()
        ]
        return MemberOutput(self.convert_scores(scores), scores, traits)

    def convert_scores(self, scores: np.ndarray) -> np.ndarray:
        """Map raw scores to predictions of shape (n_samples, n_outputs)."""
        steps = self.residuals.compute_cumulative_probabilities(scores[:, 0], self.target_encoder)
        return np.hstack([steps, scores[:, 1 : 1 + len(self.target_encoder.subgrades)]])

    def save(self, directory: Path) -> None:
        path = directory / serialization.RIDGE_FILE
        serialization.save_arrays(path, self.ridge, serialization.RIDGE_KEYS)
        traits = [serialization.encode_fields(t, serialization.TRAIT_KEYS) for t in self.traits]
        serialization.update_essay_settings(directory, ridge_std=self.residuals.std, traits=traits)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        settings = serialization.load_essay_settings(directory)
        path = directory / serialization.RIDGE_FILE
        return cls(
            context.target_encoder,
            ClippedRidge(**serialization.load_arrays(path, serialization.RIDGE_KEYS)),
            ResidualDistribution(settings["ridge_std"]),
            [
                TraitScale(**serialization.decode_fields(trait, serialization.TRAIT_KEYS))
                for trait in settings["traits"]
            ],
        )
