"""The fine-tuning loop: LoRA adapters shared by all ensembles, with early stopping."""

import hashlib
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.tokenization import TokenizedText
from rubricate.models.finetuning.adapters import attach_adapters
from rubricate.models.finetuning.task import FineTuningTask, encode_with_gradients
from rubricate.models.members.head_ensemble import HeadEnsemble
from rubricate.models.optimization.checkpoints import Checkpoint, Weights, copy_weights
from rubricate.models.optimization.schedules import LinearSchedule
from rubricate.models.planning import EnsemblePlan
from rubricate.models.training_data import TrainingData
from rubricate.platform.progress import Progress, start_progress_stage

MAX_EPOCHS = 3
# A round is a sequence of steps that ends with validation and a checkpoint.
MIN_ROUNDS_PER_EPOCH = 2
TARGET_STEPS_PER_ROUND = 100
# In rounds at MIN_ROUNDS_PER_EPOCH. It scales up when an epoch has more rounds.
EARLY_STOPPING_ROUNDS = 3
LEARNING_RATE = 5e-4
MAX_GRADIENT_NORM = 1.0
PROBE_TOKEN_COUNT = 64

log = logging.getLogger("rubricate")

type TaskBatch = tuple[FineTuningTask, np.ndarray]
"""A task and the indices of the answers in one optimizer step."""


class FineTunedHeads(NamedTuple):
    head_ensemble: HeadEnsemble
    """On the quantized encoder, as in grading."""
    validation_indices: np.ndarray
    """The plan's answers that neither the heads nor the encoder were trained on."""


class FineTuningLoop:
    """One fine-tuning run, which modifies `encoder` in place.

    Args:
        encoder: The encoder to attach the adapters to.
        plans: One plan per ensemble. Each gets its own heads.
        seed: Seeds the initialization, the validation split and the batch order.
        checkpoint_path: The file to write after each round, or None. The run resumes from it if
            it has the same answers, encoder and settings.

    Raises:
        OutputError: `checkpoint_path` exists but is not a fine-tuning checkpoint.
    """

    def __init__(
        self,
        encoder: Encoder,
        plans: Sequence[EnsemblePlan],
        seed: int,
        checkpoint_path: Path | None,
    ) -> None:
        self._encoder, self._seed, self._checkpoint_path = encoder, seed, checkpoint_path
        self._tasks = [
            FineTuningTask(encoder, TrainingData.from_plan(plan), seed) for plan in plans
        ]
        self._adapters = attach_adapters(encoder, seed)
        self._trainable = nn.ModuleList(
            [*self._adapters, *(task.head_ensemble for task in self._tasks)]
        )
        self._schedule = LinearSchedule(LEARNING_RATE)
        self._rounds = self._plan_rounds()
        self._run_hash = self._hash_run()
        self._checkpoint = self._load_checkpoint()
        # Validation losses: index 0 is after the heads' warm-up, and index k after round k.
        self._losses: list[float] = self._checkpoint.metadata["losses"] if self._checkpoint else []
        self._best_weights: Weights = self._checkpoint.best_weights if self._checkpoint else {}

    def log_duration_estimate(self) -> None:
        """Time a few forward and backward passes, and log an upper estimate of the duration."""
        completed_count = self._completed_round_count
        remaining_rounds = self._rounds[completed_count:]
        training_tokens = sum(
            task.lengths[indices].sum() for batches in remaining_rounds for task, indices in batches
        )
        validation_tokens = sum(task.lengths[task.validation_indices].sum() for task in self._tasks)
        total_tokens = sum(task.lengths.sum() for task in self._tasks)
        inference_tokens = validation_tokens * len(remaining_rounds)
        inference_tokens += total_tokens * (1 if completed_count else 2)
        # Inference costs about half as much as training. Padding and the heads add about 50%.
        weighted_tokens = 1.5 * (training_tokens + inference_tokens / 2)
        minutes = weighted_tokens * self._measure_seconds_per_token() / 60
        message = (
            f"Training with fine-tuning will take up to about {max(1, round(minutes))} min on this "
            f"{self._encoder.device.type.upper()}, and stops early if the validation loss does "
            "not improve."
        )
        if completed_count:
            message += f" Resuming from round {completed_count} of {len(self._rounds)}."
        log.info(message)

    def train_encoder(self, progress: Progress | None) -> tuple[list[FineTunedHeads], str]:
        """Train, then merge the adapters with the lowest validation loss into the encoder.

        Returns:
            Each plan's heads, and a message for the training summary. If no round lowered the
            validation loss, the list is empty and the encoder must be discarded.
        """
        if self._checkpoint:
            self._trainable.load_state_dict(self._checkpoint.latest_weights)
        else:
            self._losses.append(sum(task.warm_up_heads(progress) for task in self._tasks))
            self._best_weights = copy_weights(self._trainable.state_dict())
            self._save_checkpoint(optimizer=None)
        self._train_rounds(progress)
        if self._best_loss_index == 0:
            return [], self._describe_outcome()
        self._trainable.load_state_dict(self._best_weights)
        self._trainable.eval().requires_grad_(False).zero_grad()
        for adapter in self._adapters:
            adapter.merge_weights()
        quantized_encoder = self._encoder.with_quantization()
        for task in self._tasks:
            task.extractor.encoder = quantized_encoder
            task.extractor.clear_anchors()
        heads = [
            FineTunedHeads(task.head_ensemble, task.validation_indices) for task in self._tasks
        ]
        return heads, self._describe_outcome()

    @property
    def _completed_round_count(self) -> int:
        return max(len(self._losses) - 1, 0)

    @property
    def _best_loss_index(self) -> int:
        return int(np.nanargmin(self._losses))

    def _train_rounds(self, progress: Progress | None) -> None:
        device = self._encoder.device
        optimizer = torch.optim.AdamW(self._trainable.requires_grad_(True).parameters(), fused=True)
        if self._checkpoint:
            self._checkpoint.restore_optimizer(optimizer)
        first_steps = np.cumsum([0, *map(len, self._rounds)])
        step_count = first_steps[-1]
        update_progress = start_progress_stage(progress, "Fine-tuning the encoder", step_count)
        update_progress(first_steps[self._completed_round_count])
        scaler = torch.GradScaler(
            device.type, enabled=self._encoder.profile.training_dtype is torch.float16
        )
        while not self._should_stop():
            round_index = self._completed_round_count
            # A seed per round gives a resumed run the same dropout masks.
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(self._seed * len(self._rounds) + round_index)
                for task in self._tasks:
                    task.extractor.clear_anchors()
                for step, batch in enumerate(self._rounds[round_index], first_steps[round_index]):
                    self._schedule.set_lr(optimizer, step, (step + 0.5) / step_count)
                    self._train_step(batch, optimizer, scaler)
                    update_progress(1)
            self._losses.append(sum(task.compute_validation_loss() for task in self._tasks))
            if self._best_loss_index == round_index + 1:
                self._best_weights = copy_weights(self._trainable.state_dict())
            self._save_checkpoint(optimizer)
        update_progress(step_count - first_steps[self._completed_round_count])

    @torch.enable_grad()
    def _train_step(self, batch: TaskBatch, optimizer: Optimizer, scaler: torch.GradScaler) -> None:
        task, indices = batch
        optimizer.zero_grad()
        for loss in task.iter_losses(indices):
            scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self._trainable.parameters(), MAX_GRADIENT_NORM)
        scaler.step(optimizer)
        scaler.update()

    def _plan_rounds(self) -> list[list[TaskBatch]]:
        """Shuffle the batches of all tasks in each epoch, and split them into rounds."""
        rng, rounds = np.random.default_rng(self._seed), []
        for _ in range(MAX_EPOCHS):
            batches = [
                (task, indices) for task in self._tasks for indices in task.sample_batches(rng)
            ]
            round_count = max(MIN_ROUNDS_PER_EPOCH, len(batches) // TARGET_STEPS_PER_ROUND)
            order = rng.permutation(len(batches))
            for batch_indices in np.array_split(order, min(len(batches), round_count)):
                rounds.append([batches[index] for index in batch_indices])
        return rounds

    def _should_stop(self) -> bool:
        round_count, completed_count = len(self._rounds), self._completed_round_count
        max_stale_rounds = EARLY_STOPPING_ROUNDS * round_count / (MAX_EPOCHS * MIN_ROUNDS_PER_EPOCH)
        return (
            completed_count >= round_count
            or completed_count - self._best_loss_index >= max_stale_rounds
        )

    def _describe_outcome(self) -> str:
        validation_count = sum(len(task.validation_indices) for task in self._tasks)
        outcome = (
            f"lowered it by {1 - self._losses[self._best_loss_index] / self._losses[0]:.0%}. "
            "The weights, calibration and review threshold were fitted on those answers, with "
            "these heads. The out-of-fold figures are those of the vote without them"
            if self._best_loss_index
            else "did not lower it, so these heads do not vote"
        )
        return (
            f"Fine-tuning ran {self._completed_round_count} of {len(self._rounds)} rounds, "
            f"watching its heads' squared error on {validation_count} held-out answers, "
            f"and {outcome}."
        )

    def _load_checkpoint(self) -> Checkpoint | None:
        path = self._checkpoint_path
        checkpoint = Checkpoint.load(path, "fine-tuning") if path else None
        if checkpoint and checkpoint.metadata["job"] != self._run_hash:
            log.info(f"Checkpoint {path} has different answers or settings: fine-tuning restarts.")
            return None
        return checkpoint

    def _save_checkpoint(self, optimizer: Optimizer | None) -> None:
        if self._checkpoint_path:
            Checkpoint(
                metadata={"job": self._run_hash, "losses": self._losses},
                best_weights=self._best_weights,
                latest_weights=copy_weights(self._trainable.state_dict()),
                optimizer_state=optimizer.state_dict()["state"] if optimizer else {},
            ).save(self._checkpoint_path, "fine-tuning")

    @torch.enable_grad()
    def _measure_seconds_per_token(self) -> float:
        encoder, durations = self._encoder, []
        probe_texts = [TokenizedText(encoder.tokenize(["a"])[0].ids[:1] * PROBE_TOKEN_COUNT, [])]
        probe_texts *= 6
        for _ in range(3):
            start_time = time.perf_counter()
            loss = torch.cat(encode_with_gradients(encoder, probe_texts)).square().mean()
            # Copying a gradient to the CPU synchronizes with the GPU.
            torch.autograd.grad(loss, self._adapters[0].up.weight)[0].cpu()
            durations.append(time.perf_counter() - start_time)
        return min(durations) / (len(probe_texts) * PROBE_TOKEN_COUNT)

    def _hash_run(self) -> str:
        """Hash the settings, the answers and a sample of the encoder's weights."""
        digest = hashlib.sha256(repr((self._seed, MAX_EPOCHS, LEARNING_RATE)).encode())
        for name, weights in self._encoder.model.state_dict().items():
            if "pooler" not in name:
                digest.update(weights.flatten()[:64].cpu().numpy().tobytes())
        for task in self._tasks:
            data = task.data
            prompts = [(r.question, r.references) for r in data.plan.rubrics.values()]
            digest.update(repr((data.plan.config, prompts, data.items, data.texts)).encode())
            digest.update(data.targets.tobytes() + task.validation_indices.tobytes())
        return digest.hexdigest()
