"""Parsing of raters' labels, and their resolution to one label."""

import random
from collections.abc import Iterable
from statistics import median, multimode

from rubricate.platform.answers import Answer
from rubricate.platform.errors import RubricError
from rubricate.platform.rubric import ParsedLabel, Rubric


def parse_ratings(answer: Answer, rubric: Rubric) -> dict[str, ParsedLabel]:
    """Return each rater's parsed label.

    Raises:
        RubricError: A label is not on the scale. The message gives the answer's location.
    """
    try:
        return {rater: rubric.parse_label(label) for rater, label in answer.marks.items()}
    except RubricError as error:
        raise RubricError(f"{answer.location}: {error}") from error


def resolve_ratings(ratings: Iterable[ParsedLabel], answer_id: str, seed: int = 0) -> ParsedLabel:
    """Return the median level, with the most common subgrade at that level (None if tied).

    A median between two levels is rounded at random, seeded by `seed` and `answer_id`, so the
    result is independent of the row order and has no bias towards even levels.
    """
    labels = list(ratings)
    median_level = median(label.level for label in labels)
    level = int(median_level)
    if median_level != level:
        level += random.Random(f"{seed}:{answer_id}").random() < 0.5
    subgrades = [label.subgrade for label in labels if label.level == level and label.subgrade]
    modes = multimode(subgrades)
    return ParsedLabel(level, modes[0] if len(modes) == 1 else None)
