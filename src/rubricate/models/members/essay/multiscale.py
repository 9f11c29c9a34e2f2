"""The multi-scale model: one network for each fold, averaged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from rubricate.models.batching import batch_by_length
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.members.essay.encoding import EncodedEssay
from rubricate.models.members.essay.network import LossWeights, MultiScaleNetwork
from rubricate.models.members.essay.pooling import PCAProjection, PooledStates, pool_essay
from rubricate.models.members.essay.top_layer import TrainableTopLayer

# The network runs on the CPU on every device, so this is not in `DeviceProfile`.
PREDICTION_BATCH_TOKENS = 65_536
# A longer essay uses gradient checkpointing.
MAX_UNCHECKPOINTED_TOKENS = 700


@dataclass(frozen=True)
class MultiScaleConfig:
    scales: tuple[int, ...]
    """The segment lengths, in tokens."""
    loss_weights: LossWeights
    encodes_segments_separately: bool = False
    """If true, the top layer is trained. Otherwise segments are pooled from the frozen states."""


class FoldScorer(nn.Module):
    """One fold's network, with its own top layer if segments are encoded separately."""

    def __init__(self, encoder: Encoder, config: MultiScaleConfig) -> None:
        super().__init__()
        self.network = MultiScaleNetwork(encoder.hidden_size, config.scales)
        self.top_layer = TrainableTopLayer(encoder) if config.encodes_segments_separately else None

    def pool_states(self, essay: EncodedEssay) -> PooledStates:
        scales = self.network.scales
        if self.top_layer is None:
            return pool_essay(essay, scales)
        if self.training and essay.token_count > MAX_UNCHECKPOINTED_TOKENS:
            return checkpoint(self.top_layer, essay.tokens, scales, use_reentrant=False)
        return self.top_layer(essay.tokens, scales)


class MultiScaleModel(nn.Module):
    """An essay's level is its item's mean, plus `score_scale` times the networks' mean output."""

    def __init__(
        self,
        config: MultiScaleConfig,
        item_means: Mapping[str, float],
        score_scale: float,
        projection: PCAProjection,
        scorers: Sequence[FoldScorer],
    ) -> None:
        super().__init__()
        self.config, self.item_means, self.score_scale = config, dict(item_means), score_scale
        self.projection = projection
        self.scorers = nn.ModuleList(scorers)

    @property
    def all_scorers(self) -> list[FoldScorer]:
        return [scorer for scorer in self.scorers if isinstance(scorer, FoldScorer)]

    def build_inputs(self, essay: EncodedEssay) -> list[PooledStates]:
        """Return each scorer's network input."""
        if self.config.encodes_segments_separately:
            return [self.projection(scorer.pool_states(essay)) for scorer in self.all_scorers]
        return [self.projection(pool_essay(essay, self.config.scales))] * len(self.scorers)

    def predict_levels(self, essays: Sequence[EncodedEssay]) -> np.ndarray:
        levels = np.array([self.item_means[essay.item] for essay in essays])
        lengths = [essay.token_count for essay in essays]
        for indices in batch_by_length(lengths, PREDICTION_BATCH_TOKENS):
            batches = zip(*(self.build_inputs(essays[index]) for index in indices), strict=True)
            terms = [s.network(batch) for s, batch in zip(self.all_scorers, batches, strict=True)]
            levels[indices] += self.score_scale * torch.stack(terms).mean(0).sum(1).numpy()
        return levels
