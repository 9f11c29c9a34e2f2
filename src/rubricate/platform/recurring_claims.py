"""Finding claims that recur in a class's weak answers, and that the rubric does not mention."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.word_frequencies import load_word_ranks
from rubricate.platform.text.words import FUNCTION_WORDS, split_words

MAX_CLAIMS = 5
MIN_ANSWER_COUNT = 2
MIN_ANSWER_FRACTION = 0.05
# A term must be this many times as frequent in weak answers as in strong ones.
MIN_FREQUENCY_RATIO = 4
# The commonest words of English recur by chance.
MIN_WORD_RANK = 250


class RecurringClaim(NamedTuple):
    words: tuple[str, ...]
    """The words that all of its sentences share."""
    sentences: dict[int, str]
    """By index in the weak answers."""


def find_recurring_claims(
    weak_answers: Sequence[Sequence[str]], strong_texts: Sequence[str], rubric_texts: Iterable[str]
) -> list[RecurringClaim]:
    """Group the weak answers' sentences by a shared term, largest group first, without overlap."""
    known_terms = {term for text in rubric_texts for term in _extract_words_by_term(text)}
    strong_terms = [_extract_words_by_term(text) for text in strong_texts]
    sentences_by_term: dict[str, dict[int, str]] = defaultdict(dict)
    for index, answer_sentences in enumerate(weak_answers):
        for sentence in answer_sentences:
            for term in _extract_words_by_term(sentence).keys() - known_terms:
                sentences_by_term[term].setdefault(index, sentence)
    min_count = max(MIN_ANSWER_COUNT, MIN_ANSWER_FRACTION * len(weak_answers))
    candidates = {
        term: sentences
        for term, sentences in sorted(sentences_by_term.items())
        if len(sentences) >= min_count
        and len(sentences) * max(len(strong_terms), 1)
        >= MIN_FREQUENCY_RATIO * len(weak_answers) * sum(term in terms for terms in strong_terms)
    }
    claims: list[RecurringClaim] = []
    while candidates and len(claims) < MAX_CLAIMS:
        sentences = max(candidates.values(), key=len)
        words = [_extract_words_by_term(sentence) for sentence in sentences.values()]
        shared = [w for term, w in words[0].items() if all(term in other for other in words)]
        claims.append(RecurringClaim(tuple(shared), sentences))
        remaining = {
            term: {index: text for index, text in others.items() if sentences.get(index) != text}
            for term, others in candidates.items()
        }
        candidates = {term: rest for term, rest in remaining.items() if len(rest) >= min_count}
    return claims


def _extract_words_by_term(text: str) -> dict[str, str]:
    ranks = load_word_ranks()
    return {
        stem_word(word.removesuffix("s")): word
        for word, _, _ in split_words(text)
        if word.isalnum()
        and word not in FUNCTION_WORDS
        and ranks.get(word, MIN_WORD_RANK) >= MIN_WORD_RANK
    }
