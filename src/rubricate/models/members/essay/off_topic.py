"""The penalty for a passage that does not belong with the rest of its essay.

Length predicts an essay's score, so every member rewards pasted text. Such text is a change point:
its hidden states differ from the rest in directions along which one essay seldom varies.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.encoders.token_features import EncodedText
from rubricate.models.members.base import LoadContext, PenaltyResult
from rubricate.models.members.essay.pooling import pool_segments
from rubricate.models.training_data import TrainingContext

MIN_SEGMENT_TOKENS = 10
# Every pair of boundaries is tested, so a very long essay gets longer segments.
MAX_SEGMENT_COUNT = 400
MIN_PASSAGE_SEGMENTS = 2
MIN_PASSAGE_FRACTION = 0.1
SAME_AUTHOR_WEIGHT = 3
MIN_ANOMALY_SCORE = -10.0
COVARIANCE_SHRINKAGE = 0.03
WHITENING_SAMPLE_SEGMENTS = 30_000
TRAINING_FALSE_POSITIVE_RATE = 0.005
MIN_TRAINING_ESSAY_COUNT = 50
# A real essay may change its subject halfway, and should not lose half its score for that.
MAX_PENALIZED_FRACTION = 0.2
# Recall can be as low as one half, so a detected passage costs this multiple of what its length
# would earn. Pasting then has no expected gain.
PENALTY_MULTIPLIER = 2
MAX_PENALTY = 0.35


class OffTopicPenalty(nn.Module):
    whitening: Tensor
    """Makes the within-essay covariance of segments isotropic."""
    threshold: Tensor
    penalty_rate: Tensor
    """The fraction of the score that is lost for each fraction of the essay that is off topic."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.register_buffer("whitening", torch.zeros(hidden_size, hidden_size))
        self.register_buffer("threshold", torch.tensor(torch.inf))
        self.register_buffer("penalty_rate", torch.tensor(0.0))

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, list[PenaltyResult]]:
        essays, data = context.inputs.encode_answers(), context.data
        penalty = cls(essays[0].hidden_size)
        if len(essays) < MIN_TRAINING_ESSAY_COUNT:
            return penalty, [PenaltyResult()] * len(essays)
        # An essay looks more typical under a whitening that was fitted on it.
        whitenings = [_fit_whitening(essays[1::2]), _fit_whitening(essays[::2])]
        passages = [_find_passage(essay, whitenings[i % 2]) for i, essay in enumerate(essays)]
        penalty.whitening = whitenings[0]
        scores = [score for score, _ in passages]
        penalty.threshold.fill_(np.quantile(scores, 1 - TRAINING_FALSE_POSITIVE_RATE))

        levels = data.target_encoder.compute_expected_level(data.targets)
        log_lengths = np.log([essay.token_count for essay in essays])
        slope = np.cov(log_lengths, levels)[0, 1] / max(log_lengths.var(), 1e-3)
        length_gain = -slope * np.log(1 - MAX_PENALIZED_FRACTION) / levels.mean()
        max_penalty = np.clip(PENALTY_MULTIPLIER * length_gain, 0, MAX_PENALTY)
        penalty.penalty_rate.fill_(max_penalty / MAX_PENALIZED_FRACTION)
        return penalty, [
            penalty._build_result(essay, *passage)
            for essay, passage in zip(essays, passages, strict=True)
        ]

    def predict(self, batch: Batch) -> list[PenaltyResult]:
        return [
            self._build_result(essay, *_find_passage(essay, self.whitening))
            for essay in batch.encode_answers()
        ]

    def _build_result(self, essay: EncodedText, score: float, token_range: range) -> PenaltyResult:
        passage_fraction = min(len(token_range) / essay.token_count, MAX_PENALIZED_FRACTION)
        fraction = float(self.penalty_rate) * passage_fraction
        is_penalized = score > self.threshold and fraction > 0
        return PenaltyResult(fraction, token_range) if is_penalized else PenaltyResult()

    def save(self, directory: Path) -> None:
        path = directory / serialization.OFF_TOPIC_FILE
        serialization.update_tensors(path, self.state_dict(), serialization.OFF_TOPIC_KEYS)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        path = directory / serialization.OFF_TOPIC_FILE
        penalty = cls(context.extractors[serialization.MAIN_ENCODER].encoder.hidden_size)
        penalty.load_state_dict(serialization.load_tensors(path, serialization.OFF_TOPIC_KEYS))
        return penalty


def _pool_full_segments(essay: EncodedText) -> tuple[Tensor, int]:
    """Return the mean states of the complete segments, and the segment length in tokens."""
    length = max(MIN_SEGMENT_TOKENS, essay.token_count // MAX_SEGMENT_COUNT)
    segments = pool_segments(essay.states.float(), length)
    return segments[: max(essay.token_count // length, 1)], length


def _fit_whitening(essays: Sequence[EncodedText]) -> Tensor:
    token_count = sum(essay.token_count for essay in essays)
    stride = -(-token_count // (MIN_SEGMENT_TOKENS * WHITENING_SAMPLE_SEGMENTS))
    pooled = map(_pool_full_segments, essays[::stride])
    centered = torch.cat([segments - segments.mean(0) for segments, _ in pooled])
    std = centered.std(0).clamp(min=1e-4)
    variances, directions = torch.linalg.eigh((centered / std).T.cov())
    return (directions / (variances + COVARIANCE_SHRINKAGE).sqrt() / std[:, None]).contiguous()


def _find_passage(essay: EncodedText, whitening: Tensor) -> tuple[float, range]:
    """Return the anomaly score and the tokens of the passage that differs most from the rest."""
    segments, segment_length = _pool_full_segments(essay)
    count, whitened = len(segments), segments @ whitening
    if count < 2 * MIN_PASSAGE_SEGMENTS:
        return MIN_ANOMALY_SCORE, range(0)
    centered, boundaries = whitened - whitened.mean(0), torch.arange(count + 1)
    prefix_sums, sizes = F.pad(centered.cumsum(0), (0, 0, 1, 0)), boundaries - boundaries[:, None]
    # The between-group sum of squares, for every pair of boundaries.
    between = torch.cdist(prefix_sums, prefix_sums).square() * count / (sizes * (count - sizes))
    min_size = max(MIN_PASSAGE_SEGMENTS, MIN_PASSAGE_FRACTION * count)
    between[(sizes < min_size) | (2 * sizes > count)] = 0
    start, stop = divmod(int(between.argmax()), count + 1)
    ratio = (between.max() + 1e-9) / (centered.square().sum(1).mean() + 1e-9)
    # Two parts by one author differ from the average essay in the same direction.
    passage = whitened[start:stop].sum(0)
    similarity = F.cosine_similarity(passage, whitened.sum(0) - passage, dim=0)
    token_stop = stop * segment_length if stop < count else essay.token_count
    score = float(ratio.log() - SAME_AUTHOR_WEIGHT * similarity)
    return score, range(start * segment_length, token_stop)
