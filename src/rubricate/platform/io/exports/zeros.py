"""Interpreting a score of 0 in an export that also writes 0 for an ungraded answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING

from rubricate.platform.errors import AmbiguityError, format_count, format_list
from rubricate.platform.io.column_names import ColumnSelection
from rubricate.platform.io.exports.cells import parse_points
from rubricate.platform.io.exports.questions import Question
from rubricate.platform.io.exports.responses import ResponseReader
from rubricate.platform.io.tables import Table, normalize_column_name

if TYPE_CHECKING:
    from rubricate.platform.io.exports.wide_schema import WideSchema

# Bounds the memory. An automatically graded question accepts far fewer distinct answers.
_MAX_DISTINCT_ANSWERS = 100


@dataclass
class ZeroStatistics:
    """The scores of one item, accumulated row by row."""

    item: str
    zero_count: int = 0
    """Excludes blank answers, whose 0 is unambiguous."""
    credited_count: int = 0
    credited_texts: set[str] = field(default_factory=set)

    def add_response(self, text: str, points: Decimal | None) -> None:
        if points == 0:
            self.zero_count += bool(text.strip())
        elif points is not None:
            self.credited_count += 1
            if len(self.credited_texts) <= _MAX_DISTINCT_ANSWERS:
                self.credited_texts.add(text.strip().casefold())

    @property
    def is_auto_graded(self) -> bool:
        """Whether the credited answers repeat, as the options of multiple choice do."""
        distinct_count = len(self.credited_texts)
        return 0 < distinct_count <= min(self.credited_count / 2, _MAX_DISTINCT_ANSWERS)

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.zero_count and self.credited_count) and not self.is_auto_graded

    def is_zero_a_label(self, zeros: str | None, *, is_blank: bool = False) -> bool:
        """Whether an answer's 0 is a label, given `ColumnSelection.zeros`."""
        if zeros == "marks" or self.is_auto_graded:
            return True
        return bool(self.credited_count) and (zeros is None or is_blank)


def count_zeros(
    table: Table, schema: "WideSchema", questions: list[Question], selection: ColumnSelection
) -> dict[str, ZeroStatistics]:
    """Return statistics by item, for the questions that are labeled by the platform's points."""
    selected_raters = set(map(normalize_column_name, selection.scores or ()))
    readers = [
        ResponseReader(schema, question)
        for question in questions
        if any(
            index == question.points_index
            and (not selected_raters or normalize_column_name(rater) in selected_raters)
            for rater, index in question.score_indices.items()
        )
    ]
    statistics = {reader.question.item: ZeroStatistics(reader.question.item) for reader in readers}
    for row in table.rows:
        for reader in readers:
            question = reader.question
            points = parse_points(reader.get_label(row, question.points_index))
            statistics[question.item].add_response(row.cells[question.answer_index], points)
    return statistics


def reject_ambiguous_zeros(source: str, statistics: Iterable[ZeroStatistics]) -> None:
    """Stop if an item may be only partly graded.

    Raises:
        AmbiguityError: An item that is graded by hand has both zero and nonzero scores.
    """
    if ambiguous := [entry for entry in statistics if entry.is_ambiguous]:
        zero_count = sum(entry.zero_count for entry in ambiguous)
        items = format_list(f"item {entry.item}" for entry in ambiguous)
        raise AmbiguityError(
            f"{source} has {format_count(zero_count, 'answer')} with 0 points ({items}), and "
            "Canvas also exports an unmarked essay as 0. Give --zeros marks if you have marked "
            "every answer, or --zeros unmarked to read those answers as not yet marked.",
            option="zeros",
            choices=("marks", "unmarked"),
        )


def format_unlabeled_zeros(statistics: Iterable[ZeroStatistics], zeros: str | None) -> list[str]:
    items = [
        f"item {entry.item}"
        for entry in statistics
        if entry.zero_count and not entry.is_zero_a_label(zeros)
    ]
    return [f"Read 0 points as unmarked in {format_list(items)}."] if items else []
