"""Spelling correction by edit distance to an item's vocabulary."""

from collections.abc import Mapping
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from rubricate.models.preprocessing.vocabulary import is_in_dictionary
from rubricate.platform.text.words import is_negation

# Shorter words at edit distance 1 are often different terms, such as ATP and ADP.
MIN_LONG_WORD_LENGTH = 6
MIN_LENGTH_FOR_TWO_EDITS = 8
MAX_WORD_LENGTH = 30
# A word in the vocabulary is corrected only to one that is this many times as frequent.
MIN_FREQUENCY_RATIO = 5

_NEGATIVE_PREFIXES = ("a", "an", "de", "il", "im", "in", "ir", "un")


class SpellingCorrector:
    """Corrects normalized words to the nearest word of an item's vocabulary.

    A word in the dictionary or the rubric is never changed, since it may be an incorrect term.

    Attributes:
        correct_word: Maps a word to itself, its correction, or two words separated by a space.
    """

    def __init__(self, document_frequencies: Mapping[str, int], rubric_words: set[str]) -> None:
        self._frequencies = document_frequencies
        self._rubric_words = rubric_words
        self._vocabulary = [w for w in document_frequencies if w.replace("'", "").isalpha()]
        self.correct_word = lru_cache(20_000)(self._find_correction)

    def _find_correction(self, word: str) -> str:
        frequency = self._frequencies.get(word, 0)
        if not (word.isalpha() and word.isascii() and 2 < len(word) <= MAX_WORD_LENGTH):
            return word
        if is_in_dictionary(word) or word in self._rubric_words:
            return word
        if frequency and len(word) < MIN_LONG_WORD_LENGTH:
            return word
        max_distance = 2 if len(word) >= MIN_LENGTH_FOR_TWO_EDITS else 1
        # Ranked by distance, then transpositions first, then by frequency.
        candidates = [
            (distance, sorted(neighbor) != sorted(word), -self._frequencies[neighbor], neighbor)
            for neighbor, distance, _ in self._find_neighbors(word, max_distance)
            if self._frequencies[neighbor] > MIN_FREQUENCY_RATIO * frequency
            and _is_plausible_typo(word, neighbor)
            # One misspelling must not be corrected to another.
            and (
                is_in_dictionary(neighbor)
                or len(neighbor) < MIN_LONG_WORD_LENGTH
                or self._is_term(neighbor)
            )
        ]
        if not candidates:
            return self._split_joined_words(word) or word
        distance, _, _, correction = min(candidates)
        return correction if distance == 1 else self._split_joined_words(word) or correction

    def _find_neighbors(self, word: str, max_distance: int) -> list[tuple[str, int, int]]:
        """Return the word, edit distance and index of each entry within `max_distance`."""
        return process.extract(
            word, self._vocabulary, scorer=OSA.distance, score_cutoff=max_distance, limit=None
        )

    def _is_term(self, word: str) -> bool:
        """Return whether `word` is in the rubric or has no much more frequent neighbor."""
        neighbors = self._find_neighbors(word, max_distance=2)
        max_frequency = max(self._frequencies[neighbor] for neighbor, _, _ in neighbors)
        return (
            word in self._rubric_words
            or max_frequency <= MIN_FREQUENCY_RATIO * self._frequencies[word]
        )

    def _split_joined_words(self, word: str) -> str | None:
        """Insert a missing space, if the result is two frequent words of the vocabulary."""
        frequencies = self._frequencies
        splits = [(word[:index], word[index:]) for index in range(2, len(word) - 1)]
        scores = {
            f"{left} {right}": min(frequencies.get(left, 0), frequencies.get(right, 0))
            for left, right in splits
            if is_in_dictionary(left) and is_in_dictionary(right)
        }
        best = max(scores, key=scores.__getitem__, default=None)
        return (
            best if best and scores[best] > MIN_FREQUENCY_RATIO * frequencies.get(word, 1) else None
        )


def _is_plausible_typo(word: str, correction: str) -> bool:
    # A mistyped apostrophe leaves "wasn", which must not become "was".
    if (is_negation(word) or is_negation(word + "t")) and not is_negation(correction):
        return False
    if word.removesuffix(correction) in _NEGATIVE_PREFIXES:
        return len(correction) < 4
    if len(word) == len(correction) < MIN_LONG_WORD_LENGTH and sorted(word) != sorted(correction):
        return is_in_dictionary(correction)
    return True
