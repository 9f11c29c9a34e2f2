"""Flags text that is unlike any training answer, so that a person sees it before it earns credit.

The members learn which words good answers contain, and have never seen those words without their
meaning. Each check measures one kind of deviation from the training answers. None lowers a grade.
"""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress, pairwise, zip_longest
from typing import NamedTuple, Self

import numpy as np

from rubricate.models.anomaly.ngram_coherence import (
    compute_ending_surprisal,
    compute_incoherence,
    count_ngrams,
)
from rubricate.models.anomaly.synthetic_negatives import MIN_WORD_COUNT, fit_probes
from rubricate.models.anomaly.thresholds import estimate_upper_quantile
from rubricate.models.anomaly.word_pairs import (
    decode_weights,
    encode_mean_weights,
    fit_pair_weights,
    score_pairs,
)
from rubricate.models.batch import Batch
from rubricate.models.encoders.token_features import EncodedText, sum_states
from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.training_data import TrainingContext, TrainingData
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.stemming import extract_content_stems, stem_content_words
from rubricate.platform.text.words import FUNCTION_WORDS, split_words


class AnomalyCheck(NamedTuple):
    reason: str
    max_flagged_fraction: float
    """Of the training answers that the check applies to."""
    min_threshold: float
    """Applies however uniform the training answers are."""
    applies_without_credit: bool = False
    """Otherwise it applies only above the lowest level, since wrong answers are often atypical."""
    is_statistical: bool = False
    """Its score is only evidence, so a small training set raises its threshold. The other checks'
    reasons are true of any answer above `min_threshold`."""

    def fit_threshold(self, scores: np.ndarray) -> float:
        if self.is_statistical:
            quantile = estimate_upper_quantile(scores, self.max_flagged_fraction)
        else:
            quantile = float(np.quantile(scores, 1 - self.max_flagged_fraction, method="higher"))
        return max(quantile, self.min_threshold)


SPLICE_CHECK = AnomalyCheck(
    "Its word sequences are unusual for the training answers: it may be spliced from several.",
    0.013,
    0.7,
    is_statistical=True,
)
WORD_ORDER_CHECK = AnomalyCheck(
    "Compared with the training answers, its words seem not to be in a natural order.",
    0.01,
    0.2,
    applies_without_credit=True,
    is_statistical=True,
)
OFF_TOPIC_CHECK = AnomalyCheck(
    "Its words are rare among the training answers: it may be off topic.",
    0.004,
    0.3,
    is_statistical=True,
)
TRUNCATION_CHECK = AnomalyCheck(
    "It ends without closing punctuation: it may be cut off.", 0.009, 1.5, is_statistical=True
)
# The order is stored, as that of the thresholds.
CHECKS = (
    SPLICE_CHECK,
    WORD_ORDER_CHECK,
    AnomalyCheck("It is a bare list of words.", 0.004, MIN_WORD_COUNT - 1, True),
    AnomalyCheck("It repeats itself.", 0.002, 0.35),
    AnomalyCheck("It mostly copies the question.", 0.003, 0.7, True),
    AnomalyCheck("A sentence begins like an instruction: it may copy a question.", 0.003, 0),
    OFF_TOPIC_CHECK,
    TRUNCATION_CHECK,
)
# With too few answers for word-pair weights, the probes are weak and the endings too few to count.
SMALL_SAMPLE_CHECKS = (
    SPLICE_CHECK._replace(max_flagged_fraction=0.004, min_threshold=1.5),
    WORD_ORDER_CHECK._replace(max_flagged_fraction=0.002, min_threshold=0.3),
    *CHECKS[2:-1],
    TRUNCATION_CHECK._replace(min_threshold=sys.float_info.max),
)
# A model with one threshold fewer predates the last check, and keeps its stored wording.
LEGACY_CHECKS = (
    SPLICE_CHECK,
    WORD_ORDER_CHECK._replace(reason="Its words are not in a natural order."),
    *CHECKS[2:-1],
)
OFF_TOPIC_PASSAGE_REASON = "A passage seems unrelated to the question, and was not counted."
# For each probe. The mean of a few tokens is noisy, so it is shrunk as if by this many real ones.
PRIOR_TOKEN_COUNTS = np.array([5, 20])
# For the splice features: the Markov probe, trigram incoherence, and the word pairs.
SPLICE_FEATURE_COUNT = 3
MIN_STDS = np.array([0.05, 0.05, 0.01])
# By the number of features in use. A small training set has no word-pair weights.
SPLICE_WEIGHTS = {2: (0.5, 0.5), 3: (0.2, 0.1, 0.7)}
# Detects a pasted question where the rubric has none.
_IMPERATIVE_PATTERN = re.compile(
    r"(?:^|[.?!:)]\s+|\n)(?:Analy[sz]e|Compare|Define|Describe|Discuss|Draw|Explain|Identify"
    r"|Justify|List|Name|State|Summari[sz]e|Support) "
)


class AnomalyResult(NamedTuple):
    failed_checks: tuple[AnomalyCheck, ...] = ()
    has_off_topic_passage: bool = False

    def list_review_reasons(self, earns_credit: bool) -> list[str]:
        reasons = [c.reason for c in self.failed_checks if earns_credit or c.applies_without_credit]
        # The ignored passage might have earned credit, so it is reported at every level.
        return [*reasons, OFF_TOPIC_PASSAGE_REASON] if self.has_off_topic_passage else reasons


@dataclass(frozen=True)
class AnomalyDetector:
    probes: list[list[float]]
    stem_counts: Mapping[str, Mapping[str, int]]
    """By item: each stem's document frequency, if at least 2, in descending order."""
    ngram_counts: Mapping[str, int]
    markov_statistics: list[list[float]]
    """The means, then the standard deviations, of the splice features of real answers."""
    thresholds: list[float]
    pair_weights: str = ""
    """The encoded word-pair table, if there is one."""

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, list[AnomalyResult]]:
        """Return the detector, and each training answer's result from parts that held it out."""
        data, encoded, texts = context.data, context.inputs.encode_answers(), context.data.texts
        is_credited = np.array([label.level > 0 for label in data.labels])
        folds = [test_indices for _, test_indices in context.splits]
        credited_folds = [indices[is_credited[indices]].tolist() for indices in folds]
        extractor = context.inputs.extractors[MAIN_ENCODER]
        fold_probes = fit_probes(texts, encoded, credited_folds, extractor, context.seed)
        fold_tables = fit_pair_weights(texts, data.items, [f.tolist() for f in folds], context.seed)
        # The folds' scores are linear in their weights, so the mean keeps their scale.
        detector = cls(
            probes=fold_probes.mean(axis=0).tolist(),
            stem_counts=_count_stems(data),
            ngram_counts=count_ngrams(data.preprocessed),
            markov_statistics=[],
            thresholds=[],
            pair_weights=encode_mean_weights(fold_tables),
        )
        state_sums = sum_states(encoded)
        features = np.zeros((len(texts), SPLICE_FEATURE_COUNT + len(CHECKS) - 1))
        for indices, probes, table in zip_longest(folds, fold_probes, fold_tables):
            fold_texts = [data.preprocessed[index] for index in indices]
            fold_encoded = [encoded[index] for index in indices]
            features[indices] = detector._extract_features(
                fold_texts,
                [text.item for text in fold_encoded],
                _compute_probe_scores(fold_encoded, state_sums[indices], probes),
                table,
                data.plan.rubrics,
                own_count=1,
            )
        splice = features[is_credited, :SPLICE_FEATURE_COUNT]
        statistics = np.stack([splice.mean(axis=0), splice.std(axis=0).clip(MIN_STDS)])
        statistics = statistics if fold_tables else statistics[:, :-1]
        detector = replace(detector, markov_statistics=statistics.tolist())
        checks = CHECKS if fold_tables else SMALL_SAMPLE_CHECKS
        thresholds = [
            check.fit_threshold(scores if check.applies_without_credit else scores[is_credited])
            for scores, check in zip(detector._compute_scores(features).T, checks, strict=True)
        ]
        detector = replace(detector, thresholds=thresholds)
        return detector, detector._apply_thresholds(features, data.preprocessed)

    def detect_anomalies(self, batch: Batch, rubrics: Mapping[str, Rubric]) -> list[AnomalyResult]:
        features = self._extract_features(
            batch.preprocessed,
            [answer.item for answer in batch.answers],
            _compute_probe_scores(batch.encode_answers(), batch.state_sums, np.array(self.probes)),
            self._pair_table,
            rubrics,
        )
        return self._apply_thresholds(features, batch.preprocessed)

    @cached_property
    def _pair_table(self) -> np.ndarray | None:
        return decode_weights(self.pair_weights) if self.pair_weights else None

    def _compute_scores(self, features: np.ndarray) -> np.ndarray:
        """Return shape (n_texts, n_checks). The weak splice features are averaged."""
        means, stds = self.markov_statistics
        standardized = (features[:, : len(means)] - means) / stds
        splice_scores = (standardized * SPLICE_WEIGHTS[len(means)]).sum(axis=1)
        scores = np.column_stack([splice_scores, features[:, SPLICE_FEATURE_COUNT:]])
        # A missing period is common, so it counts only with other evidence. NaN means punctuated.
        column = CHECKS.index(TRUNCATION_CHECK)
        scores[:, column] = np.nan_to_num(scores[:, column] + splice_scores)
        return scores

    def _apply_thresholds(
        self, features: np.ndarray, texts: Sequence[PreprocessedText]
    ) -> list[AnomalyResult]:
        checks = CHECKS if len(self.thresholds) == len(CHECKS) else LEGACY_CHECKS
        is_failed = self._compute_scores(features)[:, : len(checks)] > self.thresholds
        is_failed[:, CHECKS.index(OFF_TOPIC_CHECK)] |= [
            text.off_topic_extent == "all" for text in texts
        ]
        return [
            AnomalyResult(tuple(compress(checks, row)), text.off_topic_extent == "passage")
            for row, text in zip(is_failed.tolist(), texts, strict=True)
        ]

    def _extract_features(
        self,
        texts: Sequence[PreprocessedText],
        items: Sequence[str],
        probe_scores: np.ndarray,
        pair_table: np.ndarray | None,
        rubrics: Mapping[str, Rubric],
        own_count: int = 0,
    ) -> np.ndarray:
        """Return the splice features, then the other checks' scores. Low is typical.

        `own_count` is subtracted from every stored count: 1 for a training answer.
        """
        rows = []
        for text, item, scores in zip(texts, items, probe_scores.tolist(), strict=True):
            words = [word.normalized for word in text.words]
            is_long_enough = len(words) >= MIN_WORD_COUNT
            shuffled_score, markov_score = scores if is_long_enough else (0.0, 0.0)
            ending_score = np.nan
            if is_long_enough and _is_unpunctuated(text.text):
                ending_score = compute_ending_surprisal(words[-1], self.ngram_counts, own_count)
            fourgrams = list(zip(words, words[1:], words[2:], words[3:], strict=False))
            repeated_fraction = 1 - len(set(fourgrams)) / len(fourgrams) if fourgrams else 0.0
            is_word_list = all(word.isalpha() and word not in FUNCTION_WORDS for word in words)
            question_bigrams = _get_bigrams(rubrics[item].question)
            copied_count = sum(bigram in question_bigrams for bigram in pairwise(words))
            rows.append(
                [
                    markov_score,
                    compute_incoherence(words, self.ngram_counts, own_count),
                    0.0 if pair_table is None else score_pairs(text.text, pair_table),
                    shuffled_score,
                    len(words) if is_word_list else 0,
                    max(text.repeated_fraction, repeated_fraction),
                    copied_count / max(len(words), 1),
                    len(_IMPERATIVE_PATTERN.findall(text.text)),
                    self._compute_rarity(item, stem_content_words(text.words), own_count),
                    ending_score,
                ]
            )
        return np.array(rows)

    def _compute_rarity(self, item: str, stems: Sequence[str], own_count: int) -> float:
        stem_counts = self.stem_counts[item]
        counts = [max(stem_counts.get(s, 0) - own_count, 1) for s in stems]
        max_count = next(iter(stem_counts.values()), 2)
        return float((1 - np.log(counts) / np.log(max_count)).sum() / (len(counts) + 1))


def _compute_probe_scores(
    encoded: Sequence[EncodedText], state_sums: np.ndarray, probes: np.ndarray
) -> np.ndarray:
    """Return each probe's shrunk mean over tokens, of shape (n_texts, n_probes)."""
    token_counts = np.array([[text.token_count] for text in encoded])
    # Not a matrix product, whose rounding would depend on the batch size.
    logit_sums = np.einsum("th,ph->tp", np.hstack([state_sums, token_counts]), probes)
    return logit_sums / (token_counts + PRIOR_TOKEN_COUNTS)


def _is_unpunctuated(text: str) -> bool:
    last_character = text.rstrip()[-1]
    return last_character.isalnum() or last_character == ","


@lru_cache(maxsize=1024)
def _get_bigrams(text: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(word.normalized for word in split_words(text)))


def _count_stems(data: TrainingData) -> dict[str, dict[str, int]]:
    counters: dict[str, Counter[str]] = {item: Counter() for item in data.plan.rubrics}
    for item, text in zip(data.items, data.preprocessed, strict=True):
        counters[item].update(set(stem_content_words(text.words)))
    for item, rubric in data.plan.rubrics.items():
        rubric_stems = extract_content_stems(" ".join([rubric.question, *rubric.references]))
        counters[item].update(dict.fromkeys(rubric_stems, 3))
    return {
        item: {
            stem: count
            for stem, count in sorted(counter.items(), key=lambda pair: (-pair[1], pair[0]))
            if count > 1
        }
        for item, counter in counters.items()
    }
