"""Reading answers, in four stages that each run once.

1. Decode the source into a `Table` (`readers`, `formats/`).
2. Match an export schema, which converts the table to one row per answer (`exports/`).
3. Assign roles to the columns (`column_roles`, `unused_columns`).
4. Validate the rows, and build the answers (`attempts`, `summary_rows`, `answer_rows`,
   `duplicate_ids`).
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rubricate.platform.answers import Answer, Answers
from rubricate.platform.errors import InputError
from rubricate.platform.io.answer_rows import AnswerParser
from rubricate.platform.io.attempts import keep_last_attempts
from rubricate.platform.io.column_names import NO_COLUMN, ColumnSelection
from rubricate.platform.io.column_roles import assign_column_roles, is_answer_column
from rubricate.platform.io.duplicate_ids import reject_duplicate_ids
from rubricate.platform.io.exports.registry import convert_export
from rubricate.platform.io.readers import read_dataframe, read_table, stream_table
from rubricate.platform.io.summary_rows import drop_summary_rows
from rubricate.platform.io.tables import ColumnPredicate, Row, Table, normalize_column_name
from rubricate.platform.io.unused_columns import (
    check_no_id_candidate,
    check_no_score_candidate,
    find_unused_columns,
    format_unused_columns,
)

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("rubricate")

type _PathReader = Callable[[str | Path, ColumnPredicate, str | None], Table]


def read_answers(
    source: "str | Path | pd.DataFrame",
    *,
    id: str | None = None,
    text: str | None = None,
    item: str | None = None,
    score: str | Sequence[str] | None = None,
    zeros: str | None = None,
    encoding: str | None = None,
) -> list[Answer]:
    """Read answers from a file, a directory or a DataFrame.

    A column that is not specified is detected by its name.

    Args:
        source: A table, an export of a learning platform, or a directory of essays or parts.
        id: The column of answer ids. With "none", or without one, answers are numbered from 1.
        text: The column of answer texts. In an export, it selects one question.
        item: The column that identifies each answer's question.
        score: One label column per rater. "none" or an empty sequence reads no labels.
        zeros: "marks" or "unmarked": what a 0 means in an export that also writes 0 for no mark.
        encoding: The name of a text file's encoding, such as "cp1251".

    Raises:
        AmbiguityError: The source has several readings, and a keyword must choose one.
        InputError: The source is unreadable, a column is missing, or a row is invalid.
    """
    selection = ColumnSelection(
        id=id, text=text, item=item, scores=_parse_scores(score), zeros=zeros
    )
    return list(_run_pipeline(source, selection, read_table, encoding))


def stream_answers(
    path: str | Path,
    *,
    id: str | None = None,
    text: str | None = None,
    item: str | None = None,
    score: str | Sequence[str] | None = None,
    zeros: str | None = None,
    encoding: str | None = None,
) -> Iterator[Answer]:
    """Like `read_answers`, but lazy. An invalid row raises `InputError` when it is reached.

    A repeated id raises after the last answer. Memory grows by eight bytes per row, except for a
    workbook, repeated attempts or one row per rating.
    """
    selection = ColumnSelection(
        id=id, text=text, item=item, scores=_parse_scores(score), zeros=zeros
    )
    return _run_pipeline(path, selection, stream_table, encoding)


def coerce_answers(
    answers: Answers, *, item: str | None = None, with_labels: bool = False
) -> list[Answer]:
    """Convert one text, an iterable of texts or answers, or a DataFrame to a list of answers.

    Args:
        answers: Texts get their one-based index as their id.
        item: The item of the answers that have none.
        with_labels: Whether to read a DataFrame's label columns.

    Raises:
        InputError: An element is neither a string nor an `Answer`.
    """
    if isinstance(answers, str):
        answers = [answers]
    elif hasattr(answers, "columns"):
        answers = read_answers(answers, score=None if with_labels else ())  # type: ignore[arg-type]
    results = []
    for number, value in enumerate(answers, 1):
        if not isinstance(value, Answer | str):
            raise InputError(f'Answer {number} is {value!r}, not text. Use "" for a blank answer.')
        answer = value if isinstance(value, Answer) else Answer(str(number), value)
        results.append(replace(answer, item=item) if item and not answer.item else answer)
    return results


def _parse_scores(score: str | Sequence[str] | None) -> Sequence[str] | None:
    scores = [score] if isinstance(score, str) else score
    return () if scores is not None and list(scores) == [NO_COLUMN] else scores


def _run_pipeline(
    source: "str | Path | pd.DataFrame",
    selection: ColumnSelection,
    read_path: _PathReader,
    encoding: str | None,
) -> Iterator[Answer]:
    source_table = _decode_source(source, selection, read_path, encoding)

    table, is_reshaped = convert_export(source_table, selection)

    roles = assign_column_roles(
        table,
        id=selection.id,
        text=None if is_reshaped else selection.text,
        item=selection.item,
        scores=selection.scores,
    )
    table = keep_last_attempts(
        table, roles.id, roles.item, name_parts=roles.name_parts, has_raters=roles.rater is not None
    )
    parser = AnswerParser(table, roles, with_codes=selection.includes_labels)
    messages = list(table.warnings)
    # A schema that reshapes a table accounts for the source's columns in its warnings.
    if not is_reshaped:
        unused_indices = find_unused_columns(table, parser.used_indices)
        if not selection.id and not roles.id_indices:
            check_no_id_candidate(table, roles, parser.used_indices)
        if selection.scores is None and not roles.scores:
            check_no_score_candidate(table, roles, unused_indices)
        messages.append(roles.format_summary(table))
        if unused_indices:
            messages.append(format_unused_columns(table, unused_indices))
    for message in messages:
        logger.info(message)

    def report_summary_row(row: Row) -> None:
        logger.info(f"Left out {table.format_location(row)}, which is a summary row.")

    def parse_answers(report_row: Callable[[Row], None] = lambda _: None) -> Iterator[Answer]:
        return parser.parse_rows(drop_summary_rows(table, roles, report_row))

    answers = parse_answers(report_summary_row)
    if not roles.id_indices:
        return answers
    return reject_duplicate_ids(answers, parse_answers, source_table.header)


def _decode_source(
    source: "str | Path | pd.DataFrame",
    selection: ColumnSelection,
    read_path: _PathReader,
    encoding: str | None,
) -> Table:
    if not isinstance(source, str | Path):
        return read_dataframe(source)
    selected_names = selection.normalized_names

    def is_column(name: str) -> bool:
        return is_answer_column(name) or normalize_column_name(name) in selected_names

    return read_path(source, is_column, encoding)
