"""English word frequencies, from pyspellchecker's dictionary."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

_DICTIONARY_PATH = "resources/en.json.gz"
_BRITISH_TO_AMERICAN = {
    r"(?<=\w\w)our": "or",
    r"(?<=\w\w[iy])s(?=e|ing|ation)": "z",
    r"(?<=[tb])re(?=s?$)": "er",
    r"ll(?=ed|ing|er)": "l",
    r"(?<=[fc]en)ce(?=s?$)": "se",
    r"mme(?=s?$)": "m",
}


@cache
def load_word_counts() -> Mapping[str, int]:
    # pyspellchecker's loader is four times slower, which would delay every cold start.
    return json.loads(
        gzip.decompress(files("spellchecker").joinpath(_DICTIONARY_PATH).read_bytes())
    )


@cache
def load_word_ranks() -> Mapping[str, int]:
    """Return each word's frequency rank, from 0 for the most frequent."""
    sorted_counts = Counter(load_word_counts()).most_common()
    return {word: rank for rank, (word, _) in enumerate(sorted_counts)}


def is_british_spelling(word: str) -> bool:
    """Return whether `word` is a regular British spelling of a word in the US dictionary."""
    return any(
        re.sub(pattern, replacement, word) in load_word_counts()
        for pattern, replacement in _BRITISH_TO_AMERICAN.items()
    )
