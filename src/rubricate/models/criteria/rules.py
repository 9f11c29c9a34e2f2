"""Lexical rules for what similarity misses: denials, keyword lists and copies of the question.

Clauses, variants and the question are sequences of normalized words.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rubricate.models.criteria.ngrams import extract_word_ngrams
from rubricate.platform.text.stemming import extract_content_stems, stem_word
from rubricate.platform.text.words import FUNCTION_WORDS, is_negation

COPY_NGRAM_SIZE = 4
MIN_COPY_OVERLAP = 0.85
MIN_LONG_LIST_WORDS = 5
MIN_RESTATEMENT_OVERLAP = 0.65

_COPULAS = {"is", "it's", "its", "was", "be", "that's"}
_REJECTION_WORDS = {"false", "wrong", "untrue", "incorrect", "myth"}
_AFFIRMATION_WORDS = {"true", "correct", "right", "case", "think", "believe", "agree", "mean"}
_FILLER_WORDS = {"even", "actually", "always", "ever", "any", "necessarily", "get", "go"}
# A negated reporting verb, as in "they didn't say how much", notes an omission and is no denial.
_REPORTING_STEMS = frozenset(
    extract_content_stems("""
    say said tell told mention include specify know state list explain give gave given provide
    describe show clear sure enough specific identify
    """)
)
_NEGATED_MODAL = re.compile(r"(should|must|need) ?n[o']?t|(n[o']?t|never) have to")
_NEGATION_SCOPE_BOUNDARIES = {
    "but", "because", "so", "since", "while", "whereas", "however", "instead",
}  # fmt: skip


class VetoRules:
    """Detects spans that resemble a concept's variant without stating it."""

    def __init__(self, variants: Sequence[Sequence[str]], question: Sequence[str]) -> None:
        variant_stems = [_stem_content_words(words) for words in variants]
        self._stems = [set(stems) for stems in variant_stems]
        self._bigrams = [set(pairwise(stems)) for stems in variant_stems]
        self._negated_stems = [_find_negated_stems(words) for words in variants]
        self._is_negative = np.array(
            [_is_rejection(words) or any(map(is_negation, words)) for words in variants], bool
        )
        self._is_sentence = np.array(
            [
                2 < len(stems) < len(words)
                for stems, words in zip(variant_stems, variants, strict=True)
            ],
            bool,
        )
        self._question_ngrams = set(extract_word_ngrams(question, COPY_NGRAM_SIZE))
        self._question_bigrams = _extract_prefix_bigrams(question)
        self._is_novel = np.array([not self._restates_question(words) for words in variants], bool)
        # If the question lists choices, the correct answer is itself a copy of the question.
        self._rejects_copies = np.array(
            [not self._copies_question(words) for words in variants], bool
        )

    def detect_vetoes(
        self,
        clauses: Sequence[Sequence[str]],
        sentence_indices: Sequence[int],
        windows: Sequence[slice],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply the rules to every span of one answer.

        Args:
            clauses: The words of each clause.
            sentence_indices: The sentence of each clause.
            windows: Each span, as a slice of `clauses`.

        Returns:
            Two masks of shape (n_spans, n_variants): the span denies the variant, and the span
            cannot match the variant for any reason, including a denial.
        """
        sentences: dict[int, list[str]] = defaultdict(list)
        for words, sentence_index in zip(clauses, sentence_indices, strict=True):
            sentences[sentence_index].extend(words)
        clause_denials: list[np.ndarray] = []
        clause_vetoes = []
        for index, words in enumerate(clauses):
            denials = self._detect_denials(words)
            # The scope of a negation can span clauses, as in "it is not true that A and B".
            continues_sentence = (
                index > 0 and sentence_indices[index - 1] == sentence_indices[index]
            )
            if continues_sentence and words[0] not in _NEGATION_SCOPE_BOUNDARIES:
                is_in_scope = _is_rejection(clauses[index - 1]) or words[0] in ("or", "nor")
                denials |= clause_denials[-1] & is_in_scope
            clause_denials.append(denials)
            sentence = sentences[sentence_indices[index]]
            clause_vetoes.append(
                self._detect_keyword_list(sentence)
                | (self._rejects_copies & self._copies_question(sentence))
            )
        span_denials = np.array([np.any(clause_denials[window], axis=0) for window in windows])
        span_vetoes = [np.all(clause_vetoes[window], axis=0) for window in windows]
        for vetoes, window in zip(span_vetoes, windows, strict=True):
            span_words = [word for words in clauses[window] for word in words]
            vetoes |= self._is_sentence & (len(set(_stem_content_words(span_words))) < 2)
        return span_denials, np.array(span_vetoes) | span_denials

    def detect_unmatched_negations(self, clauses: Sequence[Sequence[str]]) -> np.ndarray:
        """Return a mask (n_clauses, n_variants): the clause has a negation, the variant none."""
        has_negation = [
            bool(_find_denied_stems(words)) and "without" not in words for words in clauses
        ]
        return np.outer(has_negation, ~self._is_negative)

    def detect_restatements(self, clauses: Sequence[Sequence[str]]) -> np.ndarray:
        """Return a mask (n_clauses, n_variants): only the clause restates the question."""
        return np.outer([self._restates_question(words) for words in clauses], self._is_novel)

    def _restates_question(self, words: Sequence[str]) -> bool:
        bigrams = _extract_prefix_bigrams(words)
        overlap = len(bigrams & self._question_bigrams)
        return overlap >= max(2, MIN_RESTATEMENT_OVERLAP * len(bigrams))

    def _copies_question(self, words: Sequence[str]) -> bool:
        ngrams = extract_word_ngrams(words, COPY_NGRAM_SIZE)
        overlap = sum(ngram in self._question_ngrams for ngram in ngrams)
        return len(ngrams) > 2 and overlap >= MIN_COPY_OVERLAP * len(ngrams)

    def _detect_denials(self, words: Sequence[str]) -> np.ndarray:
        """Return a mask (n_variants,) of the variants that a clause contradicts."""
        clause_stems = set(_stem_content_words(words))
        if _is_rejection(words):
            return ~self._is_negative & [bool(clause_stems & stems) for stems in self._stems]
        if _find_negated_stems(words):
            denied_stems = _find_denied_stems(words)
            return ~self._is_negative & [bool(denied_stems & stems) for stems in self._stems]
        # The variant negates a predicate, and the clause asserts it of the same subject.
        return np.array(
            [
                bool(clause_stems & negated_stems)
                and len(clause_stems & stems) >= 0.75 * len(stems)
                for negated_stems, stems in zip(self._negated_stems, self._stems, strict=True)
            ],
            bool,
        ) & (not any(map(is_negation, words)))

    def _detect_keyword_list(self, words: Sequence[str]) -> np.ndarray:
        """Return a mask (n_variants,): only content words, and not in the variant's order."""
        stems = _stem_content_words(words)
        if len(stems) < len(words) or not all(map(str.isalpha, words)):
            return np.zeros(len(self._stems), bool)
        sentence_bigrams = set(pairwise(stems))
        overlaps = np.array([len(sentence_bigrams & bigrams) for bigrams in self._bigrams])
        min_overlap = 1 if len(stems) < MIN_LONG_LIST_WORDS else len(stems) // 2
        return self._is_sentence & (overlaps < min_overlap)


def _stem_content_words(words: Sequence[str]) -> list[str]:
    return [
        stem_word(word) for word in words if word not in FUNCTION_WORDS and not is_negation(word)
    ]


def _find_negated_stems(words: Sequence[str]) -> set[str]:
    """Return the stem that each negation applies to: "grow" in "did not grow"."""
    stems = set()
    for index, word in enumerate(words):
        if is_negation(word) and tuple(words[index + 1 : index + 2]) not in (("only",), ("just",)):
            scope = [other for other in words[index + 1 : index + 5] if other not in _FILLER_WORDS]
            stems.update(_stem_content_words(scope)[:1])
    return stems


def _find_denied_stems(words: Sequence[str]) -> set[str]:
    """Return the negated stems. Reporting verbs count only with a modal: "should not say"."""
    stems = _find_negated_stems(words)
    return stems if _NEGATED_MODAL.search(" ".join(words)) else stems - _REPORTING_STEMS


def _is_rejection(words: Sequence[str]) -> bool:
    """Detect "it is not true that ...", "I don't think ..." and "... is wrong"."""
    has_rejection_word = any(
        word in _REJECTION_WORDS and previous in _COPULAS for previous, word in pairwise(words)
    )
    return has_rejection_word or bool(
        _find_negated_stems(words) & set(map(stem_word, _AFFIRMATION_WORDS))
    )


def _extract_prefix_bigrams(words: Sequence[str]) -> set[tuple[str, str]]:
    """Return bigrams of content stems, truncated so that "leaves" matches "leaving"."""
    return set(pairwise(stem[:4] for stem in _stem_content_words(words)))
