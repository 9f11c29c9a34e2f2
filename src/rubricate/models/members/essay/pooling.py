"""An essay at several scales: one vector for the document, and one for each segment of k tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rubricate.models.members.essay.encoding import EncodedEssay

COMPONENT_COUNT = 64
# The maximum over an essay of 5,000 words is an extreme outlier.
MAX_DOCUMENT_Z_SCORE = 4


class PooledStates(NamedTuple):
    document: Tensor
    """The first token's state, concatenated with the maximum over the tokens."""
    segments: dict[int, Tensor]
    """By scale, of shape (n_segments, hidden_size)."""


def get_segment_lengths(token_count: int, scale: int) -> Tensor:
    return (token_count - torch.arange(0, token_count, scale)).clamp(max=scale)


def pool_segments(states: Tensor, scale: int) -> Tensor:
    """Return the mean state of each run of `scale` tokens. The last run may be shorter."""
    segment_indices = torch.arange(len(states)) // scale
    lengths = get_segment_lengths(len(states), scale)
    sums = states.new_zeros(len(lengths), states.shape[1]).index_add_(0, segment_indices, states)
    return sums / lengths[:, None]


def pool_essay(essay: EncodedEssay, scales: Sequence[int]) -> PooledStates:
    states = essay.states.float()
    document = torch.cat([essay.first_state, states.amax(0)])
    return PooledStates(document, {scale: pool_segments(states, scale) for scale in scales})


class PCAProjection(nn.Module):
    """Standardizes the document vector, and projects segments onto their principal components.

    It is fitted once, before the network trains. The average essay maps to zero.
    """

    document_mean: Tensor
    document_std: Tensor
    segment_mean: Tensor
    components: Tensor

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        component_count = min(hidden_size, COMPONENT_COUNT)
        self.register_buffer("document_mean", torch.zeros(2 * hidden_size))
        self.register_buffer("document_std", torch.ones(2 * hidden_size))
        self.register_buffer("segment_mean", torch.zeros(hidden_size))
        self.register_buffer("components", torch.zeros(hidden_size, component_count))

    def fit(self, sample: Sequence[PooledStates]) -> None:
        documents = torch.stack([pooled.document for pooled in sample])
        self.document_mean = documents.mean(0)
        self.document_std = documents.std(0).clamp(min=1e-4)
        segments = torch.cat([states for pooled in sample for states in pooled.segments.values()])
        self.segment_mean, std = segments.mean(0), segments.std(0).clamp(min=1e-4)
        variances, vectors = torch.linalg.eigh(((segments - self.segment_mean) / std).T.cov())
        largest = slice(-self.components.shape[1], None)
        scale = variances[largest].mean().sqrt().clamp(min=1e-4)
        self.components = (vectors[:, largest] / std[:, None] / scale).contiguous()

    def project_states(self, states: Tensor) -> Tensor:
        return (states - self.segment_mean) @ self.components

    def forward(self, pooled: PooledStates) -> PooledStates:
        document = (pooled.document - self.document_mean) / self.document_std
        segments = {scale: self.project_states(states) for scale, states in pooled.segments.items()}
        return PooledStates(document.clamp(-MAX_DOCUMENT_Z_SCORE, MAX_DOCUMENT_Z_SCORE), segments)
