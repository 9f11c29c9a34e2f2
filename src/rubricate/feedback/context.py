"""The inputs of one feedback draft: an answer's grade, attributions and criterion matches."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from rubricate.feedback.entailment import ClaimChecker
from rubricate.feedback.evidence import (
    UNDECIDED_PROBABILITY,
    apply_ticks,
    apply_verdicts,
    select_verdicts,
)
from rubricate.feedback.grammar import Span, extract_terms, split_statements
from rubricate.feedback.leakage import LeakageChecker
from rubricate.models.criteria.matcher import CriterionMatcher, CriterionMatches
from rubricate.models.criteria.ngrams import extract_word_ngrams
from rubricate.platform.results.diagnosis import AnswerKind, ErrorKind, Observation
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.results.grades import Grade, Verdict
from rubricate.platform.rubric import Criterion, Misconception, ParsedLabel, Rubric
from rubricate.platform.text.non_attempts import DONT_KNOW_PATTERN
from rubricate.platform.text.stemming import extract_content_stems
from rubricate.platform.text.words import FUNCTION_WORDS, split_words

# The fraction of full marks from which an answer is taken to be mostly right.
MIN_HIGH_CREDIT = 0.75
MIN_ESTABLISHED_CONFIDENCE = 0.85
MIN_RELEVANCE = 0.25
# A reference covers less of the topic than criteria and misconceptions with examples do.
MIN_KEY_POINT_RELEVANCE = 0.08
COPY_NGRAM_SIZE = 4
MIN_COPY_OVERLAP = 0.8


@dataclass(frozen=True)
class FeedbackContext:
    """One answer's results, and the properties that drafting derives from them."""

    matcher: CriterionMatcher
    matches: CriterionMatches
    grade: Grade
    claim_checker: ClaimChecker
    explanation: Explanation | None = None
    """Only for an essay or an item without criteria, whose praise comes from attributions."""
    has_teacher_label: bool = False
    ticks: Mapping[str, float] = field(default_factory=dict)
    """By concept id, the teacher's credit, from 0 to 1."""

    def with_teacher_label(self, label: str, ticks: Mapping[str, float]) -> Self:
        """Return a copy in which `label` overrides the prediction, with confidence 1."""
        grade = replace(
            self.grade,
            label=self.rubric.format_label(self.rubric.parse_label(label)),
            points=self.rubric.parse_points(label),
            confidence=1,
            review=False,
            review_reason="",
            breakdown=(),
        )
        context = replace(self, grade=grade, has_teacher_label=True, ticks=ticks)
        return context.with_matches(self.matches)

    def with_verdicts(self) -> Self:
        return self.with_matches(apply_verdicts(self.matches, self.verdicts))

    def with_matches(self, matches: CriterionMatches) -> Self:
        """Return a copy with `matches`, apart from the concepts that the teacher decided."""
        return replace(self, matches=apply_ticks(matches, self.rubric, self.ticks))

    @cached_property
    def verdicts(self) -> dict[int, Verdict]:
        return select_verdicts(self.rubric, self.grade.verdicts)

    @property
    def rubric(self) -> Rubric:
        return self.matcher.rubric

    @property
    def has_key_points(self) -> bool:
        """Whether the criteria were derived from a reference, and not written by a teacher."""
        return all(criterion.id.startswith("key_point_") for criterion in self.rubric.criteria)

    @property
    def text(self) -> str:
        return self.matches.text

    @cached_property
    def label(self) -> ParsedLabel:
        return self.rubric.parse_label(self.grade.label)

    @property
    def is_top_level(self) -> bool:
        return self.label.level == len(self.rubric.levels) - 1

    @property
    def is_grade_established(self) -> bool:
        """Whether a message may state the mark as a fact. A teacher's label has confidence 1."""
        return not self.grade.review and self.grade.confidence >= MIN_ESTABLISHED_CONFIDENCE

    @property
    def credit(self) -> float:
        """The fraction of full marks."""
        return self.label.level / max(len(self.rubric.levels) - 1, 1)

    @cached_property
    def statements(self) -> list[Span]:
        return split_statements(self.text)

    @cached_property
    def rubric_terms(self) -> set[str]:
        """The terms of the question and of everything that the rubric counts as correct."""
        texts = [text for c in self.rubric.criteria for text in (c.description, *c.examples)]
        return extract_terms(" ".join([self.rubric.question, *self.rubric.references, *texts]))

    @property
    def rubric_numbers(self) -> set[str]:
        """The numbers that the rubric adds to those of the question."""
        terms = self.rubric_terms - extract_terms(self.rubric.question)
        return {term for term in terms if term[-1].isdigit()}

    @property
    def is_essay(self) -> bool:
        return bool(self.explanation and self.explanation.sentences)

    @cached_property
    def leakage_checker(self) -> LeakageChecker:
        concepts = self.matcher.concepts
        met_ids = {concepts[index].id for index in self.expected_indices if self.is_stated(index)}
        return LeakageChecker(self.rubric, met_ids)

    @cached_property
    def expected_indices(self) -> list[int]:
        """The indices of the criteria."""
        return list(range(len(self.rubric.criteria)))

    @cached_property
    def misconception_indices(self) -> list[int]:
        concepts = enumerate(self.matcher.concepts)
        return [index for index, concept in concepts if concept.kind == "misconception"]

    def is_stated(self, concept_index: int, threshold: float = UNDECIDED_PROBABILITY) -> bool:
        """Return whether the concept's probability exceeds `threshold`."""
        return bool(self.matches.probabilities[concept_index] > threshold)

    def get_concept_key(self, concept: Criterion | Misconception) -> str:
        """A key point's id is only its position, which changes when the reference is edited."""
        is_key_point = self.has_key_points and isinstance(concept, Criterion)
        return " ".join(concept.description.split()) if is_key_point else concept.id

    def build_observation(
        self,
        concept_index: int,
        span: Span = (0, 0),
        error: ErrorKind | None = None,
        established: bool = True,
    ) -> Observation:
        concept = self.rubric.concepts[concept_index]
        return Observation(
            key=self.get_concept_key(concept),
            concept_id=concept.id,
            description=concept.description,
            quote=self.get_span_text(span),
            start=span[0],
            end=span[1],
            error=error,
            established=established,
        )

    def get_span_text(self, span: Span) -> str:
        return self.text[slice(*span)]

    def sum_attributions(self, span: Span) -> float:
        """Return the contribution of the span's words to the expected level."""
        words = self.explanation.words if self.explanation else ()
        return sum(weight for start, end, weight in words if span[0] <= start < end <= span[1])

    @cached_property
    def answer_kind(self) -> AnswerKind:
        if self.has_teacher_label and self.label.level > 0:
            return "attempt"
        words = [word.normalized for word in split_words(self.text)]
        if self.label.level == 0 and not any(word[-1].isalnum() for word in words):
            return "blank"
        question_words = [word.normalized for word in split_words(self.rubric.question)]
        ngrams = set(extract_word_ngrams(words, COPY_NGRAM_SIZE))
        states_concept = any(map(self.is_stated, range(len(self.matcher.concepts))))
        if len(ngrams) > 3 and not (states_concept and len(words) < len(question_words) / 2):
            copied_ngrams = ngrams & set(extract_word_ngrams(question_words, COPY_NGRAM_SIZE))
            if len(copied_ngrams) >= MIN_COPY_OVERLAP * len(ngrams):
                return "copied"
            if (
                _is_keyword_list(words)
                and self.matches.relevance > MIN_RELEVANCE
                and self.expected_indices
                and not states_concept
                and FUNCTION_WORDS & set(question_words)
            ):
                return "keywords"
        if states_concept or self.label.level > 0:
            return "attempt"
        if DONT_KNOW_PATTERN.search(self.text) and len(words) < 15:
            return "stuck"
        return "off_topic" if self._is_off_topic(len(words)) else "attempt"

    def _is_off_topic(self, word_count: int) -> bool:
        uses_embeddings = not self.matcher.criterion_models.uses_char_ngrams
        if uses_embeddings and self.matcher.concepts:
            # A few words say too little to tell a wrong answer from an unrelated one.
            threshold = MIN_KEY_POINT_RELEVANCE if self.has_key_points else MIN_RELEVANCE
            is_unrelated = self.matches.relevance < threshold and word_count > 3
            return is_unrelated and self.rubric_terms.isdisjoint(extract_terms(self.text))
        topic_stems = set(
            extract_content_stems(" ".join([self.rubric.question, *self.rubric.references]))
        )
        is_disjoint = topic_stems.isdisjoint(extract_content_stems(self.text))
        return bool(topic_stems) and is_disjoint and word_count > 5


def _is_keyword_list(words: list[str]) -> bool:
    return all(word.isascii() and word.isalpha() and word not in FUNCTION_WORDS for word in words)
