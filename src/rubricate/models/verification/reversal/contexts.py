"""Hashed co-occurrence counts of a term and its context, over one item's credited answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from rubricate.models.verification.reversal.terms import Term

MIN_DOCUMENT_FREQUENCY = 2
CONTENT_RADIUS = 7

# The columns of a window: padding, the term, the adjacent terms, the nearest content terms of the
# sentence, then those of the clause.
_PAD, TERM_COLUMN, _LEFT2, _LEFT1, _RIGHT1, _RIGHT2 = range(6)
_LEFT, _RIGHT, _CLAUSE_LEFT, _CLAUSE_RIGHT = batched(
    range(6, 6 + 4 * CONTENT_RADIUS), CONTENT_RADIUS
)
NEIGHBOR_COLUMNS = (_LEFT1, _RIGHT1, _LEFT[0], _RIGHT[0])


class _Template(NamedTuple):
    """Selects the context of a key. Saved keys depend on `table`, and weights on the order."""

    table: int
    """Templates of one table share their counts, which makes them independent of distance."""
    first_column: int = _PAD
    second_column: int = _PAD


# The first template of each list has no context.
_WORD_TEMPLATES = [
    _Template(0),
    _Template(1, _LEFT1),
    _Template(2, _RIGHT1),
    _Template(3, _LEFT1, _RIGHT1),
    _Template(4, _LEFT1, _LEFT2),
    _Template(5, _RIGHT1, _RIGHT2),
    _Template(6, _LEFT[0]),
    _Template(7, _RIGHT[0]),
    _Template(8, _LEFT[0], _RIGHT[0]),
    _Template(9, _LEFT[0], _LEFT[1]),
    _Template(10, _RIGHT[0], _RIGHT[1]),
    *(_Template(11, column) for column in _LEFT),
    *(_Template(12, column) for column in _RIGHT),
    *(_Template(13, column) for column in _CLAUSE_LEFT),
    *(_Template(14, column) for column in _CLAUSE_RIGHT),
]
# These count the term's polarity without its stem, as a back-off for rarely negated words.
_POLARITY_TEMPLATES = [
    _Template(15),
    _Template(16, _LEFT1),
    _Template(17, _LEFT1, _LEFT2),
    _Template(18, _LEFT[0]),
    *(_Template(19, column) for column in _RIGHT[:3]),
    *(_Template(20, column) for column in _LEFT[:3]),
]
WORD_TEMPLATE_COUNT = len(_WORD_TEMPLATES)
TEMPLATE_COUNT = WORD_TEMPLATE_COUNT + len(_POLARITY_TEMPLATES)
_TABLES, _FIRST_COLUMNS, _SECOND_COLUMNS = np.array(_WORD_TEMPLATES + _POLARITY_TEMPLATES).T
_TERM_MASKS = np.where(np.arange(TEMPLATE_COUNT) < WORD_TEMPLATE_COUNT, -1, 1)
_IS_UNORDERED = np.bincount(_TABLES)[_TABLES] > 1
_MULTIPLIER = np.int64(0x5851F42D4C957F2D)


@lru_cache(maxsize=50_000)
def hash_stem(stem: str) -> int:
    """Return the id of the affirmative term. The negated term's id has the lowest bit set."""
    return (crc32(stem.encode(errors="replace")) + 1) << 1


def build_windows(terms: Sequence[Term]) -> np.ndarray:
    """Return term ids of shape (n_terms, n_columns), with 0 where a neighbor is absent."""
    # An index outside `terms` is clipped to the sentinel row, which matches no sentence.
    rows = [
        (hash_stem(stem) | is_negated, *attributes) for stem, _, is_negated, *attributes in terms
    ]
    ids, is_content, is_name, clauses, sentences = np.array([*rows, (0, 0, 0, -1, -1)], np.int64).T
    positions, distances = np.arange(len(terms))[:, None], np.arange(CONTENT_RADIUS)
    adjacent = (positions + np.array([0, -2, -1, 1, 2])).clip(-1, len(terms))

    content_positions = np.append(np.flatnonzero(is_content), -1)
    next_ranks = is_content.cumsum()[positions]
    ranks = np.hstack([next_ranks - is_content[positions] - 1 - distances, next_ranks + distances])
    content = content_positions[ranks.clip(-1, len(content_positions) - 1)]

    # In "A rose as B fell", "fell" describes B, so a clause context also ends at a name.
    names = is_name[content].reshape(len(terms), 2, CONTENT_RADIUS)
    passed_names = names.cumsum(axis=2) - names * (1 - is_name[positions, None])
    in_clause = (clauses[content] == clauses[positions]) & (passed_names == 0).reshape(ranks.shape)
    return np.hstack(
        [
            np.zeros_like(positions),
            ids[adjacent] * (sentences[adjacent] == sentences[positions]),
            ids[content] * (sentences[content] == sentences[positions]),
            ids[content] * in_clause,
        ]
    )


def compute_keys(windows: np.ndarray) -> np.ndarray:
    """Return each template's hash, of shape (n_windows, n_templates), or 0 if it has no context."""
    first, second = windows.take(_FIRST_COLUMNS, axis=1), windows.take(_SECOND_COLUMNS, axis=1)
    keys = _TABLES + 1
    for ids in (windows[:, [TERM_COLUMN]] & _TERM_MASKS, first, second):
        keys = keys * _MULTIPLIER + ids
    return np.where(_IS_UNORDERED & (first == 0), 0, keys)


@dataclass(frozen=True)
class ContextCounts:
    keys: np.ndarray
    """Sorted. It always contains 0, whose count is 0."""
    counts: np.ndarray
    """The number of answers that contain each key."""

    @classmethod
    def from_answer_keys(cls, answer_keys: Sequence[np.ndarray]) -> Self:
        """Count the distinct keys of each answer, and omit those of a single answer."""
        keys, counts = np.unique(np.concatenate([[0], *answer_keys]), return_counts=True)
        counts[keys == 0] = 0
        is_kept = (counts >= MIN_DOCUMENT_FREQUENCY) | (keys == 0)
        return cls(keys[is_kept], counts[is_kept].astype(np.int32))

    def get_term_counts(self, term_ids: np.ndarray) -> np.ndarray:
        """Return the number of answers that contain each term, in any context."""
        windows = np.zeros((len(term_ids), _CLAUSE_RIGHT[-1] + 1), np.int64)
        windows[:, TERM_COLUMN] = term_ids
        return self.get_counts(compute_keys(windows)[:, 0])

    def get_counts(self, keys: np.ndarray, own_keys: np.ndarray | None = None) -> np.ndarray:
        """Return the counts of `keys`, as if the answer with the sorted `own_keys` were unseen."""
        is_present = keys != 0
        queries = keys[is_present]
        indices = np.searchsorted(self.keys, queries).clip(max=len(self.keys) - 1)
        found = self.counts[indices] * (self.keys[indices] == queries)
        if own_keys is not None and len(own_keys):
            found -= own_keys.take(np.searchsorted(own_keys, queries), mode="clip") == queries
        counts = np.zeros(keys.shape, np.int32)
        counts[is_present] = found * (found >= MIN_DOCUMENT_FREQUENCY)
        return counts
