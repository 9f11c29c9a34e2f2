"""How much marking is left."""

from dataclasses import dataclass

from rubricate.platform.errors import format_count


@dataclass(frozen=True)
class MarkingEstimate:
    unmarked_count: int
    """The answers that have no mark and are not blank."""
    flagged_count: int
    """Those of them that are flagged now."""
    needed_count: int
    """The marks, given with refits in between, after which no other grade should be flagged."""

    def __str__(self) -> str:
        if not self.unmarked_count:
            return "Every answer has a mark."
        unmarked = format_count(self.unmarked_count, "unmarked answer")
        if not self.flagged_count:
            return f"No grade is flagged among the {unmarked}. A spot check is still wise."
        return (
            f"Flagged: {self.flagged_count:,} of {unmarked}. Expect to give about "
            f"{format_count(self.needed_count, 'more mark')} before the rest need no review."
        )
