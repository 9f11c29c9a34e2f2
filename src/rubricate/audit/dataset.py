"""Labeled answers, as the arrays and frames that the statistics take.

Throughout this package, scores are in points. On a scale of words, a level's index is its points.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rubricate.audit.records import Record
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import LabeledExample, build_labeled_examples
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.point_scales import format_points
from rubricate.platform.rubric import ParsedLabel, Rubric

# Below this number of labeled answers, an item is too small to analyze without the other items.
MIN_STANDALONE_SIZE = 100


class Scores(NamedTuple):
    """Scores as points, which are unrounded on a continuous scale, and as level indices."""

    points: np.ndarray
    levels: np.ndarray

    def select(self, rows: ArrayLike) -> "Scores":
        indices = np.asarray(rows, dtype=int)
        return Scores(self.points[indices], self.levels[indices])


def get_rating_scores(ratings: pd.DataFrame, suffix: str = "") -> Scores:
    """Return the scores in `ratings` or `rating_pairs`. `suffix` may be "_other" for the latter."""
    return Scores(ratings[f"points{suffix}"].to_numpy(), ratings[f"level{suffix}"].to_numpy())


def get_level_points(rubric: Rubric) -> tuple[float, ...]:
    return rubric.level_points or tuple(range(len(rubric.levels)))


def get_point_range(rubric: Rubric) -> float:
    """Return the distance from the lowest to the highest level, or 1 for a single level."""
    return float(np.ptp(get_level_points(rubric))) or 1.0


def get_scale_key(rubric: Rubric) -> Hashable:
    """Return a key that is equal for rubrics with the same labels and points."""
    return rubric.labels, rubric.level_points


def convert_level_to_points(rubric: Rubric, level: float) -> float:
    """Interpolate the points of a continuous level index, and extrapolate beyond the scale."""
    points = get_level_points(rubric)
    if len(points) < 2:
        return points[0] + level
    lower = min(max(int(level), 0), len(points) - 2)
    return points[lower] + (level - lower) * (points[lower + 1] - points[lower])


@dataclass(frozen=True, eq=False)
class EvaluationDataset:
    """The labeled answers of one part of a report.

    Throughout this package, a *row* indexes a dataset, and an *answer index* indexes the answers
    that the caller passed. Reports call the latter `position`.

    Attributes:
        name: The dataset's item names, or "" if it has every item.
        rubrics: The rubric of each of the dataset's items.
        answer_indices: Shape (n_rows,). The answer index of each row.
        examples: The example in each row.
    """

    name: str
    rubrics: Mapping[str, Rubric]
    answer_indices: np.ndarray
    examples: Sequence[LabeledExample]

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.arange(len(self))

    @cached_property
    def answers(self) -> list[Answer]:
        return [example.answer for example in self.examples]

    @cached_property
    def items(self) -> np.ndarray:
        return np.array([answer.item for answer in self.answers])

    @cached_property
    def item_codes(self) -> np.ndarray:
        """Each row's item, as an index into the sorted item names."""
        return np.unique(self.items, return_inverse=True)[1]

    @cached_property
    def row_rubrics(self) -> list[Rubric]:
        return [self.rubrics[answer.item] for answer in self.answers]

    @property
    def scale(self) -> Rubric:
        """A rubric with the items' labels, unless `has_mixed_scales`."""
        return next(iter(self.rubrics.values()))

    @cached_property
    def has_mixed_scales(self) -> bool:
        return len(set(map(get_scale_key, self.rubrics.values()))) > 1

    @property
    def has_point_scale(self) -> bool:
        """Whether the marks are amounts of points, for which labels are only a rounding."""
        return self.has_mixed_scales or self.scale.has_point_scale

    @property
    def unit(self) -> str:
        return "point" if self.scale.level_points else "level"

    @cached_property
    def normalizers(self) -> np.ndarray:
        """The divisor that makes each row's points comparable: its maximum, if scales differ."""
        if not self.has_mixed_scales:
            return np.ones(len(self))
        maxima = {item: max(get_level_points(rubric)) or 1 for item, rubric in self.rubrics.items()}
        return np.array([maxima[answer.item] for answer in self.answers])

    @cached_property
    def true_labels(self) -> list[ParsedLabel]:
        """The raters' consensus for each row."""
        return [example.resolved_label for example in self.examples]

    @cached_property
    def true_levels(self) -> np.ndarray:
        return extract_levels(self.true_labels)

    @cached_property
    def true_scores(self) -> Scores:
        """The consensus. On a continuous scale, its points are the unrounded median."""
        medians = self.ratings.groupby("row")["points"].median().to_numpy()
        is_continuous = [rubric.continuous for rubric in self.row_rubrics]
        points = np.where(is_continuous, medians, self.convert_to_points(self.true_levels))
        return Scores(points, self.true_levels)

    @cached_property
    def ratings(self) -> pd.DataFrame:
        """One record for each rating: `row`, `rater`, `level`, `label` and `points`."""
        return pd.DataFrame(
            [
                (row, rater, label.level, label, self._parse_points(row, rater))
                for row, example in enumerate(self.examples)
                for rater, label in example.ratings.items()
            ],
            columns=["row", "rater", "level", "label", "points"],
        )

    @cached_property
    def rating_pairs(self) -> pd.DataFrame:
        """Every ordered pair of one answer's ratings. The second's columns end in `_other`."""
        pairs = self.ratings.merge(self.ratings, on="row", suffixes=("", "_other"))
        return pairs[pairs["rater"] != pairs["rater_other"]]

    @cached_property
    def mean_human_scores(self) -> np.ndarray:
        """Each row's points, averaged over its raters."""
        return self.ratings.groupby("row")["points"].mean().to_numpy()

    def build_scale_record(self) -> Record:
        return {
            "unit": self.unit,
            "point_scale": self.has_point_scale,
            "max_points": None if self.has_mixed_scales else self.scale.top_points,
        }

    def convert_to_points(self, levels: Iterable[float]) -> np.ndarray:
        """Convert one level index for each row, which may be continuous."""
        return np.array(list(map(convert_level_to_points, self.row_rubrics, levels)), dtype=float)

    def format_marks(self, row: int) -> dict[str, str]:
        """Return each rater's label, or their unrounded points on a continuous scale."""
        rubric = self.row_rubrics[row]
        return {
            rater: format_points(self._parse_points(row, rater))
            if rubric.continuous
            else rubric.format_label(label)
            for rater, label in self.examples[row].ratings.items()
        }

    def _parse_points(self, row: int, rater: str) -> float:
        rubric, example = self.row_rubrics[row], self.examples[row]
        points = rubric.parse_points(example.answer.marks[rater]) if rubric.continuous else None
        return get_level_points(rubric)[example.ratings[rater].level] if points is None else points


def extract_levels(labels: Iterable[ParsedLabel]) -> np.ndarray:
    return np.array([label.level for label in labels], dtype=int)


def require_ratings(answers: Sequence[Answer]) -> None:
    """Raise `InputError` unless at least one answer has a rating."""
    if not any(answer.marks for answer in answers):
        raise InputError(
            "None of the answers has a human score to compare with. Name the score column with "
            "--score, once for each rater."
        )


def build_indexed_examples(
    answers: Sequence[Answer], rubrics: Mapping[str, Rubric], seed: int
) -> dict[int, LabeledExample]:
    """Return the labeled answers by answer index, with each `item` set to its key in `rubrics`.

    Raises:
        InputError: No answer has a rating, or an answer's item has no rubric.
    """
    require_ratings(answers)
    labeled = {index: answer for index, answer in enumerate(answers) if answer.marks}
    items = {answer.item for answer in labeled.values()} - {""}
    if len(rubrics) == 1 and (items <= rubrics.keys() or ("" in rubrics and len(items) == 1)):
        [item] = rubrics
        labeled = {index: replace(answer, item=item) for index, answer in labeled.items()}
    for answer in labeled.values():
        if answer.item not in rubrics:
            raise InputError(
                f"{answer.location} has the item {answer.item!r}, but the model was trained on "
                f"{format_list(rubrics) or 'a single item'}. Remove the answers to other items, "
                "and name the item column with --item."
            )
    examples = build_labeled_examples(list(labeled.values()), rubrics, seed)
    return dict(zip(labeled, examples, strict=True))


def build_student_keys(answers: Sequence[Answer], students: Sequence[str] | None) -> list[str]:
    """Return a key for each answer that is equal for one student's answers.

    Without a value in `students`, an id identifies a student across items. A row number does so
    only within its file.
    """
    return [
        f"student {student}"
        if student
        else f"id {answer.id} {answer.origin if answer.is_numbered else ''}"
        for answer, student in zip(answers, students or [""] * len(answers), strict=True)
    ]


def partition_examples(
    examples: Mapping[int, LabeledExample],
    rubrics: Mapping[str, Rubric],
    item_key: Callable[[str], Hashable],
) -> list[EvaluationDataset]:
    """Pool the items that have the same `item_key(item)`, and return the datasets by name."""
    all_items = {example.answer.item for example in examples.values()}
    item_keys = {item: item_key(item) for item in all_items}
    indices_by_key: dict[Hashable, list[int]] = defaultdict(list)
    for index, example in examples.items():
        indices_by_key[item_keys[example.answer.item]].append(index)
    datasets = []
    for indices in indices_by_key.values():
        subset = [examples[index] for index in indices]
        items = sorted({example.answer.item for example in subset})
        name = ", ".join(items) if len(indices_by_key) > 1 else ""
        item_rubrics = {item: rubrics[item] for item in items}
        datasets.append(EvaluationDataset(name, item_rubrics, np.array(indices), subset))
    return sorted(datasets, key=lambda dataset: dataset.name)
