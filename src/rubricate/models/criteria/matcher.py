"""Matching a rubric's concepts: similarity retrieves spans, entailment rescores them."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from rubricate.models.cache import BatchedLRUCache
from rubricate.models.criteria import weights
from rubricate.models.criteria.concepts import RubricConcept, extract_concepts
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.levels import LevelRule
from rubricate.models.criteria.similarity import SpanScorer, SpanScores
from rubricate.models.encoders.entailment import TextPair
from rubricate.platform.results.feedback import Finding
from rubricate.platform.rubric import ParsedLabel, Rubric

ABSENT_LOGIT = -9.0
# The logits above which a concept's best and second-best spans go to the entailment model.
MIN_CANDIDATE_LOGITS = (-2.5, -1.0)
# Bounds on an adjustment, in logits. It can neither cancel a literal statement of a concept, nor
# assign the concept a span whose logit for another concept is higher by `DOMINANCE_MARGIN`.
MAX_LOGIT_INCREASE = 5.0
MAX_DOMINATED_LOGIT_INCREASE = 1.5
DOMINANCE_MARGIN = 2.0
MAX_LOGIT_DECREASE = 2.5
SUBSPAN_LOGIT_TOLERANCE = 1.0
INVERSE_TEMPERATURE = 3
CONTRADICTION_THRESHOLD = 0.9
MAX_CONTRADICTED_LOGIT = -1.5
MAX_CACHED_SPANS = 60_000
MAX_CACHED_PAIRS = 50_000


class CriterionAdjustment(NamedTuple):
    """A learned offset to one concept's logit: `span_embedding @ coef + intercept`."""

    coef: np.ndarray
    intercept: float


@dataclass(frozen=True)
class CriterionMatches:
    """The matches in one answer, with one entry per concept in the arrays and in `spans`."""

    text: str
    probabilities: np.ndarray
    spans: list[tuple[int, int]]
    """The character offsets of the best span, or (0, 0)."""
    denied: np.ndarray
    """Whether the answer contradicts the concept and does not state it."""
    relevance: float
    """The maximum cosine similarity of a span to the question or to a concept."""


class _SpanCandidate(NamedTuple):
    concept_index: int
    span_index: int
    logit: float
    pair: TextPair | None
    """The input of the entailment model, or None if `logit` is too low to rescore."""


class CriterionMatcher:
    """Detects the criteria and misconceptions of one item's rubric.

    Attributes:
        concepts: The concepts, in the order of `extract_concepts`.
        adjustments: Learned logit offsets by concept id; see `fit_adjustments`.
    """

    def __init__(self, rubric: Rubric, criterion_models: CriterionModels) -> None:
        self.rubric = rubric
        self.criterion_models = criterion_models
        self.concepts = extract_concepts(rubric)
        self.adjustments: dict[str, CriterionAdjustment] = {}
        # Lazy, because it loads the embedder. Unlike a cached property, copies share the result.
        self._get_scorer = cache(
            partial(_build_scorer, self.concepts, rubric.question, criterion_models)
        )
        self._score_cache: BatchedLRUCache[str, SpanScores] = BatchedLRUCache(
            MAX_CACHED_SPANS, lambda scores: 1 + len(scores.spans)
        )
        self._entailment_cache: BatchedLRUCache[TextPair, np.ndarray] = BatchedLRUCache(
            MAX_CACHED_PAIRS
        )

    def with_adjustments(self, adjustments: dict[str, CriterionAdjustment]) -> Self:
        """Return a copy that has `adjustments` and shares this matcher's caches."""
        matcher = copy(self)
        matcher.adjustments = adjustments
        return matcher

    def with_rubric(self, rubric: Rubric) -> "CriterionMatcher":
        """Return a matcher for an edited rubric. Unchanged concepts keep their adjustments."""
        if extract_concepts(rubric) == self.concepts and rubric.question == self.rubric.question:
            matcher = copy(self)
            matcher.rubric = rubric
            return matcher
        matcher = CriterionMatcher(rubric, self.criterion_models)
        unchanged_ids = {concept.id for concept in matcher.concepts if concept in self.concepts}
        return matcher.with_adjustments(
            {
                concept_id: adjustment
                for concept_id, adjustment in self.adjustments.items()
                if concept_id in unchanged_ids
            }
        )

    @property
    def level_rule(self) -> LevelRule:
        return LevelRule(self.rubric)

    def score_spans(self, texts: Sequence[str]) -> list[SpanScores]:
        """Return `SpanScorer.score_spans(texts)`, cached by text."""
        return self._score_cache.get_or_compute(texts, self._get_scorer().score_spans)

    def compute_concept_logits(
        self, scores: SpanScores, *, apply_vetoes: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Max-pool the unadjusted logits over each concept's variants.

        Returns:
            The logits and the indices of the best variants, each of shape (n_spans, n_concepts).
        """
        logits = (
            np.where(scores.vetoed, ABSENT_LOGIT, scores.logits) if apply_vetoes else scores.logits
        )
        mask = self._get_scorer().variant_to_concept == np.arange(len(self.concepts))[:, None]
        masked_logits = np.where(mask, logits[:, None, :], -np.inf)
        return masked_logits.max(axis=-1), masked_logits.argmax(axis=-1)

    def match_criteria(
        self, texts: Sequence[str], use_entailment: bool = True
    ) -> list[CriterionMatches]:
        """Match every concept in each text. It is several times faster without `use_entailment`."""
        if not self.concepts:
            return [
                CriterionMatches(text, np.zeros(0), [], np.zeros(0, bool), 1.0) for text in texts
            ]
        all_scores = self.score_spans(texts)
        all_candidates = [self._select_candidates(scores) for scores in all_scores]
        pairs = [
            candidate.pair
            for candidates in all_candidates
            for candidate in candidates
            if use_entailment and candidate.pair
        ]
        nli_probabilities = dict(zip(pairs, self.predict_entailment(pairs), strict=False))
        return [
            self._rescore_candidates(text, scores, candidates, nli_probabilities)
            for text, scores, candidates in zip(texts, all_scores, all_candidates, strict=True)
        ]

    def predict_entailment(self, pairs: Sequence[TextPair]) -> list[np.ndarray]:
        """Return [P(entailment), P(contradiction)] per pair, or [] without an entailment model."""
        if not pairs or (model := self.criterion_models.entailment) is None:
            return []
        return self._entailment_cache.get_or_compute(
            pairs, lambda uncached_pairs: list(model.predict_entailment(uncached_pairs))
        )

    def build_findings(self, matches: CriterionMatches) -> tuple[Finding, ...]:
        """Return one finding per criterion, then one per misconception."""
        findings = []
        for index, concept in enumerate(self.concepts):
            if concept.kind == "reference":
                continue
            probability = float(matches.probabilities[index])
            is_met = probability > 0.5
            start, end = matches.spans[index] if is_met else (0, 0)
            findings.append(
                Finding(
                    id=concept.id,
                    kind=concept.kind,
                    met=is_met,
                    quote=matches.text[start:end],
                    start=start,
                    end=end,
                    probability=probability,
                    denied=bool(matches.denied[index]),
                )
            )
        return tuple(findings)

    def compute_cumulative_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert shape (n_answers, n_concepts) to P(level > k), (n_answers, n_levels - 1)."""
        if self.rubric.criteria:
            # Without sharpening, many low probabilities add up to a level that no finding supports.
            probabilities = expit(INVERSE_TEMPERATURE * logit(probabilities))
        return self.level_rule.compute_cumulative_probabilities(
            torch.tensor(probabilities).float()
        ).numpy()

    def infer_labels(self, results: Sequence[CriterionMatches]) -> list[ParsedLabel]:
        """Return the label that the rubric's level rule gives each answer."""
        rule = self.level_rule
        return [rule.infer_label(matches.probabilities) for matches in results]

    def _select_candidates(self, scores: SpanScores) -> list[_SpanCandidate]:
        """Return each concept's best span, and a second, disjoint one if its logit is high."""
        if not scores.spans:
            return []
        logits, variant_indices = self.compute_concept_logits(scores)
        if self.adjustments:
            logits = self._adjust_logits(logits, variant_indices, scores)
        starts, ends = np.array(scores.spans).T
        hypotheses = self._get_scorer().hypotheses
        candidates = []
        for concept_index, span_logits in enumerate(logits.T):
            for rank, min_logit in enumerate(MIN_CANDIDATE_LOGITS):
                span_index = _select_shortest_subspan(span_logits, starts, ends)
                span_logit = span_logits[span_index]
                if span_logit > min_logit:
                    hypothesis = hypotheses[variant_indices[span_index, concept_index]]
                    pair = scores.corrected_texts[span_index], hypothesis
                    candidates.append(_SpanCandidate(concept_index, span_index, span_logit, pair))
                elif rank == 0:
                    candidates.append(_SpanCandidate(concept_index, span_index, span_logit, None))
                overlaps = (starts < ends[span_index]) & (ends > starts[span_index])
                span_logits = np.where(overlaps, ABSENT_LOGIT, span_logits)
        return candidates

    def _adjust_logits(
        self, logits: np.ndarray, variant_indices: np.ndarray, scores: SpanScores
    ) -> np.ndarray:
        offsets = np.zeros_like(logits)
        for index, concept in enumerate(self.concepts):
            if adjustment := self.adjustments.get(concept.id):
                offsets[:, index] = scores.embeddings @ adjustment.coef + adjustment.intercept
        # Embeddings are insensitive to negation, so an offset must not raise a negated span.
        is_negated = scores.negated[np.arange(len(logits))[:, None], variant_indices]
        offsets = np.where(is_negated, offsets.clip(None, 0), offsets)
        return apply_logit_offsets(torch.tensor(logits), torch.tensor(offsets)).numpy()

    def _rescore_candidates(
        self,
        text: str,
        scores: SpanScores,
        candidates: Sequence[_SpanCandidate],
        nli_probabilities: Mapping[TextPair, np.ndarray],
    ) -> CriterionMatches:
        """Add the entailment terms to the candidates' logits, and keep each concept's best span."""
        intercept = (
            weights.ADJUSTED_ENTAILMENT_INTERCEPT
            if self.adjustments
            else weights.ENTAILMENT_INTERCEPT
        )
        logits = np.full(len(self.concepts), ABSENT_LOGIT)
        spans = [(0, 0)] * len(self.concepts)
        denied = self._detect_denials(scores)
        contradicted_indices = set()
        for concept_index, span_index, span_logit, pair in candidates:
            if pair is not None and pair in nli_probabilities:
                entailment, contradiction = nli_probabilities[pair].clip(1e-3, 1 - 1e-3)
                span_logit += weights.ENTAILMENT_LOGIT_COEF * logit(entailment) + intercept
                span_logit += weights.CONTRADICTION_COEF * contradiction
                if contradiction > CONTRADICTION_THRESHOLD:
                    denied[concept_index] = True
                    # An answer can show a misconception with the opposite polarity to its examples.
                    if self.concepts[concept_index].kind != "misconception":
                        contradicted_indices.add(concept_index)
                # After a contradiction, a match needs entailment as well as similarity.
                if concept_index in contradicted_indices and entailment < 0.5:
                    span_logit = min(span_logit, MAX_CONTRADICTED_LOGIT)
            if span_logit > logits[concept_index]:
                logits[concept_index] = span_logit
                spans[concept_index] = scores.spans[span_index]
        return CriterionMatches(text, expit(logits), spans, denied & (logits < 0), scores.relevance)

    def _detect_denials(self, scores: SpanScores) -> np.ndarray:
        """Return, for each concept, whether its most similar span denies it by a lexical rule."""
        if not scores.spans:
            return np.zeros(len(self.concepts), bool)
        logits, variant_indices = self.compute_concept_logits(scores, apply_vetoes=False)
        span_indices, concept_indices = logits.argmax(axis=0), np.arange(len(self.concepts))
        is_denied = scores.denied[span_indices, variant_indices[span_indices, concept_indices]]
        return is_denied & (logits[span_indices, concept_indices] > -1)


def apply_logit_offsets(logits: Tensor, offsets: Tensor) -> Tensor:
    """Add `offsets`, bounded smoothly by tanh, to `logits`. Shapes are (n_spans, n_concepts)."""
    is_dominated = logits.amax(dim=1, keepdim=True) - logits > DOMINANCE_MARGIN
    max_increase = torch.where(is_dominated, MAX_DOMINATED_LOGIT_INCREASE, MAX_LOGIT_INCREASE)
    bound = torch.where(offsets > 0, max_increase, MAX_LOGIT_DECREASE)
    return logits + bound * torch.tanh(offsets / bound)


def _select_shortest_subspan(logits: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> int:
    """Return the index of the shortest span inside the best one that has nearly the same logit.

    Shorter spans make better quotations.
    """
    best_index = int(logits.argmax())
    max_logit = logits[best_index]
    min_logit = min(max_logit, max(max_logit - SUBSPAN_LOGIT_TOLERANCE, SUBSPAN_LOGIT_TOLERANCE))
    is_inside = (starts >= starts[best_index]) & (ends <= ends[best_index])
    return int(np.where(is_inside & (logits >= min_logit), ends - starts, np.inf).argmin())


def _build_scorer(
    concepts: Sequence[RubricConcept], question: str, criterion_models: CriterionModels
) -> SpanScorer:
    return SpanScorer(concepts, question, criterion_models.embedder)
