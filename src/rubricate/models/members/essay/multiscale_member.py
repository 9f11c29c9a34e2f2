"""The multi-scale essay model as an ensemble member."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.members.base import LoadContext, MemberOutput
from rubricate.models.members.essay.encoding import as_essays
from rubricate.models.members.essay.model_selection import (
    build_full_config,
    select_multiscale_config,
)
from rubricate.models.members.essay.multiscale import FoldScorer, MultiScaleConfig, MultiScaleModel
from rubricate.models.members.essay.multiscale_training import MultiScaleTrainer
from rubricate.models.members.essay.network import LossWeights
from rubricate.models.members.essay.pooling import PCAProjection
from rubricate.models.members.essay.residual_distribution import ResidualDistribution
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.training_data import TrainingContext
from rubricate.platform.progress import start_progress_stage

RESCALING_BOUNDS = (0.25, 20)


@dataclass(frozen=True)
class MultiScaleMember:
    """Its raw score is the predicted level."""

    name: ClassVar[str] = "essay"
    uses_encoder: ClassVar[bool] = True

    target_encoder: OrdinalTargetEncoder
    model: MultiScaleModel
    residuals: ResidualDistribution

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, MemberOutput]:
        target_encoder = context.data.target_encoder
        levels = target_encoder.compute_expected_level(context.data.targets)
        model, scores = _fit_model(context, levels)
        member = cls(target_encoder, model, ResidualDistribution.fit(scores, levels))
        summary = {
            "scales": model.config.scales,
            "loss_weights": model.config.loss_weights._asdict(),
        }
        return member, replace(member._build_output(scores), summary=summary)

    def predict(self, batch: Batch) -> MemberOutput:
        return self._build_output(self.model.predict_levels(as_essays(batch.encode_answers())))

    def _build_output(self, scores: np.ndarray) -> MemberOutput:
        return MemberOutput(self.convert_scores(scores), scores)

    def convert_scores(self, scores: np.ndarray) -> np.ndarray:
        """Map shape (n_samples,) to (n_samples, n_outputs), with equally likely subgrades."""
        target_encoder = self.target_encoder
        predictions = np.zeros((len(scores), target_encoder.size))
        steps = self.residuals.compute_cumulative_probabilities(scores, target_encoder)
        predictions[:, : target_encoder.step_count] = steps
        level_probabilities = target_encoder.compute_level_probabilities(predictions)
        for level, columns in target_encoder.subgrade_columns.items():
            predictions[:, columns] = level_probabilities[:, [level]] / len(columns)
        return predictions

    def save(self, directory: Path) -> None:
        model = self.model
        fields = vars(model.config) | {
            "item_means": model.item_means,
            "score_scale": model.score_scale,
            "scorer_count": len(model.scorers),
        }
        serialization.update_essay_settings(
            directory,
            multiscale=serialization.encode_fields(fields, serialization.MULTISCALE_KEYS),
            multiscale_std=self.residuals.std,
        )
        path = directory / serialization.MULTISCALE_FILE
        serialization.update_tensors(path, model.state_dict(), serialization.MULTISCALE_TENSOR_KEYS)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        settings = serialization.load_essay_settings(directory)
        fields = serialization.decode_fields(settings["multiscale"], serialization.MULTISCALE_KEYS)
        encoder = context.extractors[MAIN_ENCODER].encoder
        config = MultiScaleConfig(
            tuple(fields["scales"]),
            LossWeights(*fields["loss_weights"]),
            fields["encodes_segments_separately"],
        )
        model = MultiScaleModel(
            config,
            fields["item_means"],
            fields["score_scale"],
            PCAProjection(encoder.hidden_size),
            [FoldScorer(encoder, config) for _ in range(fields["scorer_count"])],
        )
        path = directory / serialization.MULTISCALE_FILE
        model.load_state_dict(
            serialization.load_tensors(path, serialization.MULTISCALE_TENSOR_KEYS)
        )
        residuals = ResidualDistribution(settings["multiscale_std"])
        return cls(context.target_encoder, model.eval().requires_grad_(False), residuals)


def _fit_model(context: TrainingContext, levels: np.ndarray) -> tuple[MultiScaleModel, np.ndarray]:
    """Return the model, and each essay's out-of-fold level."""
    essays, splits, seed = as_essays(context.inputs.encode_answers()), context.splits, context.seed
    full_config = build_full_config(
        float(np.median([essay.token_count for essay in essays])),
        context.config.encodes_segments_separately,
    )
    encoder = context.inputs.extractors[MAIN_ENCODER].encoder
    trainer = MultiScaleTrainer(encoder, essays, levels, full_config)
    config = select_multiscale_config(trainer, full_config, splits[0], seed, context.progress)

    update_progress = start_progress_stage(
        context.progress, "Training the essay model", len(splits)
    )
    scorers, scores = [], np.zeros(len(essays))
    for fold, (train_indices, test_indices) in enumerate(splits):
        scorers.append(trainer.train_scorer(config, train_indices, seed * len(splits) + fold))
        scores[test_indices] = trainer.predict_terms(scorers[-1], test_indices).sum(axis=1)
        update_progress(1)
    # The cosine loss ignores the scores' variance and the ranking loss shrinks it, so the scores
    # are rescaled by linear regression.
    slope = np.cov(scores, levels - trainer.baselines)[0, 1] / max(scores.var(ddof=1), 1e-9)
    slope = float(np.clip(slope, *RESCALING_BOUNDS))
    item_means = {item: m - slope * float(scores.mean()) for item, m in trainer.item_means.items()}
    score_scale = slope * trainer.score_scale
    model = MultiScaleModel(config, item_means, score_scale, trainer.projection, scorers)
    return model, trainer.baselines + slope * (scores - scores.mean())
