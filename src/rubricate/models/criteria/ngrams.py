"""Word n-grams, for detecting text copied from a question or a reference."""

from collections.abc import Sequence


def extract_word_ngrams(words: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]
