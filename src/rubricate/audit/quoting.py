"""Redacted quotations of answers. Reports never show an answer's id, which may be a name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rubricate.platform.answers import Answer
from rubricate.platform.text.redaction import redact_text
from rubricate.platform.text.student_names import NameMatcher, Span

MAX_QUOTE_LENGTH = 600


@dataclass(frozen=True)
class AnswerQuoter:
    """Quotes and locates answers for a report.

    Attributes:
        answers: All of the caller's answers.
        include_text: If false, every quotation is empty.
        names: Students' names and email addresses, besides those in `Answer.identifiers`.
        student_ids: Students' ids, besides the answers' ids.
    """

    answers: Sequence[Answer]
    include_text: bool
    names: Sequence[str] = ()
    student_ids: Sequence[str] = ()

    @cached_property
    def name_matcher(self) -> NameMatcher:
        return NameMatcher(
            [*self.names, *(cell for answer in self.answers for cell in answer.identifiers)],
            [*self.student_ids, *(answer.id for answer in self.answers if not answer.is_numbered)],
        )

    def format_location(self, answer_index: int) -> str:
        """Return the answer's location in its file, such as "row 5"."""
        origin = self.answers[answer_index].origin
        return origin.rpartition(", ")[2] or f"answer {answer_index + 1}"

    def quote_answer(
        self, answer_index: int, span: Span | None = None, edited_text: str | None = None
    ) -> str:
        """Redact and truncate `span` (default: all) of the answer's text, or of `edited_text`."""
        if not self.include_text:
            return ""
        text = self.answers[answer_index].text
        if edited_text is None or edited_text == text:
            redacted = redact_text(text, self.name_matcher, span)
        else:
            redacted = redact_text(edited_text, self.name_matcher, span, original=text)
        return redacted if len(redacted) <= MAX_QUOTE_LENGTH else redacted[:MAX_QUOTE_LENGTH] + "…"
