"""Attributions for the two essay members. They sum exactly, so they take no choice of method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from rubricate.explain.attributors.base import (
    DOCUMENT_COMPONENT,
    AttributionRequest,
    MemberAttribution,
    map_tokens_to_words,
    sum_by_word,
)
from rubricate.explain.methods.registry import Method
from rubricate.models.features import WORD_COUNT_FEATURE
from rubricate.models.members.essay.encoding import EncodedEssay, as_essays
from rubricate.models.members.essay.multiscale import MultiScaleModel
from rubricate.models.members.essay.multiscale_member import MultiScaleMember
from rubricate.models.members.essay.network import MultiScaleNetwork
from rubricate.models.members.essay.pooling import PooledStates, get_segment_lengths
from rubricate.models.members.essay.ridge import PRIOR_TOKEN_COUNT, build_design_matrix
from rubricate.models.members.essay.ridge_member import EssayRidgeMember
from rubricate.platform.errors import InputError

# The network is smooth, so this many Gauss-Legendre steps leave only rounding error.
INTEGRATION_STEPS = 16


class _EssayAttributor[M](ABC):
    def __init__(self, member: M) -> None:
        self._member = member

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        if method != Method():
            raise InputError(
                f"Essays are explained in one exact way. Leave out the method {method}."
            )
        return list(map(self._attribute_essay, requests))

    @abstractmethod
    def _attribute_essay(self, request: AttributionRequest) -> MemberAttribution: ...


class EssayRidgeAttributor(_EssayAttributor[EssayRidgeMember]):
    """The baseline is the average training essay."""

    def _attribute_essay(self, request: AttributionRequest) -> MemberAttribution:
        member, ridge, details = self._member, self._member.ridge, request.details
        essay, target_encoder = details.get_encoding(), member.target_encoder
        step_weights, subgrade_weights = np.split(
            request.output_weights, [target_encoder.step_count]
        )
        _, slope = _compute_secant(
            lambda scores: (
                member.residuals.compute_cumulative_probabilities(scores, target_encoder)
                @ step_weights
            ),
            ridge.intercepts[0],
            request.raw_scores[0],
        )
        coefficients = ridge.coefficients[:, : 1 + len(subgrade_weights)] @ [
            slope,
            *subgrade_weights,
        ]
        state_coefficients = coefficients[: essay.hidden_size]
        by_token = (
            essay.states.numpy() @ state_coefficients / (essay.token_count + PRIOR_TOKEN_COUNT)
        )
        by_token -= ridge.mean[: essay.hidden_size] @ state_coefficients / essay.token_count

        ngram_count = len(details.ensemble.features.ngram_columns)
        design = build_design_matrix([essay], details.features[None, ngram_count:])
        by_numeric_feature = (ridge.center_columns(design)[0] * coefficients)[essay.hidden_size :]
        return MemberAttribution(
            float(member.convert_scores(ridge.intercepts[None])[0] @ request.output_weights),
            _sum_request_tokens(request, by_token),
            np.pad(by_numeric_feature, (ngram_count, 0)),
        )


class MultiScaleAttributor(_EssayAttributor[MultiScaleMember]):
    """The baseline is the item's mean level. An essay of average segments counts as its length."""

    def _attribute_essay(self, request: AttributionRequest) -> MemberAttribution:
        member, model, details = self._member, self._member.model, request.details
        [essay] = as_essays([details.get_encoding()])
        baseline, slope = _compute_secant(
            lambda scores: member.convert_scores(scores) @ request.output_weights,
            model.item_means[essay.item],
            request.raw_scores,
        )
        by_token, by_length = (slope * part for part in _attribute_scales(model, essay))
        by_feature = np.zeros(len(details.features))
        by_feature[details.ensemble.features.names.index(WORD_COUNT_FEATURE)] = by_length.sum()
        names = [DOCUMENT_COMPONENT, *(f"pieces of {k} tokens" for k in model.config.scales)]
        return MemberAttribution(
            baseline,
            _sum_request_tokens(request, by_token.sum(axis=1)),
            by_feature,
            components=dict(zip(names, (by_token.sum(axis=0) + by_length).tolist(), strict=True)),
        )


def _sum_request_tokens(request: AttributionRequest, token_scores: np.ndarray) -> np.ndarray:
    token_to_word = map_tokens_to_words(request.details, request.words)
    return sum_by_word(token_scores, token_to_word, len(request.words))


def _compute_secant(
    function: Callable[[np.ndarray], np.ndarray], start: float, end: float
) -> tuple[float, float]:
    """Return the value at `start`, and the slope that converts score terms to value terms."""
    distance = end - start or 1e-6
    start_value, end_value = function(np.array([start, start + distance]))
    return float(start_value), float((end_value - start_value) / distance)


def _attribute_scales(model: MultiScaleModel, essay: EncodedEssay) -> tuple[np.ndarray, np.ndarray]:
    """Return, in levels, shape (n_tokens, 1 + n_scales), and the terms for all-zero inputs."""
    token_count, scales = essay.token_count, model.config.scales
    by_token, by_length = torch.zeros(token_count, 1 + len(scales)), torch.zeros(1 + len(scales))
    projected_tokens = model.projection.project_states(essay.states)
    for scorer, pooled in zip(model.all_scorers, model.build_inputs(essay), strict=True):
        gradients, baseline_terms = _compute_mean_gradients(scorer.network, pooled)
        by_length += baseline_terms
        # The first token's state belongs to all tokens, and a maximum to the token that gave it.
        first_scores, maximum_scores = (gradients[0] * pooled.document).chunk(2)
        top_layer = scorer.top_layer
        states = top_layer.encode_document(essay.tokens)[1] if top_layer else essay.states
        by_token[:, 0] += first_scores.sum() / token_count
        by_token[:, 0].index_add_(0, states.argmax(0), maximum_scores)
        for column, scale in enumerate(scales, 1):
            # A pooled segment is the mean of its tokens. One encoded alone is divided equally.
            segment = torch.arange(token_count) // scale
            inputs = pooled.segments[scale][segment] if top_layer else projected_tokens
            lengths = get_segment_lengths(token_count, scale)[segment]
            by_token[:, column] += (gradients[column][segment] * inputs).sum(1) / lengths
    scale_factor = model.score_scale / len(model.scorers)
    return scale_factor * by_token.double().numpy(), scale_factor * by_length.double().numpy()


def _compute_mean_gradients(
    network: MultiScaleNetwork, pooled: PooledStates
) -> tuple[list[Tensor], Tensor]:
    """Return the mean gradients on the path from zero inputs, and the network's terms at zero."""

    def compute_terms(documents: Tensor, *segments: Tensor) -> Tensor:
        return network(
            [
                PooledStates(document, dict(zip(network.scales, by_scale, strict=True)))
                for document, *by_scale in zip(documents, *segments, strict=True)
            ]
        )

    inputs = tuple(tensor[None] for tensor in (pooled.document, *pooled.segments.values()))
    explainer = IntegratedGradients(lambda *x: compute_terms(*x).sum(1), multiply_by_inputs=False)
    gradients = explainer.attribute(inputs, n_steps=INTEGRATION_STEPS)
    baseline_terms = compute_terms(*map(torch.zeros_like, inputs))[0]
    return [gradient[0].detach().float() for gradient in gradients], baseline_terms
