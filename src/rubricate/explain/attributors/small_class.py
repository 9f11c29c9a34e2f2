"""Integrated gradients of the small-class member, from no words to the whole answer."""

from collections.abc import Sequence

import numpy as np
import torch
from captum.attr import IntegratedGradients

from rubricate.explain.attributors.base import AttributionRequest, MemberAttribution, sum_by_word
from rubricate.explain.methods.registry import Method
from rubricate.models.members.small_class.member import SmallClassMember
from rubricate.models.members.small_class.process import compute_expected_fraction
from rubricate.models.members.small_class.reading import AnswerReading

STEP_COUNT = 32
# Similarities saturate while the mask is still small, so the steps are dense near zero.
PATH_EXPONENT = 3
MAX_WORDS_PER_PASS = 4096


class SmallClassAttributor:
    def __init__(self, member: SmallClassMember) -> None:
        self._member = member

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        details = [request.details for request in requests]
        readings = self._member.reader.read_answers(
            [d.answer for d in details], [d.batch.preprocessed[d.index] for d in details]
        )
        return list(map(self._attribute_answer, requests, readings))

    def _attribute_answer(
        self, request: AttributionRequest, reading: AnswerReading
    ) -> MemberAttribution:
        words, weight = reading.text.words, float(request.output_weights[0])
        variance = torch.tensor(request.details.output.variance)

        def predict_fractions(positions: torch.Tensor) -> torch.Tensor:
            masks = positions**PATH_EXPONENT
            logits = self._member.predict_masked_logits(request.details.answer.item, reading, masks)
            return compute_expected_fraction(logits, variance)

        whole = torch.ones(1, len(words))
        baseline, value = predict_fractions(torch.cat([0 * whole, whole])).tolist()
        if not words:
            return MemberAttribution(weight * value)
        with torch.enable_grad():
            [scores] = IntegratedGradients(predict_fractions).attribute(
                whole,
                n_steps=STEP_COUNT,
                internal_batch_size=max(1, MAX_WORDS_PER_PASS // len(words)),
            )
        # Preprocessing may have split one of the student's words, or removed it.
        starts = [word.start for word in request.words]
        word_indices = (np.searchsorted(starts, [w.start for w in words], "right") - 1).clip(0)
        by_word = sum_by_word(scores.detach().numpy(), word_indices, len(request.words))
        return MemberAttribution(weight * baseline, by_word=weight * by_word)
