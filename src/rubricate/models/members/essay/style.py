"""Essay style features: vocabulary, sentence variety, conventions, cohesion and readability."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from rubricate.platform.text.paragraphs import Sentence, split_paragraph_sentences
from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.word_frequencies import load_word_ranks
from rubricate.platform.text.words import FUNCTION_WORDS, Word

# Thresholds on the frequency rank of a word in general English.
MIN_UNCOMMON_WORD_RANK = 2000
MIN_RARE_WORD_RANK = 8000
MIN_LONG_WORD_LENGTH = 7
LEXICAL_DIVERSITY_WINDOW = 50
MAX_SHORT_SENTENCE_LENGTH, MIN_LONG_SENTENCE_LENGTH = 8, 35

_TRANSITIONS = """
    however therefore moreover furthermore consequently nevertheless meanwhile finally lastly first
    firstly second secondly third thirdly next additionally instead thus hence overall similarly
    likewise besides example instance conclusion addition eventually afterwards otherwise
"""
_SUBORDINATORS = "although though because unless whereas while since until if when whether which"
TRANSITIONS = frozenset(_TRANSITIONS.split())
SUBORDINATORS = frozenset(_SUBORDINATORS.split())


def compute_style_features(text: str) -> dict[str, dict[str, float]]:
    """Return feature values by area and name. The keys and their order do not depend on `text`."""
    sentences = split_paragraph_sentences(text)
    words = [
        word for sentence in sentences for word in sentence.words if word.normalized[0].isalpha()
    ]
    tokens = [word.normalized for word in words]
    return {
        "vocabulary": _compute_vocabulary_features(tokens)
        | _compute_readability_features(tokens, len(sentences)),
        "sentences": _compute_sentence_features(sentences, tokens),
        "conventions": _compute_convention_features(text, sentences, words),
        "organisation": _compute_cohesion_features(sentences, tokens),
    }


def find_misspelled_words(text: str, words: Sequence[Word]) -> list[Word]:
    """Return the out-of-dictionary words, except capitalized ones, which may be proper nouns."""
    return [
        word
        for word in words
        if word.normalized not in load_word_ranks()
        and word.normalized.removesuffix("'s") not in load_word_ranks()
        and word.normalized.isascii()
        and len(word.normalized) > 2
        and text[word.start].islower()
    ]


def _compute_convention_features(
    text: str, sentences: Sequence[Sentence], words: Sequence[Word]
) -> dict[str, float]:
    misspelled, word_count = find_misspelled_words(text, words), max(len(words), 1)
    return {
        "misspelt words in 100": 100 * len(misspelled) / word_count,
        "different misspelt words": len({word.normalized for word in misspelled}),
        "share of sentences that start in lower case": _compute_mean(
            [text[sentence.start].islower() for sentence in sentences]
        ),
        "count of commas": text.count(","),
        "commas in 100 words": 100 * text.count(",") / word_count,
        "kinds of punctuation": len(set(text) & set(',.;:!?"“(—-')),
    }


def _compute_vocabulary_features(tokens: Sequence[str]) -> dict[str, float]:
    word_ranks = load_word_ranks()
    valid_types = {token for token in tokens if token in word_ranks}
    ranks = np.array([word_ranks[token] for token in valid_types])
    window_starts = range(
        0, max(len(tokens) - LEXICAL_DIVERSITY_WINDOW, 0) + 1, LEXICAL_DIVERSITY_WINDOW // 5
    )
    return {
        "different words that are spelt right": len(valid_types),
        "different words over the root of the length": len(valid_types)
        / max(len(tokens), 1) ** 0.5,
        f"different words in each {LEXICAL_DIVERSITY_WINDOW}": _compute_mean(
            [len(set(tokens[start : start + LEXICAL_DIVERSITY_WINDOW])) for start in window_starts]
        ),
        "different long words": sum(len(token) >= MIN_LONG_WORD_LENGTH for token in valid_types),
        "different less common words": int((ranks >= MIN_UNCOMMON_WORD_RANK).sum()),
        "different rare words": int((ranks >= MIN_RARE_WORD_RANK).sum()),
        "rarity of its words": _compute_mean(np.log10(ranks + 1).tolist()),
        "share of small words": _compute_mean([token in FUNCTION_WORDS for token in tokens]),
    }


def _compute_sentence_features(
    sentences: Sequence[Sentence], tokens: Sequence[str]
) -> dict[str, float]:
    lengths = [len(sentence.words) for sentence in sentences]
    first_words = {sentence.words[0].normalized for sentence in sentences}
    return {
        "count of sentences": len(sentences),
        "words in a sentence": _compute_mean(lengths),
        "spread of sentence lengths": float(np.std(lengths or [0])),
        "share of short sentences": _compute_mean(
            [length <= MAX_SHORT_SENTENCE_LENGTH for length in lengths]
        ),
        "share of very long sentences": _compute_mean(
            [length >= MIN_LONG_SENTENCE_LENGTH for length in lengths]
        ),
        "different sentence openings": len(first_words),
        "share of sentence openings that differ": len(first_words) / max(len(sentences), 1),
        "subordinate clauses in 100 words": 100
        * _compute_mean([token in SUBORDINATORS for token in tokens]),
    }


def _compute_cohesion_features(
    sentences: Sequence[Sentence], tokens: Sequence[str]
) -> dict[str, float]:
    sentence_stems = [
        {
            stem_word(word.normalized)
            for word in sentence.words
            if word.normalized not in FUNCTION_WORDS
        }
        for sentence in sentences
    ]
    section_length = max(len(sentence_stems) // 5, 1)
    opening_stems = set().union(*sentence_stems[:section_length])
    closing_stems = set().union(*sentence_stems[-section_length:])
    return {
        "count of paragraphs": len({sentence.paragraph_index for sentence in sentences}),
        "different transition words": len(TRANSITIONS.intersection(tokens)),
        "transition words in 100": 100 * _compute_mean([token in TRANSITIONS for token in tokens]),
        "share of sentences that take up a word of the last": _compute_mean(
            [bool(previous & current) for previous, current in pairwise(sentence_stems)]
        ),
        "share of the opening's words that the ending has": _compute_mean(
            [stem in closing_stems for stem in opening_stems]
        ),
    }


def _compute_readability_features(tokens: Sequence[str], sentence_count: int) -> dict[str, float]:
    syllable_counts = [_count_syllables(token) for token in tokens]
    grade_level = (
        0.39 * len(tokens) / max(sentence_count, 1) + 11.8 * _compute_mean(syllable_counts) - 15.59
    )
    return {
        "letters in a word": _compute_mean([len(token) for token in tokens]),
        "share of words of three syllables or more": _compute_mean(
            [count > 2 for count in syllable_counts]
        ),
        "Flesch-Kincaid grade": grade_level,
    }


@lru_cache(maxsize=50_000)
def _count_syllables(token: str) -> int:
    """Estimate the syllable count as the number of vowel groups, excluding a silent ending."""
    return max(len(re.findall("[aeiouy]+", re.sub("(?<=[^aeiouyltd])e[sd]?$", "", token))), 1)


def _compute_mean(values: Sequence[float]) -> float:
    """Return the arithmetic mean, or 0 if `values` is empty."""
    return sum(values) / max(len(values), 1)


@cache
def get_feature_areas() -> dict[str, str]:
    """Map each style feature's name to its area."""
    return {
        name: area for area, features in compute_style_features("").items() for name in features
    }
