"""A grade's points: their interval, their expected error and their breakdown by criterion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rubricate.models.ensemble import Ensemble
from rubricate.platform.answers import Answer
from rubricate.platform.breakdown import allocate_points
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric

# The probability that is left out at each end of an interval, at most.
INTERVAL_TAIL = 0.1


def add_points(grade: Grade, rubric: Rubric, level: int, probabilities: np.ndarray) -> Grade:
    """Return `grade` with its fields in points. `probabilities` has one entry for each level."""
    if not rubric.level_points:
        return grade
    points = np.array(rubric.level_points)
    low, high = probabilities.cumsum().searchsorted([INTERVAL_TAIL, 1 - INTERVAL_TAIL]).tolist()
    ends = rubric.level_points[min(low, level)], rubric.level_points[max(high, level)]
    return replace(
        grade,
        points=rubric.level_points[level],
        max_points=rubric.top_points,
        expected_points=float(np.interp(grade.expected_level, range(len(points)), points)),
        interval=(min(ends), max(ends)),
        expected_error=float(probabilities @ np.abs(points - points[level])),
    )


def add_breakdowns(
    ensemble: Ensemble, answers: Sequence[Answer], grades: Sequence[Grade]
) -> list[Grade]:
    """Divide each grade on a point scale among the criteria, by how surely each is stated."""
    rows_by_item, results = defaultdict(list), list(grades)
    for row, answer in enumerate(answers):
        if ensemble.rubrics[answer.item].has_point_scale:
            rows_by_item[answer.item].append(row)
    for item, rows in rows_by_item.items():
        rubric, all_probabilities = ensemble.rubrics[item], [dict[str, float]() for _ in rows]
        if matcher := ensemble.matchers.get(item):
            rubric, ids = matcher.rubric, [concept.id for concept in matcher.concepts]
            all_probabilities = [
                dict(zip(ids, matches.probabilities.tolist(), strict=True))
                for matches in matcher.match_criteria([answers[row].text for row in rows])
            ]
        for row, probabilities in zip(rows, all_probabilities, strict=True):
            grade = grades[row]
            refuted = {c.criterion: 0.0 for c in grade.conflicts if c.effect != "flagged"}
            breakdown = allocate_points(rubric, grade.points or 0, probabilities | refuted)
            results[row] = replace(grade, breakdown=breakdown)
    return results
