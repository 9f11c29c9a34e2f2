"""Dividing a grade's points among the rubric's criteria and deductions."""

import math
from collections.abc import Mapping, Sequence

from rubricate.platform.results.grades import CriterionPoints
from rubricate.platform.rubric import Rubric

MIN_DEDUCTION_PROBABILITY = 0.5
REMAINDER_DESCRIPTION = "Not tied to a criterion"

_MAX_LOGIT = 12.0
_BISECTION_STEP_COUNT = 30
_TOLERANCE = 1e-6


def allocate_points(
    rubric: Rubric, points: float, probabilities: Mapping[str, float]
) -> tuple[CriterionPoints, ...]:
    """Return parts that sum to `points`, or nothing if the rubric has no point scale.

    Every criterion has a part, in the rubric's order. A probable misconception has one if it can
    have lowered the total. A last part with an empty id holds what the criteria cannot earn.

    Args:
        points: From 0 to `rubric.max_points`.
        probabilities: By concept id, the probability that the answer states it. A criterion that
            is absent counts as 0.5, and a misconception as 0.
    """
    if not (rubric.has_point_scale and rubric.max_points):
        return ()
    maxima = [rubric.concept_points[criterion.id] for criterion in rubric.criteria]
    logits = [_compute_logit(probabilities.get(c.id, 0.5)) for c in rubric.criteria]
    remainder_max = max(rubric.max_points - sum(maxima), 0)
    expected_total = sum(m * _compute_sigmoid(x) for m, x in zip(maxima, logits, strict=True))
    # At 0 points, the deductions may exceed the credit, and must not create any.
    credit_limit = sum(maxima) + remainder_max if points > 0 else expected_total
    deductions = _select_deductions(rubric, probabilities, credit_limit - points)
    credit = points - sum(part.points for part in deductions)

    criteria_credit = min(credit, sum(maxima))
    shares = _fit_shares(maxima, logits, criteria_credit)
    earned = _round_shares(shares, maxima, criteria_credit, rubric.level_points[1])
    parts = [
        CriterionPoints(criterion.id, criterion.description, value, maximum)
        for criterion, value, maximum in zip(rubric.criteria, earned, maxima, strict=True)
    ]
    parts += deductions
    remainder = round(credit - criteria_credit, 9)
    if remainder > _TOLERANCE or not maxima:
        maximum = max(round(remainder_max, 9), remainder)
        parts.append(CriterionPoints("", REMAINDER_DESCRIPTION, remainder, maximum))
    return tuple(parts)


def _select_deductions(
    rubric: Rubric, probabilities: Mapping[str, float], available_points: float
) -> list[CriterionPoints]:
    """Apply the most probable first, in whole steps, until `available_points` are deducted."""
    step, parts = rubric.level_points[1], []
    for concept in sorted(rubric.misconceptions, key=lambda m: -probabilities.get(m.id, 0)):
        size = -(concept.points or 0)
        if size > available_points + _TOLERANCE:
            size = math.floor(available_points / step + _TOLERANCE) * step
        if size > 0 and probabilities.get(concept.id, 0) > MIN_DEDUCTION_PROBABILITY:
            available_points -= size
            parts.append(
                CriterionPoints(concept.id, concept.description, -size, concept.points or 0)
            )
    return parts


def _compute_logit(probability: float) -> float:
    if math.isnan(probability):
        return 0.0
    bound = _compute_sigmoid(-_MAX_LOGIT)
    probability = min(max(probability, bound), 1 - bound)
    return math.log(probability / (1 - probability))


def _compute_sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _fit_shares(maxima: Sequence[float], logits: Sequence[float], total: float) -> list[float]:
    """Return each criterion's expected points, after the common logit shift that gives `total`."""
    low, high = -3 * _MAX_LOGIT, 3 * _MAX_LOGIT
    shares: list[float] = []
    for _ in range(_BISECTION_STEP_COUNT):
        shift = (low + high) / 2
        shares = [m * _compute_sigmoid(x + shift) for m, x in zip(maxima, logits, strict=True)]
        low, high = (shift, high) if sum(shares) < total else (low, shift)
    return shares


def _round_shares(
    shares: Sequence[float], maxima: Sequence[float], total: float, step: float
) -> list[float]:
    """Round by largest remainder to multiples of `step`, or to a maximum that is not one."""
    rounded = [math.floor(share / step) * step for share in shares]
    increments = [
        min(step, maximum - value) for value, maximum in zip(rounded, maxima, strict=True)
    ]
    order = sorted(
        (index for index, increment in enumerate(increments) if increment > 0),
        key=lambda index: (rounded[index] - shares[index]) / increments[index],
    )
    remaining = total - sum(rounded)
    for index in order:
        increment = max(min(increments[index], remaining), 0)
        rounded[index] += increment
        remaining -= increment
    return [min(round(value, 9), maximum) for value, maximum in zip(rounded, maxima, strict=True)]
