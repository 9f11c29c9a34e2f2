"""Prefix stemming, and conversion of number words to digits."""

from collections.abc import Iterable
from functools import lru_cache

from rubricate.platform.text.words import FUNCTION_WORDS, Word, split_words

STEM_LENGTH = 5

_WORDS_BELOW_TWENTY = """one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen"""
_WORDS_FOR_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_DIGITS_BY_WORD = {
    **{word: str(number) for number, word in enumerate(_WORDS_BELOW_TWENTY.split(), 1)},
    **{word: str(10 * number) for number, word in enumerate(_WORDS_FOR_TENS.split(), 2)},
}


def convert_number_word(word: str) -> str:
    """Convert a word such as "twelve" to "12". Other words are unchanged."""
    return _DIGITS_BY_WORD.get(word, word)


@lru_cache(maxsize=50_000)
def stem_word(word: str) -> str:
    """Truncate to a prefix that most inflections and misspellings share. Negations stay whole."""
    keeps_ending = not word.isalpha() or word.endswith(("dnt", "snt", "not", "less"))
    return word if keeps_ending else word[:STEM_LENGTH]


def extract_content_stems(text: str) -> list[str]:
    return stem_content_words(split_words(text))


def stem_content_words(words: Iterable[Word]) -> list[str]:
    return [stem_word(word.normalized) for word in words if word.normalized not in FUNCTION_WORDS]
