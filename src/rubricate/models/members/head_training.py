"""Training one head for each fold on frozen token features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rubricate.models.config import TrainingConfig
from rubricate.models.encoders.token_features import EncodedText, TokenFeatureExtractor
from rubricate.models.members.head_ensemble import HeadEnsemble
from rubricate.models.members.ordinal_head import OrdinalHead, stack_heads
from rubricate.models.parallel import parallel_map, raise_if_cancelled
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.splitting import Split

MAX_BATCH_SIZE = 32
MAX_STEP_COUNT = 1500
MIN_EPOCHS, MAX_EPOCHS = 3, 30


def plan_epochs(sample_count: int, config: TrainingConfig) -> tuple[int, int]:
    """Return the epoch count and the batches in an epoch. A smaller set gets more epochs."""
    batch_count = -(-sample_count // min(MAX_BATCH_SIZE, max(4, sample_count // 8)))
    epoch_count = min(config.epochs, max(MIN_EPOCHS, MAX_STEP_COUNT // batch_count))
    return min(MAX_EPOCHS, max(epoch_count, -(-config.min_steps // batch_count))), batch_count


def train_heads(
    extractor: TokenFeatureExtractor,
    target_encoder: OrdinalTargetEncoder,
    texts: Sequence[EncodedText],
    targets: np.ndarray,
    *,
    splits: Sequence[Split],
    config: TrainingConfig,
    seed: int,
    progress: Progress | None,
) -> tuple[HeadEnsemble, np.ndarray]:
    """Train a head on each split's train indices.

    Returns:
        The heads, and out-of-fold predictions of shape (n_samples, n_outputs).
    """
    update_progress = start_progress_stage(progress, "Training the encoder's heads", len(splits))
    ensemble = HeadEnsemble.create_untrained(extractor, target_encoder, len(splits), config, seed)
    heads, profile = ensemble.all_heads, extractor.encoder.profile
    target_tensor = torch.tensor(targets, device=profile.device)
    for head, (train_indices, _) in zip(heads, splits, strict=True):
        head.initialize_output_bias(target_tensor[train_indices])

    # A step is too small to split, so each core takes a fold. A GPU is limited by kernel launches
    # instead, so it takes all the folds in one stacked head.
    all_folds = range(len(splits))
    groups = [[fold] for fold in all_folds] if profile.runs_on_cpu_cores else [list(all_folds)]
    trainers = [
        _HeadTrainer(
            ensemble,
            heads[folds[0]] if len(folds) == 1 else stack_heads(heads),
            [splits[fold][0] for fold in folds],
            torch.Generator(profile.device).manual_seed(seed * config.folds + folds[0]),
        )
        for folds in groups
    ]
    oof_predictions = np.zeros_like(targets)

    def train_group(group_index: int) -> int:
        trainers[group_index].train_epochs(texts, target_tensor)
        for fold in groups[group_index]:
            heads[fold].eval().requires_grad_(False)
            test_indices, fold_head = splits[fold][1], ensemble.select_heads(slice(fold, fold + 1))
            oof_predictions[test_indices] = fold_head.predict([texts[i] for i in test_indices])
        return len(groups[group_index])

    for fold_count in parallel_map(train_group, range(len(groups))):
        update_progress(fold_count)
    return ensemble, oof_predictions


class _HeadTrainer:
    """Trains one head, which may be a stack. Copy i learns only from `train_indices[i]`."""

    def __init__(
        self,
        ensemble: HeadEnsemble,
        head: OrdinalHead,
        train_indices: Sequence[np.ndarray],
        rng: torch.Generator,
    ) -> None:
        self._ensemble, self._head, self._rng = ensemble, head, rng
        self._train_indices = train_indices
        # Created before the threads start: the first optimizer imports much of torch.
        self._optimizer = torch.optim.AdamW(head.parameters(), fused=True)

    @torch.enable_grad()
    def train_epochs(self, texts: Sequence[EncodedText], targets: Tensor) -> None:
        head, device = self._head.train(), targets.device
        is_training_sample = torch.zeros(len(self._train_indices), len(texts), device=device)
        for row, train_indices in zip(is_training_sample, self._train_indices, strict=True):
            row[train_indices] = 1
        # A shared batch is larger by the samples that each copy ignores.
        samples = is_training_sample.any(0).nonzero()[:, 0]
        epoch_count, batch_count = plan_epochs(max(map(len, self._train_indices)), head.config)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            self._optimizer,
            head.config.learning_rate,
            total_steps=epoch_count * batch_count,
            pct_start=0.15,
        )
        for _ in range(epoch_count):
            order = samples[torch.randperm(len(samples), generator=self._rng, device=device)]
            for indices in order.tensor_split(batch_count):
                raise_if_cancelled()
                features, layout = self._ensemble.pack_texts([texts[i] for i in indices.tolist()])
                logits = head(head.projection(features), layout, self._rng)
                weights = is_training_sample[:, indices]
                weights = weights / weights.sum(1, keepdim=True).clamp(min=1)
                (weights * head.compute_losses(logits, targets[indices])).sum().backward()
                self._optimizer.step()
                self._optimizer.zero_grad()
                scheduler.step()
