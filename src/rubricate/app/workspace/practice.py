"""A student's practice attempts. The browser stores them, and the workspace does not."""

from contextlib import suppress
from typing import Self

from pydantic import BaseModel, ValidationError

from rubricate.app.workspace.project import Project
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.results.feedback import Feedback

MAX_SHORT_ANSWER_LENGTH = 10_000
MAX_ESSAY_LENGTH = 50_000


class AnswerLengthError(InputError):
    """An answer is blank or too long. The message is for the student."""


class PracticeHistory(BaseModel):
    item: str | None = None
    """The selected item."""
    attempts: dict[str, list[Feedback]] = {}
    """By a key that identifies the question, oldest first."""

    @classmethod
    def parse_json(cls, data: str) -> Self:
        """Parse the browser's copy. Empty or invalid `data` gives an empty history."""
        with suppress(ValidationError):
            return cls.model_validate_json(data)
        return cls()


def draft_attempt(project: Project, item: str, text: str, previous: Feedback | None) -> Feedback:
    """Return practice feedback on `text`, with only the fields that a student may see.

    Raises:
        AnswerLengthError: `text` is blank or exceeds the length limit.
    """
    max_length = MAX_ESSAY_LENGTH if project.reads_essays else MAX_SHORT_ANSWER_LENGTH
    if not text.strip():
        raise AnswerLengthError("Write your answer in the box first.")
    if len(text) > max_length:
        raise AnswerLengthError(
            f"Your answer has {len(text):,} characters. Shorten it to {max_length:,} or fewer."
        )
    with project.lock:
        [draft] = project.grader.feedback(
            [Answer("1", text, item)],
            rubric=project.rubric_override,
            before=[Answer("1", previous.text, item)] if previous else None,
        )
    # An allowlist, because the criteria and the diagnosis would reveal the expected answer.
    return Feedback(
        id="",
        label="",
        criteria=(),
        misconceptions=(),
        review_reason="",
        text=text,
        message=draft.message,
        improvement=draft.improvement,
        traits=draft.traits,
        review=draft.review,
        notice=draft.notice,
    )
