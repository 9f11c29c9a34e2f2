"""Checking one statement of an answer against one claim of the rubric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.entailment import TextPair
from rubricate.models.model import GradingModel


@dataclass(frozen=True)
class ClaimChecker:
    """Uses the verification model, or else the matcher's smaller one, or else nothing."""

    predict_entailment: Callable[[Sequence[TextPair]], Sequence[np.ndarray]]
    """Returns [P(entailment), P(contradiction)] per pair, or [] if there is no model."""
    finds_errors: bool = False
    """Whether the model is accurate enough to call a statement wrong."""
    ignored_claims: Sequence[str] = ()
    """Claims that credited training answers seemed to contradict."""

    @classmethod
    def from_model(cls, model: GradingModel, item: str, matcher: CriterionMatcher) -> Self:
        verifier = model.ensembles_by_item[item].verifier
        if not (verifier and verifier.contradiction_checkers):
            return cls(matcher.predict_entailment)
        verification_model = model.criterion_models.verification
        assert verification_model
        return cls(
            lambda pairs: list(verification_model.predict_entailment(pairs)),
            finds_errors=True,
            ignored_claims=verifier.policy.ignored_claims.get(item, ()),
        )
