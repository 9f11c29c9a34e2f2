"""Filters, a 2-D projection and a comparison of graders over a project's answers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from rubricate.app.workspace.project import Entry, Project
from rubricate.audit.graders import grade_without_leakage
from rubricate.platform.progress import Progress
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric


class GradePair(NamedTuple):
    """Two graders' held-out grades of one answer."""

    entry: Entry
    grade: Grade
    other_grade: Grade


def get_held_out_grade(entry: Entry) -> Grade:
    """Return a grade that was computed without the answer's own mark."""
    return entry.oof_grade or entry.grade


ENTRY_FILTERS: dict[str, Callable[[Entry], bool]] = {
    "All answers": lambda entry: True,
    "Grader and mark differ": lambda entry: entry.is_misgraded,
    "Members disagree": lambda entry: (
        len({prediction.label for prediction in get_held_out_grade(entry).votes.values()}) > 1
    ),
    "Raters disagree": lambda entry: entry.raters_disagree,
    "Flagged for review": lambda entry: entry.grade.review,
    "Has a false or doubted statement": lambda entry: bool(entry.grade.conflicts),
}


def filter_entries(
    entries: Sequence[Entry], filter_name: str, labels: Collection[str] = (), query: str = ""
) -> list[Entry]:
    """Select the entries that satisfy all three conditions.

    Args:
        filter_name: A key of `ENTRY_FILTERS`.
        labels: Held-out labels or levels to include. Empty includes all.
        query: A case-insensitive substring of the answer's text.
    """
    normalized_query = query.strip().casefold()
    return [
        entry
        for entry in entries
        if ENTRY_FILTERS[filter_name](entry)
        and (
            not labels
            or (grade := get_held_out_grade(entry)).label in labels
            or grade.level in labels
        )
        and normalized_query in entry.answer.text.casefold()
    ]


def project_embeddings(entries: Sequence[Entry]) -> pd.DataFrame:
    """Return one row per entry of one item, with its first two principal components as x and y."""
    embeddings = np.array([entry.embedding for entry in entries], dtype=np.float32)
    coordinates = np.zeros((len(entries), 2))
    if len(entries) > 2 and np.ptp(embeddings, axis=0).any():
        pca = PCA(2, svd_solver="randomized", iterated_power=3, random_state=0)
        coordinates = pca.fit_transform(embeddings)
    return pd.DataFrame(
        {
            "x": coordinates[:, 0],
            "y": coordinates[:, 1],
            "answer_index": [entry.index for entry in entries],
            "id": [entry.answer.id for entry in entries],
            "label": [get_held_out_grade(entry).label for entry in entries],
            "text": [entry.answer.text[:200] for entry in entries],
        }
    )


def is_same_question(rubric: Rubric, other_rubric: Rubric) -> bool:
    """Whether both state the same question, ignoring case and whitespace."""
    words = rubric.question.casefold().split()
    return bool(words) and words == other_rubric.question.casefold().split()


def find_matching_item(item: str, rubric: Rubric, other_rubrics: Mapping[str, Rubric]) -> str:
    """Return the other grader's item with the same question, else the same name, else its first."""
    return max(
        other_rubrics,
        key=lambda name: (is_same_question(rubric, other_rubrics[name]), name == item),
    )


def grade_with_other(
    entries: Sequence[Entry], other_project: Project, other_item: str, progress: Progress | None
) -> list[Grade]:
    """Return the other grader's grade of each entry: out of fold, if it trained on the answer."""
    answers = [replace(entry.answer, item=other_item, marks={}) for entry in entries]
    return grade_without_leakage(other_project.grader, answers, progress)[0]


def sort_by_difference(
    pairs: Sequence[GradePair], rubric: Rubric, other_rubric: Rubric
) -> list[GradePair]:
    """Sort by the difference in expected level, as a fraction of each scale, largest first."""
    span, other_span = (max(len(scale.levels) - 1, 1) for scale in (rubric, other_rubric))
    return sorted(
        pairs,
        key=lambda pair: (
            -abs(pair.grade.expected_level / span - pair.other_grade.expected_level / other_span)
        ),
    )


def count_agreements(entries: Sequence[Entry], grades: Sequence[Grade], rubric: Rubric) -> int:
    """Count the grades that equal their entry's mark, once that is rounded to `rubric`'s scale."""
    return sum(
        rubric.format_label(mark) in (grade.label, grade.level)
        for entry, grade in zip(entries, grades, strict=True)
        if (mark := rubric.find_label(entry.human_label))
    )


def compute_point_error(entries: Sequence[Entry], grades: Sequence[Grade], rubric: Rubric) -> float:
    """Return the mean absolute error in points over the marked entries, or 0 if there are none."""
    errors = [
        abs((rubric.parse_points(entry.human_label) or 0) - (rubric.parse_points(grade.label) or 0))
        for entry, grade in zip(entries, grades, strict=True)
        if entry.human_label and rubric.find_label(entry.human_label)
    ]
    return sum(errors) / max(len(errors), 1)
