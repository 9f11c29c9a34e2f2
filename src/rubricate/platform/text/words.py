"""Word tokenization with character offsets: `don't`, `-3.5` and `<` are each one word."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import regex

_WORD_PATTERN = regex.compile(
    r"""
      [a-z[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]]+(?:['’]\p{L}+)*
    | (?:(?<![\w)])[-−])?\d+(?:[.,]\d+)*             # a number, with its sign and decimals
    | [\p{Han}\p{Hiragana}\p{Katakana}]\p{M}*        # scripts written without spaces
    | [<>=!]=|[+*/%^]|(?<!\p{L})-|-(?!\p{L})         # operators, but not a hyphen
    | (?=[\p{S}\p{N}])\X                             # other signs, and whole emoji
    """,
    regex.VERBOSE | regex.VERSION1,
)

# English only. In another language, phrases may begin or end on a function word.
CONJUNCTIONS = frozenset(["and", "or", "but", "so", "because", "while", "then", "since"])
_OTHER_FUNCTION_WORDS = """
    a an the this that these those it its it's i i'm me my we us our you your he him his she her
    they them their there there's that's thats is are was were be been being am do does did has
    have had will would can could should may might must shall of to in on at by for from with as
    into onto about than if when which who what where also just very really too any
"""
FUNCTION_WORDS = CONJUNCTIONS | frozenset(_OTHER_FUNCTION_WORDS.split())
_NEGATION_PATTERN = regex.compile(
    r"no|not|never|none|neither|nor|nothing|without|cannot|hardly|\w+n't"
    r"|(is|are|was|were|do|does|did|has|have|had|ca|wo|ai|could|would|should)nt"
)


class Word(NamedTuple):
    normalized: str
    """Case-folded and in NFC, with ASCII apostrophes and minus signs."""
    start: int
    end: int


def split_words(text: str, offset: int = 0) -> list[Word]:
    """Return the words of `text`, with `offset` added to their character offsets."""
    normalize = str.lower if text.isascii() else _normalize_word
    # By default, regex releases the GIL for each match, which costs more than the match.
    return [
        Word(normalize(match[0]), offset + match.start(), offset + match.end())
        for match in _WORD_PATTERN.finditer(text, concurrent=False)
    ]


def is_negation(word: str) -> bool:
    return bool(_NEGATION_PATTERN.fullmatch(word, concurrent=False))


def delete_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Delete (start, end) character spans, keeping a space between the adjacent words."""
    segments, offset = [], 0
    for start, end in sorted(spans):
        segment = text[offset:start]
        segments.append(segment if text[end : end + 1].isalnum() else segment.removesuffix(" "))
        offset = end
    segments.append(text[offset:])
    joined = segments[0]
    for segment in filter(None, segments[1:]):
        joined += " " + segment if joined[-1:].isalnum() and segment[0].isalnum() else segment
    return joined.strip()


def _normalize_word(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold().replace("’", "'").replace("−", "-")
