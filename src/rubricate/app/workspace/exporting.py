"""Final marks as points, by answer and by student, for the pages and for export."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from rubricate.app.workspace import messages
from rubricate.app.workspace.project import Project
from rubricate.platform.point_scales import format_points
from rubricate.platform.results.feedback import Feedback
from rubricate.platform.rubric import Rubric, parse_label_number

UNCHECKED_NOTICE = "This mark is automatic. No teacher has checked it, and it can be wrong."


class Student(NamedTuple):
    id: str
    name: str
    """The name in the upload, or ""."""
    indices: list[int]


def group_students(project: Project) -> list[Student]:
    """Return the students in the order of the upload."""
    answers, groups = project.answers, defaultdict[object, list[int]](list)
    # A repeated (id, item) may be two students, so no answers are joined then.
    has_repeats = len({(answer.id, answer.item) for answer in answers}) < len(answers)
    for index, answer in enumerate(answers):
        groups[index if has_repeats else answer.id].append(index)
    return [
        Student(first.id, next((name for name in first.identifiers if name != first.id), ""), group)
        for group in groups.values()
        for first in [answers[group[0]]]
    ]


def get_points_key(rubric: Rubric, label: str) -> str:
    """Return the state key of a level's points. Items with the same scale share it."""
    return f"export/points/{rubric.labels} {rubric.level_points}/{label}"


def get_default_points(rubric: Rubric) -> dict[str, float]:
    """Return each level's points in the rubric, or else its number, or else its index."""
    defaults = rubric.level_points or [
        float(index if (number := parse_label_number(level.label)) is None else number)
        for index, level in enumerate(rubric.levels)
    ]
    return {level.label: points for level, points in zip(rubric.levels, defaults, strict=True)}


class PointsConverter:
    """Converts labels to points, using those that the teacher set for each level."""

    def __init__(self, project: Project) -> None:
        self._rubrics, stored = project.item_rubrics, project.state.get_values("export/points/")
        self.level_points: dict[str, Mapping[str, float]] = {}
        for item, rubric in self._rubrics.items():
            prefix = get_points_key(rubric, "").removeprefix("export/points/")
            self.level_points[item] = {
                label: default if (points := stored.get(prefix + label)) is None else points
                for label, default in get_default_points(rubric).items()
            }

    def has_points(self, item: str) -> bool:
        """Whether the rubric or the teacher gave the levels points. Words have none by default."""
        rubric = self._rubrics[item]
        return bool(rubric.level_points) or self.level_points[item] != get_default_points(rubric)

    def get_points(self, item: str, label: str) -> float:
        rubric = self._rubrics[item]
        if rubric.has_point_scale:
            return rubric.parse_points(label) or 0.0
        return self.level_points[item][rubric.levels[rubric.parse_label(label).level].label]

    def get_max_points(self, item: str) -> float:
        return max(self.level_points[item].values(), default=0.0)

    def build_columns(self, item: str, label: str) -> dict[str, Any]:
        """Return the columns of a grades file from which a gradebook reads a label's points."""
        rubric = self._rubrics[item]
        columns = {"points": self.get_points(item, label), "max_points": self.get_max_points(item)}
        if rubric.has_point_scale:
            return columns | {"level": label}
        pairs = (f"{name}={format_points(n)}" for name, n in self.level_points[item].items())
        level = rubric.levels[rubric.parse_label(label).level].label
        return columns | {"level": level, "level_points": " | ".join(pairs)}


def build_export_rows(project: Project) -> list[dict[str, Any]]:
    """Return one row per answer, with its final label, the label's source and approved feedback.

    Raises:
        InputError: If a scale has changed since the answers were graded.
    """
    messages.check_scales(project)
    approved, converter = messages.get_approved_messages(project), PointsConverter(project)
    return [
        {
            "id": entry.answer.id,
            **({"item": entry.answer.item} if entry.answer.item else {}),
            "label": entry.final_label,
            **converter.build_columns(entry.grade.item, entry.final_label),
            "source": "grader" if entry.human_label is None else "person",
            "review": entry.needs_review,
            "review_reason": entry.grade.review_reason if entry.needs_review else "",
            "feedback": approved.get(entry.index, ""),
            "text": entry.answer.text,
            **entry.answer.source_columns,
        }
        for entry in project.get_entries()
    ]


def build_student_pages(project: Project) -> list[Feedback]:
    """Return every answer's mark and approved message, for `write_feedback`.

    A flagged grade that nobody has checked is withheld: its label is empty.
    """
    approved, converter = messages.get_approved_messages(project), PointsConverter(project)
    pages = []
    for entry in project.get_entries():
        item, is_approved = entry.grade.item, entry.index in approved
        is_withheld = entry.needs_review and not is_approved
        is_checked = entry.human_label is not None or is_approved
        has_points = not is_withheld and converter.has_points(item)
        pages.append(
            Feedback(
                id=entry.answer.id,
                label="" if is_withheld else entry.final_label,
                message=approved.get(entry.index, ""),
                criteria=(),
                misconceptions=(),
                review=False,
                review_reason="",
                item=item,
                text=entry.answer.text,
                purpose="exam",
                notice="" if is_checked or is_withheld else UNCHECKED_NOTICE,
                points=converter.get_points(item, entry.final_label) if has_points else None,
                max_points=converter.get_max_points(item),
            )
        )
    return pages
