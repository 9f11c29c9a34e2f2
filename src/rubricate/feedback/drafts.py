"""Assembling a feedback draft from an answer's diagnosis."""

from dataclasses import replace

from rubricate.feedback.builder import DraftBuilder
from rubricate.feedback.comments import find_comments
from rubricate.feedback.diagnosis import DiagnosedAnswer
from rubricate.feedback.doubts import find_grade_doubts
from rubricate.feedback.essays import add_essay_advice, build_trait_feedback
from rubricate.feedback.exam import add_exam_details
from rubricate.feedback.phrasing import format_mark
from rubricate.feedback.practice import add_gap, add_next_steps
from rubricate.feedback.praise import iter_strengths, select_helpful_span
from rubricate.feedback.templates import FeedbackTemplates
from rubricate.platform.results.feedback import Feedback, Purpose


def draft_feedback(
    answer: DiagnosedAnswer, templates: FeedbackTemplates, purpose: Purpose
) -> Feedback:
    """Draft one answer's feedback: its mark, a strength, and what is wrong or missing."""
    builder = DraftBuilder(answer, templates)
    context, diagnosis, grade = answer.context, answer.diagnosis, answer.context.grade
    builder.review_reasons += find_grade_doubts(answer)
    is_attempt, is_exam = diagnosis.answer_kind == "attempt", purpose == "exam"
    # The body comes first, because its doubts change the wording of the opening.
    if is_exam:
        if diagnosis.answer_kind == "blank":
            builder.add_sentence("exam_blank")
        add_exam_details(builder)
    elif not is_attempt:
        builder.add_sentence(diagnosis.answer_kind)
        if diagnosis.answer_kind in ("blank", "stuck"):
            add_gap(builder)
    elif not context.is_essay or diagnosis.wrong or diagnosis.missing:
        add_next_steps(builder)
    if is_attempt and context.is_essay:
        add_essay_advice(builder)
    body, builder.sentences = builder.sentences, []
    if is_attempt or is_exam:
        _add_mark(builder, is_exam)
    if is_attempt:
        _add_strength(builder, hides_conclusion=not is_exam)
    has_doubts = bool(builder.review_reasons)
    is_complete = is_attempt and context.is_top_level and context.is_grade_established
    if is_complete and not (body or builder.strength or has_doubts):
        builder.add_sentence("top_close")
    builder.sentences = [builder.join_sentences(), *body]
    findings = context.matcher.build_findings(context.matches)
    draft = Feedback(
        id=grade.id,
        label=grade.label,
        message=builder.join_sentences("\n" if is_exam else " "),
        criteria=tuple(finding for finding in findings if finding.kind == "criterion"),
        misconceptions=tuple(finding for finding in findings if finding.kind == "misconception"),
        review=has_doubts,
        review_reason=" ".join(dict.fromkeys(builder.review_reasons)),
        item=grade.item,
        text=context.text,
        strength=builder.strength,
        next_step=builder.next_step,
        traits=build_trait_feedback(context, templates) if is_attempt else (),
        diagnosis=diagnosis,
        purpose=purpose,
        notice=templates.render_template("notice_unsure" if has_doubts else "notice", context.text),
        points=grade.points,
        max_points=grade.max_points,
        breakdown=answer.breakdown,
    )
    return replace(draft, comments=find_comments(context.rubric, draft))


def _add_mark(builder: DraftBuilder, is_exam: bool) -> None:
    context = builder.context
    is_doubted = bool(builder.review_reasons)
    is_certain = context.has_teacher_label or (context.is_grade_established and not is_doubted)
    suffix = "" if is_certain else "_unsure"
    if is_exam and context.grade.points is not None:
        builder.add_sentence(
            f"exam_points{suffix}",
            points=format_mark(context.rubric, context.grade, in_points=True),
        )
    elif context.is_top_level and (suffix or not (is_doubted or builder.diagnosis.wrong)):
        builder.add_sentence(f"top{suffix}")
    else:
        builder.add_sentence(f"level{suffix}", level=format_mark(context.rubric, context.grade))


def _add_strength(builder: DraftBuilder, hides_conclusion: bool) -> None:
    context = builder.context
    if strength := next(iter_strengths(builder.answer, hides_conclusion), None):
        builder.strength = strength.quote
        is_top = context.is_top_level and context.is_grade_established
        key = (
            "strength_unsure"
            if builder.review_reasons
            else "top_strength"
            if is_top
            else "strength"
        )
    elif span := select_helpful_span(builder.answer):
        builder.strength = context.get_span_text(span)
        key = "essay_strength" if context.is_essay else "helpful_words"
    else:
        return
    builder.add_quotation(key, builder.strength)
