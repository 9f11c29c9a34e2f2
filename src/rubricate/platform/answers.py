"""A student's answer. `io.pipeline` reads answers from files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rubricate.platform.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


MAX_ANSWER_CHARACTERS = 100_000
MIN_ESSAY_WORD_COUNT = 150

# `Answer` field -> the column that carries it through a table of results to `gradebook`.
SOURCE_COLUMNS = {
    "max_points": "source_max_points",
    "other_points": "other_points",
    "other_max_points": "other_max_points",
    "is_numbered": "id_is_row_number",
}

_VISIBLE_CHARACTER = re.compile(r"[^\s\x00-\x1f\u200b-\u200f\ufeff\ufffd]")


@dataclass(frozen=True)
class Answer:
    """One student's answer to one item. Raises `InputError` beyond `MAX_ANSWER_CHARACTERS`."""

    id: str
    text: str
    item: str = ""
    marks: Mapping[str, str] = field(default_factory=dict)
    """Unparsed labels by rater. A rater who gave no label is absent."""
    question: str = ""
    reference: str = ""
    origin: str = field(default="", compare=False)
    """The source file and row, for error messages."""
    codes: Mapping[str, bool | float] = field(default_factory=dict)
    """A rater's tick on each criterion or misconception: 0.5 is half. Uncoded ones are absent."""
    traits: Mapping[str, list[str]] = field(default_factory=dict)
    """Unparsed labels by essay trait, one per rater."""
    max_points: float | None = None
    """The item's maximum in the source, if it states one."""
    other_points: float | None = None
    """The student's points in the same export, on the questions that were not read as items."""
    other_max_points: float | None = None
    unread: str = ""
    """The part of the submission that could not be read, such as an attachment's name."""
    is_numbered: bool = field(default=False, compare=False)
    """Whether `id` is only the row's number, because the source has no ids."""
    identifiers: tuple[str, ...] = field(default=(), compare=False)
    """The student's names and email address in the source, for reports to mask."""

    def __post_init__(self) -> None:
        if len(self.text) > MAX_ANSWER_CHARACTERS:
            raise InputError(
                f"{self.location}: the answer has {len(self.text):,} characters, and the limit is "
                f"{MAX_ANSWER_CHARACTERS:,}. Shorten or remove it."
            )
        # A lone surrogate, as in a truncated emoji, can be neither tokenized nor encoded.
        if not self.text.isascii():
            object.__setattr__(self, "text", re.sub("[\ud800-\udfff]", "\ufffd", self.text))

    @property
    def location(self) -> str:
        return self.origin or f"Answer {self.id}"

    @property
    def source_columns(self) -> dict[str, Any]:
        """The values of `SOURCE_COLUMNS` that are set."""
        values = {column: getattr(self, name) for name, column in SOURCE_COLUMNS.items()}
        return {k: v for k, v in values.items() if v is not None and v is not False}

    @property
    def is_blank(self) -> bool:
        return not _VISIBLE_CHARACTER.search(self.text)


type Answers = Iterable[Answer | str] | pd.DataFrame | str


def group_by_item(answers: Iterable[Answer]) -> dict[str, list[Answer]]:
    """Return each item's answers, in input order."""
    answers_by_item: dict[str, list[Answer]] = {}
    for answer in answers:
        answers_by_item.setdefault(answer.item, []).append(answer)
    return answers_by_item


def are_essays(answers: Iterable[Answer]) -> bool:
    """Whether most non-blank answers have at least `MIN_ESSAY_WORD_COUNT` words."""
    word_counts = [len(answer.text.split()) for answer in answers if not answer.is_blank]
    return 2 * sum(count >= MIN_ESSAY_WORD_COUNT for count in word_counts) > len(word_counts)
