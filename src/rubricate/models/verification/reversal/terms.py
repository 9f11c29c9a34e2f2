"""An answer as a sequence of terms, in which a negation is an attribute of the word it negates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rubricate.platform.text.clauses import get_quote_span, split_clauses
from rubricate.platform.text.stemming import convert_number_word
from rubricate.platform.text.words import FUNCTION_WORDS, Word, is_negation

MIN_STEM_LENGTH = 3
# Dropping do-support aligns "did not grow" with "grows".
_DROPPED_WORDS = frozenset(["the", "an", "do", "does", "did"])
_IRREGULAR_AUXILIARIES = {"ca": "can", "wo": "will", "ai": "is", "cannot": "can"}
_SUFFIXES = ("ies", "ied", "ing", "ed", "es", "ly", "s")


class Term(NamedTuple):
    stem: str
    text: str
    """The word as written."""
    is_negated: bool
    is_content: bool
    is_name: bool
    """Whether it has a capital that does not start a sentence, or is a one-letter label."""
    clause_index: int
    sentence_index: int


@dataclass(frozen=True)
class ParsedAnswer:
    terms: list[Term]
    clause_spans: list[tuple[int, int]]


@lru_cache(maxsize=50_000)
def strip_inflection(word: str) -> str:
    """Remove a regular suffix. A prefix stem would merge "special" with "species"."""
    word = word.removesuffix("'s")
    # "One" is more often a pronoun or a determiner than a quantity.
    word = word if word == "one" else convert_number_word(word)
    if not word.isalpha() or word in FUNCTION_WORDS:
        return word
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= MIN_STEM_LENGTH:
            if not word.endswith("ss"):
                word = word.removesuffix(suffix) + ("y" if suffix in ("ies", "ied") else "")
            break
    # Merges "stopp(ed)" with "stop", and "clos(ed)" with "close".
    if len(word) > MIN_STEM_LENGTH and word[-1] in ("e", word[-2]):
        word = word[:-1]
    return word


def is_number(stem: str) -> bool:
    return stem[-1].isdecimal()


def parse_answer(text: str) -> ParsedAnswer:
    """Split `text` into terms. A negation marks the next content word of its clause."""
    terms: list[Term] = []
    clauses = split_clauses(text)
    previous_sentence_index = -1
    for clause_index, (words, sentence_index) in enumerate(clauses):
        is_negated = False
        for index, word in enumerate(words):
            starts_sentence = sentence_index != previous_sentence_index
            previous_sentence_index = sentence_index
            normalized, written = word.normalized, text[word.start : word.end]
            if (auxiliary := _remove_negation(normalized)) is not None:
                is_negated ^= not _is_followed_by(words, index, ("only", "just"))
                normalized = auxiliary
            if len(normalized) == 1 and _is_list_marker(text, word, starts_sentence):
                previous_sentence_index = -1
                continue
            is_name = not (starts_sentence or written.islower()) and written[0].isalpha()
            # The letter in "T1" or "5g" is not a name.
            is_affix = len(normalized) == 1 and _adjoins_digit(text, word)
            if normalized == "a" and not (is_name or _precedes_function_word(words, index)):
                continue
            if not normalized or normalized in _DROPPED_WORDS:
                continue
            is_label = len(normalized) == 1 and normalized.isalpha() and normalized != "i"
            is_content = is_label or normalized not in FUNCTION_WORDS
            terms.append(
                Term(
                    strip_inflection(normalized),
                    written,
                    is_negated and is_content,
                    is_content,
                    is_content and (is_name or is_label) and not is_affix,
                    clause_index,
                    sentence_index,
                )
            )
            is_negated &= not is_content
    return ParsedAnswer(terms, [get_quote_span(text, clause.words) for clause in clauses])


@lru_cache(maxsize=50_000)
def _remove_negation(word: str) -> str | None:
    """Return "is" for "isn't", "" for "not", and None if `word` is not a negation."""
    if not is_negation(word):
        return None
    auxiliary = word.removesuffix("n't").removesuffix("nt")
    auxiliary = _IRREGULAR_AUXILIARIES.get(auxiliary, auxiliary)
    return auxiliary if auxiliary in FUNCTION_WORDS else ""


def _is_followed_by(words: Sequence[Word], index: int, candidates: Sequence[str]) -> bool:
    return index + 1 < len(words) and words[index + 1].normalized in candidates


def _precedes_function_word(words: Sequence[Word], index: int) -> bool:
    """Distinguish the label in "tube a is full" from the article. A clause's end counts too."""
    if index + 1 == len(words):
        return True
    following = words[index + 1].normalized
    return following in FUNCTION_WORDS and following not in ("very", "really")


def _adjoins_digit(text: str, word: Word) -> bool:
    return text[word.start - 1 : word.start].isdigit() or text[word.end : word.end + 1].isdigit()


def _is_list_marker(text: str, word: Word, starts_sentence: bool) -> bool:
    """Detect the letter in "(a)", or in "b." at the start of a sentence."""
    markers = (")", ".", ":") if starts_sentence else (")",)
    return word.normalized.isalpha() and text.startswith(markers, word.end)
