"""What a verifier reports about one answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rubricate.platform.results.grades import ConflictKind


@dataclass(frozen=True, kw_only=True)
class Detection:
    """A statement in an answer that is, or may be, false."""

    kind: ConflictKind
    start: int
    """With `end`, the statement's character offsets in the original answer."""
    end: int
    conflicts_with: str
    """What is true instead, as a short statement for a teacher, such as "20 / 5 = 4"."""
    is_verified: bool
    """If true, it can cap the level. Otherwise it can only flag the grade."""
    probability: float = 1.0
    criterion_id: str = ""
    """The criterion that it conflicts with, if any."""


def select_disjoint_indices(detections: Sequence[Detection], ranks: Sequence[Any]) -> list[int]:
    """Return indices in text order. Of overlapping detections, the first of lowest rank is kept."""
    kept: dict[int, Detection] = {}
    for index in sorted(range(len(detections)), key=ranks.__getitem__):
        new = detections[index]
        if all(new.end <= old.start or old.end <= new.start for old in kept.values()):
            kept[index] = new
    return sorted(kept, key=lambda index: kept[index].start)
