"""Word frequencies of an item's answers and of general English."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from math import log

from rubricate.platform.rubric import Rubric
from rubricate.platform.text.word_frequencies import load_word_counts
from rubricate.platform.text.words import split_words

# Added to the document frequency of each word in the rubric.
RUBRIC_PSEUDOCOUNT = 3
MIN_ENGLISH_FRACTION = 0.8
# Additive smoothing, since the dictionary lacks numbers and most technical terms.
SMOOTHING_COUNT = 200


@cache
def _get_background_total() -> int:
    return sum(load_word_counts().values())


def is_in_dictionary(word: str) -> bool:
    return word in load_word_counts()


def compute_background_log_probability(word: str) -> float:
    """Return the smoothed unigram log probability of a normalized word in general English."""
    return log((load_word_counts().get(word, 0) + SMOOTHING_COUNT) / _get_background_total())


def count_document_frequencies(texts: Sequence[str], rubric: Rubric) -> dict[str, int]:
    """Count the texts that contain each normalized word, with a pseudocount for rubric words.

    Returns:
        The document frequencies above 1, in descending order.
    """
    frequencies: Counter[str] = Counter()
    for text in texts:
        frequencies.update({word.normalized for word in split_words(text)})
    frequencies.update(dict.fromkeys(extract_rubric_words(rubric), RUBRIC_PSEUDOCOUNT))
    entries = [(word, count) for word, count in frequencies.items() if count > 1]
    return dict(sorted(entries, key=lambda entry: (-entry[1], entry[0])))


def extract_rubric_words(rubric: Rubric) -> set[str]:
    """Return the normalized words of the question, references, criteria and misconceptions."""
    texts = [rubric.question, *rubric.references]
    for concepts in (rubric.criteria, rubric.misconceptions):
        for concept in concepts:
            texts += [concept.description, *concept.examples]
    return {word.normalized for text in texts for word in split_words(text)}


def is_english(document_frequencies: Mapping[str, int]) -> bool:
    alphabetic = {word: count for word, count in document_frequencies.items() if word.isalpha()}
    dictionary_count = sum(count for word, count in alphabetic.items() if is_in_dictionary(word))
    return dictionary_count > MIN_ENGLISH_FRACTION * sum(alphabetic.values())
