"""Correcting criterion matches with stronger evidence: verdicts, ticks and verified errors."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from rubricate.feedback.grammar import Span, spans_overlap
from rubricate.models.criteria.matcher import CriterionMatches
from rubricate.platform.results.grades import Verdict
from rubricate.platform.rubric import Rubric

# Thresholds on the probability that an answer states a concept.
VERY_HIGH_PROBABILITY = 0.9
HIGH_PROBABILITY = 0.7
LOW_PROBABILITY = 0.3
# Neither stated nor confidently missing.
UNDECIDED_PROBABILITY = 0.5

_VERDICT_PROBABILITIES = {"stated": 0.95, "partial": 0.4, "contradicted": 0.05, "absent": 0.05}


def select_verdicts(rubric: Rubric, verdicts: Iterable[Verdict]) -> dict[int, Verdict]:
    """Return verdicts by concept index, without those on concepts that were edited since."""
    indices = {(c.id, c.description): index for index, c in enumerate(rubric.concepts)}
    return {indices[key]: v for v in verdicts if (key := (v.id, v.description)) in indices}


def apply_verdicts(matches: CriterionMatches, verdicts: Mapping[int, Verdict]) -> CriterionMatches:
    """Follow each verdict, unless it opposes a confident match. That concept is left undecided."""
    probabilities, spans = matches.probabilities.copy(), list(matches.spans)
    denied = matches.denied.copy()
    for index, verdict in verdicts.items():
        is_disputed = (
            denied[index]
            if verdict.status == "stated"
            else verdict.status == "absent" and probabilities[index] > VERY_HIGH_PROBABILITY
        )
        probabilities[index] = (
            UNDECIDED_PROBABILITY if is_disputed else _VERDICT_PROBABILITIES[verdict.status]
        )
        denied[index] = verdict.status == "contradicted"
        if verdict.quote:
            spans[index] = verdict.start, verdict.end
    return replace(matches, probabilities=probabilities, spans=spans, denied=denied)


def apply_ticks(
    matches: CriterionMatches, rubric: Rubric, ticks: Mapping[str, float]
) -> CriterionMatches:
    """Follow a teacher's ticks. A tick locates nothing, so a weak match's span is dropped."""
    probabilities, spans = matches.probabilities.copy(), list(matches.spans)
    denied = matches.denied.copy()
    for index, concept in enumerate(rubric.concepts):
        if concept.id in ticks:
            if ticks[concept.id] and probabilities[index] <= UNDECIDED_PROBABILITY:
                spans[index], denied[index] = (0, 0), False
            probabilities[index] = float(ticks[concept.id])
    return replace(matches, probabilities=probabilities, spans=spans, denied=denied)


def deny_criteria(
    matches: CriterionMatches, rubric: Rubric, errors: Iterable[tuple[str, Span | None]]
) -> CriterionMatches:
    """Deny each criterion that an error names by id, or whose match overlaps an error's span."""
    is_false = np.zeros(len(matches.probabilities), bool)
    for criterion_id, span in errors:
        for index, criterion in enumerate(rubric.criteria):
            is_false[index] |= criterion.id == criterion_id or bool(
                span
                and matches.probabilities[index] > UNDECIDED_PROBABILITY
                and spans_overlap(span, matches.spans[index])
            )
    limits = np.where(is_false, _VERDICT_PROBABILITIES["contradicted"], 1)
    probabilities = np.minimum(matches.probabilities, limits)
    return replace(matches, probabilities=probabilities, denied=matches.denied | is_false)
