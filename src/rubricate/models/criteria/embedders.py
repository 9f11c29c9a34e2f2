"""The pretrained models that compare answers with a rubric, and an offline fallback."""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from rubricate.models import serialization
from rubricate.models.cache import BatchedLRUCache
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.entailment import (
    EntailmentModel,
    QuantizedEntailmentModel,
    VerificationModel,
)
from rubricate.models.encoders.pretrained import ModelSnapshot
from rubricate.models.vectors import l2_normalize
from rubricate.platform.io.manifest import read_json, write_json
from rubricate.platform.text.words import FUNCTION_WORDS

SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_INPUT_TOKENS = 192
HASH_BUCKET_COUNT = 512
FUNCTION_WORD_WEIGHT = 0.2
# A longer text is embedded in windows of this many words, which fit in `MAX_INPUT_TOKENS`.
MAX_WINDOW_WORDS = 64
MAX_CACHED_WORDS = 100_000


class ClauseEmbedding(NamedTuple):
    words: np.ndarray
    """Shape (n_words, embedding_size), with rows of unit length."""
    total: np.ndarray
    """The sum over tokens, so that adjacent clauses can be added."""


class CharNgramEmbedder:
    """Embeds words by hashed character n-grams. It needs no model, and misses most paraphrases."""

    def __init__(self) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        self._vectorizer = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 4), n_features=HASH_BUCKET_COUNT
        )

    def embed_clauses(self, clauses: Sequence[Sequence[str]]) -> list[ClauseEmbedding]:
        if not clauses:
            return []
        words = [word for clause in clauses for word in clause]
        vectors = self._vectorizer.transform(words).astype(np.float32).toarray()
        weights = [[FUNCTION_WORD_WEIGHT if word in FUNCTION_WORDS else 1] for word in words]
        weighted = vectors * np.array(weights, np.float32)
        ends = np.cumsum([len(clause) for clause in clauses])[:-1]
        pairs = zip(np.split(vectors, ends), np.split(weighted, ends), strict=True)
        return [ClauseEmbedding(plain, scaled.sum(axis=0)) for plain, scaled in pairs]

    def is_known_word(self, word: str) -> bool:
        return word in FUNCTION_WORDS


class SentenceEmbedder:
    """Wraps a sentence encoder whose embedding is the mean of its top layer's token states."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.save = encoder.save

    def embed_clauses(self, clauses: Sequence[Sequence[str]]) -> list[ClauseEmbedding]:
        encoder, config = self._encoder, self._encoder.window_config
        words = list({word for clause in clauses for word in clause})
        word_ids = {w: tokens.ids for w, tokens in zip(words, encoder.tokenize(words), strict=True)}
        special_count = len(config.prefix_ids) + len(config.suffix_ids)
        max_tokens = min(config.max_tokens, MAX_INPUT_TOKENS - special_count)
        clause_ids = ([id for word in clause for id in word_ids[word]] for clause in clauses)
        input_ids = [config.prefix_ids + ids[:max_tokens] + config.suffix_ids for ids in clause_ids]
        embeddings = {}
        for index, tensor in encoder.encode_batch(input_ids, [encoder.layer_count]):
            states, word_indices = tensor.cpu().numpy(), np.arange(len(clauses[index]))
            token_counts = [len(word_ids[word]) for word in clauses[index]]
            token_to_word = word_indices.repeat(token_counts)[:max_tokens]
            token_states = states[len(config.prefix_ids) :][: len(token_to_word)]
            membership = (word_indices[:, None] == token_to_word).astype(np.float32)
            word_vectors = l2_normalize(membership @ token_states)
            embeddings[index] = ClauseEmbedding(word_vectors, states.sum(axis=0))
        return [embeddings[index] for index in range(len(clauses))]

    def is_known_word(self, word: str) -> bool:
        return len(self._encoder.tokenize([word])[0].ids) == 1


class CriterionModels:
    """Loads each model on first use. Without a sentence encoder, it uses character n-grams."""

    def __init__(
        self,
        sentence_encoder: str | Path | None,
        entailment_model: str | Path | None,
        device: torch.device,
        verification_model: str | Path | None = None,
    ) -> None:
        self._sentence_encoder, self._entailment_model = sentence_encoder, entailment_model
        self._verification_model, self._device = verification_model, device
        self._word_cache = BatchedLRUCache[tuple[str, ...], np.ndarray](MAX_CACHED_WORDS, len)

    @property
    def uses_char_ngrams(self) -> bool:
        return self._sentence_encoder is None

    @cached_property
    def embedder(self) -> SentenceEmbedder | CharNgramEmbedder:
        if self._sentence_encoder is None:
            return CharNgramEmbedder()
        encoder = Encoder.from_pretrained(
            self._sentence_encoder, None, self._device, "sentence encoder"
        )
        return SentenceEmbedder(encoder.with_quantization())

    @cached_property
    def entailment(self) -> EntailmentModel | None:
        name = self._entailment_model
        return (
            None if name is None else QuantizedEntailmentModel.from_pretrained(name, self._device)
        )

    @cached_property
    def verification(self) -> VerificationModel | None:
        name = self._verification_model
        return None if name is None else VerificationModel.from_pretrained(name, self._device)

    def embed_words(self, texts: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Return each text's word vectors in context, of shape (n_words, embedding_size)."""
        # A text without words is given one, for the shape of its result.
        windows = [list(batched(words or ["0"], MAX_WINDOW_WORDS)) for words in texts]
        vectors = iter(
            self._word_cache.get_or_compute(
                [window for text_windows in windows for window in text_windows],
                lambda keys: [clause.words for clause in self.embedder.embed_clauses(keys)],
            )
        )
        return [
            np.concatenate([next(vectors) for _ in text_windows])[: len(words)]
            for words, text_windows in zip(texts, windows, strict=True)
        ]

    def load_models(self) -> Self:
        """Load both models now, so that a `ModelError` is raised here."""
        _ = self.embedder, self.entailment
        return self

    def save(self, directory: Path, include_weights: bool, include_verification: bool) -> None:
        """Save the matching models, or without `include_weights` only their names."""
        directory.mkdir()
        if include_verification and self.verification:
            self.verification.save(directory / serialization.VERIFICATION_MODEL_DIRECTORY)
        if not include_weights:
            names = [n and str(n) for n in (self._sentence_encoder, self._entailment_model)]
            write_json(directory / serialization.CRITERION_SOURCES_FILE, names)
            return
        if isinstance(self.embedder, SentenceEmbedder):
            self.embedder.save(directory / serialization.SENTENCE_ENCODER_DIRECTORY)
        if self.entailment:
            self.entailment.save(directory / serialization.ENTAILMENT_MODEL_DIRECTORY)
        if isinstance(self.entailment, QuantizedEntailmentModel):
            write_json(directory / serialization.QUANTIZED_ENTAILMENT_FILE, True)

    @classmethod
    def load(cls, directory: Path, device: torch.device) -> Self:
        models = cls._load_matching_models(directory, device)
        if (path := directory / serialization.VERIFICATION_MODEL_DIRECTORY).exists():
            models.verification = VerificationModel(ModelSnapshot.load(path), device)
        return models

    @classmethod
    def _load_matching_models(cls, directory: Path, device: torch.device) -> Self:
        if (sources_path := directory / serialization.CRITERION_SOURCES_FILE).exists():
            sentence_encoder, entailment_model = read_json(sources_path)
            return cls(sentence_encoder, entailment_model, device)
        sentence_encoder, entailment_model = (
            directory / name if (directory / name).exists() else None
            for name in (
                serialization.SENTENCE_ENCODER_DIRECTORY,
                serialization.ENTAILMENT_MODEL_DIRECTORY,
            )
        )
        # Loaded now, since the directory may be gone by first use.
        models = cls(sentence_encoder, entailment_model, device)
        if sentence_encoder:
            encoder = Encoder.load_saved(sentence_encoder, device, "sentence encoder")
            models.embedder = SentenceEmbedder(encoder)
        if entailment_model:
            is_quantized = (directory / serialization.QUANTIZED_ENTAILMENT_FILE).exists()
            model_class = QuantizedEntailmentModel if is_quantized else EntailmentModel
            models.entailment = model_class(ModelSnapshot.load(entailment_model), device)
        return models
