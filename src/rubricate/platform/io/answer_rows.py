"""Validating a table's rows, and converting them to answers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any

from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.io.column_names import (
    IDENTIFIER_PATTERN,
    IS_NUMBERED_COLUMN,
    MAX_POINTS_COLUMN,
    MAX_POINTS_PATTERN,
    OTHER_MAX_POINTS_COLUMN,
    OTHER_POINTS_COLUMN,
    UNREAD_COLUMN,
    find_columns,
    is_score_column,
)
from rubricate.platform.io.column_roles import ColumnRoles
from rubricate.platform.io.criterion_codes import build_code_parser, find_code_columns
from rubricate.platform.io.tables import (
    Row,
    Table,
    is_unlabeled,
    normalize_column_name,
    parse_boolean,
)
from rubricate.platform.io.trait_columns import find_trait_columns
from rubricate.platform.labels import parse_points_text
from rubricate.platform.text.markup import convert_html, find_attachments, is_html

MAX_CACHED_FIELD_ROWS = 1024
_FIELD_COLUMNS = (
    MAX_POINTS_COLUMN,
    OTHER_POINTS_COLUMN,
    OTHER_MAX_POINTS_COLUMN,
    UNREAD_COLUMN,
    IS_NUMBERED_COLUMN,
)
_SPLIT_TEXT = re.compile(r" [^\W\d_]+ [^\W\d_]+ [^\W\d_]")


class AnswerParser:
    """Converts the rows of a table whose columns have roles.

    Attributes:
        used_indices: The columns that are read, other than the student's names.
    """

    def __init__(self, table: Table, roles: ColumnRoles, *, with_codes: bool) -> None:
        self._table, self._roles = table, roles
        self._has_ids = bool(roles.id_indices)
        assigned_indices = roles.assigned_indices
        code_indices = find_code_columns(table, assigned_indices)
        trait_indices = find_trait_columns(table, assigned_indices)
        self._parse_codes = build_code_parser(table, code_indices if with_codes else ())
        self._trait_indices = trait_indices if roles.scores else {}
        self._field_indices = {
            name: index
            for name in _FIELD_COLUMNS
            for index in _find_field_columns(table.header, name)
            if index not in assigned_indices
        }
        self._get_field_cells = itemgetter(*self._field_indices.values() or [0])
        self._field_cache: dict[Any, dict[str, Any]] = {}
        self._identifier_indices = [
            index
            for index in find_columns(table.header, IDENTIFIER_PATTERN)
            if index in roles.id_indices or index not in assigned_indices
        ]
        self._precedes_score = any(map(is_score_column, table.header[roles.text + 1 :][:1]))
        self.used_indices = assigned_indices.union(
            code_indices if with_codes else (),
            self._field_indices.values(),
            *self._trait_indices.values(),
        )

    def parse_rows(self, rows: Iterable[Row]) -> Iterator[Answer]:
        """Convert rows to answers: lazily, unless each row is one rating and rows must be merged.

        Raises:
            InputError: There are no rows, or a row is invalid.
        """
        answers = self._iter_answers(rows)
        return answers if self._roles.rater is None else _merge_ratings(answers)

    def _iter_answers(self, rows: Iterable[Row]) -> Iterator[Answer]:
        number = 0
        for number, row in enumerate(rows, 1):
            yield self._parse_row(row, number)
        if not number:
            raise InputError(
                f"{self._table.source} has a header but no answers. Add rows below it."
            )

    def _parse_row(self, row: Row, number: int) -> Answer:
        table, roles, cells = self._table, self._roles, row.cells
        # Absent columns are skipped without a call, because this runs for every row.
        fields = self._get_fields(row) if self._field_indices else {}
        if not self._has_ids:
            fields[IS_NUMBERED_COLUMN] = True
        if roles.item is not None:
            fields["item"] = roles.get_item(row)
        if roles.question is not None:
            fields["question"] = _convert_prompt(cells[roles.question].strip())
        if roles.reference is not None:
            fields["reference"] = _convert_prompt(cells[roles.reference].strip())
        if self._identifier_indices:
            identifiers = [cells[index].strip() for index in self._identifier_indices]
            fields["identifiers"] = tuple(filter(None, identifiers))
        if self._trait_indices:
            fields["traits"] = {
                trait: labels
                for trait, indices in self._trait_indices.items()
                if (labels := _get_labels(row, indices))
            }
        markup = cells[roles.text]
        if "<" in markup and is_html(markup) and (attachments := find_attachments(markup)):
            fields[UNREAD_COLUMN] = fields.get(UNREAD_COLUMN) or ", ".join(attachments)
        return Answer(
            roles.get_id(row) if self._has_ids else str(number),
            self._parse_text(row),
            marks=_parse_ratings(table, roles, row),
            origin=table.format_location(row),
            codes=self._parse_codes(row),
            **fields,
        )

    def _parse_text(self, row: Row) -> str:
        index = self._roles.text
        text = row.cells[index]
        # With its last cell omitted, a row that was split at a comma still has the right length.
        if self._precedes_score and _SPLIT_TEXT.match(row.cells[index + 1]) and text[:1] != " ":
            raise InputError(
                f"{self._table.format_location(row)}: the answer seems to continue under "
                f"{self._table.header[index + 1]!r} ({row.cells[index + 1][:60]!r}). Join the two "
                "cells, and put double quotes around the answer."
            )
        return _convert_markup(text)

    def _get_fields(self, row: Row) -> dict[str, Any]:
        """Like `_parse_fields`, but cached, because an export repeats a few distinct values."""
        key = self._get_field_cells(row.cells)
        if (fields := self._field_cache.get(key)) is None:
            fields = self._parse_fields(row)
            if len(self._field_cache) < MAX_CACHED_FIELD_ROWS:
                self._field_cache[key] = fields
        return fields.copy()

    def _parse_fields(self, row: Row) -> dict[str, Any]:
        """Return the `Answer` fields that are read from columns of the same name."""
        fields: dict[str, Any] = {}
        for name, index in self._field_indices.items():
            cell = row.cells[index].strip()
            if name == UNREAD_COLUMN:
                fields[name] = cell
            elif name == IS_NUMBERED_COLUMN:
                fields[name] = bool(parse_boolean(cell))
            elif (points := _parse_points(cell)) is not None:
                fields[name] = points
            elif not is_unlabeled(cell):
                raise InputError(
                    f"{self._table.format_location(row)}: {cell[:60]!r} under "
                    f"{self._table.header[index]!r} is not a number. Correct or clear it."
                )
        return fields


def _find_field_columns(header: list[str], field_name: str) -> list[int]:
    indices = find_columns(header, normalize_column_name(field_name))
    if field_name == MAX_POINTS_COLUMN and not indices:
        return find_columns(header, MAX_POINTS_PATTERN)[:1]
    return indices


def _parse_points(cell: str) -> float | None:
    points = parse_points_text(cell)
    return None if points is None else float(points)


def _convert_markup(text: str) -> str:
    return convert_html(text) if "<" in text and is_html(text) else text


# A question and its reference answer are repeated on every row.
_convert_prompt = lru_cache(maxsize=64)(_convert_markup)


def _get_stripped_cell(row: Row, index: int | None) -> str:
    return "" if index is None else row.cells[index].strip()


def _get_labels(row: Row, indices: list[int]) -> list[str]:
    return [row.cells[index].strip() for index in indices if not is_unlabeled(row.cells[index])]


def _parse_ratings(table: Table, roles: ColumnRoles, row: Row) -> dict[str, str]:
    """Return labels by rater. A repeated rater name gets its column number as a suffix."""
    ratings: dict[str, str] = {}
    for index in roles.scores:
        rater = _get_stripped_cell(row, roles.rater) or table.header[index]
        if not is_unlabeled(label := row.cells[index].strip()):
            ratings[f"{rater} ({index + 1})" if rater in ratings else rater] = label
    return ratings


def _merge_ratings(ratings: Iterable[Answer]) -> Iterator[Answer]:
    """Merge the rows in which different raters label the same answer."""
    answers: dict[tuple[str, str, str], Answer] = {}
    latest_texts: dict[tuple[str, str], str] = {}
    for rating in ratings:
        # The text is often present only in an answer's first row.
        if rating.text or not rating.id:
            latest_texts[rating.item, rating.id] = rating.text
        key = (rating.item, rating.id, latest_texts.get((rating.item, rating.id), ""))
        previous = answers.setdefault(key, rating)
        for rater, label in rating.marks.items():
            if previous.marks.get(rater, label) != label:
                raise InputError(
                    f"{rating.location}: {rater} has already given answer {rating.id} another mark "
                    f"({previous.location}). Keep one of the two rows."
                )
        # A code applies if any rater applied it, to the largest fraction given.
        codes = {**previous.codes} | {
            code: max(tick, previous.codes.get(code, tick)) for code, tick in rating.codes.items()
        }
        traits = {**previous.traits}
        if rating is not previous:
            for trait, labels in rating.traits.items():
                traits[trait] = traits.get(trait, []) + labels
        answers[key] = replace(
            previous, marks={**previous.marks, **rating.marks}, codes=codes, traits=traits
        )
    return iter(answers.values())
