"""Encoding essays: standardized hidden states, and the first token's state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import cast

import torch
from torch import Tensor

from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.token_features import MIN_STD, EncodedText, TokenFeatureExtractor
from rubricate.models.encoders.tokenization import TokenizedText
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.rubric import Rubric

ENCODING_BATCH_SIZE = 64
STATISTICS_SAMPLE_TOKENS = 100_000


@dataclass(frozen=True)
class EncodedEssay(EncodedText):
    """Its features are only the standardized states."""

    first_state: Tensor
    """The hidden state of the first special token, not standardized."""


def as_essays(texts: Sequence[EncodedText]) -> Sequence[EncodedEssay]:
    """Narrow the type of what an `EssayFeatureExtractor` returned."""
    return cast(Sequence[EncodedEssay], texts)


class EssayFeatureExtractor(TokenFeatureExtractor):
    """Returns tensors on the CPU: a training set's states may exceed a GPU's memory."""

    def __init__(self, encoder: Encoder, rubrics: Mapping[str, Rubric]) -> None:
        super().__init__(encoder, rubrics)
        self.cpu()

    def fit_transform(
        self, texts: Sequence[str], items: Sequence[str], progress: Progress | None
    ) -> list[EncodedEssay]:
        tokens = self._tokenize_essays(texts)
        token_count = sum(len(text.ids) for text in tokens)
        update_progress = start_progress_stage(progress, "Reading the essays", token_count)
        # Preallocated: interleaved with temporary buffers, they would take three times the memory.
        sizes = [1 + len(text.ids) for text in tokens]
        states = torch.empty(sum(sizes), self.encoder.hidden_size, dtype=torch.float16).split(sizes)
        by_length = sorted(range(len(texts)), key=sizes.__getitem__)
        for indices in batched(by_length, ENCODING_BATCH_SIZE):
            encoded = self.encoder.encode_cached([tokens[i] for i in indices], include_prefix=True)
            for index, source in zip(indices, encoded, strict=True):
                states[index][0], states[index][1:] = source[0], source[1 - sizes[index] :]
            update_progress(sum(sizes[index] - 1 for index in indices))
        stride = -(-token_count // STATISTICS_SAMPLE_TOKENS)
        sample = torch.cat([essay_states[1::stride] for essay_states in states]).float()
        self.mean, self.std = sample.mean(0), sample.std(0).clamp(min=MIN_STD)
        return list(map(self._build_essay, items, tokens, states))

    def transform(self, texts: Sequence[str], items: Sequence[str]) -> list[EncodedEssay]:
        tokens = self._tokenize_essays(texts)
        states = self.encoder.encode_texts(tokens, include_prefix=True)
        return list(map(self._build_essay, items, tokens, map(Tensor.cpu, states)))

    def _tokenize_essays(self, texts: Sequence[str]) -> list[TokenizedText]:
        """A blank text becomes one padding token, so that every essay has a state."""
        blank = TokenizedText([self.encoder.window_config.pad_id], [(0, 0)])
        return [tokens if tokens.ids else blank for tokens in self.encoder.tokenize(texts)]

    def _build_essay(self, item: str, tokens: TokenizedText, states: Tensor) -> EncodedEssay:
        """Standardize `states` in place."""
        first_state, token_states = (
            states[0].to(torch.float32, copy=True),
            states[-len(tokens.ids) :],
        )
        token_states.copy_(self.standardize_states(token_states))
        return EncodedEssay(item, tokens, token_states, self.encoder.hidden_size, first_state)
