"""The reasons to doubt a draft's grade. They change its wording, and flag it for review."""

from rubricate.feedback.diagnosis import DiagnosedAnswer
from rubricate.feedback.evidence import LOW_PROBABILITY

_REASONS_BY_KIND = {
    "off_topic": "The answer seems to be off the topic.",
    "copied": "The answer seems to be a copy of the question.",
    "keywords": "The answer seems to be a list of keywords.",
}


def find_grade_doubts(answer: DiagnosedAnswer) -> list[str]:
    """Return the grade's own review reason, and each mismatch between it and the diagnosis."""
    context, diagnosis = answer.context, answer.diagnosis
    reasons = [context.grade.review_reason, _REASONS_BY_KIND.get(diagnosis.answer_kind, "")]
    if diagnosis.answer_kind == "attempt":
        reasons.append(_describe_level_mismatch(answer))
        has_misconception = any(error.error == "misconception" for error in diagnosis.wrong)
        labels = context.matcher.level_rule.misconception_labels
        if context.label.subgrade and context.label in labels and not has_misconception:
            reasons.append(f"The misconception behind {context.grade.label} was not found.")
    return list(filter(None, reasons))


def _describe_level_mismatch(answer: DiagnosedAnswer) -> str:
    context, levels = answer.context, answer.context.rubric.levels
    if not context.rubric.criteria:
        return ""
    if context.has_key_points:
        # A teacher's mark outweighs unmatched key points: a right answer may be worded otherwise.
        is_unmatched = not any(
            context.is_stated(i, LOW_PROBABILITY) for i in context.expected_indices
        )
        if context.is_top_level and is_unmatched and not context.has_teacher_label:
            return "None of the reference's key points was found."
        return ""
    [implied_label] = context.matcher.infer_labels([context.matches])
    if abs(implied_label.level - context.label.level) <= max(1, len(levels) // 3):
        return ""
    return (
        f"The criteria that were found suggest level {levels[implied_label.level].label} instead."
    )
