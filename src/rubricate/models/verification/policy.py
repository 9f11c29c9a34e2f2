"""What the training labels say about the verifiers: when to cap, and which claims to ignore."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from rubricate.models.verification.detection import Detection

# One overlooked error may be the rater's slip.
MIN_OVERLOOKED_COUNT = 2
# A claim is ignored if this many credited answers, and this fraction of them, "contradict" it.
MIN_FALSE_ALARM_COUNT = 3
MIN_FALSE_ALARM_RATE = 0.2


class LabeledDetection(NamedTuple):
    detection: Detection
    item: str
    answer_index: int
    is_overlooked: bool
    """The raters gave a level above the one at which the detection would cap the answer."""


@dataclass(frozen=True)
class VerificationPolicy:
    cap_thresholds: Mapping[str, float] = field(default_factory=dict)
    """By kind: a verified detection caps only above this probability. At 1, it only flags."""
    ignored_claims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By item."""

    @classmethod
    def fit(
        cls, labeled: Iterable[LabeledDetection], check_counts: Mapping[tuple[str, str], int]
    ) -> Self:
        """`check_counts` has the number of answers checked against each (item, claim)."""
        labeled = list(labeled)
        false_alarms = Counter(
            (item, detection.conflicts_with)
            for detection, item, _, is_overlooked in labeled
            if is_overlooked and detection.kind == "contradiction"
        )
        ignored_claims = defaultdict(list)
        for (item, claim), count in false_alarms.items():
            if count >= max(
                MIN_FALSE_ALARM_COUNT, MIN_FALSE_ALARM_RATE * check_counts[item, claim]
            ):
                ignored_claims[item].append(claim)
        # By kind and answer, so that an answer counts once, by its most probable detection.
        outcomes: dict[str, dict[int, tuple[float, bool]]] = defaultdict(dict)
        for detection, item, index, is_overlooked in sorted(
            labeled, key=lambda x: x[0].probability
        ):
            is_ignored = detection.conflicts_with in ignored_claims.get(item, ())
            if detection.is_verified and not is_ignored:
                outcomes[detection.kind][index] = detection.probability, is_overlooked
        thresholds = {kind: _fit_cap_threshold([*x.values()]) for kind, x in outcomes.items()}
        return cls(thresholds, dict(ignored_claims))

    def can_cap(self, detection: Detection) -> bool:
        threshold = self.cap_thresholds.get(detection.kind, 0.0)
        return detection.is_verified and detection.probability > threshold


def _fit_cap_threshold(outcomes: Sequence[tuple[float, bool]]) -> float:
    """Return the lowest probability above which the raters penalized most of the detections."""
    for threshold in sorted({0.0, *(probability for probability, _ in outcomes)}):
        overlooked = [is_overlooked for p, is_overlooked in outcomes if p > threshold]
        if sum(overlooked) < max(MIN_OVERLOOKED_COUNT, len(overlooked) / 2):
            break
    return threshold
