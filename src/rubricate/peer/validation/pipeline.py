"""Run every check on parsed reviews: ids first, since a mistyped grader also splits a bundle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rubricate.peer.reviews import PeerRating
from rubricate.peer.validation.ids import (
    ID_ROLES,
    count_ids,
    validate_id_variants,
    validate_task_ids,
)
from rubricate.peer.validation.membership import validate_assigned_pairs, validate_roster_ids
from rubricate.peer.validation.values import validate_ranks, validate_scores
from rubricate.platform.errors import format_list


@dataclass
class ParsedReviews:
    """The content of a file of reviews, before validation."""

    ratings: list[PeerRating] = field(default_factory=list)
    unrated_rows: list[PeerRating] = field(default_factory=list)
    """Rows with no rank or score. Their `rank` is NaN."""
    has_rank_column: bool = False
    """Whether ranks were typed, rather than derived from scores or from an order."""
    notes: list[str] = field(default_factory=list)


def validate_reviews(
    parsed: ParsedReviews,
    *,
    roster_id_columns: Sequence[Sequence[str]] | None,
    bundles: Mapping[str, Sequence[str]] | None,
    exact_ids: bool,
    min_score: float | None,
    max_score: float | None,
) -> list[str]:
    """Return warnings, or raise `InputError` for a mistyped id, rank or score."""
    warnings = []
    unconfirmed_roles: tuple[str, ...] = () if exact_ids or bundles is not None else ID_ROLES
    if bundles is not None:
        validate_assigned_pairs(parsed.ratings, bundles)
    if roster_id_columns is not None:
        roster_ids_by_role = validate_roster_ids(parsed.ratings, roster_id_columns)
        unconfirmed_roles = tuple(
            role for role in unconfirmed_roles if role not in roster_ids_by_role
        )
        for role in ID_ROLES:
            if role not in roster_ids_by_role:
                warnings.append(f"No {role} is on the roster, so it was not used for {role}s.")
            elif absent_ids := {*roster_ids_by_role[role]} - {*count_ids(parsed.ratings, role)}:
                warnings.append(
                    f"These students on the roster are not the {role} of any review: "
                    f"{format_list(sorted(absent_ids))}."
                )
    if "grader" in unconfirmed_roles:
        validate_id_variants(parsed.ratings, "grader")
    rows_by_task = defaultdict(list)
    for row in parsed.ratings + parsed.unrated_rows:
        rows_by_task[row.task].append(row)
    for rows in rows_by_task.values():
        if unconfirmed_roles:
            warnings += validate_task_ids(rows, unconfirmed_roles)
        if parsed.has_rank_column:
            validate_ranks(rows, bundles or {})
        warnings += validate_scores(rows, min_score, max_score)
    return warnings
