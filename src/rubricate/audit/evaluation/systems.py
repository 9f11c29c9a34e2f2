"""The scores of a system: the ensemble, one of its members, a baseline or an external column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from rubricate.audit.dataset import EvaluationDataset, Scores, extract_levels
from rubricate.platform.answers import Answer
from rubricate.platform.errors import RubricError
from rubricate.platform.io.tables import is_unlabeled
from rubricate.platform.results.grades import Grade, MemberPrediction
from rubricate.platform.results.summary import ENSEMBLE_ROW
from rubricate.platform.rubric import ParsedLabel, Rubric, parse_label_number

type SystemRole = Literal["judged", "versus", "member", "baseline"]
"""The `role` column of a report. The system under evaluation is "judged"."""

# As in RSMTool, a score is trimmed to just under half a level beyond the scale.
TRIM_TOLERANCE = 0.4998


class SystemScore(NamedTuple):
    """A predicted label, and the continuous level index that it was rounded from."""

    label: ParsedLabel
    unrounded: float
    is_mark: bool = False
    """Whether `unrounded` is itself a valid mark, so that its points need no rounding."""


@dataclass(frozen=True, eq=False)
class ScoringSystem:
    """A system's `scores` by answer index. Its methods return one value for each dataset row."""

    name: str
    role: SystemRole
    scores: Mapping[int, SystemScore]

    def get_labels(self, dataset: EvaluationDataset) -> list[ParsedLabel]:
        return [self.scores[index].label for index in dataset.answer_indices]

    def get_levels(self, dataset: EvaluationDataset) -> np.ndarray:
        return extract_levels(self.get_labels(dataset))

    def get_scores(self, dataset: EvaluationDataset) -> Scores:
        scores = (self.scores[index] for index in dataset.answer_indices)
        levels = (score.unrounded if score.is_mark else score.label.level for score in scores)
        return Scores(dataset.convert_to_points(levels), self.get_levels(dataset))

    def get_unrounded_points(self, dataset: EvaluationDataset) -> np.ndarray:
        return dataset.convert_to_points(
            self.scores[index].unrounded for index in dataset.answer_indices
        )


def build_grader_systems(
    grades: Mapping[int, Grade], rubrics: Mapping[str, Rubric]
) -> list[ScoringSystem]:
    """Return the ensemble, then each member that has a prediction for every answer."""

    def to_score(item: str, prediction: Grade | MemberPrediction) -> SystemScore:
        return SystemScore(rubrics[item].parse_label(prediction.label), prediction.expected_level)

    ensemble_scores = {index: to_score(grade.item, grade) for index, grade in grades.items()}
    systems = [ScoringSystem(ENSEMBLE_ROW, "judged", ensemble_scores)]
    for name in next(iter(grades.values())).votes:
        if all(name in grade.votes for grade in grades.values()):
            member_scores = {
                index: to_score(grade.item, grade.votes[name]) for index, grade in grades.items()
            }
            systems.append(ScoringSystem(name, "member", member_scores))
    return systems


def parse_external_scores(
    column_name: str,
    cells: Sequence[str],
    answers: Mapping[int, Answer],
    rubrics: Mapping[str, Rubric],
) -> dict[int, SystemScore]:
    """Parse a column of labels, or of numbers that may lie between levels. Skip empty cells.

    Raises:
        RubricError: A cell is neither a label nor a number near the scale.
    """
    scores = {}
    for index, answer in answers.items():
        try:
            scores[index] = _parse_score(cells[index], rubrics[answer.item])
        except RubricError as error:
            if not is_unlabeled(cells[index]):
                raise RubricError(f"{answer.location}, column {column_name!r}: {error}") from error
    return scores


def _parse_score(cell: str, rubric: Rubric) -> SystemScore:
    try:
        label = rubric.parse_label(cell)
        if not rubric.continuous:
            return SystemScore(label, label.level)
        points = rubric.parse_points(cell) or 0
        level = np.interp(points, rubric.level_points, range(len(rubric.levels)))
        return SystemScore(label, float(level), is_mark=True)
    except RubricError:
        number = parse_label_number(cell)
        level_numbers = [parse_label_number(level.label) for level in rubric.levels]
        knots = np.array([np.nan if value is None else float(value) for value in level_numbers])
        if number is None or len(knots) < 2 or not (np.diff(knots) > 0).all():
            raise
    max_level = len(knots) - 1
    unrounded = float(make_interp_spline(knots, np.arange(max_level + 1), k=1)(float(number)))
    if abs(unrounded - max_level / 2) > 1.5 * max_level + 1:
        raise RubricError(
            f"The score {cell} lies far outside the scale, {level_numbers[0]} to "
            f"{level_numbers[-1]}. Convert the scores to the raters' scale, or clear the cell."
        )
    trimmed = min(max(unrounded, -TRIM_TOLERANCE), max_level + TRIM_TOLERANCE)
    return SystemScore(ParsedLabel(int(round(trimmed, 9) + 0.5)), trimmed)
