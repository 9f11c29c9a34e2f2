"""Request and response bodies.

Class names and docstrings are published in `/openapi.json`, where clients depend on them.
"""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from rubricate.jobs.tasks import Drafting, Explaining, Grading, JobTask
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.results.feedback import Feedback, ItemSummary, Purpose, ReadingLevel, Tone
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Comment, Rubric

MAX_ANSWERS_PER_REQUEST = 1000
MAX_COMMENTS_PER_REQUEST = 1000


class _StrictModel(BaseModel):
    # Reject a misspelled option instead of ignoring it.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class GivenAnswer(_StrictModel):
    text: str
    id: str | None = Field(None, description="By default, its 1-based index in the request.")
    item: str | None = Field(None, description="Left out, the request's item.")


class GradeRequest(_StrictModel):
    answers: list[GivenAnswer | str] = Field(
        max_length=MAX_ANSWERS_PER_REQUEST,
        examples=[[{"id": "s1", "text": "The oak, because it is taller."}]],
    )
    item: str = Field("", description="Needed if the model grades several items.")

    def check_items(self, known_items: Collection[str]) -> None:
        """Raise `InputError` if an item is unknown, or is omitted for a model of several.

        This is stricter than `Grader`, which lets a file name the single item of an unnamed model.
        """
        items = [answer.item for answer in self.to_answers()]
        named_items = [item for item in known_items if item]
        hint = f"Set `item` to one of: {format_list(named_items)}."
        if not named_items:
            hint = "This model has one unnamed item, so omit `item`."
        for item in (self.item, *items):
            if item and item not in known_items:
                raise InputError(f"Unknown item {item[:60]!r}. {hint}")
        if "" in items and "" not in known_items and len(known_items) > 1:
            raise InputError(f"answers.{items.index('')} has no item. {hint}")

    def to_answers(self) -> list[Answer]:
        return [
            Answer(str(number), answer, self.item)
            if isinstance(answer, str)
            else Answer(
                str(number) if answer.id is None else answer.id,
                answer.text,
                answer.item or self.item,
            )
            for number, answer in enumerate(self.answers, 1)
        ]

    def to_task(self) -> JobTask[Any]:
        return Grading()


class ExplainRequest(GradeRequest):
    against: str | None = Field(None, description="Explain why not this label, or `runner-up`.")
    deletion: bool = Field(False, description="Find the fewest words that change the grade.")

    def to_task(self) -> JobTask[Any]:
        return Explaining(against=self.against, deletion=self.deletion)


class MarkedAnswer(GivenAnswer):
    label: str | None = Field(None, description="A teacher's mark, to use in place of the grade.")


class FeedbackRequest(GradeRequest):
    answers: list[MarkedAnswer | str] = Field(  # type: ignore[assignment]
        max_length=MAX_ANSWERS_PER_REQUEST,
        examples=[[{"id": "s1", "text": "The oak, because it is taller."}]],
    )
    purpose: Purpose = Field("practice", description="`exam` reveals what was expected.")
    tone: Tone = "warm"
    reading_level: ReadingLevel = "standard"
    comments: list[Comment] = Field(
        [], max_length=MAX_COMMENTS_PER_REQUEST, description="Replaces the model's comment bank."
    )
    summary: bool = Field(False, description="Also count these answers' gaps and errors.")

    def to_answers(self) -> list[Answer]:
        return [
            replace(answer, marks={"teacher": given.label})
            if isinstance(given, MarkedAnswer) and given.label
            else answer
            for answer, given in zip(super().to_answers(), self.answers, strict=True)
        ]

    def to_task(self) -> JobTask[Any]:
        return Drafting(
            rubric=Rubric(comments=tuple(self.comments)) if self.comments else None,
            tone=self.tone,
            reading_level=self.reading_level,
            purpose=self.purpose,
            uses_marks=True,
        )


class Problem(BaseModel):
    detail: str = Field(description="What was wrong, and what to do.")


# `Explanation.to_dict` flattens the grade's fields into the explanation.
_explanation_fields: dict[str, Any] = {
    field.name: field.type for field in fields(Grade) + fields(Explanation) if field.name != "grade"
}
_FlatExplanation: Any = create_model("Explanation", **_explanation_fields)


class Grades(BaseModel):
    results: list[Grade]


class Explanations(BaseModel):
    results: list[_FlatExplanation]


class Drafts(BaseModel):
    results: list[Feedback]
    summary: list[ItemSummary] | None = Field(None, description="Present if it was requested.")
