"""Verification of a rate that is derived in words: "20 feet in 5 years, so 4 feet per year"."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rubricate.models.verification.detection import Detection
from rubricate.models.verification.numbers.literals import format_number
from rubricate.models.verification.numbers.mentions import Mention
from rubricate.models.verification.numbers.stance import (
    get_following_tokens,
    is_clause_boundary,
    is_rejected,
)
from rubricate.models.verification.numbers.tokens import APPROXIMATION_REGEX, get_unit_text
from rubricate.models.verification.numbers.tolerance import is_acceptable_result
from rubricate.models.verification.numbers.units import convert_value, is_convertible

MAX_GAP_LENGTH = 60

# The subject must be a pronoun or absent, because a noun can introduce something else's rate.
_CONSEQUENCE_PATTERN = re.compile(
    r"[ ,.:(]{0,3}(?:(?:and (?=that|this|so)|so|thus|therefore|hence|or|i\.e\.|meaning|[-=]>|[→=≈~]"
    r"|(?:which|that|this)(?:['’]?s)?|is|was|equals?|means|makes|gives|(?:comes|works) (?:out )?to"
    r"|(?:it|he|she|they)(?:['’]?s| [a-z]+)|(?:its|the|an?) (?:average )?(?:rate|speed|average)"
    rf"|of|the same as|on average|would be|only|just|exactly|{APPROXIMATION_REGEX}),? ?){{0,6}}",
    re.IGNORECASE,
)
_JUSTIFICATION_PATTERN = re.compile(
    r" ?\(|,? (?:because|since|as) (?:it|he|she|they) [a-z]+ ", re.IGNORECASE
)
# An amount after one of these words is an end point, from which no rate follows.
_END_POINT_WORDS = frozenset(["to", "at", "reach", "reached", "reaches", "became", "be", "was"])
_COMPARISON_WORDS = frozenset(["than", "more", "less", "faster", "slower", "extra", "for", "is"])


def check_rates(text: str, mentions: Sequence[Mention]) -> Iterator[Detection]:
    durations = {mention.duration.start for mention in mentions if mention.duration}
    for first, second in pairwise(m for m in mentions if m.start not in durations):
        if not (first.duration or second.duration):
            continue
        tokens = first.tokens
        gap_start, gap_end = (
            tokens[(first.duration or first).end - 1].end,
            tokens[second.start].start,
        )
        gap = text[gap_start:gap_end] if gap_end - gap_start <= MAX_GAP_LENGTH else ""
        if first.duration and gap.strip() and _CONSEQUENCE_PATTERN.fullmatch(gap):
            detection = _check_rate(text, first, second, gap)
        elif second.duration and not first.duration and _JUSTIFICATION_PATTERN.fullmatch(gap):
            detection = _check_rate(text, second, first, gap)
        else:
            continue
        if detection:
            yield detection


def _check_rate(text: str, premise: Mention, conclusion: Mention, gap: str) -> Detection | None:
    exact, claimed = premise.to_rate(), conclusion.to_rate()
    if not (exact and claimed and premise.duration and _is_comparable(exact, claimed)):
        return None
    if premise.previous_token and premise.previous_token.text in _END_POINT_WORDS:
        return None
    # Without a verb, two amounts with their durations are a list and not a proportion.
    if conclusion.duration and not re.search(r"=|\b(?:is|equals?|so|means)\b", gap):
        return None
    tokens = premise.tokens
    multiplier = conclusion.duration.value if conclusion.duration else 1
    results = [
        convert_value(literal.value, exact.unit, claimed.unit) * multiplier
        for literal in exact.literals
    ]
    if any(
        is_acceptable_result(
            literal,
            result,
            is_approximate=premise.is_approximate or conclusion.is_approximate,
            has_rounded_inputs=not premise.value.is_integer(),
            units=exact.unit.parts + claimed.unit.parts,
        )
        for literal in conclusion.literals
        for result in results
    ):
        return None
    start = min(premise.start, conclusion.start)
    end = max(premise.duration.end, (conclusion.duration or conclusion).end)
    following = get_following_tokens(tokens, end)[:2]
    if is_rejected(tokens, start, end) or (following and following[0].text in _COMPARISON_WORDS):
        return None
    premise_text = text[tokens[premise.start].start : tokens[premise.duration.end - 1].end]
    number = tokens[conclusion.end - 1]
    unit_text = get_unit_text(text, number) + text[number.end : tokens[end - 1].end] * bool(
        conclusion.duration
    )
    ends_clause = not following or is_clause_boundary(following[0])
    return Detection(
        kind="arithmetic",
        start=tokens[start].start,
        end=tokens[end - 1].end + (gap.endswith("(") and text.startswith(")", tokens[end - 1].end)),
        conflicts_with=f"{premise_text} is {format_number(results[0])}{unit_text}",
        is_verified=(ends_clause or gap.strip() != ",")
        and not (conclusion.duration and "so" in gap),
    )


def _is_comparable(exact: Mention, claimed: Mention) -> bool:
    numerators = exact.unit.numerator, claimed.unit.numerator
    return (
        is_convertible(exact.unit.denominator, claimed.unit.denominator)
        and (None in numerators or is_convertible(*numerators))
        and all(rate.low == rate.high and not rate.is_operand for rate in (exact, claimed))
    )
