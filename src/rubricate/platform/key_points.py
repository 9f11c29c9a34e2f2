"""Splitting reference answers into key points, which stand in for missing criteria.

The rules use no model, and their cost is linear in the text. Those that name words are for
English. In another language, only sentences, lines and list markers divide a reference.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from rubricate.platform.text.coordination import parse_enumeration, split_coordinated_clauses
from rubricate.platform.text.outline import Sentence, mask_brackets, split_outline
from rubricate.platform.text.stemming import convert_number_word, extract_content_stems

MAX_KEY_POINTS = 8
MAX_HEADING_WORD_COUNT = 14
MAX_FRAGMENT_WORD_COUNT = 2
MIN_ALTERNATIVE_OVERLAP = 0.15

_PRONOUN_PATTERN = regex.compile(
    r"(?i)(?:(?:so|thus|hence|therefore|then|and|but),? )?"
    r"(it|its|they|their|he|she|this|these|that|those|which|because|otherwise|i\.e)\b"
)
_NOTE_PATTERN = regex.compile(
    r"(?i) ?[(\[](?:(?:see|cf|note|hint)\b[^()\[\]]{0,200}|[\d.,]{1,6} ?(?:points?|pts?|marks?))"
    r"[)\]]|,? (?:and so (?:on|forth)|etc)\b"
    r"|^\((?:\w+ ){2,12}\w+\) (?-i:(?=\p{Lu}))"
)
_EXAMPLE = r"(?:e\.g\b|for (?:example|instance)\b)"
_EXAMPLE_PATTERN = regex.compile(
    rf"(?i) ?\({_EXAMPLE}[^()]{{0,200}}\)|(?:^|, ){_EXAMPLE}[^,]*+(?:,[^,]*+)?$"
)
_ASIDE_PATTERN = regex.compile(
    r"(?i)\([^()]*\)$|(?:note|nb|hint|remark)(?::| that)|see (?:also|page|slide|chapter|lecture)"
    r"|there are (?:\w+ ){1,2}(?:ways|reasons|steps|types|kinds|differences)(?: for this)?$"
)
_INSTRUCTION_PATTERN = regex.compile(r"(?i)\b(?:following|follows|possible|answers?|solution)\b")
# The answer to such a question consists of the question's own words.
_CHOICE_PATTERN = regex.compile(
    r"(?i)\b(?:which|who|or|whether|true|choice|choose|select)\b"
    r"|(?:^|[.?!,] )(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b"
)
_LIST_REQUEST_PATTERN = regex.compile(r"(?i)\b(?:(?:what|which) (?:are|were)|list|name)\b")
_COUNT_REQUEST_PATTERN = regex.compile(
    r"(?i)\b(?:are|were|list|name|give|state|identify|describe|what|which) (?:the |any )?(\w+)",
)
_ORDER_REQUEST_PATTERN = regex.compile(r"(?i)\b(?:order|rank|arrange|sequence)\b")


class KeyPoint(NamedTuple):
    text: str
    alternatives: tuple[str, ...]
    """The wordings of other references that also earn it."""


class _Question(NamedTuple):
    stems: frozenset[str]
    """Of its content words, with numbers in digits."""
    offers_choice: bool
    requests_example: bool
    requests_list: bool
    requested_counts: frozenset[str]
    """The "2" of "Name two gases"."""
    requests_order: bool


def split_alternatives(references: Sequence[str]) -> list[str]:
    """Return the distinct references. In one cell of a table, `a | b` is two."""
    alternatives = []
    for reference in references:
        start = 0
        for separator in regex.finditer(r" \| |\Z", mask_brackets(reference)):
            alternatives.append(reference[start : separator.start()].strip())
            start = separator.end()
    return list(dict.fromkeys(filter(None, alternatives)))


def extract_key_points(question: str, references: Sequence[str]) -> list[KeyPoint]:
    """Return the key points of the first reference, which every other reference also earns."""
    if not (alternative_references := split_alternatives(references)):
        return []
    first, *others = alternative_references
    parsed_question = _parse_question(question)
    texts = _split_reference(first, parsed_question)
    if len(texts) == 1:
        return [KeyPoint(texts[0], tuple(others))]
    candidates = {other: _split_reference(other, parsed_question) for other in others}
    key_points = []
    for text in texts:
        alternatives = (_find_counterpart(text, candidates[other]) or other for other in others)
        key_points.append(
            KeyPoint(text, tuple(a for a in dict.fromkeys(alternatives) if a != text))
        )
    return key_points


def _extract_stems(text: str) -> frozenset[str]:
    return frozenset(map(convert_number_word, extract_content_stems(text)))


def _parse_question(question: str) -> _Question:
    requests = _COUNT_REQUEST_PATTERN.finditer(question, overlapped=True)
    return _Question(
        _extract_stems(question),
        offers_choice=bool(_CHOICE_PATTERN.search(question)),
        requests_example="example" in question.casefold(),
        requests_list=bool(_LIST_REQUEST_PATTERN.search(question)),
        requested_counts=frozenset(convert_number_word(match[1].lower()) for match in requests),
        requests_order=bool(_ORDER_REQUEST_PATTERN.search(question)),
    )


def _find_counterpart(text: str, candidates: Sequence[str]) -> str | None:
    """Return the candidate with the highest Jaccard overlap, if that is high enough."""
    stems = _extract_stems(text)
    overlaps = {
        candidate: len(stems & other) / max(len(stems | other), 1)
        for candidate, other in zip(candidates, map(_extract_stems, candidates), strict=True)
    }
    best = max(overlaps, key=overlaps.__getitem__, default=None)
    return best if best and overlaps[best] >= MIN_ALTERNATIVE_OVERLAP else None


def _split_reference(reference: str, question: _Question) -> list[str]:
    outline = split_outline(reference)
    sentences = [s for s in (_remove_asides(s, question) for s in outline) if s.text] or outline
    groups = _group_dependents([p for s in sentences for p in _split_sentence(s, question)])
    if len(groups) > MAX_KEY_POINTS:
        groups = _merge_to_limit(_group_dependents(sentences))
    return list(dict.fromkeys(map(_format_group, groups))) or [reference]


def _remove_asides(sentence: Sentence, question: _Question) -> Sentence:
    """Return `sentence` without notes and examples. Its text is empty if it earns nothing."""
    text = _NOTE_PATTERN.sub("", sentence.text)
    if not question.requests_example:
        text = _EXAMPLE_PATTERN.sub("", text)
    stems, heading = _extract_stems(text), sentence.heading
    is_restatement = (
        len(stems) > MAX_FRAGMENT_WORD_COUNT
        and stems <= question.stems
        and (text.endswith("?") or not (question.offers_choice or question.requests_order))
    )
    if is_restatement or _ASIDE_PATTERN.match(text) or heading.casefold() in ("note", "hint"):
        text = ""
    if _INSTRUCTION_PATTERN.search(heading) and len(_extract_stems(heading) - question.stems) < 5:
        heading = ""
    return sentence._replace(text=text.strip(), heading=heading)


def _split_sentence(sentence: Sentence, question: _Question) -> list[Sentence]:
    if question.requests_order:
        return [sentence]
    if sentence.starts_line and (entries := _find_requested_entries(sentence.text, question)):
        return [Sentence(entry, sentence.heading, starts_line=True) for entry in entries]
    first, *others = split_coordinated_clauses(sentence.text)
    return [sentence._replace(text=first), *(Sentence(c, sentence.heading, False) for c in others)]


def _find_requested_entries(text: str, question: _Question) -> list[str]:
    """Return the entries of a list that is the whole answer, so that each earns a share."""
    enumeration = parse_enumeration(text)
    if not enumeration or len(_extract_stems(enumeration.lead_in) - question.stems) > 1:
        return []
    entry_count = len(enumeration.entries)
    is_requested = str(entry_count) in question.requested_counts or (
        not enumeration.is_disjunction
        and "1" not in question.requested_counts
        and (question.requests_list or (entry_count > 2 and bool(enumeration.lead_in)))
    )
    return enumeration.entries if is_requested else []


def _group_dependents(sentences: Sequence[Sentence]) -> list[list[Sentence]]:
    """Group each fragment, and each sentence that starts with a pronoun, with its neighbour."""
    groups: list[list[Sentence]] = []
    for sentence in sentences:
        if groups and _is_dependent(sentence, groups[-1]):
            groups[-1].append(sentence)
        else:
            groups.append([sentence])
    return groups


def _is_dependent(sentence: Sentence, group: Sequence[Sentence]) -> bool:
    previous = group[-1]
    if sentence.starts_line:
        return False
    if _is_fragment(sentence) or (len(group) == 1 and _is_fragment(previous)):
        return True
    pronoun, previous_pronoun = (_PRONOUN_PATTERN.match(s.text) for s in (sentence, previous))
    # In a series such as "It absorbs light. It makes sugar", each has the same known subject.
    return bool(pronoun and not (previous_pronoun and _is_same_pronoun(pronoun, previous_pronoun)))


def _is_same_pronoun(first: regex.Match[str], second: regex.Match[str]) -> bool:
    return first[1].casefold() == second[1].casefold()


def _is_fragment(sentence: Sentence) -> bool:
    return len(regex.findall(r"\p{Han}|\p{L}{2,}", sentence.text)) <= MAX_FRAGMENT_WORD_COUNT


def _merge_to_limit(groups: list[list[Sentence]]) -> list[list[Sentence]]:
    """Merge adjacent groups, in equal numbers, into at most `MAX_KEY_POINTS`."""
    merged: list[list[Sentence]] = [[] for _ in groups[:MAX_KEY_POINTS]]
    for index, group in enumerate(groups):
        merged[index * len(merged) // len(groups)] += group
    return merged


def _format_group(group: Sequence[Sentence]) -> str:
    parts = []
    for heading, sentences in groupby(group, key=lambda sentence: sentence.heading):
        text = "; ".join(sentence.text.rstrip(",: ") for sentence in sentences)
        is_shown = 0 < len(heading.split()) <= MAX_HEADING_WORD_COUNT
        parts.append(f"{heading}: {text}" if is_shown else text)
    return "; ".join(parts)
