"""The quantities that a question and its rubric state, and the values that follow from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple

from rubricate.models.verification.numbers.mentions import Mention, extract_mentions
from rubricate.models.verification.numbers.stance import get_following_tokens
from rubricate.models.verification.numbers.tokens import tokenize_text
from rubricate.models.verification.numbers.tolerance import (
    APPROXIMATE_TOLERANCE,
    SIGNIFICANT_DIGIT_TOLERANCE,
    is_acceptable_result,
)
from rubricate.models.verification.numbers.units import (
    NO_UNIT,
    PERCENT,
    CompoundUnit,
    convert_value,
    is_convertible,
)
from rubricate.platform.rubric import Rubric

# Derivations are quadratic in the number of distinct values.
MAX_DERIVATION_INPUT_COUNT = 24
DERIVATION_TOLERANCE = 0.04


class Quantity(NamedTuple):
    value: float
    unit: CompoundUnit


@dataclass(frozen=True)
class Fact:
    """A quantity in the question, a reference or a criterion."""

    mention: Mention
    text: str
    """The text that contains it."""
    is_given: bool
    """Whether that text is the question."""
    criterion_id: str = ""
    is_example: bool = False

    @property
    def clause_text(self) -> str:
        start, end = self.mention.clause_range
        tokens = self.mention.tokens
        return " ".join(self.text[tokens[start].start : tokens[end - 1].end].split())


def extract_facts(rubric: Rubric) -> list[Fact]:
    """Return the facts, with each amount over a duration followed by its rate."""
    sources = [
        (text, False, criterion.id, text != criterion.description)
        for criterion in rubric.criteria
        for text in (criterion.description, *criterion.examples)
    ]
    sources += [(text, False, "", False) for text in rubric.references]
    sources.append((rubric.question, True, "", False))
    return [
        Fact(variant, text, is_given, criterion_id, is_example)
        for text, is_given, criterion_id, is_example in sources
        for mention in extract_mentions(text, tokenize_text(text))
        for variant in (mention, mention.duration and mention.to_rate())
        if variant
    ]


def have_same_dimension(first: CompoundUnit, second: CompoundUnit) -> bool:
    """A rate without a numerator, such as "4 a year", has the dimension of any such rate."""
    if first.denominator or second.denominator:
        return is_convertible(first.denominator, second.denominator) and (
            is_convertible(first.numerator, second.numerator)
            or None in (first.numerator, second.numerator)
        )
    return is_convertible(first.numerator, second.numerator)


def matches_quantity(claimed: Mention, quantity: Quantity) -> bool:
    """Return whether `claimed` includes or rounds `quantity`, after conversion."""
    value = _convert_with_percent(quantity.value, quantity.unit, claimed.unit)
    units = claimed.unit.parts + quantity.unit.parts
    is_count = quantity.value.is_integer() and quantity.unit[:2] == claimed.unit[:2]
    if claimed.low <= value <= claimed.high:
        return True
    if is_count and not claimed.is_approximate:
        # The digits of a count or a year are all significant: 1800 does not meet 1787.
        return any(literal.is_rounding_of(value) for literal in claimed.literals)
    return any(
        is_acceptable_result(
            literal, value, is_approximate=claimed.is_approximate, may_round_up=False, units=units
        )
        for literal in claimed.literals
    )


def matches_derivation(claimed: Mention, derived: Quantity) -> bool:
    """Like `matches_quantity` but stricter: one of many derived values can match by chance."""
    if not have_same_dimension(claimed.unit, derived.unit) or not matches_quantity(
        claimed, derived
    ):
        return False
    value = convert_value(derived.value, derived.unit, claimed.unit)
    is_close = abs(claimed.value - value) <= DERIVATION_TOLERANCE * abs(value)
    return is_close or claimed.is_approximate or claimed.low <= value <= claimed.high


def meets_expectation(claimed: Mention, expected: Mention) -> bool:
    """Return whether `claimed` is within the bounds and the precision of `expected`."""
    if any(matches_quantity(claimed, Quantity(v, expected.unit)) for v, _ in expected.literals):
        return True
    margin = abs(expected.value) * APPROXIMATE_TOLERANCE * expected.is_approximate
    for literal in claimed.literals:
        value = _convert_with_percent(literal.value, claimed.unit, expected.unit)
        if expected.low - margin <= value <= expected.high + margin:
            return True
        # The claim can be more precise than the expected value: 56.95 meets 57.
        is_close = abs(value - expected.value) <= SIGNIFICANT_DIGIT_TOLERANCE * abs(value)
        if is_close and literal.resolution < 1 and expected.literals[0].is_rounding_of(value):
            return True
    return claimed.high == expected.high == math.inf or claimed.low == expected.low == -math.inf


def _convert_with_percent(value: float, source: CompoundUnit, target: CompoundUnit) -> float:
    if source.numerator == PERCENT and target == NO_UNIT:
        return value / 100
    if target.numerator == PERCENT and source == NO_UNIT:
        return value * 100
    return convert_value(value, source, target)


def derive_from_question(facts: Sequence[Fact]) -> Iterator[Quantity]:
    """Yield the ratio or the combinations of each pair that shares a sentence of the question."""
    givens = [
        fact.mention
        for fact in facts
        if fact.is_given and fact.mention.unit.numerator and not fact.mention.unit.denominator
    ][:MAX_DERIVATION_INPUT_COUNT]
    for first, second in permutations(givens, 2):
        if not _share_sentence(first, second):
            continue
        if have_same_dimension(first.unit, second.unit):
            yield from derive_combinations([Quantity(m.value, m.unit) for m in (first, second)])
        elif second.value:
            unit = CompoundUnit(first.unit.numerator, second.unit.numerator)
            yield Quantity(first.value / second.value, unit)


def _share_sentence(first: Mention, second: Mention) -> bool:
    start, end = sorted([first.start, second.start])
    return end - start <= len(get_following_tokens(first.tokens, start))


def derive_combinations(quantities: Sequence[Quantity]) -> Iterator[Quantity]:
    """Yield the sum, difference and mean of each pair of `quantities` in the same unit."""
    for first, second in combinations(quantities[:MAX_DERIVATION_INPUT_COUNT], 2):
        if first.unit[:2] == second.unit[:2]:
            total = first.value + second.value
            for value in (total, total / 2, abs(first.value - second.value)):
                yield Quantity(value, first.unit)


def derive_scalings(rate: Quantity, other: Quantity) -> Iterator[Quantity]:
    """Yield the amount that `rate` gives over a duration `other`, or the duration for an amount."""
    amount_unit = CompoundUnit(rate.unit.numerator)
    duration_unit = CompoundUnit(rate.unit.denominator)
    if have_same_dimension(other.unit, duration_unit):
        duration = convert_value(other.value, other.unit, duration_unit)
        yield Quantity(rate.value * duration, amount_unit)
    elif rate.value and have_same_dimension(other.unit, amount_unit):
        amount = convert_value(other.value, other.unit, amount_unit)
        yield Quantity(amount / rate.value, duration_unit)
