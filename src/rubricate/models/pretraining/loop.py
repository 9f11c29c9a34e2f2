"""The pretraining loop, for one process or several under Accelerate."""

import math
from dataclasses import asdict
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from accelerate import Accelerator

from rubricate.models.devices import get_device_profile
from rubricate.models.optimization.checkpoints import Checkpoint, Weights, copy_weights
from rubricate.models.optimization.schedules import LinearSchedule
from rubricate.models.pretraining.budget import TrainingBudget
from rubricate.models.pretraining.config import PretrainingConfig
from rubricate.models.pretraining.corpus import Corpus
from rubricate.models.pretraining.initialization import PretrainingSetup
from rubricate.models.pretraining.objectives import TensorBatch
from rubricate.models.pretraining.results import StopReason
from rubricate.models.pretraining.state import PretrainingState
from rubricate.platform.progress import ProgressUpdate

MAX_VALIDATION_SEQUENCES = 512
MAX_GRADIENT_NORM = 1.0
INITIAL_LR_FACTOR = 0.1
MIN_WARMUP_STEPS = 10

_FRACTION_TOLERANCE = 1e-9


class PretrainingLoop:
    """Optimizes `setup.objective` on a packed `corpus`, and updates `state` in place."""

    def __init__(
        self,
        setup: PretrainingSetup,
        corpus: Corpus,
        config: PretrainingConfig,
        state: PretrainingState,
        accelerator: Accelerator,
    ) -> None:
        self._objective, self._corpus, self._config = setup.objective, corpus, config
        self._state, self._accelerator = state, accelerator
        self._batch_size = config.batch or (
            get_device_profile(accelerator.device).pretraining_batch_size or setup.cpu_batch_size
        )
        # Masks depend on the batch size, and losses must stay comparable on another device.
        self._validation_batch_size = config.batch or setup.cpu_batch_size
        self._schedule = LinearSchedule(
            peak_lr=config.learning_rate or setup.learning_rate,
            initial_factor=INITIAL_LR_FACTOR,
            min_warmup_steps=MIN_WARMUP_STEPS,
        )
        # Disables dropout: it is slow on a CPU, and selection by validation loss regularizes.
        self._objective.eval()
        if sample_size := min(self._objective.calibration_sequence_count, corpus.sequence_count):
            sample_ids = corpus.read_sequences(0, sample_size, config.seed)
            self._objective.calibrate_output(torch.from_numpy(sample_ids))
        self._model = accelerator.prepare(self._objective)
        self._parameters: Weights = {
            name: parameter
            for name, parameter in self._objective.named_parameters()
            if parameter.requires_grad
        }
        self._optimizer = accelerator.prepare(
            torch.optim.AdamW(self._parameters.values(), betas=(0.9, 0.98), fused=True)
        )
        self._validation_batches: list[TensorBatch] = []
        self._best_weights: Weights = {}

    def train_network(
        self, budget: TrainingBudget, checkpoint_path: Path, update_progress: ProgressUpdate
    ) -> StopReason:
        """Train until a stop condition holds, then load the weights with the best validation loss.

        Each validation except the last writes `checkpoint_path`.
        """
        state = self._state
        budget.start_timer(self._reduce_max(self._run_initial_validation(budget)))
        update_progress(state.share)
        while not (stop_reason := self._get_stop_reason(budget)):
            interval_index = math.floor(state.share * budget.validation_count + _FRACTION_TOLERANCE)
            next_validation_fraction = (interval_index + 1) / budget.validation_count
            while state.share < next_validation_fraction - _FRACTION_TOLERANCE:
                step_start_time = monotonic()
                self.train_step()
                fraction_done = budget.compute_fraction_done(
                    state.steps, self._epochs, monotonic() - step_start_time
                )
                fraction_done = max(self._reduce_max(fraction_done), state.share)
                update_progress(fraction_done - state.share)
                state.share = fraction_done
            self._record_validation([self._compute_loss(b) for b in self._validation_batches])
            if not self._get_stop_reason(budget) and self._accelerator.is_main_process:
                self._save_checkpoint(checkpoint_path)
        self._objective.load_state_dict(self._best_weights, strict=False)
        return stop_reason

    def train_step(self) -> None:
        """Take one optimizer step, on this process's shard of the next sequences."""
        state, accelerator, seed = self._state, self._accelerator, self._config.seed
        start_index = state.sequences + accelerator.process_index * self._batch_size
        input_ids = self._corpus.read_sequences(start_index, self._batch_size, seed)
        self._schedule.set_lr(self._optimizer, state.steps, state.share)
        accelerator.backward(self._model(*self._build_batch(input_ids, [seed, start_index, 1])))
        accelerator.clip_grad_norm_(self._parameters.values(), MAX_GRADIENT_NORM)
        self._optimizer.step()
        self._optimizer.zero_grad()
        state.steps += 1
        state.sequences += self._batch_size * accelerator.num_processes

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._best_weights = checkpoint.best_weights
        # A checkpoint omits the frozen parameters.
        self._objective.load_state_dict(checkpoint.latest_weights, strict=False)
        checkpoint.restore_optimizer(self._optimizer)

    def _save_checkpoint(self, path: Path) -> None:
        Checkpoint(
            metadata=asdict(self._state),
            best_weights=self._best_weights,
            latest_weights=self._parameters,
            optimizer_state=self._optimizer.state_dict()["state"],
        ).save(path, "pretraining")

    def _run_initial_validation(self, budget: TrainingBudget) -> float:
        """Build and score as many validation batches as `budget` allows. Return the seconds taken.

        A resumed run rebuilds the same batches, so that its losses remain comparable.
        """
        state, start_time, losses = self._state, monotonic(), []
        max_sequences = state.checked_sequences or MAX_VALIDATION_SEQUENCES
        repeat_count = self._objective.validation_repeat_count
        input_ids = np.tile(self._corpus.validation_ids, (repeat_count, 1))[:max_sequences]
        batch_size, offset = min(self._validation_batch_size, len(input_ids)), 0
        while offset + batch_size <= len(input_ids):
            batch = self._build_batch(input_ids[offset : offset + batch_size], [offset])
            self._validation_batches.append(batch)
            losses.append(self._compute_loss(batch))
            offset += batch_size
            usage = budget.compute_validation_usage(
                offset / self._batch_size, monotonic() - start_time
            )
            if self._reduce_max(usage) >= 1 and not state.losses:
                break
        if not state.losses:
            state.checked_sequences = offset
            self._record_validation(losses)
        return monotonic() - start_time

    def _record_validation(self, batch_losses: list[float]) -> None:
        loss = self._reduce_max(np.mean(batch_losses))
        if all(loss < previous_loss for _, previous_loss in self._state.losses):
            self._best_weights = copy_weights(self._parameters)
        self._state.losses.append((self._state.steps, loss))

    def _get_stop_reason(self, budget: TrainingBudget) -> StopReason | None:
        loss, target = self._state.losses[-1][1], self._config.target
        if not math.isfinite(loss):
            return StopReason.DIVERGED
        if target and self._objective.compute_metric(loss) <= target:
            return StopReason.TARGET
        if self._state.share < 1 - _FRACTION_TOLERANCE:
            return None
        if budget.is_epoch_limit_reached(self._epochs):
            return StopReason.MAX_EPOCHS
        return StopReason.BUDGET

    @property
    def _epochs(self) -> float:
        return self._state.sequences / self._corpus.sequence_count

    def _build_batch(self, input_ids: np.ndarray, seeds: list[int]) -> TensorBatch:
        generator = torch.Generator().manual_seed(int(np.random.default_rng(seeds).integers(2**63)))
        with self._accelerator.autocast():
            batch = self._objective.build_batch(torch.from_numpy(input_ids), generator)
        return tuple(tensor.to(self._accelerator.device) for tensor in batch)

    @torch.no_grad()
    def _compute_loss(self, batch: TensorBatch) -> float:
        return self._model(*batch).item()

    def _reduce_max(self, value: float | np.floating) -> float:
        """Return the maximum over all processes, so that all validate and stop at the same step."""
        if self._accelerator.num_processes == 1:
            return float(value)
        tensor = torch.tensor([float(value)], dtype=torch.float64, device=self._accelerator.device)
        return self._accelerator.gather(tensor).max().item()
