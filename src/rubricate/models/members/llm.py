"""The member that turns a language model's checked judgments into predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from rubricate.models.criteria.levels import LevelRule
from rubricate.models.llm.examples import MarkedExample
from rubricate.models.llm.judgments import Judgment
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.rubric import ParsedLabel, Rubric

CREDIT_BY_STATUS = {"stated": 1.0, "partial": 0.5}
# Of the overall mark, and of the mark that the verdicts imply under the rubric.
PRIOR_SLOPES = (0.7, 0.3)
# The ridge penalties towards those slopes, and towards no intercept.
SLOPE_PENALTY, INTERCEPT_PENALTY = 0.5, 2.0


@dataclass(frozen=True)
class LlmMember:
    """A linear calibration of two marks: the model's own, and the one that its verdicts imply.

    It predicts from judgments, since they are requested before the other members run and may fail.
    """

    name: ClassVar[str] = "llm"

    rubrics: Mapping[str, Rubric]
    """With their key points as criteria, where they have no others."""
    target_encoders: Mapping[str, OrdinalTargetEncoder]
    examples: Mapping[str, Sequence[MarkedExample]]
    """By item."""
    slopes: Sequence[float] = PRIOR_SLOPES
    intercepts: Sequence[float] = (0.0,)
    """One for each output, or one for all."""

    def calibrate(
        self, items: Sequence[str], judgments: Sequence[Judgment], targets: np.ndarray
    ) -> Self:
        """Return a copy with a ridge fit to `targets`, of shape (n_samples, n_outputs)."""
        if not judgments:
            return self
        marks = np.array(list(map(self.encode_marks, items, judgments)))
        output_count = targets.shape[1]
        design = np.hstack([marks.reshape(-1, 2), np.tile(np.eye(output_count), (len(marks), 1))])
        prior = np.array([*PRIOR_SLOPES, *np.zeros(output_count)])
        penalties = np.diag([SLOPE_PENALTY] * 2 + [INTERCEPT_PENALTY] * output_count)
        residuals = targets.ravel() - design @ prior
        solution = prior + np.linalg.solve(design.T @ design + penalties, design.T @ residuals)
        # With a negative slope, crediting an answer would lower its grade.
        slopes = solution[:2].clip(0)
        intercepts = (targets - marks @ slopes).sum(axis=0) / (len(marks) + INTERCEPT_PENALTY)
        return replace(self, slopes=slopes.tolist(), intercepts=intercepts.tolist())

    def predict_judgment(self, item: str, judgment: Judgment) -> np.ndarray:
        """Return shape (n_outputs,)."""
        return (self.encode_marks(item, judgment) @ self.slopes + self.intercepts).clip(0, 1)

    def compute_score(self, item: str, judgment: Judgment) -> float:
        """Return the uncalibrated mark, as a fraction of the item's scale."""
        encoder = self.target_encoders[item]
        level = encoder.compute_expected_level(self.encode_marks(item, judgment) @ PRIOR_SLOPES)
        return float(level) / (encoder.level_count - 1)

    def encode_marks(self, item: str, judgment: Judgment) -> np.ndarray:
        """Return shape (n_outputs, 2). If either mark is missing, the other stands for it."""
        implied = self._infer_label(item, judgment) or judgment.label or ParsedLabel(0)
        encode = self.target_encoders[item].encode_ratings
        return np.stack([encode([judgment.label or implied]), encode([implied])], 1, dtype=float)

    def _infer_label(self, item: str, judgment: Judgment) -> ParsedLabel | None:
        rubric = self.rubrics[item]
        if not rubric.criteria:
            return None
        credits = {v.id: CREDIT_BY_STATUS.get(v.status, 0.0) for v in judgment.verdicts}
        if rubric.has_point_scale:
            return rubric.parse_label(rubric.compute_label(credits))
        by_concept = np.array([credits.get(concept.id, 0.0) for concept in rubric.concepts])
        label = self._level_rules[item].infer_label(by_concept)
        has_misconception = by_concept[len(rubric.criteria) :].any()
        return label if has_misconception else ParsedLabel(label.level)

    @cached_property
    def _level_rules(self) -> dict[str, LevelRule]:
        return {item: LevelRule(r) for item, r in self.rubrics.items() if not r.has_point_scale}
