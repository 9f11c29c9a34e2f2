"""The marked answers that a prompt shows, and the search for those nearest to an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rubricate.platform.text.stemming import extract_content_stems

EXAMPLE_COUNT = 5
MAX_EXAMPLE_CHARACTERS = 6000


@dataclass(frozen=True)
class MarkedExample:
    text: str
    """With personal data masked."""
    label: str

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(extract_content_stems(self.text))


def select_nearest_examples(text: str, candidates: Sequence[MarkedExample]) -> list[MarkedExample]:
    """Return up to `EXAMPLE_COUNT` distinct examples within the length budget, nearest last.

    The similarity is lexical, so that a prompt and its cache key are the same on every device.
    """
    stems = frozenset(extract_content_stems(text))

    def compute_sort_key(example: MarkedExample) -> tuple[float, str, str]:
        similarity = len(stems & example.stems) / math.sqrt(len(example.stems) or 1)
        return -similarity, example.text, example.label

    selected: list[MarkedExample] = []
    remaining_characters = MAX_EXAMPLE_CHARACTERS
    for example in sorted(set(candidates), key=compute_sort_key):
        if len(example.text) <= remaining_characters:
            selected.append(example)
            remaining_characters -= len(example.text)
        if len(selected) == EXAMPLE_COUNT:
            break
    return selected[::-1]
