"""The learning-rate schedule."""

from dataclasses import dataclass

from torch.optim import Optimizer

WARMUP_FRACTION = 0.06


@dataclass(frozen=True)
class LinearSchedule:
    """Linear warm-up over the first `WARMUP_FRACTION` of a run, then linear decay to zero.

    It is a function of the fraction completed, since a run with a time budget does not know its
    step count in advance.

    Attributes:
        peak_lr: The maximum learning rate.
        initial_factor: The fraction of `peak_lr` at which the warm-up starts.
        min_warmup_steps: The warm-up takes at least this many steps, however short the run.
    """

    peak_lr: float
    initial_factor: float = 0.0
    min_warmup_steps: int = 1

    def compute_lr(self, step: int, fraction_done: float) -> float:
        """Return the learning rate for a zero-based `step`, with `fraction_done` in [0, 1]."""
        warmup_factor = min(
            fraction_done / WARMUP_FRACTION + self.initial_factor,
            (step + 1) / self.min_warmup_steps,
        )
        decay_factor = (1 - fraction_done) / (1 - WARMUP_FRACTION)
        return float(self.peak_lr * min(warmup_factor, decay_factor, 1.0))

    def set_lr(self, optimizer: Optimizer, step: int, fraction_done: float) -> None:
        for group in optimizer.param_groups:
            group["lr"] = self.compute_lr(step, fraction_done)
