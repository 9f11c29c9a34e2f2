"""The penalty for sentences that restate an earlier sentence of the essay, or the question.

Length predicts an essay's score, so every member rewards them. Preprocessing removes only exact
duplicates.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from math import log
from pathlib import Path
from typing import Self

import numpy as np

from rubricate.models import serialization
from rubricate.models.anomaly.thresholds import estimate_upper_quantile
from rubricate.models.batch import Batch
from rubricate.models.features import WORD_COUNT_FEATURE
from rubricate.models.members.base import LoadContext, PenaltyResult
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.training_data import TrainingContext
from rubricate.platform.io.manifest import read_json, write_json
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentences
from rubricate.platform.text.stemming import stem_content_words
from rubricate.platform.text.words import Word

# A sentence is redundant if one earlier sentence has this many, and this fraction, of its stems.
MIN_SHARED_STEM_COUNT = 4
MIN_SHARED_STEM_FRACTION = 0.7
# Longer sentences are split, so that text without punctuation is not one sentence.
MAX_SENTENCE_WORD_COUNT = 60
# Only a stem's most recent sentences are compared, which keeps the time linear in the text.
MAX_SENTENCES_PER_STEM = 50
TRAINING_FALSE_POSITIVE_RATE = 0.015
# A conclusion restates the thesis, so this fraction of an essay is never penalized.
MIN_THRESHOLD = 0.1
MAX_PENALTY = 0.5


@dataclass(frozen=True)
class RedundancyPenalty:
    """Removes what the redundant sentences' length would earn, if there are unusually many."""

    rubrics: Mapping[str, Rubric]
    threshold: float
    """The largest redundant fraction of an essay that is not penalized."""
    length_elasticity: float
    """The relative rise of the level for each unit of log length, in the training essays."""

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, list[PenaltyResult]]:
        data = context.data
        fractions = [
            compute_redundant_fraction(text, data.plan.rubrics[item].question)
            for text, item in zip(data.texts, data.items, strict=True)
        ]
        threshold = estimate_upper_quantile(np.array(fractions), TRAINING_FALSE_POSITIVE_RATE)
        levels = data.target_encoder.compute_expected_level(data.targets)
        log_lengths = np.log1p([len(text.words) for text in data.preprocessed])
        slope = np.cov(log_lengths, levels)[0, 1] / max(log_lengths.var(), 1e-3)
        elasticity = max(float(slope / levels.mean()), 0.0)
        penalty = cls(data.plan.rubrics, max(threshold, MIN_THRESHOLD), elasticity)
        return penalty, list(map(penalty._build_result, fractions))

    def predict(self, batch: Batch) -> list[PenaltyResult]:
        return [
            self._build_result(
                compute_redundant_fraction(text.text, self.rubrics[answer.item].question)
            )
            for answer, text in zip(batch.answers, batch.preprocessed, strict=True)
        ]

    def _build_result(self, redundant_fraction: float) -> PenaltyResult:
        if redundant_fraction <= self.threshold:
            return PenaltyResult()
        length_gain = -self.length_elasticity * log(max(1 - redundant_fraction, 1e-3))
        return PenaltyResult(
            min(length_gain / (1 + length_gain), MAX_PENALTY),
            feature_name=WORD_COUNT_FEATURE,
            review_reason=(
                f"{redundant_fraction:.0%} of it is sentences that mostly reuse the words of an "
                "earlier sentence or of the question."
            ),
        )

    def save(self, directory: Path) -> None:
        path = directory / serialization.REDUNDANCY_FILE
        path.parent.mkdir(exist_ok=True)
        write_json(path, serialization.encode_fields(self, serialization.REDUNDANCY_KEYS))

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        fields = serialization.decode_fields(
            read_json(directory / serialization.REDUNDANCY_FILE), serialization.REDUNDANCY_KEYS
        )
        return cls(context.extractors[MAIN_ENCODER].rubrics, **fields)


def compute_redundant_fraction(text: str, question: str = "") -> float:
    """Return the fraction of the words of `text` that are in redundant sentences."""
    question_sentences, sentences = _split_bounded(question), _split_bounded(text)
    indices_by_stem: dict[str, deque[int]] = defaultdict(
        lambda: deque(maxlen=MAX_SENTENCES_PER_STEM)
    )
    redundant_count = 0
    for index, words in enumerate(chain(question_sentences, sentences), -len(question_sentences)):
        stems = set(stem_content_words(words))
        shared_counts = Counter(chain.from_iterable(indices_by_stem[stem] for stem in stems))
        min_count = max(MIN_SHARED_STEM_COUNT, MIN_SHARED_STEM_FRACTION * len(stems))
        if index >= 0 and max(shared_counts.values(), default=0) >= min_count:
            redundant_count += len(words)
        for stem in stems:
            indices_by_stem[stem].append(index)
    return redundant_count / max(sum(map(len, sentences)), 1)


def _split_bounded(text: str) -> list[Sequence[Word]]:
    return [
        part for words in split_sentences(text) for part in batched(words, MAX_SENTENCE_WORD_COUNT)
    ]
