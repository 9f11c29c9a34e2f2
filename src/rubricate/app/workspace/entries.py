"""An answer with its grade and its human label, and the stored form of the grade."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from rubricate.app.workspace import serialization
from rubricate.platform.answers import Answer
from rubricate.platform.point_scales import format_points
from rubricate.platform.progress import Progress
from rubricate.platform.ratings import parse_ratings, resolve_ratings
from rubricate.platform.results.feedback import Finding
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric

if TYPE_CHECKING:
    from rubricate.grader import Grader

GRADE_COLUMNS = "position, grade, held_out, vector, findings"


@dataclass(frozen=True)
class Entry:
    """An answer with its predicted grade and its human label."""

    index: int
    """The index in `Project.answers`."""
    answer: Answer
    grade: Grade
    oof_grade: Grade | None
    """The out-of-fold grade, if the answer is in the grader's training set."""
    embedding: np.ndarray
    human_label: str | None
    """The label assigned in the workspace, or else the resolved label of the imported ratings."""
    raters_disagree: bool
    findings: tuple[Finding, ...] | None = None
    """The matches of the grader's criteria. None if the grade was stored in format 1."""

    @property
    def final_label(self) -> str:
        return self.human_label or self.grade.label

    @property
    def needs_review(self) -> bool:
        return self.human_label is None and self.grade.review

    @property
    def is_misgraded(self) -> bool:
        # In-sample predictions are optimistic, so a training answer uses its out-of-fold grade.
        grade = self.oof_grade or self.grade
        return self.human_label is not None and self.human_label not in (grade.label, grade.level)


def resolve_label(
    labels: Collection[str], rubric: Rubric, answer_id: str = "", seed: int = 0
) -> str:
    """Return one canonical label for an answer's ratings. Points are not rounded to a level.

    Raises:
        RubricError: If a label is not on the scale.
    """
    if rubric.has_point_scale:
        return format_points(median(rubric.parse_points(label) or 0 for label in labels))
    return rubric.format_label(resolve_ratings(map(rubric.parse_label, labels), answer_id, seed))


def compute_grade_rows(
    grader: "Grader", answers: Sequence[Answer], progress: Progress | None
) -> list[tuple[Any, ...]]:
    """Grade `answers`, and return the values of `GRADE_COLUMNS` for each.

    Raises:
        RubricError: If a rating is not on the grader's scale.
    """
    results, rubrics = grader.grade_and_embed(answers, progress=progress), grader.rubrics
    oof_grades = grader.get_oof_grades(answers)
    findings = grader.criteria(answers, progress=progress)
    rows = []
    for index, (grade, embedding) in enumerate(results):
        parse_ratings(answers[index], rubrics[grade.item])
        oof_grade = oof_grades[index]
        rows.append(
            (
                index,
                serialization.serialize_grade(grade),
                serialization.serialize_grade(oof_grade) if oof_grade else None,
                serialization.serialize_embedding(embedding),
                serialization.serialize_findings(findings[index]),
            )
        )
    return rows


def parse_grade_row(
    row: Sequence[Any], answers: Sequence[Answer], rubrics: Mapping[str, Rubric]
) -> Entry:
    """Convert the values of `GRADE_COLUMNS` to an entry without a human label."""
    index, grade_data, oof_data, embedding_data, findings_data = row
    answer, grade = answers[index], serialization.deserialize_grade(grade_data)
    return Entry(
        index=index,
        answer=answer,
        grade=grade,
        oof_grade=serialization.deserialize_grade(oof_data) if oof_data else None,
        embedding=serialization.deserialize_embedding(embedding_data),
        human_label=None,
        raters_disagree=len(set(map(rubrics[grade.item].find_label, answer.marks.values()))) > 1,
        findings=serialization.deserialize_findings(findings_data) if findings_data else None,
    )
