"""Cross-validation for the members that predict from the feature matrix."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from rubricate.models.batch import Batch
from rubricate.models.config import TrainingConfig
from rubricate.models.members.base import MemberOutput
from rubricate.models.parallel import parallel_map
from rubricate.models.training_data import TrainingContext
from rubricate.platform.progress import start_progress_stage
from rubricate.platform.splitting import Split


class TreeMember(ABC):
    name: ClassVar[str]
    uses_encoder: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        *,
        config: TrainingConfig,
        seed: int,
        item_count: int = 1,
    ) -> Self:
        """Fit shape (n_samples, n_features) to (n_samples, n_outputs)."""

    @abstractmethod
    def predict_features(self, features: np.ndarray) -> np.ndarray:
        """Map shape (n_samples, n_features) to (n_samples, n_outputs)."""

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, MemberOutput]:
        """The returned member is fitted on all the answers."""
        full_split = Split(np.arange(len(context.data.answers)), np.arange(0))
        members, oof_predictions = cls.fit_splits(context, [full_split, *context.splits])
        return members[0], MemberOutput(oof_predictions)

    @classmethod
    def fit_splits(
        cls, context: TrainingContext, splits: Sequence[Split]
    ) -> tuple[list[Self], np.ndarray]:
        """Return a member for each split, and their predictions at the splits' test indices."""
        stage_name = f"Growing the trees ({cls.name})"
        update_progress = start_progress_stage(context.progress, stage_name, len(splits))
        targets, config = context.data.targets, context.config
        oof_predictions = np.zeros(targets.shape)

        def fit_split(split: Split) -> Any:
            train_indices, test_indices = split
            _, features = context.inputs.ngram_selector.select_features(
                train_indices, targets, config.ngrams
            )
            member = cls.fit(
                features[train_indices],
                targets[train_indices],
                config=config,
                seed=context.seed,
                item_count=len(context.data.plan.rubrics),
            )
            if len(test_indices):
                oof_predictions[test_indices] = member.predict_features(features[test_indices])
            update_progress(1)
            return member

        return list(parallel_map(fit_split, splits)), oof_predictions

    def predict(self, batch: Batch) -> MemberOutput:
        return MemberOutput(self.predict_features(batch.features))
