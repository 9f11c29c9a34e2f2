"""The multi-scale network and loss of Wang et al. (NAACL 2022)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from rubricate.models.members.essay.pooling import COMPONENT_COUNT, PooledStates

HIDDEN_SIZE = 32
DROPOUT = 0.2


class LossWeights(NamedTuple):
    squared_error: float
    similarity: float
    ranking: float


def compute_essay_loss(scores: Tensor, targets: Tensor, weights: LossWeights) -> Tensor:
    """Sum squared error, one minus the batch's cosine similarity, and a pairwise ranking loss.

    As in the paper, the ranking margin is zero, and essays with equal targets should tie.
    """
    differences, order = scores[:, None] - scores, (targets[:, None] - targets).sign()
    violations = torch.where(order == 0, differences.abs(), F.relu(-order * differences))
    return (
        weights.squared_error * F.mse_loss(scores, targets)
        + weights.similarity * (1 - F.cosine_similarity(scores, targets, dim=0, eps=0.1))
        + weights.ranking * violations.sum() / max(len(scores) * (len(scores) - 1), 1)
    )


class SegmentScorer(nn.Module):
    """An LSTM over one scale's segments, attention pooling, and a scalar output."""

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, HIDDEN_SIZE, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE), nn.Tanh(), nn.Linear(HIDDEN_SIZE, 1, bias=False)
        )
        self.output = nn.Linear(HIDDEN_SIZE, 1, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, sequences: Sequence[Tensor]) -> Tensor:
        padded = pad_sequence(list(sequences), batch_first=True)
        lengths = torch.tensor([[len(sequence)] for sequence in sequences])
        is_padding = torch.arange(padded.shape[1]) >= lengths
        channel_mask = F.dropout(torch.ones_like(padded[:, :1]), DROPOUT, self.training)
        # The LSTM is unidirectional, so trailing padding cannot affect an essay's states.
        states, _ = self.lstm(padded * channel_mask)
        weights = self.attention(states).masked_fill(is_padding[..., None], -torch.inf).softmax(1)
        return self.output((weights * states).sum(1))[:, 0]


class MultiScaleNetwork(nn.Module):
    def __init__(self, hidden_size: int, scales: Sequence[int]) -> None:
        super().__init__()
        self.scales = tuple(scales)
        self.document_output = nn.Linear(2 * hidden_size, 1)
        nn.init.zeros_(self.document_output.weight)
        nn.init.zeros_(self.document_output.bias)
        input_size = min(hidden_size, COMPONENT_COUNT)
        self.segment_scorers = nn.ModuleList(SegmentScorer(input_size) for _ in scales)

    def forward(self, batch: Sequence[PooledStates]) -> Tensor:
        """Return the score's terms, of shape (n_essays, 1 + n_scales). The document's is first."""
        documents = torch.stack([pooled.document for pooled in batch])
        documents = F.dropout(documents, DROPOUT, self.training)
        # Adam takes steps of equal size, which would be too large when summed over so many weights.
        terms = [self.document_output(documents)[:, 0] / documents.shape[1] ** 0.5]
        for scale, scorer in zip(self.scales, self.segment_scorers, strict=True):
            terms.append(scorer([pooled.segments[scale] for pooled in batch]))
        return torch.stack(terms, dim=1)
