"""A Gaussian process on the logit of an answer's fraction of its scale, by Laplace's method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from rubricate.models.members.small_class.features import ProcessInputs

NEWTON_STEP_COUNT = 8
MIN_LINK_SLOPE = 1e-3
# A criterion can be missed or matched in error, so no count of them is certain.
MIN_IMPLIED_FRACTION = 0.03

type ExamInputs = Mapping[str, ProcessInputs]
"""By item. Vectors over a whole exam follow this order."""


class ProcessPrior(NamedTuple):
    """What is assumed before any mark. It is stored with each model."""

    feature_means: Tensor
    feature_stds: Tensor
    feature_weights: Tensor
    evidence_weights: Tensor
    imputation_weights: Tensor
    """A missing feature is its entry here, times the features' sum under `evidence_weights`."""
    intercept: Tensor
    shared_variances: Tensor
    """For all items: the teacher's leniency, the prior's slope, and each feature's weight."""
    item_variances: Tensor
    """The same three, within an item."""
    similarity_variances: Tensor
    """Within an item: answers with similar embeddings, stems, and matches to the references."""
    inverse_length_scales: Tensor
    noise: Tensor
    """A mark's variance, divided by p(1 - p) at its expected fraction p."""

    def compute_basis(self, inputs: ProcessInputs) -> tuple[Tensor, Tensor]:
        """Return the prior logits, and the inputs of the linear kernel."""
        is_missing = inputs.features.isnan()
        features = (inputs.features.nan_to_num(0) - self.feature_means) / self.feature_stds
        evidence = (features * ~is_missing) @ self.evidence_weights
        features = torch.where(is_missing, evidence[:, None] * self.imputation_weights, features)
        logits = features @ self.feature_weights + self.intercept
        implied, criteria_weights = inputs.implied_fractions.T
        fractions = MIN_IMPLIED_FRACTION + (1 - 2 * MIN_IMPLIED_FRACTION) * implied.nan_to_num(0)
        differences = torch.where(implied.isnan(), 0, fractions.logit() - logits)
        logits = logits + criteria_weights * differences
        return logits, torch.cat([features, differences[:, None]], dim=1)

    def compute_mean(self, inputs: ExamInputs) -> Tensor:
        return torch.cat([torch.zeros(0), *(self.compute_basis(x)[0] for x in inputs.values())])

    def compute_covariance(self, first: ExamInputs, second: ExamInputs) -> Tensor:
        """Return shape (n_first, n_second)."""
        bases = [[self.compute_basis(x) for x in exam.values()] for exam in (first, second)]
        first_basis, second_basis = (tuple(map(torch.cat, zip(*b, strict=True))) for b in bases)
        covariance = self._compute_linear(self.shared_variances, first_basis, second_basis)
        first_slices, second_slices = get_item_slices(first), get_item_slices(second)
        for item in first.keys() & second.keys():
            rows, columns, a, b = first_slices[item], second_slices[item], first[item], second[item]
            recall_norms = a.recalls.square().sum(1)[:, None] + b.recalls.square().sum(1)
            distances = torch.stack(
                [
                    1 - a.embeddings @ b.embeddings.T,
                    1 - a.stems @ b.stems.T,
                    recall_norms - 2 * a.recalls @ b.recalls.T,
                ],
                dim=-1,
            )
            similarity = (-self.inverse_length_scales * distances).exp() @ self.similarity_variances
            covariance[rows, columns] += similarity + self._compute_linear(
                self.item_variances,
                tuple(tensor[rows] for tensor in first_basis),
                tuple(tensor[columns] for tensor in second_basis),
            )
        return covariance

    def _compute_linear(
        self, variances: Tensor, first: tuple[Tensor, ...], second: tuple[Tensor, ...]
    ) -> Tensor:
        slopes = torch.outer(first[0] - self.intercept, second[0] - self.intercept)
        return variances[0] + variances[1] * slopes + variances[2] * first[1] @ second[1].T


def get_item_slices(inputs: ExamInputs) -> dict[str, slice]:
    slices, start = {}, 0
    for item, item_inputs in inputs.items():
        slices[item] = slice(start, start + len(item_inputs.features))
        start = slices[item].stop
    return slices


def fit_sites(
    mean: Tensor, covariance: Tensor, fractions: Tensor, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """Find the posterior mode by iteratively reweighted least squares.

    Returns:
        Each marked answer's dual coefficient, and its noise variance in logits.
    """
    logits = (0.1 + 0.8 * fractions).logit()
    for _ in range(NEWTON_STEP_COUNT):
        expected = logits.sigmoid()
        slopes = (expected * (1 - expected)).clamp(min=MIN_LINK_SLOPE)
        residuals = logits + (fractions - expected) / slopes - mean
        factor = torch.linalg.cholesky(covariance + torch.diag(noise / slopes))
        coefficients = torch.cholesky_solve(residuals[:, None], factor)[:, 0]
        logits = mean + covariance @ coefficients
    return coefficients, noise / slopes


def compute_expected_fraction(logits: Tensor, variances: Tensor) -> Tensor:
    """The mean of a logistic function of a Gaussian, by MacKay's approximation."""
    return (logits / (1 + math.pi * variances / 8).sqrt()).sigmoid()


@dataclass(frozen=True)
class GaussianProcess:
    prior: ProcessPrior
    inputs: ExamInputs
    """Of the marked answers. It is empty if there are none."""
    coefficients: Tensor
    noise_variances: Tensor

    @classmethod
    def fit(cls, prior: ProcessPrior, inputs: ExamInputs, fractions: Tensor) -> Self:
        if not len(fractions):
            return cls(prior, {}, fractions, fractions.clone())
        covariance = prior.compute_covariance(inputs, inputs)
        sites = fit_sites(prior.compute_mean(inputs), covariance, fractions, prior.noise)
        return cls(prior, inputs, *sites)

    @cached_property
    def _factor(self) -> Tensor:
        covariance = self.prior.compute_covariance(self.inputs, self.inputs)
        return torch.linalg.cholesky(covariance + torch.diag(self.noise_variances))

    def predict_logits(self, inputs: ExamInputs) -> Tensor:
        mean = self.prior.compute_mean(inputs)
        if not self.inputs:
            return mean
        return mean + self.prior.compute_covariance(inputs, self.inputs) @ self.coefficients

    def predict_covariance(self, inputs: ExamInputs) -> Tensor:
        """Return the posterior covariance of the logits, of shape (n_answers, n_answers)."""
        covariance = self.prior.compute_covariance(inputs, inputs)
        if not self.inputs:
            return covariance
        cross_covariance = self.prior.compute_covariance(self.inputs, inputs)
        projected = torch.linalg.solve_triangular(self._factor, cross_covariance, upper=False)
        return covariance - projected.T @ projected

    def predict_fractions(self, inputs: ExamInputs) -> tuple[Tensor, Tensor]:
        """Return the expected fractions, and the variances of their logits."""
        variances = self.predict_covariance(inputs).diagonal().clamp(min=0)
        return compute_expected_fraction(self.predict_logits(inputs), variances), variances
