"""Splitting an English sentence at its coordinated clauses, or into the entries of its list."""

from typing import NamedTuple

import regex

from rubricate.platform.text.outline import mask_brackets
from rubricate.platform.text.stemming import extract_content_stems

MIN_CLAUSE_CONTENT_WORD_COUNT = 3
MAX_ENTRY_WORD_COUNT = 6

_AUXILIARY = "is|are|was|were|has|have|had|does|do|did|can|cannot|could|will|would|must|may"
_BOUNDARY_PATTERN = regex.compile(
    r",? (?:and then|and also|and|but|while|whereas) |, (?:then|so(?! that)) |, (?=\p{L}+s )"
)
# A subordinate clause or an open pair needs the words that follow the next conjunction.
_DEPENDENT_START_PATTERN = regex.compile(
    r"(?i)(?:if|when|because|since|although|unless|as|while|after|before|once|the (?:more|less))\b"
)
_OPEN_PAIR_PATTERN = regex.compile(r"(?i)\b(?:between|both|only|either|if|when|that|which|where)\b")
# Such a clause has no meaning without the subject or verb of the previous one.
_ELLIPSIS_PATTERN = regex.compile(rf"(?:{_AUXILIARY}|more|less|not|vice versa)\b")
_SUBJECT_PATTERN = regex.compile(r"(?:the|an?|each|every|all|some|no|it|they|he|she|we|you) ")
_VERB_PATTERN = regex.compile(
    rf"(?i)\b(?:{_AUXILIARY})\b"
    r"|(?<!\b(?:the|an?|of|in|to|with|for|from|and)) \p{L}{2,}(?:ed|[^\Wsui]s) (?!of |and )"
)
_LEAD_IN_PATTERN = regex.compile(r"(?i): |\b(?:are|were|includes?) ")
_NON_ENTRY_PATTERN = regex.compile(
    rf"(?i)^\d|\b(?:{_AUXILIARY}|then|than|so|because|but|except|not|yes|no|neither)\b"
)
_ENTRY_SEPARATOR_PATTERN = regex.compile(r"(?:,? (and|or)|,) ")


class Enumeration(NamedTuple):
    lead_in: str
    entries: list[str]
    is_disjunction: bool


def split_coordinated_clauses(sentence: str) -> list[str]:
    """Split where both sides state something: "A heats up, but B stays cold", not "A and B"."""
    masked = mask_brackets(sentence)
    if _DEPENDENT_START_PATTERN.match(masked):
        return [sentence]
    boundaries = list(_BOUNDARY_PATTERN.finditer(masked))
    ends = [*(boundary.start() for boundary in boundaries[1:]), len(masked)]
    clauses, start = [], 0
    for boundary, end in zip(boundaries, ends, strict=False):
        # The bound keeps the cost linear in a sentence with many conjunctions and no split.
        left = masked[max(start, boundary.start() - 300) : boundary.start()]
        if _is_clause_boundary(left, boundary[0], masked[boundary.end() : end]):
            clauses.append(sentence[start : boundary.start()])
            start = boundary.end()
    return [*clauses, sentence[start:]]


def _is_clause_boundary(left: str, separator: str, right: str) -> bool:
    if min(map(_count_content_words, (left, right))) < MIN_CLAUSE_CONTENT_WORD_COUNT:
        return False
    if _ELLIPSIS_PATTERN.match(right):
        return False
    has_verbs = all(map(_VERB_PATTERN.search, (left, right.partition(",")[0])))
    if separator == ", ":
        # A series of predicates: "splits the array, sorts the halves".
        is_predicate = regex.match(r"\p{L}{3,}[^\Wsui]s (?:the|an?|each|all|it|them) ", right)
        return bool(is_predicate and _VERB_PATTERN.search(left) and "," not in left)
    if separator == " and ":
        has_subject = bool(_SUBJECT_PATTERN.match(right))
        return has_verbs and has_subject and not _OPEN_PAIR_PATTERN.search(left)
    if separator == ", and " and "," in left:
        return has_verbs  # Otherwise, it closes a list.
    return has_verbs or separator[0] == "," or "then" in separator


def _count_content_words(text: str) -> int:
    return sum(any(map(str.isalnum, stem)) for stem in extract_content_stems(text))


def parse_enumeration(sentence: str) -> Enumeration | None:
    """Parse a sentence that ends in a list of short entries: "The states are solid and liquid"."""
    masked = mask_brackets(sentence)
    lead_in = regex.search(": ", masked) or _LEAD_IN_PATTERN.search(masked)
    start = offset = lead_in.end() if lead_in else 0
    entries, conjunctions = [], []
    for separator in _ENTRY_SEPARATOR_PATTERN.finditer(masked, start):
        entries.append(sentence[offset : separator.start()])
        conjunctions.append(separator[1])
        offset = separator.end()
    entries.append(sentence[offset:])
    is_list = (
        (len(entries) > 2 or any(conjunctions))
        and not any(conjunctions[:-1])
        and all(map(_is_entry, entries))
    )
    return Enumeration(sentence[:start], entries, "or" in conjunctions) if is_list else None


def _is_entry(text: str) -> bool:
    return (
        len(text.split()) <= MAX_ENTRY_WORD_COUNT
        and any(map(str.isalpha, extract_content_stems(text)))
        and not _OPEN_PAIR_PATTERN.search(text)
        and not _NON_ENTRY_PATTERN.search(text)
    )
