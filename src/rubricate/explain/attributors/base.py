"""The interface between a member and the explanation of the ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from rubricate.explain.methods.registry import Method
from rubricate.models.prediction import PredictionDetails
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.platform.text.words import Word

# The keys of `MemberAttribution.components` that penalties are charged to.
DOCUMENT_COMPONENT = "the whole essay"
OFF_TOPIC_COMPONENT = "the unrelated passage"


class AttributionRequest(NamedTuple):
    """Asks for the attribution of `prediction @ output_weights`, for one member and one answer."""

    details: PredictionDetails
    words: Sequence[Word]
    """Of the original answer."""
    output_weights: np.ndarray
    raw_scores: Any
    """The member's row of `MemberOutput.raw_scores`."""


@dataclass(frozen=True)
class MemberAttribution:
    """`baseline`, `by_word` and `by_feature` sum to the member's value before any penalty."""

    baseline: float
    by_word: np.ndarray | None = None
    """Shape (max(n_words, 1),). An answer without words still has one entry."""
    by_feature: np.ndarray | None = None
    """Shape (n_features,). The n-gram entries are later distributed over their words."""
    shap_values: np.ndarray | None = None
    """Shape (n_outputs, n_features), if `by_feature` is `output_weights @ shap_values`."""
    components: Mapping[str, float] = field(default_factory=dict)
    """A second decomposition of the same total, by the parts of the member."""
    method: Method | None = None
    """The method, with its steps, if the result depends on it."""


class MemberAttributor(Protocol):
    """Register it in `ATTRIBUTORS`, under its member's class."""

    def __init__(self, member: Any) -> None: ...

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        """Attribute non-blank answers of one ensemble."""


def map_tokens_to_words(
    details: PredictionDetails, words: Sequence[Word], encoder_name: str = MAIN_ENCODER
) -> np.ndarray:
    """Return each token's word index. Punctuation belongs to the preceding word."""
    token_ends = [end for _, end in details.get_token_spans(encoder_name)]
    return (np.searchsorted([word.start for word in words], token_ends) - 1).clip(0, None)


def sum_by_word(token_scores: np.ndarray, token_to_word: np.ndarray, word_count: int) -> np.ndarray:
    """Return the shape of `MemberAttribution.by_word`."""
    return np.bincount(token_to_word, token_scores, max(word_count, 1))
