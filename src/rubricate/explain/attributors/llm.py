"""Attributes a language model's prediction to the quotations that support its verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rubricate.explain.attributors.base import AttributionRequest, MemberAttribution
from rubricate.explain.methods.registry import Method
from rubricate.models.llm.judgments import Judgment, Span
from rubricate.models.members.llm import CREDIT_BY_STATUS, LlmMember


@dataclass(frozen=True)
class LlmAttributor:
    """The baseline is the prediction for an answer that states nothing. It makes no requests."""

    member: LlmMember

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        return list(map(self._attribute_answer, requests))

    def _attribute_answer(self, request: AttributionRequest) -> MemberAttribution:
        item, judgment = request.details.answer.item, request.raw_scores
        rubric = self.member.rubrics[item]

        def compute_value(judgment: Judgment) -> float:
            return float(self.member.predict_judgment(item, judgment) @ request.output_weights)

        baseline, value = compute_value(Judgment()), compute_value(judgment)
        criterion_ids = {criterion.id for criterion in rubric.criteria}
        credits: list[tuple[Span, float]] = []
        effects: list[tuple[Span, float]] = []
        for verdict in judgment.verdicts:
            span, credit = (verdict.start, verdict.end), CREDIT_BY_STATUS.get(verdict.status)
            if credit and verdict.id in criterion_ids:
                credits.append((span, credit * (rubric.concept_points.get(verdict.id) or 1)))
            elif credit:
                others = tuple(other for other in judgment.verdicts if other is not verdict)
                effects.append((span, value - compute_value(replace(judgment, verdicts=others))))
        # The credited criteria share the rest. Without any, it belongs to the overall mark.
        spans = [judgment.label_span] if judgment.label_span else [span for span, _ in effects]
        credits = credits or [(span, 1.0) for span in spans]
        remainder = value - baseline - sum(effect for _, effect in effects)
        total_credit = sum(credit for _, credit in credits)
        effects += [(span, remainder * credit / total_credit) for span, credit in credits]

        by_word = np.zeros(max(len(request.words), 1))
        for (start, end), effect in effects:
            indices = [i for i, word in enumerate(request.words) if start <= word.start < end]
            by_word[indices] += effect / len(indices)
        return MemberAttribution(baseline, by_word=by_word)
