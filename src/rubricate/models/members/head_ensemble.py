"""The heads on one encoder: one for each fold, averaged."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rubricate.models import serialization
from rubricate.models.batching import batch_by_length
from rubricate.models.config import DEFAULT_CONFIG, TrainingConfig
from rubricate.models.encoders.token_features import EncodedText, TokenFeatureExtractor
from rubricate.models.members.ordinal_head import OrdinalHead, PackedLayout
from rubricate.models.target_encoding import OrdinalTargetEncoder

# The fixed cost of a text in a batch, in tokens.
MIN_TEXT_COST = 16


class HeadEnsemble(nn.Module):
    def __init__(
        self,
        extractor: TokenFeatureExtractor,
        target_encoder: OrdinalTargetEncoder,
        heads: Iterable[OrdinalHead],
    ) -> None:
        super().__init__()
        self.extractor, self.target_encoder = extractor, target_encoder
        self.heads = nn.ModuleList(heads)
        self._item_indices = {item: index for index, item in enumerate(extractor.rubrics)}

    @classmethod
    def create_untrained(
        cls,
        extractor: TokenFeatureExtractor,
        target_encoder: OrdinalTargetEncoder,
        head_count: int,
        config: TrainingConfig = DEFAULT_CONFIG,
        seed: int = 0,
    ) -> Self:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            heads = [
                OrdinalHead(extractor.feature_count, target_encoder, len(extractor.rubrics), config)
                for _ in range(head_count)
            ]
        device = extractor.encoder.device
        return cls(extractor, target_encoder, (head.to(device).eval() for head in heads))

    @property
    def all_heads(self) -> list[OrdinalHead]:
        return [head for head in self.heads if isinstance(head, OrdinalHead)]

    def select_heads(self, selection: slice) -> Self:
        """Return an ensemble of some of the heads, or of all if `selection` is empty."""
        heads = self.all_heads[selection] or self.all_heads
        return type(self)(self.extractor, self.target_encoder, heads)

    def get_item_indices(self, texts: Sequence[EncodedText]) -> list[int]:
        return [self._item_indices[text.item] for text in texts]

    def pack_texts(self, texts: Sequence[EncodedText]) -> tuple[Tensor, PackedLayout]:
        """Return the concatenated float32 features, of shape (1, n_tokens, n_features)."""
        features = torch.cat([text.features for text in texts]).float()
        lengths, item_indices = torch.tensor(
            [[text.token_count for text in texts], self.get_item_indices(texts)],
            device=features.device,
        )
        return features[None], PackedLayout(lengths, item_indices, len(features))

    def compute_logits(self, texts: Sequence[EncodedText]) -> Tensor:
        """Return shape (n_heads, n_texts, n_outputs)."""
        features, layout = self.pack_texts(texts)
        return torch.cat([head(head.projection(features), layout) for head in self.all_heads])

    @torch.no_grad()
    def predict(self, texts: Sequence[EncodedText]) -> np.ndarray:
        """Return the heads' mean prediction, of shape (n_texts, n_outputs)."""
        predictions = np.zeros((len(texts), self.target_encoder.size))
        costs = [max(text.token_count, MIN_TEXT_COST) for text in texts]
        for indices in batch_by_length(costs, self.extractor.encoder.profile.head_tokens):
            logits = self.compute_logits([texts[index] for index in indices])
            by_head = self.all_heads[0].compute_predictions(logits)
            predictions[indices] = by_head.mean(0).cpu().numpy()
        return predictions

    def save(self, path: Path) -> None:
        """Save the heads. The extractor is saved by its owner."""
        tensors = self.heads.state_dict(prefix="heads.")
        serialization.update_tensors(path, tensors, serialization.HEAD_KEYS)

    @classmethod
    def load(
        cls, path: Path, extractor: TokenFeatureExtractor, target_encoder: OrdinalTargetEncoder
    ) -> Self:
        stored = serialization.load_tensors(path, serialization.HEAD_KEYS)
        tensors = {name.removeprefix("heads."): tensor for name, tensor in stored.items()}
        head_count = len({name.partition(".")[0] for name in tensors})
        ensemble = cls.create_untrained(extractor, target_encoder, head_count)
        ensemble.heads.load_state_dict(tensors)
        return ensemble.requires_grad_(False)
