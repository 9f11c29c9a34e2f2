"""Sentence and clause segmentation that tolerates list markers and missing punctuation."""

from collections.abc import Sequence
from itertools import batched, chain, pairwise
from typing import NamedTuple

import regex

from rubricate.platform.text.words import FUNCTION_WORDS, Word, split_words

MAX_CLAUSE_WORD_COUNT = 30
LIST_LOOKBEHIND_CHARACTERS = 600

# No branch may rescan a whitespace run from each offset: an answer can have 100,000 spaces.
_SENTENCE_BREAK_PATTERN = regex.compile(
    r"""
      (?<!\b(?:e\.g|i\.e|e|i|vs|ft|approx|Mrs?|Dr))[.](?!\d)\s* | (?<=\D)[.]\s*+
        (?<!\b(?:e\.g|i\.e|e|i|vs|ft|approx|Mrs?|Dr)[.]\s*)
    | [!?;。！？]+\s* | \n[^\S\n]*+(?=\p{Lu}) | \x1e+ | \^[pP]\b | [•▪]
    """,
    regex.VERBOSE,
)
_LIST_MARKER_PATTERN = regex.compile(
    r"(?=[(1-9])(?:^|(?<=[\s\p{L}]|\D[.]))\(?[1-9][.)]+(?=\s*\p{L})"
    r"|^[^\S\n]*+[-*]\s|[-*](?<=[.:]\s+[-*])(?=\s*\p{L})",
    regex.MULTILINE,
)
_CLAUSE_OPENERS = {"and", "but", "because", "so", "while", "whereas", "then", "since", "also"}
_NON_OPENING_BIGRAMS = {"so many", "so much", "so long", "and a"}
_CONNECTIVES = _CLAUSE_OPENERS | {"or", "however", "finally", "lastly", "next", "secondly", "bc"}


class Clause(NamedTuple):
    words: list[Word]
    sentence_index: int

    @property
    def start(self) -> int:
        return self.words[0].start

    @property
    def end(self) -> int:
        return self.words[-1].end


def split_sentences(text: str) -> list[list[Word]]:
    """Return each sentence's words. A list marker is dropped and ends the preceding sentence."""
    masked_text = _LIST_MARKER_PATTERN.sub(
        lambda match: match[0] if _is_numeric_value(text, match) else "\x1e" * len(match[0]),
        text,
        concurrent=False,
    )
    breaks = _SENTENCE_BREAK_PATTERN.finditer(masked_text, concurrent=False)
    boundaries = [0, *chain.from_iterable(match.span() for match in breaks), len(text)]
    sentences = [split_words(text[start:end], start) for start, end in batched(boundaries, 2)]
    return [words for words in sentences if any(word.normalized[-1].isalnum() for word in words)]


def _is_numeric_value(text: str, marker: regex.Match[str]) -> bool:
    """Detect a value that resembles a list marker, as in "the oak got 2. The birch got 4"."""
    preceding_text = text[max(0, marker.start() - LIST_LOOKBEHIND_CHARACTERS) : marker.start()]
    if (
        not preceding_text.strip()
        or marker[0].strip() in "-*"
        or regex.search(r"(?r)([.:!?\n]\s*|\p{L}|\^p\s*)\Z", preceding_text)
    ):
        return False
    return not regex.search(r"(?:^|[\s:.])\(?1[.)]", preceding_text) or "=" in preceding_text[-4:]


def split_sentence_texts(text: str) -> list[str]:
    """Return each sentence's original text, including its end punctuation."""
    return [
        text[words[0].start : words[-1].end] + _get_end_punctuation(text, words[-1].end)
        for words in split_sentences(text)
    ]


def _get_end_punctuation(text: str, offset: int) -> str:
    match = regex.compile(r"\)?[.!?]?").match(text, offset)
    return match[0] if match else ""


def split_clauses(text: str) -> list[Clause]:
    """Split sentences at commas, colons and conjunctions, and at `MAX_CLAUSE_WORD_COUNT`."""
    clauses = []
    for sentence_index, words in enumerate(split_sentences(text)):
        starts = [0]
        for index in range(1, len(words)):
            separator = text[words[index - 1].end : words[index].start]
            clause_text = text[words[starts[-1]].start : words[index].start]
            in_parentheses = clause_text.count("(") > clause_text.count(")")
            is_boundary = not in_parentheses and (
                "," in separator or ":" in separator or _is_clause_opener(words, index)
            )
            is_too_long = index - starts[-1] >= MAX_CLAUSE_WORD_COUNT
            if is_too_long or (is_boundary and _has_content_word(words[starts[-1] : index])):
                starts.append(index)
        if len(starts) > 1 and not _has_content_word(words[starts[-1] :]):
            starts.pop()
        clauses += [
            Clause(words[start:end], sentence_index)
            for start, end in pairwise([*starts, len(words)])
        ]
    return clauses


def get_quote_span(text: str, words: Sequence[Word]) -> tuple[int, int]:
    """Return the character span of `words`, without leading connectives such as "and"."""
    first_word = next((word for word in words if word.normalized not in _CONNECTIVES), words[0])
    start, end = first_word.start, words[-1].end
    if text[end : end + 1] == ")" and text.count("(", start, end) > text.count(")", start, end):
        end += 1
    return start, end


def _is_clause_opener(words: Sequence[Word], index: int) -> bool:
    """Return whether `words[index]` starts a clause, as "so" does except in "so many"."""
    bigram = " ".join(word.normalized for word in words[index : index + 2])
    return words[index].normalized in _CLAUSE_OPENERS and bigram not in _NON_OPENING_BIGRAMS


def _has_content_word(words: Sequence[Word]) -> bool:
    return any(
        word.normalized not in FUNCTION_WORDS and word.normalized not in _CONNECTIVES
        for word in words
    )
