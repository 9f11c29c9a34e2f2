"""Correcting misspellings of a rubric's words before matching."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from rubricate.platform.text.words import Word

MIN_CORRECTED_LENGTH = 5
MIN_VOWEL_MATCH_LENGTH = 7
MAX_CACHED_WORDS = 20_000

_VOWEL = re.compile("[aeiou]")


class RubricSpellingCorrector:
    """Maps a word to a rubric word that is one edit away, or that differs only in its vowels.

    Args:
        rubric_words: The normalized words of the question and the concepts.
        is_known_word: Whether a word is valid as it is, and so must not be corrected.
    """

    def __init__(self, rubric_words: Iterable[str], is_known_word: Callable[[str], bool]) -> None:
        self._is_known_word = is_known_word
        self._vocabulary = sorted({word for word in rubric_words if word.isalpha()})
        self._words_by_consonants = {
            _VOWEL.sub("*", word): word
            for word in self._vocabulary
            if len(word) >= MIN_VOWEL_MATCH_LENGTH
        }
        self.correct_word = lru_cache(maxsize=MAX_CACHED_WORDS)(self._find_correction)

    def correct_span(self, text: str, span: tuple[int, int], words: Iterable[Word]) -> str:
        """Return the `span` of `text` with corrections. `words` may start before the span."""
        parts, offset = [], span[0]
        for word in words:
            if word.start < offset:
                continue
            if (correction := self.correct_word(word.normalized)) != word.normalized:
                parts += [text[offset : word.start], correction]
                offset = word.end
        return "".join([*parts, text[offset : span[1]]])

    def _find_correction(self, word: str) -> str:
        if len(word) < MIN_CORRECTED_LENGTH or not word.isalpha() or word in self._vocabulary:
            return word
        # An edit distance of 2 would turn "endothermic" into "exothermic".
        match = process.extractOne(word, self._vocabulary, scorer=OSA.distance, score_cutoff=1)
        correction = (
            match[0] if match else self._words_by_consonants.get(_VOWEL.sub("*", word), word)
        )
        return correction if correction[0] == word[0] and not self._is_known_word(word) else word
