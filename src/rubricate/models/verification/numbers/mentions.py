"""Extraction of the quantities in a text, each with its bounds and its surrounding words."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rubricate.models.verification.numbers.literals import Literal
from rubricate.models.verification.numbers.stance import (
    get_following_tokens,
    get_preceding_tokens,
    is_clause_boundary,
)
from rubricate.models.verification.numbers.tokens import APPROXIMATION_REGEX, Kind, Token
from rubricate.models.verification.numbers.units import NO_UNIT, CompoundUnit, stem_inflected_word
from rubricate.platform.text.words import FUNCTION_WORDS

_QUALIFIER_LENGTH = 24
_QUALIFIER_PATTERN = re.compile(
    rf"(?:(?P<approximate>\b(?:{APPROXIMATION_REGEX})|[~≈])"
    r"|(?P<upper>\b(?:at most|up to|no more than|(?<!no )(?:less|fewer) than|under|below|within)"
    r"|<=?|≤)|(?P<lower>\b(?:at least|no (?:less|fewer) than|(?:more|greater) than|over|above)"
    r"|(?<![-=])>=?|≥)|(?P<between>\bbetween)|(?P<change>\bfrom)) ?\Z",
    re.IGNORECASE,
)
_POSTFIX_PATTERN = re.compile(
    r" or (?:(?P<lower>more|greater|higher)|(?P<upper>less|fewer|lower)|(?P<approximate>so))\b",
    re.IGNORECASE,
)
_RANGE_PATTERN = re.compile(r",? or | to |[-–]", re.IGNORECASE)
_MARGIN_PATTERN = re.compile(r" ?(?:±|\+/-|plus or minus) ?", re.IGNORECASE)
_DURATION_PATTERN = re.compile(
    r" (?:in|over|during|for|every|per) (?:(?:just|only|the|its|those|last|past|first) ){0,2}",
    re.IGNORECASE,
)
_LIST_MARKER_PATTERN = re.compile(r"[.):] ?\D|\)")


@dataclass(frozen=True)
class Mention:
    """A quantity in a text: one number, a fraction, a range or a set of alternatives."""

    tokens: Sequence[Token]
    """All tokens of the text."""
    start: int
    end: int
    literals: tuple[Literal, ...]
    """Its value first, then its other end points and readings."""
    unit: CompoundUnit
    low: float
    high: float
    is_approximate: bool = False
    is_operand: bool = False
    duration: "Mention | None" = None
    """The quantity that it is spread over: "5 years" in "20 feet in 5 years"."""

    @property
    def value(self) -> float:
        return self.literals[0].value

    @property
    def has_standard_unit(self) -> bool:
        return any(part.is_standard for part in self.unit.parts)

    @property
    def previous_token(self) -> Token | None:
        return self.tokens[self.start - 1] if self.start else None

    @cached_property
    def clause_range(self) -> tuple[int, int]:
        """The token index range of its clause, within a bounded window."""
        start, end = self.start, (self.duration or self).end
        for token in reversed(get_preceding_tokens(self.tokens, start)):
            if is_clause_boundary(token):
                break
            start -= 1
        for token in get_following_tokens(self.tokens, end):
            if is_clause_boundary(token):
                break
            end += 1
        return start, end

    @cached_property
    def clause_stems(self) -> frozenset[str]:
        return frozenset(get_content_stems(self.tokens[slice(*self.clause_range)]))

    def to_rate(self) -> "Mention | None":
        """Return the rate that it states: 4 feet per year for "20 feet in 5 years"."""
        if self.unit.denominator:
            return self
        if not self.duration:
            return None
        divisor = self.duration.value
        return replace(
            self,
            literals=tuple(Literal(v / divisor, step / divisor) for v, step in self.literals),
            unit=CompoundUnit(self.unit.numerator, self.duration.unit.numerator),
            low=self.low / divisor,
            high=self.high / divisor,
        )


def get_content_stems(tokens: Sequence[Token]) -> list[str]:
    return [
        stem_inflected_word(token.text)
        for token in tokens
        if token.kind is Kind.WORD and token.text not in FUNCTION_WORDS
    ]


def extract_mentions(text: str, tokens: Sequence[Token]) -> list[Mention]:
    mentions = list(_iter_mentions(text, tokens))
    for index in range(len(mentions) - 1):
        amount, duration = mentions[index : index + 2]
        gap = tokens[amount.end - 1].end, tokens[duration.start].start
        if _DURATION_PATTERN.fullmatch(text, *gap) and _is_rate(amount, duration):
            mentions[index] = replace(amount, duration=duration)
    return mentions


def _is_rate(amount: Mention, duration: Mention) -> bool:
    numerator, denominator = amount.unit.numerator, duration.unit.numerator
    return (
        denominator is not None
        and not (numerator and numerator.dimension == denominator.dimension)
        and not (amount.unit.denominator or duration.unit.denominator)
        and duration.value > 0
        and all(literal.value == duration.value for literal in duration.literals)
    )


def _iter_mentions(text: str, tokens: Sequence[Token]) -> Iterator[Mention]:
    end = 0
    for index, token in enumerate(tokens):
        if index < end or token.kind is not Kind.NUMBER or _is_list_marker(text, tokens, index):
            continue
        mention = _read_mention(text, tokens, index)
        end = mention.end
        yield mention


def _is_list_marker(text: str, tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    starts_sentence = index == 0 or tokens[index - 1].kind in (Kind.SENTENCE_END, Kind.OPEN)
    is_marker = len(token.text) == 1 and token.unit == NO_UNIT and index + 2 < len(tokens)
    return is_marker and starts_sentence and bool(_LIST_MARKER_PATTERN.match(text, token.end))


def _read_mention(text: str, tokens: Sequence[Token], index: int) -> Mention:
    first, start, end = tokens[index], index, index + 1
    literals, unit = tuple(dict.fromkeys(first.readings)), first.unit
    if _has_minus_sign(tokens, index):
        literals, start = tuple(Literal(-value, step) for value, step in literals), index - 1
    offset = tokens[start].start
    qualifier = _QUALIFIER_PATTERN.search(text, max(offset - _QUALIFIER_LENGTH, 0), offset)
    bound = qualifier.lastgroup if qualifier else None
    low = high = literals[0].value
    if (second_index := _find_next_number(tokens, index)) is not None:
        second = tokens[second_index]
        gap = text[first.end : second.start]
        has_one_unit = first.unit == NO_UNIT or first.unit == second.unit
        is_range = _RANGE_PATTERN.fullmatch(gap) and second.value > low and bound != "change"
        is_range = is_range or gap.lower() == " or " or (bound == "between" and gap == " and ")
        if has_one_unit and is_range:
            literals += second.readings[:1]
            low, high = sorted([low, second.value])
            unit, end = second.unit, second_index + 1
        elif has_one_unit and _MARGIN_PATTERN.fullmatch(gap):
            low, high = low - second.value, high + second.value
            unit, end = second.unit, second_index + 1
        elif gap == "/" and first.unit == NO_UNIT and 0 < low < second.value:
            low = high = low / second.value
            literals, unit, end = (Literal(low, 0),), second.unit, second_index + 1
    if postfix := _POSTFIX_PATTERN.match(text, tokens[end - 1].end):
        bound = postfix.lastgroup
    follows_duration = start > 1 and tokens[start - 2].kind is Kind.NUMBER
    if bound == "lower" and not follows_duration:
        high = math.inf
    neighbors = [*tokens[max(start - 1, 0) : start], *tokens[end : end + 1]]
    is_operand = any(t.kind in (Kind.OPERATOR, Kind.UNKNOWN) for t in neighbors)
    low = -math.inf if bound == "upper" else low
    is_approximate = bound == "approximate"
    return Mention(tokens, start, end, literals, unit, low, high, is_approximate, is_operand)


def _has_minus_sign(tokens: Sequence[Token], index: int) -> bool:
    if index == 0 or (sign := tokens[index - 1]).text != "-":
        return False
    before = tokens[index - 2] if index > 1 else None
    if before and (before.ends_operand or (before.kind is Kind.WORD and before.end == sign.start)):
        return False
    return sign.is_verbal or sign.end == tokens[index].start


def _find_next_number(tokens: Sequence[Token], index: int) -> int | None:
    indices = range(index + 1, min(index + 5, len(tokens)))
    return next((other for other in indices if tokens[other].kind is Kind.NUMBER), None)
