"""The levels that stand for a range of points."""

import math
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from rubricate.platform.labels import parse_label_number

# Coarsest first. Larger multiples of 1 are used only if a scale would have too many levels.
POINT_STEPS = (1.0, 0.5, 0.25)
MIN_MAX_POINTS = 0.01
MAX_POINTS = 10_000
MAX_STEP_COUNT = 200
# Up to this maximum, half points are too coarse for partial credit.
MAX_QUARTER_STEP_POINTS = 2


def format_points(points: float) -> str:
    """Format with at most three decimals and no trailing zeros: `6.5`, `10`."""
    return f"{(Decimal(f'{points:.3f}') + 0).normalize():f}"


@lru_cache(maxsize=1024)
def compute_level_points(labels: tuple[str, ...], max_points: float | None) -> tuple[float, ...]:
    """Scale the levels' numbers to `max_points`. Words count from 0, and need a maximum."""
    values = [float(number) for number in map(parse_label_number, labels) if number is not None]
    is_numeric = len(values) == len(labels)
    if not max_points or not labels:
        return tuple(values) if is_numeric else ()
    values = values if is_numeric else list(range(len(labels)))
    return tuple(round(value * max_points / (max(values) or 1), 6) for value in values)


def is_multiple(value: float, step: float) -> bool:
    return abs(value / step - round(value / step)) < 1e-6


def find_common_step(values: Iterable[float]) -> float:
    """Return the coarsest of `POINT_STEPS` that divides every value, or else the finest."""
    values = list(values)
    return next((s for s in POINT_STEPS if all(is_multiple(v, s) for v in values)), POINT_STEPS[-1])


def build_point_labels(max_points: float, step: float) -> list[str]:
    """Return the labels from 0 to `max_points`. The last step may be shorter than `step`."""
    if max_points / step > MAX_STEP_COUNT:
        step = 0.5 if max_points <= MAX_STEP_COUNT / 2 else math.ceil(max_points / MAX_STEP_COUNT)
    count = max(1, round(max_points / step))
    return [*(format_points(index * step) for index in range(count)), format_points(max_points)]


def select_point_step(max_points: float, criterion_points: Iterable[float]) -> float:
    """Return the step of a point scale: half points, or quarters where the rubric needs them."""
    step = min(find_common_step([max_points, *criterion_points]), 0.5)
    return 0.25 if max_points <= MAX_QUARTER_STEP_POINTS else step
