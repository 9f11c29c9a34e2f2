"""Finding the names and ids of a class's students in free text."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise, permutations

import regex

from rubricate.platform.text.word_frequencies import load_word_ranks
from rubricate.platform.text.words import FUNCTION_WORDS

type Span = tuple[int, int]

# "mark", "rose" and "grace" rank below this, and "john" and "sam" above it.
COMMON_WORD_COUNT = 5000
MAX_NAME_WORDS = 8
MAX_JOINED_NAME_LENGTH = 40
# A shorter id, such as "101" or "H2O", is more likely to be part of the answer.
MIN_ID_LENGTH = 6

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_UNSPACED_RUN = regex.compile(rf"[{_UNSPACED_SCRIPTS}ー]{{2,}}")
_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED_SCRIPTS}]]+", regex.VERSION1)
_ID_TOKEN = regex.compile(r"\w+(?:[.-]\w+)*")
_NAME_SEPARATOR = regex.compile(r",? +|[,_.'’-]")
_INTRODUCTION = regex.compile(r"(?i)\b(?:name is|name's|name:|signed,?) *$")
_SENTENCE_START = regex.compile(r"(?:^|[.!?\n])\W*$")
_CONTEXT_LENGTH = 12
# These occur in name columns, as in "Test Student" and "Overall average", but are not names.
_GENERIC_WORDS_TEXT = """
    anonymous answer average class essay first group last mean name none overall participant
    points possible pupil recipient response student test total unknown user
"""
_GENERIC_WORDS = frozenset(_GENERIC_WORDS_TEXT.split())


def fold_word(word: str) -> str:
    """Remove letter case and Latin accents, so that "JOSÉ" equals "jose"."""
    if word.isascii():
        return word.lower()
    return regex.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))


class NameMatcher:
    """Finds every part of every student's name, in time linear in the text's length.

    Args:
        names: Cells that hold a name, a username or an email address.
        ids: Answer ids. One without a digit is also treated as a name.
    """

    def __init__(self, names: Iterable[str], ids: Iterable[str] = ()) -> None:
        self._words: set[str] = set()
        self._word_pairs: set[tuple[str, str]] = set()
        self._fragments: set[str] = set()
        self._unspaced_names: set[str] = set()
        self._ids: set[str] = set()
        names, ids = set(names), set(ids)
        for cell in names | ids:
            local_part, at_sign, _ = cell.strip().partition("@")
            has_digit = any(map(str.isdigit, local_part))
            if has_digit and len(local_part) >= MIN_ID_LENGTH:
                self._ids.add(fold_word(local_part))
            if cell in names or at_sign or not has_digit:
                self._add_name(local_part)
        self._unspaced_lengths = {len(name) for name in self._unspaced_names}

    def _add_name(self, name: str) -> None:
        words = [fold_word(word) for word in _WORD.findall(name)]
        if len(words) > MAX_NAME_WORDS:
            return
        words = [word for word in words if word not in _GENERIC_WORDS]
        self._words.update(word for word in words if len(word) > 1)
        self._word_pairs.update(permutations(words, 2))
        # "O'Brien" and "Mary-Jane" are also written as one word.
        joined_words = (first + second for first, second in pairwise(words))
        self._words.update(word for word in joined_words if not _is_common_word(word))
        if len(words) == 1 and name.islower():
            self._add_joined_name(words[0])
        runs = _UNSPACED_RUN.findall(name) + _UNSPACED_RUN.findall("".join(name.split()))
        self._unspaced_names.update(run for run in runs if len(run) <= 2 * MAX_NAME_WORDS)

    def _add_joined_name(self, word: str) -> None:
        """Add every split of a name such as "quimbyzelda", as in Canvas's submission files."""
        if len(word) <= MAX_JOINED_NAME_LENGTH:
            for index in range(2, len(word) - 1):
                parts = word[:index], word[index:]
                self._word_pairs.update(permutations(parts, 2))
                self._fragments.update(part for part in parts if not _is_common_word(part))

    def find_names(self, text: str) -> Iterator[Span]:
        """Yield the character span of each name. Spans may repeat or overlap."""
        matches = [(match, fold_word(match[0])) for match in _WORD.finditer(text)]
        for match, word in matches:
            is_fragment = word in self._fragments and match[0].istitle()
            if is_fragment or (word in self._words and _is_used_as_name(match, word)):
                yield match.span()
        # Both words of a full name are names, even if each is a common word in lower case.
        for (first, first_word), (second, second_word) in pairwise(matches):
            if (
                (first_word, second_word) in self._word_pairs
                and min(len(first_word), len(second_word)) > 1
                and _NAME_SEPARATOR.fullmatch(text, first.end(), second.start())
            ):
                yield from (first.span(), second.span())
        for length in self._unspaced_lengths:
            for run in _UNSPACED_RUN.finditer(text):
                for start in range(run.start(), run.end() - length + 1):
                    if text[start : start + length] in self._unspaced_names:
                        yield start, start + length

    def find_ids(self, text: str) -> Iterator[Span]:
        """Yield the character span of each id that has a digit and `MIN_ID_LENGTH` characters."""
        matches = _ID_TOKEN.finditer(text)
        return (match.span() for match in matches if fold_word(match[0]) in self._ids)


def _is_common_word(word: str) -> bool:
    """Whether `word` is frequent in English, or short enough to be a unit such as "ng"."""
    return len(word) <= 2 or load_word_ranks().get(word, COMMON_WORD_COUNT) < COMMON_WORD_COUNT


def _is_used_as_name(match: regex.Match[str], word: str) -> bool:
    """Whether `match`, whose folded form `word` is in a student's name, denotes the student."""
    context = match.string[max(0, match.start() - _CONTEXT_LENGTH) : match.start()]
    if _INTRODUCTION.search(context):
        return True
    if match[0].islower():
        return not _is_common_word(word)
    # The surnames He, An and So would otherwise mask the first word of many sentences.
    return not (len(word) == 2 and word in FUNCTION_WORDS and _SENTENCE_START.search(context))
