"""Check ids against a roster, an assignment or the reviewed submissions."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from rubricate.peer.reviews import PeerRating
from rubricate.peer.validation.ids import ID_ROLES, count_ids, find_similar_ids, normalize_id
from rubricate.platform.errors import InputError, format_list


def validate_roster_ids(
    ratings: Sequence[PeerRating], id_columns: Sequence[Sequence[str]]
) -> dict[str, Sequence[str]]:
    """Require each grader and submission to be on the roster.

    A role with no id on the roster is exempt, because submissions may be anonymized.

    Args:
        ratings: The ratings to check.
        id_columns: The roster's alternative ids, such as its student numbers and its logins.

    Returns:
        The best-matching member of `id_columns` for each role that was checked.

    Raises:
        InputError: An id is not on the roster, or neither role has an id on it.
    """
    normalized_columns = [set(map(normalize_id, column)) for column in id_columns]
    columns_by_role = {}
    for role in ID_ROLES:
        keys = set(map(normalize_id, count_ids(ratings, role)))
        match_counts = [len(keys & column) for column in normalized_columns]
        if not any(match_counts):
            continue
        columns_by_role[role] = id_columns[match_counts.index(max(match_counts))]
        roster_ids = set(columns_by_role[role])
        for rating in ratings:
            if (raw_id := getattr(rating, role)) not in roster_ids:
                raise InputError(
                    f"{rating.location}: {role} {raw_id!r} is not on the roster. "
                    f"{_format_correction(raw_id, roster_ids)}, or add it to the roster."
                )
    if not columns_by_role:
        raise InputError(
            f"{ratings[0].location}: neither grader {ratings[0].grader!r} nor any other id is on "
            f"the roster, whose ids are: {format_list(id_columns[0], 3)}. "
            "Use a roster with the ids of the reviews."
        )
    return columns_by_role


def validate_assigned_pairs(
    ratings: Iterable[PeerRating], bundles: Mapping[str, Collection[str]]
) -> None:
    """Raise `InputError` unless each rating's submission is in its grader's entry of `bundles`."""
    bundle_sets = {grader: set(bundle) for grader, bundle in bundles.items()}
    for rating in ratings:
        if (bundle := bundle_sets.get(rating.grader)) is None:
            raise InputError(
                f"{rating.location}: grader {rating.grader!r} is not in the assignment. "
                f"{_format_correction(rating.grader, bundle_sets)}, or add its bundle to the "
                "assignment."
            )
        if rating.submission not in bundle:
            raise InputError(
                f"{rating.location}: submission {rating.submission!r} is not in the bundle of "
                f"grader {rating.grader!r} ({format_list(sorted(bundle))}). "
                f"{_format_correction(rating.submission, bundle)}, or add it to the assignment."
            )


def validate_submission_ids(
    locations_by_id: Mapping[str, str], submissions: Collection[str], *, allow_unreviewed: bool
) -> None:
    """Check the ids of anchors or machine grades against the reviewed `submissions`.

    Raises:
        InputError: An id is not in `submissions`. With `allow_unreviewed`, only if it is a
            variant of a submission that has no row of its own.
    """
    reviewed_ids = set(submissions)
    unmatched_keys = set(map(normalize_id, reviewed_ids - locations_by_id.keys()))
    for raw_id, location in locations_by_id.items():
        if raw_id in reviewed_ids:
            continue
        if not allow_unreviewed or normalize_id(raw_id) in unmatched_keys:
            raise InputError(
                f"{location}: id {raw_id!r} is not a submission in the reviews. "
                f"{_format_correction(raw_id, reviewed_ids)}, or delete the row."
            )


def _format_correction(raw_id: str, known_ids: Collection[str]) -> str:
    similar_ids = find_similar_ids(raw_id, known_ids)
    suggestion = f" (similar: {format_list(map(repr, similar_ids), 3)})" if similar_ids else ""
    return f"Correct the id{suggestion}"
