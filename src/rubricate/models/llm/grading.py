"""Grading with a language model: its row among the outputs, the fallback, and the flags."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rubricate.models.ensemble import AnswerOutput, Ensemble
from rubricate.models.grade_builder import build_grades
from rubricate.models.grade_points import add_breakdowns
from rubricate.models.llm.judging import JudgmentResult, JudgmentTask, judge_answers
from rubricate.models.llm.judgments import Failure, Judgment
from rubricate.models.llm.masking import build_text_masker
from rubricate.models.llm.session import LlmSession
from rubricate.models.members.llm import CREDIT_BY_STATUS, LlmMember
from rubricate.models.prediction import PredictionDetails, predict_batch
from rubricate.models.verification.effects import VerificationResult
from rubricate.platform.answers import Answer
from rubricate.platform.progress import Progress
from rubricate.platform.results.grades import Grade, Verdict
from rubricate.platform.rubric import Rubric

# Below this weight, the verdicts are too unreliable to tell a student.
MIN_VERDICT_WEIGHT = 0.2

type JudgmentResults = Mapping[tuple[str, str], JudgmentResult]
"""By item and text."""


def request_judgments(
    session: LlmSession | None,
    ensembles_by_item: Mapping[str, Ensemble],
    answers: Sequence[Answer],
    progress: Progress | None,
) -> JudgmentResults:
    """Judge the distinct non-blank answers whose ensembles have a language model."""
    members = {item: e.llm.member for item, e in ensembles_by_item.items() if e.llm}
    if not members:
        return {}
    tasks = {
        (a.item, a.text): JudgmentTask(a.text, member.rubrics[a.item], member.examples[a.item])
        for a in answers
        if (member := members.get(a.item)) and not a.is_blank
    }
    rubrics = (member.rubrics[item] for item, member in members.items())
    mask_text = build_text_masker(answers, rubrics)
    results = judge_answers(session, list(tasks.values()), mask_text, progress)
    return dict(zip(tasks, results, strict=True))


def predict_batch_with_llm(
    ensemble: Ensemble, answers: Sequence[Answer], results: JudgmentResults
) -> list[PredictionDetails]:
    """Like `predict_batch`. An answer without a judgment gets the prediction of `ensemble`."""
    fallbacks = predict_batch(ensemble, answers)
    if not ensemble.llm:
        return fallbacks
    extended, batch = ensemble.with_llm, fallbacks[0].batch
    answer_results = [results.get((answer.item, answer.text)) for answer in answers]
    outputs = [
        append_llm_output(details.output, ensemble.llm.member, details.answer.item, result)
        for details, result in zip(fallbacks, answer_results, strict=True)
    ]
    if extended.verifier:
        # Which checks run depends on the level, which the language model may have raised.
        levels = extended.predict_levels(answers, outputs)
        detections = extended.verifier.detect_conflicts(batch, levels)
        outputs = extended.apply_detections(answers, outputs, detections)
    grades = add_breakdowns(extended, answers, build_grades(extended, answers, outputs))
    predictions = []
    for details, output, grade, result in zip(
        fallbacks, outputs, grades, answer_results, strict=True
    ):
        if result is not None:
            grade = select_grade(grade, details.grade, result, details.rubric)
            details = replace(details, grade=grade)
        if isinstance(result, Judgment):
            if ensemble.llm.weight >= MIN_VERDICT_WEIGHT:
                verdicts = (v for v in result.verdicts if not _is_refuted(v, grade, details.rubric))
                grade = replace(grade, verdicts=tuple(verdicts))
            details = replace(details, ensemble=extended, output=output, grade=grade)
        predictions.append(details)
    return predictions


def append_llm_output(
    output: AnswerOutput, member: LlmMember, item: str, result: JudgmentResult | None
) -> AnswerOutput:
    """Return an unverified output with a last row for `member`, which penalties also reduce."""
    judgment = result if isinstance(result, Judgment) else Judgment()
    retained = math.prod(1 - penalty.fraction for penalty in output.penalties)
    prediction = retained * member.predict_judgment(item, judgment)
    return replace(
        output,
        member_predictions=np.vstack([output.member_predictions, prediction]),
        raw_scores=[*output.raw_scores, judgment],
        verification=VerificationResult(),
    )


def select_grade(grade: Grade, fallback: Grade, result: JudgmentResult, rubric: Rubric) -> Grade:
    """Return `grade`, or else the other members' `fallback`, with the flag that applies."""
    if isinstance(result, Failure):
        return _add_review_reason(fallback, result.value)
    # No filter recognizes every instruction, but the other members obey none.
    if rubric.parse_label(grade.label).level > rubric.parse_label(fallback.label).level:
        return _add_review_reason(grade, f"The language model raised it from {fallback.label}.")
    return grade


def _add_review_reason(grade: Grade, reason: str) -> Grade:
    return replace(grade, review=True, review_reason=f"{reason} {grade.review_reason}".strip())


def _is_refuted(verdict: Verdict, grade: Grade, rubric: Rubric) -> bool:
    """Whether `verdict` credits a criterion or a passage in which verification found a conflict."""
    is_misconception = any(verdict.id == m.id for m in rubric.misconceptions)
    return (verdict.status in CREDIT_BY_STATUS and not is_misconception) and any(
        conflict.criterion == verdict.id
        or (conflict.start < verdict.end and verdict.start < conflict.end)
        for conflict in grade.conflicts
    )
