"""The step or time budget of a pretraining run, and its division into training and validation."""

import logging
import math
from time import monotonic

from rubricate.models.pretraining.config import PretrainingConfig

DEFAULT_VALIDATION_COUNT = 5
MAX_SECONDS_BETWEEN_VALIDATIONS = 600
MAX_STEPS_BETWEEN_VALIDATIONS = 2000
# Fractions of the budget.
MAX_SINGLE_VALIDATION_FRACTION = 0.015
MAX_TOTAL_VALIDATION_FRACTION = 0.1
# Applies to time budgets only.
MAX_EPOCHS = 40
MAX_SAVE_RESERVE_SECONDS = 10

log = logging.getLogger("rubricate")


class TrainingBudget:
    """Converts elapsed steps or seconds to the fraction of the run that is complete.

    Args:
        config: Sets the budget: `steps` if given, or else `minutes`.
        start_time: The `monotonic()` time at which the command started.
        initial_fraction: The fraction completed before the run resumed.

    Attributes:
        validation_count: The number of evenly spaced validations after the initial one.
    """

    def __init__(
        self, config: PretrainingConfig, start_time: float, initial_fraction: float
    ) -> None:
        self._max_steps, self._budget_seconds = config.steps, config.budget_seconds
        self._start_time, self._initial_fraction = start_time, initial_fraction
        self._training_start_time = self._training_seconds = 0.0
        interval_count = (
            self._max_steps / MAX_STEPS_BETWEEN_VALIDATIONS
            if self._max_steps
            else self._budget_seconds / MAX_SECONDS_BETWEEN_VALIDATIONS
        )
        self.validation_count = max(DEFAULT_VALIDATION_COUNT, math.ceil(interval_count))

    def compute_validation_usage(self, batch_count: float, seconds: float) -> float:
        """Return the cost of a validation so far, where 1 is the limit for one validation.

        `batch_count` is its number of sequences divided by the training batch size.
        """
        # A validation batch takes about a third as long as a training step.
        budget_fraction = (
            batch_count / 3 / self._max_steps if self._max_steps else seconds / self._budget_seconds
        )
        return budget_fraction / MAX_SINGLE_VALIDATION_FRACTION

    def start_timer(self, validation_seconds: float) -> None:
        """Allocate the remaining time to training, less a final validation and the save."""
        if self._max_steps:
            return
        max_validation_seconds = MAX_TOTAL_VALIDATION_FRACTION * self._budget_seconds
        if validation_seconds * self.validation_count > max_validation_seconds:
            self.validation_count = max(1, int(max_validation_seconds / validation_seconds))
        available_seconds = self._budget_seconds * (1 - self._initial_fraction)
        save_seconds = min(0.03 * self._budget_seconds, MAX_SAVE_RESERVE_SECONDS)
        deadline = self._start_time + available_seconds - (validation_seconds + save_seconds)
        self._training_start_time = monotonic()
        self._training_seconds = deadline - self._training_start_time
        if self._training_seconds < available_seconds / 2:
            self._training_seconds = available_seconds / 2
            log.info(
                "Setup took much of --minutes. Training still gets half of that time, so the "
                "command will exceed it."
            )

    def compute_fraction_done(self, step_count: int, epochs: float, step_seconds: float) -> float:
        """Return a value in [0, 1]. It is 1 once another step of `step_seconds` would not fit."""
        if self._max_steps:
            return step_count / self._max_steps
        elapsed_seconds = monotonic() + step_seconds - self._training_start_time
        time_fraction = elapsed_seconds / self._training_seconds
        fraction_done = self._initial_fraction + (1 - self._initial_fraction) * time_fraction
        return min(1.0, max(fraction_done, epochs / MAX_EPOCHS))

    def is_epoch_limit_reached(self, epochs: float) -> bool:
        return epochs >= MAX_EPOCHS and not self._max_steps
