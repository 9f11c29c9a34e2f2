import re
from collections import Counter
from itertools import chain, combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate.peer import assign
from rubricate.platform.errors import InputError


def assert_regular_design(bundles, student_count, bundle_size):
    assert len(bundles) == student_count
    assert all(
        len(set(bundle)) == bundle_size and grader not in bundle
        for grader, bundle in bundles.items()
    )
    assert Counter(chain.from_iterable(bundles.values())) == dict.fromkeys(bundles, bundle_size)


def count_pair_occurrences(bundles):
    return Counter(pair for bundle in bundles.values() for pair in combinations(sorted(bundle), 2))


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.integers(2, 12), st.integers(1, 60), st.integers(0, 1000))
def test_random_design_is_regular_for_any_class_size(bundle_size, extra_students, seed):
    student_count = bundle_size + extra_students
    bundles = assign(student_count, bundle_size, seed=seed).bundles
    assert_regular_design(bundles, student_count, bundle_size)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.integers(2, 8), st.integers(1, 120))
def test_square_free_design_succeeds_or_suggests_feasible_sizes(bundle_size, extra_students):
    cases = [(bundle_size + extra_students, bundle_size)]
    try:
        assign(*cases[0], "square-free")
    except InputError as error:
        match = re.search(r"works with (\d+) students, or with bundles of (\d+)", str(error))
        cases = [(int(match[1]), bundle_size), (bundle_size + extra_students, int(match[2]))]
    for student_count, feasible_size in cases:
        assignment = assign(student_count, feasible_size, "square-free")
        assert_regular_design(assignment.bundles, student_count, feasible_size)
        assert set(count_pair_occurrences(assignment.bundles).values()) == {1}
        assert not assignment.notes


@pytest.mark.parametrize("bundle_size", [2, 3, 4, 5, 6, 8, 9, 10, 12])
def test_planes_design_contains_each_pair_exactly_once(bundle_size):
    point_count = bundle_size * bundle_size - bundle_size + 1
    bundles = assign(2 * point_count, bundle_size, "planes").bundles
    assert_regular_design(bundles, 2 * point_count, bundle_size)
    assert list(count_pair_occurrences(bundles).values()) == [1] * (point_count * (point_count - 1))


def test_blocks_design_repeats_bundles_and_warns_of_disconnected_groups():
    assignment = assign(12, 3, "blocks")
    assert_regular_design(assignment.bundles, 12, 3)
    assert set(count_pair_occurrences(assignment.bundles).values()) == {3}
    assert "4 groups that cannot be compared" in assignment.notes[0]


def test_assign_depends_on_seed_but_not_roster_order():
    student_ids = ["007", "7", "1E1", "Zoë", "bo", "cy", "di"]
    assert assign(student_ids, 3).bundles == assign(student_ids[::-1], 3).bundles
    assert assign(student_ids, 3).bundles != assign(student_ids, 3, seed=1).bundles


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((6, 6), "at least 7 students"),
        ((10, 1), "from 2 to 25"),
        ((10, 3, "blocks"), "9 or 12"),
        ((30, 4, "planes"), "26 or 39"),
        ((43, 7, "planes"), "takes bundles of 2, 3, 4, 5, 6, 8"),
        ((10, 3, "latin"), "Use one of random"),
        ((10**9, 6), "Split the class"),
        ((["a", "b", "a"], 2), "listed twice: a"),
    ],
)
def test_assign_rejects_infeasible_design_and_suggests_fix(arguments, message):
    with pytest.raises(InputError, match=message):
        assign(*arguments)
