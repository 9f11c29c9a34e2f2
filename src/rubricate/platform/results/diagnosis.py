"""What is right, wrong and missing in one answer. Offsets are character indices into it."""

from dataclasses import dataclass
from typing import Literal

type ErrorKind = Literal["arithmetic", "quantity", "contradiction", "conclusion", "misconception"]
type AnswerKind = Literal["blank", "stuck", "off_topic", "copied", "keywords", "attempt"]


@dataclass(frozen=True, kw_only=True)
class Observation:
    """One thing that is right, wrong or missing. It reveals the answer, so it is for teachers."""

    key: str
    """Equal in answers with the same gap or error: an id, a key point's text or an error kind."""
    concept_id: str = ""
    """The id of its criterion, key point or misconception, if it has one."""
    description: str
    """The rubric's statement of the concept, or the correct calculation or quantity."""
    quote: str = ""
    """The evidence, `text[start:end]`. It is empty for something missing."""
    start: int = 0
    end: int = 0
    error: ErrorKind | None = None
    established: bool = True
    """If false, the evidence is weak, and a message may ask about it but not assert it."""


@dataclass(frozen=True)
class Diagnosis:
    """Each tuple is ordered by importance."""

    right: tuple[Observation, ...] = ()
    wrong: tuple[Observation, ...] = ()
    missing: tuple[Observation, ...] = ()
    answer_kind: AnswerKind = "attempt"

    @property
    def wrong_keys(self) -> tuple[str, ...]:
        """The keys of `wrong`, or the answer's kind if it is not an attempt."""
        if self.answer_kind != "attempt":
            return (self.answer_kind,)
        return tuple(sorted({observation.key for observation in self.wrong}))

    @property
    def missing_keys(self) -> tuple[str, ...]:
        return tuple(sorted({observation.key for observation in self.missing}))
