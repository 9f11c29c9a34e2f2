"""The Student Analysis report of Canvas New Quizzes.

Each question has the columns `ItemID`, `ItemType`, its text, `EarnedPoints` and `Status`.
"""

from dataclasses import replace
from decimal import Decimal

from rubricate.platform.errors import InputError
from rubricate.platform.io.exports.cells import parse_points
from rubricate.platform.io.exports.patterns import (
    find_column,
    find_columns,
    get_cell,
    match_pattern,
)
from rubricate.platform.io.exports.questions import Question, QuestionFinder
from rubricate.platform.io.exports.wide_schema import WideSchema
from rubricate.platform.io.tables import Table

_FREE_TEXT_TYPE = "essay|file[-_ ]?upload"
_ALL_OR_NOTHING_TYPE = "choice|true[-_ ]?false|numeric|formula|hot[-_ ]?spot"


class NewQuizzesSchema(WideSchema):
    def find_questions(self, table: Table) -> tuple[Table, list[Question]]:
        header = table.header
        answer_indices = [index + 1 for index in find_columns(header, "item ?type")]
        id_indices = [index - 2 for index in answer_indices]
        points_indices = [index + 1 for index in answer_indices]
        if (id_indices, points_indices) != (
            find_columns(header, "item ?id"),
            find_columns(header, self.adjacent_score_column),
        ):
            raise InputError(
                f"{table.source} has the columns of Canvas New Quizzes in another order. Each "
                "question needs ItemID, ItemType, its text and EarnedPoints. Export it again."
            )
        questions = QuestionFinder(table, self).build_questions(answer_indices)
        total_index = find_column(header, "points ?possible")
        items: dict[int, str] = {}
        types: dict[int, str] = {}
        top_scores = dict.fromkeys(answer_indices, Decimal(0))
        totals: set[Decimal | None] = set()
        has_item_bank = False
        for row in table.rows:
            # A row of totals has no item types.
            if not any(row.cells[index - 1].strip() for index in answer_indices):
                continue
            totals.add(parse_points(get_cell(row, total_index)))
            for index in answer_indices:
                if item := row.cells[index - 2].strip():
                    has_item_bank |= items.setdefault(index, item) != item
                    types.setdefault(index, row.cells[index - 1])
                else:
                    has_item_bank = True
                score = parse_points(row.cells[index + 1]) or Decimal(0)
                top_scores[index] = max(top_scores[index], score)
        total = totals.pop() if len(totals) == 1 and not has_item_bank else None
        max_points = _infer_max_points(top_scores, types, total)

        def complete_question(question: Question) -> Question:
            index = question.answer_index
            has_status = find_column(header[index + 2 : index + 3], "status") is not None
            return replace(
                question,
                item=items.get(index, question.item),
                is_free_text=bool(match_pattern(_FREE_TEXT_TYPE, types.get(index, "essay"))),
                max_points=max_points.get(index),
                status_index=index + 2 if has_status else None,
            )

        return table, list(map(complete_question, questions))


def _infer_max_points(
    top_scores: dict[int, Decimal], types: dict[int, str], total: Decimal | None
) -> dict[int, Decimal]:
    """Return the maximums that the scores imply, since only the quiz's `total` is exported."""
    if total == sum(top_scores.values()):
        return top_scores
    max_points = {
        index: score
        for index, score in top_scores.items()
        if score and match_pattern(_ALL_OR_NOTHING_TYPE, types.get(index, ""))
    }
    unknown_indices = top_scores.keys() - max_points.keys()
    if total is not None and len(unknown_indices) == 1:
        index, remainder = unknown_indices.pop(), total - sum(max_points.values())
        if remainder >= top_scores[index]:
            max_points[index] = remainder
    return max_points


SCHEMA = NewQuizzesSchema(
    name="a Canvas New Quizzes student analysis",
    signature_columns=("item ?id", "item ?type", "earned ?points"),
    metadata_columns=(
        "sis ?id|section ?(ids|names|sis ?ids)|elapsed ?time|item ?(id|type)",
        "number ?of ?(in)?correct|no ?response|points ?possible",
    ),
    is_quiz=True,
    answer_column="(?P<question>.*)",
    adjacent_score_column="earned ?points",
    total_score_column="overall ?score",
    graded_status=r"((auto|manually)\W?)?graded",
    id_columns=("id",),
    time_columns=("submitted",),
    has_adjustable_total=True,
    drop_empty_responses=True,
)
