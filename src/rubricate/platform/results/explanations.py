"""Explanation results. Offsets are character indices into the original answer text."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from rubricate.platform.html_rendering import render_html
from rubricate.platform.results.grades import Grade

EXPECTED_LEVEL = "expected level"
EXPECTED_POINTS = "expected points"

type ExplanationSection = Literal[
    "card", "highlighted", "accounts", "outline", "shap", "deletion", "precedents"
]


@dataclass(frozen=True)
class Phrase:
    text: str
    start: int
    end: int
    weight: float
    """The signed contribution to the explained value."""
    members: Mapping[str, float]
    """Each member's contribution to `weight`."""


@dataclass(frozen=True)
class Passage:
    """A sentence or a paragraph of an essay, with the sum of its words' weights."""

    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class FeatureContribution:
    """A contribution that belongs to a feature, and not to a phrase in the text."""

    name: str
    kind: Literal["present", "absent", "measure", "rest"]
    weight: float
    members: Mapping[str, float]
    value: float | None = None

    @property
    def description(self) -> str:
        if self.kind == "measure":
            return f"{self.name}: {self.value:g}"
        return {"present": "has ", "absent": "lacks "}.get(self.kind, "") + self.name


@dataclass(frozen=True)
class MinimalDeletion:
    """The smallest set of words found whose deletion changes the label, verified by regrading."""

    spans: tuple[tuple[int, int], ...]
    words: tuple[str, ...]
    remaining: str
    label: str


@dataclass(frozen=True)
class LabeledNeighbor:
    """A labeled answer that is similar to the explained answer."""

    id: str
    text: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Explanation:
    """`baseline`, `phrases` and `features` sum to `value`, up to `completeness_error`."""

    text: str
    grade: Grade
    target: str
    """The explained quantity: the expected points or level, or a contrast: "1B rather than 1A"."""
    value: float
    baseline: float
    phrases: tuple[Phrase, ...]
    """Non-overlapping, in descending order of absolute weight."""
    features: tuple[FeatureContribution, ...]
    """Absent n-grams, numeric features such as length, and the remainder."""
    shap: tuple[FeatureContribution, ...]
    """The tree members' largest SHAP values, already included in `phrases` and `features`."""
    members: Mapping[str, float]
    """Each member's contribution to `value - baseline`."""
    words: tuple[tuple[int, int, float], ...]
    """Every word's start, end and weight."""
    method: str
    completeness_error: float
    """The unattributed remainder, as a fraction of the distance from `baseline` to `value`."""
    reliable: bool
    deletion: MinimalDeletion | None = None
    precedents: tuple[LabeledNeighbor, ...] = ()
    paragraphs: tuple[Passage, ...] = ()
    """In text order. Only essays have `paragraphs`, `sentences` and `scales`."""
    sentences: tuple[Passage, ...] = ()
    scales: Mapping[str, float] = field(default_factory=dict)
    """The essay member's contribution, by segment scale."""
    unrelated: Passage | None = None
    """An off-topic passage that lowered the essay's grade."""
    missing: tuple[str, ...] = ()
    """The descriptions of the criteria or key points that the answer lacks, main one first."""

    @property
    def id(self) -> str:
        return self.grade.id

    @property
    def label(self) -> str:
        return self.grade.label

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return fields.pop("grade") | fields

    def split_at_phrases(self) -> list[tuple[str, Phrase | None]]:
        """Split the whole text into consecutive segments, each with its phrase or None."""
        segments: list[tuple[str, Phrase | None]] = []
        offset = 0
        for phrase in sorted(self.phrases, key=lambda phrase: phrase.start):
            segments += [(self.text[offset : phrase.start], None), (phrase.text, phrase)]
            offset = phrase.end
        return [*segments, (self.text[offset:], None)]

    def get_sentences(self, paragraph: Passage) -> list[Passage]:
        return [
            sentence
            for sentence in self.sentences
            if paragraph.start <= sentence.start < paragraph.end
        ]

    def to_html(self, part: ExplanationSection = "card") -> str:
        """Render one section as an embeddable HTML fragment that includes its styles."""
        return render_html("explanation_part.html", part=part, result=self)

    _repr_html_ = to_html


@dataclass(frozen=True)
class PhraseCluster:
    """A cluster of similar phrases that support one label."""

    item: str
    label: str
    phrase: str
    wordings: tuple[str, ...]
    count: int
    """The number of answers with this label in which one of `wordings` was decisive."""
    weight: float
    """The mean increase in the label's probability."""
    examples: tuple[str, ...]
    example_ids: tuple[str, ...]


@dataclass(frozen=True)
class FeatureImportance:
    name: str
    weight: float
    """The mean absolute SHAP value in levels, scaled by the tree members' ensemble weights."""


@dataclass(frozen=True)
class Overview:
    """A global explanation of a grader, aggregated over a set of answers."""

    answers: int
    themes: tuple[PhraseCluster, ...]
    importances: tuple[FeatureImportance, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_html(self) -> str:
        return render_html("explanation_part.html", part="overview", result=self)

    _repr_html_ = to_html


@dataclass(frozen=True)
class FaithfulnessMetrics:
    """The faithfulness of a method. Drops are in levels, averaged over 5, 10 and 20% of words."""

    method: str
    comprehensiveness: float
    """The drop in expected level when the top words are deleted. Higher is better."""
    sufficiency: float
    """The drop when only the top words are kept. Lower is better."""
    leave_one_out_agreement: float | None
    stability: float | None
    completeness_error: float | None
    seconds: float
    """Per answer, including grading."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    to_row = to_dict
