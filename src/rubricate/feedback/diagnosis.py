"""Deciding what is right, wrong and missing in an answer, consistently with its grade."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rubricate.feedback.context import FeedbackContext
from rubricate.feedback.errors import find_errors
from rubricate.feedback.evidence import HIGH_PROBABILITY, LOW_PROBABILITY, deny_criteria
from rubricate.feedback.grammar import spans_overlap
from rubricate.feedback.next_steps import rank_missing_criteria
from rubricate.feedback.quotations import expand_to_statements
from rubricate.platform.breakdown import allocate_points
from rubricate.platform.results.diagnosis import Diagnosis, Observation
from rubricate.platform.results.grades import CriterionPoints


@dataclass(frozen=True)
class DiagnosedAnswer:
    context: FeedbackContext
    """Its matches deny the criteria that an established error affects."""
    diagnosis: Diagnosis
    breakdown: tuple[CriterionPoints, ...]


def diagnose_answer(context: FeedbackContext, *, checks_claims: bool = True) -> DiagnosedAnswer:
    """`checks_claims` is as in `find_errors`."""
    answer_kind = context.answer_kind
    wrong = find_errors(context, checks_claims) if answer_kind == "attempt" else []
    # Contradicting one criterion leaves the others that the same sentence states.
    denials = [
        (error.concept_id, _get_denied_span(error))
        for error in wrong
        if error.established and error.error != "misconception"
    ]
    context = context.with_matches(deny_criteria(context.matches, context.rubric, denials))
    breakdown = _compute_breakdown(context)
    missing = _find_missing(context, breakdown, wrong)
    right = _find_right(context, wrong, missing) if answer_kind == "attempt" else []
    diagnosis = Diagnosis(tuple(right), tuple(wrong), tuple(missing), answer_kind)
    return DiagnosedAnswer(context, diagnosis, breakdown)


def _get_denied_span(error: Observation) -> tuple[int, int] | None:
    is_about_criterion = error.concept_id and error.error in ("contradiction", "conclusion")
    return None if is_about_criterion else (error.start, error.end)


def _compute_breakdown(context: FeedbackContext) -> tuple[CriterionPoints, ...]:
    grade, rubric = context.grade, context.rubric
    concepts = {(concept.id, concept.description) for concept in rubric.concepts}
    parts = [part for part in grade.breakdown if part.id]
    # The grade's own breakdown is for the stored rubric, which may have been edited since.
    if (
        parts
        and all(
            (part.id, part.description) in concepts
            and part.max_points == rubric.concept_points.get(part.id)
            for part in parts
        )
        and {criterion.id for criterion in rubric.criteria} <= {part.id for part in parts}
    ):
        return grade.breakdown
    if grade.points is None or not rubric.concept_points:
        return ()
    probabilities = {
        concept.id: float(context.matches.probabilities[index])
        for index, concept in enumerate(rubric.concepts)
    }
    return allocate_points(rubric, grade.points, probabilities)


def _find_missing(
    context: FeedbackContext, breakdown: Sequence[CriterionPoints], wrong: Sequence[Observation]
) -> list[Observation]:
    if context.is_top_level:
        return []
    if breakdown:
        indices = _rank_by_lost_points(context, breakdown)
    else:
        indices = rank_missing_criteria(context)
    if context.has_key_points and not (indices or wrong):
        # Marks were lost, so the key point with the weakest match is probably incomplete.
        indices = sorted(context.expected_indices, key=context.matches.probabilities.__getitem__)[
            :1
        ]
    elif context.has_key_points:
        # Students paraphrase a reference, so more key points are unmatched than the grade allows.
        indices = indices[: math.ceil((1 - context.credit) * len(context.expected_indices))]
    criteria, wrong_ids = context.rubric.criteria, {error.concept_id for error in wrong}
    wrong_spans = [(error.start, error.end) for error in wrong if error.established]
    return [
        context.build_observation(index, established=not context.is_stated(index, LOW_PROBABILITY))
        for index in indices
        # A criterion that was attempted with an error is wrong, and not missing.
        if criteria[index].id not in wrong_ids
        and not (
            context.matches.denied[index]
            and any(spans_overlap(span, context.matches.spans[index]) for span in wrong_spans)
        )
    ]


def _rank_by_lost_points(
    context: FeedbackContext, breakdown: Sequence[CriterionPoints]
) -> list[int]:
    """Return the criteria that are unstated and lost points, or that earned none."""
    parts, candidates = {part.id: part for part in breakdown}, []
    for index, criterion in enumerate(context.rubric.criteria):
        part = parts[criterion.id]
        if part.points < part.max_points and not (part.points and context.is_stated(index)):
            is_uncertain = context.is_stated(index, LOW_PROBABILITY)
            probability = context.matches.probabilities[index]
            candidates.append((is_uncertain, part.points - part.max_points, probability, index))
    return [index for *_, index in sorted(candidates)]


def _find_right(
    context: FeedbackContext, wrong: Sequence[Observation], missing: Sequence[Observation]
) -> list[Observation]:
    excluded_ids = {observation.concept_id for observation in (*wrong, *missing)}
    right, probabilities = [], {}
    for index, criterion in enumerate(context.rubric.criteria):
        if criterion.id in excluded_ids or not context.is_stated(index):
            continue
        span = expand_to_statements(context, context.matches.spans[index])
        is_doubted = any(spans_overlap(span, (error.start, error.end)) for error in wrong)
        established = context.is_stated(index, HIGH_PROBABILITY) and not is_doubted
        observation = context.build_observation(index, span)
        probabilities[criterion.id] = context.matches.probabilities[index]
        right.append(replace(observation, established=established and context.label.level > 0))
    return sorted(right, key=lambda o: (not o.established, -probabilities[o.concept_id]))
