"""The training loop of the multi-scale networks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rubricate.models.batching import batch_by_length
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.members.essay.encoding import EncodedEssay
from rubricate.models.members.essay.multiscale import (
    PREDICTION_BATCH_TOKENS,
    FoldScorer,
    MultiScaleConfig,
)
from rubricate.models.members.essay.network import compute_essay_loss
from rubricate.models.members.essay.pooling import PCAProjection

MIN_EPOCHS, MAX_EPOCHS = 4, 12
MIN_STEPS = 60
BATCH_SIZE = 32
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.1
PCA_SAMPLE_TOKENS = 300_000

# Where segments are encoded separately.
TOP_LAYER_BATCH_SIZE = 8
TOP_LAYER_PCA_SAMPLE_TOKENS = 20_000
TOP_LAYER_LEARNING_RATE = 1e-5


class MultiScaleTrainer:
    """Pools the training essays once, for all the networks that are trained on them."""

    def __init__(
        self,
        encoder: Encoder,
        essays: Sequence[EncodedEssay],
        levels: np.ndarray,
        full_config: MultiScaleConfig,
    ) -> None:
        """`full_config` has every scale that a network may use."""
        self._encoder, self._essays = encoder, essays
        items = np.array([essay.item for essay in essays])
        self.item_means = {
            str(item): float(levels[items == item].mean()) for item in np.unique(items)
        }
        self.baselines = np.array([self.item_means[item] for item in items])
        self.score_scale = float((levels - self.baselines).std()) or 1.0
        self.targets = torch.tensor(
            (levels - self.baselines) / self.score_scale, dtype=torch.float32
        )

        trains_top_layer = full_config.encodes_segments_separately
        sample_tokens = TOP_LAYER_PCA_SAMPLE_TOKENS if trains_top_layer else PCA_SAMPLE_TOKENS
        stride = -(-sum(essay.token_count for essay in essays) // sample_tokens)
        sample = essays[:: min(stride, len(essays) // 4)]
        self.projection = PCAProjection(encoder.hidden_size)
        with torch.no_grad(), torch.random.fork_rng([]):
            untrained = FoldScorer(encoder, full_config).eval()
            self.projection.fit([untrained.pool_states(essay) for essay in sample])
        self._cached_inputs = (
            [] if trains_top_layer else [self.projection(untrained.pool_states(e)) for e in essays]
        )

    def train_scorer(self, config: MultiScaleConfig, indices: np.ndarray, seed: int) -> FoldScorer:
        trains_top_layer = config.encodes_segments_separately
        batch_size = TOP_LAYER_BATCH_SIZE if trains_top_layer else BATCH_SIZE
        batch_count = -(-len(indices) // min(batch_size, max(4, len(indices) // 8)))
        epoch_count = min(MAX_EPOCHS, max(MIN_EPOCHS, -(-MIN_STEPS // batch_count)))
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(seed)
            scorer = FoldScorer(self._encoder, config)
            rates = [(scorer.network, LEARNING_RATE), (scorer.top_layer, TOP_LAYER_LEARNING_RATE)]
            optimizer = torch.optim.AdamW(
                [{"params": list(part.parameters()), "lr": rate} for part, rate in rates if part],
                weight_decay=WEIGHT_DECAY,
                # The top layer may be on another device than the network.
                fused=not trains_top_layer,
            )
            scheduler = torch.optim.lr_scheduler.OneCycleLR(
                optimizer,
                [rate for part, rate in rates if part],
                epoch_count * batch_count,
                pct_start=0.15,
            )
            for _ in range(epoch_count):
                order = torch.tensor(indices)[torch.randperm(len(indices))]
                for batch in order.tensor_split(batch_count):
                    scores = self._run_network(scorer, batch.tolist()).sum(1)
                    compute_essay_loss(scores, self.targets[batch], config.loss_weights).backward()
                    optimizer.step()
                    optimizer.zero_grad()
                    scheduler.step()
        return scorer.eval().requires_grad_(False)

    def predict_terms(self, scorer: FoldScorer, indices: np.ndarray) -> np.ndarray:
        """Return shape (n_indices, 1 + n_scales), in levels above the item's mean."""
        terms = np.zeros((len(indices), 1 + len(scorer.network.scales)))
        lengths = [self._essays[index].token_count for index in indices]
        for batch in batch_by_length(lengths, PREDICTION_BATCH_TOKENS):
            terms[batch] = self._run_network(scorer, indices[batch].tolist()).numpy()
        return self.score_scale * terms

    def _run_network(self, scorer: FoldScorer, indices: list[int]) -> Tensor:
        if self._cached_inputs:
            return scorer.network([self._cached_inputs[index] for index in indices])
        pooled = (scorer.pool_states(self._essays[index]) for index in indices)
        return scorer.network(list(map(self.projection, pooled)))
