import random
from itertools import combinations

import numpy as np
import pytest

from rubricate import Answer, RubricateError
from rubricate.audit.evaluation.folds import build_evaluation_folds
from rubricate.platform.dataset import LabeledExample, assign_training_folds
from rubricate.platform.rubric import ParsedLabel
from rubricate.platform.splitting import (
    Split,
    assign_stratified_folds,
    find_groups,
    make_splits,
)

EIGHT_WORDS = "the birch grew faster than the old oak"
NINE_WORDS = f"{EIGHT_WORDS} did"


@pytest.fixture(params=range(20))
def seed(request):
    return request.param


def make_example(answer_id, text, level=0, item=""):
    label = ParsedLabel(level)
    return LabeledExample(Answer(str(answer_id), text, item), {"rater": label}, label)


def make_grouped_rows(seed):
    """Return strata, group ids and a fold count, with groups of mixed sizes and strata."""
    rng = random.Random(seed)
    row_count = rng.randint(1, 200)
    strata = [(rng.choice("ab"), rng.randrange(4)) for _ in range(row_count)]
    group_count = rng.randint(1, row_count)
    return strata, [rng.randrange(group_count) for _ in strata], rng.randint(2, 10)


def compute_size_range(fold_ids, fold_count):
    return np.ptp(np.bincount(fold_ids, minlength=fold_count))


def test_find_groups_links_long_copies_within_an_item():
    texts = [NINE_WORDS, EIGHT_WORDS, f" {NINE_WORDS.upper()}!", EIGHT_WORDS, NINE_WORDS]
    assert find_groups(texts, items=["a", "a", "a", "a", "b"]) == [0, 1, 0, 2, 3]


def test_find_groups_never_links_blank_texts_or_empty_keys():
    group_ids = find_groups(["", "", "oak", "Oak."], group_keys=[""] * 4, min_copy_word_count=1)
    assert group_ids == [0, 1, 2, 2]


def test_find_groups_returns_connected_components(seed):
    rng = random.Random(seed)
    texts = [f"text {rng.randrange(80)}" for _ in range(40)]
    students = [str(rng.randrange(60)) for _ in texts]
    expected = [{row} for row in range(len(texts))]
    for left, right in combinations(range(len(texts)), 2):
        if texts[left] == texts[right] or students[left] == students[right]:
            merged = expected[left] | expected[right]
            for row in merged:
                expected[row] = merged
    group_ids = np.array(find_groups(texts, group_keys=students, min_copy_word_count=1))
    assert [set(np.flatnonzero(group_ids == group_id)) for group_id in group_ids] == expected


@pytest.mark.parametrize("balance_rows", [False, True])
def test_splits_partition_rows_and_keep_groups_whole(seed, balance_rows):
    strata, group_ids, fold_count = make_grouped_rows(seed)
    splits = make_splits(
        assign_stratified_folds(strata, group_ids, fold_count, seed, balance_rows=balance_rows)
    )
    all_rows = list(range(len(strata)))
    assert len(splits) == min(fold_count, len(set(group_ids)))
    assert sorted(row for split in splits for row in split.test_indices) == all_rows
    for train_indices, test_indices in splits:
        assert sorted([*train_indices, *test_indices]) == all_rows
        train_groups = {group_ids[row] for row in train_indices}
        assert train_groups.isdisjoint(group_ids[row] for row in test_indices)


@pytest.mark.parametrize("balance_rows", [False, True])
def test_ungrouped_fold_sizes_differ_by_at_most_one_per_stratum(seed, balance_rows):
    strata, _, fold_count = make_grouped_rows(seed)
    fold_ids = assign_stratified_folds(
        strata, range(len(strata)), fold_count, seed, balance_rows=balance_rows
    )
    assert compute_size_range(fold_ids, fold_count) <= 1
    for stratum in set(strata):
        assert compute_size_range(fold_ids[[other == stratum for other in strata]], fold_count) <= 1


def test_default_assignment_is_round_robin_in_stratum_order(seed):
    # Trained models, and so their grades, depend on this exact assignment.
    strata, group_ids, fold_count = make_grouped_rows(seed)
    order = list(dict.fromkeys(group_ids))
    random.Random(seed).shuffle(order)
    order.sort(key=lambda group_id: strata[group_ids.index(group_id)])
    expected = [order.index(group_id) % fold_count for group_id in group_ids]
    assert assign_stratified_folds(strata, group_ids, fold_count, seed).tolist() == expected


def test_balance_rows_compensates_for_a_large_group(seed):
    group_ids = [0] * 20 + list(range(1, 81))
    fold_ids = assign_stratified_folds([(0,)] * 100, group_ids, 5, seed, balance_rows=True)
    assert np.bincount(fold_ids).tolist() == [20] * 5


def test_split_restriction_preserves_order():
    split = Split(np.array([4, 0, 2]), np.array([3, 1])).restrict_to(np.array([1, 2, 4]))
    assert (split.train_indices.tolist(), split.test_indices.tolist()) == ([4, 2], [1])


def test_training_folds_group_long_copies_but_not_short_duplicates(seed):
    texts = [NINE_WORDS] * 4 + [EIGHT_WORDS] * 4
    fold_ids = assign_training_folds([make_example(*row) for row in enumerate(texts)], 5, seed)
    assert (len(set(fold_ids[:4])), len(set(fold_ids[4:]))) == (1, 4)


def test_evaluation_folds_are_independent_of_row_order(seed):
    rng = random.Random(seed)
    rows = [
        (make_example(index, f"text {rng.randrange(200)}", rng.randrange(3)), f"s{index // 2}")
        for index in range(60)
    ]

    def get_folds_by_id(rows):
        examples, students = zip(*rows, strict=True)
        folds = build_evaluation_folds(dict(enumerate(examples)), students, 4, seed)
        return {
            examples[index].answer.id: fold_id
            for index, fold_id in zip(folds.indices, folds.fold_ids, strict=True)
        }

    assert get_folds_by_id(rows) == get_folds_by_id(rng.sample(rows, len(rows)))


@pytest.mark.parametrize(
    ("duplicate_count", "expected_fold_count", "description"),
    [(4, 1, "repeated texts"), (30, 4, "repeated texts of over 8 words")],
)
def test_evaluation_folds_group_short_duplicates_unless_they_dominate(
    duplicate_count, expected_fold_count, description
):
    texts = ["no idea"] * duplicate_count + [f"text {index}" for index in range(12)]
    examples = {index: make_example(index, text) for index, text in enumerate(texts)}
    folds = build_evaluation_folds(examples, None, 4, 0)
    assert len(set(folds.fold_ids[folds.indices < duplicate_count])) == expected_fold_count
    assert folds.grouping_description == description


def test_evaluation_folds_reject_fewer_groups_than_folds():
    examples = {index: make_example(index, f"text {index}") for index in range(6)}
    with pytest.raises(RubricateError, match=r"3 folds .* there are 2\. Use fewer folds"):
        build_evaluation_folds(examples, ["ann", "bo"] * 3, 3, 0)
