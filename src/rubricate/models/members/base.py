"""The interfaces of an ensemble's members and penalties."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from rubricate.models.batch import Batch
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.token_features import TokenFeatureExtractor
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.training_data import TrainingContext
from rubricate.platform.results.grades import TraitScore


@dataclass(frozen=True)
class MemberOutput:
    predictions: np.ndarray
    """Shape (n_samples, n_outputs), in the layout of `OrdinalTargetEncoder`."""
    raw_scores: np.ndarray | None = None
    """Shape (n_samples, ...): intermediate values that the member's attributor needs."""
    traits: Sequence[Mapping[str, TraitScore]] = ()
    """Each sample's trait scores, if the member predicts any."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """After training: fields to add to the training summary's `EssaySummary`."""
    variances: np.ndarray | None = None
    """Shape (n_samples,): the variance of the prediction's logit, if the member estimates it."""


@dataclass(frozen=True)
class LoadContext:
    """The parts of an ensemble that are loaded before its members."""

    extractors: Mapping[str, TokenFeatureExtractor]
    target_encoder: OrdinalTargetEncoder
    matchers: Mapping[str, CriterionMatcher] = field(default_factory=dict)
    criterion_models: CriterionModels | None = None


class Member(Protocol):
    """A predictor that votes. Register it in `MEMBERS`, and its attributor in `ATTRIBUTORS`."""

    name: ClassVar[str]
    """Its key in grades, explanations and summaries. It is unique within an ensemble."""
    uses_encoder: ClassVar[bool]
    """If false, it trains on the CPU's cores while a GPU trains the other members."""

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, MemberOutput]:
        """Return the trained member, and each answer's prediction from a fold that held it out."""

    def predict(self, batch: Batch) -> MemberOutput:
        """Predict each answer independently of the others in `batch`."""

    def save(self, directory: Path) -> None:
        """Write .json or .safetensors files into the ensemble's directory."""

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self: ...


@dataclass(frozen=True)
class PenaltyResult:
    """One answer's penalty. It is attributed to `token_range`, or else to `feature_name`."""

    fraction: float = 0.0
    """The fraction of every member's prediction that is removed."""
    token_range: range = range(0)
    """The off-topic passage, in the main encoder's tokens."""
    feature_name: str = ""
    review_reason: str = ""


class Penalty(Protocol):
    """Lowers all members' predictions where they would extrapolate. Register it in `PENALTIES`."""

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, list[PenaltyResult]]: ...

    def predict(self, batch: Batch) -> list[PenaltyResult]: ...

    def save(self, directory: Path) -> None: ...

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self: ...
