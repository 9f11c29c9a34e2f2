"""Interpretable features of the answers' texts, such as length, misspelling and jargon."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rubricate.platform.answers import Answer
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.paragraphs import split_paragraph_sentences
from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.word_frequencies import load_word_ranks
from rubricate.platform.text.words import FUNCTION_WORDS, Word, split_words

# An out-of-vocabulary word with this document frequency is a domain term, not a misspelling.
MIN_DOMAIN_TERM_FREQUENCY = 0.05
MIN_JARGON_RANK = 10_000
MIN_JARGON_LENGTH = 7
MIN_ENGLISH_FRACTION = 0.6
REPETITION_WINDOW = 30


class WordRates(NamedTuple):
    """Each row's misspelling rate and jargon rate, which are valid only if `is_english`."""

    misspelling: np.ndarray
    jargon: np.ndarray
    is_english: bool


class TextFeature(NamedTuple):
    name: str
    description: str
    above_average: str
    """Completes "Their answers ..." for a high value, as `below_average` does for a low one."""
    below_average: str
    values: np.ndarray


def extract_content_words(texts: Iterable[str]) -> list[str]:
    words = (word.normalized for text in texts for word in split_words(text))
    return [word for word in words if word not in FUNCTION_WORDS]


def _collect_rubric_texts(rubric: Rubric) -> list[str]:
    texts = [rubric.question, *rubric.references]
    for level in rubric.levels:
        texts += [level.description, *level.subgrades.values()]
    for concept in rubric.concepts:
        texts += [concept.description, *concept.examples]
    return texts


@dataclass(frozen=True, eq=False)
class AnswerTexts:
    """Tokenized answers, and the vocabulary of each item's rubric."""

    answers: Sequence[Answer]
    rubrics: Mapping[str, Rubric]

    @cached_property
    def words(self) -> list[list[Word]]:
        return [split_words(answer.text) for answer in self.answers]

    @cached_property
    def log2_lengths(self) -> np.ndarray:
        """The base-2 logarithm of each answer's word count."""
        return np.log2([max(1, len(words)) for words in self.words])

    @cached_property
    def rubric_words(self) -> dict[str, set[str]]:
        return {
            item: set(extract_content_words(_collect_rubric_texts(rubric)))
            for item, rubric in self.rubrics.items()
        }

    @cached_property
    def rubric_stems(self) -> dict[str, set[str]]:
        return {
            item: {stem_word(word + suffix) for word in words for suffix in ("", "s", "ed", "ing")}
            for item, words in self.rubric_words.items()
        }

    @cached_property
    def word_rates(self) -> WordRates:
        word_ranks = load_word_ranks()
        documents = [
            [
                word.normalized
                for word in words
                if len(word.normalized) > 2 and word.normalized.isalpha()
            ]
            for words in self.words
        ]
        document_counts = Counter(word for words in documents for word in set(words))
        # A domain term may belong to one item, so the threshold follows the mean item size.
        min_count = max(3, MIN_DOMAIN_TERM_FREQUENCY * len(documents) / len(self.rubrics))
        domain_terms = {word for word, count in document_counts.items() if count >= min_count}
        misspelling_counts, jargon_counts = np.zeros((2, len(documents)))
        for row, (answer, words) in enumerate(zip(self.answers, documents, strict=True)):
            rubric_words = self.rubric_words[answer.item]
            rubric_stems = self.rubric_stems[answer.item]
            for word in words:
                if word not in word_ranks and word not in domain_terms and word not in rubric_words:
                    misspelling_counts[row] += 1
                elif len(word) >= MIN_JARGON_LENGTH and stem_word(word) not in rubric_stems:
                    jargon_counts[row] += word_ranks.get(word, MIN_JARGON_RANK) >= MIN_JARGON_RANK
        english_count = sum(count for word, count in document_counts.items() if word in word_ranks)
        is_english = english_count >= MIN_ENGLISH_FRACTION * document_counts.total()
        lengths = 2**self.log2_lengths
        return WordRates(misspelling_counts / lengths, jargon_counts / lengths, is_english)

    def compute_features(self) -> list[TextFeature]:
        """Return the features that vary among the answers. Rates are per word."""
        lengths = 2**self.log2_lengths
        sentence_counts, lower_case_counts = np.array(
            [_count_sentences(answer.text) for answer in self.answers]
        ).T
        features = [
            TextFeature("length", "length", "are longer", "are shorter", self.log2_lengths),
            TextFeature(
                "sentence_length",
                "sentence length",
                "have longer sentences",
                "have shorter sentences",
                np.log2(lengths / sentence_counts),
            ),
            TextFeature(
                "repetition",
                "repeated words",
                "repeat more words",
                "repeat fewer words",
                np.array(list(map(_count_repeated_words, self.words))) / lengths,
            ),
            TextFeature(
                "commas",
                "commas",
                "have more commas",
                "have fewer commas",
                np.array([answer.text.count(",") for answer in self.answers]) / lengths,
            ),
            TextFeature(
                "lower_case",
                "sentences that start in lower case",
                "start more sentences in lower case",
                "start fewer sentences in lower case",
                lower_case_counts / sentence_counts,
            ),
            TextFeature(
                "numbers",
                "numbers and symbols",
                "have more numbers and symbols",
                "have fewer numbers and symbols",
                np.array(
                    [
                        sum(not word.normalized[0].isalpha() for word in words)
                        for words in self.words
                    ]
                )
                / lengths,
            ),
            TextFeature(
                "rubric_words",
                "use of the rubric's words",
                "use more of the rubric's words",
                "use fewer of the rubric's words",
                self._compute_rubric_coverage(),
            ),
        ]
        misspelling_rates, jargon_rates, is_english = self.word_rates
        if is_english:
            features += [
                TextFeature(
                    "misspelling",
                    "misspelling",
                    "have more misspellings",
                    "have fewer misspellings",
                    misspelling_rates,
                ),
                TextFeature(
                    "jargon",
                    "long, rare words",
                    "have more long, rare words",
                    "have fewer long, rare words",
                    jargon_rates,
                ),
            ]
        return [feature for feature in features if np.ptp(feature.values) > 1e-9]

    def _compute_rubric_coverage(self) -> np.ndarray:
        """Return the fraction of its rubric's content words that each answer contains."""
        return np.array(
            [
                len(self.rubric_words[answer.item] & {word.normalized for word in words})
                / max(1, len(self.rubric_words[answer.item]))
                for answer, words in zip(self.answers, self.words, strict=True)
            ]
        )


def _count_sentences(text: str) -> tuple[int, int]:
    """Return the number of sentences, at least 1, and how many of them start in lower case."""
    sentences = split_paragraph_sentences(text)
    return max(1, len(sentences)), sum(text[sentence.start].islower() for sentence in sentences)


def _count_repeated_words(words: Sequence[Word]) -> int:
    """Count the words that also occur in the preceding `REPETITION_WINDOW` words."""
    tokens = [word.normalized for word in words]
    return sum(
        token in tokens[max(0, index - REPETITION_WINDOW) : index]
        for index, token in enumerate(tokens)
    )
