"""Assignment designs: k submissions per grader, k graders per submission, no self-grading."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numba import njit

from rubricate.peer.difference_sets import (
    build_singer_difference_set,
    count_plane_points,
    find_golomb_ruler,
    find_sidon_set,
    is_plane_order,
)
from rubricate.peer.reviews import MAX_RATINGS, IntArray, label_components
from rubricate.platform.errors import InputError, format_list

MAX_BUNDLE_SIZE = 25
SWAPS_PER_EDGE = 10


@dataclass(frozen=True)
class Assignment:
    """The result of `assign`."""

    bundles: dict[str, list[str]]
    """The submission ids that each student grades, in random order."""
    notes: tuple[str, ...]

    def to_rows(self) -> list[dict[str, str | None]]:
        """Return a table that `read_reviews` accepts once its `rank` column is filled in."""
        return [
            {"grader": grader, "submission": submission, "rank": None}
            for grader, bundle in self.bundles.items()
            for submission in bundle
        ]


def assign(
    students: Sequence[str] | int, size: int = 6, design: str = "random", seed: int = 0
) -> Assignment:
    """Assign each student a bundle of other students' submissions.

    Args:
        students: Student ids, or a count to number from 1. A submission has its author's id.
        size: The number of submissions per bundle.
        design: A key of `DESIGNS`.
        seed: The random seed. The order of `students` does not affect the bundles.

    Raises:
        InputError: An id is duplicated, or the design is infeasible for these sizes.
    """
    if isinstance(students, int):
        validate_class_size(students, size)
        students = [str(number) for number in range(1, students + 1)]
    duplicate_ids = [student for student, id_count in Counter(students).items() if id_count > 1]
    if duplicate_ids:
        raise InputError(
            f"These students are listed twice: {format_list(duplicate_ids)}. List each once."
        )
    sorted_ids = sorted(students)
    bundles = sample_bundles(len(sorted_ids), size, design, np.random.default_rng(seed))
    bundles_by_id = {
        student: [sorted_ids[index] for index in bundle]
        for student, bundle in zip(sorted_ids, bundles, strict=True)
    }
    components = label_components(len(sorted_ids), bundles[:, 0].repeat(size), bundles.ravel())
    notes = []
    if (component_count := components.max() + 1) > 1:
        notes.append(
            f"These bundles divide the class into {component_count} groups that cannot be "
            "compared. The square-free design always makes one group."
        )
    return Assignment({student: bundles_by_id[student] for student in students}, tuple(notes))


def validate_class_size(student_count: int, bundle_size: int) -> None:
    """Raise `InputError` unless the sizes are feasible for the random design."""
    if not 2 <= bundle_size <= MAX_BUNDLE_SIZE:
        raise InputError(f"The bundle size must be from 2 to {MAX_BUNDLE_SIZE}, got {bundle_size}.")
    if student_count <= bundle_size:
        raise InputError(
            f"Bundles of {bundle_size} need at least {bundle_size + 1} students, because nobody "
            f"grades their own answer, got {student_count}. Add students or reduce the bundle size."
        )
    if student_count * bundle_size > MAX_RATINGS:
        raise InputError(
            f"Bundles of {bundle_size} allow at most {MAX_RATINGS // bundle_size:,} students, "
            f"got {student_count:,}. Split the class."
        )


def sample_bundles(
    student_count: int, bundle_size: int, design: str, rng: np.random.Generator
) -> IntArray:
    """Build a design, and randomly relabel its students.

    Returns:
        Shape (student_count, bundle_size). Row g contains the submissions that student g grades.
    """
    if design not in DESIGNS:
        raise InputError(f"Unknown design {design!r}. Use one of {format_list(DESIGNS)}.")
    validate_class_size(student_count, bundle_size)
    bundles = DESIGNS[design](student_count, bundle_size, rng)
    permutation = rng.permutation(student_count)
    return rng.permuted(permutation[bundles][np.argsort(permutation)], axis=1)


def _build_cyclic_design(offsets: Sequence[int], modulus: int) -> IntArray:
    """Return every cyclic shift of `offsets`, ordered so that row g does not contain g."""
    unused_offset = next(offset for offset in count() if offset not in offsets)
    return (np.arange(modulus)[:, None] + np.array(offsets) - unused_offset) % modulus


def _build_random_design(
    student_count: int, bundle_size: int, rng: np.random.Generator
) -> IntArray:
    bundles = _build_cyclic_design(range(bundle_size), student_count)
    for _ in range(SWAPS_PER_EDGE):
        _swap_edges(bundles, rng.integers(bundles.size, size=bundles.size))
    return bundles


@njit(cache=True)
def _swap_edges(bundles: IntArray, partner_indices: IntArray) -> None:
    """Swap flat entry i with `partner_indices[i]`, unless that makes a self-loop or multi-edge."""
    bundle_size = bundles.shape[1]
    for index, partner_index in enumerate(partner_indices):
        grader_a, column_a = divmod(index, bundle_size)
        grader_b, column_b = divmod(partner_index, bundle_size)
        submission_a, submission_b = bundles[grader_a, column_a], bundles[grader_b, column_b]
        if not (
            submission_b == grader_a
            or submission_a == grader_b
            or submission_b in bundles[grader_a]
            or submission_a in bundles[grader_b]
        ):
            bundles[grader_a, column_a], bundles[grader_b, column_b] = submission_b, submission_a


def _build_square_free_design(
    student_count: int, bundle_size: int, rng: np.random.Generator
) -> IntArray:
    if offsets := find_sidon_set(student_count, bundle_size, rng):
        return _build_cyclic_design(offsets, student_count)
    min_students = max(student_count, count_plane_points(bundle_size - 1))
    feasible_count = next(n for n in count(min_students) if find_golomb_ruler(n, bundle_size))
    feasible_size = next(
        k for k in range(bundle_size - 1, 1, -1) if find_golomb_ruler(student_count, k)
    )
    raise InputError(
        f"Found no square-free design for {student_count} students and bundles of {bundle_size}. "
        f"It works with {feasible_count} students, or with bundles of {feasible_size}. "
        "The random design supports any class size."
    )


def _build_planes_design(
    student_count: int, bundle_size: int, rng: np.random.Generator
) -> IntArray:
    order = bundle_size - 1
    if not is_plane_order(order):
        valid_sizes = [k for k in range(2, MAX_BUNDLE_SIZE + 1) if is_plane_order(k - 1)]
        raise InputError(
            f"The planes design takes bundles of {format_list(valid_sizes, 20)}, got {bundle_size}."
        )
    point_count = count_plane_points(order)
    _validate_divisibility(
        "planes", student_count, bundle_size, divisor=point_count, min_students=point_count
    )
    plane = _build_cyclic_design(build_singer_difference_set(order), point_count)
    return np.concatenate([plane + start for start in range(0, student_count, point_count)])


def _build_blocks_design(
    student_count: int, bundle_size: int, rng: np.random.Generator
) -> IntArray:
    _validate_divisibility(
        "blocks", student_count, bundle_size, divisor=bundle_size, min_students=2 * bundle_size
    )
    next_block_indices = np.arange(student_count) // bundle_size + 1
    return (next_block_indices[:, None] * bundle_size + np.arange(bundle_size)) % student_count


def _validate_divisibility(
    design: str, student_count: int, bundle_size: int, *, divisor: int, min_students: int
) -> None:
    if student_count % divisor or student_count < min_students:
        nearest_counts = sorted(
            {max(min_students, (student_count // divisor + step) * divisor) for step in (0, 1)}
        )
        raise InputError(
            f"The {design} design with bundles of {bundle_size} needs a multiple of {divisor} "
            f"students, such as {' or '.join(map(str, nearest_counts))}, got {student_count}. "
            "The random design supports any class size."
        )


DESIGNS: dict[str, Callable[[int, int, np.random.Generator], IntArray]] = {
    "random": _build_random_design,
    "square-free": _build_square_free_design,
    "planes": _build_planes_design,
    "blocks": _build_blocks_design,
}
