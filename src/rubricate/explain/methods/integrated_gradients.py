"""Integrated gradients (Sundararajan et al., 2017), with all answers' steps in shared passes."""

from captum.attr import IntegratedGradients
from torch import Tensor

from rubricate.explain.methods.inputs import AttributionInput
from rubricate.explain.methods.registry import Method


def integrate_gradients(batch: AttributionInput, method: Method) -> Tensor:
    attributions = IntegratedGradients(batch.forward).attribute(
        batch.inputs, batch.baselines, n_steps=method.steps, internal_batch_size=batch.max_copies
    )
    return batch.sum_by_token(attributions.detach().float())
