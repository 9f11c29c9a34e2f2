"""The network on top of the encoder: an ordinal head, and a subgrade classifier for each level."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rubricate.models.config import TrainingConfig
from rubricate.models.target_encoding import OrdinalTargetEncoder

HIDDEN_SIZE = 128
KERNEL_SIZE = 5
CHANNEL_DROPOUT = 0.1
# Zero tokens between texts keep the convolution from crossing into the next text.
SEPARATOR_LENGTH = KERNEL_SIZE // 2

# Adam takes steps of equal size, and an item's weights get gradients from few of the answers.
ITEM_BIAS_SCALE = 10
ITEM_OUTPUT_SCALE = 3


@dataclass(frozen=True)
class PackedLayout:
    """Describes a batch whose texts are concatenated along the token axis, without padding."""

    lengths: Tensor
    """Shape (n_texts,)."""
    item_indices: Tensor
    """Shape (n_texts,)."""
    token_count: int

    @cached_property
    def text_indices(self) -> Tensor:
        """Shape (n_tokens,): the text of each token."""
        return torch.repeat_interleave(self.lengths, output_size=self.token_count)

    @cached_property
    def separated_positions(self) -> Tensor:
        """Shape (n_tokens,): each token's position once the separators are inserted."""
        positions = torch.arange(self.token_count, device=self.lengths.device)
        return positions + SEPARATOR_LENGTH * self.text_indices


class OrdinalHead(nn.Module):
    """A projection, a convolution over tokens, max and sum pooling, and a linear output layer."""

    def __init__(
        self,
        feature_count: int,
        target_encoder: OrdinalTargetEncoder,
        item_count: int,
        config: TrainingConfig,
    ) -> None:
        super().__init__()
        self.config, self.target_encoder = config, target_encoder
        self.projection = nn.Linear(feature_count, HIDDEN_SIZE)
        self.convolution = nn.Linear(KERNEL_SIZE * HIDDEN_SIZE, HIDDEN_SIZE)
        self.output = nn.Linear(2 * HIDDEN_SIZE, target_encoder.size)
        self.is_multi_item = item_count > 1
        if self.is_multi_item:
            self.item_bias = nn.Embedding(item_count, HIDDEN_SIZE)
            self.item_output = nn.Embedding(item_count, (2 * HIDDEN_SIZE + 1) * target_encoder.size)
            nn.init.zeros_(self.item_bias.weight)
            nn.init.zeros_(self.item_output.weight)
        level_matrix = torch.tensor(target_encoder.level_matrix, dtype=torch.float32)
        self.level_matrix: Tensor
        self.register_buffer("level_matrix", level_matrix, persistent=False)

    def forward(
        self, projected: Tensor, layout: PackedLayout, rng: torch.Generator | None = None
    ) -> Tensor:
        """Compute logits from the output of `self.projection`.

        Args:
            projected: Shape (n_copies, n_tokens, HIDDEN_SIZE). Copies are variants of the same
                texts, such as the steps of integrated gradients.
            layout: The texts' lengths and items.
            rng: The source of dropout masks, so that concurrent training is reproducible.

        Returns:
            Shape (n_copies, n_texts, n_outputs).
        """
        copy_count, text_count, device = len(projected), len(layout.lengths), projected.device
        if self.is_multi_item:
            # A matrix product, because the gradient of indexing is not deterministic.
            membership = layout.text_indices[:, None] == torch.arange(text_count, device=device)
            item_bias = ITEM_BIAS_SCALE * self.item_bias(layout.item_indices)
            projected = projected + membership.to(projected.dtype) @ item_bias
        hidden = F.gelu(projected)

        def sample_mask(dropout: float, *shape: int) -> Tensor:
            return torch.rand(copy_count, *shape, generator=rng, device=device) > dropout

        if self.training:
            channels = sample_mask(CHANNEL_DROPOUT, text_count, HIDDEN_SIZE) / (1 - CHANNEL_DROPOUT)
            tokens = sample_mask(self.config.word_dropout, layout.token_count, 1)
            hidden = hidden * (channels[:, layout.text_indices] * tokens)
        pooled = _pool_tokens(F.relu(self._convolve_tokens(hidden, layout)), layout)
        if self.training:
            dropout = self.config.detector_dropout
            pooled = pooled * sample_mask(dropout, *pooled.shape[1:]) / (1 - dropout)
        logits = self.output(pooled)
        if self.is_multi_item:
            item_weights = ITEM_OUTPUT_SCALE * self.item_output(layout.item_indices)
            item_weights = item_weights.unflatten(-1, (-1, self.target_encoder.size))
            with_bias = F.pad(pooled, (0, 1), value=1.0)
            logits = logits + torch.einsum("...ah,...aho->...ao", with_bias, item_weights)
        return logits

    def _convolve_tokens(self, hidden: Tensor, layout: PackedLayout) -> Tensor:
        positions = layout.separated_positions
        length = layout.token_count + SEPARATOR_LENGTH * (len(layout.lengths) - 1)
        separated = hidden.new_zeros(len(hidden), length + 2 * SEPARATOR_LENGTH, HIDDEN_SIZE)
        separated = separated.index_copy(1, positions + SEPARATOR_LENGTH, hidden)
        windows = [separated[:, offset : offset + length] for offset in range(KERNEL_SIZE)]
        return self.convolution(torch.cat(windows, dim=-1)).index_select(1, positions)

    def compute_predictions(self, logits: Tensor) -> Tensor:
        """Convert logits of shape (..., n_outputs) to target vectors of the same shape."""
        # A cumulative product is non-increasing, so no level gets a negative probability.
        cumulative = self._compute_log_cumulative(logits).exp()
        step_count = self.target_encoder.step_count
        levels = cumulative @ self.level_matrix[:step_count] + self.level_matrix[-1]
        subgrades = [
            levels[..., level, None] * logits[..., columns].softmax(-1)
            for level, columns in self._subgrade_slices.items()
        ]
        return torch.cat([cumulative, *subgrades], dim=-1)

    def compute_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy of each sample: shape (..., n_outputs) to (...).

        A level's subgrade classifier learns only from the labels at that level.
        """
        log_cumulative = self._compute_log_cumulative(logits).clamp(max=-1e-6)
        steps = targets[..., : self.target_encoder.step_count]
        log_complement = torch.log(-torch.expm1(log_cumulative))
        likelihood = (steps * log_cumulative + (1 - steps) * log_complement).sum(-1)
        for columns in self._subgrade_slices.values():
            log_probabilities = logits[..., columns].log_softmax(-1)
            likelihood = likelihood + (targets[..., columns] * log_probabilities).sum(-1)
        return -likelihood

    def initialize_output_bias(self, targets: Tensor) -> None:
        """Start from the base rate of passing each level, given the level below."""
        step_count = self.target_encoder.step_count
        reached = F.pad(targets.mean(0)[:step_count], (1, 0), value=1.0)
        self.output.bias.data[:step_count] = ((reached[1:] + 0.01) / (reached[:-1] + 0.02)).logit()

    @property
    def _subgrade_slices(self) -> dict[int, slice]:
        subgrade_columns = self.target_encoder.subgrade_columns.items()
        return {level: slice(columns[0], columns[-1] + 1) for level, columns in subgrade_columns}

    def _compute_log_cumulative(self, logits: Tensor) -> Tensor:
        return F.logsigmoid(logits[..., : self.target_encoder.step_count]).cumsum(-1)


def _pool_tokens(activations: Tensor, layout: PackedLayout) -> Tensor:
    """Map shape (n_copies, n_tokens, HIDDEN_SIZE) to (n_copies, n_texts, 2 * HIDDEN_SIZE)."""
    flat, lengths = activations.flatten(0, 1), layout.lengths.repeat(len(activations))
    indices, offsets = torch.arange(len(flat), device=flat.device), lengths.cumsum(0) - lengths
    maxima, sums = (F.embedding_bag(indices, flat, offsets, mode=mode) for mode in ("max", "sum"))
    return torch.cat([maxima, torch.log1p(sums / 10)], dim=-1).unflatten(0, (len(activations), -1))


class _StackedLinear(nn.Module):
    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.data for layer in layers]))
        self.bias = nn.Parameter(torch.stack([layer.bias.data for layer in layers]))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.expand(len(self.weight), -1, -1)
        return torch.baddbmm(self.bias[:, None], inputs, self.weight.mT)


class _StackedEmbedding(nn.Module):
    def __init__(self, layers: Sequence[nn.Embedding]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.data for layer in layers]))

    def forward(self, indices: Tensor) -> Tensor:
        is_selected = indices[:, None] == torch.arange(self.weight.shape[1], device=indices.device)
        return is_selected.to(self.weight.dtype) @ self.weight


def stack_heads(heads: Sequence[OrdinalHead]) -> OrdinalHead:
    """Return one head that runs `heads[i]` as its copy i, in the same number of kernel launches.

    The parameters of `heads` become views of the result's, so training it trains them.
    """
    stacked = deepcopy(heads[0])
    for name, layer in heads[0].named_children():
        layers = [head.get_submodule(name) for head in heads]
        layer_class: Any = _StackedLinear if isinstance(layer, nn.Linear) else _StackedEmbedding
        stacked.set_submodule(name, layer_class(layers))
    for name, parameter in stacked.named_parameters():
        for head, view in zip(heads, parameter.data, strict=True):
            head.get_parameter(name).data = view
    return stacked
