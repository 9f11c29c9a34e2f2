"""Detect mistyped ids from the reviews alone. Ids are never merged, since they may be distinct."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from unicodedata import normalize

from rapidfuzz import process
from rapidfuzz.distance import OSA

from rubricate.peer.reviews import PeerRating
from rubricate.platform.errors import InputError, format_list

ID_ROLES = ("grader", "submission")
MIN_SHARED_ID_FRACTION = 0.75
"""Graders and submissions share a namespace if this fraction of the graders are submissions."""
MIN_REGULAR_FRACTION = 0.6
"""A design is regular if this fraction of the students have the modal number of rows."""
MIN_REGULAR_ROW_COUNT = 3
MIN_FUZZY_ID_LENGTH = 3
"""Shorter ids are within one edit of many others, so only a transposition counts."""
MAX_FUZZY_QUERIES = 100
"""Bounds the edit-distance search, so that reading stays linear."""

_EXACT_IDS_HINT = "If the ids are distinct, use --exact-ids."
# Leading zeros, a spreadsheet's text prefix and decimal suffix, and zero-width characters.
_FORMATTING_PATTERN = re.compile(r"(?<![\d.])0+(?=\d)|^'|\.0*$|[\u200b-\u200d\u2060\ufeff]")


def normalize_id(raw_id: str) -> str:
    """Remove case and formatting: `S007`, `s7` and `s7.` become `s7`."""
    return _FORMATTING_PATTERN.sub("", " ".join(normalize("NFKC", raw_id).casefold().split()))


def find_similar_ids(raw_id: str, known_ids: Collection[str]) -> list[str]:
    """Return the `known_ids` that normalize like `raw_id`, else those a single typo away."""
    key = normalize_id(raw_id)
    if variants := [known_id for known_id in known_ids if normalize_id(known_id) == key]:
        return sorted(variants)
    matches = process.extract(
        raw_id, list(known_ids), scorer=OSA.distance, score_cutoff=1, limit=None
    )
    similar_ids = sorted(known_id for known_id, _, _ in matches)
    # Sequential ids have many neighbors by substitution, so a transposition is more specific.
    transposed_ids = [other for other in similar_ids if sorted(other) == sorted(raw_id)]
    return transposed_ids if transposed_ids or len(raw_id) < MIN_FUZZY_ID_LENGTH else similar_ids


def count_ids(rows: Iterable[PeerRating], role: str) -> Counter[str]:
    """Count the rows of each nonblank id in the field `role`."""
    counts = Counter(map(attrgetter(role), rows))
    del counts[""]
    return counts


def validate_id_variants(rows: Sequence[PeerRating], role: str) -> None:
    """Raise `InputError` if two ids in the field `role` differ only in case or formatting."""
    counts = count_ids(rows, role)
    for variants in _group_variants(counts):
        raise _build_variant_error(rows, [role], variants, counts)


def validate_task_ids(rows: Sequence[PeerRating], roles: Collection[str]) -> list[str]:
    """Check the ids of one task, and return warnings about those that may be valid.

    Args:
        rows: The task's rows, including unrated ones.
        roles: The members of `ID_ROLES` that no roster or assignment has confirmed.

    Raises:
        InputError: An id is a variant or a probable misspelling of another.
    """
    counts = {role: count_ids(rows, role) for role in ID_ROLES}
    student_ids = counts["grader"].keys() & counts["submission"].keys()
    is_shared = len(student_ids) >= max(1, MIN_SHARED_ID_FRACTION * len(counts["grader"]))
    compared_roles = [role for role in roles if is_shared or role == "submission"]
    total_counts = sum((counts[role] for role in compared_roles), Counter[str]())
    warnings = []
    if variant_groups := _group_variants(total_counts):
        bundles_by_submission = defaultdict(set)
        for row in rows:
            bundles_by_submission[row.submission].add((row.grader, row.bundle_id))
        for variants in variant_groups:
            # One bundle cannot contain a submission twice, so variants that share one are distinct.
            if not set.intersection(*(bundles_by_submission[variant] for variant in variants)):
                raise _build_variant_error(rows, compared_roles, variants, total_counts)
        warnings.append(
            "These count as different submissions: "
            f"{format_list(map(' and '.join, variant_groups), 6)}. "
            "If they are the same, spell them alike."
        )
    if is_shared:
        for role in roles:
            warnings += _validate_singleton_ids(rows, role, counts[role], student_ids)
    return warnings


def _group_variants(ids: Iterable[str]) -> list[list[str]]:
    variants_by_key = defaultdict(list)
    for raw_id in ids:
        variants_by_key[normalize_id(raw_id)].append(raw_id)
    return [sorted(variants) for variants in variants_by_key.values() if len(variants) > 1]


def _build_variant_error(
    rows: Sequence[PeerRating], roles: Sequence[str], variants: list[str], counts: Counter[str]
) -> InputError:
    rare_id, *_, common_id = sorted(variants, key=lambda variant: (counts[variant], len(variant)))
    (role, rare_row), (_, common_row) = (
        next((role, row) for row in rows for role in roles if getattr(row, role) == variant)
        for variant in (rare_id, common_id)
    )
    return InputError(
        f"{rare_row.location}: {role} {rare_id!r} differs from {common_id!r} "
        f"({common_row.location}) only in case, leading zeros or formatting. "
        f"Use one spelling, such as {common_id!r}, in every row. {_EXACT_IDS_HINT}"
    )


def _validate_singleton_ids(
    rows: Sequence[PeerRating], role: str, counts: Counter[str], student_ids: set[str]
) -> list[str]:
    """Check ids that occur in one cell, while students occur as both grader and submission."""
    singleton_ids = [
        raw_id for raw_id, count in counts.items() if count == 1 and raw_id not in student_ids
    ][:MAX_FUZZY_QUERIES]
    if not singleton_ids:
        return []
    [(modal_count, frequency)] = Counter(
        counts[student] for student in sorted(student_ids)
    ).most_common(1)
    if modal_count < MIN_REGULAR_ROW_COUNT:
        return []
    rows_by_id = {getattr(row, role): row for row in rows}
    if frequency >= MIN_REGULAR_FRACTION * len(student_ids):
        # A typo moves a row from a student to a new id.
        incomplete_ids = [student for student in student_ids if counts[student] < modal_count]
        for raw_id in singleton_ids:
            if similar_ids := find_similar_ids(raw_id, incomplete_ids):
                raise InputError(
                    f"{rows_by_id[raw_id].location}: {role} {raw_id!r} occurs in no other row, "
                    f"and {similar_ids[0]!r} is the {role} in {counts[similar_ids[0]]} rows "
                    f"instead of {modal_count}. Correct the id. {_EXACT_IDS_HINT}"
                )
    descriptions = (f"{raw_id!r} ({rows_by_id[raw_id].location})" for raw_id in singleton_ids)
    return [
        f"These {role}s occur in only one row: {format_list(descriptions, 6)}. "
        "Check them with --roster or --assignment."
    ]
