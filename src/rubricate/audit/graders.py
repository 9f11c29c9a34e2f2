"""The grader interfaces that `evaluate` and `audit` depend on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from rubricate.platform.answers import Answer
from rubricate.platform.progress import Progress
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.results.feedback import Finding
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.summary import TrainingSummary
from rubricate.platform.rubric import Rubric


class EvaluableGrader(Protocol):
    """The subset of `Grader` that `evaluate` calls."""

    @property
    def rubrics(self) -> Mapping[str, Rubric]: ...

    @property
    def summary(self) -> TrainingSummary: ...

    def grade(
        self, answers: list[Answer], *, progress: Progress | None = None
    ) -> Sequence[Grade]: ...

    def get_oof_grades(self, answers: list[Answer]) -> Sequence[Grade | None]: ...


class AuditableGrader(EvaluableGrader, Protocol):
    """The subset of `Grader` that `audit` calls."""

    def criteria(
        self,
        answers: list[Answer],
        *,
        rubric: Rubric | None = None,
        learned: bool = True,
        progress: Progress | None = None,
    ) -> Sequence[Sequence[Finding]]: ...

    def explain(
        self, answers: list[Answer], *, progress: Progress | None = None
    ) -> Sequence[Explanation]: ...


type TrainFunction = Callable[[list[Answer]], EvaluableGrader]
"""Trains a new grader on the given labeled answers only."""


def grade_without_leakage(
    grader: EvaluableGrader, answers: list[Answer], progress: Progress | None
) -> tuple[list[Grade], list[bool]]:
    """Grade each answer without leakage: a training answer gets its out-of-fold grade.

    Returns:
        The grades, and whether each answer was in the grader's training data.
    """
    oof_grades = grader.get_oof_grades(answers)
    new_answers = [
        answer for answer, grade in zip(answers, oof_grades, strict=True) if grade is None
    ]
    new_grades = iter(grader.grade(new_answers, progress=progress) if new_answers else ())
    in_training = [grade is not None for grade in oof_grades]
    return [grade or next(new_grades) for grade in oof_grades], in_training
