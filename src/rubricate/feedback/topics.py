"""Naming the topic of a missing point without revealing what the point says about it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rubricate.feedback.grammar import (
    NounPhrase,
    extract_terms,
    find_noun_phrases,
    strip_adjectives,
)
from rubricate.feedback.phrasing import clean_description, extract_predicate, lowercase_first_letter
from rubricate.platform.rubric import Criterion, Rubric

# Of the terms that a point adds to the question.
MAX_REVEALED_FRACTION = 1 / 3
MIN_TERMS_OF_LONG_POINT = 7
MAX_HEADING_TERMS = 6
MAX_CONCLUSION_TERMS = 2
MAX_PHRASE_WORDS = 4

type Aspect = Literal["value", "comparison", "reason"]

_CHOICE_QUESTION = re.compile(r"\b(which|who|whose|choose|recommend)\b|\bor\b[^.?]*\?", re.I)
_NAMING_QUESTION = re.compile(r"\b(which|who|what|where|name|list|state|identify)\b", re.I)
# Any new noun may be one of the things to name.
_LISTING_QUESTION = re.compile(r"\b(name|list|enumerate)\b", re.I)
_JUSTIFICATION_REQUEST = re.compile(
    r"\b(explain|justify|justification|reasons?|why|how do you know|show (your|how))\b", re.I
)
_ASPECT_PATTERNS: dict[Aspect, re.Pattern[str]] = {
    "comparison": re.compile(r"\b(than(?! one| \d)|whereas|compared)\b", re.I),
    "reason": re.compile(r"\b(because|since|due to|therefore)\b", re.I),
}
_VAGUE_TERMS = extract_terms(
    "thing way case fact answer student following example one term order type kind side part point"
)


class Topic(NamedTuple):
    text: str
    is_lacking: bool
    """Whether the answer lacks some of the words that the criterion uses for it."""
    is_heading: bool = False


class _SafePhrase(NamedTuple):
    text: str
    terms: set[str]
    full_terms: set[str]
    """Including those of the adjectives that `text` leaves out."""


def is_conclusion(criterion: Criterion, rubric: Rubric) -> bool:
    """Return whether it could be guessed: it adds little to a question that asks for reasons."""
    new_terms = extract_terms(criterion.description) - extract_terms(rubric.question)
    return (
        len(rubric.criteria) > 1
        and len(new_terms) <= MAX_CONCLUSION_TERMS
        and bool(_JUSTIFICATION_REQUEST.search(rubric.question))
    )


def find_topic(description: str, rubric: Rubric, answer_text: str) -> Topic | None:
    """Return the criterion's heading, or its noun phrases, preferring those the answer lacks."""
    if heading := _find_shared_heading(description, rubric):
        heading = re.sub(r"(?i)^(the|an?) ", "", heading)
        return Topic(
            f"the {lowercase_first_letter(heading, rubric.question)}",
            is_lacking=True,
            is_heading=True,
        )
    answer_terms = extract_terms(answer_text)
    known_terms = answer_terms | extract_terms(rubric.question)
    phrases = list(_iter_safe_phrases(description, rubric, known_terms))
    lacking = [phrase for phrase in phrases if not phrase.full_terms <= answer_terms]
    if informative := [phrase for phrase in lacking if not phrase.full_terms <= known_terms]:
        # Only one phrase may be new to the student, and the longest says most.
        best = max(informative, key=lambda p: (not p.terms <= known_terms, len(p.terms)))
        return Topic(best.text, is_lacking=True)
    if not phrases:
        return None
    first, *others = lacking or phrases
    distinct = [phrase.text for phrase in others if phrase.terms.isdisjoint(first.terms)]
    return Topic(" and ".join([first.text, *distinct[:1]]), bool(lacking))


def _find_shared_heading(description: str, rubric: Rubric) -> str:
    """Return the "Advantages" of "Advantages: ...", if it heads several points or is asked for."""
    heading, separator, _ = description.partition(": ")
    if not (separator and 0 < len(extract_terms(heading)) <= MAX_HEADING_TERMS):
        return ""
    count = sum(other.description.startswith(f"{heading}: ") for other in rubric.criteria)
    new_terms = extract_terms(heading) - extract_terms(rubric.question)
    # A heading that is itself one of the things to name has few of the question's terms.
    is_safe = not new_terms or (count > 1 and 2 * len(new_terms) <= len(extract_terms(heading)))
    is_safe = is_safe and not (new_terms and _LISTING_QUESTION.search(rubric.question))
    return heading if is_safe and not _CHOICE_QUESTION.search(rubric.question) else ""


def _iter_safe_phrases(
    description: str, rubric: Rubric, known_terms: set[str]
) -> Iterator[_SafePhrase]:
    """Yield the phrases whose terms the student knows, or that reveal little of the criterion."""
    text = _strip_reporting_verb(description)
    question_terms = extract_terms(rubric.question)
    new_term_count = len(extract_terms(text) - question_terms)
    protected_terms = _find_protected_terms(rubric, known_terms)
    has_passed_focus = False
    for phrase in find_noun_phrases(text):
        full_terms = extract_terms(_get_phrase_text(text, phrase))
        # An adjective carries the claim, as in "a closed path".
        shown = phrase if full_terms <= known_terms else strip_adjectives(phrase)
        surface = _get_phrase_text(text, shown)
        terms = extract_terms(surface)
        # The first new phrase after the verb is the focus: what the point says about its topic.
        is_focus = not (phrase.is_subject or has_passed_focus or full_terms <= question_terms)
        has_passed_focus |= is_focus
        is_vague = terms <= _VAGUE_TERMS or len(surface) < 3 or len(shown.words) > MAX_PHRASE_WORDS
        if is_vague or terms & protected_terms:
            continue
        if revealed_terms := terms - known_terms:
            if _LISTING_QUESTION.search(rubric.question):
                continue
            is_presupposed = phrase.determiner == "the" and not is_focus
            is_partial = bool(full_terms - terms - known_terms)
            is_small = len(revealed_terms) <= MAX_REVEALED_FRACTION * new_term_count
            is_incidental = not is_focus and new_term_count >= MIN_TERMS_OF_LONG_POINT
            if not (is_small and (is_presupposed or is_partial or is_incidental)):
                continue
        surface = lowercase_first_letter(surface, rubric.question)
        prefix = "the kind of " if shown != phrase else "the " if phrase.determiner else ""
        yield _SafePhrase(prefix + surface, terms, full_terms)


def find_aspect(description: str, rubric: Rubric, answer_text: str) -> Aspect | None:
    """Return the kind of statement that the criterion makes, if the answer makes none."""
    new_terms = extract_terms(description) - extract_terms(rubric.question)
    has_new_value = any(term[0].isdigit() for term in new_terms - extract_terms(answer_text))
    if has_new_value and re.search(r"\d", rubric.question):
        return "value"
    for aspect, pattern in _ASPECT_PATTERNS.items():
        if pattern.search(description) and not pattern.search(answer_text):
            return aspect
    return None


def _find_protected_terms(rubric: Rubric, known_terms: set[str]) -> set[str]:
    """Return the terms that may be the very thing that the question asks to choose or to name."""
    conclusions = [c for c in rubric.criteria if is_conclusion(c, rubric)]
    terms: set[str] = set()
    for criterion in (*rubric.criteria[:1], *conclusions):
        text = _strip_reporting_verb(criterion.description)
        for phrase in find_noun_phrases(text)[:1]:
            terms |= extract_terms(_get_phrase_text(text, phrase))
    if _CHOICE_QUESTION.search(rubric.question):
        return terms
    return terms - known_terms if _NAMING_QUESTION.search(rubric.question) else set()


def _strip_reporting_verb(description: str) -> str:
    """Reduce "The student explains that the salt stays" to "the salt stays"."""
    if predicate := extract_predicate(description):
        return re.sub(r"^(\w+ly\s+)?\w+\s+(that\s+)?", "", predicate)
    return clean_description(description)


def _get_phrase_text(text: str, phrase: NounPhrase) -> str:
    return text[phrase.words[0].start : phrase.words[-1].end]
