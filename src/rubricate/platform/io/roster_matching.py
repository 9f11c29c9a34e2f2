"""Matching the ids of a grades file to the students of a roster."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.roster import Roster, RosterStudent
from rubricate.platform.io.tables import normalize_column_name

_NAME_COLUMN = "Student"
_PARTICIPANT_PREFIX = re.compile(r"^participant (?=\d+$)")


class RosterMatch(NamedTuple):
    """The result of `match_roster`."""

    students: dict[str, RosterStudent]
    """By id in the grades."""
    unmatched_ids: tuple[str, ...]
    """The ids that match no student, or several."""
    ungraded_students: tuple[RosterStudent, ...]
    """The students whom no id matches."""


def match_roster(
    student_ids: Collection[str], roster: Roster, id_column: str | None = None
) -> RosterMatch:
    """Match by `id_column`, else by the roster's id or name column with the most matches.

    Raises:
        InputError: No id matches, two columns match equally well but disagree, or two ids match
            the same student.
    """
    matches_by_column = {
        column_name: _match_column(student_ids, roster, column_name)
        for column_name in _select_columns(roster, id_column)
    }
    best_column = max(matches_by_column, key=lambda name: len(matches_by_column[name]))
    best_matches = matches_by_column[best_column]
    if not best_matches:
        raise InputError(
            f"No id matches a student of {roster.source}. The ids are {format_list(student_ids, 3)}"
            f". Check that the roster is of this class, and that one of its columns has these ids."
        )
    indices = dict(best_matches)
    for column_name, matches in matches_by_column.items():
        if len(matches) == len(best_matches) and any(
            best_matches.get(student_id, index) != index or student_id.isdigit()
            for student_id, index in matches.items() - best_matches.items()
        ):
            raise InputError(
                f"The ids match different students of {roster.source} by {best_column!r} and by "
                f"{column_name!r}. Choose the column with --id-column."
            )
        # A number can equal another kind of id by coincidence. A name or an email cannot.
        indices = {key: index for key, index in matches.items() if not key.isdigit()} | indices
    ids_by_index: dict[int, str] = {}
    for student_id, index in indices.items():
        if (previous_id := ids_by_index.setdefault(index, student_id)) != student_id:
            raise InputError(
                f"{previous_id[:60]!r} and {student_id[:60]!r} are the same student in "
                f"{roster.source}. Use one id for each student."
            )
    return RosterMatch(
        {student_id: roster.students[index] for student_id, index in indices.items()},
        tuple(student_id for student_id in student_ids if student_id not in indices),
        tuple(student for i, student in enumerate(roster.students) if i not in ids_by_index),
    )


def _select_columns(roster: Roster, id_column: str | None) -> list[str]:
    column_names = [*roster.id_columns, _NAME_COLUMN]
    if id_column is None:
        return column_names
    for name in column_names:
        if normalize_column_name(name) == normalize_column_name(id_column):
            return [name]
    raise InputError(
        f"{roster.source} has no id column {id_column!r}. Use one of: {format_list(column_names)}."
    )


def _match_column(student_ids: Collection[str], roster: Roster, column_name: str) -> dict[str, int]:
    """Return the index in `roster.students` for each id that matches exactly one student."""
    indices_by_key = defaultdict(list)
    for index, student in enumerate(roster.students):
        value = student.name if column_name == _NAME_COLUMN else student.ids.get(column_name, "")
        indices_by_key[_normalize_id(value)].append(index)
    candidates = ((key, indices_by_key[_normalize_id(key)]) for key in student_ids)
    return {student_id: indices[0] for student_id, indices in candidates if len(indices) == 1}


def _normalize_id(student_id: str) -> str:
    """Equate `Lee, Ann` with `ann lee`, and `Participant 41` with `41`. Keep leading zeros."""
    last_name, _, first_name = unicodedata.normalize("NFC", student_id).casefold().partition(",")
    return _PARTICIPANT_PREFIX.sub("", " ".join(f"{first_name} {last_name}".split()))
