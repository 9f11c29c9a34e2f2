"""The interface and the registry of encoder inference backends."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import torch
from torch import Tensor

from rubricate.models.devices import DeviceProfile
from rubricate.models.encoders.onnx_int8_backend import OnnxInt8Backend
from rubricate.models.encoders.torch_backend import TorchBackend, TorchFloat16Backend

if TYPE_CHECKING:
    from rubricate.models.encoders.encoder import Encoder


class EncoderBackend(Protocol):
    """Runs an encoder's forward pass without gradients."""

    uses_snapshot: ClassVar[bool]
    """Whether it is built from `encoder.snapshot`, which needs no transformers import."""
    autocast_dtype: ClassVar[torch.dtype | None]
    """Also applies when attribution differentiates the encoder. None means float32."""

    def __init__(self, encoder: "Encoder") -> None: ...

    @staticmethod
    def is_supported(config: Mapping[str, Any]) -> bool:
        """Whether it can run a model with this transformers configuration."""

    def encode_batch(
        self, input_ids: Sequence[list[int]], layer_indices: Sequence[int]
    ) -> Iterator[tuple[int, Tensor]]:
        """Yield, in any order, each sequence's index and its mean hidden state over the layers.

        The hidden states have shape (n_positions, hidden_size), and are on the encoder's device.
        """


ENCODER_BACKENDS: dict[str, type[EncoderBackend]] = {
    "onnx_int8": OnnxInt8Backend,
    "torch_float16": TorchFloat16Backend,
}


def select_backend(config: Mapping[str, Any], profile: DeviceProfile) -> type[EncoderBackend]:
    """Return the profile's first backend that supports `config`, or else float32 torch."""
    preferred = (ENCODER_BACKENDS[name] for name in profile.encoder_backends)
    return next((backend for backend in preferred if backend.is_supported(config)), TorchBackend)
