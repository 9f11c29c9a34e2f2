"""Formatting rubric text to fit grammatically into a template. English only."""

import re

from rubricate.platform.point_scales import format_points
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric, parse_label_number
from rubricate.platform.text.words import FUNCTION_WORDS

_POINTS_PREFIX = re.compile(r"^\d+\s*(points?|marks?)\s*[:.–-]\s*", re.I)
_SUBJECT_PREFIX = re.compile(
    r"^(?:(?:the|this)\s+)?(?:student(?:'s)?\s+)?(?:response|answer|student)\s+", re.I
)
_VERBS = """
    addresses applies assumes attempts believes calculates cites claims compares concludes confuses
    connects considers contains counts decides defines demonstrates describes discusses does draws
    explains fails focuses gives has identifies ignores includes is lacks links lists looks makes
    mentions misses mixes names notes offers omits presents provides reaches recognises recognizes
    refers relates relies repeats restates says shows states suggests supports takes thinks treats
    uses
"""
_LEADING_VERB = re.compile(
    rf"(\w+ly\s+)?({'|'.join(_VERBS.split())})\s+(?!(?:are|were|have|of|and)\b)", re.I
)
_FINITE_VERB = re.compile(
    r"\b(is|are|was|were|has|have|do|does|did|can|cannot|will|must|\w+n't|grew|shows|means|makes?"
    r"|causes?|depends?|comes?|gets?|needs?|falls?|\w{3,}ed)\b\s+\w",
    re.I,
)


def format_mark(rubric: Rubric, grade: Grade, in_points: bool = False) -> str:
    """Return a name such as "level 2 of 3". It omits the subgrade, which students do not know."""
    if grade.points is not None and (in_points or rubric.has_point_scale):
        return f"{format_points(grade.points)} out of {format_points(rubric.top_points or 0)}"
    name = rubric.levels[rubric.parse_label(grade.label).level].label
    top_name = rubric.levels[-1].label
    if parse_label_number(name) is None or parse_label_number(top_name) is None:
        return f"the {name.replace('_', ' ')} level"
    if not all(level.label.isdecimal() for level in rubric.levels):
        return f"{name} out of {top_name}"
    return f"level {name} of {top_name}"


def clean_description(description: str) -> str:
    """Collapse whitespace, and strip a prefix such as "2 points:" and trailing punctuation."""
    return _POINTS_PREFIX.sub("", " ".join(description.split())).rstrip(".;: ")


def extract_predicate(description: str) -> str | None:
    """Return a verb phrase that can follow "it", such as "looks only at height", or None."""
    predicate = _SUBJECT_PREFIX.sub("", clean_description(description))
    return predicate[0].lower() + predicate[1:] if _LEADING_VERB.match(predicate) else None


def is_statement(description: str) -> bool:
    """Return whether `description` has a finite verb, and so can follow "that"."""
    return bool(_FINITE_VERB.search(description))


def lowercase_first_letter(text: str, question: str) -> str:
    """Lowercase the first letter, unless the first word is "I", an acronym or a proper noun.

    A proper noun is a word that `question` capitalizes in the middle of a sentence.
    """
    first_word = re.match(r"\w*", text)[0]  # type: ignore[index]
    is_name = first_word == "I" or first_word[1:] != first_word[1:].lower()
    if first_word.lower() not in FUNCTION_WORDS:
        is_name = is_name or bool(re.search(rf"[a-z,] {re.escape(first_word)}\b", question))
    return text if is_name else text[:1].lower() + text[1:]


def terminate_sentence(sentence: str) -> str:
    """Collapse whitespace, and add a period if there is no final punctuation."""
    return " ".join(sentence.split()) + ("" if sentence[-1] in '.?!"”' else ".")


def add_quotation_marks(text: str) -> str:
    return f"“{text}”"
