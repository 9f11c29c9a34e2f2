"""Fitting a matcher's adjustments to answer-level labels and criterion-level codes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rubricate.models import serialization
from rubricate.models.criteria.levels import LevelRule, parse_required_counts
from rubricate.models.criteria.matcher import (
    ABSENT_LOGIT,
    CriterionAdjustment,
    CriterionMatcher,
    apply_logit_offsets,
)
from rubricate.platform.answers import Answer
from rubricate.platform.ratings import parse_ratings

OPTIMIZER_STEPS = 60
LEARNING_RATE = 0.15
# Gaussian priors, in logits. This L2 regularization keeps adjustments small when labels are few.
COEF_PRIOR_STD = 4.0
INTERCEPT_PRIOR_STD = 1.0
GATE_PRIOR_MEAN = 3.0
GATE_PRIOR_STD = 1.0
LABEL_NOISE = 0.02
CODE_WEIGHT = 3.0
# Most (answer, concept) pairs have no target, and are regularized to their unadjusted probability.
ANCHOR_WEIGHT = 0.06


class _AdjustmentTargets(NamedTuple):
    cumulative: Tensor
    """Shape (n_labeled, n_levels - 1): the fraction of ratings above each level."""
    is_labeled: Tensor
    """Shape (n_answers,)."""
    concepts: Tensor
    """Shape (n_answers, n_concepts): whether the answer states the concept."""
    concept_weights: Tensor
    """Shape (n_answers, n_concepts): loss weights, 0 where the target is unknown."""


def fit_adjustments(matcher: CriterionMatcher, answers: Sequence[Answer]) -> CriterionMatcher:
    """Fit, for each concept, a linear function of the span embedding that is added to its logit.

    A label does not identify the concepts that an answer states, so its likelihood is computed
    through the rubric's `LevelRule`. Codes supervise concepts directly.

    Args:
        matcher: The matcher of one item. Its current adjustments are ignored.
        answers: The item's answers. Those without ratings or codes, or without words, are skipped.

    Returns:
        A copy of `matcher` with the fitted adjustments, or with none if the rubric has no criteria
        or no answer is usable.
    """
    annotated = [answer for answer in answers if answer.marks or answer.codes]
    all_scores = matcher.score_spans([answer.text for answer in annotated])
    samples = [
        (answer, scores)
        for answer, scores in zip(annotated, all_scores, strict=True)
        if scores.spans
    ]
    if not samples or not matcher.rubric.criteria:
        return matcher.with_adjustments({})
    train_answers, span_scores = zip(*samples, strict=True)
    logits = torch.tensor(
        np.concatenate([matcher.compute_concept_logits(scores)[0] for scores in span_scores])
    ).float()
    embeddings = torch.tensor(np.concatenate([scores.embeddings for scores in span_scores]))
    mean_embedding = embeddings.mean(dim=0)
    embeddings -= mean_embedding
    span_to_answer = torch.repeat_interleave(
        torch.tensor([len(scores.spans) for scores in span_scores])
    )
    concept_count = logits.shape[1]

    def pool_probabilities(span_logits: Tensor) -> Tensor:
        """Max-pool (n_spans, n_concepts) logits to (n_answers, n_concepts) probabilities."""
        pooled = span_logits.new_full((len(samples), concept_count), ABSENT_LOGIT)
        index = span_to_answer[:, None].expand_as(logits)
        return pooled.scatter_reduce(0, index, span_logits, "amax").sigmoid()

    targets = _build_targets(matcher, train_answers)
    unadjusted = pool_probabilities(logits)
    concept_targets = torch.where(targets.concept_weights > 0, targets.concepts, unadjusted)
    concept_weights = targets.concept_weights.clamp(min=ANCHOR_WEIGHT)
    rule = _select_level_rule(matcher, unadjusted[targets.is_labeled], targets.cumulative)
    coefs = torch.zeros(embeddings.shape[1], concept_count, requires_grad=True)
    intercepts = torch.zeros(concept_count, requires_grad=True)
    gates = torch.zeros(concept_count, requires_grad=True)
    optimizer = torch.optim.Adam([coefs, intercepts, gates], lr=LEARNING_RATE)
    with torch.enable_grad():
        for _ in range(OPTIMIZER_STEPS):
            probabilities = pool_probabilities(
                apply_logit_offsets(logits, embeddings @ coefs + intercepts)
            )
            # The gate absorbs a criterion that raters ignore, which would otherwise lose recall.
            cumulative = rule.compute_cumulative_probabilities(
                probabilities[targets.is_labeled] * (GATE_PRIOR_MEAN + gates).sigmoid()
            )
            loss = (
                _compute_log_loss(cumulative, targets.cumulative).sum()
                + (concept_weights * _compute_log_loss(probabilities, concept_targets)).sum()
            )
            z_scores = (
                coefs / COEF_PRIOR_STD,
                intercepts / INTERCEPT_PRIOR_STD,
                gates / GATE_PRIOR_STD,
            )
            regularization = sum(z_score.square().sum() for z_score in z_scores) / 2
            optimizer.zero_grad()
            (loss + regularization).backward()
            optimizer.step()
    return matcher.with_adjustments(
        {
            concept.id: CriterionAdjustment(
                coef.numpy().copy(), float(intercept - mean_embedding @ coef)
            )
            for concept, coef, intercept in zip(
                matcher.concepts, coefs.detach().T, intercepts.detach(), strict=True
            )
        }
    )


def _compute_log_loss(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Elementwise binary cross-entropy, for targets that flip with probability `LABEL_NOISE`."""
    smoothed = LABEL_NOISE + (1 - 2 * LABEL_NOISE) * probabilities
    return F.binary_cross_entropy(smoothed, targets, reduction="none")


def _build_targets(matcher: CriterionMatcher, answers: Sequence[Answer]) -> _AdjustmentTargets:
    rubric = matcher.rubric
    ratings_by_answer = [list(parse_ratings(answer, rubric).values()) for answer in answers]
    thresholds = np.arange(len(rubric.levels) - 1)
    cumulative = [
        np.mean([rating.level > thresholds for rating in ratings], axis=0)
        for ratings in ratings_by_answer
        if ratings
    ]
    targets, weights = np.zeros((2, len(answers), len(matcher.concepts)), np.float32)
    concept_labels = [None] * len(rubric.criteria) + LevelRule(rubric).misconception_labels
    for row, (answer, ratings) in enumerate(zip(answers, ratings_by_answer, strict=True)):
        codes = rubric.match_ticks(answer.codes)
        for column, (concept, label) in enumerate(
            zip(matcher.concepts, concept_labels, strict=True)
        ):
            if concept.id in codes:
                targets[row, column] = codes[concept.id]
                weights[row, column] = CODE_WEIGHT
            elif ratings and label and label.subgrade and concept_labels.count(label) == 1:
                # A subgrade that belongs to exactly one misconception identifies it.
                targets[row, column] = ratings.count(label) / len(ratings)
                weights[row, column] = 1
    return _AdjustmentTargets(
        cumulative=torch.tensor(np.array(cumulative, np.float32).reshape(-1, len(thresholds))),
        is_labeled=torch.tensor([bool(ratings) for ratings in ratings_by_answer]),
        concepts=torch.tensor(targets),
        concept_weights=torch.tensor(weights),
    )


def _select_level_rule(
    matcher: CriterionMatcher, probabilities: Tensor, cumulative_targets: Tensor
) -> LevelRule:
    """Return the rubric's explicit rule, or else the counting rule with the lowest log loss.

    A rubric may list seven criteria and require any three without saying so.
    """
    rubric = matcher.rubric
    default_rule = LevelRule(rubric)
    if rubric.has_point_scale or default_rule.is_hierarchical or parse_required_counts(rubric):
        return default_rule

    def compute_rule_loss(rule: LevelRule) -> float:
        cumulative = rule.compute_cumulative_probabilities(probabilities)
        return float(_compute_log_loss(cumulative, cumulative_targets).sum())

    rules = [LevelRule(rubric, count) for count in range(len(rubric.criteria), 0, -1)]
    return min(rules, key=compute_rule_loss)


def save_adjustments(matchers: Mapping[str, CriterionMatcher], directory: Path) -> None:
    vectors = [
        {
            concept_id: np.append(a.coef, a.intercept)
            for concept_id, a in matcher.adjustments.items()
        }
        for matcher in matchers.values()
    ]
    serialization.save_adjustment_vectors(directory, vectors)


def load_adjustments(
    matchers: Mapping[str, CriterionMatcher], directory: Path
) -> dict[str, CriterionMatcher]:
    """Return copies of `matchers`, given in their saved order, with their stored adjustments."""
    all_vectors = serialization.load_adjustment_vectors(directory, len(matchers))
    return {
        item: matcher.with_adjustments(
            {
                concept_id: CriterionAdjustment(vector[:-1].astype(np.float32), float(vector[-1]))
                for concept_id, vector in vectors.items()
            }
        )
        for (item, matcher), vectors in zip(matchers.items(), all_vectors, strict=True)
    }
