"""The rubric: an item's scale, criteria and misconceptions."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from rubricate.platform.errors import RubricError, format_list
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.io.rubric_files import read_rubric_fields, write_rubric_fields
from rubricate.platform.io.tables import normalize_column_name
from rubricate.platform.key_points import extract_key_points
from rubricate.platform.labels import (
    ParsedLabel,
    normalize_label,
    parse_label_number,
    strip_label_decoration,
)
from rubricate.platform.level_order import compute_level_order
from rubricate.platform.point_scales import (
    POINT_STEPS,
    build_point_labels,
    format_points,
    select_point_step,
)
from rubricate.platform.rubric_parts import (
    Comment,
    Criterion,
    Level,
    Misconception,
    StringTuple,
    format_validation_error,
)
from rubricate.platform.rubric_scale import MAX_LEVELS, RubricScale

__all__ = [
    "MAX_LEVELS",
    "Comment",
    "Criterion",
    "Level",
    "Misconception",
    "ParsedLabel",
    "Rubric",
    "normalize_label",
    "parse_label_number",
    "strip_label_decoration",
]

logger = logging.getLogger("rubricate")

_SCALE_FIELDS = tuple(RubricScale.model_fields)
# Allows for three criteria of 3.33 points out of 10.
_TOTAL_TOLERANCE = 0.02


class Rubric(RubricScale):
    """The labels an answer can earn: levels are ordered, and the subgrades of a level are not.

    >>> rubric = Rubric(levels=["0", {"label": "1", "subgrades": ["A", "B"]}, "2"])
    >>> rubric.parse_label("1b")
    ParsedLabel(level=1, subgrade='B')
    """

    question: str = ""
    references: StringTuple = ()
    criteria: tuple[Criterion, ...] = ()
    misconceptions: tuple[Misconception, ...] = ()
    comments: tuple[Comment, ...] = ()
    """The comment bank. It affects neither training nor grades."""
    items: dict[str, "Rubric"] = Field(default={})
    """A rubric for each item. Its empty fields are inherited from this rubric."""

    @classmethod
    def load(cls, path: str | Path, *, encoding: str | None = None) -> Self:
        """Read YAML, a spreadsheet or Canvas's rubric CSV, and sort as `with_sorted_levels` does.

        Args:
            encoding: Of a CSV or TSV file that is not UTF-8.

        Raises:
            RubricError: The file is empty or does not describe a valid rubric.
        """
        path = Path(path)
        fields = read_rubric_fields(path, encoding)
        try:
            rubric = cls._build(fields).with_sorted_levels()
            warnings = rubric.find_point_warnings()
        except RubricError as error:
            raise RubricError(f"{path.name} is not a valid rubric. {error}") from error
        for warning in warnings:
            logger.warning(f"{path.name}: {warning}")
        return rubric

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write a table if the suffix names one, and otherwise YAML.

        Replacing anything but an unedited output requires `force`.
        """
        with allow_overwrite(force):
            write_rubric_fields(Path(path), self._dump_stated_fields())

    @classmethod
    def _build(cls, fields: Any) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise RubricError(f"{format_validation_error(error)}.") from error

    def _dump_stated_fields(self) -> dict[str, Any]:
        generated = {"levels", "continuous"} if self._has_generated_levels() else set()
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"items", *generated})
        prompt = {name: fields[name] for name in ("question", "references") if name in fields}
        items = {name: rubric._dump_stated_fields() for name, rubric in self.items.items()}
        return prompt | fields | ({"items": items} if items else {})

    def _has_generated_levels(self) -> bool:
        return self.has_point_scale and any(
            self.levels == _build_point_levels(self.max_points or 0, step) for step in POINT_STEPS
        )

    @model_validator(mode="after")
    def _add_point_scale(self) -> Self:
        """Without levels, the scale is `max_points`, or the total if every criterion has points."""
        points = [criterion.points for criterion in self.criteria]
        total = 0 if None in points else round(sum(filter(None, points)), 3)
        if (max_points := self.max_points or total) and not self.levels:
            step = select_point_step(max_points, (c.points or 0 for c in self.concepts))
            levels = _build_point_levels(max_points, step)
            # The model is frozen, and this completes its construction.
            vars(self).update(max_points=max_points, levels=levels, continuous=True)
        return self

    @model_validator(mode="after")
    def _validate_labels_and_ids(self) -> Self:
        if len(self.levels) > MAX_LEVELS:
            raise RubricError(f"A scale can have at most {MAX_LEVELS} levels. Merge some.")
        _check_unique("label", map(normalize_label, self.labels))
        if self.continuous and len(self._level_numbers) < len(self.levels):
            raise RubricError("The levels of a continuous scale must all be numbers.")
        _check_unique("id", (concept.id for concept in self.concepts))
        for concept in self.concepts:
            label = concept.level if isinstance(concept, Criterion) else concept.label
            if label and self.has_point_scale and not self.find_label(label):
                raise RubricError(
                    f"{concept.id!r} names the level {label[:60]!r}, but marks are points from 0 "
                    f"to {self.levels[-1].label}. Give it `points` instead."
                )
            if label and self.levels:
                self.parse_label(label)
            if self.has_point_scale and (concept.points or 0) > (self.max_points or 0) + 0.001:
                raise RubricError(
                    f"The criterion {concept.id!r} has {concept.points:g} points, but max_points "
                    f"is {self.max_points:g}. Lower its points, or raise max_points."
                )
        return self

    @model_validator(mode="after")
    def _reject_nested_items(self) -> Self:
        for name, rubric in self.items.items():
            if rubric.items:
                raise RubricError(f"Item {name} has `items` of its own. List them all at the top.")
        return self

    def find_point_warnings(self) -> list[str]:
        """Describe the points, in any item, that do not add up or have no effect.

        Raises:
            RubricError: An item conflicts with what it inherits.
        """
        warnings = [] if self.items else list(self._iter_point_warnings())
        for name in self.items:
            try:
                warnings += [f"Item {name}: {w}" for w in self.for_item(name).find_point_warnings()]
            except RubricError as error:
                raise RubricError(f"Item {name}: {error}") from error
        return warnings

    def _iter_point_warnings(self) -> Iterator[str]:
        if not (self.has_point_scale and self.max_points):
            if any(concept.points for concept in self.concepts):
                yield (
                    "Its criteria's points have no effect beside `levels`. Remove one of the two."
                    if self.levels
                    else "Its points need a total. Add max_points, or give each criterion points."
                )
            return
        total = sum(self.concept_points[criterion.id] for criterion in self.criteria)
        summary = f"Its criteria total {total:g} points, and max_points is {self.max_points:g}."
        if total > self.max_points + _TOTAL_TOLERANCE:
            yield f"{summary} Marks are capped at {self.max_points:g}."
        elif self.criteria and total < self.max_points - _TOTAL_TOLERANCE:
            yield f"{summary} Ticks on criteria cannot earn the rest."
        if ids := [
            c.id for c in self.criteria if c.points is None and not self.concept_points[c.id]
        ]:
            yield f"No points are left for {format_list(ids)}. Give each criterion points."

    @cached_property
    def concept_points(self) -> dict[str, float]:
        """By id: each criterion's points, then each deduction. Empty without a point scale."""
        if not (self.has_point_scale and self.max_points):
            return {}
        stated = [c.points for c in self.criteria if c.points is not None]
        share = max(self.max_points - sum(stated), 0) / max(len(self.criteria) - len(stated), 1)
        return {c.id: share if c.points is None else c.points for c in self.criteria} | {
            m.id: m.points for m in self.misconceptions if m.points
        }

    def match_ticks(self, ticks: Mapping[str, float]) -> dict[str, float]:
        """Return the ticks by concept id, without those that name no concept.

        A tick names an id or a description, whatever its case and punctuation.
        """
        ids = {normalize_column_name(c.description): c.id for c in self.concepts}
        ids |= {normalize_column_name(c.id): c.id for c in self.concepts}
        ids |= {concept.id: concept.id for concept in self.concepts}
        return {
            concept_id: tick
            for name, tick in ticks.items()
            if (concept_id := ids.get(name) or ids.get(normalize_column_name(name)))
        }

    def compute_label(self, ticks: Mapping[str, float]) -> str:
        """Return the mark that ticks earn. A tick of 0.5 is half credit, and an absent one is 0.

        Raises:
            RubricError: There is no point scale, or a tick is not from 0 to 1.
        """
        if not (self.has_point_scale and self.max_points):
            raise RubricError("Ticks give a mark only on a point scale. Add max_points.")
        total = 0.0
        for concept_id, tick in self.match_ticks(ticks).items():
            if not 0 <= tick <= 1:
                raise RubricError(f"The tick on {concept_id!r} is {tick}: expected 0 to 1.")
            total += tick * self.concept_points.get(concept_id, 0)
        return format_points(min(max(total, 0), self.max_points))

    def with_key_points(self) -> "Rubric":
        """If there are no criteria, return a copy with the references' key points as criteria."""
        if self.criteria:
            return self
        return self.with_changes(
            criteria=[
                Criterion(id=f"key_point_{number}", description=text, examples=alternatives)
                for number, (text, alternatives) in enumerate(
                    extract_key_points(self.question, self.references), 1
                )
            ]
        )

    def without_comments(self) -> "Rubric":
        """Return the part that training depends on. An item that has only comments is dropped."""
        items = {name: rubric.without_comments() for name, rubric in self.items.items()}
        return self.with_changes(
            comments=(),
            items={name: rubric for name, rubric in items.items() if rubric != Rubric()},
        )

    @property
    def concepts(self) -> tuple[Criterion | Misconception, ...]:
        return (*self.criteria, *self.misconceptions)

    def with_changes(self, **fields: Any) -> "Rubric":
        """Return a validated copy with `fields` replaced.

        A point scale follows a new `max_points`, and None derives that from the criteria again.
        New `levels` replace it, and the highest is then worth `max_points`.

        Raises:
            RubricError: The result is invalid.
        """
        if self.has_point_scale and tuple(fields.get("levels", self.levels) or ()) != self.levels:
            fields = {"continuous": False} | fields
        elif self.has_point_scale and fields.get("max_points", self.max_points) != self.max_points:
            fields = fields | {"levels": (), "continuous": False}
        return Rubric._build({name: getattr(self, name) for name in Rubric.model_fields} | fields)

    def with_sorted_levels(self) -> Self:
        """Return a copy whose numeric or known levels run lowest first, in each item too.

        For a rubric that a user supplies. A stored model's outputs depend on its stored order.
        """
        keys = [normalize_label(strip_label_decoration(level.label)) for level in self.levels]
        levels = tuple(self.levels[index] for index in compute_level_order(keys))
        if levels != self.levels:
            labels = format_list(level.label for level in levels)
            logger.info(f"Ordered the levels from lowest to highest: {labels}.")
        items = {name: rubric.with_sorted_levels() for name, rubric in self.items.items()}
        fields = {name: getattr(self, name) for name in Rubric.model_fields}
        return self.model_validate(fields | {"levels": levels, "items": items})

    def with_defaults_from(self, other: "Rubric") -> "Rubric":
        """Return a copy that takes any missing levels, question and references from `other`."""
        empty_fields = [name for name in ("question", "references") if not getattr(self, name)]
        empty_fields += () if self.levels else _SCALE_FIELDS
        return self.with_changes(**{name: getattr(other, name) for name in empty_fields})

    def for_item(self, item: str) -> "Rubric":
        """Return the rubric of `item`, with its empty fields inherited from this rubric.

        The scale is inherited whole, by an item that has neither levels nor points of its own.
        """
        item_rubric = self.items.get(item, Rubric())
        overrides = {
            name: value for name in Rubric.model_fields if (value := getattr(item_rubric, name))
        }
        if item_rubric.levels:
            overrides["max_points"] = item_rubric.max_points
            # An item's numbered levels stay continuous under `continuous: true` at the top.
            overrides["continuous"] = item_rubric.continuous or (
                self.continuous and not self.has_point_scale
            )
        return self.with_changes(
            **overrides | {"items": {}, "comments": item_rubric.comments + self.comments}
        )


def _build_point_levels(max_points: float, step: float) -> tuple[Level, ...]:
    return tuple(Level(label=label) for label in build_point_labels(max_points, step))


def _check_unique(kind: str, names: Iterable[str]) -> None:
    seen_names: set[str] = set()
    for name in names:
        if name in seen_names:
            raise RubricError(f"The rubric uses the {kind} {name!r} twice. Rename one.")
        seen_names.add(name)
