"""The input of a report: labeled answers, and the metadata columns of their table."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.io.column_roles import is_answer_column
from rubricate.platform.io.pipeline import coerce_answers, read_answers
from rubricate.platform.io.readers import read_dataframe, read_table
from rubricate.platform.io.tables import LoadedTable, normalize_column_name

type Column = str | Iterable[Any]
"""The name of a column in the answers' table, or one value for each answer."""

# Matches a whole normalized column name. Not "Assignment name", whose words are no one's name.
_NAME_COLUMN_PATTERN = re.compile(
    r"(whatis|whats|(please)?enter)?(your)?"
    r"((student|pupil|learner|participant|author|candidate|respondent|recipient)s?)?"
    r"((first|middle|last|full|given|family|sur|fore|nick|preferred|sortable|display|user"
    r"|firstandlast)?names?|first|last|email(address)?|(sis)?login(id)?)?\d?"
    r"|nameof(the)?(student|pupil)"
    r"|nombre|apellidos?|nombrecompleto|(pré)?nom|nomdefamille|(vor|nach)name|(cog|sobre)?nome"
)

logger = logging.getLogger("rubricate")


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """Answers, with access to the other columns of their source.

    Attributes:
        answers: The parsed answers.
        source: The file, DataFrame or table that they were read from, if any.
        header_names: The normalized column names that the caller passed, which identify the
            header row when `source` is read again.
        encoding: The encoding that the caller passed.
    """

    answers: list[Answer]
    source: Path | pd.DataFrame | LoadedTable | None = None
    header_names: frozenset[str] = frozenset()
    encoding: str | None = None

    def get_column(self, column: Column) -> list[str]:
        """Return one string for each answer, with "" for a missing value.

        Raises:
            InputError: The column does not exist, or its length differs from that of `answers`.
        """
        if not isinstance(column, str):
            rows = read_dataframe(pd.DataFrame({"value": list(column)}, dtype=object)).rows
            if len(rows) != len(self.answers):
                raise InputError(
                    f"A column has {len(rows)} values for {len(self.answers)} answers. "
                    "Pass one value for each answer, in the same order."
                )
            return [row.cells[0].strip() for row in rows]
        return self._get_cells(self.source_table.get_column_index(column))

    def get_student_names(self) -> list[str]:
        """Return the cells of every name or email column, including rows that have no answer."""
        if self.source is None:
            return []
        indices = [
            index
            for index, name in enumerate(map(normalize_column_name, self.source_table.header))
            if any(map(str.isalpha, name)) and _NAME_COLUMN_PATTERN.fullmatch(name)
        ]
        return [row.cells[index] for row in self.source_table.rows for index in indices]

    def _get_cells(self, column_index: int) -> list[str]:
        cells_by_location = {
            self.source_table.format_location(row): row.cells[column_index].strip()
            for row in self.source_table.rows
        }
        return [cells_by_location[answer.origin] for answer in self.answers]

    @cached_property
    def source_table(self) -> LoadedTable:
        """Every row and column of `source`, before an export is reshaped."""
        if self.source is None:
            raise InputError(
                "A list of answers has no columns to name. Pass a file or a DataFrame, or pass "
                "the column's values, one for each answer."
            )
        if isinstance(self.source, LoadedTable):
            return self.source
        if isinstance(self.source, pd.DataFrame):
            return read_dataframe(self.source)
        return read_table(
            self.source,
            lambda name: is_answer_column(name) or normalize_column_name(name) in self.header_names,
            self.encoding,
        )


type AnswerSource = AnswerTable | str | Path | pd.DataFrame | Iterable[Answer]


def read_sheet(
    source: str | Path | pd.DataFrame,
    *,
    id: str | None = None,
    text: str | None = None,
    item: str | None = None,
    score: str | Sequence[str] | None = None,
    predicted: str | None = None,
    versus: str | None = None,
    **read_options: Any,
) -> AnswerTable:
    """Read answers as `read_answers` does, and keep access to their other columns.

    `predicted` and `versus` name columns of system scores, which are excluded from the ratings.
    With `predicted`, the text column is optional. `read_options` are the other keywords of
    `read_answers`, such as `encoding`.
    """
    try:
        answers = read_answers(source, id=id, text=text, item=item, score=score, **read_options)
    except InputError:
        if text or not predicted:
            raise
        # Any error other than a missing text column is raised again by this second read.
        text = predicted
        answers = read_answers(source, id=id, text=text, item=item, score=score, **read_options)
        answers = [replace(answer, text="") for answer in answers]
        logger.info(
            f"The table has no text column. Evaluating the scores in {predicted!r} without text."
        )
    system_columns = {normalize_column_name(name) for name in (predicted, versus) if name}
    answers = [
        replace(
            answer,
            marks={
                rater: label
                for rater, label in answer.marks.items()
                if normalize_column_name(rater) not in system_columns
            },
        )
        for answer in answers
    ]
    scores = [score] if isinstance(score, str) else score or ()
    header_names = frozenset(
        normalize_column_name(name) for name in (id, text, item, *scores) if name
    )
    source = Path(source) if isinstance(source, str) else source
    return AnswerTable(answers, source, header_names, read_options.get("encoding"))


def coerce_answer_table(
    source: AnswerSource, predicted: object = None, versus: object = None
) -> AnswerTable:
    """Convert `source` to a table. `predicted` and `versus` are used only if they are strings."""
    if isinstance(source, AnswerTable):
        return source
    if isinstance(source, str | Path | pd.DataFrame):
        return read_sheet(
            source,
            predicted=predicted if isinstance(predicted, str) else None,
            versus=versus if isinstance(versus, str) else None,
        )
    return AnswerTable(coerce_answers(source))
