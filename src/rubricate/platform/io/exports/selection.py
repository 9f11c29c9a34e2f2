"""Choosing which questions of a wide table become items, and which columns label them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.column_names import NO_COLUMN, ColumnSelection, is_score_column
from rubricate.platform.io.exports.patterns import find_column, match_pattern
from rubricate.platform.io.exports.questions import (
    NUMBERED_SCORE_COLUMN,
    Question,
    QuestionFinder,
    parse_max_points,
)
from rubricate.platform.io.exports.student_columns import STUDENT_COLUMNS
from rubricate.platform.io.tables import Table, normalize_column_name

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema


def find_selected_column(table: Table, name: str | None, generated_name: str) -> int | None:
    """Return None if there is no `name`, or it refers only to a column of the long table."""
    if name is None:
        return None
    is_generated = normalize_column_name(name) == generated_name
    if is_generated and generated_name not in map(normalize_column_name, table.header):
        return None
    return table.get_column_index(name)


def find_selected_id(table: Table, selection: ColumnSelection) -> int | None:
    return None if selection.id == NO_COLUMN else find_selected_column(table, selection.id, "id")


def is_student_question(question: Question) -> bool:
    """Whether the question asks for a name, an id or a class."""
    return find_column([question.text or question.item], *STUDENT_COLUMNS) is not None


def assign_total_score(
    table: Table, schema: "WideSchema", questions: list[Question]
) -> list[Question]:
    """Use the quiz's total as the score of its only question, unless that has its own score."""
    total_index = find_column(table.header, schema.total_score_column)
    content_questions = [question for question in questions if not is_student_question(question)]
    if total_index is None or len(content_questions) != 1 or content_questions[0].score_indices:
        return questions
    scored_question = replace(
        content_questions[0],
        score_indices={"score": total_index},
        points_index=total_index,
        max_points=parse_max_points(schema.total_score_column, table.header[total_index]),
    )
    return [scored_question if q is content_questions[0] else q for q in questions]


def select_questions(
    table: Table, schema: "WideSchema", questions: list[Question], selection: ColumnSelection
) -> list[Question]:
    """Return the question that `selection.text` names, else every free-text question.

    Raises:
        InputError: A selected column is missing, or a selected score fits several questions.
    """
    if (index := find_selected_column(table, selection.text, "text")) is not None:
        matches = [question for question in questions if question.answer_index == index]
        selected = matches or [QuestionFinder(table, schema).build_question(index)]
    else:
        selected = [q for q in questions if q.is_free_text and not is_student_question(q)]
        if schema.is_fallback or schema.skips_non_text_questions:
            selected = _drop_non_text_questions(table, selected)
    return _assign_row_level_scores(table, schema, selected, selection.scores or ())


def _drop_non_text_questions(table: Table, questions: list[Question]) -> list[Question]:
    non_text_indices = {question.answer_index for question in questions}
    for row in table.rows:
        non_text_indices -= {i for i in non_text_indices if any(map(str.isalpha, row.cells[i]))}
        if not non_text_indices:
            break
    return [question for question in questions if question.answer_index not in non_text_indices]


def _assign_row_level_scores(
    table: Table, schema: "WideSchema", questions: list[Question], scores: Sequence[str]
) -> list[Question]:
    """Give a single question the score columns that name no question."""
    raters = {normalize_column_name(rater) for q in questions for rater in q.score_indices}
    row_level_scores = [name for name in scores if normalize_column_name(name) not in raters]
    if len(questions) > 1 and row_level_scores:
        names = format_list(table.header[question.answer_index] for question in questions)
        raise InputError(
            f"{table.source} has {len(questions)} questions. Name the one that "
            f"{row_level_scores[0]!r} marks with --text: {names}."
        )
    if len(questions) != 1:
        return questions
    [question] = questions
    if scores:
        score_indices = question.score_indices | {
            name: table.get_column_index(name) for name in row_level_scores
        }
    else:
        score_indices = _find_row_level_scores(table, schema) or question.score_indices
    return [replace(question, score_indices=score_indices)]


def _find_row_level_scores(table: Table, schema: "WideSchema") -> dict[str, int]:
    # With `Q1` and `Q2`, `Score1` belongs to a question. With only `Q1`, it is a rater.
    answer_count = sum(bool(match_pattern(schema.answer_column, name)) for name in table.header)
    platform_patterns = (*schema.reserved_columns, schema.adjacent_score_column)
    return {
        name: index
        for index, name in enumerate(table.header)
        if is_score_column(name)
        and find_column([name], *platform_patterns) is None
        and not (answer_count > 1 and NUMBERED_SCORE_COLUMN.fullmatch(normalize_column_name(name)))
    }
