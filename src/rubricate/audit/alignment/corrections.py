"""Manual corrections to the automatic matching of concepts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from rubricate.audit.alignment.dataset import Corrections
from rubricate.audit.quoting import AnswerQuoter
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.readers import read_table
from rubricate.platform.io.tables import normalize_column_name, parse_boolean
from rubricate.platform.rubric import Rubric, normalize_label

_REQUIRED_COLUMNS = ("row", "criterion", "met")


def read_corrections(path: str | Path, answers: Sequence[Answer]) -> dict[tuple[int, str], bool]:
    """Read the `corrections` argument of `audit` from a table.

    Args:
        path: A table with the columns `row` (as the report shows it), `criterion` and `met` (yes
            or no). It also needs `item` if one row of the answers' file holds several answers.
        answers: The audited answers.

    Returns:
        A mapping from (answer index, criterion id) to `met`.

    Raises:
        InputError: A correction is malformed, contradicts another, or matches no single answer.
    """
    table = read_table(path, lambda name: normalize_column_name(name) in _REQUIRED_COLUMNS)
    column_indices = [table.get_column_index(name) for name in _REQUIRED_COLUMNS]
    quoter = AnswerQuoter(answers, include_text=False)
    indices_by_row_number = defaultdict(list)
    for index in range(len(answers)):
        indices_by_row_number[quoter.format_location(index).split()[-1]].append(index)
    corrections: dict[tuple[int, str], bool] = {}
    for row in table.rows:
        location = table.format_location(row)
        row_number, concept_id, met = (row.cells[index].strip() for index in column_indices)
        indices = indices_by_row_number[normalize_label(row_number.lower().removeprefix("row"))]
        if len(indices) > 1:
            item = row.cells[table.get_column_index("item")].strip()
            indices = [index for index in indices if answers[index].item == item]
        if not indices:
            raise InputError(
                f"{location}: no answer is in row {row_number[:20]!r}. "
                "Use the row number that the report shows beside the answer."
            )
        if len(indices) > 1:
            raise InputError(
                f"{location}: row {row_number[:20]} is ambiguous, because several answer files "
                "have that row. Join the files into one, and audit that file."
            )
        if (is_met := parse_boolean(met)) is None:
            raise InputError(f"{location}: `met` is {met[:20]!r}. Write yes or no.")
        if corrections.setdefault((indices[0], concept_id), is_met) != is_met:
            raise InputError(f"{location} contradicts an earlier row. Remove one of them.")
    return corrections


def extract_code_corrections(
    answers: Mapping[int, Answer], get_rubric: Callable[[str], Rubric]
) -> dict[tuple[int, str], bool]:
    """Convert the raters' `Answer.codes` to corrections. Partial credit counts as met.

    Args:
        answers: The answers, by answer index.
        get_rubric: Returns the rubric of an item.
    """
    return {
        (index, concept_id): tick > 0
        for index, answer in answers.items()
        if answer.codes
        for concept_id, tick in get_rubric(answer.item).match_ticks(answer.codes).items()
    }


def validate_corrections(
    corrections: Corrections, answer_count: int, concept_ids: Collection[str]
) -> None:
    """Raise `InputError` for an unknown concept id or an answer index out of range."""
    for index, concept_id in corrections:
        if concept_id not in concept_ids:
            raise InputError(
                f"`corrections` has the criterion {concept_id!r}, which is not in the rubric. "
                f"Use one of: {format_list(sorted(concept_ids))}."
            )
        if not 0 <= index < answer_count:
            raise InputError(
                f"`corrections` has the answer index {index}, which is out of range. "
                f"Use an index from 0 to {answer_count - 1}."
            )
