"""An answer's inputs to the Gaussian process, as a differentiable function of a word mask."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from rubricate.models.members.small_class.reading import (
    STEM_BUCKET_COUNT,
    AnswerReading,
    EmbeddedText,
    ItemTexts,
)

# The order is stored. A feature that an item cannot provide is NaN.
FEATURE_NAMES = (
    "length",
    "question_similarity",
    "class_similarity",
    "class_coverage",
    "reference_similarity",
    "reference_recall",
    "reference_stem_recall",
    "reference_length_ratio",
    "entailment",
    "contradiction",
    "non_attempt",
)
# The mean of fewer classmates says little about what the class agrees on.
MIN_CLASSMATE_COUNT = 8
# Added to norms, so that features vary smoothly as the mask goes to zero.
NORM_SMOOTHING = 0.3
MIN_NOVELTY = 0.05


class ProcessInputs(NamedTuple):
    """Answers to one item. Each tensor has one row per answer."""

    features: Tensor
    """In the order of `FEATURE_NAMES`."""
    implied_fractions: Tensor
    """Shape (n_answers, 2): what the rubric's criteria earn, or NaN, and the weight of that."""
    embeddings: Tensor
    stems: Tensor
    recalls: Tensor
    """How well each word of the references is matched, scaled by the word's importance."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class ClassStatistics(NamedTuple):
    """What the marked and unmarked answers to one item have in common."""

    answer_hashes: Sequence[str]
    embedding_sum: Tensor
    stem_counts: Tensor
    answer_count: int

    @classmethod
    def fit(cls, texts: Sequence[EmbeddedText], hashes: Sequence[str], size: int) -> Self:
        """`size` is that of an embedding, which an empty class cannot show."""
        return cls(
            sorted(set(hashes)),
            sum((text.embedding for text in texts), torch.zeros(size)),
            sum((text.stem_indicators for text in texts), torch.zeros(STEM_BUCKET_COUNT)),
            len(texts),
        )


class ItemFeatureExtractor:
    def __init__(self, texts: ItemTexts, statistics: ClassStatistics) -> None:
        self.statistics, self._texts = statistics, texts
        self._class_hashes = frozenset(statistics.answer_hashes)
        self._is_new_stem = 1 - texts.question.stem_indicators
        self._stem_weights = (
            (statistics.answer_count + 2) / (statistics.stem_counts + 1)
        ).log() + 1
        # A reference's word matters as far as the question does not already give it.
        self._importances = []
        for reference in texts.references:
            overlap = F.pad(reference.vectors @ texts.question.vectors.T, (0, 1)).amax(1)
            importance = reference.weights * (1 - overlap).clamp(min=MIN_NOVELTY)
            self._importances.append(importance / importance.sum())

    def extract_inputs(self, reading: AnswerReading, masks: Tensor | None = None) -> ProcessInputs:
        """Return a row for each mask. `masks` has shape (n_masks, n_words); 1 keeps a word."""
        text = reading.text
        masks = torch.ones(1, len(text.words)) if masks is None else masks
        embeddings = _normalize_smoothly((masks * text.weights) @ text.vectors)
        stems = masks.new_zeros(len(masks), STEM_BUCKET_COUNT + 1)
        stems = stems.scatter_reduce(1, text.stem_buckets.expand_as(masks), masks, "amax")[:, :-1]
        features = {
            "length": masks.sum(1).log1p(),
            "non_attempt": reading.is_non_attempt * _compute_retention(masks, text.weights)[:, 0],
            **self._compare_with_class(reading, embeddings, stems),
        }
        if self._texts.question.words:
            features["question_similarity"] = embeddings @ self._texts.question.embedding
        similarities = [(r.vectors @ text.vectors.T).clamp(min=0) for r in self._texts.references]
        recalls = [F.pad(masks[:, None] * s, (0, 1)).amax(2) for s in similarities]
        if (index := reading.reference_index) is not None:
            features |= self._compare_with_reference(index, embeddings, stems, features["length"])
            features["reference_recall"] = recalls[index] @ self._importances[index]
        if reading.entailment_logits is not None and index is not None:
            # The NLI model is not run again, so its verdict fades with the words that it rests on.
            relevance = self._importances[index] @ similarities[index] ** 4 + 1e-4
            logits = reading.entailment_logits * _compute_retention(masks, relevance)
            features["entailment"], features["contradiction"] = logits.T
        missing = torch.full((len(masks),), math.nan)
        implied = missing[:, None]
        if reading.implied_shares is not None:
            implied = (masks @ reading.implied_shares).clamp(0, 1)[:, None]
        scaled_recalls = [
            recall * (importance / len(recalls)).sqrt()
            for recall, importance in zip(recalls, self._importances, strict=True)
        ]
        return ProcessInputs(
            torch.stack([features.get(name, missing) for name in FEATURE_NAMES], dim=1),
            F.pad(implied, (0, 1), value=self._texts.criteria_weight),
            embeddings,
            _normalize_smoothly(stems * self._stem_weights),
            torch.cat([masks[:, :0], *scaled_recalls], dim=1),
        )

    def _compare_with_class(
        self, reading: AnswerReading, embeddings: Tensor, stems: Tensor
    ) -> dict[str, Tensor]:
        _, embedding_sum, stem_counts, count = self.statistics
        # An answer is no evidence for itself.
        if reading.answer_hash in self._class_hashes:
            embedding_sum = embedding_sum - reading.text.embedding
            stem_counts, count = (
                (stem_counts - reading.text.stem_indicators).clamp(min=0),
                count - 1,
            )
        if count < MIN_CLASSMATE_COUNT:
            return {}
        popularity = stem_counts.square() * self._is_new_stem
        return {
            "class_similarity": embeddings @ F.normalize(embedding_sum, dim=0),
            "class_coverage": stems @ popularity / popularity.sum().clamp(min=1),
        }

    def _compare_with_reference(
        self, index: int, embeddings: Tensor, stems: Tensor, log_length: Tensor
    ) -> dict[str, Tensor]:
        reference, question = self._texts.references[index], self._texts.question.embedding

        def remove_question(vectors: Tensor) -> Tensor:
            return vectors - (vectors @ question)[..., None] * question

        new_stems = reference.stem_indicators * self._is_new_stem
        expected_stems = new_stems if new_stems.any() else reference.stem_indicators
        return {
            "reference_similarity": _normalize_smoothly(remove_question(embeddings))
            @ F.normalize(remove_question(reference.embedding), dim=0),
            "reference_stem_recall": stems @ expected_stems / expected_stems.sum().clamp(min=1),
            "reference_length_ratio": (log_length - math.log1p(len(reference.words))).clamp(max=0),
        }


def _normalize_smoothly(vectors: Tensor) -> Tensor:
    return vectors / (vectors.square().sum(-1, keepdim=True) + NORM_SMOOTHING**2).sqrt()


def _compute_retention(masks: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted fraction of the words that each mask keeps, of shape (n_masks, 1)."""
    return (masks @ weights / weights.sum().clamp(min=1e-9))[:, None]
