"""The feedback service: it joins criterion matches with grades, and drafts from both."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import repeat

from rubricate.feedback.context import FeedbackContext
from rubricate.feedback.diagnosis import DiagnosedAnswer, diagnose_answer
from rubricate.feedback.drafts import draft_feedback
from rubricate.feedback.entailment import ClaimChecker
from rubricate.feedback.evidence import deny_criteria
from rubricate.feedback.matchers import MatcherProvider
from rubricate.feedback.revisions import (
    append_revision_note,
    describe_revision,
    match_previous_versions,
)
from rubricate.feedback.rewording import DraftRewriter, LanguageModel
from rubricate.feedback.templates import FeedbackTemplates
from rubricate.models.model import GradingModel
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.progress import Progress, track_progress
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.results.feedback import PURPOSES, Feedback, Finding, Purpose
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric

type Labels = Sequence[str | None] | Callable[[Grade], str | None]
"""A teacher's label for each answer, or a function from its grade to one. None keeps the grade."""
type _GradeResult = tuple[Grade, Explanation | None]


class FeedbackService:
    """Its methods take answers that have been through `GradingModel.resolve_items`.

    Their other arguments are described in `Grader`.
    """

    def __init__(
        self, model: GradingModel, explain: Callable[[Sequence[Answer]], Iterable[Explanation]]
    ) -> None:
        self._model, self._explain = model, explain
        self.matchers = MatcherProvider(model)

    def find_criteria(
        self,
        answers: Sequence[Answer],
        rubric: Rubric | None,
        learned: bool,
        progress: Progress | None,
    ) -> list[tuple[Finding, ...]]:
        results = self.matchers.match_answers(
            answers, rubric, use_adjustments=learned, use_key_points=learned
        )
        tracked = track_progress(results, progress, "Looking for the criteria", len(answers))
        findings = []
        for (matcher, matches), answer in zip(tracked, answers, strict=True):
            verifier = self._model.ensembles_by_item[answer.item].verifier if learned else None
            detections = (
                verifier.number_checkers[answer.item].find_conflicts(answer.text)
                if verifier
                else []
            )
            errors = [("", (d.start, d.end)) for d in detections if d.is_verified]
            findings.append(matcher.build_findings(deny_criteria(matches, matcher.rubric, errors)))
        return findings

    def draft_messages(
        self,
        answers: Sequence[Answer],
        templates: FeedbackTemplates,
        *,
        rubric: Rubric | None,
        labels: Labels | None,
        purpose: Purpose,
        previous_answers: Sequence[Answer] | None,
        language_model: LanguageModel | None,
        progress: Progress | None,
    ) -> list[Feedback]:
        if purpose not in PURPOSES:
            raise InputError(f"Unknown purpose {purpose!r}. Use one of {format_list(PURPOSES)}.")
        if purpose == "exam" and language_model:
            raise InputError(
                "Exam feedback holds the expected answer, which is never sent to a model for "
                "rewording. Leave out --reword, or use --purpose practice."
            )
        if isinstance(labels, Sized) and len(labels) != len(answers):
            raise InputError(f"There are {len(labels)} labels for {len(answers)} answers.")
        rewriter = DraftRewriter(language_model, templates) if language_model else None
        previous = (
            {} if previous_answers is None else match_previous_versions(answers, previous_answers)
        )
        previous_diagnoses = self._iter_diagnoses(list(previous.values()), rubric)
        diagnoses = self._iter_diagnoses(answers, rubric, labels)
        drafts = []
        tracked = track_progress(diagnoses, progress, "Drafting feedback", len(answers))
        for index, answer in enumerate(tracked):
            draft = draft_feedback(answer, templates, purpose)
            if index in previous:
                draft = append_revision_note(draft, next(previous_diagnoses), answer, templates)
            drafts.append(
                rewriter.reword_draft(draft, answer.context.leakage_checker) if rewriter else draft
            )
        return drafts

    def compare_versions(
        self, before: Answer, after: Answer, templates: FeedbackTemplates, rubric: Rubric | None
    ) -> str:
        previous, revised = self._iter_diagnoses([before, after], rubric)
        return describe_revision(previous, revised, templates)

    def add_missing_concepts(
        self, answers: Sequence[Answer], explanations: Iterable[Explanation]
    ) -> Iterator[Explanation]:
        """Yield each explanation with `missing` filled. Without rubric text it computes nothing."""
        rubrics = [self.matchers.resolve_rubric(item, None) for item in {a.item for a in answers}]
        if not any(rubric.criteria or rubric.references for rubric in rubrics):
            yield from explanations
            return
        results = ((explanation.grade, explanation) for explanation in explanations)
        for context in self._iter_contexts(answers, results, None):
            assert context.explanation
            missing = diagnose_answer(context, checks_claims=False).diagnosis.missing
            descriptions = tuple(gap.description for gap in missing if gap.established)
            yield replace(context.explanation, missing=descriptions)

    def propose_rubric(
        self, answers: Sequence[Answer], criterion_count: int, progress: Progress | None
    ) -> Rubric:
        from rubricate.feedback.proposals import propose_criteria, select_strong_answers

        proposals = {}
        for item in dict.fromkeys(answer.item for answer in answers):
            rubric = self.matchers.resolve_rubric(item, None)
            item_answers = [answer for answer in answers if answer.item == item]
            strong = select_strong_answers(item_answers, rubric, self._model)
            explanations = track_progress(
                self._explain(strong), progress, "Explaining", len(strong)
            )
            criteria = propose_criteria(list(explanations), self._model.encoder, criterion_count)
            proposals[item] = rubric.with_changes(criteria=criteria)
        return (
            Rubric(items=proposals) if len(self._model.ensembles_by_item) > 1 else proposals[item]
        )

    def _iter_diagnoses(
        self, answers: Sequence[Answer], rubric: Rubric | None, labels: Labels | None = None
    ) -> Iterator[DiagnosedAnswer]:
        matchers = [
            self.matchers.get_matcher(item, rubric, use_key_points=True)
            for item in {a.item for a in answers}
        ]
        results: Iterable[_GradeResult]
        # Attributions take longer than grades, and a draft from criteria does not use them.
        if not self._model.summary.reads_essays and all(m.rubric.criteria for m in matchers):
            results = ((details.grade, None) for details in self._model.predict_details(answers))
        else:
            results = ((explanation.grade, explanation) for explanation in self._explain(answers))
        contexts = self._iter_contexts(answers, results, rubric)
        label_iterator = repeat(None) if labels is None or callable(labels) else labels
        for context, answer, label in zip(contexts, answers, label_iterator, strict=False):
            label = labels(context.grade) if callable(labels) else label
            yield diagnose_answer(
                context.with_teacher_label(label, answer.codes) if label else context
            )

    def _iter_contexts(
        self, answers: Sequence[Answer], results: Iterable[_GradeResult], rubric: Rubric | None
    ) -> Iterator[FeedbackContext]:
        all_matches = self.matchers.match_answers(answers, rubric, use_key_points=True)
        for (matcher, matches), (grade, explanation) in zip(all_matches, results, strict=True):
            checker = ClaimChecker.from_model(self._model, grade.item, matcher)
            yield FeedbackContext(matcher, matches, grade, checker, explanation).with_verdicts()
