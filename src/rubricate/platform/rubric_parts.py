"""The entries of a rubric, and the validation that they share."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from rubricate.platform.labels import parse_points_text
from rubricate.platform.point_scales import MAX_POINTS, MIN_MAX_POINTS

# A bar separates examples, unless it is escaped or inside parentheses, as in P(A|B).
_EXAMPLE_PATTERN = re.compile(r"(?:\\\||\([^()\n]*\)|[^|\n])+")


def _wrap_single_string(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _coerce_subgrades(value: Any) -> Any:
    return dict.fromkeys(map(str, value), "") if isinstance(value, list | tuple) else value


def _parse_points(value: Any) -> Any:
    points = parse_points_text(value) if isinstance(value, str) else None
    return value if points is None else float(points)


def _reject_deduction(points: float) -> float:
    if points < 0:
        raise ValueError("should be 0 or more; list a deduction under `misconceptions`")
    return points


NonEmptyString = Annotated[str, Field(min_length=1)]
_Points = Annotated[
    float, Field(ge=-MAX_POINTS, le=MAX_POINTS, allow_inf_nan=False), BeforeValidator(_parse_points)
]
MaxPoints = Annotated[
    float,
    Field(ge=MIN_MAX_POINTS, le=MAX_POINTS, allow_inf_nan=False),
    BeforeValidator(_parse_points),
    # The top level's label has three decimals, and must equal the maximum.
    AfterValidator(lambda points: round(points, 3)),
]
StringTuple = Annotated[tuple[str, ...], BeforeValidator(_wrap_single_string)]


class RubricModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_input(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                str(key).lower(): entry for key, entry in value.items() if entry not in (None, "")
            }
        is_bare_label = "label" in cls.model_fields and isinstance(value, str | int | float)
        return {"label": value} if is_bare_label else value


class Level(RubricModel):
    label: NonEmptyString
    description: str = ""
    subgrades: Annotated[dict[NonEmptyString, str], BeforeValidator(_coerce_subgrades)] = {}
    """Each subgrade's name and description."""


class Criterion(RubricModel):
    """A concept that an answer should state."""

    id: NonEmptyString
    description: NonEmptyString
    examples: StringTuple = ()
    hint: str = ""
    level: str | None = None
    """The lowest level that requires it. On a point scale, `points` decide instead."""
    points: Annotated[_Points, AfterValidator(_reject_deduction)] | None = None
    """What it earns. Criteria without points share what is left of `max_points`."""


class Misconception(RubricModel):
    """An incorrect claim that an answer may state."""

    id: NonEmptyString
    description: NonEmptyString
    examples: StringTuple = ()
    hint: str = ""
    label: str | None = None
    """The typical label of an answer that states it."""
    points: Annotated[_Points, AfterValidator(lambda points: 0 - abs(points))] | None = None
    """What it deducts, as a negative number. The sign may be left out."""


class Comment(RubricModel):
    """A teacher's comment, which feedback offers for answers with these errors and gaps."""

    text: NonEmptyString
    wrong: StringTuple = ()
    missing: StringTuple = ()
    label: str | None = None
    """With neither `wrong` nor `missing`: the label of the answers that it is for."""


def split_examples(cell: str) -> list[str]:
    """Parse the examples in one cell, which bars or line breaks separate."""
    examples = (example.strip().replace("\\|", "|") for example in _EXAMPLE_PATTERN.findall(cell))
    return list(filter(None, examples))


def join_examples(examples: Iterable[str]) -> str:
    return " | ".join(" ".join(example.split()).replace("|", "\\|") for example in examples)


def format_validation_error(error: ValidationError) -> str:
    """Describe the first problems, each with its path in the rubric."""
    return "; ".join(map(_format_problem, error.errors()[:3]))


def _format_problem(problem: Any) -> str:
    path_parts = [f"entry {part + 1}" if isinstance(part, int) else part for part in problem["loc"]]
    reason = {
        "extra_forbidden": "unknown key; check its spelling and indentation",
        "missing": "missing; add it",
        "model_type": "should be a set of `key: value` lines",
        "tuple_type": "should be a list, with a dash before each entry",
        "float_parsing": "should be a number, such as 2.5",
    }.get(problem["type"], problem["msg"].lower().removeprefix("value error, "))
    return f"{', '.join(path_parts) or 'The file'}: {reason}"
