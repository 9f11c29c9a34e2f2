"""Turning an answer's detections into a level cap, review flags and reported conflicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.verification.claims import get_max_level
from rubricate.models.verification.detection import Detection, select_disjoint_indices
from rubricate.models.verification.policy import VerificationPolicy
from rubricate.platform.results.grades import Conflict, ConflictEffect
from rubricate.platform.rubric import ParsedLabel, Rubric

EFFECT_ORDER = ("capped", "flagged", "none")


@dataclass(frozen=True)
class VerificationResult:
    conflicts: tuple[Conflict, ...] = ()
    max_level: int | None = None
    shift: np.ndarray | None = None
    """If capped: the change to the averaged prediction, of shape (n_outputs,)."""

    @property
    def capping_conflicts(self) -> list[Conflict]:
        return [conflict for conflict in self.conflicts if conflict.effect == "capped"]


def resolve_detections(
    detections: Sequence[Detection],
    *,
    text: str,
    level: int,
    prediction: np.ndarray,
    rubric: Rubric,
    target_encoder: OrdinalTargetEncoder,
    policy: VerificationPolicy,
) -> VerificationResult:
    """Decide each detection's effect on an answer that the members put at `level`.

    `prediction` is the members' averaged prediction, of shape (n_outputs,).
    """
    limits = [get_max_level(rubric, detection.criterion_id) for detection in detections]
    effects: list[ConflictEffect] = [
        "none" if limit >= level else "capped" if policy.can_cap(detection) else "flagged"
        for detection, limit in zip(detections, limits, strict=True)
    ]
    ranks = list(zip(map(EFFECT_ORDER.index, effects), limits, strict=True))
    indices = select_disjoint_indices(detections, ranks)
    caps = [limits[index] for index in indices if effects[index] == "capped"]
    max_level, shift, contribution = None, None, 0.0
    if caps:
        max_level = min(caps)
        shift = _cap_prediction(prediction, max_level, target_encoder) - prediction
        contribution = float(shift @ target_encoder.expected_level_weights) / len(caps)
    conflicts = tuple(
        Conflict(
            kind=detection.kind,
            quote=text[detection.start : detection.end],
            start=detection.start,
            end=detection.end,
            conflicts_with=detection.conflicts_with,
            criterion=detection.criterion_id,
            probability=detection.probability,
            effect=effect,
            contribution=contribution if effect == "capped" else 0.0,
        )
        for detection, effect in ((detections[index], effects[index]) for index in indices)
        # An uncertain detection that cannot change the grade is not worth a teacher's time.
        if effect != "none" or detection.is_verified
    )
    return VerificationResult(conflicts, max_level, shift)


def _cap_prediction(
    prediction: np.ndarray, max_level: int, target_encoder: OrdinalTargetEncoder
) -> np.ndarray:
    """Move the probability of the levels above `max_level` down to it."""
    capped, steps = prediction.copy(), slice(target_encoder.step_count)
    limits = target_encoder.encode_ratings([ParsedLabel(max_level)])[steps]
    capped[steps] = np.where(limits < 1, np.minimum(prediction[steps], limits), prediction[steps])
    moved = (capped - prediction) @ target_encoder.level_matrix[:-1, max_level]
    for level, columns in target_encoder.subgrade_columns.items():
        if level > max_level:
            capped[columns] = 0
        elif level == max_level:
            capped[columns] += moved * target_encoder.compute_subgrade_probabilities(
                prediction, level
            )
    return capped


def list_review_reasons(result: VerificationResult) -> list[str]:
    """The reasons quote no student, because a saved model keeps its out-of-fold grades."""
    subjects = {
        "contradiction": "contradict the rubric",
        "arithmetic": "have a wrong calculation",
        "quantity": "give a wrong quantity",
        "reversal": "say the opposite of the credited answers",
    }
    reasons = (
        f"The level was lowered because it appears to {subjects[conflict.kind]}."
        if conflict.effect == "capped"
        else f"It may {subjects[conflict.kind]}."
        for conflict in result.capping_conflicts or result.conflicts
        if conflict.effect != "none"
    )
    return list(dict.fromkeys(reasons))
