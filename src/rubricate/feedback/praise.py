"""Selecting the words that a draft may praise. Any doubt about a span excludes it."""

from collections.abc import Iterator
from itertools import islice

from rubricate.feedback.context import MIN_HIGH_CREDIT, FeedbackContext
from rubricate.feedback.diagnosis import DiagnosedAnswer
from rubricate.feedback.evidence import HIGH_PROBABILITY, LOW_PROBABILITY
from rubricate.feedback.grammar import Span, extract_terms, has_verb, spans_overlap
from rubricate.feedback.quotations import is_quotable
from rubricate.feedback.topics import is_conclusion
from rubricate.platform.results.diagnosis import Observation
from rubricate.platform.rubric import Criterion
from rubricate.platform.text.clauses import get_quote_span, split_sentences
from rubricate.platform.text.words import split_words

MAX_CHECKED_SPANS = 2
MIN_QUOTE_WORDS = 3
MAX_CONTRADICTION_PROBABILITY = 0.3
# Below the top level, a span that is mostly outside the rubric may carry an unchecked claim.
MIN_RUBRIC_TERM_FRACTION = 0.7
# Attributions are in levels.
MIN_HELPFUL_ATTRIBUTION = 0.03


def iter_strengths(answer: DiagnosedAnswer, hides_conclusion: bool) -> Iterator[Observation]:
    """Yield the right statements that can be praised, best first. Each costs an NLI pass."""
    context, wrong = answer.context, answer.diagnosis.wrong
    # If two names are swapped, the statements around the contradicted one are false too.
    if any(error.error in ("contradiction", "conclusion") for error in wrong):
        return
    if any(conflict.kind == "reversal" for conflict in context.grade.conflicts):
        return
    criteria = {criterion.id: criterion for criterion in context.rubric.criteria}
    # Marks were lost, and nothing found explains it: a match may hide the error.
    if not (wrong or answer.diagnosis.missing) and context.credit < MIN_HIGH_CREDIT:
        return
    candidates = (
        observation
        for observation in answer.diagnosis.right
        if observation.established
        and not (hides_conclusion and _confirms_guess(context, observation))
        and _is_undoubted(answer, (observation.start, observation.end))
    )
    for observation in islice(candidates, MAX_CHECKED_SPANS):
        if _is_supported(context, observation.quote, criteria[observation.concept_id]):
            yield observation


def select_helpful_span(answer: DiagnosedAnswer) -> Span | None:
    """Select the sentence with the highest attribution, in an essay or without criteria."""
    context = answer.context
    if context.is_essay:
        min_attribution, is_eligible = 0.0, context.label.level > 0
    else:
        min_attribution = MIN_HELPFUL_ATTRIBUTION
        is_eligible = context.is_top_level and context.is_grade_established
        is_eligible = is_eligible and not (context.rubric.criteria or answer.diagnosis.wrong)
    if not is_eligible:
        return None
    spans = [get_quote_span(context.text, words) for words in split_sentences(context.text)]
    ranked = sorted(spans, key=context.sum_attributions, reverse=True)[:3]
    helpful = (span for span in ranked if context.sum_attributions(span) > min_attribution)
    return next((span for span in helpful if _is_undoubted(answer, span)), None)


def _confirms_guess(context: FeedbackContext, observation: Observation) -> bool:
    """Return whether the quotation includes a conclusion that a low grade has not earned."""
    rubric = context.rubric
    return context.credit < MIN_HIGH_CREDIT and any(
        is_conclusion(criterion, rubric)
        and context.is_stated(index, LOW_PROBABILITY)
        and spans_overlap(context.matches.spans[index], (observation.start, observation.end))
        for index, criterion in enumerate(rubric.criteria)
    )


def _is_undoubted(answer: DiagnosedAnswer, span: Span) -> bool:
    context, text = answer.context, answer.context.get_span_text(span)
    words = split_words(text)
    if not is_quotable(text) or len(words) < MIN_QUOTE_WORDS:
        return False
    is_whole_answer = len(words) == len(split_words(context.text))
    if not (is_whole_answer or has_verb(words) or context.is_essay):
        return False
    doubted_spans = [(error.start, error.end) for error in answer.diagnosis.wrong]
    doubted_spans += [(conflict.start, conflict.end) for conflict in context.grade.conflicts]
    for index, concept in zip(
        context.misconception_indices, context.rubric.misconceptions, strict=True
    ):
        label = context.rubric.find_label(concept.label)
        # A top grade is evidence against a misconception, and its own subgrade is evidence for it.
        threshold = HIGH_PROBABILITY if context.is_top_level else LOW_PROBABILITY
        if context.is_stated(index, 0 if label == context.label else threshold):
            doubted_spans.append(context.matches.spans[index])
    # Similarity cannot distinguish an incorrect calculation from a correct one.
    has_unknown_number = context.rubric_numbers and any(
        term[-1].isdigit() for term in extract_terms(text) - context.rubric_terms
    )
    return not (has_unknown_number or any(spans_overlap(span, other) for other in doubted_spans))


def _is_supported(context: FeedbackContext, text: str, criterion: Criterion) -> bool:
    """Return whether `text` stays within the rubric, and agrees with its criterion."""
    if context.is_top_level and context.has_teacher_label:
        return True
    terms = extract_terms(text)
    if len(terms & context.rubric_terms) < MIN_RUBRIC_TERM_FRACTION * len(terms):
        return False
    wordings = (criterion.description, *criterion.examples)
    claim = max(wordings, key=lambda wording: len(terms & extract_terms(wording)))
    checker = context.claim_checker
    for entailment, contradiction in checker.predict_entailment([(claim, text)]):
        if contradiction >= MAX_CONTRADICTION_PROBABILITY:
            return False
        # A key point is matched by similarity alone, so one of the two must imply the other.
        if context.has_key_points and checker.finds_errors and entailment < 0.5:
            [(converse, _)] = checker.predict_entailment([(text, claim)])
            return converse >= 0.5
    return True
