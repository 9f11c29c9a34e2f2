"""Stratified, grouped k-fold splitting, for training, evaluation and encoder comparison.

`find_groups` decides which rows must share a fold, `assign_stratified_folds` assigns those groups
to folds, and `make_splits` converts the assignment to train and test indices.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rubricate.platform.text.words import split_words

# Students often write the same short answer independently. A longer duplicate is a copy.
MIN_COPY_WORD_COUNT = 9

type Stratum = tuple[str | int, ...]
"""The sortable key whose values are spread evenly over the folds, such as (item, level)."""


class Split(NamedTuple):
    """Disjoint row indices to fit on and to predict."""

    train_indices: np.ndarray
    test_indices: np.ndarray

    def restrict_to(self, indices: np.ndarray) -> "Split":
        """Drop every index that is not in `indices`, preserving the order."""
        return Split(*(subset[np.isin(subset, indices)] for subset in self))


def find_groups(
    texts: Sequence[str],
    *,
    items: Sequence[str] | None = None,
    group_keys: Sequence[str] | None = None,
    min_copy_word_count: int = MIN_COPY_WORD_COUNT,
) -> list[int]:
    """Group the rows that would leak information across a train/test split.

    Two rows are linked if their texts are copies (equal apart from case, spacing and punctuation)
    or if they share a group key. Groups are the connected components of those links.

    Args:
        texts: Each row's text.
        items: Each row's item. Texts of different items are never copies.
        group_keys: Each row's student, chapter or the like. An empty key links nothing.
        min_copy_word_count: Texts with fewer words are never copies.

    Returns:
        Each row's group id. Ids count from 0 in order of first appearance.
    """
    parents = list(range(len(texts)))

    def find_root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    first_row_by_key: dict[Hashable, int] = {}

    def link_row(row: int, key: Hashable) -> None:
        parents[find_root(row)] = find_root(first_row_by_key.setdefault(key, row))

    for row, text in enumerate(texts):
        words = [word.normalized for word in split_words(text)]
        if len(words) >= min_copy_word_count:
            link_row(row, (items[row] if items else "", " ".join(words)))
        if group_keys and group_keys[row]:
            link_row(row, group_keys[row])
    group_ids: dict[int, int] = {}
    return [group_ids.setdefault(find_root(row), len(group_ids)) for row in range(len(texts))]


def assign_stratified_folds(
    strata: Sequence[Stratum],
    group_ids: Sequence[int],
    fold_count: int,
    seed: int,
    *,
    balance_rows: bool = False,
) -> np.ndarray:
    """Assign whole groups to folds, spreading each stratum evenly.

    Groups are shuffled, then each goes to the fold that holds the least of its strata, or in a tie
    to the smallest fold. The result depends on the row order, so sort the rows to avoid that.

    Args:
        strata: Each row's stratum.
        group_ids: Each row's group, from `find_groups`.
        fold_count: The number of folds. Some stay empty only if there are fewer groups.
        seed: Seeds the shuffle.
        balance_rows: Count all of a group's rows, which suits large or mixed groups. Otherwise a
            group counts as its first row, and the assignment is round-robin in stratum order.

    Returns:
        Each row's fold in `range(fold_count)`, of shape (n_rows,).
    """
    rows_by_group: dict[int, list[int]] = defaultdict(list)
    for row, group_id in enumerate(group_ids):
        rows_by_group[group_id].append(row)
    groups = list(rows_by_group.values())
    random.Random(seed).shuffle(groups)
    # Largest first, so that the small groups can even out the folds.
    groups.sort(key=lambda rows: (-len(rows) if balance_rows else 0, strata[rows[0]]))

    fold_ids = np.zeros(len(strata), dtype=int)
    fold_sizes = np.zeros(fold_count, dtype=int)
    stratum_sizes: dict[Stratum, np.ndarray] = defaultdict(lambda: np.zeros(fold_count, dtype=int))
    for rows in groups:
        counts = Counter(strata[row] for row in (rows if balance_rows else rows[:1]))
        overlaps = np.zeros(fold_count, dtype=int)
        for stratum, count in counts.items():
            overlaps += count * stratum_sizes[stratum]
        fold_id = np.lexsort((fold_sizes, overlaps))[0]
        fold_ids[rows] = fold_id
        fold_sizes[fold_id] += counts.total()
        for stratum, count in counts.items():
            stratum_sizes[stratum][fold_id] += count
    return fold_ids


def make_splits(fold_ids: ArrayLike) -> list[Split]:
    """Return one split for each non-empty fold, with that fold's rows as the test set."""
    fold_ids = np.asarray(fold_ids)
    return [
        Split(np.flatnonzero(fold_ids != fold_id), np.flatnonzero(fold_ids == fold_id))
        for fold_id in np.unique(fold_ids)
    ]
