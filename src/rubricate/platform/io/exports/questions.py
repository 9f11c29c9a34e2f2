"""Finding the questions of a wide table, and the columns that belong to each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from rubricate.platform.errors import InputError
from rubricate.platform.io.column_names import is_score_column
from rubricate.platform.io.exports.cells import parse_points, parse_question_text
from rubricate.platform.io.exports.patterns import find_column, find_columns, match_pattern
from rubricate.platform.io.tables import Table, normalize_column_name

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema

MAX_QUESTIONS = 500
NUMBERED_SCORE_COLUMN = re.compile(r"(score|mark|grade|points|label|level)(\d+)")


@dataclass(frozen=True, kw_only=True)
class Question:
    """One question of a wide table, and the indices of its columns."""

    item: str
    text: str
    answer_index: int
    is_free_text: bool = True
    """False if the export shows that it is not, as for multiple choice."""
    score_indices: dict[str, int] = field(default_factory=dict)
    """The columns of labels, keyed by rater."""
    points_index: int | None = None
    """The platform's own score, which is the label unless the user added other score columns."""
    auto_points_index: int | None = None
    """Applies to the rows in which `points_index` is empty."""
    max_points: Decimal | None = None
    max_points_index: int | None = None
    status_index: int | None = None
    """Whether `points_index` has been graded."""
    text_index: int | None = None
    reference_index: int | None = None

    @property
    def indices(self) -> set[int | None]:
        return {
            self.answer_index,
            *self.score_indices.values(),
            self.points_index,
            self.auto_points_index,
            self.max_points_index,
            self.status_index,
            self.text_index,
            self.reference_index,
        }


def parse_max_points(pattern: str, column_name: str) -> Decimal | None:
    """Return the group `max` of `pattern`, as in `Grade/10.00`."""
    match = match_pattern(pattern, column_name)
    return parse_points(match.groupdict("").get("max", "")) if match else None


def _is_adjacent_score(schema: "WideSchema", answer_name: str, score_name: str) -> bool:
    # Excel truncates a table's column names, so only the start of a long one is compared.
    name_pattern = re.escape(answer_name[:200]) + (".*" if len(answer_name) > 200 else "")
    pattern = schema.adjacent_score_column
    return bool(
        match_pattern(pattern.replace("{name}", ".*"), score_name)
        and match_pattern(pattern.replace("{name}", name_pattern), score_name)
    )


class QuestionFinder:
    """Applies a schema's patterns to the header of a wide table."""

    def __init__(self, table: Table, schema: "WideSchema") -> None:
        self._source, self._header, self._schema = table.source, table.header, schema
        self._normalized_header = [normalize_column_name(name) for name in table.header]
        self._adjacent_score_indices = {
            index
            for index in range(1, len(table.header))
            if _is_adjacent_score(schema, table.header[index - 1], table.header[index])
        }

    def find_questions(self) -> list[Question]:
        schema = self._schema
        reserved_indices = set(find_columns(self._header, *schema.reserved_columns))
        return self.build_questions(
            [
                index
                for index, column_name in enumerate(self._header)
                if index not in reserved_indices
                and (not schema.adjacent_score_column or self._has_adjacent_score(index))
                and match_pattern(schema.answer_column, column_name)
                and not is_score_column(column_name)
            ]
        )

    def build_questions(self, answer_indices: Sequence[int]) -> list[Question]:
        """Build questions with distinct items.

        Raises:
            InputError: There are over `MAX_QUESTIONS` indices.
        """
        if len(answer_indices) > MAX_QUESTIONS:
            raise InputError(
                f"{self._source} has {len(answer_indices):,} questions, and the limit is "
                f"{MAX_QUESTIONS}. Remove the columns that need no grading."
            )
        questions, item_counts = [], Counter[str]()
        for question in map(self.build_question, answer_indices):
            # A form can repeat a prompt, such as "Explain your answer", for different questions.
            item_counts[question.item] += 1
            suffix = f" ({item_counts[question.item]})" if item_counts[question.item] > 1 else ""
            text = question.text and question.text + suffix
            questions.append(replace(question, item=question.item + suffix, text=text))
        score_indices = {i for question in questions for i in question.score_indices.values()}
        return [question for question in questions if question.answer_index not in score_indices]

    def build_question(self, index: int) -> Question:
        schema, column_name = self._schema, self._header[index]
        match = match_pattern(schema.answer_column, column_name)
        groups = match.groupdict("") if match else {}
        item, number = groups.get("item") or column_name, groups.get("n", "")

        def find_related_column(pattern: str) -> int | None:
            return find_column(self._header, pattern.replace("{n}", re.escape(number)))

        points_index: int | None = index + 1
        if not (match and self._has_adjacent_score(index)):
            points_index = find_related_column(schema.score_column)
        max_points = None
        score_indices = self._find_named_score_columns([column_name, item, f"q{number}"], number)
        if points_index is not None:
            pattern = schema.adjacent_score_column or schema.score_column.replace("{n}", ".+")
            max_points = parse_max_points(pattern, self._header[points_index])
            added_indices = {rater: i for rater, i in score_indices.items() if i != points_index}
            score_indices = added_indices or {"score": points_index}
        return Question(
            item=item,
            text=parse_question_text(groups.get("question", "")),
            answer_index=index,
            score_indices=score_indices,
            points_index=points_index,
            auto_points_index=find_related_column(schema.auto_score_column),
            max_points=max_points,
            max_points_index=find_related_column(schema.max_points_column),
            status_index=find_related_column(schema.graded_column),
            text_index=find_related_column(schema.question_column),
            reference_index=find_related_column(schema.reference_column),
        )

    def _has_adjacent_score(self, index: int) -> bool:
        return index + 1 in self._adjacent_score_indices

    def _find_named_score_columns(self, question_names: list[str], number: str) -> dict[str, int]:
        """Find score columns that name their question: `Q1 score`, `rater2_q1` or `Mark 1`."""
        affixes = {normalize_column_name(name) for name in question_names} - {"", "q"}
        score_indices: dict[str, int] = {}
        for index, name in enumerate(self._normalized_header):
            # These are matched by adjacency, since two questions can have the same text.
            if index in self._adjacent_score_indices:
                continue
            raters = {name.removeprefix(affix) for affix in affixes}
            raters |= {name.removesuffix(affix) for affix in affixes if not affix.isdigit()}
            if (match := NUMBERED_SCORE_COLUMN.fullmatch(name)) and match[2] == number:
                raters.add(match[1])
            score_indices |= dict.fromkeys(filter(is_score_column, sorted(raters - {name})), index)
        return score_indices
