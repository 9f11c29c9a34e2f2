"""Gradient times the input's difference from the baseline."""

from captum.attr import InputXGradient
from torch import Tensor

from rubricate.explain.methods.inputs import AttributionInput
from rubricate.explain.methods.registry import Method


def multiply_by_gradient(batch: AttributionInput, method: Method) -> Tensor:
    explainer = InputXGradient(lambda offset: batch.forward(batch.baselines + offset))
    attributions = explainer.attribute((batch.inputs - batch.baselines).requires_grad_())
    return batch.sum_by_token(attributions.detach())
