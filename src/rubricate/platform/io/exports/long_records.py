"""The parsed rows of a `LongSchema` export, and their grouping by item and by student."""

from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

from rubricate.platform.io.exports.cells import parse_points, sum_points
from rubricate.platform.io.exports.patterns import get_cell
from rubricate.platform.io.tables import Row


class Record(NamedTuple):
    """One parsed row of the export."""

    row: Row
    student: str
    item: str
    question: str
    text: str
    score: str
    max_points: Decimal | None
    is_free_text: bool


def make_items_distinct(records: list[Record], section_index: int | None) -> list[Record]:
    """Rename the items whose number does not identify one question."""
    numbered_sections: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record in records:
        numbered_sections[record.student, record.item].add(get_cell(record.row, section_index))
    if any(len(sections) > 1 for sections in numbered_sections.values()):
        # The numbering restarts in each section.
        records = [
            record._replace(item=f"{get_cell(record.row, section_index) or 0}.{record.item}")
            for record in records
        ]
    questions_by_item: dict[str, set[str]] = defaultdict(set)
    for record in records:
        questions_by_item[record.item].add(record.question)
    # A number with several texts belongs to questions that are drawn or ordered at random.
    return [
        record._replace(item=record.question or record.item)
        if len(questions_by_item[record.item] - {""}) > 1
        else record
        for record in records
    ]


def sum_by_student(records: list[Record]) -> dict[str, tuple[Decimal | None, Decimal | None]]:
    """Return each student's points and maximum points. A question counts once."""
    questions: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        questions[record.student][record.item].append(record)
    return {
        student: (
            sum_points(map(_get_question_points, options_by_item.values())),
            sum_points(options[0].max_points for options in options_by_item.values()),
        )
        for student, options_by_item in questions.items()
    }


def _get_question_points(options: list[Record]) -> Decimal | None:
    """Return the score of a question that has a row per option, or None if the rows disagree."""
    scores = {score for record in options if (score := parse_points(record.score)) is not None}
    if not scores and (options[0].max_points == 0 or not any(r.text.strip() for r in options)):
        return Decimal(0)
    scores = scores - {Decimal(0)} or scores
    return scores.pop() if len(scores) == 1 else None
