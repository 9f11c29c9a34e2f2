"""The target vector that every member predicts, so that predictions can be averaged."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from rubricate.platform.rubric import ParsedLabel, Rubric

# The trees' cost grows with the steps, so on a wider scale each step spans several levels.
MAX_STEP_COUNT = 6


class OrdinalTargetEncoder:
    """Converts between labels and target vectors: the ordinal steps, then the subgrades.

    Step k is the probability of exceeding level k. A subgrade's entry is the joint probability of
    its level and itself. The expected level and every label's probability are therefore linear in
    the vector, so the attributions of different members can be added.

    Attributes:
        size: The length of a target vector, `n_outputs` in shapes.
        expected_level_weights: Shape (n_outputs,). Maps a vector to its expected level.
        level_matrix: Shape (n_outputs + 1, n_levels). Maps a vector to level probabilities; the
            last row is the constant term.
        label_levels: The levels that may be given as labels.
    """

    def __init__(
        self, rubric: Rubric, max_step_count: int = MAX_STEP_COUNT, label_stride: int = 1
    ) -> None:
        self.level_count = len(rubric.levels)
        self.label_levels = np.arange(0, self.level_count, label_stride)
        self.level_tolerance = rubric.level_tolerance
        self.step_count = min(self.level_count - 1, max_step_count)
        edge_count = self.step_count + 1
        self.step_edges = np.linspace(0, self.level_count - 1, edge_count).round().astype(int)
        self.subgrades = [label for label in rubric.parsed_labels if label.subgrade]
        self.size = self.step_count + len(self.subgrades)
        self.subgrade_columns: dict[int, list[int]] = {}
        for column, label in enumerate(self.subgrades, self.step_count):
            self.subgrade_columns.setdefault(label.level, []).append(column)

        self.expected_level_weights = np.zeros(self.size)
        self.expected_level_weights[: self.step_count] = np.diff(self.step_edges)
        # Each edge's probability is distributed over nearby levels by a triangular kernel.
        levels = range(self.level_count)
        kernels = [np.interp(levels, self.step_edges, one_hot) for one_hot in np.eye(edge_count)]
        distributions = np.array([kernel / kernel.sum() for kernel in kernels])
        self.level_matrix = np.zeros((self.size + 1, self.level_count))
        self.level_matrix[-1] = distributions[0]
        self.level_matrix[: self.step_count] = [
            upper - lower for lower, upper in pairwise(distributions)
        ]

    def encode_ratings(self, ratings: Iterable[ParsedLabel]) -> np.ndarray:
        """Return the mean target over raters, so that disagreement becomes a soft label."""
        targets = np.array([self._encode_label(label) for label in ratings])
        return targets.mean(axis=0, dtype=np.float32)

    def _encode_label(self, label: ParsedLabel) -> np.ndarray:
        target = np.zeros(self.size)
        step_fractions = (label.level - self.step_edges[:-1]) / np.diff(self.step_edges)
        target[: self.step_count] = step_fractions.clip(0, 1)
        columns = self.subgrade_columns.get(label.level, [])
        if label.subgrade:
            target[self.step_count + self.subgrades.index(label)] = 1
        elif columns:
            target[columns] = 1 / len(columns)
        return target

    def compute_expected_level(self, predictions: np.ndarray) -> np.ndarray:
        """Map shape (..., n_outputs) to (...)."""
        return (predictions @ self.expected_level_weights).clip(0, self.level_count - 1)

    def compute_level_probabilities(self, predictions: np.ndarray) -> np.ndarray:
        """Map shape (..., n_outputs) to (..., n_levels)."""
        return _normalize_probabilities(
            predictions @ self.level_matrix[:-1] + self.level_matrix[-1]
        )

    def compute_subgrade_probabilities(self, predictions: np.ndarray, level: int) -> np.ndarray:
        """Map shape (..., n_outputs) to the probabilities of subgrades, conditional on `level`."""
        return _normalize_probabilities(predictions[..., self.subgrade_columns[level]])

    def get_subgrade(self, level: int, index: int) -> ParsedLabel:
        return self.subgrades[self.subgrade_columns[level][index] - self.step_count]


def build_target_encoders(
    rubrics: Mapping[str, Rubric], label_strides: Mapping[str, int]
) -> dict[str, OrdinalTargetEncoder]:
    """Return each item's encoder.

    A small class has `label_strides`. Its encoders have one step, the fraction of the scale, so
    that items of any scales can share members. Other items share a scale, and so an encoder.
    """
    if not label_strides:
        return dict.fromkeys(rubrics, OrdinalTargetEncoder(next(iter(rubrics.values()))))
    return {item: OrdinalTargetEncoder(r, 1, label_strides[item]) for item, r in rubrics.items()}


def find_label_stride(rubric: Rubric, rated_levels: Iterable[int]) -> int:
    """Return the step in which the teacher marks, as a number of levels: at most one point."""
    if not rubric.has_point_scale:
        return 1
    step, rated_levels = rubric.level_points[1], set(rated_levels)
    concept_points = [concept.points or 0 for concept in rubric.concepts]
    if not rated_levels and len(rubric.with_key_points().criteria) > (rubric.max_points or 0):
        return 1
    levels = [round(points / step) for points in (1, *concept_points)]
    return math.gcd(len(rubric.levels) - 1, max(levels[0], 1), *levels[1:], *rated_levels)


def _normalize_probabilities(masses: np.ndarray) -> np.ndarray:
    # Boosted trees can predict slightly below zero.
    positive = masses.clip(1e-9, None)
    return positive / positive.sum(axis=-1, keepdims=True)
