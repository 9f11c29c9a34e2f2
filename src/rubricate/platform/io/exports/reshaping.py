"""Wide-to-long conversion for every `WideSchema`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from rubricate.platform.errors import InputError
from rubricate.platform.io.column_names import ColumnSelection
from rubricate.platform.io.exports import summary
from rubricate.platform.io.exports.long_table import LongLayout
from rubricate.platform.io.exports.other_points import OtherPointsReader
from rubricate.platform.io.exports.patterns import find_column, find_columns
from rubricate.platform.io.exports.row_converter import RowConverter
from rubricate.platform.io.exports.row_filters import drop_earlier_attempts, drop_non_student_rows
from rubricate.platform.io.exports.selection import (
    assign_total_score,
    find_selected_id,
    is_student_question,
    select_questions,
)
from rubricate.platform.io.exports.student_columns import (
    STUDENT_COLUMNS,
    find_student_columns,
    reject_unrecognized_ids,
)
from rubricate.platform.io.exports.zeros import (
    count_zeros,
    format_unlabeled_zeros,
    reject_ambiguous_zeros,
)
from rubricate.platform.io.tables import LazyRows, Row, Table

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema

# Streaming reads the file once per question. Above this count, the rows are loaded instead.
MAX_STREAMED_QUESTIONS = 10


def reshape_wide_table(
    table: Table, schema: "WideSchema", selection: ColumnSelection
) -> Table | None:
    """Return one row per answer, grouped by question, or None if there are no questions.

    Raises:
        InputError: There are too many questions or no free-text one, or `selection` is invalid.
        AmbiguityError: The id column or the meaning of a score of 0 is unknown.
    """
    is_loaded = isinstance(table.rows, list)
    table, all_questions = schema.find_questions(table)
    if not all_questions:
        return None
    question_indices = {question.answer_index for question in all_questions}
    table = drop_non_student_rows(table, schema.excluded_rows, question_indices)
    all_questions = assign_total_score(table, schema, all_questions)
    questions = select_questions(table, schema, all_questions, selection)
    if not questions:
        if schema.is_fallback:
            return None
        names = summary.format_column_names(table, (q.answer_index for q in all_questions))
        raise InputError(
            f"{table.source} has no free-text question. Name one with --text: {names}."
        )

    labels = schema.get_column_labels(table, all_questions)
    students = find_student_columns(
        table,
        labels,
        schema.id_columns,
        response_id=find_column(labels, schema.response_id_column),
        selected_id=find_selected_id(table, selection),
    )
    attempt_index = find_column(labels, schema.attempt_column)
    time_index = find_column(labels, *schema.time_columns)
    table = drop_earlier_attempts(table, students, attempt_index, time_index)
    if len(questions) > MAX_STREAMED_QUESTIONS or is_loaded:
        table = replace(table, rows=list(table.rows))

    answer_indices = [question.answer_index for question in questions]
    other_questions = [q for q in all_questions if q.answer_index not in answer_indices]
    known_indices = {
        *students.id_indices,
        *find_columns(labels, *STUDENT_COLUMNS, *schema.reserved_columns),
        *(index for question in all_questions for index in question.indices),
        *(index for question in questions for index in question.indices),
    }
    known_indices -= {q.answer_index for q in other_questions if not is_student_question(q)}
    unused_indices = summary.find_unused_columns(table, known_indices)
    if not students.id_indices and selection.id is None:
        reject_unrecognized_ids(table, [i for i in unused_indices if i not in question_indices])

    zero_statistics = {}
    if schema.writes_zero_if_ungraded and selection.includes_labels:
        zero_statistics = count_zeros(table, schema, questions, selection)
        if selection.zeros is None:
            reject_ambiguous_zeros(table.source, zero_statistics.values())

    raters = list(dict.fromkeys(rater for q in questions for rater in q.score_indices))
    layout = LongLayout(students, selection.id, raters)
    other_points = OtherPointsReader(table, schema, questions, other_questions, labels)
    converter = RowConverter(table, schema, layout, other_points, selection.zeros)

    def iter_rows() -> Iterator[Row]:
        for question in questions:
            yield from converter.iter_rows(question, zero_statistics.get(question.item))

    score_indices = [index for question in questions for index in question.score_indices.values()]
    warnings = (
        *table.warnings,
        summary.format_summary(
            table,
            schema.name,
            id_indices=students.id_indices,
            text_indices=answer_indices,
            score_indices=score_indices,
        ),
        *summary.format_unused_columns(table, unused_indices),
        *format_unlabeled_zeros(zero_statistics.values(), selection.zeros),
    )
    return replace(table, header=layout.header, rows=LazyRows(iter_rows), warnings=warnings)
