"""Evaluating attribution methods by deletion tests, and by their stability across trainings."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from rubricate.explain.explainer import Explainer
from rubricate.explain.methods.registry import Method
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.model import GradingModel
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.results.explanations import FaithfulnessMetrics
from rubricate.platform.text.words import delete_spans, split_words

DELETED_FRACTIONS = (0.05, 0.10, 0.20)
MIN_WORD_COUNT = 3
LEAVE_ONE_OUT = "leave one out"
RANDOM = "random"


class _WordRanking(NamedTuple):
    name: str
    weights: list[np.ndarray]
    seconds: float
    stability: float | None = None
    completeness_error: float | None = None


def compare_methods(
    explainer: Explainer,
    answers: Sequence[Answer],
    methods: Sequence[Method],
    *,
    reseeded: Explainer | None,
    seed: int,
    progress: Progress | None,
) -> list[FaithfulnessMetrics]:
    """Score each method, then leave-one-out, then a random ranking.

    Raises:
        InputError: If no answer has `MIN_WORD_COUNT` words.
    """
    answers = [answer for answer in answers if len(split_words(answer.text)) >= MIN_WORD_COUNT]
    if not answers:
        raise InputError(f"Comparing methods needs answers of at least {MIN_WORD_COUNT} words.")
    evaluator = DeletionEvaluator(explainer.model, answers)
    start_time = time.perf_counter()
    reference_weights = evaluator.compute_leave_one_out(progress)
    reference = _WordRanking(LEAVE_ONE_OUT, reference_weights, time.perf_counter() - start_time)
    update_progress = start_progress_stage(progress, "Attributing", len(methods))
    rankings = []
    for method in methods:
        rankings.append(_rank_words(explainer, answers, method, reseeded))
        update_progress(1)
    rng = np.random.default_rng(seed)
    first, second = ([rng.random(len(spans)) for spans in evaluator.spans] for _ in range(2))
    rankings += [reference, _WordRanking(RANDOM, first, 0.0, compute_rank_agreement(first, second))]

    update_progress = start_progress_stage(progress, "Deleting the top words", len(rankings))
    scores = []
    for ranking in rankings:
        scores.append(
            FaithfulnessMetrics(
                method=ranking.name,
                comprehensiveness=evaluator.compute_mean_drop(ranking.weights, keep_top=False),
                sufficiency=evaluator.compute_mean_drop(ranking.weights, keep_top=True),
                leave_one_out_agreement=compute_rank_agreement(ranking.weights, reference_weights),
                stability=ranking.stability,
                completeness_error=ranking.completeness_error,
                seconds=ranking.seconds / len(answers),
            )
        )
        update_progress(1)
    return scores


def _rank_words(
    explainer: Explainer, answers: Sequence[Answer], method: Method, reseeded: Explainer | None
) -> _WordRanking:
    start_time = time.perf_counter()
    explanations = list(explainer.explain(explainer.model.predict_details(answers), method))
    seconds = time.perf_counter() - start_time
    weights = [np.array([weight for *_, weight in e.words]) for e in explanations]
    if reseeded:
        others = reseeded.attribute(reseeded.model.predict_details(answers), method)
        stability = compute_rank_agreement(weights, (a.by_word.sum(axis=1) for a in others))
    else:
        stability = _compute_split_half_stability(explainer, answers, method)
    error = float(np.median([explanation.completeness_error for explanation in explanations]))
    return _WordRanking(str(method), weights, seconds, stability, error)


class DeletionEvaluator:
    """Measures how the answers' expected levels drop as words are deleted."""

    def __init__(self, model: GradingModel, answers: Sequence[Answer]) -> None:
        self._model, self._answers = model, answers
        self.spans = [[(w.start, w.end) for w in split_words(answer.text)] for answer in answers]
        self._original_levels = self._predict_levels([(i, []) for i in range(len(answers))])

    def compute_leave_one_out(self, progress: Progress | None = None) -> list[np.ndarray]:
        """Return, for each answer, the drop when each word alone is deleted."""
        word_count = sum(map(len, self.spans))
        update_progress = start_progress_stage(progress, "Leaving out each word", word_count)
        drops = []
        for index, spans in enumerate(self.spans):
            levels = self._predict_levels([(index, [word]) for word in range(len(spans))])
            drops.append(self._original_levels[index] - levels)
            update_progress(len(spans))
        return drops

    def compute_mean_drop(self, weights: Sequence[np.ndarray], *, keep_top: bool) -> float:
        """Return the mean drop when the top words are deleted, or when only they are kept."""
        deletions = []
        for index, word_weights in enumerate(weights):
            ranked = np.argsort(-word_weights, kind="stable").tolist()
            for fraction in DELETED_FRACTIONS:
                top_count = math.ceil(fraction * len(ranked))
                deletions.append((index, ranked[top_count:] if keep_top else ranked[:top_count]))
        return float(self._original_levels.mean() - self._predict_levels(deletions).mean())

    def _predict_levels(self, deletions: Sequence[tuple[int, list[int]]]) -> np.ndarray:
        """Each deletion is an answer's index, and the indices of its words to delete."""
        edited = []
        for index, word_indices in deletions:
            answer, spans = self._answers[index], [self.spans[index][i] for i in word_indices]
            edited.append(replace(answer, text=delete_spans(answer.text, spans)))
        return np.array([d.grade.expected_level for d in self._model.predict_details(edited)])


def compute_rank_agreement(
    first: Iterable[np.ndarray], second: Iterable[np.ndarray]
) -> float | None:
    """Return the mean Spearman correlation of word weights, or None if all are constant."""
    pairs = [(a, b) for a, b in zip(first, second, strict=True) if np.ptp(a) and np.ptp(b)]
    return float(np.mean([spearmanr(a, b).statistic for a, b in pairs])) if pairs else None


def select_heads(model: GradingModel, selection: slice) -> GradingModel:
    """Return the model with only some of the heads on each encoder."""
    ensembles = [
        ensemble.replace_member(ensemble.get_member(EncoderHeadsMember).select_heads(selection))
        for ensemble in model.ensembles
    ]
    return replace(model, ensembles=ensembles)


def _compute_split_half_stability(
    explainer: Explainer, answers: Sequence[Answer], method: Method
) -> float | None:
    """Each head has its own seed and fold, so two halves of the heads act as two trainings."""
    try:
        halves = [select_heads(explainer.model, slice(start, None, 2)) for start in (0, 1)]
    except LookupError:  # The preset has no heads.
        return None
    first, second = (
        [
            a.by_word[:, a.details.ensemble.member_names.index(EncoderHeadsMember.name)]
            for a in explainer.attribute(half.predict_details(answers), method)
        ]
        for half in halves
    )
    return compute_rank_agreement(first, second)
