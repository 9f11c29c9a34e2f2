"""The resumable state of a training run, in one safetensors file."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor
from torch.optim import Optimizer

from rubricate.platform.errors import OutputError
from rubricate.platform.io.filesystem import replace_atomically

type CheckpointKind = Literal["fine-tuning", "pretraining"]
type Weights = dict[str, Tensor]


@dataclass
class Checkpoint:
    """Weights, optimizer state and metadata from which a training loop resumes.

    Attributes:
        metadata: JSON-serializable state of the loop, such as its validation losses.
        best_weights: The weights with the lowest validation loss so far.
        latest_weights: The weights after the last step.
        optimizer_state: `optimizer.state_dict()["state"]`, keyed by parameter index.
    """

    metadata: dict[str, Any]
    best_weights: Weights = field(default_factory=dict)
    latest_weights: Weights = field(default_factory=dict)
    optimizer_state: dict[int, dict[str, Tensor]] = field(default_factory=dict)

    def save(self, path: Path, kind: CheckpointKind) -> None:
        """Replace `path` atomically. `kind` stops the other training loop from loading it."""
        groups: dict[str, Weights] = {"best": self.best_weights, "latest": self.latest_weights}
        groups |= {str(index): state for index, state in self.optimizer_state.items()}
        tensors = {
            f"{group}/{name}": tensor.detach().cpu()
            for group, group_tensors in groups.items()
            for name, tensor in group_tensors.items()
        }
        header = {f"rubricate-{kind}": json.dumps(self.metadata)}
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(save(tensors, header))

    @classmethod
    def load(cls, path: Path, kind: CheckpointKind) -> Self | None:
        """Return the checkpoint at `path`, or None if there is no such file.

        Raises:
            OutputError: `path` exists but is not a checkpoint of this `kind`.
        """
        if not path.exists():
            return None
        try:
            with safe_open(path, "pt") as file:
                checkpoint = cls(json.loads((file.metadata() or {})[f"rubricate-{kind}"]))
        except (SafetensorError, OSError, KeyError, ValueError) as error:
            raise OutputError(
                f"{path} is not a checkpoint of {kind}. Move the file, or pass a different --out."
            ) from error
        weight_groups = {"best": checkpoint.best_weights, "latest": checkpoint.latest_weights}
        for key, mapped_tensor in load_file(path).items():
            # A memory-mapped tensor would keep the file open when `save` replaces it.
            tensor = mapped_tensor.clone()
            group, _, name = key.partition("/")
            if group in weight_groups:
                weight_groups[group][name] = tensor
            else:
                *_, index, name = re.split("[./]", key)
                checkpoint.optimizer_state.setdefault(int(index), {})[name] = tensor
        return checkpoint

    def restore_optimizer(self, optimizer: Optimizer) -> None:
        """Load the per-parameter state into `optimizer`, which keeps its hyperparameters."""
        optimizer.load_state_dict(optimizer.state_dict() | {"state": self.optimizer_state})


def copy_weights(weights: Mapping[str, Tensor]) -> Weights:
    """Return a CPU copy that later optimizer steps do not modify."""
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in weights.items()}
