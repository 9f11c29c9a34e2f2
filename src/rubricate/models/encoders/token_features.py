"""Per-token features: standardized hidden states, and similarities to the item's rubric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rubricate.models import serialization
from rubricate.models.batching import batch_in_order
from rubricate.models.config import FEW_LABELS_LIMIT
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.tokenization import TokenizedText
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.rubric import Rubric

# A token's cosine similarity to the nearest token of the references, and of the question.
SIMILARITY_FEATURE_COUNT = 2
SIMILARITY_SCALE = 16
MIN_STD = 1e-3


@dataclass(frozen=True)
class EncodedText:
    item: str
    tokens: TokenizedText
    features: Tensor
    """Shape (n_tokens, n_features). All zeros is the average token."""
    hidden_size: int

    @property
    def states(self) -> Tensor:
        """The standardized hidden states, of shape (n_tokens, hidden_size)."""
        return self.features[:, : self.hidden_size]

    @property
    def token_count(self) -> int:
        return len(self.tokens.ids)


class TokenFeatureExtractor(nn.Module):
    """Turns texts into `EncodedText`s, whose tensors stay on the encoder's device."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder: Encoder, rubrics: Mapping[str, Rubric]) -> None:
        super().__init__()
        self.encoder, self.rubrics = encoder, dict(rubrics)
        self.feature_count = encoder.hidden_size + SIMILARITY_FEATURE_COUNT
        self.register_buffer("mean", torch.zeros(encoder.hidden_size, device=encoder.device))
        self.register_buffer("std", torch.ones(encoder.hidden_size, device=encoder.device))
        self._anchors: dict[str, list[Tensor]] = {}

    def fit_transform(
        self, texts: Sequence[str], items: Sequence[str], progress: Progress | None
    ) -> Sequence[EncodedText]:
        """Fit the standardization to the training texts, and return them encoded in float16."""
        tokens = self.encoder.tokenize(texts)
        lengths = [len(text.ids) for text in tokens]
        token_count = sum(lengths)
        update_progress = start_progress_stage(progress, "Reading the answers", token_count)
        # float16 halves the memory, and its error is far below the noise that dropout adds.
        if len(texts) > FEW_LABELS_LIMIT:
            states = self.encoder.encode_texts(tokens, update_progress, torch.float16)
        else:
            states = self.encoder.encode_cached(tokens)
            update_progress(token_count)
        runs = list(batch_in_order(lengths, self.encoder.profile.standardization_tokens))
        zeros = torch.zeros_like(self.mean)
        self.mean = (
            sum((torch.cat(states[run]).float().sum(0) for run in runs), zeros) / token_count
        )
        squares = sum(((torch.cat(states[run]) - self.mean).square().sum(0) for run in runs), zeros)
        self.std = (squares / token_count).sqrt().clamp(min=MIN_STD)
        return self.build_encoded_texts(tokens, states, items, torch.float16)

    def transform(self, texts: Sequence[str], items: Sequence[str]) -> Sequence[EncodedText]:
        """Encode texts in float32. A repeated text runs through the encoder once."""
        unique_indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        tokens = self.encoder.tokenize(list(unique_indices))
        states = self.encoder.encode_texts(tokens)
        indices = [unique_indices[text] for text in texts]
        return self.build_encoded_texts(
            [tokens[index] for index in indices], [states[index] for index in indices], items
        )

    def build_encoded_texts(
        self,
        tokens: Sequence[TokenizedText],
        states: list[Tensor],
        items: Sequence[str],
        dtype: torch.dtype = torch.float32,
    ) -> list[EncodedText]:
        """Overwrite `states` with the features, so that both are never held whole."""
        max_tokens = self.encoder.profile.standardization_tokens
        indices_by_item: dict[str, list[int]] = {}
        for index, item in enumerate(items):
            indices_by_item.setdefault(item, []).append(index)
        for item, indices in indices_by_item.items():
            lengths = [len(tokens[index].ids) for index in indices]
            for run in batch_in_order(lengths, max_tokens):
                packed = torch.cat([states[index] for index in indices[run]])
                features = self.compute_features(packed, item).to(dtype).split(lengths[run])
                for index, text_features in zip(indices[run], features, strict=True):
                    states[index] = text_features
        return [
            EncodedText(*fields, self.encoder.hidden_size)
            for fields in zip(items, tokens, states, strict=True)
        ]

    def compute_features(self, hidden_states: Tensor, item: str) -> Tensor:
        """Map shape (..., hidden_size) to (..., n_features), differentiably."""
        standardized = self.standardize_states(hidden_states)
        directions = F.normalize(standardized, dim=-1)
        similarities = [_compute_similarity(directions, a) for a in self._get_anchors(item)]
        return torch.cat([standardized, torch.stack(similarities, dim=-1)], dim=-1)

    def standardize_states(self, hidden_states: Tensor) -> Tensor:
        return (hidden_states - self.mean.to(hidden_states.device)) / self.std.to(
            hidden_states.device
        )

    def encode_standardized(self, texts: Sequence[str]) -> Tensor:
        """Return the standardized states of all the texts' tokens, concatenated."""
        states = self.encoder.encode_texts(self.encoder.tokenize(texts))
        return self.standardize_states(torch.cat(states))

    def _get_anchors(self, item: str) -> list[Tensor]:
        """Return the unit-length token states of the item's references, and of its question."""
        if item not in self._anchors:
            rubric = self.rubrics[item]
            # The empty text keeps `references` from being an empty list.
            tokens = self.encoder.tokenize([rubric.question, "", *rubric.references])
            question, *references = self.encoder.encode_texts(tokens)
            self._anchors[item] = [
                F.normalize(self.standardize_states(states), dim=-1)
                for states in (torch.cat(references), question)
            ]
        return self._anchors[item]

    def clear_anchors(self) -> None:
        """Call this after the encoder's weights change."""
        self._anchors.clear()

    def save(self, path: Path) -> None:
        serialization.update_tensors(path, self.state_dict(), serialization.STANDARDIZATION_KEYS)

    def load_statistics(self, path: Path) -> None:
        self.load_state_dict(serialization.load_tensors(path, serialization.STANDARDIZATION_KEYS))


def _compute_similarity(directions: Tensor, anchors: Tensor) -> Tensor:
    if not len(anchors):
        return directions.new_zeros(directions.shape[:-1])
    return SIMILARITY_SCALE * ((directions @ anchors.T).amax(-1) - 0.5)


def sum_states(texts: Sequence[EncodedText]) -> np.ndarray:
    """Return each text's sum of standardized states, of shape (n_texts, hidden_size)."""
    sums = torch.stack([text.features.sum(0, dtype=torch.float32) for text in texts])
    return sums[:, : texts[0].hidden_size].cpu().numpy()
