"""The data of one audit: each answer's human score, system score and rubric concepts.

A *concept* is a criterion or a misconception.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rubricate.audit.alignment.regression import Covariates
from rubricate.audit.dataset import MIN_STANDALONE_SIZE, EvaluationDataset, extract_levels
from rubricate.audit.quoting import AnswerQuoter
from rubricate.audit.records import Record
from rubricate.audit.text_features import AnswerTexts
from rubricate.platform.metrics import labels_match, safe_divide
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Criterion, Misconception, ParsedLabel, Rubric

type Corrections = Mapping[tuple[int, str], bool]
"""Manual labels: maps (answer index, concept id) to whether the answer states the concept."""

type SpansByRow = Mapping[int, tuple[int, int]]
"""Maps a row to (start, end) character offsets in its answer."""

# Without pooling, this many answers must have a feature, and this many must lack it.
MIN_SUPPORT = 10
MAX_EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class ConceptOccurrences:
    """One concept, and the answers that state it.

    Attributes:
        definition: The concept's entry in the rubric.
        met: Shape (n_rows,). Whether each answer states it, after corrections.
        credit: Shape (n_rows,). 1 where `met`, or the fraction that a rater ticked, and else 0.
            For a key point it is the match probability, which also captures partial matches.
        probabilities: Shape (n_rows,). The match probability, or 0 or 1 if corrected.
        spans: The matched text. A match that a correction added has no span.
        correction_count: The number of rows that have a correction.
        target_label: The label that the rubric assigns to a misconception, if any. The outcome is
            then the indicator of that label, which may well be above the lowest level.
        is_key_point: Whether it was derived from a reference, because there are no criteria.
        promised_points: The points that the rubric states for it, if any.
        nominal_points: Its points or an equal share of the scale, negative for a misconception.
            Effects are pooled as multiples of this.
    """

    definition: Criterion | Misconception
    met: np.ndarray
    credit: np.ndarray
    probabilities: np.ndarray
    spans: SpansByRow
    correction_count: int
    target_label: ParsedLabel | None
    is_key_point: bool
    promised_points: float | None
    nominal_points: float

    @property
    def id(self) -> str:
        return self.definition.id

    @property
    def support(self) -> int:
        """The smaller of the numbers of answers that state it and that lack it."""
        return int(min(self.met.sum(), (~self.met).sum()))

    @property
    def expected_sign(self) -> int:
        """The sign of the effect that the rubric intends."""
        return -1 if isinstance(self.definition, Misconception) and not self.target_label else 1

    def match_target_label(self, labels: Iterable[ParsedLabel]) -> np.ndarray:
        """Return 1.0 for each of `labels` that matches `target_label`, and 0.0 otherwise."""
        target = self.target_label
        return np.array([bool(target and labels_match(target, label)) for label in labels], float)


@dataclass(frozen=True, eq=False)
class AuditDataset:
    """Labeled answers that share a scale and a set of concepts.

    Attributes:
        labeled: The answers and their ratings.
        rubrics: The audited rubric of each item.
        grades: Each row's held-out or out-of-fold grade.
        concepts: The occurrences of each concept.
        quoter: Quotes and locates answers.
    """

    labeled: EvaluationDataset
    rubrics: Mapping[str, Rubric]
    grades: Sequence[Grade]
    concepts: Sequence[ConceptOccurrences]
    quoter: AnswerQuoter

    @cached_property
    def predicted_labels(self) -> list[ParsedLabel]:
        return [self.labeled.scale.parse_label(grade.label) for grade in self.grades]

    @cached_property
    def texts(self) -> AnswerTexts:
        return AnswerTexts(self.labeled.answers, self.rubrics)

    @property
    def is_small(self) -> bool:
        return len(self.labeled) < MIN_STANDALONE_SIZE

    @property
    def human_scores(self) -> np.ndarray:
        return self.labeled.mean_human_scores

    @cached_property
    def system_scores(self) -> np.ndarray:
        """The expected points, rescaled to the SD of the rounded points, which are noisier."""
        expected = self.labeled.convert_to_points(grade.expected_level for grade in self.grades)
        rounded = self.labeled.convert_to_points(extract_levels(self.predicted_labels))
        return expected * np.nan_to_num(safe_divide(rounded.std(), expected.std()))

    @cached_property
    def item_indicators(self) -> np.ndarray:
        items = pd.Series([answer.item for answer in self.labeled.answers])
        return pd.get_dummies(items).to_numpy(float)

    def build_covariates(
        self, *, exclude: ConceptOccurrences | None = None, include_length: bool = True
    ) -> Covariates:
        """Control for the item, log length and every concept but `exclude`.

        Length has a quadratic term too, unless the dataset is small.
        """
        centered_lengths = self.texts.log2_lengths - self.texts.log2_lengths.mean()
        degrees = (1,) if self.is_small else (1, 2)
        length_terms = [centered_lengths**degree for degree in degrees] if include_length else []
        concept_terms = [concept.credit for concept in self.concepts if concept is not exclude]
        return Covariates(self.item_indicators, *length_terms, *concept_terms)

    def compute_outcomes(self, concept: ConceptOccurrences) -> tuple[np.ndarray, np.ndarray]:
        """Return the raters' and the model's outcomes for `concept`, each of shape (n_rows,)."""
        if not concept.target_label:
            return self.human_scores, self.system_scores
        rows, labels = self.labeled.ratings["row"], self.labeled.ratings["label"]
        rater_fractions = np.bincount(rows, concept.match_target_label(labels)) / np.bincount(rows)
        return rater_fractions, concept.match_target_label(self.predicted_labels)

    def get_answer_indices(self, rows: np.ndarray | Sequence[int]) -> list[int]:
        return self.labeled.answer_indices[np.asarray(rows, dtype=int)].tolist()

    def quote_span(self, row: int, span: tuple[int, int] | None) -> str:
        return self.quoter.quote_answer(int(self.labeled.answer_indices[row]), span) if span else ""

    def build_example_record(self, row: int, span: tuple[int, int] | None = None) -> Record:
        index, format_label = int(self.labeled.answer_indices[row]), self.labeled.scale.format_label
        return {
            "position": index,
            "where": self.quoter.format_location(index),
            "marks": list(self.labeled.format_marks(row).values()),
            "model": format_label(self.predicted_labels[row]),
            "text": self.quoter.quote_answer(index),
            "quote": self.quote_span(row, span),
        }

    def sample_example_records(
        self, rows: np.ndarray | Sequence[int], spans: SpansByRow
    ) -> list[Record]:
        """Return examples evenly spaced over `rows`, so that they are not only the top ranked."""
        offsets = np.linspace(0, len(rows) - 1, min(MAX_EXAMPLES, len(rows))).round().astype(int)
        sampled_rows = [int(rows[offset]) for offset in offsets]
        return [self.build_example_record(row, spans.get(row)) for row in sampled_rows]
