"""Finding an answer's wrong statements: conflicts, misconceptions and contradicted criteria."""

import re
from collections.abc import Iterator

from rubricate.feedback.context import MIN_HIGH_CREDIT, FeedbackContext
from rubricate.feedback.evidence import (
    HIGH_PROBABILITY,
    UNDECIDED_PROBABILITY,
    VERY_HIGH_PROBABILITY,
)
from rubricate.feedback.grammar import Span, extract_terms, spans_overlap
from rubricate.feedback.quotations import MAX_QUOTE_WORDS, expand_to_statements
from rubricate.feedback.topics import is_conclusion
from rubricate.models.verification.contradiction import MIN_VERIFIED_PROBABILITY
from rubricate.models.verification.rejection import is_rejected_statement
from rubricate.platform.results.diagnosis import ErrorKind, Observation
from rubricate.platform.results.grades import Conflict
from rubricate.platform.rubric import Criterion, Misconception
from rubricate.platform.text.clauses import split_sentence_texts
from rubricate.platform.text.words import is_negation, split_words

# Each check is a pass of the verification model, which dominates the time of a draft.
MAX_CHECKED_STATEMENTS = 2
# The model takes a statement on another subject for a contradiction. An answer of one or two
# statements has no other subject.
MIN_SHARED_TERM_FRACTION = 0.5
MAX_SHORT_ANSWER_STATEMENTS = 2
MIN_SAME_TERM_FRACTION = 0.8
MIN_CONVERSE_PROBABILITY = 0.9

_YES_OR_NO = re.compile(r"\W*(yes|no)\s*(?:[,.;:!]|$|because\b|since\b|it\b)", re.I)


def find_errors(context: FeedbackContext, checks_claims: bool) -> list[Observation]:
    """Return the errors, established ones first.

    Verification checks only the claims that could lower the grade. With `checks_claims`, an answer
    below the top level that has no known error is also checked against its closest criteria.
    """
    conflicts = (c for c in context.grade.conflicts if _is_credible(context, c))
    errors = [_convert_conflict(context, conflict) for conflict in conflicts]
    if not context.is_top_level:
        errors += _iter_misconceptions(context)
        for index, verdict in context.verdicts.items():
            if verdict.status == "contradicted" and index in context.expected_indices:
                span = verdict.start, verdict.end
                errors.append(_build_contradiction(context, index, span, established=True))
        errors = errors or list(_iter_opposite_replies(context))
        if not errors and context.credit < MIN_HIGH_CREDIT:
            errors += _iter_contradictions(context, checks_claims)
    if context.has_teacher_label:
        # A teacher who credited the only statement, or most of the answer, saw no such error.
        if context.label.level > 0 and len(context.statements) == 1:
            errors = [error for error in errors if error.error != "contradiction"]
        if context.credit >= MIN_HIGH_CREDIT:
            errors = [error for error in errors if error.established]
    ticked_ids = {concept_id for concept_id, credit in context.ticks.items() if credit == 1}
    unique: dict[tuple[str, int], Observation] = {}
    for error in sorted(errors, key=lambda error: not error.established):
        if error.error == "misconception" or error.concept_id not in ticked_ids:
            unique.setdefault((error.key, error.start), error)
    return list(unique.values())


def _is_credible(context: FeedbackContext, conflict: Conflict) -> bool:
    """Return whether a student may be told of it. A teacher sees the rest as review reasons."""
    if conflict.kind == "arithmetic":
        return True
    if context.has_teacher_label and context.is_top_level:
        return False
    if conflict.kind == "quantity":
        return True
    # A statement of one key point differs from the others without contradicting them.
    terms, criteria = extract_terms(conflict.quote), context.rubric.criteria
    closest = max(criteria, key=lambda c: _compute_dice(terms, c.description), default=None)
    states_another = (
        context.has_key_points
        and closest is not None
        and _compute_dice(terms, closest.description)
        > _compute_dice(terms, conflict.conflicts_with)
        and context.is_stated(criteria.index(closest))
        and closest.description.rstrip(".") not in conflict.conflicts_with
    )
    return conflict.effect != "flagged" and not states_another


def _compute_dice(terms: set[str], text: str) -> float:
    """Return the fraction of `terms` and of the terms of `text` that the two share."""
    other_terms = extract_terms(text)
    return 2 * len(terms & other_terms) / max(len(terms) + len(other_terms), 1)


def _convert_conflict(context: FeedbackContext, conflict: Conflict) -> Observation:
    criterion = _find_criterion(context, conflict)
    kind: ErrorKind = "contradiction" if conflict.kind == "reversal" else conflict.kind
    if kind == "contradiction" and criterion and is_conclusion(criterion, context.rubric):
        kind = "conclusion"
    if kind == "arithmetic":
        key = str(kind)
    else:
        key = (
            context.get_concept_key(criterion)
            if criterion
            else " ".join(conflict.conflicts_with.split())
        )
    start, end = expand_to_statements(context, (conflict.start, conflict.end))
    if len(split_words(context.text[start:end])) > MAX_QUOTE_WORDS:
        start, end = conflict.start, conflict.end
    return Observation(
        key=key,
        concept_id=criterion.id if criterion else "",
        description=conflict.conflicts_with,
        quote=context.text[start:end],
        start=start,
        end=end,
        error=kind,
        established=conflict.effect != "flagged",
    )


def _find_criterion(context: FeedbackContext, conflict: Conflict) -> Criterion | None:
    """A conflict with a reference names no criterion, but may have the terms of one."""
    claim_terms = extract_terms(conflict.conflicts_with)
    for criterion in context.rubric.criteria:
        has_same_terms = _compute_dice(claim_terms, criterion.description) >= MIN_SAME_TERM_FRACTION
        if criterion.id == conflict.criterion or (not conflict.criterion and has_same_terms):
            return criterion
    return None


def _iter_misconceptions(context: FeedbackContext) -> Iterator[Observation]:
    """Yield those that are stated or that a teacher's subgrade names, the subgrade's first."""
    candidates = []
    for index, concept in zip(
        context.misconception_indices, context.rubric.misconceptions, strict=True
    ):
        label = context.rubric.find_label(concept.label)
        explains_subgrade = label == context.label and context.label.subgrade is not None
        is_consistent = label is None or (
            label.level >= context.label.level and not context.label.subgrade
        )
        is_named = explains_subgrade and context.has_teacher_label
        is_marked = bool(context.ticks.get(concept.id, is_named))
        threshold = UNDECIDED_PROBABILITY if explains_subgrade else HIGH_PROBABILITY
        is_found = context.is_stated(index, threshold) and not context.matches.denied[index]
        if is_marked or (is_found and (explains_subgrade or is_consistent)):
            rank = not explains_subgrade, -context.matches.probabilities[index]
            candidates.append((rank, index, concept, is_marked, is_found))
    for _, index, concept, is_marked, is_found in sorted(candidates, key=lambda row: row[0]):
        span = expand_to_statements(context, context.matches.spans[index]) if is_found else (0, 0)
        if is_marked or _has_own_evidence(context, concept, span):
            # Beside the right conclusion, the same words are more often part of a right argument.
            threshold = VERY_HIGH_PROBABILITY if _states_conclusion(context) else HIGH_PROBABILITY
            established = is_marked or context.is_stated(index, threshold)
            yield context.build_observation(index, span, "misconception", established)


def _states_conclusion(context: FeedbackContext) -> bool:
    return any(
        is_conclusion(criterion, context.rubric) and context.is_stated(index)
        for index, criterion in enumerate(context.rubric.criteria)
    )


def _has_own_evidence(context: FeedbackContext, concept: Misconception, span: Span) -> bool:
    """A bare conclusion resembles any example that has a conclusion, and shows no reasoning."""
    conclusions = [c for c in context.rubric.criteria if is_conclusion(c, context.rubric)]
    terms = extract_terms(context.text)
    return not is_rejected_statement(context.text, *span) and not any(
        terms <= extract_terms(" ".join([c.description, *c.examples])) for c in conclusions
    )


def _iter_opposite_replies(context: FeedbackContext) -> Iterator[Observation]:
    """Yield a "yes" where every reference opens with "no", or the reverse."""
    references, reply = context.rubric.references, _YES_OR_NO.match(context.text)
    expected = [_YES_OR_NO.match(reference) for reference in references]
    if reply and expected and all(m and m[1].lower() != reply[1].lower() for m in expected):
        start, end = expand_to_statements(context, reply.span(1))
        yield Observation(
            key="conclusion",
            description=split_sentence_texts(references[0])[0],
            quote=context.text[start:end],
            start=start,
            end=end,
            error="conclusion",
        )


def _iter_contradictions(context: FeedbackContext, checks_claims: bool) -> Iterator[Observation]:
    checker, criteria = context.claim_checker, context.rubric.criteria
    if not (checks_claims and checker.finds_errors):
        for index in context.expected_indices:
            span = expand_to_statements(context, context.matches.spans[index])
            words = split_words(context.get_span_text(span))
            if context.matches.denied[index] and any(is_negation(w.normalized) for w in words):
                yield _build_contradiction(context, index, span, established=False)
        return
    candidates = _select_candidates(context)
    pairs = [(context.get_span_text(span), criteria[i].description) for i, span in candidates]
    for (index, span), (statement, claim), (_, contradiction) in zip(
        candidates, pairs, checker.predict_entailment(pairs), strict=True
    ):
        if contradiction < MIN_VERIFIED_PROBABILITY:
            continue
        # A real contradiction is symmetric, and does not hold for an alternative's wording.
        [(_, converse)] = checker.predict_entailment([(claim, statement)])
        alternatives = [(statement, example) for example in criteria[index].examples[:2]]
        if converse >= MIN_CONVERSE_PROBABILITY and all(
            entailment < 0.5 for entailment, _ in checker.predict_entailment(alternatives)
        ):
            yield _build_contradiction(context, index, span, established=False)
            return


def _select_candidates(context: FeedbackContext) -> list[tuple[int, Span]]:
    """Return the (criterion index, statement) pairs that share the most terms."""
    statements = {
        span: extract_terms(context.get_span_text(span))
        for span in context.statements
        if len(split_words(context.get_span_text(span))) <= MAX_QUOTE_WORDS
        and not is_rejected_statement(context.text, *span)
    }
    stated_spans = [
        context.matches.spans[i]
        for i in context.expected_indices
        if context.is_stated(i, HIGH_PROBABILITY)
    ]
    scored = []
    for index, criterion in enumerate(context.rubric.criteria):
        if any(criterion.description in claim for claim in context.claim_checker.ignored_claims):
            continue
        for span, terms in statements.items():
            # A statement of one criterion differs from the others without contradicting them.
            is_own = spans_overlap(span, context.matches.spans[index]) and context.is_stated(index)
            if not is_own and any(spans_overlap(span, other) for other in stated_spans):
                continue
            shared_fraction = _compute_dice(terms, criterion.description)
            is_short = len(context.statements) <= MAX_SHORT_ANSWER_STATEMENTS
            if shared_fraction >= MIN_SHARED_TERM_FRACTION or (is_short and terms):
                scored.append((-shared_fraction, index, span))
    return [(index, span) for _, index, span in sorted(scored)[:MAX_CHECKED_STATEMENTS]]


def _build_contradiction(
    context: FeedbackContext, index: int, span: Span, *, established: bool
) -> Observation:
    concludes = is_conclusion(context.rubric.criteria[index], context.rubric)
    kind: ErrorKind = "conclusion" if concludes else "contradiction"
    return context.build_observation(index, expand_to_statements(context, span), kind, established)
