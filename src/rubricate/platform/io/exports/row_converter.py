"""Converting the rows of a wide table to long rows, one question at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rubricate.platform.io.exports.cells import parse_points, parse_question_text
from rubricate.platform.io.exports.long_table import LongLayout, Response
from rubricate.platform.io.exports.other_points import OtherPointsReader
from rubricate.platform.io.exports.questions import Question
from rubricate.platform.io.exports.responses import ResponseReader
from rubricate.platform.io.exports.zeros import ZeroStatistics
from rubricate.platform.io.tables import Row, Table

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema


@dataclass(frozen=True)
class RowConverter:
    table: Table
    schema: "WideSchema"
    layout: LongLayout
    other_points: OtherPointsReader
    zeros: str | None

    @cached_property
    def _loaded_student_cells(self) -> list[tuple[str, ...]]:
        """Shared by the questions. Empty for a streamed table, whose memory must not grow."""
        rows = self.table.rows if isinstance(self.table.rows, list) else []
        return [self.layout.format_student(row, number) for number, row in enumerate(rows, 1)]

    def iter_rows(self, question: Question, statistics: ZeroStatistics | None) -> Iterator[Row]:
        schema, reader = self.schema, ResponseReader(self.schema, question)
        score_indices = [question.score_indices.get(rater) for rater in self.layout.raters]

        if statistics and statistics.is_zero_a_label(self.zeros):
            statistics = None

        def get_prompt(row: Row) -> str:
            return parse_question_text(reader.get_text(row, question.text_index))

        def get_label(row: Row, index: int | None, text: str) -> str:
            label = reader.get_label(row, index)
            if statistics and index == question.points_index and parse_points(label) == 0:
                is_label = statistics.is_zero_a_label(self.zeros, is_blank=not text.strip())
                return label if is_label else ""
            return label

        # If a quiz slot draws its question at random, each question text is a separate item.
        prompts = filter(None, map(get_prompt, self.table.rows))
        first_prompt = "" if question.text_index is None else next(prompts, "")
        is_randomized = bool(first_prompt) and any(prompt != first_prompt for prompt in prompts)

        loaded = self._loaded_student_cells
        for number, row in enumerate(self.table.rows, 1):
            if not reader.is_asked(row):
                continue
            prompt = (first_prompt and get_prompt(row)) or first_prompt or question.text
            text, unread = schema.parse_answer(reader.get_text(row, question.answer_index))
            response = Response(
                prompt if is_randomized else question.item,
                prompt,
                reader.get_text(row, question.reference_index),
                text,
                unread,
                [get_label(row, index, text) for index in score_indices],
                reader.get_max_points(row),
                *self.other_points.get_points(row),
            )
            student = loaded[number - 1] if loaded else self.layout.format_student(row, number)
            yield self.layout.format_row(row, student, response)
