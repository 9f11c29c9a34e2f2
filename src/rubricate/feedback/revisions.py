"""Describing what changed between two versions of an answer."""

from collections.abc import Sequence
from dataclasses import replace

from rubricate.feedback.builder import DraftBuilder
from rubricate.feedback.diagnosis import DiagnosedAnswer
from rubricate.feedback.doubts import find_grade_doubts
from rubricate.feedback.evidence import LOW_PROBABILITY
from rubricate.feedback.phrasing import format_mark
from rubricate.feedback.praise import iter_strengths
from rubricate.feedback.quotations import is_quotable
from rubricate.feedback.templates import FeedbackTemplates
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.results.feedback import Feedback
from rubricate.platform.text.stemming import extract_content_stems

MIN_REVISION_OVERLAP = 0.3


def append_revision_note(
    draft: Feedback, before: DiagnosedAnswer, after: DiagnosedAnswer, templates: FeedbackTemplates
) -> Feedback:
    """Return `draft` with `describe_revision` as its last paragraph and its `improvement`."""
    note = describe_revision(before, after, templates)
    return replace(draft, message=f"{draft.message}\n\n{note}", improvement=note)


def describe_revision(
    before: DiagnosedAnswer, after: DiagnosedAnswer, templates: FeedbackTemplates
) -> str:
    """Describe to the student the change in level, the verified gains, and what was lost."""
    builder = DraftBuilder(after, templates)
    old, new = before.context, after.context
    if old.text.split() == new.text.split():
        builder.add_sentence("unchanged")
        return builder.join_sentences()
    new_errors = [error for error in after.diagnosis.wrong if error.quote not in old.text]
    level_change = new.label.level - old.label.level
    key = "rose" if level_change > 0 else "fell" if level_change < 0 else "same"
    is_doubted = not new.has_teacher_label and (
        find_grade_doubts(after) or not new.is_grade_established
    )
    if is_doubted or (new_errors and level_change > 0):
        key = "changed_unsure" if level_change else "same_unsure"
    builder.add_sentence(
        key, before=format_mark(old.rubric, old.grade), level=format_mark(new.rubric, new.grade)
    )
    if level_change >= 0 and not new_errors:
        for key, quote in zip(
            ("gained", "gained_too"), _find_exclusive_quotes(after, before), strict=False
        ):
            builder.add_quotation(key, quote)
        # At the same level, this would confirm a conclusion that was only swapped.
        if level_change > 0 and _has_removed_error(before, after):
            builder.add_sentence("dropped")
    for error in [error for error in new_errors if is_quotable(error.quote)][:1]:
        builder.add_quotation("new_error", error.quote)
    if (new_errors or not new.is_top_level) and _is_plausible_revision(old.text, new.text):
        for quote in _find_exclusive_quotes(before, after)[:1]:
            builder.add_quotation("lost", quote)
    return builder.join_sentences()


def match_previous_versions(
    answers: Sequence[Answer], previous_answers: Sequence[Answer]
) -> dict[int, Answer]:
    """Map indices in `answers` to the previous answers with the same item and id.

    Raises:
        InputError: An id repeats within an item of `previous_answers`, or no id matches.
    """
    previous_by_key: dict[tuple[str, str], Answer] = {}
    for answer in previous_answers:
        if previous_by_key.setdefault((answer.item, answer.id), answer) is not answer:
            raise InputError(f"{answer.location}: the id {answer.id} is used twice. Keep one row.")
    previous_by_index = {
        index: previous_by_key[key]
        for index, answer in enumerate(answers)
        if (key := (answer.item, answer.id)) in previous_by_key
    }
    if not previous_by_index:
        raise InputError(
            "No earlier answer has the same id as a new answer. Name the id column with --id."
        )
    return previous_by_index


def _has_removed_error(before: DiagnosedAnswer, after: DiagnosedAnswer) -> bool:
    context = after.context
    return (
        any(
            error.established and error.quote not in context.text
            for error in before.diagnosis.wrong
        )
        and not after.diagnosis.wrong
        and not any(context.is_stated(i, LOW_PROBABILITY) for i in context.misconception_indices)
        and after.diagnosis.answer_kind == "attempt"
    )


def _is_plausible_revision(previous_text: str, text: str) -> bool:
    """Unrelated texts may be by two students with one id, who must not see each other's words."""
    previous_stems = set(extract_content_stems(previous_text))
    overlap = len(previous_stems & set(extract_content_stems(text)))
    return overlap >= MIN_REVISION_OVERLAP * len(previous_stems)


def _find_exclusive_quotes(answer: DiagnosedAnswer, other: DiagnosedAnswer) -> list[str]:
    """Return the verified statements of `answer` whose criteria `other` lacks or gets wrong."""
    context = other.context
    kept_ids = {
        criterion.id
        for index, criterion in enumerate(context.rubric.criteria)
        if context.is_stated(index, LOW_PROBABILITY)
    } - {error.concept_id for error in other.diagnosis.wrong}
    exclusive = tuple(
        observation
        for observation in answer.diagnosis.right
        if observation.concept_id not in kept_ids and observation.quote not in context.text
    )
    restricted = replace(answer, diagnosis=replace(answer.diagnosis, right=exclusive))
    quotes: list[str] = []
    for strength in iter_strengths(restricted, hides_conclusion=True):
        if not any(strength.quote in quote or quote in strength.quote for quote in quotes):
            quotes.append(strength.quote)
    return quotes
