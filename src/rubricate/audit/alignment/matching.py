"""Matching of one rubric version's concepts in the audited answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from rubricate.audit.alignment.dataset import AuditDataset, ConceptOccurrences, Corrections
from rubricate.audit.dataset import EvaluationDataset, get_point_range
from rubricate.audit.graders import AuditableGrader
from rubricate.audit.quoting import AnswerQuoter
from rubricate.platform.answers import Answer
from rubricate.platform.errors import RubricError, format_list
from rubricate.platform.progress import Progress
from rubricate.platform.results.feedback import Finding
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Criterion, Misconception, Rubric


class RubricMatcher:
    """Finds the answers that state each concept of a rubric.

    An item with references and no criteria is matched on the references' key points.

    Args:
        grader: The grader whose `criteria` method does the matching.
        rubric: The rubric, or None for the grader's.
        answers: The answers, by answer index.

    Raises:
        RubricError: None of the rubric's items occurs in `answers`.
    """

    def __init__(
        self, grader: AuditableGrader, rubric: Rubric | None, answers: Mapping[int, Answer]
    ) -> None:
        items = {answer.item for answer in answers.values()}
        if rubric and rubric.items and not rubric.items.keys() & items:
            raise RubricError(
                f"The rubric's items ({format_list(rubric.items)}) match none of the answers. "
                "Use the item names that the model was trained with."
            )
        self._grader, self._rubric, self._answers = grader, rubric, answers
        grader_rubrics = grader.rubrics
        stated_rubrics = {
            item: rubric.for_item(item).with_defaults_from(grader_rubrics[item])
            if rubric
            else grader_rubrics[item]
            for item in sorted(items)
        }
        self.rubrics = {item: stated.with_key_points() for item, stated in stated_rubrics.items()}
        self._key_point_items = {
            item
            for item, stated in stated_rubrics.items()
            if stated.criteria != self.rubrics[item].criteria
        }
        self.matches: dict[int, Sequence[Finding]] = {}

    @property
    def concept_ids(self) -> set[str]:
        return {concept_id for concept_id, _ in self._get_descriptions()}

    def _get_descriptions(self) -> set[tuple[str, str]]:
        return {
            (concept.id, concept.description)
            for rubric in self.rubrics.values()
            for concept in rubric.concepts
        }

    def filter_corrections(self, corrections: Corrections, other: "RubricMatcher") -> Corrections:
        """Keep the corrections of concepts that have the same description here and in `other`."""
        common = self._get_descriptions() & other._get_descriptions()
        common_ids = {concept_id for concept_id, _ in common}
        return {key: met for key, met in corrections.items() if key[1] in common_ids}

    def match_concepts(self, progress: Progress | None) -> None:
        """Fill `matches`, by answer index. Call this before `build_dataset`."""
        answers = {
            index: answer
            for index, answer in self._answers.items()
            if self.rubrics[answer.item].concepts
        }
        if answers:
            # A matcher that was fitted to the ratings would make every criterion look rewarded.
            matches = self._grader.criteria(
                list(answers.values()),
                rubric=self._build_rubric_without_scale(),
                learned=False,
                progress=progress,
            )
            self.matches = dict(zip(answers, matches, strict=True))

    def _build_rubric_without_scale(self) -> Rubric | None:
        """Drop labels and points, since `grader.criteria` rejects a scale other than its own."""
        if self._rubric is None and not self._key_point_items:
            return None
        return Rubric(
            items={
                item: rubric.with_changes(
                    levels=(),
                    max_points=None,
                    criteria=[
                        criterion.model_copy(update={"level": None, "points": None})
                        for criterion in rubric.criteria
                    ],
                    misconceptions=[
                        misconception.model_copy(update={"label": None})
                        for misconception in rubric.misconceptions
                    ],
                )
                for item, rubric in self.rubrics.items()
            }
        )

    def build_dataset(
        self,
        labeled: EvaluationDataset,
        grades: Sequence[Grade],
        corrections: Corrections,
        quoter: AnswerQuoter,
    ) -> AuditDataset:
        """Apply `corrections` to the matches of `labeled`, whose items must share concepts."""
        rubrics = {answer.item: self.rubrics[answer.item] for answer in labeled.answers}
        concepts = [
            self._collect_occurrences(definition, labeled, corrections)
            for definition in next(iter(rubrics.values())).concepts
        ]
        return AuditDataset(labeled, rubrics, grades, concepts, quoter)

    def _collect_occurrences(
        self,
        definition: Criterion | Misconception,
        labeled: EvaluationDataset,
        corrections: Corrections,
    ) -> ConceptOccurrences:
        met, probabilities = np.zeros(len(labeled), bool), np.zeros(len(labeled))
        spans, correction_count = {}, 0
        for row, index in enumerate(labeled.answer_indices.tolist()):
            match = next(match for match in self.matches[index] if match.id == definition.id)
            key = index, definition.id
            met[row] = corrections.get(key, match.met)
            probabilities[row] = corrections.get(key, match.probability)
            correction_count += key in corrections
            if met[row] and match.met and match.start < match.end:
                spans[row] = match.start, match.end
        target_label = None
        if isinstance(definition, Misconception):
            target_label = labeled.scale.find_label(definition.label)
        item = labeled.answers[0].item
        rubric, is_criterion = self.rubrics[item], isinstance(definition, Criterion)
        is_key_point = is_criterion and item in self._key_point_items
        ticks = [answer.codes and rubric.match_ticks(answer.codes) for answer in labeled.answers]
        points = rubric.concept_points.get(definition.id)
        equal_share = get_point_range(labeled.scale) / max(1, len(rubric.criteria))
        return ConceptOccurrences(
            definition=definition,
            met=met,
            credit=probabilities
            if is_key_point
            else met * np.array([tick.get(definition.id) or 1.0 for tick in ticks]),
            probabilities=probabilities,
            spans=spans,
            correction_count=correction_count,
            target_label=target_label,
            is_key_point=is_key_point,
            promised_points=None
            if is_key_point or target_label or _exceeds_maximum(rubric)
            else points,
            nominal_points=points or (equal_share if is_criterion else -equal_share),
        )


def _exceeds_maximum(rubric: Rubric) -> bool:
    """Whether the criteria are alternatives, as in "any two of", so that none promises points."""
    total = sum(points for points in rubric.concept_points.values() if points > 0)
    return total > (rubric.max_points or 0) + 1e-6
