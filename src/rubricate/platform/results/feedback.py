"""Criterion matches and feedback. Offsets are character indices into the answer."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from rubricate.platform.results.diagnosis import Diagnosis
from rubricate.platform.results.grades import CriterionPoints

Tone = Literal["warm", "neutral", "direct"]
ReadingLevel = Literal["standard", "simple"]
Purpose = Literal["practice", "exam"]
GapKind = Literal["criterion", "misconception", "error", "unforeseen"]
PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
TONES: tuple[Tone, ...] = get_args(Tone)
READING_LEVELS: tuple[ReadingLevel, ...] = get_args(ReadingLevel)


@dataclass(frozen=True)
class Finding:
    """Whether an answer states one criterion or misconception."""

    id: str
    kind: Literal["criterion", "misconception"]
    met: bool
    quote: str
    """The matching span, `text[start:end]`. Empty unless `met` is true."""
    start: int
    end: int
    probability: float
    denied: bool = False
    """Whether the answer contradicts it."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class TraitFeedback:
    """A comment on one trait of an essay."""

    name: str
    score: float
    comment: str


@dataclass(frozen=True)
class Feedback:
    """Only `message`, `notice` and the traits' comments are for the student."""

    id: str
    label: str
    message: str
    criteria: tuple[Finding, ...]
    misconceptions: tuple[Finding, ...]
    review: bool
    review_reason: str
    item: str = ""
    text: str = ""
    """The answer."""
    strength: str = ""
    """The student's words that the message praises."""
    next_step: str = ""
    """The id of the criterion or misconception that the message's hint is about."""
    improvement: str = ""
    """The change from the previous version. The message ends with it."""
    reworded: bool = False
    """Whether a language model's rewrite passed validation and replaced the template draft."""
    traits: tuple[TraitFeedback, ...] = ()
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    purpose: Purpose = "practice"
    notice: str = ""
    """The warning to show with the message, unless a teacher has approved it."""
    points: float | None = None
    max_points: float | None = None
    breakdown: tuple[CriterionPoints, ...] = ()
    """On a point scale, the parts of `points`."""
    comments: tuple[str, ...] = ()
    """The comment bank's comments for this diagnosis. They are not part of the message."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_row(self) -> dict[str, Any]:
        """Flatten to one table row."""
        field_names = ["id", "item", "label", "message", "review", "review_reason", "text"]
        row = {name: getattr(self, name) for name in field_names if name != "item" or self.item}
        if self.points is not None:
            row |= {"points": self.points, "max_points": self.max_points}
        # `rubricate comments` reads these two, and what a teacher writes under `comment`.
        row["wrong"] = "\n".join(self.diagnosis.wrong_keys)
        row["missing"] = "\n".join(self.diagnosis.missing_keys)
        row |= {"notice": self.notice, "offered_comments": "\n".join(self.comments), "comment": ""}
        for finding in (*self.criteria, *self.misconceptions):
            row[f"{finding.id}_met"] = finding.met
            row[f"{finding.id}_quote"] = finding.quote
        for trait in self.traits:
            row[f"trait_{trait.name}"] = trait.score
            row[f"{trait.name}_comment"] = trait.comment
        return row


@dataclass(frozen=True)
class ConceptGap:
    """A criterion that answers lack, or a misconception or another error that they state."""

    item: str
    id: str
    kind: GapKind
    """An "error" conflicts with the rubric. An "unforeseen" claim recurs only in weak answers."""
    description: str
    hint: str
    count: int
    share: float
    """`count` as a fraction of the item's non-blank answers."""
    answer_ids: tuple[str, ...]
    examples: tuple[str, ...] = ()
    """Quotations from the answers."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_row(self) -> dict[str, Any]:
        return self.to_dict() | {
            "share": round(self.share, 3),
            "answer_ids": ", ".join(self.answer_ids),
            "examples": " | ".join(self.examples),
        }


@dataclass(frozen=True)
class ItemSummary:
    """What a class got wrong or left out on one item."""

    item: str
    question: str
    answer_count: int
    flagged_count: int
    label_counts: Mapping[str, int]
    """In scale order."""
    gaps: tuple[ConceptGap, ...]
    """Most frequent first."""
