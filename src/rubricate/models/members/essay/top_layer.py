"""The paper's form: each segment is encoded separately, and the encoder's top layer is trained."""

import re
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from rubricate.models.batching import batch_by_length
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.tokenization import TokenizedText, Window
from rubricate.models.members.essay.pooling import PooledStates
from rubricate.platform.errors import ModelError


class TrainableTopLayer(nn.Module):
    """An encoder with a copy of the top layer. The lower layers are shared, and stay frozen."""

    def __init__(self, frozen: Encoder) -> None:
        super().__init__()
        top_pattern = re.compile(rf"\b(layers?|h)\.{frozen.layer_count - 1}\.")
        shared = {
            id(parameter): parameter
            for name, parameter in frozen.model.named_parameters()
            if not top_pattern.search(name)
        }
        self.encoder = Encoder(deepcopy(frozen.model, shared), frozen.tokenizer, frozen.device)
        self.trainable_parameters = nn.ParameterList(
            parameter.requires_grad_()
            for name, parameter in self.encoder.model.named_parameters()
            if top_pattern.search(name)
        )
        if not self.trainable_parameters:
            raise ModelError("Cannot find the top layer of this encoder. Use --preset essay.")

    def encode_document(self, tokens: TokenizedText) -> tuple[Tensor, Tensor]:
        """Return the first token's state, and the text's states (n_tokens, hidden_size)."""
        windows = self.encoder.make_windows([tokens])
        states = self._encode_windows(windows).cpu()
        kept = [row[window.kept_slice] for row, window in zip(states, windows, strict=True)]
        return states[0, 0], torch.cat(kept)

    def forward(self, tokens: TokenizedText, scales: Sequence[int]) -> PooledStates:
        first_state, states = self.encode_document(tokens)
        segments = {scale: self._encode_segments(tokens.ids, scale) for scale in scales}
        return PooledStates(torch.cat([first_state, states.amax(0)]), segments)

    def _encode_segments(self, ids: list[int], scale: int) -> Tensor:
        """Return the first token's state for each segment, encoded without the others."""
        segments = [TokenizedText(ids[i : i + scale], []) for i in range(0, len(ids), scale)]
        windows = [next(self.encoder.window_config.iter_windows(segment)) for segment in segments]
        lengths = [len(window.ids) for window in windows]
        first_states: dict[int, Tensor] = {}
        for indices in batch_by_length(lengths, self.encoder.profile.encoder_tokens):
            states = self._encode_windows([windows[index] for index in indices])
            first_states.update(zip(indices, states[:, 0].cpu(), strict=True))
        return torch.stack([first_states[index] for index in range(len(windows))])

    def _encode_windows(self, windows: Sequence[Window]) -> Tensor:
        ids, mask = self.encoder.pad_batch([window.ids for window in windows])
        return self.encoder.compute_hidden_states(input_ids=ids, attention_mask=mask)
