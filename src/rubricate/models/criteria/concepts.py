"""The concepts to detect for a rubric, and the text variants of each."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentence_texts
from rubricate.platform.text.words import split_words

MAX_REFERENCES = 20
MAX_REFERENCE_SENTENCES = 24
MIN_PREFIX_WORDS = 2

_PARENTHETICAL = re.compile(r"\s+\([^()]*\)")
_SLASH_ALTERNATIVES = re.compile(r"\b([a-z]{4,})/([a-z]{4,})\b")


class RubricConcept(NamedTuple):
    """A criterion, a misconception, or one sentence of a reference answer."""

    id: str
    kind: Literal["criterion", "misconception", "reference"]
    variants: tuple[str, ...]
    """Texts that state the concept, starting with its description."""
    reference_index: int = 0
    """The index in `Rubric.references`, if `kind` is "reference"."""


def extract_concepts(rubric: Rubric) -> list[RubricConcept]:
    """Return the criteria, the misconceptions and, if there are no criteria, reference sentences.

    This order defines the concept axis of every array in this package.
    """
    prefix_length = _count_common_prefix_words(
        [criterion.description for criterion in rubric.criteria]
    )
    concepts = [
        RubricConcept(
            criterion.id,
            "criterion",
            (*_generate_variants(criterion.description, prefix_length), *criterion.examples),
        )
        for criterion in rubric.criteria
    ]
    concepts += [
        RubricConcept(
            misconception.id, "misconception", (misconception.description, *misconception.examples)
        )
        for misconception in rubric.misconceptions
    ]
    if not rubric.criteria:
        for index, reference in enumerate(rubric.references[:MAX_REFERENCES]):
            sentences = split_sentence_texts(reference)[:MAX_REFERENCE_SENTENCES]
            concepts += [
                RubricConcept(f"{index + 1}.{number}", "reference", (sentence,), index)
                for number, sentence in enumerate(sentences, 1)
            ]
    # Scoring needs at least one variant per concept and one word per variant.
    return [
        concept._replace(variants=tuple(filter(split_words, concept.variants)) or ("0",))
        for concept in concepts
    ]


def _count_common_prefix_words(descriptions: Sequence[str]) -> int:
    """Return the length of a boilerplate prefix such as "The student explains", or 0."""
    word_lists = [description.lower().split() for description in descriptions]
    columns = zip(*word_lists, strict=False)
    length = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    if len(word_lists) > 2 and MIN_PREFIX_WORDS <= length < min(map(len, word_lists)) - 1:
        return length
    return 0


def _generate_variants(description: str, prefix_length: int) -> list[str]:
    """Return the description, then versions without parentheticals and without the prefix.

    Alternatives such as "size/type" give one version each.
    """
    stripped = _PARENTHETICAL.sub("", description)
    alternatives = [_SLASH_ALTERNATIVES.sub(group, stripped) for group in (r"\1", r"\2")]
    unprefixed = [text.split(None, prefix_length)[-1] for text in alternatives]
    return list(dict.fromkeys([description, *alternatives, *unprefixed]))
