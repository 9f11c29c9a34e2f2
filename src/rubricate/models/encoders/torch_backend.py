"""Encoder inference through transformers, in padded batches of similar length."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from rubricate.models.batching import batch_by_length

if TYPE_CHECKING:
    from rubricate.models.encoders.encoder import Encoder


class TorchBackend:
    """Runs any architecture on any device, in float32."""

    uses_snapshot: ClassVar[bool] = False
    autocast_dtype: ClassVar[torch.dtype | None] = None

    def __init__(self, encoder: "Encoder") -> None:
        self._encoder = encoder

    @staticmethod
    def is_supported(config: Mapping[str, Any]) -> bool:
        return True

    @torch.no_grad()
    def encode_batch(
        self, input_ids: Sequence[list[int]], layer_indices: Sequence[int]
    ) -> Iterator[tuple[int, Tensor]]:
        encoder, lengths = self._encoder, list(map(len, input_ids))
        for indices in batch_by_length(lengths, encoder.profile.encoder_tokens):
            padded_ids, mask = encoder.pad_batch([input_ids[index] for index in indices])
            with encoder.profile.autocast(self.autocast_dtype):
                hidden_states = encoder.compute_hidden_states(
                    layer_indices, input_ids=padded_ids, attention_mask=mask
                )
            for index, states in zip(indices, hidden_states.float(), strict=True):
                yield index, states[: lengths[index]]


class TorchFloat16Backend(TorchBackend):
    """Runs the matrix products in float16, which keeps three more bits than bfloat16."""

    autocast_dtype: ClassVar[torch.dtype | None] = torch.float16

    @staticmethod
    def is_supported(config: Mapping[str, Any]) -> bool:
        # Other architectures may have activations that overflow float16.
        return config.get("model_type") in ("bert", "roberta", "xlm-roberta")
