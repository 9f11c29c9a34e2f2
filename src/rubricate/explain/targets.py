"""The quantities to explain. Each is linear in the members' predictions, so attributions add."""

from dataclasses import dataclass

import numpy as np

from rubricate.models.prediction import PredictionDetails
from rubricate.platform.results.explanations import EXPECTED_LEVEL, EXPECTED_POINTS
from rubricate.platform.rubric import ParsedLabel

RUNNER_UP = "runner-up"


@dataclass(frozen=True)
class Target:
    name: str
    weights: np.ndarray
    """Shape (n_members, n_outputs), including the combiner's weights."""
    coefficients: np.ndarray
    """Shape (n_outputs,): the weights on the averaged prediction."""
    constant: float = 0.0

    def compute_value(self, details: PredictionDetails) -> float:
        members_value = (self.weights * details.output.member_predictions).sum()
        return float(members_value + self.constant + self.compute_cap_effect(details))

    def compute_cap_effect(self, details: PredictionDetails) -> float:
        """Return the part of the value that comes from verification."""
        shift = details.output.verification.shift
        return 0.0 if shift is None else float(self.coefficients @ shift)


def build_expected_level_target(details: PredictionDetails) -> Target:
    coefficients = np.append(details.target_encoder.expected_level_weights, 0)
    return _build_target(details, EXPECTED_LEVEL, coefficients)


def build_default_target(details: PredictionDetails) -> Target:
    """The expected points, or the expected level if each level adds one point or none has any."""
    points = details.rubric.level_points
    lowest = points[0] if points and not details.ensemble.label_strides else 0
    if all(value == lowest + level for level, value in enumerate(points)):
        return build_expected_level_target(details)
    step = (points[-1] - points[0]) / (len(points) - 1)
    coefficients = np.append(step * details.target_encoder.expected_level_weights, points[0])
    return _build_target(details, EXPECTED_POINTS, coefficients)


def build_label_target(details: PredictionDetails) -> Target:
    """The ensemble's probability for the predicted label."""
    coefficients = _get_label_coefficients(details, details.parsed_label)
    return _build_target(details, details.grade.label, coefficients)


def build_contrast_target(details: PredictionDetails, other: str) -> Target:
    """The predicted label's probability, minus that of `other`: a label or `RUNNER_UP`."""
    rubric, predicted = details.rubric, details.parsed_label
    foil = _find_runner_up(details) if other == RUNNER_UP else rubric.parse_label(other)
    if foil.level == predicted.level and (foil == predicted or not foil.subgrade):
        foil = _find_runner_up(details)
    name = f"{rubric.format_label(predicted)} rather than {rubric.format_label(foil)}"
    if details.ensemble.label_strides:
        # Its one output cannot tell labels apart, so this is the margin over their midpoint.
        midpoint, distance = (predicted.level + foil.level) / 2, predicted.level - foil.level
        coefficients = np.append(details.target_encoder.expected_level_weights, -midpoint)
        return _build_target(details, name, 2 * coefficients / distance)
    difference = _get_label_coefficients(details, predicted) - _get_label_coefficients(
        details, foil
    )
    return _build_target(details, name, difference)


def _find_runner_up(details: PredictionDetails) -> ParsedLabel:
    def compute_probability(label: ParsedLabel) -> float:
        target = _build_target(details, "", _get_label_coefficients(details, label))
        return target.compute_value(details)

    labels = map(details.rubric.parse_label, details.rubric.described_labels)
    if details.ensemble.label_strides:
        probabilities = list(details.grade.probabilities.values())
        others = (label for label in labels if label != details.parsed_label)
        return max(others, key=lambda label: probabilities[label.level])
    return max((x for x in labels if x != details.parsed_label), key=compute_probability)


def _get_label_coefficients(details: PredictionDetails, label: ParsedLabel) -> np.ndarray:
    """Return the label's probability as a linear map: a weight for each output, then a constant."""
    target_encoder = details.target_encoder
    if label.subgrade:
        column = target_encoder.step_count + target_encoder.subgrades.index(label)
        return np.eye(target_encoder.size + 1)[column]
    return target_encoder.level_matrix[:, label.level]


def _build_target(details: PredictionDetails, name: str, coefficients: np.ndarray) -> Target:
    member_weights = details.ensemble.combiner.build_weight_matrix(details.target_encoder)
    return Target(
        name, member_weights * coefficients[:-1], coefficients[:-1], float(coefficients[-1])
    )
