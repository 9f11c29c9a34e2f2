"""The trees' features: selected n-grams, then numeric features. Each has a readable name."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from rubricate.models.criteria.features import CriterionFeatureExtractor
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.members.essay.style import compute_style_features, get_feature_areas
from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.platform.answers import Answer
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.words import Word, split_words

CACHED_WORD_COUNT = 50_000

# An n-gram's key starts with its kind. The keys are stored.
WORD_NGRAM, SKIP_GRAM, CHAR_NGRAM = "w", "n", "l"
# Each kind with its words' offsets: 1 to 3 adjacent words, and pairs that are 2 to 5 words apart.
WORD_PATTERNS = (
    *((WORD_NGRAM, tuple(range(size))) for size in (1, 2, 3)),
    *((SKIP_GRAM, (0, distance)) for distance in (2, 3, 4, 5)),
)

# The order of the numeric features is stored, as the trees' column indices.
WORD_COUNT_FEATURE = "length in words"
LENGTH_FEATURES = ("length in characters", WORD_COUNT_FEATURE, "different words")
BASIC_FEATURES = (
    *LENGTH_FEATURES,
    "count of numbers",
    "share of its words that are in the question",
    "share of its word pairs that are in the question",
    "share of its words that are in a reference",
    "share of a reference's words that it has",
    "share of its word pairs that are in a reference",
    "share of a reference's word pairs that it has",
)


@lru_cache(maxsize=CACHED_WORD_COUNT)
def _get_char_ngrams(word: str) -> tuple[str, ...]:
    if not word.isalpha() or len(word) < 3:
        return ()
    padded = f" {word[:40]} "
    return tuple(
        CHAR_NGRAM + padded[start : start + size]
        for size in (3, 4, 5)
        for start in range(len(padded) - size + 1)
    )


def _get_stems(words: Sequence[Word]) -> list[str]:
    return [stem_word(word.normalized) for word in words]


def _iter_word_ngrams(stems: Sequence[str]) -> Iterator[tuple[tuple[int, ...], Iterator[str]]]:
    """Yield each pattern's word offsets, with its key at every start index in turn."""
    prefixed = {kind: [kind + stem for stem in stems] for kind in (WORD_NGRAM, SKIP_GRAM)}
    for kind, offsets in WORD_PATTERNS:
        shifted = [prefixed[kind], *(stems[offset:] for offset in offsets[1:])]
        yield offsets, map(" ".join, zip(*shifted, strict=False))


def _extract_ngram_keys(words: Sequence[Word]) -> set[str]:
    word_keys = (keys for _, keys in _iter_word_ngrams(_get_stems(words)))
    char_keys = map(_get_char_ngrams, {word.normalized for word in words})
    return set(chain(*word_keys, *char_keys))


class _StemSets(NamedTuple):
    unigrams: frozenset[str]
    bigrams: frozenset[tuple[str, str]]

    @classmethod
    def from_words(cls, words: Sequence[Word]) -> Self:
        stems = _get_stems(words)
        return cls(frozenset(stems), frozenset(pairwise(stems)))

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls.from_words(split_words(text))


def _compute_coverage[T](subject: frozenset[T], other: frozenset[T]) -> float:
    """Return the fraction of `subject` that is in `other`."""
    return len(subject & other) / len(subject) if subject else 0.0


class NumericFeatureExtractor:
    """Length, style, overlap with the parts of the item's rubric, and criterion matches."""

    def __init__(
        self,
        rubrics: Mapping[str, Rubric],
        matchers: Mapping[str, CriterionMatcher],
        *,
        provisional: bool = False,
        with_style: bool = False,
    ) -> None:
        self.item_count = len(rubrics)
        self.criterion_features = CriterionFeatureExtractor(matchers, provisional)
        self._questions = {item: _StemSets.from_text(r.question) for item, r in rubrics.items()}
        self._references = {
            item: list(map(_StemSets.from_text, rubric.references))
            for item, rubric in rubrics.items()
        }
        self._concepts = {item: _get_concept_stems(rubric) for item, rubric in rubrics.items()}
        concept_names = dict.fromkeys(name for names in self._concepts.values() for name in names)
        item_names = [f"answers item {item}" for item in rubrics] if len(rubrics) > 1 else []
        self._style_names = list(get_feature_areas()) if with_style else []
        self.names = [
            *BASIC_FEATURES,
            *self._style_names,
            *concept_names,
            *item_names,
            *self.criterion_features.names,
        ]
        self._columns = {name: column for column, name in enumerate(self.names)}

    def extract_features(
        self, answers: Sequence[Answer], preprocessed: Sequence[PreprocessedText]
    ) -> np.ndarray:
        """Return shape (n_answers, len(self.names))."""
        pairs = list(zip(answers, preprocessed, strict=True))
        matrix = np.array([self._extract_row(answer.item, text.words) for answer, text in pairs])
        if self._style_names:
            matrix[:, len(BASIC_FEATURES) : len(BASIC_FEATURES) + len(self._style_names)] = [
                [
                    value
                    for area in compute_style_features(text.uncorrected_text).values()
                    for value in area.values()
                ]
                for text in preprocessed
            ]
        if criterion_feature_count := len(self.criterion_features.names):
            # With the student's spelling, so that feedback can reuse the matchers' cache.
            uncorrected = [replace(answer, text=text.uncorrected_text) for answer, text in pairs]
            criterion_matrix = self.criterion_features.extract_features(uncorrected)
            matrix[:, -criterion_feature_count:] = criterion_matrix
        return matrix

    def _extract_row(self, item: str, words: Sequence[Word]) -> np.ndarray:
        answer, question = _StemSets.from_words(words), self._questions[item]
        references = self._references[item]
        row = np.zeros(len(self.names), dtype=np.float32)
        row[: len(BASIC_FEATURES)] = [
            sum(len(word.normalized) for word in words),
            len(words),
            len(answer.unigrams),
            sum(word.normalized[-1].isdigit() for word in words),
            _compute_coverage(answer.unigrams, question.unigrams),
            _compute_coverage(answer.bigrams, question.bigrams),
            max((_compute_coverage(answer.unigrams, r.unigrams) for r in references), default=0),
            max((_compute_coverage(r.unigrams, answer.unigrams) for r in references), default=0),
            max((_compute_coverage(answer.bigrams, r.bigrams) for r in references), default=0),
            max((_compute_coverage(r.bigrams, answer.bigrams) for r in references), default=0),
        ]
        for name, phrasings in self._concepts[item].items():
            row[self._columns[name]] = max(
                _compute_coverage(phrasing.unigrams, answer.unigrams) / 2
                + _compute_coverage(phrasing.bigrams, answer.bigrams) / 2
                for phrasing in phrasings
            )
        if self.item_count > 1:
            row[self._columns[f"answers item {item}"]] = 1
        return row


def _get_concept_stems(rubric: Rubric) -> dict[str, list[_StemSets]]:
    """Return the stems of each concept's description and examples, by feature name."""
    kinds = ("criterion", rubric.criteria), ("misconception", rubric.misconceptions)
    return {
        f"likeness to {kind} {concept.id}": [
            _StemSets.from_text(text) for text in (concept.description, *concept.examples)
        ]
        for kind, concepts in kinds
        for concept in concepts
    }


class FeatureExtractor:
    """Binary indicators of the selected n-grams, followed by the numeric features."""

    def __init__(
        self, ngram_names: Mapping[str, str], numeric_features: NumericFeatureExtractor
    ) -> None:
        """`ngram_names` maps each n-gram's key to its readable name, in column order."""
        self.ngram_names = dict(ngram_names)
        self.numeric_features = numeric_features
        columns = self.ngram_columns = {key: column for column, key in enumerate(ngram_names)}
        self.names = [*ngram_names.values(), *numeric_features.names]
        self._get_char_columns = lru_cache(CACHED_WORD_COUNT)(
            lambda word: [columns[key] for key in _get_char_ngrams(word) if key in columns]
        )

    def find_ngrams(self, words: Sequence[Word]) -> tuple[list[int], list[int]]:
        """Return parallel lists of columns and word indices: each word of each n-gram found."""
        columns: list[int] = []
        word_indices: list[int] = []
        if not self.ngram_columns:
            return columns, word_indices
        for index, word in enumerate(words):
            char_columns = self._get_char_columns(word.normalized)
            columns += char_columns
            word_indices += [index] * len(char_columns)
        for offsets, keys in _iter_word_ngrams(_get_stems(words)):
            for start, column in enumerate(map(self.ngram_columns.get, keys)):
                if column is not None:
                    columns += [column] * len(offsets)
                    word_indices += [start + offset for offset in offsets]
        return columns, word_indices

    def transform(
        self, answers: Sequence[Answer], preprocessed: Sequence[PreprocessedText]
    ) -> np.ndarray:
        """Return shape (n_answers, len(self.names))."""
        matrix = np.zeros((len(answers), len(self.names)), dtype=np.float32)
        for row, text in zip(matrix, preprocessed, strict=True):
            row[self.find_ngrams(text.words)[0]] = 1
        numeric_matrix = self.numeric_features.extract_features(answers, preprocessed)
        matrix[:, len(self.ngram_columns) :] = numeric_matrix
        return matrix


class NgramSelector:
    """Counts the training answers' n-grams once, so that each fold can select among them."""

    def __init__(
        self,
        answers: Sequence[Answer],
        preprocessed: Sequence[PreprocessedText],
        numeric_features: NumericFeatureExtractor,
        with_ngrams: bool = True,
    ) -> None:
        from scipy import sparse
        from sklearn.feature_extraction.text import CountVectorizer

        self._numeric_features = numeric_features
        self.numeric_matrix = numeric_features.extract_features(answers, preprocessed)
        self._item_indices = np.unique([answer.item for answer in answers], return_inverse=True)[1]
        word_lists = [text.words if with_ngrams else [] for text in preprocessed]
        word_counts = Counter(word.normalized for words in word_lists for word in words)
        self._spellings = {stem_word(word): word for word, _ in reversed(word_counts.most_common())}
        # The bare prefix is added to every answer, so that the vocabulary is never empty.
        vectorizer = CountVectorizer(
            analyzer=lambda words: {WORD_NGRAM, *_extract_ngram_keys(words)},
            min_df=2,
            dtype=np.float32,
        )
        self._indicators = sparse.csr_array(vectorizer.fit_transform(word_lists))
        self._keys = vectorizer.get_feature_names_out()

    def select_features(
        self, train_indices: np.ndarray, targets: np.ndarray, max_ngram_count: int
    ) -> tuple[FeatureExtractor, np.ndarray]:
        """Select the n-grams that best explain the targets of `train_indices`, within each item.

        Returns:
            The extractor, and the feature matrix of all the answers.
        """
        indicators, items = self._indicators[train_indices], self._item_indices[train_indices]
        centered = targets[train_indices].astype(float)
        for item in np.unique(items):
            centered[items == item] -= centered[items == item].mean(axis=0)
        counts = indicators.sum(axis=0)
        variances = counts * (len(train_indices) - counts)
        scores = np.square(indicators.T @ centered).sum(axis=1) / np.maximum(variances, 1)
        min_count = 3 if len(train_indices) > 200 else 2
        eligible = np.flatnonzero((counts >= min_count) & (variances > 0))
        # Ties go to word n-grams, which sort last and are easier to read.
        selected = eligible[np.lexsort((-eligible, -scores[eligible].round(12)))[:max_ngram_count]]
        names = {key: self._describe_ngram(key) for key in self._keys[selected]}
        matrix = np.hstack([self._indicators[:, selected].toarray(), self.numeric_matrix])
        return FeatureExtractor(names, self._numeric_features), matrix

    def _describe_ngram(self, key: str) -> str:
        kind, body = key[0], key[1:]
        if kind == CHAR_NGRAM:
            before, after = ("" if edge == " " else "…" for edge in (body[0], body[-1]))
            return f'a word like "{before}{body.strip()}{after}"'
        words = [self._spellings.get(stem, stem) for stem in body.split(" ")]
        if kind == SKIP_GRAM:
            return f'"{words[0]}" shortly before "{words[1]}"'
        return f'"{" ".join(words)}"'
