"""The sentences of feedback on a marked exam, which shows the points and what was expected."""

from rubricate.feedback.builder import DraftBuilder
from rubricate.feedback.evidence import HIGH_PROBABILITY, LOW_PROBABILITY
from rubricate.feedback.phrasing import clean_description, terminate_sentence
from rubricate.feedback.quotations import is_quotable
from rubricate.platform.point_scales import format_points
from rubricate.platform.results.grades import CriterionPoints

MAX_LISTED_ERRORS = 3


def add_exam_details(builder: DraftBuilder) -> None:
    """Add the errors, then the parts of the points, or without a point scale what was expected."""
    context, missing = builder.context, builder.diagnosis.missing
    _add_errors(builder)
    is_explained = context.is_top_level or any(
        error.established and error.error != "misconception" and is_quotable(error.quote)
        for error in builder.diagnosis.wrong
    )
    if any(part.id for part in builder.answer.breakdown):
        _add_breakdown(builder)
    elif missing:
        for gap in missing:
            builder.add_sentence("exam_expected", expected=terminate_sentence(gap.description))
    elif context.rubric.references and not is_explained:
        reference = terminate_sentence(context.rubric.references[0])
        builder.add_sentence("exam_reference", expected=reference)
    elif not is_explained and (description := context.rubric.levels[-1].description):
        builder.add_sentence("exam_expected", expected=terminate_sentence(description))
    if missing:
        builder.next_step = missing[0].concept_id


def _add_errors(builder: DraftBuilder) -> None:
    for error in builder.diagnosis.wrong[:MAX_LISTED_ERRORS]:
        description = terminate_sentence(error.description)
        if error.error == "misconception":
            if error.established and is_quotable(error.quote):
                builder.add_quotation("wrong_idea", error.quote)
            if error.established:
                builder.add_sentence("exam_misconception", description=description)
        elif not is_quotable(error.quote):
            if error.concept_id and not builder.answer.breakdown:
                builder.add_sentence("exam_expected", expected=description)
        else:
            key = "exam_wrong" if error.established else "exam_compare"
            builder.add_quotation(key, error.quote, expected=description)


def _add_breakdown(builder: DraftBuilder) -> None:
    context = builder.context
    for part in builder.answer.breakdown:
        if part.id or part.points:
            builder.add_sentence(
                _select_part_template(part),
                description=clean_description(part.description),
                points=format_points(round(abs(part.points), 2)),
                max_points=format_points(round(abs(part.max_points), 2)),
            )
    is_ticked = all(criterion.id in context.ticks for criterion in context.rubric.criteria)
    if len(builder.answer.breakdown) > 1 and 0 < context.credit < 1 and not is_ticked:
        builder.add_sentence("exam_estimate")
        _flag_unsupported_parts(builder)


def _select_part_template(part: CriterionPoints) -> str:
    if part.max_points < 0:
        return "exam_deducted"
    if part.points >= part.max_points:
        return "exam_earned"
    return "exam_partial" if part.points else "exam_missed"


def _flag_unsupported_parts(builder: DraftBuilder) -> None:
    context, parts = builder.context, {part.id: part for part in builder.answer.breakdown}
    for index, criterion in enumerate(context.rubric.criteria):
        part = parts[criterion.id]
        if part.max_points and not part.points and context.is_stated(index, HIGH_PROBABILITY):
            builder.review_reasons.append(f"{criterion.id} earns nothing, but seems to be stated.")
        elif part.points >= part.max_points > 0 and not context.is_stated(index, LOW_PROBABILITY):
            builder.review_reasons.append(f"{criterion.id} earns its points, but was not found.")
