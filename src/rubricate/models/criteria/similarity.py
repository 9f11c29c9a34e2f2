"""Scoring the similarity of each span of an answer to each variant of each concept."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, permutations

import numpy as np

from rubricate.models.criteria.concepts import RubricConcept
from rubricate.models.criteria.embedders import CharNgramEmbedder, ClauseEmbedding, SentenceEmbedder
from rubricate.models.criteria.rules import VetoRules
from rubricate.models.criteria.spelling import RubricSpellingCorrector
from rubricate.models.criteria.weights import (
    CHAR_NGRAM_INTERCEPT,
    SIMILARITY_COEFS,
    SIMILARITY_INTERCEPT,
)
from rubricate.models.vectors import l2_normalize
from rubricate.platform.text.clauses import Clause, get_quote_span, split_clauses
from rubricate.platform.text.stemming import convert_number_word, extract_content_stems, stem_word
from rubricate.platform.text.words import FUNCTION_WORDS, split_words

MAX_SPAN_CLAUSES = 5
MAX_SPAN_WORDS = 45
MAX_QUESTION_WORDS = 120
MIN_CONFUSABLE_OVERLAP = 0.6
MIN_CONFUSABLE_SIMILARITY = 1.0
QUESTION_WORD_WEIGHT = 0.4
FUNCTION_WORD_WEIGHT = 0.05
MIN_KEYWORD_WEIGHT_RATIO = 0.75
STEM_MATCH_SIMILARITY = 0.85


@dataclass(frozen=True)
class SpanScores:
    """The scores of one answer's spans. A span is a window of consecutive clauses."""

    spans: list[tuple[int, int]]
    """Character offsets in the answer."""
    corrected_texts: list[str]
    """Each span's text, with misspellings of the rubric's words corrected."""
    embeddings: np.ndarray
    """Shape (n_spans, embedding_size), L2-normalized."""
    logits: np.ndarray
    """Shape (n_spans, n_variants): the logit of a match, from similarity alone."""
    denied: np.ndarray
    """Shape (n_spans, n_variants): the span contradicts the variant."""
    negated: np.ndarray
    """Shape (n_spans, n_variants): the span has a negation, and the variant has none."""
    vetoed: np.ndarray
    """Shape (n_spans, n_variants): a veto rule applies, or the span states a confusable concept."""
    relevance: float
    """The maximum cosine similarity of a span to the question or to a variant."""


class SpanScorer:
    """A linear model over the similarity features of (span, variant) pairs; see `weights`.

    Attributes:
        variant_to_concept: The concept index of each variant.
        hypotheses: Each variant as a full sentence, for the entailment model.
    """

    def __init__(
        self,
        concepts: Sequence[RubricConcept],
        question: str,
        embedder: SentenceEmbedder | CharNgramEmbedder,
    ) -> None:
        self._embedder = embedder
        self._intercept = (
            CHAR_NGRAM_INTERCEPT
            if isinstance(embedder, CharNgramEmbedder)
            else SIMILARITY_INTERCEPT
        )
        # Restores the prefix of a variant that has had it removed.
        self.hypotheses = [
            max((text for text in concept.variants if text.endswith(variant)), key=len)
            for concept in concepts
            for variant in concept.variants
        ]
        self.variant_to_concept = np.array(
            [index for index, concept in enumerate(concepts) for _ in concept.variants], int
        )
        variant_words = [
            [word.normalized for word in split_words(variant)]
            for concept in concepts
            for variant in concept.variants
        ]
        question_words = [word.normalized for word in split_words(question)]
        self._veto_rules = VetoRules(variant_words, question_words)
        self._corrector = RubricSpellingCorrector(
            chain(*variant_words, question_words), embedder.is_known_word
        )

        *variant_embeddings, question_embedding = embedder.embed_clauses(
            [*variant_words, question_words[-MAX_QUESTION_WORDS:] or ["?"]]
        )
        self._question_embedding = l2_normalize(question_embedding.total) * bool(question_words)
        self._variant_embeddings = np.array(
            [l2_normalize(embedding.total) for embedding in variant_embeddings]
        )

        # The word axis of the arrays below concatenates the words of all variants.
        all_words = list(chain(*variant_words))
        self._word_embeddings = np.concatenate(
            [embedding.words for embedding in variant_embeddings]
        )
        self._stems = _stem_words(all_words)
        # One-hot, of shape (n_words, n_variants).
        self._word_to_variant = np.repeat(
            np.eye(len(variant_words)), [len(words) for words in variant_words], axis=0
        )
        self._variant_offsets = self._word_to_variant.argmax(axis=0)
        weights = (
            self._word_to_variant
            * self._compute_word_weights(concepts, variant_words, question_words)[:, None]
        )
        self._is_keyword = (weights >= MIN_KEYWORD_WEIGHT_RATIO * weights.max(axis=0)).any(axis=1)
        self._word_weights = weights / weights.sum(axis=0)
        is_number = np.array([word[-1].isdigit() for word in all_words], bool)
        number_mask = is_number[:, None] * self._word_to_variant
        self._number_weights = number_mask / number_mask.sum(axis=0).clip(1)

        # Reference sentences may overlap or be alternatives, so they do not compete for a span.
        competes = np.array(
            [concepts[index].kind != "reference" for index in self.variant_to_concept], bool
        )
        is_other_concept = self.variant_to_concept[:, None] != self.variant_to_concept
        self._competitor_mask = is_other_concept & competes & competes[:, None]
        self._confusable_pairs = _find_confusable_pairs(concepts)

    def score_spans(self, texts: Sequence[str]) -> list[SpanScores]:
        """Score the spans of each text, embedding each distinct clause once."""
        clauses_by_text = [split_clauses(text) for text in texts]
        clause_words_by_text = [
            [
                tuple(self._corrector.correct_word(word.normalized) for word in clause.words)
                for clause in clauses
            ]
            for clauses in clauses_by_text
        ]
        unique_clauses = list(dict.fromkeys(chain.from_iterable(clause_words_by_text)))
        embeddings = dict(
            zip(unique_clauses, self._embedder.embed_clauses(unique_clauses), strict=True)
        )
        return [
            self._score_text(
                text, clauses, clause_words, [embeddings[words] for words in clause_words]
            )
            for text, clauses, clause_words in zip(
                texts, clauses_by_text, clause_words_by_text, strict=True
            )
        ]

    def _compute_word_weights(
        self,
        concepts: Sequence[RubricConcept],
        variant_words: list[list[str]],
        question_words: list[str],
    ) -> np.ndarray:
        """Down-weight function words, the question's words, and words in several concepts."""
        concept_stems = {
            (concept_index, stem_word(word))
            for concept_index, words in zip(self.variant_to_concept, variant_words, strict=True)
            for word in words
            if concepts[concept_index].kind != "reference"
        }
        concept_counts = Counter(stem for _, stem in concept_stems)
        question_stems = set(map(stem_word, question_words))
        return np.array(
            [
                _get_content_weight(word)
                * (QUESTION_WORD_WEIGHT if stem_word(word) in question_stems else 1)
                / max(1, concept_counts[stem_word(word)])
                for word in chain(*variant_words)
            ]
        )

    def _score_text(
        self,
        text: str,
        clauses: list[Clause],
        clause_words: list[tuple[str, ...]],
        clause_embeddings: list[ClauseEmbedding],
    ) -> SpanScores:
        windows = _enumerate_windows(clauses)
        shape = (len(windows), len(self.variant_to_concept))
        if not windows:
            empty_mask = np.zeros(shape, bool)
            return SpanScores(
                spans=[],
                corrected_texts=[],
                embeddings=np.zeros((0, len(self._question_embedding)), np.float32),
                logits=np.zeros(shape),
                denied=empty_mask,
                negated=empty_mask,
                vetoed=empty_mask,
                relevance=0.0,
            )

        embeddings = l2_normalize(
            _pool_windows([embedding.total for embedding in clause_embeddings], windows, np.add)
        )
        features = self._compute_features(clause_words, clause_embeddings, windows, embeddings)
        logits = np.full(shape, self._intercept)
        for name, values in features.items():
            logits += SIMILARITY_COEFS[name] * values

        denied, vetoed = self._veto_rules.detect_vetoes(
            clause_words, [clause.sentence_index for clause in clauses], windows
        )
        similarity = features["embedding_similarity"]
        clause_rows = [row for row, window in enumerate(windows) if window.stop - window.start == 1]
        confused = self._detect_confusions(
            (similarity + features["semantic_recall"])[clause_rows], clause_words
        )
        vetoed |= _pool_windows(confused, windows, np.maximum)

        span_words = [
            [word for clause in clauses[window] for word in clause.words] for window in windows
        ]
        spans = [get_quote_span(text, words) for words in span_words]
        return SpanScores(
            spans=spans,
            corrected_texts=[
                self._corrector.correct_span(text, span, words)
                for span, words in zip(spans, span_words, strict=True)
            ],
            embeddings=embeddings.astype(np.float32),
            logits=logits.astype(np.float32),
            denied=denied,
            negated=features["unmatched_negation"],
            vetoed=vetoed,
            relevance=float(
                max(similarity.max(initial=0), (embeddings @ self._question_embedding).max())
            ),
        )

    def _compute_features(
        self,
        clause_words: list[tuple[str, ...]],
        clause_embeddings: list[ClauseEmbedding],
        windows: list[slice],
        span_embeddings: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """Return the features in `SIMILARITY_COEFS`, broadcastable to (n_spans, n_variants)."""
        clause_similarities, clause_stem_matches, precision_sums, clause_lengths = [], [], [], []
        for words, embedding in zip(clause_words, clause_embeddings, strict=True):
            # Both have shape (n_clause_words, n_words).
            is_same_stem = _stem_words(words)[:, None] == self._stems
            pairwise_similarity = np.maximum(
                embedding.words @ self._word_embeddings.T, STEM_MATCH_SIMILARITY * is_same_stem
            ).clip(0)
            content_weights = np.array([_get_content_weight(word) for word in words])
            clause_similarities.append(pairwise_similarity.max(axis=0))
            clause_stem_matches.append(is_same_stem.any(axis=0))
            precision_sums.append(
                content_weights
                @ np.maximum.reduceat(pairwise_similarity, self._variant_offsets, axis=1)
            )
            clause_lengths.append(np.array([content_weights.sum()]))
        word_similarities = _pool_windows(clause_similarities, windows, np.maximum)
        stem_matches = _pool_windows(clause_stem_matches, windows, np.maximum)
        span_lengths = _pool_windows(clause_lengths, windows, np.add)
        similarity = span_embeddings @ self._variant_embeddings.T
        recall = word_similarities @ self._word_weights
        is_restated = self._veto_rules.detect_restatements(clause_words) @ self._word_to_variant.T
        novel_similarities = np.where(is_restated, 0, clause_similarities)
        novel_recall = _pool_windows(novel_similarities, windows, np.maximum) @ self._word_weights
        negations = self._veto_rules.detect_unmatched_negations(clause_words)
        return {
            "embedding_similarity": similarity,
            "residual_similarity": (
                self._project_out_question(span_embeddings)
                @ self._project_out_question(self._variant_embeddings).T
            ),
            "semantic_recall": recall,
            "stem_recall": stem_matches @ self._word_weights,
            "min_keyword_similarity": np.minimum.reduceat(
                np.where(self._is_keyword, word_similarities, 1), self._variant_offsets, axis=1
            ),
            "semantic_precision": _pool_windows(precision_sums, windows, np.add) / span_lengths,
            "embedding_similarity_deficit": self._compute_deficit(similarity),
            "semantic_recall_deficit": self._compute_deficit(recall),
            "question_recall": recall - novel_recall,
            "missing_number_fraction": ~stem_matches @ self._number_weights,
            "unmatched_negation": _pool_windows(negations, windows, np.maximum),
            "log_span_length": np.log1p(span_lengths),
        }

    def _detect_confusions(
        self, similarity: np.ndarray, clause_words: list[tuple[str, ...]]
    ) -> np.ndarray:
        """Return a mask (n_clauses, n_variants) of clauses that fit a confusable criterion better.

        For example, "how much vinegar" must not also match "what type of vinegar".
        """
        is_confused = np.zeros(similarity.shape, bool)
        for row, words in enumerate(clause_words):
            stems = set(map(stem_word, words))
            for index, other_index, distinctive_stems in self._confusable_pairs:
                columns = self.variant_to_concept == index
                other_similarity = similarity[row, self.variant_to_concept == other_index].max()
                threshold = max(similarity[row, columns].max(), MIN_CONFUSABLE_SIMILARITY)
                if other_similarity > threshold and not distinctive_stems <= stems:
                    is_confused[row, columns] = True
        return is_confused

    def _project_out_question(self, embeddings: np.ndarray) -> np.ndarray:
        question = self._question_embedding
        residuals = embeddings - np.outer(embeddings @ question, question)
        return residuals / np.linalg.norm(residuals, axis=1, keepdims=True).clip(0.1)

    def _compute_deficit(self, similarity: np.ndarray) -> np.ndarray:
        """Return how far each similarity is below the span's best with a competing variant."""
        competing = np.where(self._competitor_mask, similarity[:, None, :], 0)
        deficit = competing.max(axis=-1, initial=0) - similarity
        return deficit.clip(0) * self._competitor_mask.any(axis=1)


def _stem_words(words: Sequence[str]) -> np.ndarray:
    return np.array([stem_word(convert_number_word(word)) for word in words], str)


def _get_content_weight(word: str) -> float:
    return FUNCTION_WORD_WEIGHT if word in FUNCTION_WORDS else 1


def _find_confusable_pairs(concepts: Sequence[RubricConcept]) -> list[tuple[int, int, set[str]]]:
    """Find ordered pairs of criteria whose descriptions share most of their stems.

    Returns:
        For each pair, the two concept indices and the stems that only the first criterion has.
    """
    stems_by_index = {
        index: set(extract_content_stems(concept.variants[0]))
        for index, concept in enumerate(concepts)
        if concept.kind == "criterion"
    }
    return [
        (index, other_index, stems - other_stems)
        for (index, stems), (other_index, other_stems) in permutations(stems_by_index.items(), 2)
        if stems and len(stems & other_stems) >= MIN_CONFUSABLE_OVERLAP * len(stems)
    ]


def _enumerate_windows(clauses: Sequence[Clause]) -> list[slice]:
    """Return every slice of `clauses` that is short enough to be a span."""
    return [
        slice(start, stop)
        for start in range(len(clauses))
        for stop in range(start + 1, min(start + MAX_SPAN_CLAUSES, len(clauses)) + 1)
        if sum(len(clause.words) for clause in clauses[start:stop]) <= MAX_SPAN_WORDS
    ]


def _pool_windows(
    clause_values: Sequence[np.ndarray] | np.ndarray, windows: Sequence[slice], reducer: np.ufunc
) -> np.ndarray:
    """Reduce shape (n_clauses, ...) over each window, to shape (n_spans, ...)."""
    stacked = np.ascontiguousarray(clause_values)
    return np.array([reducer.reduce(stacked[window]) for window in windows])
