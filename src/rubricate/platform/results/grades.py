"""A grade, with its member predictions and trait scores."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from rubricate.platform.point_scales import compute_level_points, format_points

MAX_PART_CHARACTERS = 60
_FIRST_COLUMNS = (
    *("id", "item", "label", "level", "subgrade"),
    *("expected_level", "confidence", "review", "review_reason"),
)

ConflictKind = Literal["contradiction", "arithmetic", "quantity", "reversal"]
ConflictEffect = Literal["capped", "flagged", "none"]
VerdictStatus = Literal["stated", "partial", "contradicted", "absent"]


@dataclass(frozen=True)
class MemberPrediction:
    """The prediction of one ensemble member alone."""

    label: str
    expected_level: float


@dataclass(frozen=True)
class TraitScore:
    """An essay's score on one trait, such as organisation."""

    score: float
    """Unrounded, on the scale of the trait's training labels."""
    standing: float
    """The z-score relative to the training essays."""


@dataclass(frozen=True)
class Conflict:
    """A statement in the answer that verification found to be false, or possibly false."""

    kind: ConflictKind
    quote: str
    """The statement, which is `text[start:end]`."""
    start: int
    end: int
    conflicts_with: str
    """The rubric's claim, or the correct calculation or quantity."""
    criterion: str
    """The id of the criterion that it conflicts with, or an empty string."""
    probability: float
    effect: ConflictEffect
    """Whether it lowered the level, only flagged the grade, or was below the level it limits."""
    contribution: float
    """Its change to the expected level, which is 0 unless it capped the level."""

    @property
    def description(self) -> str:
        verb = "conflicts" if self.effect != "flagged" else "may conflict"
        return f"“{self.quote}” {verb} with: {self.conflicts_with}"


@dataclass(frozen=True)
class Verdict:
    """A language model's decision on one criterion, key point or misconception."""

    id: str
    description: str
    status: VerdictStatus
    quote: str = ""
    """The evidence, which is `text[start:end]`. Empty only if `status` is "absent"."""
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class CriterionPoints:
    """One part of a grade's points."""

    id: str
    """A criterion's or a misconception's id. Empty for points that belong to neither."""
    description: str
    points: float
    max_points: float
    """Negative for a deduction."""

    def __str__(self) -> str:
        name = " ".join(self.description.split())
        if len(name) > MAX_PART_CHARACTERS:
            name = name[: MAX_PART_CHARACTERS - 1].rstrip() + "…"
        maximum = "" if self.max_points < 0 else f" of {format_points(self.max_points)}"
        return f"{name} ({format_points(self.points)}{maximum})"


@dataclass(frozen=True)
class Grade:
    id: str
    item: str
    label: str
    level: str
    subgrade: str | None
    expected_level: float
    """The ensemble's continuous prediction: 0 is the lowest level, and each level adds 1."""
    confidence: float
    """The probability of this label."""
    review: bool
    review_reason: str
    votes: Mapping[str, MemberPrediction]
    """By member name."""
    probabilities: Mapping[str, float]
    """By level label."""
    traits: Mapping[str, TraitScore] = field(default_factory=dict)
    conflicts: tuple[Conflict, ...] = ()
    points: float | None = None
    """The label's points. This and the next four are None on a scale of words."""
    max_points: float | None = None
    expected_points: float | None = None
    interval: tuple[float, float] | None = None
    """The points between which a rater's mark falls with a probability of at least 80%."""
    expected_error: float | None = None
    """The expected distance, in points, from a rater's mark."""
    breakdown: tuple[CriterionPoints, ...] = ()
    """Parts that sum to `points`: at least one on a point scale, and none on any other."""
    verdicts: tuple[Verdict, ...] = ()
    """From a language model with a substantial weight, for the concepts whose evidence is valid."""
    source_columns: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The answer's `source_columns`, which `write_gradebook` needs."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | self._build_level_points_column()

    def to_row(self) -> dict[str, Any]:
        """Flatten to one table row. A point scale has too many levels for a column each."""
        row = {name: getattr(self, name) for name in _FIRST_COLUMNS} | self._build_points_columns()
        row |= {f"trait_{name}": round(trait.score, 2) for name, trait in self.traits.items()}
        for member, prediction in self.votes.items():
            row[f"{member}_vote"] = prediction.label
            if not self.breakdown:
                row[f"{member}_expected_level"] = prediction.expected_level
        if not self.breakdown:
            row |= {f"p_{level}": probability for level, probability in self.probabilities.items()}
        row["conflicts"] = " | ".join(conflict.description for conflict in self.conflicts)
        row |= self.source_columns
        if self.breakdown:
            del row["expected_level"]
        if not self.item:
            del row["item"]
        return {
            key: round(value, 6) if isinstance(value, float) else value
            for key, value in row.items()
        }

    def _build_points_columns(self) -> dict[str, Any]:
        low, high = self.interval or (None, None)
        columns: dict[str, Any] = {
            "points": self.points,
            "max_points": self.max_points,
            "expected_points": self.expected_points,
            "interval_low": low,
            "interval_high": high,
            "expected_error": self.expected_error,
        }
        if self.breakdown:
            total = f"{format_points(self.points or 0)} of {format_points(self.max_points or 0)}"
            columns["breakdown"] = f"{total} = {'; '.join(map(str, self.breakdown))}"
        columns |= self._build_level_points_column()
        return {name: value for name, value in columns.items() if value is not None}

    def _build_level_points_column(self) -> dict[str, str]:
        """If a level is not worth its number, a corrected label's points need the whole scale."""
        labels = tuple(self.probabilities)
        if self.max_points is None or self.breakdown:
            return {}
        level_points = compute_level_points(labels, self.max_points)
        if level_points == compute_level_points(labels, None):
            return {}
        pairs = zip(labels, level_points, strict=True)
        return {"level_points": " | ".join(f"{k}={format_points(v)}" for k, v in pairs)}
