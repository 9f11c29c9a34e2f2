"""Masking personal data in the text that a prompt or a saved example holds."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rubricate.platform.answers import Answer
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.redaction import redact_text
from rubricate.platform.text.student_names import NameMatcher, fold_word

_WORD = re.compile(r"\w+")

type TextMasker = Callable[[str], str]


def build_text_masker(answers: Sequence[Answer], rubrics: Iterable[Rubric]) -> TextMasker:
    """Return a function that masks the names and ids of all `answers`, and contact details.

    A word of the rubrics is subject matter, even if a student is also named Newton.
    """
    rubric_words = {
        fold_word(word)
        for rubric in rubrics
        for text in (rubric.question, *rubric.references, *(c.description for c in rubric.concepts))
        for word in _WORD.findall(text)
    }

    def remove_rubric_words(cell: str) -> str:
        return _WORD.sub(
            lambda match: "" if fold_word(match[0]) in rubric_words else match[0], cell
        )

    names = {cell for answer in answers for cell in answer.identifiers}
    ids = {answer.id for answer in answers if not answer.is_numbered}
    name_matcher = NameMatcher(map(remove_rubric_words, names), map(remove_rubric_words, ids))
    return partial(redact_text, name_matcher=name_matcher)
