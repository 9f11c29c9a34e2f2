"""The level that concept probabilities imply under a rubric's scoring rule."""

import math
import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rubricate.models.criteria.concepts import extract_concepts
from rubricate.platform.rubric import ParsedLabel, Rubric
from rubricate.platform.text.stemming import convert_number_word
from rubricate.platform.text.words import split_words

_POINTS_PREFIX = re.compile(r"\d+\s*(points?|marks?)\s*[:.–-]", re.I)


def parse_required_counts(rubric: Rubric) -> list[int] | None:
    """Parse the number of criteria that each level above the lowest requires from its description.

    Returns:
        None unless every description has a number, and the numbers increase strictly from at least
        1 to at most the number of criteria.
    """
    numbers_by_level = [
        [
            int(digits)
            for word in split_words(_POINTS_PREFIX.sub("", level.description))
            if (digits := convert_number_word(word.normalized)).isdecimal()
        ]
        for level in rubric.levels[1:]
    ]
    counts = [numbers[0] for numbers in numbers_by_level if numbers]
    is_increasing = all(
        low < high for low, high in pairwise([0, *counts, len(rubric.criteria) + 1])
    )
    return counts if len(counts) == len(numbers_by_level) and is_increasing else None


class LevelRule:
    """A differentiable map from concept probabilities to levels.

    On a point scale, the criteria's points and the deductions add up. Otherwise, if any criterion
    has a `level`, the rule is hierarchical: each level depends on its own
    criteria. Otherwise it counts criteria. Without criteria, the level is proportional to the
    coverage of the best-covered reference. A misconception forces its `label`, or excludes the top
    level if it has none.

    Args:
        rubric: The rubric of one item.
        top_level_count: The number of criteria that the top level requires, if the level
            descriptions give no counts. Defaults to all criteria.

    Attributes:
        criterion_levels: The level of each criterion; the top level if it has none.
        misconception_labels: The label of each misconception, or None.
    """

    def __init__(self, rubric: Rubric, top_level_count: int | None = None) -> None:
        self._concepts = extract_concepts(rubric)
        self._top_level = top_level = len(rubric.levels) - 1
        self._criterion_count = len(rubric.criteria)
        self._concept_fractions = [
            rubric.concept_points.get(concept.id, 0) / (rubric.max_points or 1)
            for concept in (rubric.concepts if rubric.has_point_scale and rubric.criteria else ())
        ]
        self.is_hierarchical = not rubric.has_point_scale and any(c.level for c in rubric.criteria)
        self.criterion_levels = [
            rubric.parse_label(criterion.level).level if criterion.level else top_level
            for criterion in rubric.criteria
        ]
        self.misconception_labels = [
            rubric.parse_label(misconception.label) if misconception.label else None
            for misconception in rubric.misconceptions
        ]
        top_level_count = top_level_count or self._criterion_count
        self._required_counts = parse_required_counts(rubric) or [
            top_level_count
            if level == top_level
            else max(1, math.ceil((level - 0.5) * top_level_count / top_level))
            for level in range(1, top_level + 1)
        ]

    def compute_cumulative_probabilities(self, probabilities: Tensor) -> Tensor:
        """Convert concept probabilities to cumulative level probabilities.

        Args:
            probabilities: Shape (n_answers, n_concepts).

        Returns:
            Shape (n_answers, n_levels - 1). Column k is P(level > k).
        """
        count = self._criterion_count
        if self._concept_fractions:
            fractions = torch.tensor(self._concept_fractions)
            # Criteria may be worth less than the maximum, or offer a choice and be worth more.
            fractions = fractions / fractions[:count].sum().clamp(1e-6, 1)
            return self._spread_fraction(probabilities @ fractions)
        misconception_probabilities = probabilities[
            :, count : count + len(self.misconception_labels)
        ]
        if not count:
            cumulative = self._apply_reference_rule(probabilities)
        elif self.is_hierarchical:
            cumulative = self._apply_hierarchical_rule(probabilities[:, :count])
        else:
            cumulative = _compute_count_survival(probabilities[:, :count], self._required_counts)
        thresholds = torch.arange(self._top_level)
        for probability, label in zip(
            misconception_probabilities.T[..., None], self.misconception_labels, strict=True
        ):
            if label is None:
                cumulative = cumulative * (1 - probability * (thresholds == self._top_level - 1))
            else:
                is_exceeded = thresholds < label.level
                cumulative = cumulative * (1 - probability) + probability * is_exceeded
        return cumulative

    def infer_label(self, probabilities: np.ndarray, level: int | None = None) -> ParsedLabel:
        """Return one answer's label, with the subgrade of its level's most probable misconception.

        Args:
            probabilities: Shape (n_concepts,).
            level: A fixed level, to infer only the subgrade.
        """
        if level is None:
            inputs = probabilities > 0.5 if self._criterion_count else probabilities
            cumulative = self.compute_cumulative_probabilities(torch.tensor(inputs[None]).float())
            level = round(float(cumulative.sum()))
        misconception_probabilities = probabilities[self._criterion_count :].tolist()
        candidates = [
            (probability, label)
            for probability, label in zip(
                misconception_probabilities, self.misconception_labels, strict=False
            )
            if label and label.level == level and label.subgrade
        ]
        return max(candidates)[1] if candidates else ParsedLabel(level)

    def _apply_hierarchical_rule(self, probabilities: Tensor) -> Tensor:
        """Require two thirds of each level's criteria, since students omit steps.

        Reaching a level implies the levels below it, unless it has only one criterion.
        """
        criterion_levels = torch.tensor(self.criterion_levels)
        columns = []
        for level in range(1, self._top_level + 1):
            if level < criterion_levels.min():
                columns.append(_compute_count_survival(probabilities, [1])[:, 0])
                continue
            level_probabilities = probabilities[:, criterion_levels == level]
            count = level_probabilities.shape[1]
            survival = _compute_count_survival(level_probabilities, [math.ceil(2 * count / 3)])[
                :, 0
            ]
            columns.append(survival * columns[-1] if columns and count < 2 else survival)
        return torch.stack(columns, dim=1).flip(1).cummax(dim=1).values.flip(1)

    def _apply_reference_rule(self, probabilities: Tensor) -> Tensor:
        columns_by_reference = defaultdict(list)
        for column, concept in enumerate(self._concepts):
            if concept.kind == "reference":
                columns_by_reference[concept.reference_index].append(column)
        coverages = [
            probabilities[:, columns].mean(dim=1) for columns in columns_by_reference.values()
        ]
        coverage = torch.stack([probabilities.new_zeros(len(probabilities)), *coverages]).amax(
            dim=0
        )
        return self._spread_fraction(coverage)

    def _spread_fraction(self, fractions: Tensor) -> Tensor:
        return (fractions[:, None] * self._top_level - torch.arange(self._top_level)).clamp(0, 1)


def _compute_count_survival(probabilities: Tensor, counts: list[int]) -> Tensor:
    """Compute the Poisson binomial survival function, P(number of stated concepts >= count).

    Args:
        probabilities: Independent probabilities of shape (n_answers, n_concepts).
        counts: The counts to evaluate.

    Returns:
        Shape (n_answers, len(counts)).
    """
    survival = F.pad(probabilities.new_ones(len(probabilities), 1), (0, max(counts)))
    for probability in probabilities.T[..., None]:
        shifted = F.pad(survival[:, :-1], (1, 0), value=1.0)
        survival = probability * shifted + (1 - probability) * survival
    return survival[:, counts]
