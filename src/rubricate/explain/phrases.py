"""Grouping of word attributions into readable phrases."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rubricate.platform.text.words import CONJUNCTIONS, FUNCTION_WORDS, Word, is_negation

MAX_PHRASE_WORD_COUNT = 7
MAX_PHRASE_COUNT = 12
MAX_NEGATED_CONTENT_WORDS = 3
MIN_PHRASE_WEIGHT = 0.003
# Minimum weights relative to the top phrase.
MIN_RELATIVE_WEIGHT = 0.04
MIN_SINGLE_WORD_RELATIVE_WEIGHT = 0.15
# Candidates are ranked by weight / length ** exponent, so a word of low weight is not appended.
LENGTH_PENALTY_EXPONENT = 0.35

_CLAUSE_BREAK = re.compile(r"[.,;:!?()\[\]\n。，、；！？]")
_CLAUSE_OPENERS = frozenset(["but", "because", "whereas", "although", "however"])


def find_phrases(text: str, words: Sequence[Word], weights: np.ndarray) -> list[range]:
    """Greedily select the word spans with the largest absolute attribution.

    Args:
        text: The answer.
        words: The words of `text`.
        weights: Shape (len(words),). The attribution of each word.

    Returns:
        Disjoint ranges of indices into `words`, each within one clause, in descending order of
        absolute weight.
    """
    starts, stops = _list_candidate_spans(text, words)
    if not starts:
        return []
    prefix_sums = np.concatenate([[0], weights.cumsum()])
    span_weights = np.abs(prefix_sums[stops] - prefix_sums[starts])
    # A single word is seldom informative, so it has the length penalty of two.
    lengths = np.subtract(stops, starts).clip(min=2)
    scores = span_weights / [length**LENGTH_PENALTY_EXPONENT for length in lengths.tolist()]
    ranking = np.argsort(-scores.round(6), kind="stable")

    covered: set[int] = set()
    phrase_weights: dict[range, float] = {}
    for index in ranking[span_weights[ranking] >= MIN_PHRASE_WEIGHT].tolist():
        span = range(starts[index], stops[index])
        if covered.isdisjoint(span):
            covered.update(span)
            phrase_weights[span] = span_weights[index].item()
    phrases = sorted(phrase_weights, key=phrase_weights.__getitem__, reverse=True)
    max_phrases = max(MAX_PHRASE_COUNT, len(words) // 20)
    return [
        span
        for span in phrases[:max_phrases]
        if phrase_weights[span] / phrase_weights[phrases[0]]
        >= (MIN_RELATIVE_WEIGHT if len(span) > 1 else MIN_SINGLE_WORD_RELATIVE_WEIGHT)
    ]


def _list_candidate_spans(text: str, words: Sequence[Word]) -> tuple[list[int], list[int]]:
    """Return the start and stop word indices of the spans between content chunks of a clause."""
    starts, stops = [], []
    for clause in _split_clauses(text, words):
        chunks = _find_content_chunks(text, words, clause)
        for index, (start, first_stop) in enumerate(chunks):
            # A single chunk is a candidate even if it exceeds the length limit.
            max_stop = max(start + MAX_PHRASE_WORD_COUNT, first_stop)
            for _, stop in chunks[index : index + MAX_PHRASE_WORD_COUNT]:
                if stop > max_stop:
                    break
                starts.append(start)
                stops.append(stop)
    return starts, stops


def _split_clauses(text: str, words: Sequence[Word]) -> list[range]:
    starts = [
        index
        for index, word in enumerate(words)
        if index == 0
        or word.normalized in _CLAUSE_OPENERS
        or _CLAUSE_BREAK.search(text, words[index - 1].end, word.start)
    ]
    return [range(start, stop) for start, stop in pairwise([*starts, len(words)])]


def _find_content_chunks(text: str, words: Sequence[Word], clause: range) -> list[tuple[int, int]]:
    """Return the start and stop word indices of each chunk that contains a content word.

    A chunk is indivisible: one word, a compound, or a negation with its scope.
    """
    content_indices = [index for index in clause if _is_content_word(text, words, index, clause)]
    joined_to_next = _find_negation_joins(words, clause, content_indices)
    for index in clause[:-1]:
        # 3rd, 20/5 and well-known are each one chunk.
        if text[words[index].end : words[index + 1].start] in ("", "-"):
            joined_to_next.add(index)
    chunk_ends = [index for index in clause if index not in joined_to_next]
    chunks = dict.fromkeys([bisect_left(chunk_ends, index) for index in content_indices])
    return [
        (chunk_ends[chunk - 1] + 1 if chunk else clause.start, chunk_ends[chunk] + 1)
        for chunk in chunks
    ]


def _is_content_word(text: str, words: Sequence[Word], index: int, clause: range) -> bool:
    word = words[index]
    if word.normalized == "a":
        # In "tree A" or "A is taller" it is a name, not the article.
        if text[word.start] == "A" and index > clause.start:
            return True
        return index + 1 in clause and words[index + 1].normalized in ("is", "was", "has", "had")
    if word.normalized in FUNCTION_WORDS:
        return False
    return word.normalized.isalnum() or any(map(str.isalnum, word.normalized))


def _find_negation_joins(
    words: Sequence[Word], clause: range, content_indices: list[int]
) -> set[int]:
    """Return the indices of the words that share a negation's scope with the next word."""
    joined_to_next: set[int] = set()
    for rank, index in enumerate(content_indices):
        if not is_negation(words[index].normalized):
            continue
        scope_end = index
        for next_index in content_indices[rank + 1 : rank + 1 + MAX_NEGATED_CONTENT_WORDS]:
            has_conjunction = any(w.normalized in CONJUNCTIONS for w in words[scope_end:next_index])
            if scope_end > index and (
                has_conjunction or next_index - index >= MAX_PHRASE_WORD_COUNT
            ):
                break
            scope_end = next_index
        if scope_end > index:
            joined_to_next.update(range(index, scope_end))
        elif rank:
            # The scope precedes the negation, as in "the oak is not".
            joined_to_next.update(range(content_indices[rank - 1], index))
        else:
            start, stop = max(clause.start, index - 2), min(clause.stop - 1, index + 2)
            joined_to_next.update(range(start, stop))
    return joined_to_next
