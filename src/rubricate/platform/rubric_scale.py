"""The scale of a rubric: its levels, their labels and their points."""

from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from rubricate.platform.errors import RubricError, format_list
from rubricate.platform.labels import (
    ParsedLabel,
    normalize_label,
    parse_label_number,
    parse_points_text,
    strip_label_decoration,
)
from rubricate.platform.point_scales import compute_level_points
from rubricate.platform.rubric_parts import Level, MaxPoints, RubricModel

MAX_LEVELS = 201
# The level tolerance is the number of steps in the scale, divided by this and rounded down.
STEPS_PER_TOLERATED_LEVEL = 12

_POINTS_TOLERANCE = Decimal("0.001")


class RubricScale(RubricModel):
    """The base class of `Rubric`, which validates these fields."""

    max_points: MaxPoints | None = None
    """With no `levels`, marks are points from 0 to this. Otherwise, the top level's points."""
    levels: tuple[Level, ...] = ()
    continuous: bool = False
    """Whether a numeric label between two levels is rounded to the nearest level."""

    @property
    def parsed_labels(self) -> list[ParsedLabel]:
        """Every level, each followed by its subgrades."""
        return [
            ParsedLabel(index, subgrade)
            for index, level in enumerate(self.levels)
            for subgrade in (None, *level.subgrades)
        ]

    @property
    def labels(self) -> tuple[str, ...]:
        """`parsed_labels` as strings. Rubrics with equal labels have the same scale."""
        return tuple(map(self.format_label, self.parsed_labels))

    @cached_property
    def has_point_scale(self) -> bool:
        """Whether a mark is any number of points from 0 to `max_points`."""
        top_level = float(max(self._level_numbers, default=0))
        return self.continuous and self.max_points == top_level

    @cached_property
    def level_points(self) -> tuple[float, ...]:
        """Each level's points. Empty if the levels are words and there is no `max_points`."""
        return compute_level_points(tuple(level.label for level in self.levels), self.max_points)

    @property
    def top_points(self) -> float | None:
        return max(self.level_points, default=None)

    def parse_points(self, label: str) -> float | None:
        """Return a mark's points, unrounded on a continuous scale. Raises as `parse_label` does."""
        level, number = self.parse_label(label).level, self._parse_number(label)
        if not self.continuous or number is None:
            return self.level_points[level] if self.level_points else None
        if not self.max_points:
            return float(number)
        points = float(number) * self.max_points / (float(max(self._level_numbers)) or 1)
        return min(round(points, 6), self.max_points)

    @property
    def has_subgrades(self) -> bool:
        return any(level.subgrades for level in self.levels)

    @property
    def described_labels(self) -> dict[str, str]:
        """The labels that a rater would choose among, each with its description."""
        return {
            self.format_label(ParsedLabel(index, subgrade)): description
            for index, level in enumerate(self.levels)
            for subgrade, description in (level.subgrades.items() or [(None, level.description)])
        }

    @property
    def level_tolerance(self) -> int:
        """The largest error, in levels, that counts as correct: 4 on a scale of 10 to 60."""
        return (
            0 if self.has_subgrades else max(len(self.levels) - 1, 0) // STEPS_PER_TOLERATED_LEVEL
        )

    @cached_property
    def _level_numbers(self) -> list[Decimal]:
        return [
            number
            for level in self.levels
            if (number := parse_label_number(level.label)) is not None
        ]

    @cached_property
    def _labels_by_key(self) -> dict[str, ParsedLabel]:
        """Keyed by normalized label, and also by number and description where unambiguous."""
        candidates_by_key: dict[str, set[ParsedLabel]] = defaultdict(set)
        for parsed_label in self.parsed_labels:
            level = self.levels[parsed_label.level]
            description = (
                level.subgrades[parsed_label.subgrade]
                if parsed_label.subgrade
                else level.description
            )
            undecorated_key = normalize_label(
                strip_label_decoration(self.format_label(parsed_label))
            )
            candidates_by_key[undecorated_key].add(parsed_label)
            # A label of 5 is off the scale, even if some level is described as "5".
            if description and parse_label_number(description) is None:
                candidates_by_key[normalize_label(description)].add(parsed_label)
        aliases = {
            key: candidates.pop()
            for key, candidates in candidates_by_key.items()
            if len(candidates) == 1
        }
        return aliases | {
            normalize_label(self.format_label(parsed_label)): parsed_label
            for parsed_label in self.parsed_labels
        }

    def format_label(self, parsed_label: ParsedLabel) -> str:
        level, subgrade = self.levels[parsed_label.level].label, parsed_label.subgrade or ""
        is_unambiguous = not subgrade or (level[-1].isdigit() and len(subgrade) == 1)
        return (
            level + subgrade if is_unambiguous and not subgrade.isdigit() else f"{level}:{subgrade}"
        )

    def find_label(self, label: str | None) -> ParsedLabel | None:
        """Like `parse_label`, but return None if `label` is empty or not on the scale."""
        if not label:
            return None
        labels_by_key = self._labels_by_key
        return (
            labels_by_key.get(normalize_label(label))
            or labels_by_key.get(normalize_label(strip_label_decoration(label)))
            or (self._find_nearest_level(label) if self.continuous else None)
        )

    def _parse_number(self, label: str) -> Decimal | None:
        """Parse `6.25` or `6.25 points`, and on a scale of 8 points also `6.25/8`."""
        numerator, slash, denominator = label.partition("/")
        if slash and not (self.has_point_scale and self._is_top_level(denominator)):
            return None
        return parse_points_text(numerator)

    def _is_top_level(self, label: str) -> bool:
        return parse_points_text(label) == max(self._level_numbers)

    def _find_nearest_level(self, label: str) -> ParsedLabel | None:
        if (number := self._parse_number(label)) is None or not self.levels:
            return None
        distances = [abs(number - level) for level in self._level_numbers]
        if self.has_point_scale:
            is_on_scale = 0 <= number <= max(self._level_numbers) + _POINTS_TOLERANCE
        else:
            # Accept a value slightly beyond either end of the scale. One far beyond is a typo.
            is_on_scale = 3 * min(distances) <= max(distances)
        return ParsedLabel(distances.index(min(distances))) if is_on_scale else None

    def parse_label(self, label: str) -> ParsedLabel:
        """Parse a label, a variant such as `1 b` or `Level 2`, or a level's description.

        Raises:
            RubricError: `label` is not on the scale, or is ambiguous.
        """
        if (parsed_label := self.find_label(label)) is None:
            if self.has_point_scale:
                raise RubricError(
                    f"The mark {label[:60]!r} is not a number from 0 to {self.levels[-1].label}. "
                    "Correct it, or change max_points."
                )
            valid_labels = format_list(self.labels, 20)
            raise RubricError(
                f"Unknown label {label[:60]!r}. Use one of {valid_labels}, or add it to the rubric."
            )
        return parsed_label
