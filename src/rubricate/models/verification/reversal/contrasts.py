"""The words of one item that could replace each other in a reversed claim."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, islice
from math import log
from typing import NamedTuple, Self

import numpy as np

from rubricate.models.verification.reversal.antonyms import list_antonyms
from rubricate.models.verification.reversal.contexts import (
    MIN_DOCUMENT_FREQUENCY,
    NEIGHBOR_COLUMNS,
)
from rubricate.models.verification.reversal.terms import Term, is_number

MAX_KEYWORD_COUNT = 80
MIN_KEYWORD_ANSWER_COUNT = 3
MIN_KEYWORD_FRACTION = 0.02
SIMILAR_KEYWORD_COUNT = 4
# This many of the most frequent keywords are paired with each other, however dissimilar.
MAIN_KEYWORD_COUNT = 10
MAX_NAME_COUNT = 10
MAX_NUMBER_COUNT = 8
# Below one half, because the capital at the start of a sentence is not counted.
MIN_NAME_FRACTION = 0.4
MIN_CONTEXT_COUNT = 3
CONTEXT_SMOOTHING_EXPONENT = 0.75
# No term has this stem, so it represents any number that the credited answers lack.
UNSEEN_NUMBER = "#0"


class EditKind(IntEnum):
    """The value is the row of the saved weights."""

    ANTONYM = 0
    NAME = 1
    KEYWORD = 2
    NUMBER = 3
    NEGATION = 4


# Chosen on development items. Keyword pairs are numerous, and many of them are synonyms.
LOG_PRIORS = {
    EditKind.ANTONYM: -4.0,
    EditKind.NAME: -1.0,
    EditKind.KEYWORD: -6.5,
    EditKind.NUMBER: -4.5,
    EditKind.NEGATION: -3.5,
}
# `LOG_PRIORS` applies to words in this fraction of the answers. Rarer words have lower priors.
REFERENCE_FREQUENCY = 0.3
# Less probable swaps are most of the candidates, and rarely affect a score.
MIN_LOG_PRIOR = -7.5


class Alternative(NamedTuple):
    stem: str
    kind: EditKind
    log_prior: float


@dataclass(frozen=True)
class ContrastSets:
    words: Mapping[str, str]
    """By stem: its most common spelling, if several answers share it."""
    frequencies: Mapping[str, float]
    """For the stems of `words`: the fraction of answers that contain each."""
    contrasts: Mapping[str, Sequence[str]]
    """By keyword: the keywords that it is compared with."""
    names: Sequence[str]
    numbers: Sequence[str]

    @classmethod
    def fit(cls, answers: Sequence[Sequence[Term]], windows: Sequence[np.ndarray]) -> Self:
        """Learn from each credited answer's terms, and their `build_windows`."""
        words = _select_spellings(answers)
        counts = Counter(stem for terms in answers for stem in {term.stem for term in terms})
        min_count = max(MIN_KEYWORD_ANSWER_COUNT, MIN_KEYWORD_FRACTION * len(answers))
        stems = sorted((s for s in words if counts[s] >= min_count), key=lambda s: (-counts[s], s))
        keywords = [stem for stem in stems if not is_number(stem)][:MAX_KEYWORD_COUNT]
        names = _select_names(keywords, answers)
        contrasts: dict[str, set[str]] = defaultdict(set)
        for first, second in [
            *combinations(names, 2),
            *combinations(keywords[:MAIN_KEYWORD_COUNT], 2),
            *_find_similar_pairs(keywords, answers, windows),
        ]:
            contrasts[first].add(second)
            contrasts[second].add(first)
        return cls(
            words=words,
            frequencies={stem: counts[stem] / len(answers) for stem in words},
            contrasts={stem: sorted(others) for stem, others in contrasts.items()},
            names=names,
            numbers=list(islice(filter(is_number, stems), MAX_NUMBER_COUNT)),
        )

    def list_alternatives(self, stem: str) -> list[Alternative]:
        """Return the replacements for `stem`. The first is its own negation."""
        negation = Alternative(stem, EditKind.NEGATION, LOG_PRIORS[EditKind.NEGATION])
        if is_number(stem):
            return [negation] + [
                Alternative(number, EditKind.NUMBER, LOG_PRIORS[EditKind.NUMBER])
                for number in (*self.numbers, UNSEEN_NUMBER)
                if number != stem
            ]
        alternatives = {}
        for other in self.contrasts.get(stem, ()):
            kind = EditKind.NAME if stem in self.names and other in self.names else EditKind.KEYWORD
            offset = self._get_prior_offset(other)
            offset += min(offset, self._get_prior_offset(stem))
            if (log_prior := LOG_PRIORS[kind] + offset) >= MIN_LOG_PRIOR:
                alternatives[other] = Alternative(other, kind, log_prior)
        for other in list_antonyms(stem):
            log_prior = LOG_PRIORS[EditKind.ANTONYM] + self._get_prior_offset(other)
            alternatives[other] = Alternative(other, EditKind.ANTONYM, log_prior)
        return [negation, *alternatives.values()]

    def _get_prior_offset(self, stem: str) -> float:
        return log(self.frequencies.get(stem, REFERENCE_FREQUENCY) / REFERENCE_FREQUENCY) / 2


def _select_spellings(answers: Sequence[Sequence[Term]]) -> dict[str, str]:
    counts = Counter(
        spelling
        for terms in answers
        for spelling in {(term.stem, term.text) for term in terms if term.is_content}
    )
    words: dict[str, str] = {}
    for (stem, word), count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        if count >= MIN_DOCUMENT_FREQUENCY:
            words.setdefault(stem, word)
    return words


def _select_names(keywords: Sequence[str], answers: Sequence[Sequence[Term]]) -> list[str]:
    counts = Counter((term.stem, term.is_name) for terms in answers for term in terms)
    return [
        stem
        for stem in keywords
        if counts[stem, True] > MIN_NAME_FRACTION * (counts[stem, True] + counts[stem, False])
    ][:MAX_NAME_COUNT]


def _find_similar_pairs(
    keywords: Sequence[str], answers: Sequence[Sequence[Term]], windows: Sequence[np.ndarray]
) -> list[tuple[str, str]]:
    """Pair each keyword with those nearest by the cosine of their neighbors' positive PMI."""
    row_by_stem = {stem: row for row, stem in enumerate(keywords)}
    rows = np.array([row_by_stem.get(term.stem, -1) for terms in answers for term in terms], int)
    neighbors = np.concatenate([window[:, NEIGHBOR_COLUMNS] for window in windows])[rows >= 0]
    context_ids = neighbors * len(NEIGHBOR_COLUMNS) + np.arange(len(NEIGHBOR_COLUMNS))
    contexts, columns = np.unique(context_ids, return_inverse=True)
    counts = np.zeros((len(keywords), len(contexts)))
    np.add.at(counts, (rows[rows >= 0, None], columns), 1)
    counts = counts[:, counts.sum(axis=0) >= MIN_CONTEXT_COUNT]
    if not counts.size:
        return []
    context_weights = counts.sum(axis=0) ** CONTEXT_SMOOTHING_EXPONENT
    expected = np.outer(counts.sum(axis=1).clip(1), context_weights / context_weights.sum())
    vectors = np.log((counts / expected).clip(1)) * np.log1p(counts)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, 0)
    nearest = np.argsort(-similarities, axis=1, kind="stable")[:, :SIMILAR_KEYWORD_COUNT]
    return [
        (keywords[row], keywords[column])
        for row, row_columns in enumerate(nearest.tolist())
        for column in row_columns
        if similarities[row, column] > 0
    ]
