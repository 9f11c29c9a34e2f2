"""Building grades from an ensemble's outputs, with the reasons to review each."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rubricate.models.ensemble import AnswerOutput, Ensemble, stack_outputs
from rubricate.models.fraction_combiner import FractionCombiner
from rubricate.models.grade_points import add_points
from rubricate.models.planning import MIN_RELIABLE_ANSWER_COUNT, MIN_RELIABLE_LABEL_COUNT
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.verification.effects import list_review_reasons
from rubricate.platform.answers import Answer
from rubricate.platform.results.grades import Grade, MemberPrediction
from rubricate.platform.rubric import ParsedLabel, Rubric


def build_grades(
    ensemble: Ensemble, answers: Sequence[Answer], outputs: Sequence[AnswerOutput]
) -> list[Grade]:
    grades: dict[int, Grade] = {}
    for target_encoder, rows in ensemble.group_by_scale(answers).items():
        scale_answers, scale_outputs = [answers[i] for i in rows], [outputs[i] for i in rows]
        scale_grades = _build_scale_grades(ensemble, target_encoder, scale_answers, scale_outputs)
        grades.update(zip(rows, scale_grades, strict=True))
    return [grades[index] for index in range(len(answers))]


def _build_scale_grades(
    ensemble: Ensemble,
    target_encoder: OrdinalTargetEncoder,
    answers: Sequence[Answer],
    outputs: Sequence[AnswerOutput],
) -> list[Grade]:
    policy, (predictions, variances) = ensemble.review_policy, stack_outputs(outputs)
    averaged = ensemble.combiner.average_predictions(target_encoder, predictions)
    for row, output in zip(averaged, outputs, strict=True):
        if output.verification.shift is not None:
            row += output.verification.shift
    max_levels = [output.verification.max_level for output in outputs]
    combined = ensemble.combiner.select_labels(target_encoder, averaged, max_levels, variances)
    relative_errors = combined.relative_errors.tolist()
    labels_by_member = ensemble.combiner.predict_member_labels(target_encoder, predictions)
    member_levels = target_encoder.compute_expected_level(predictions).tolist()
    member_names, grades = ensemble.member_names, []
    for index, (answer, output) in enumerate(zip(answers, outputs, strict=True)):
        rubric, is_blank = ensemble.rubrics[answer.item], answer.is_blank
        if is_blank:
            label, member_labels = ParsedLabel(0), [ParsedLabel(0)] * len(member_names)
            confidence, probabilities = 1.0, np.eye(len(rubric.levels))[0]
            reasons = [] if answer.unread else ["The answer is blank."]
        else:
            label = combined.labels[index]
            member_labels = [labels[index] for labels in labels_by_member]
            confidence = float(combined.confidences[index])
            probabilities = combined.level_probabilities[index]
            reasons = list_review_reasons(output.verification)
            reasons += (
                _list_small_class_reasons(ensemble, answer.item, relative_errors[index])
                if ensemble.label_strides and not ensemble.provisional
                else _list_ensemble_reasons(ensemble, rubric, label, member_levels[index])
            )
            reasons += _list_subgrade_reasons(rubric, label, member_labels)
            reasons += _list_text_reasons(output, earns_credit=label.level > 0)
        if answer.unread:
            reasons.insert(0, "Part or all of it is an attachment that could not be read.")
        votes = zip(member_names, member_labels, member_levels[index], strict=True)
        level_labels = [level.label for level in rubric.levels]
        grade = Grade(
            id=answer.id,
            item=answer.item,
            label=rubric.format_label(label),
            level=level_labels[label.level],
            subgrade=label.subgrade,
            expected_level=float(combined.expected_levels[index]),
            confidence=confidence,
            review=bool(reasons),
            review_reason=" ".join(reasons),
            votes={
                name: MemberPrediction(rubric.format_label(member_label), level)
                for name, member_label, level in votes
            },
            probabilities=dict(zip(level_labels, probabilities.tolist(), strict=True)),
            traits={} if is_blank else output.traits,
            conflicts=output.verification.conflicts,
            source_columns=answer.source_columns,
        )
        grade = add_points(grade, rubric, label.level, probabilities)
        grades.append(policy.flag_low_confidence(grade) if policy and not is_blank else grade)
    return grades


def _list_ensemble_reasons(
    ensemble: Ensemble, rubric: Rubric, label: ParsedLabel, member_levels: Sequence[float]
) -> list[str]:
    """Return the review reasons that concern the training data and the members' agreement."""
    if ensemble.provisional and ensemble.label_counts:
        return ["The grade is provisional: too few answers are marked to check the grader."]
    if ensemble.provisional:
        return ["The grade is provisional: it comes from the rubric, and not from marked answers."]
    reasons, tolerance = [], rubric.level_tolerance
    levels = range(len(rubric.levels))[
        max(label.level - tolerance, 0) : label.level + tolerance + 1
    ]
    nearby = [rubric.format_label(ParsedLabel(level, label.subgrade)) for level in levels]
    answer_count = sum(ensemble.label_counts.values())
    nearby_count = sum(ensemble.label_counts.get(name, 0) for name in nearby)
    if answer_count < MIN_RELIABLE_ANSWER_COUNT:
        reasons.append(f"The grader learned from only {answer_count} answers.")
    elif nearby_count < MIN_RELIABLE_LABEL_COUNT:
        subject = f"labels {nearby[0]} to {nearby[-1]}" if nearby[1:] else f"label {nearby[0]}"
        reasons.append(f"The {subject} had only {nearby_count} training answers.")
    if max(member_levels) - min(member_levels) > max(1, (len(rubric.levels) - 1) / 3):
        reasons.append("The members of the vote are more than a level apart.")
    return reasons


def _list_small_class_reasons(ensemble: Ensemble, item: str, relative_error: float) -> list[str]:
    assert isinstance(ensemble.combiner, FractionCombiner)
    reasons, points = [], ensemble.rubrics[item].level_points
    if not ensemble.label_counts.get(item):
        reasons.append("No answer to this question has a mark yet.")
    if relative_error > ensemble.combiner.max_expected_error:
        error = f"{relative_error:.0%} of the scale"
        if points:
            error = f"{relative_error * (points[-1] - points[0]):.2g} of {points[-1]:g} points"
        reasons.append(f"Its expected error is {error}.")
    return reasons


def _list_subgrade_reasons(
    rubric: Rubric, label: ParsedLabel, member_labels: Sequence[ParsedLabel]
) -> list[str]:
    """A subgrade names a specific error, which a grade at another level would hide."""
    majority, count = Counter(member_labels).most_common(1)[0]
    if majority.subgrade and majority.level != label.level and count > len(member_labels) / 2:
        return [f"Most members of the vote give {rubric.format_label(majority)}."]
    return []


def _list_text_reasons(output: AnswerOutput, earns_credit: bool) -> list[str]:
    anomalies = output.anomalies
    if any(penalty.token_range for penalty in output.penalties):
        anomalies = anomalies._replace(has_off_topic_passage=True)
    reasons = [penalty.review_reason for penalty in output.penalties if penalty.review_reason]
    return reasons + anomalies.list_review_reasons(earns_credit)
