"""The answers that an ensemble predicts together, and the inputs that its members share."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from rubricate.models.encoders.token_features import (
    EncodedText,
    TokenFeatureExtractor,
    sum_states,
)
from rubricate.models.features import FeatureExtractor
from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.platform.answers import Answer


class Batch:
    """Computes each input on first use, and keeps it for the other members and for attribution."""

    def __init__(
        self,
        answers: Sequence[Answer],
        preprocessed: Sequence[PreprocessedText],
        feature_extractor: FeatureExtractor,
        extractors: Mapping[str, TokenFeatureExtractor],
    ) -> None:
        self.answers, self.preprocessed = answers, preprocessed
        self._feature_extractor, self._extractors = feature_extractor, extractors
        self._encodings: dict[str, Sequence[EncodedText]] = {}

    @cached_property
    def features(self) -> np.ndarray:
        """Shape (n_answers, n_features): the n-gram indicators, then the numeric features."""
        return self._feature_extractor.transform(self.answers, self.preprocessed)

    @property
    def numeric_features(self) -> np.ndarray:
        return self.features[:, len(self._feature_extractor.ngram_columns) :]

    @cached_property
    def state_sums(self) -> np.ndarray:
        """Shape (n_answers, hidden_size): the sum of the main encoder's standardized states."""
        return sum_states(self.encode_answers())

    def encode_answers(self, encoder_name: str = MAIN_ENCODER) -> Sequence[EncodedText]:
        if encoder_name not in self._encodings:
            self._encodings[encoder_name] = self._extractors[encoder_name].transform(
                [text.text for text in self.preprocessed], [answer.item for answer in self.answers]
            )
        return self._encodings[encoder_name]
