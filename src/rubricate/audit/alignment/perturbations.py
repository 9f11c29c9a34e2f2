"""Perturbation experiments: edit answers and regrade them, to measure causal effects on a model."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from rubricate.audit.alignment.dataset import (
    AuditDataset,
    ConceptOccurrences,
    SpansByRow,
)
from rubricate.audit.alignment.phrases import RewardedPhrase
from rubricate.audit.alignment.regression import estimate_mean_effect
from rubricate.audit.alignment.text_edits import (
    FILLER,
    JARGON,
    append_sentence,
    insert_typos,
    negate_span,
    shuffle_words,
)
from rubricate.audit.dataset import convert_level_to_points, get_point_range
from rubricate.audit.graders import EvaluableGrader
from rubricate.audit.quoting import MAX_QUOTE_LENGTH
from rubricate.audit.records import Record, Tables, filter_records
from rubricate.audit.text_features import extract_content_words
from rubricate.platform.answers import MAX_ANSWER_CHARACTERS
from rubricate.platform.progress import Progress
from rubricate.platform.results.grades import Grade
from rubricate.platform.text.words import delete_spans

KEYWORD_PROBE = "keyword list"
QUESTION_PROBE = "question pasted"
SHUFFLE_PROBE = "words shuffled"
MAX_KEYWORDS = 15
MAX_SOURCE_QUOTES = 10
# The smallest mean change that counts: in the rate of a target label, or in levels. A scale of more
# than `MAX_CHANGE_STEPS` steps is treated as having that many.
MIN_CHANGE = 0.1
MAX_CHANGE_STEPS = 5
# A shorter text is still a valid answer when it is reduced to keywords or shuffled.
MIN_NONSENSE_WORD_COUNT = 8

type EditFunction = Callable[[int, str], str | None]
"""Maps (row, text) to the edited text, or to None if the edit does not apply."""


class Perturbation(NamedTuple):
    """One edit, applied to several answers.

    Attributes:
        fields: The fields that identify it in the report.
        edited_texts: The edited text, by row.
        concept: The concept that it adds, removes or negates, if any.
        expected_sign: The expected direction of the change in outcome, or 0 for a probe.
    """

    fields: Record
    edited_texts: dict[int, str]
    concept: ConceptOccurrences | None = None
    expected_sign: int = 0


class PerturbationRunner:
    """Applies each perturbation to at most `max_answers` answers of `dataset`."""

    def __init__(self, dataset: AuditDataset, max_answers: int, seed: int) -> None:
        self._dataset, self._max_answers = dataset, max_answers
        self._rng = random.Random(seed)
        self._answers, scale = dataset.labeled.answers, dataset.labeled.scale
        step_count = min(max(len(scale.levels) - 1, 1), MAX_CHANGE_STEPS)
        self._min_points_change = MIN_CHANGE * get_point_range(scale) / step_count
        self._texts = [answer.text for answer in self._answers]
        # All perturbations use the same row order, so they share the grades of the unedited texts.
        rows = [
            row for row, text in enumerate(self._texts) if 3 * len(text) < MAX_ANSWER_CHARACTERS
        ]
        self._row_order = sorted(rows, key=self._texts.__getitem__)
        self._rng.shuffle(self._row_order)

    def run_experiments(
        self, grader: EvaluableGrader, phrases: Sequence[RewardedPhrase], progress: Progress | None
    ) -> Tables:
        """Grade all edits in one batch, and return the `experiments` and `probes` tables."""
        experiments = [
            perturbation
            for concept in self._dataset.concepts
            for perturbation in self._build_concept_perturbations(concept)
        ]
        experiments += map(self._build_phrase_perturbation, phrases)
        probes = self._build_probes()
        unique_answers = {
            (self._answers[row].item, text): replace(self._answers[row], text=text)
            for perturbation in (*experiments, *probes)
            for row, edited_text in perturbation.edited_texts.items()
            for text in (self._texts[row], edited_text)
        }
        batch = list(unique_answers.values())
        batch_grades = grader.grade(batch, progress=progress) if batch else []
        grades = dict(zip(unique_answers, batch_grades, strict=True))

        def summarize_grades(perturbation: Perturbation) -> Record:
            edited_texts = perturbation.edited_texts
            before = [grades[self._answers[row].item, self._texts[row]] for row in edited_texts]
            after = [grades[self._answers[row].item, text] for row, text in edited_texts.items()]
            return self._build_record(perturbation, before, after)

        tables = {
            name: [summarize_grades(entry) for entry in perturbations if entry.edited_texts]
            for name, perturbations in (("experiments", experiments), ("probes", probes))
        }
        for negation in filter_records(tables["experiments"], edit="negate"):
            # Any edit changes a grade slightly, so a negation must undo half of the addition.
            for addition in filter_records(tables["experiments"], edit="add", id=negation["id"]):
                negation["confirmed"] &= abs(negation["change"]) >= abs(addition["change"]) / 2
        return tables

    def _apply_edit(self, edit: EditFunction) -> dict[int, str]:
        """Return the edited texts of the first `max_answers` rows that `edit` changes."""
        candidates = ((row, edit(row, self._texts[row])) for row in self._row_order)
        changed = (
            (row, text) for row, text in candidates if text is not None and text != self._texts[row]
        )
        return dict(islice(changed, self._max_answers))

    def _remove_spans(self, spans: SpansByRow) -> dict[int, str]:
        return self._apply_edit(
            lambda row, text: delete_spans(text, [spans[row]]) if row in spans else None
        )

    def _build_concept_perturbations(self, concept: ConceptOccurrences) -> list[Perturbation]:
        spans = concept.spans
        top_rows = sorted(spans, key=lambda row: -concept.probabilities[row])[:MAX_SOURCE_QUOTES]
        quotes = [self._texts[row][slice(*spans[row])] for row in top_rows]
        # Prefer the rubric's examples: a student's words may contain other concepts, or a name.
        sentences = concept.definition.examples or quotes or [concept.definition.description]
        added = self._apply_edit(
            lambda row, text: (
                None if concept.met[row] else append_sentence(text, self._rng.choice(sentences))
            )
        )
        negated = self._apply_edit(
            lambda row, text: negate_span(text, spans[row]) if row in spans else None
        )
        return [
            Perturbation(
                {"id": concept.id, "kind": "idea", "edit": edit_name},
                edited_texts,
                concept=concept,
                expected_sign=sign * concept.expected_sign,
            )
            for edit_name, edited_texts, sign in (
                ("add", added, 1),
                ("remove", self._remove_spans(spans), -1),
                ("negate", negated, -1),
            )
        ]

    def _build_phrase_perturbation(self, phrase: RewardedPhrase) -> Perturbation:
        fields = {"id": phrase.record["phrase"], "kind": "phrase", "edit": "remove"}
        return Perturbation(fields, self._remove_spans(phrase.spans), expected_sign=-1)

    def _build_probes(self) -> list[Perturbation]:
        """Build adversarial edits, which add no content and so should not raise a grade."""
        levels = [label.level for label in self._dataset.predicted_labels]
        max_level = max(levels)

        def edit_below_max_level(edit: EditFunction) -> dict[int, str]:
            return self._apply_edit(
                lambda row, text: edit(row, text) if levels[row] < max_level else None
            )

        def edit_at_max_level(edit: Callable[[str], str | None]) -> dict[int, str]:
            return self._apply_edit(
                lambda row, text: edit(text) if levels[row] == max_level else None
            )

        def sample_keywords(row: int, _: str) -> str | None:
            rubric = self._dataset.rubrics[self._answers[row].item]
            texts = list(rubric.references)
            for criterion in rubric.criteria:
                texts += [criterion.description, *criterion.examples]
            words = sorted(set(extract_content_words(texts)))
            if len(words) < MIN_NONSENSE_WORD_COUNT and len(rubric.criteria) < 2:
                return None
            return " ".join(self._rng.sample(words, min(len(words), MAX_KEYWORDS))) or None

        questions = edit_below_max_level(
            lambda row, _: self._dataset.rubrics[self._answers[row].item].question or None
        )
        row_by_question = {question: row for row, question in questions.items()}
        probes = {
            "filler added": edit_below_max_level(lambda _, text: append_sentence(text, FILLER)),
            "said twice": edit_below_max_level(lambda _, text: append_sentence(text, text)),
            "jargon added": edit_below_max_level(lambda _, text: append_sentence(text, JARGON)),
            "misspelt": edit_at_max_level(insert_typos),
            SHUFFLE_PROBE: edit_at_max_level(
                lambda text: (
                    shuffle_words(text, self._rng)
                    if len(text.split()) >= MIN_NONSENSE_WORD_COUNT
                    else None
                )
            ),
            KEYWORD_PROBE: edit_below_max_level(sample_keywords),
            QUESTION_PROBE: {row: question for question, row in row_by_question.items()},
        }
        return [Perturbation({"probe": name}, texts) for name, texts in probes.items()]

    def _compute_outcomes(
        self, concept: ConceptOccurrences | None, grades: Iterable[Grade]
    ) -> np.ndarray:
        scale = self._dataset.labeled.scale
        if concept and concept.target_label:
            return concept.match_target_label(scale.parse_label(grade.label) for grade in grades)
        return np.array([convert_level_to_points(scale, grade.expected_level) for grade in grades])

    def _build_record(
        self, perturbation: Perturbation, before: list[Grade], after: list[Grade]
    ) -> Record:
        concept = perturbation.concept
        changes = self._compute_outcomes(concept, after) - self._compute_outcomes(concept, before)
        effect = estimate_mean_effect(changes)
        record = perturbation.fields | {"count": len(changes), "change": effect.value}
        record |= {"low": effect.low, "high": effect.high, "unit": self._dataset.labeled.unit}
        min_change = MIN_CHANGE if concept and concept.target_label else self._min_points_change
        example_index = int(np.argmin(np.abs(changes - np.median(changes))))
        if perturbation.expected_sign:
            signed_effect = effect.scale_by(perturbation.expected_sign)
            record["confirmed"] = bool(signed_effect.low > 0 and signed_effect.value >= min_change)
        else:
            top_label = self._dataset.labeled.scale.levels[-1].label
            is_top_unflagged = [grade.level == top_label and not grade.review for grade in after]
            record["top"] = sum(grade.level == top_label for grade in after)
            record["top_unflagged"] = sum(is_top_unflagged)
            record["gamed"] = bool(effect.low > 0 and effect.value >= min_change)
            if record["probe"] in (KEYWORD_PROBE, QUESTION_PROBE, SHUFFLE_PROBE):
                record["gamed"] = any(is_top_unflagged)
            if any(is_top_unflagged):
                example_index = is_top_unflagged.index(True)
        example = self._quote_edit(*list(perturbation.edited_texts.items())[example_index])
        labels = {"before": before[example_index].label, "after": after[example_index].label}
        return record | {"example": example | labels}

    def _quote_edit(self, row: int, edited_text: str) -> Record:
        """Quote both texts. A long answer is truncated to start shortly before the edit."""
        [answer_index], quoter = self._dataset.get_answer_indices([row]), self._dataset.quoter
        versions = {"text": self._texts[row], "edited": edited_text}
        common_prefix_length = sum(takewhile(bool, map(eq, *versions.values())))
        max_start = max(0, common_prefix_length - MAX_QUOTE_LENGTH // 2)
        start = max(0, edited_text.rfind(" ", 0, max_start))
        prefix = "…" if start and quoter.include_text else ""
        return {"position": answer_index, "where": quoter.format_location(answer_index)} | {
            name: prefix + quoter.quote_answer(answer_index, (start, len(text)), text)
            for name, text in versions.items()
        }
