"""Assigning roles to columns: id, text, item, question, reference, scores and rater."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median

from rubricate.platform.errors import AmbiguityError, format_list
from rubricate.platform.io.column_names import (
    FIRST_NAME_PATTERN,
    LAST_NAME_PATTERN,
    NO_COLUMN,
    NUMBERED_SCORE_PATTERN,
    ORDINAL_SCORE_PATTERN,
    ROLE_PATTERNS,
    SINGLE_SCORE_PATTERN,
    is_role_column,
    normalize_score_name,
)
from rubricate.platform.io.exports.registry import is_export_column
from rubricate.platform.io.tables import Row, Table, normalize_column_name, unescape_cell
from rubricate.platform.labels import parse_label_number

# Below this fraction of the rated rows, a resolved score only adjudicates disagreements.
_MIN_RESOLVED_FRACTION = 0.9
# Allows for an average that was rounded to one decimal place.
_AVERAGE_TOLERANCE = 0.06


@dataclass(frozen=True)
class ColumnRoles:
    """Indices into a table's header."""

    text: int
    id: int | None
    item: int | None
    question: int | None
    reference: int | None
    scores: tuple[int, ...]
    rater: int | None
    """Set if each row is one rating, rather than one answer."""
    name_parts: tuple[int, ...] = ()
    """The first and last name, if they form the id because `id` is None."""

    @property
    def id_indices(self) -> tuple[int, ...]:
        return self.name_parts if self.id is None else (self.id,)

    @property
    def assigned_indices(self) -> set[int]:
        indices = (self.text, self.item, self.question, self.reference, self.rater)
        return {*self.id_indices, *self.scores, *(i for i in indices if i is not None)}

    def get_id(self, row: Row) -> str:
        """Return "" if the table has no id columns."""
        if self.id is not None:
            return unescape_cell(row.cells[self.id])
        return " ".join(unescape_cell(row.cells[i]).strip() for i in self.name_parts).strip()

    def get_item(self, row: Row) -> str:
        return "" if self.item is None else unescape_cell(row.cells[self.item]).strip()

    def format_summary(self, table: Table) -> str:
        indices_by_role: dict[str, Sequence[int | None]] = {
            "id": self.id_indices,
            "text": [self.text],
            "item": [self.item],
            "marks": self.scores,
            "rater": [self.rater],
            "question": [self.question],
            "reference": [self.reference],
        }
        descriptions = [
            f"{role} from {format_list(names)}"
            for role, indices in indices_by_role.items()
            if (names := [repr(table.header[index]) for index in indices if index is not None])
        ]
        if not self.id_indices:
            descriptions.insert(0, "id from the row order")
        return f"{table.source}: read {'; '.join(descriptions)}."


def is_answer_column(column_name: str) -> bool:
    """The `ColumnPredicate` that detects the header of a table of answers."""
    return is_role_column(column_name) or is_export_column(column_name)


def assign_column_roles(
    table: Table,
    *,
    id: str | None,
    text: str | None,
    item: str | None,
    scores: Sequence[str] | None,
) -> ColumnRoles:
    """Look up the specified columns, and detect by name those that are None.

    Raises:
        InputError: A specified column is missing.
        AmbiguityError: No column contains the text, or several columns fit one role.
    """
    specified_names = {"id": id, "text": text, "item": item}
    indices: dict[str, int | None] = {
        role: None if (role, name) == ("id", NO_COLUMN) else table.get_column_index(name)
        for role, name in specified_names.items()
        if name
    }
    score_indices = tuple(dict.fromkeys(table.get_column_index(name) for name in scores or ()))
    assigned_indices = {*indices.values(), *score_indices}
    candidates = {
        index: normalize_column_name(column_name)
        for index, column_name in enumerate(table.header)
        if index not in assigned_indices
    }

    for role, patterns in ROLE_PATTERNS.items():
        if role not in indices:
            matches_by_priority = (_match_columns(candidates, pattern) for pattern in patterns)
            matches = next(filter(None, matches_by_priority), [])
            if len(matches) > 1 and role in specified_names:
                raise _build_ambiguity_error(table, matches, role)
            indices[role] = matches[0] if len(matches) == 1 else None
    text_index = indices["text"]
    if text_index is None:
        raise AmbiguityError(
            f"Cannot tell which column of {table.source} contains the answers. Name it with "
            f"--text. The columns are: {format_list(table.header, 40)}.",
            "text",
            list(filter(None, table.header)),
        )
    if scores is None:
        score_names = {index: normalize_score_name(table.header[index]) for index in candidates}
        score_indices = _detect_score_columns(table, score_names)
    name_parts = _find_name_parts(candidates) if indices["id"] is None and not id else ()
    has_ids = indices["id"] is not None or bool(name_parts)
    question_index = indices["question"]
    if indices["item"] is None and question_index is not None:
        # Without an item column, distinct questions are distinct items.
        questions = filter(None, (row.cells[question_index].strip() for row in table.rows))
        first_question = next(questions, "")
        if any(question != first_question for question in questions):
            indices["item"] = question_index
    return ColumnRoles(
        text=text_index,
        id=indices["id"],
        item=indices["item"],
        question=question_index,
        reference=indices["reference"],
        scores=score_indices,
        rater=indices["rater"] if len(score_indices) < 2 and has_ids else None,
        name_parts=name_parts,
    )


def _find_name_parts(candidates: dict[int, str]) -> tuple[int, ...]:
    first_indices = _match_columns(candidates, FIRST_NAME_PATTERN)
    last_indices = _match_columns(candidates, LAST_NAME_PATTERN)
    return (*first_indices, *last_indices) if len(first_indices) == len(last_indices) == 1 else ()


def _match_columns(candidates: dict[int, str], pattern: str) -> list[int]:
    return [index for index, name in candidates.items() if re.fullmatch(pattern, name)]


def _detect_score_columns(table: Table, candidates: dict[int, str]) -> tuple[int, ...]:
    numbered = _match_columns(candidates, NUMBERED_SCORE_PATTERN)
    single = _match_columns(candidates, SINGLE_SCORE_PATTERN)
    if len(numbered) > 1:
        resolved = [index for index in single if _is_resolved_score(table, index, numbered)]
        is_ambiguous = len(resolved) > 1
        indices = resolved or numbered
    else:
        # `score` with `score2` is two raters, but `label` with `label3` may be two scales.
        is_ambiguous = len(single) > 1 or bool(
            single and numbered and "2" not in candidates[numbered[0]]
        )
        indices = sorted(single + numbered + _match_columns(candidates, ORDINAL_SCORE_PATTERN))
    if is_ambiguous:
        raise _build_ambiguity_error(table, single + numbered, "score")
    return tuple(indices)


def _is_resolved_score(table: Table, index: int, rater_indices: list[int]) -> bool:
    """Whether the column is a sum or an adjudication, rather than the raters' mean or median."""
    rated_count = resolved_count = 0
    is_average = True
    for row in table.rows:
        parsed_ratings = (parse_label_number(row.cells[i]) for i in rater_indices)
        ratings = [rating for rating in parsed_ratings if rating is not None]
        score = parse_label_number(row.cells[index])
        rated_count += bool(ratings)
        resolved_count += score is not None
        if ratings and score is not None and is_average:
            averages = median(ratings), sum(ratings) / Decimal(len(ratings))
            is_average = any(abs(score - average) < _AVERAGE_TOLERANCE for average in averages)
    return not is_average and resolved_count >= _MIN_RESOLVED_FRACTION * rated_count


def _build_ambiguity_error(table: Table, indices: list[int], option: str) -> AmbiguityError:
    names = [table.header[index] for index in indices]
    role, usage = ("marks", " (once for each rater)") if option == "score" else (option, "")
    return AmbiguityError(
        f"More than one column of {table.source} could contain the {role}: {format_list(names)}. "
        f"Choose with --{option}{usage}. The columns are: {format_list(table.header, 40)}.",
        option,
        names,
    )
