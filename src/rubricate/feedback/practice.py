"""The sentences of practice feedback, which points to errors and gaps but never to the answer."""

import re
from typing import NamedTuple

from rubricate.feedback.builder import DraftBuilder
from rubricate.feedback.context import FeedbackContext
from rubricate.feedback.grammar import extract_terms
from rubricate.feedback.next_steps import find_least_covered_task, find_related_question_sentence
from rubricate.feedback.phrasing import (
    clean_description,
    extract_predicate,
    is_statement,
    lowercase_first_letter,
    terminate_sentence,
)
from rubricate.feedback.quotations import is_quotable
from rubricate.feedback.topics import find_aspect, find_topic
from rubricate.platform.results.diagnosis import Observation

MAX_DESCRIPTION_WORDS = 25
SHORT_ANSWER_WORDS = 20

_NUMBER_ERRORS = ("arithmetic", "quantity")
_OPERATION_PATTERNS = {
    "division": re.compile(r"[/÷]\s*\(?\d|divided"),
    "multiplication": re.compile(r"\d\s*[*×x·]\s*\(?\d|\btimes\b"),
    "subtraction": re.compile(r"\d\s*[-−–]\s*\(?\d|\bminus\b"),
    "addition": re.compile(r"\+|\bplus\b"),
}


class _Pointer(NamedTuple):
    gap: Observation
    template_key: str
    fields: dict[str, str]
    is_specific: bool = False
    is_heading: bool = False


def add_next_steps(builder: DraftBuilder) -> None:
    """Name the main error and the main gap. With neither, add a general step and flag it."""
    has_error = _add_error(builder)
    # The hint for an error is enough to work on, and a gap may be a consequence of the error.
    if has_error and (builder.next_step or builder.context.is_top_level):
        return
    if not (builder.context.is_top_level or add_gap(builder, only_specific=has_error) or has_error):
        _add_general_step(builder)


def _add_error(builder: DraftBuilder) -> bool:
    """Name the first error that can be shown. Return True if there is one."""
    for error in builder.diagnosis.wrong:
        if error.error == "misconception":
            sentence_count = len(builder.sentences)
            _add_misconception(builder, error)
            if _add_hint(builder, error.concept_id) or len(builder.sentences) > sentence_count:
                return True
        elif is_quotable(error.quote):
            _add_wrong_statement(builder, error)
            # A wrong number shows that the student already tried what the hint suggests.
            if error.established and error.concept_id and error.error not in _NUMBER_ERRORS:
                _add_hint(builder, error.concept_id)
            return True
    return False


def add_gap(builder: DraftBuilder, only_specific: bool = False) -> bool:
    """Point to a missing criterion by its hint, or else its topic or its part of the question.

    With `only_specific`, the gap must be established, and its topic lacking. Return True if added.
    """
    context, missing = builder.context, builder.diagnosis.missing
    # A hint for something that the answer may already state would be wrong.
    if any(_add_hint(builder, gap.concept_id) for gap in missing if gap.established):
        return True
    pointers = [pointer for gap in missing if (pointer := _build_pointer(context, gap))]
    pointers.sort(key=lambda p: (not p.gap.established, not p.is_specific, not p.is_heading))
    specific = [pointer for pointer in pointers if pointer.gap.established and pointer.is_specific]
    if not (specific if only_specific else pointers):
        return False
    pointer = pointers[0]
    builder.add_sentence(pointer.template_key, **pointer.fields)
    builder.next_step = pointer.gap.concept_id
    if not pointer.gap.established:
        builder.review_reasons.append(f"The answer may already state {builder.next_step}.")
    elif aspect := find_aspect(pointer.gap.description, context.rubric, context.text):
        builder.add_sentence(f"ask_{aspect}")
    used_terms = extract_terms(" ".join(pointer.fields.values()))
    others = [
        other for other in specific if used_terms.isdisjoint(extract_terms(other.fields["topic"]))
    ]
    if others and not only_specific:
        builder.add_sentence("missing_topic_too", **others[0].fields)
    return True


def _build_pointer(context: FeedbackContext, gap: Observation) -> _Pointer | None:
    topic = find_topic(gap.description, context.rubric, context.text)
    if topic and topic.is_lacking:
        key = "missing_topic" if gap.established else "check_topic"
        return _Pointer(
            gap, key, {"topic": topic.text}, is_specific=True, is_heading=topic.is_heading
        )
    if not gap.established:
        return None
    if part := find_related_question_sentence(context.rubric.question, gap.description):
        return _Pointer(gap, "reread", {"part": terminate_sentence(part)})
    return _Pointer(gap, "missing_topic", {"topic": topic.text}) if topic else None


def _add_wrong_statement(builder: DraftBuilder, error: Observation) -> None:
    if not error.established:
        builder.add_quotation("recheck", error.quote)
    elif error.error == "arithmetic":
        # The correct calculation has only the operations that went wrong.
        names = [name for name, p in _OPERATION_PATTERNS.items() if p.search(error.description)]
        operation = names[0] if len(names) == 1 else "calculation"
        builder.add_quotation("wrong_arithmetic", error.quote, operation=operation)
    else:
        builder.add_quotation(f"wrong_{error.error}", error.quote)


def _add_misconception(builder: DraftBuilder, error: Observation) -> None:
    context = builder.context
    description = clean_description(error.description)
    if not error.established:
        return
    if is_quotable(error.quote):
        builder.add_quotation("wrong_idea", error.quote)
    if context.leakage_checker.has_leakage(description):
        return
    if predicate := extract_predicate(description):
        builder.add_sentence("misconception_with_verb", description=predicate)
    else:
        builder.add_sentence(
            "misconception" if is_statement(description) else "misconception_named",
            description=lowercase_first_letter(description, context.rubric.question),
        )


def _add_hint(builder: DraftBuilder, concept_id: str) -> bool:
    """Add the concept's hint unless it is empty or leaks the answer. Return True if added."""
    [hint] = [c.hint for c in builder.context.rubric.concepts if c.id == concept_id]
    if not hint:
        return False
    if builder.context.leakage_checker.has_leakage(hint):
        builder.review_reasons.append(
            f"The hint for {concept_id} was left out, since it gives the answer away."
        )
        return False
    hint = terminate_sentence(hint)
    builder.add_sentence("hint_question" if hint.endswith("?") else "hint", hint=hint)
    builder.next_step = concept_id
    return True


def _add_general_step(builder: DraftBuilder) -> None:
    context = builder.context
    if any(gap.established for gap in builder.diagnosis.missing):
        is_minimal = context.label.level == 0 and len(context.text.split()) < SHORT_ANSWER_WORDS
        builder.add_sentence("start" if is_minimal else "add_more")
        builder.next_step = builder.diagnosis.missing[0].concept_id
        return
    goal = extract_predicate(context.rubric.levels[-1].description) or ""
    if 0 < len(goal.split()) <= MAX_DESCRIPTION_WORDS and not (
        context.leakage_checker.has_leakage(goal) or not context.rubric.criteria
    ):
        builder.add_sentence("top_goal", description=goal)
    elif task := find_least_covered_task(context):
        builder.add_sentence("check_task", part=terminate_sentence(task))
    else:
        builder.add_sentence("check")
    builder.review_reasons.append(
        "It is not clear what is missing, so the next step is a general one."
    )
