"""Word attributions for the encoder heads, by any method in `ATTRIBUTION_METHODS`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from rubricate.explain.attributors.base import (
    AttributionRequest,
    MemberAttribution,
    map_tokens_to_words,
    sum_by_word,
)
from rubricate.explain.methods.inputs import HeadInputBuilder
from rubricate.explain.methods.registry import Method
from rubricate.models.batching import batch_by_length
from rubricate.models.devices import DeviceProfile
from rubricate.models.members.encoder_heads import EncoderHeadsMember

DEFAULT_STEPS = 12
# A forward pass holds at least this many copies of its answers.
MIN_COPIES_PER_PASS = 8


class EncoderHeadsAttributor:
    def __init__(self, member: EncoderHeadsMember) -> None:
        self._member = member

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        if method.uses_integration and not method.steps:
            method = replace(method, steps=DEFAULT_STEPS)
        # The member is a weighted mean over encoders, so their attributions add.
        by_word = [np.zeros(max(len(request.words), 1)) for request in requests]
        baselines = np.zeros(len(requests))
        for name, weight in self._member.encoder_weights.items():
            heads = self._member.head_ensembles[name]
            texts = [request.details.get_encoding(name) for request in requests]
            # One tokenizer may find no token in a text of rare symbols, though another does.
            nonempty = [index for index, text in enumerate(texts) if text.token_count]
            for index in set(range(len(texts))) - set(nonempty):
                [prediction] = heads.predict([texts[index]])
                baselines[index] += weight * prediction @ requests[index].output_weights
            lengths = [texts[index].token_count for index in nonempty]
            max_tokens = _get_batch_tokens(method, heads.extractor.encoder.profile)
            for positions in batch_by_length(lengths, max_tokens):
                indices = [nonempty[position] for position in positions]
                scores, batch_baselines = self._attribute_batch(
                    [requests[index] for index in indices], name, method
                )
                baselines[indices] += batch_baselines
                for index, word_scores in zip(indices, scores, strict=True):
                    by_word[index] += word_scores
        return [
            MemberAttribution(baseline, scores, method=method)
            for baseline, scores in zip(baselines.tolist(), by_word, strict=True)
        ]

    def _attribute_batch(
        self, requests: Sequence[AttributionRequest], encoder_name: str, method: Method
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return each answer's word scores and baseline value, for one encoder."""
        word_maps = [map_tokens_to_words(r.details, r.words, encoder_name) for r in requests]
        output_weights = np.array([request.output_weights for request in requests], np.float32)
        builder = HeadInputBuilder(
            self._member.head_ensembles[encoder_name],
            [request.details.get_encoding(encoder_name) for request in requests],
            self._member.encoder_weights[encoder_name] * torch.from_numpy(output_weights),
            np.concatenate(word_maps),
        )
        at_states = method.definition.layer == "states"
        batch = (builder.build_at_states if at_states else builder.build_at_embeddings)(
            method.baseline
        )
        with torch.no_grad():
            [baselines] = batch.compute_targets(batch.baselines)
        token_scores = method.definition.load_function()(batch, method).cpu()
        by_answer = token_scores.split([len(word_map) for word_map in word_maps])
        return [
            sum_by_word(scores.numpy(), word_map, len(request.words))
            for scores, word_map, request in zip(by_answer, word_maps, requests, strict=True)
        ], baselines.cpu().numpy()


def _get_batch_tokens(method: Method, profile: DeviceProfile) -> int:
    if not method.definition.batches_answers:
        return 0
    at_states = method.definition.layer == "states"
    budget = profile.head_attribution_tokens if at_states else profile.encoder_attribution_tokens
    return budget // MIN_COPIES_PER_PASS
