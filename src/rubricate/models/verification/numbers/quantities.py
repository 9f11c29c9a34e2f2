"""Comparison of an answer's quantities with the facts that measure the same thing."""

import re
from collections.abc import Iterator, Sequence

from rubricate.models.verification.detection import Detection
from rubricate.models.verification.numbers.expectations import (
    Fact,
    Quantity,
    derive_combinations,
    derive_from_question,
    derive_scalings,
    have_same_dimension,
    matches_derivation,
    matches_quantity,
    meets_expectation,
)
from rubricate.models.verification.numbers.mentions import Mention, get_content_stems
from rubricate.models.verification.numbers.stance import (
    get_preceding_tokens,
    is_hypothetical,
    is_rejected,
    join_tokens,
)
from rubricate.models.verification.numbers.tokens import Kind
from rubricate.models.verification.numbers.units import NO_UNIT, CompoundUnit, is_convertible

MAX_MENTION_COUNT = 60
HISTORY_TOKEN_COUNT = 12
# Counts up to this value are mostly determiners: "one bulb", "the two groups".
MAX_DETERMINER_COUNT = 3
# The least number of content words that two clauses must share to measure the same thing.
MIN_SHARED_STEM_COUNT = 2

# With these words, a quantity is a difference, a total or a part, and not the measurement itself.
# The quantity is written as "#".
_RELATIVE_PATTERN = re.compile(
    r"\b(?:differ\w*|gap|range|together|altogether|combined|both|sum|remaining|left)\b"
    r"|\b(?:by|extra|another|additional|next|first|last|other) (?:\w+ )?#"
    r"|# (?:\w+ )?(?:than|more|less|fewer|extra|apart|ahead|behind|later|earlier|times)\b"
    r"|# (?!(?:under|after|over)\b)\w{3,}er\b"
)


_SUBJECT_PRONOUNS = frozenset(["it", "he", "she", "they", "which", "that"])


class QuantityComparator:
    """Finds the quantities that match no fact, although their context matches one."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        self._targets = [fact for fact in facts if _is_measurement(fact.mention)]
        quantities = list(dict.fromkeys(Quantity(f.mention.value, f.mention.unit) for f in facts))
        self._rates = [quantity for quantity in quantities if quantity.unit.denominator]
        self._givens = [Quantity(f.mention.value, f.mention.unit) for f in facts if f.is_given]
        self._derived = list(dict.fromkeys(derive_from_question(facts)))
        self._combinations = list(derive_combinations([q for q in quantities if q.unit.parts]))

    def find_conflicts(self, mentions: Sequence[Mention]) -> Iterator[Detection]:
        mentions = mentions[:MAX_MENTION_COUNT]
        durations = {mention.duration.start for mention in mentions if mention.duration}
        for mention in mentions:
            if mention.start not in durations and (detection := self._check(mention, mentions)):
                yield detection

    def _check(self, mention: Mention, mentions: Sequence[Mention]) -> Detection | None:
        claim = mention.to_rate() or mention
        targets = [fact for fact in self._targets if _is_same_kind(claim, fact.mention)]
        if not targets or not _is_measurement(claim) or self._is_stated(claim):
            return None
        if self._is_derived(mention, claim, mentions):
            return None
        stems = _get_context_stems(claim)
        target = max(targets, key=lambda fact: _score_context(claim, fact.mention))
        shared_count = len(stems & _get_context_stems(target.mention))
        # A rate's unit already says much about what it measures.
        is_rate = bool(claim.unit.denominator) and claim.has_standard_unit and not target.is_given
        if shared_count < MIN_SHARED_STEM_COUNT and not is_rate:
            return None
        # If the answer also states the expected value, this quantity measures something else.
        if any(
            _is_same_kind(other, target.mention) and meets_expectation(other, target.mention)
            for other in (m.to_rate() or m for m in mentions)
            if len(_get_context_stems(other) & stems) >= max(shared_count, 1)
        ):
            return None
        is_combination = any(matches_derivation(claim, quantity) for quantity in self._combinations)
        start, end = claim.clause_range
        is_result = any(token.kind is Kind.OPERATOR for token in claim.tokens[start : claim.start])
        if is_rate:
            is_verified = shared_count > 0
        else:
            # The clause says nothing that the fact's clause does not, apart from the value.
            is_restatement = stems <= _get_context_stems(target.mention)
            if is_combination and not is_restatement:
                return None
            is_verified = is_restatement and claim.unit != NO_UNIT
        return Detection(
            kind="quantity",
            start=claim.tokens[start].start,
            end=claim.tokens[end - 1].end,
            conflicts_with=target.clause_text,
            is_verified=is_verified and not is_result,
            criterion_id=self._find_criterion_id(target),
        )

    def _is_stated(self, claim: Mention) -> bool:
        """Return whether any fact has the value of `claim`, whatever its context."""
        # Facts in the same unit come first, because the others can require loading pint.
        for fact in sorted(self._facts, key=lambda fact: fact.mention.unit != claim.unit):
            expected = fact.mention
            if have_same_dimension(claim.unit, expected.unit):
                if meets_expectation(claim, expected):
                    return True
            elif not claim.unit.denominator and _may_omit_unit(claim, expected):
                unit = CompoundUnit(expected.unit.numerator)
                if matches_quantity(claim, Quantity(expected.value, unit)):
                    return True
        return False

    def _is_derived(self, mention: Mention, claim: Mention, mentions: Sequence[Mention]) -> bool:
        """Return whether `claim` follows from the facts in one step, such as scaling a rate."""
        if any(matches_derivation(claim, quantity) for quantity in self._derived):
            return True
        if mention.unit.denominator:
            return False
        if mention.duration:
            others = [Quantity(mention.duration.value, mention.duration.unit)]
        else:
            others = [Quantity(m.value, m.unit) for m in mentions if m is not mention]
            others += self._givens
            # The duration can be implied: "in a decade", "to grow a foot".
            others += [Quantity(1.0, CompoundUnit(p)) for r in self._rates for p in r.unit.parts]
        for rate in self._rates:
            for other in dict.fromkeys(others):
                for scaled in derive_scalings(rate, other):
                    if have_same_dimension(mention.unit, scaled.unit) and any(
                        matches_derivation(mention, Quantity(scaled.value + offset, scaled.unit))
                        for offset in self._get_offsets(mention, rate)
                    ):
                        return True
        return False

    def _get_offsets(self, mention: Mention, rate: Quantity) -> list[float]:
        """An amount can include an initial value, unless it is worded as a fact's change."""
        unit = CompoundUnit(rate.unit.numerator)
        if not have_same_dimension(mention.unit, unit) or any(
            fact.mention.duration and _get_head_stem(fact.mention) == _get_head_stem(mention)
            for fact in self._targets
        ):
            return [0.0]
        return [0.0, *(given.value for given in self._givens if given.unit == unit)]

    def _find_criterion_id(self, target: Fact) -> str:
        expected = target.mention
        candidates = (
            fact.criterion_id
            for fact in self._facts
            if fact.mention.value == expected.value and fact.mention.unit == expected.unit
        )
        return target.criterion_id or ("" if target.is_given else next(candidates, ""))


def _is_measurement(mention: Mention) -> bool:
    """Return whether `mention` is asserted as the value of something."""
    tokens, previous = mention.tokens, mention.previous_token
    if mention.is_operand or (
        previous and previous.text in ("of", "for") and not mention.unit.parts
    ):
        return False
    if not mention.has_standard_unit:
        if mention.unit == NO_UNIT:
            # Elsewhere, a number without a unit is usually an identifier: "terminal 4".
            if not previous or previous.text not in ("is", "was", "=", "equals", "in"):
                return False
        elif mention.value <= MAX_DETERMINER_COUNT:
            return False
    end = (mention.duration or mention).end
    clause_start, clause_end = mention.clause_range
    before, after = tokens[clause_start : mention.start], tokens[end:clause_end]
    return not (
        _RELATIVE_PATTERN.search(f"{join_tokens(before)} # {join_tokens(after)}")
        or is_hypothetical(tokens, mention.start)
        or is_rejected(tokens, mention.start, end)
    )


def _is_same_kind(claim: Mention, expected: Mention) -> bool:
    if have_same_dimension(claim.unit, expected.unit):
        return True
    if claim.has_standard_unit or expected.has_standard_unit:
        return False
    if claim.unit == expected.unit == NO_UNIT:
        return _get_head_stem(claim) == _get_head_stem(expected)
    return not _get_noun_stems(claim).isdisjoint(_get_noun_stems(expected))


def _may_omit_unit(claim: Mention, expected: Mention) -> bool:
    """Return whether one is the other with a unit left out: "4 feet" for "4 feet per year"."""
    return (
        not claim.has_standard_unit
        or not expected.has_standard_unit
        or is_convertible(claim.unit.numerator, expected.unit.numerator)
    )


def _get_noun_stems(mention: Mention) -> set[str]:
    """Return the counted noun and the next word, since "13 original colonies" counts colonies."""
    unit = mention.unit.numerator
    if not unit or unit.is_standard:
        return set()
    return {unit.name, *get_content_stems(mention.tokens[mention.end : mention.end + 1])}


def _get_head_stem(mention: Mention) -> str:
    """Return the last content word before `mention`, which usually names what it measures."""
    stems = get_content_stems(get_preceding_tokens(mention.tokens, mention.start))
    return stems[-1] if stems else ""


def _get_context_stems(mention: Mention) -> frozenset[str]:
    """Return the content words of its clause, and earlier ones if its subject is there."""
    stems = mention.clause_stems | _get_noun_stems(mention)
    if not stems or mention.tokens[mention.clause_range[0]].text in _SUBJECT_PRONOUNS:
        return stems.union(get_content_stems(get_preceding_tokens(mention.tokens, mention.start)))
    return stems


def _score_context(claim: Mention, expected: Mention) -> tuple[int, bool, int]:
    """Rank by shared words, then by an equal duration, then by the words further back."""
    durations = [mention.duration and mention.duration.value for mention in (claim, expected)]
    histories = [
        set(get_content_stems(m.tokens[max(m.start - HISTORY_TOKEN_COUNT, 0) : m.start]))
        for m in (claim, expected)
    ]
    return (
        len(_get_context_stems(claim) & _get_context_stems(expected)),
        durations[0] == durations[1],
        len(histories[0] & histories[1]),
    )
