"""Evaluation folds, in which no student and no duplicate text is in both train and test."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rubricate.platform.dataset import LabeledExample, hash_answer
from rubricate.platform.errors import InputError
from rubricate.platform.splitting import (
    MIN_COPY_WORD_COUNT,
    Split,
    assign_stratified_folds,
    find_groups,
    make_splits,
)

MAX_GROUP_SIZE_IN_FOLDS = 2


class EvaluationFolds(NamedTuple):
    indices: np.ndarray
    """The examples' row indices, in an order that does not depend on the input's."""
    fold_ids: np.ndarray
    """The fold of each of `indices`."""
    grouping_description: str
    """What shares a fold, in words for the report."""

    def get_indices(self, *fold_ids: int) -> np.ndarray:
        return self.indices[np.isin(self.fold_ids, fold_ids)]

    def to_splits(self) -> list[Split]:
        return [
            Split(self.indices[train_rows], self.indices[test_rows])
            for train_rows, test_rows in make_splits(self.fold_ids)
        ]


def build_evaluation_folds(
    examples: Mapping[int, LabeledExample],
    students: Sequence[str] | None,
    fold_count: int,
    seed: int,
) -> EvaluationFolds:
    """Assign examples to folds, stratified by item and label and independent of the row order.

    Args:
        examples: The labeled examples, by row index.
        students: Each row's student, if known. One student's answers share a fold.
        fold_count: The number of folds. None is empty.
        seed: Seeds the assignment.

    Raises:
        InputError: There are fewer independent groups than `fold_count`.
    """
    indices = sorted(
        examples, key=lambda index: (hash_answer(examples[index].answer), examples[index].answer.id)
    )
    answers = [examples[index].answer for index in indices]
    max_group_size = max(1, MAX_GROUP_SIZE_IN_FOLDS * len(indices) / fold_count)
    # Common short answers can link a whole class into one group. Then only long duplicates count.
    for min_word_count in (1, MIN_COPY_WORD_COUNT):
        group_ids = find_groups(
            [answer.text for answer in answers],
            items=[answer.item for answer in answers],
            group_keys=[students[index] for index in indices] if students else None,
            min_copy_word_count=min_word_count,
        )
        group_sizes = Counter(group_ids).values()
        if len(group_sizes) >= fold_count and max(group_sizes) <= max_group_size:
            break
    if len(group_sizes) < fold_count:
        raise InputError(
            f"{fold_count} folds need as many answers that share no student and no text, and there "
            f"are {len(group_sizes)}. Use fewer folds, or label more answers."
        )
    strata = [examples[index].stratum for index in indices]
    fold_ids = assign_stratified_folds(strata, group_ids, fold_count, seed, balance_rows=True)
    description = "each student's answers and repeated texts" if students else "repeated texts"
    if min_word_count > 1:
        description += f" of over {min_word_count - 1} words"
    return EvaluationFolds(np.array(indices), fold_ids, description)
