"""The criteria that a teacher ticked, from which a mark's points are computed."""

import json
from collections.abc import Mapping
from typing import NamedTuple, Self

from rubricate.platform.point_scales import format_points
from rubricate.platform.rubric import Rubric


class Ticks(NamedTuple):
    credits: Mapping[str, float]
    """By concept id, the fraction of its points that applies. An absent concept has 0."""
    adjustment: float = 0.0
    """Points that belong to no concept."""

    @classmethod
    def from_points(cls, rubric: Rubric, credits: Mapping[str, float], points: float) -> Self:
        """Return `credits` with the adjustment that makes the mark equal `points`."""
        credits = {id: min(credit, 1.0) for id, credit in credits.items() if credit > 0}
        return cls(credits, round(points - float(rubric.compute_label(credits)), 3))

    @classmethod
    def from_json(cls, data: str) -> Self:
        return cls(**json.loads(data))

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    def compute_label(self, rubric: Rubric) -> str:
        points = float(rubric.compute_label(self.credits)) + self.adjustment
        return format_points(min(max(points, 0), rubric.max_points or 0))

    def to_codes(self, rubric: Rubric) -> dict[str, bool]:
        """Return `Answer.codes`. Partial credit says neither that a concept is met nor unmet."""
        credits = {id: self.credits.get(id, 0) for id in rubric.concept_points}
        return {id: credit == 1 for id, credit in credits.items() if credit in (0, 1)}
