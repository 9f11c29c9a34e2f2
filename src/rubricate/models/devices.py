"""Device selection, and every setting that depends on the device."""

import logging
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache

import torch

from rubricate.platform.errors import InputError

log = logging.getLogger("rubricate")


@dataclass(frozen=True, kw_only=True)
class DeviceProfile:
    """How work is batched and scheduled on one device. A `*_tokens` field bounds one batch."""

    device: torch.device
    encoder_backends: tuple[str, ...]
    """Reduced-precision entries of `ENCODER_BACKENDS`, in order of preference."""
    training_dtype: torch.dtype | None
    """The autocast dtype for fine-tuning and pretraining. None means float32."""
    runs_on_cpu_cores: bool
    """Whether tensor operations compete with preprocessing and trees for the same cores.

    If so, each core trains its own fold. Otherwise the folds train as one stacked head, while the
    trees train on the CPU.
    """
    finetuned_layer_count: int | None
    """The default under `--preset best`. None means all layers."""
    pretraining_batch_size: int | None
    """In sequences. None leaves the default to the pretraining method."""
    chunk_characters: int
    """The text whose hidden states are held at once during prediction."""
    max_concurrent_chunks: int | None
    """With a GPU, one chunk's CPU stages overlap another's kernels. None means one per core."""
    encoder_tokens: int
    standardization_tokens: int
    head_tokens: int
    entailment_tokens: int
    finetuning_tokens: int
    head_attribution_tokens: int
    """Counted over answers and integration steps together, like the next field."""
    encoder_attribution_tokens: int

    def autocast(self, dtype: torch.dtype | None) -> AbstractContextManager[object]:
        """Return a mixed-precision context for this device. With `dtype` None, it does nothing."""
        return torch.autocast(self.device.type, dtype) if dtype else nullcontext()


CPU_PROFILE = DeviceProfile(
    device=torch.device("cpu"),
    encoder_backends=("onnx_int8",),
    training_dtype=None,
    runs_on_cpu_cores=True,
    # All 12 layers of roberta-base would take half an hour an item on two cores.
    finetuned_layer_count=4,
    pretraining_batch_size=None,
    chunk_characters=8_000,
    max_concurrent_chunks=None,
    encoder_tokens=1536,
    # One text at a time stays in the processor's cache.
    standardization_tokens=0,
    head_tokens=4096,
    entailment_tokens=1024,
    finetuning_tokens=512,
    head_attribution_tokens=2048,
    encoder_attribution_tokens=1024,
)
GPU_PROFILE = DeviceProfile(
    device=torch.device("cuda"),
    encoder_backends=("torch_float16",),
    training_dtype=None,
    runs_on_cpu_cores=False,
    finetuned_layer_count=None,
    pretraining_batch_size=None,
    chunk_characters=100_000,
    max_concurrent_chunks=2,
    encoder_tokens=16_384,
    standardization_tokens=32_768,
    head_tokens=32_768,
    entailment_tokens=8192,
    finetuning_tokens=2048,
    head_attribution_tokens=65_536,
    encoder_attribution_tokens=16_384,
)


def get_device_profile(device: torch.device) -> DeviceProfile:
    if device.type == "cpu":
        return CPU_PROFILE
    if device.type != "cuda":
        # Mixed precision has been verified only on CUDA.
        return replace(GPU_PROFILE, device=device, encoder_backends=())
    has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    training_dtype = torch.bfloat16 if has_bfloat16 else torch.float16
    return replace(
        GPU_PROFILE, device=device, training_dtype=training_dtype, pretraining_batch_size=64
    )


def select_device(name: str | None = None) -> torch.device:
    """Resolve a device name, and check that the device runs kernels.

    Args:
        name: "cpu", "cuda", "cuda:N" or "mps". With "auto" or None, a GPU is used if it works.

    Raises:
        InputError: If `name` is unknown, or names a device that cannot be used.
    """
    if name in (None, "auto"):
        return _select_best_device()
    try:
        device = torch.device(str(name))
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda", "mps"):
        raise InputError(f"Unknown device {name!r}. Use auto, cpu, cuda or mps.")
    if problem := _find_device_problem(device):
        raise InputError(f"Cannot use the device {name!r}: {problem}. Use --device cpu.")
    return device


@cache
def _select_best_device() -> torch.device:
    for device in map(torch.device, ("cuda", "mps")):
        if not torch.get_device_module(device).is_available():
            continue
        if not (problem := _find_device_problem(device)):
            return device
        log.warning(f"Using the CPU, because the {device.type} device cannot be used: {problem}.")
    return torch.device("cpu")


def _find_device_problem(device: torch.device) -> str | None:
    """Return why `device` is unusable, or None."""
    if device.type == "cpu":
        return None
    if not torch.get_device_module(device).is_available():
        return f"torch {torch.__version__} finds no such device on this machine"
    try:
        # An older card is reported as available even if this build has no kernels for it.
        with warnings.catch_warnings(action="ignore"):
            probe = torch.ones(2, 2, device=device)
            (probe @ probe).sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        return f"torch {torch.__version__} failed to run a kernel on it ({cause})"
    return None
