"""Combining the members' predictions into a label. Every parameter is fitted out of fold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from rubricate.models.config import DEFAULT_CONFIG, TrainingConfig
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.metrics import quadratic_weighted_kappa
from rubricate.platform.rubric import ParsedLabel

# The strength of the priors, as a number of answers.
PRIOR_ANSWER_COUNT = 10
MIN_MEMBER_WEIGHT = 0.05
# Closer cut points would amplify the noise of an ensemble that has learned little.
MIN_CUT_POINT_SPACING = 0.6
MIN_PROBABILITY_RATIO = 1 / 3
IDENTITY_CALIBRATION = (1.0, 0.0, 1.0)


class CombinedPrediction(NamedTuple):
    labels: list[ParsedLabel]
    expected_levels: np.ndarray
    confidences: np.ndarray
    level_probabilities: np.ndarray

    @property
    def relative_errors(self) -> np.ndarray:
        """Each label's expected distance from a rater's level, as a fraction of the scale."""
        level_count = self.level_probabilities.shape[1]
        distances = np.abs(np.arange(level_count) - [[label.level] for label in self.labels])
        return (self.level_probabilities * distances).sum(axis=1) / (level_count - 1)


@dataclass(frozen=True)
class WeightedCombiner(ABC):
    """In every method, `member_predictions` has shape (n_samples, n_members, n_outputs)."""

    level_weights: list[float]
    subgrade_weights: list[float]

    def build_weight_matrix(self, target_encoder: OrdinalTargetEncoder) -> np.ndarray:
        """Return shape (n_members, n_outputs)."""
        step_columns = [self.level_weights] * target_encoder.step_count
        return np.array(step_columns + [self.subgrade_weights] * len(target_encoder.subgrades)).T

    def average_predictions(
        self, target_encoder: OrdinalTargetEncoder, member_predictions: np.ndarray
    ) -> np.ndarray:
        """Return shape (n_samples, n_outputs)."""
        return (member_predictions * self.build_weight_matrix(target_encoder)).sum(axis=1)

    def predict(
        self,
        target_encoder: OrdinalTargetEncoder,
        member_predictions: np.ndarray,
        variances: np.ndarray | None = None,
    ) -> CombinedPrediction:
        averaged = self.average_predictions(target_encoder, member_predictions)
        return self.select_labels(target_encoder, averaged, (), variances)

    @abstractmethod
    def select_labels(
        self,
        target_encoder: OrdinalTargetEncoder,
        averaged: np.ndarray,
        max_levels: Sequence[int | None] = (),
        variances: np.ndarray | None = None,
    ) -> CombinedPrediction:
        """Decide from shape (n_samples, n_outputs), within each sample's cap.

        `variances` are those of `MemberOutput`.
        """

    def predict_member_labels(
        self, target_encoder: OrdinalTargetEncoder, member_predictions: np.ndarray
    ) -> list[list[ParsedLabel]]:
        """Return, for each member, the labels that it would give alone under this decision rule."""
        return [
            replace(self, level_weights=one_hot, subgrade_weights=one_hot)
            .predict(target_encoder, member_predictions)
            .labels
            for one_hot in np.eye(len(self.level_weights)).tolist()
        ]


@dataclass(frozen=True)
class EnsembleCombiner(WeightedCombiner):
    """A weighted mean, then calibration, then the level, then the subgrade within that level."""

    cut_points: list[float] | None
    """Thresholds on the expected level. If None, the most probable label is chosen."""
    calibration: list[float]
    """The levels' inverse temperature, the penalty on squared distance from the expected level,
    and the subgrades' inverse temperature."""
    min_probability_ratio: float = MIN_PROBABILITY_RATIO
    """No label is given whose probability is below this fraction of the most probable one's."""

    @classmethod
    def fit(
        cls,
        target_encoder: OrdinalTargetEncoder,
        member_predictions: np.ndarray,
        targets: np.ndarray,
        labels: Sequence[ParsedLabel],
        config: TrainingConfig = DEFAULT_CONFIG,
    ) -> Self:
        """Fit on out-of-fold predictions, whose members are in the order of `config.members`."""
        levels = np.array([label.level for label in labels])
        level_weights, subgrade_weights = (
            fit_weights(member_predictions[..., columns], targets[:, columns], config)
            for columns in (
                slice(target_encoder.step_count),
                slice(target_encoder.step_count, None),
            )
        )
        by_mode = cls(level_weights, subgrade_weights, None, list(IDENTITY_CALIBRATION))
        averaged = by_mode.average_predictions(target_encoder, member_predictions)
        by_mode = replace(by_mode, calibration=_fit_calibration(target_encoder, averaged, labels))
        expected_levels = target_encoder.compute_expected_level(averaged)
        level_count = target_encoder.level_count
        if config.cut_point_rule == "even":
            cut_points = _fit_even_cut_points(expected_levels, levels, level_count)
            return replace(by_mode, cut_points=cut_points)
        cut_points = _fit_quantile_cut_points(expected_levels, levels, level_count)
        by_cut_points = replace(by_mode, cut_points=cut_points)

        def score_combiner(combiner: EnsembleCombiner) -> float:
            predicted = combiner.predict(target_encoder, member_predictions).labels
            kappa = quadratic_weighted_kappa(levels, np.array([p.level for p in predicted])) or 0
            accuracy = np.mean([p == label for p, label in zip(predicted, labels, strict=True)])
            # Kappa ignores subgrades, so it counts for less on a scale that has them.
            return accuracy + kappa / 2 if target_encoder.subgrades else kappa + accuracy / 2

        # Cut points suit a unimodal prediction. They fail where an answer is either right or the
        # reverse of right, since the mean of those is a middle level that no rater would give.
        margin = 0.2 * config.regularization / np.sqrt(len(labels))
        is_mode_better = score_combiner(by_mode) > score_combiner(by_cut_points) + margin
        return by_mode if is_mode_better else by_cut_points

    def select_labels(
        self,
        target_encoder: OrdinalTargetEncoder,
        averaged: np.ndarray,
        max_levels: Sequence[int | None] = (),
        variances: np.ndarray | None = None,
    ) -> CombinedPrediction:
        expected_levels = target_encoder.compute_expected_level(averaged)
        level_probabilities, subgrade_probabilities = _calibrate_probabilities(
            target_encoder, averaged, self.calibration
        )
        for probabilities, max_level in zip(level_probabilities, max_levels, strict=False):
            if max_level is not None:
                probabilities[max_level] = probabilities[max_level:].sum()
                probabilities[max_level + 1 :] = 0
        best_label_probabilities = level_probabilities.copy()
        for level, probabilities in subgrade_probabilities.items():
            best_label_probabilities[:, level] *= probabilities.max(axis=1)
        if self.cut_points is None:
            levels = best_label_probabilities.argmax(axis=1)
        else:
            levels = np.searchsorted(self.cut_points, expected_levels)
        all_levels = np.arange(target_encoder.level_count)
        is_tolerated = np.abs(all_levels - all_levels[:, None]) <= target_encoder.level_tolerance
        confidences = np.einsum("sl,lm->sm", best_label_probabilities, is_tolerated)
        # A cut point can select a level between two modes, which no rater would give.
        is_allowed = confidences >= self.min_probability_ratio * confidences.max(axis=1)[:, None]
        for row, max_level in zip(is_allowed, max_levels, strict=False):
            row[max_level + 1 if max_level is not None else len(row) :] = False
        distances = np.abs(all_levels - levels[:, None]) - confidences / 2
        levels = np.where(is_allowed, distances, np.inf).argmin(axis=1)
        labels = [
            target_encoder.get_subgrade(level, subgrade_probabilities[level][index].argmax())
            if level in subgrade_probabilities
            else ParsedLabel(level)
            for index, level in enumerate(levels.tolist())
        ]
        confidences = confidences[np.arange(len(levels)), levels]
        return CombinedPrediction(labels, expected_levels, confidences, level_probabilities)


def get_prior_weights(config: TrainingConfig) -> np.ndarray:
    """Return the members' prior weights, normalized to sum to 1."""
    weights = [weight for _, weight in config.members]
    return np.array(weights) / math.fsum(weights)


def fit_weights(
    member_predictions: np.ndarray,
    targets: np.ndarray,
    config: TrainingConfig,
    min_weight: float = MIN_MEMBER_WEIGHT,
) -> list[float]:
    """Solve least squares over weights that sum to 1, with shrinkage towards the prior."""
    from scipy.optimize import minimize

    prior_weights = get_prior_weights(config)
    errors = member_predictions - targets[:, None]
    gram = np.einsum("amo,ano->mn", errors, errors)
    if not gram.trace():
        return prior_weights.tolist()
    gram /= gram.trace() / len(gram)
    shrinkage = config.regularization * PRIOR_ANSWER_COUNT / len(targets)
    solution = minimize(
        lambda w: w @ gram @ w + shrinkage * np.square(w - prior_weights).sum(),
        prior_weights,
        bounds=[(min_weight, 1)] * len(prior_weights),
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    return (solution.x / solution.x.sum()).tolist()


def _fit_even_cut_points(
    expected_levels: np.ndarray, true_levels: np.ndarray, level_count: int
) -> list[float]:
    """Space the cut points evenly, so that predictions have the raters' mean and variance.

    Rare levels then cost no precision, and a level with no training answer can still be given.
    """
    spacing = max(expected_levels.std() / (true_levels.std() or 1.0), MIN_CUT_POINT_SPACING)
    offsets = np.arange(level_count - 1) + 0.5 - true_levels.mean()
    return (expected_levels.mean() + spacing * offsets).tolist()


def _fit_quantile_cut_points(
    expected_levels: np.ndarray, true_levels: np.ndarray, level_count: int
) -> list[float]:
    """Place the cut points so that each level gets the fraction of answers that raters gave it."""
    cumulative_counts = np.bincount(true_levels, minlength=level_count).cumsum()[:-1]
    ranked = np.sort(expected_levels)
    midpoints = np.concatenate([[-1], (ranked[:-1] + ranked[1:]) / 2, [level_count]])
    cut_points = midpoints[cumulative_counts]
    # Where levels are well separated, the quantile puts a cut point at one edge of the gap.
    # Rounding is then as accurate on the training answers, and generalizes better.
    for level, cut_point in enumerate(cut_points):
        rounds_up = expected_levels > level + 0.5
        differs = (expected_levels > cut_point) != rounds_up
        rounding_is_correct = (true_levels > level)[differs] == rounds_up[differs]
        is_interior = -1 < cut_point < level_count
        if is_interior and differs.sum() <= 5 and rounding_is_correct.sum() * 2 >= differs.sum():
            cut_points[level] = level + 0.5
    # A level with no training answer has two equal cut points, and is never given.
    for level in np.flatnonzero(np.diff(cumulative_counts) == 0).tolist():
        cut_points[level + 1] = cut_points[level]
    return np.maximum.accumulate(cut_points).tolist()


def _calibrate_probabilities(
    target_encoder: OrdinalTargetEncoder, averaged: np.ndarray, calibration: Sequence[float]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the level probabilities, and the conditional subgrade probabilities by level."""
    level_sharpness, distance_penalty, subgrade_sharpness = calibration
    level_count = target_encoder.level_count
    distances = np.arange(level_count) - target_encoder.compute_expected_level(averaged)[:, None]
    distances *= target_encoder.step_count / (level_count - 1)
    floor = 0.005 / level_count
    level_logits = np.log(target_encoder.compute_level_probabilities(averaged) + floor)
    subgrade_logits = {
        level: np.log(target_encoder.compute_subgrade_probabilities(averaged, level) + floor)
        for level in target_encoder.subgrade_columns
    }
    return softmax(level_sharpness * level_logits - distance_penalty * distances**2, axis=1), {
        level: softmax(subgrade_sharpness * logits, axis=1)
        for level, logits in subgrade_logits.items()
    }


def _fit_calibration(
    target_encoder: OrdinalTargetEncoder, averaged: np.ndarray, labels: Sequence[ParsedLabel]
) -> list[float]:
    """Minimize the negative log-likelihood, with a Gaussian prior around no calibration."""
    from scipy.optimize import minimize

    initial = np.array(IDENTITY_CALIBRATION)
    indices, levels = np.arange(len(labels)), np.array([label.level for label in labels])
    indices_by_subgrade = {
        subgrade: np.flatnonzero([label == subgrade for label in labels])
        for subgrade in target_encoder.subgrades
    }

    def compute_loss(calibration: np.ndarray) -> float:
        level_probabilities, subgrade_probabilities = _calibrate_probabilities(
            target_encoder, averaged, calibration.tolist()
        )
        likelihoods = [level_probabilities[indices, levels]]
        for level, probabilities in subgrade_probabilities.items():
            for index, column in enumerate(probabilities.T):
                subgrade = target_encoder.get_subgrade(level, index)
                likelihoods.append(column[indices_by_subgrade[subgrade]])
        prior = PRIOR_ANSWER_COUNT / 5 * np.square(calibration - initial).sum()
        return float(prior - np.log(np.concatenate(likelihoods) + 1e-12).sum()) / len(labels)

    return minimize(compute_loss, initial, bounds=[(0.1, 4), (0, 10), (0.1, 4)]).x.tolist()
