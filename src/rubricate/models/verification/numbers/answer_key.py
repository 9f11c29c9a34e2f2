"""Comparison of a one-number answer with references that have one number, such as "9 or 10"."""

from collections.abc import Sequence
from dataclasses import replace

from rubricate.models.verification.detection import Detection
from rubricate.models.verification.numbers.expectations import (
    Fact,
    have_same_dimension,
    meets_expectation,
)
from rubricate.models.verification.numbers.mentions import Mention, get_content_stems
from rubricate.models.verification.numbers.stance import (
    get_preceding_tokens,
    is_hypothetical,
    is_rejected,
)
from rubricate.models.verification.numbers.tokens import Kind, Token, tokenize_text
from rubricate.models.verification.numbers.units import NO_UNIT, CompoundUnit, find_unit
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.words import FUNCTION_WORDS

# The most content words, apart from the question's, in a text that is only a number.
MAX_EXTRA_STEM_COUNT = 1

_ANSWER_STEMS = frozenset(get_content_stems(tokenize_text("answer think believe exactly")))
_QUALIFIER_STEMS = frozenset(
    get_content_stems(tokenize_text("least most more less between around approximately roughly up"))
)


class AnswerKey:
    """The quantities that are, on their own, the answer to the question."""

    def __init__(self, rubric: Rubric, facts: Sequence[Fact]) -> None:
        question_tokens = tokenize_text(rubric.question)
        self._facts = facts
        self._known_stems = {*get_content_stems(question_tokens), *_ANSWER_STEMS, *_QUALIFIER_STEMS}
        self._question_units = {unit for t in question_tokens if (unit := find_unit(t.text))}
        keys = [fact for fact in facts if self._is_key(fact)]
        # A reference that is not a number shows that the question does not ask only for one.
        self._keys = keys if {key.text for key in keys} >= set(rubric.references) else []

    def find_conflict(self, mentions: Sequence[Mention]) -> Detection | None:
        if not self._keys:
            return None
        claims = [
            mention
            for mention in mentions
            if self._is_value(mention)
            and not is_rejected(mention.tokens, mention.start, mention.end)
        ]
        claims = [claim for claim in claims if not self._matches_fact(claim, is_given=True)]
        if not claims or any(self._matches_fact(claim, is_given=False) for claim in claims):
            return None
        claim = claims[0]
        is_opening = claim.clause_range[0] == 0
        # Other numbers can support an answer that comes first, but otherwise compete with it.
        is_only_value = all(other.value == claim.value for other in claims)
        if not is_only_value and not (is_opening and claims[1].start > claim.clause_range[1]):
            return None
        keys = [key for key in self._keys if self._is_comparable(claim, key.mention)]
        if not keys or not self._is_bare(claim):
            return None
        if not self._has_known_unit(claim, keys[0]) and claim.start > 0:
            return None  # It counts something else: "for three reasons".
        start, end = claim.clause_range
        # Further words can make it another quantity, such as an intermediate result.
        context = claim.tokens[start:end] if is_opening else claim.tokens
        is_verified = not self._count_extra_stems(context) and self._has_known_unit(claim, keys[0])
        return Detection(
            kind="quantity",
            start=claim.tokens[start].start,
            end=claim.tokens[end - 1].end,
            conflicts_with=keys[0].clause_text,
            is_verified=is_verified,
            criterion_id=keys[0].criterion_id,
        )

    def _is_key(self, fact: Fact) -> bool:
        mention = fact.mention
        if fact.is_given or fact.is_example or mention.duration or not self._is_value(mention):
            return False
        if any(
            token.text[:1].isdigit()
            for token in mention.tokens[max(mention.start - 2, 0) : mention.start]
        ):
            return False  # It continues a list: "terminals 1 and 2".
        is_in_first_sentence = (
            len(get_preceding_tokens(mention.tokens, mention.start)) == mention.start
        )
        return (
            is_in_first_sentence
            and self._is_bare(mention)
            and not is_rejected(mention.tokens, mention.start, mention.end)
            and not is_hypothetical(mention.tokens, mention.start)
            and not self._matches_fact(mention, is_given=True)
        )

    def _is_value(self, mention: Mention) -> bool:
        """Exclude operands, the pronoun "one", and identifiers such as "terminal 4"."""
        tokens, previous = mention.tokens, mention.previous_token
        if mention.is_operand:
            return False
        if mention.has_standard_unit:
            return True
        if tokens[mention.start].text == "one" and len(tokens) > 2:
            return False
        if any(part.name in self._known_stems for part in mention.unit.parts):
            return True
        is_after_word = previous and previous.kind is Kind.WORD
        if not previous or not is_after_word or previous.text in FUNCTION_WORDS:
            return True
        stem = get_content_stems([previous])[0]
        return stem in _ANSWER_STEMS or stem in _QUALIFIER_STEMS

    def _is_bare(self, mention: Mention) -> bool:
        """Return whether its clause adds almost nothing to the question but `mention`."""
        clause = mention.tokens[slice(*mention.clause_range)]
        return self._count_extra_stems(clause) <= MAX_EXTRA_STEM_COUNT

    def _has_known_unit(self, claim: Mention, key: Fact) -> bool:
        nouns = {part.name for part in claim.unit.parts if not part.is_standard}
        return nouns <= self._known_stems | {part.name for part in key.mention.unit.parts}

    def _count_extra_stems(self, tokens: Sequence[Token]) -> int:
        return len(set(get_content_stems(tokens)) - self._known_stems)

    def _is_comparable(self, claim: Mention, key: Mention) -> bool:
        if claim.unit.parts and key.unit.parts:
            return have_same_dimension(claim.unit, key.unit)
        if not claim.has_standard_unit:
            return not (claim.unit.parts and key.has_standard_unit)
        return any(have_same_dimension(claim.unit, CompoundUnit(u)) for u in self._question_units)

    def _matches_fact(self, claim: Mention, is_given: bool) -> bool:
        for fact in self._facts:
            if fact.is_given != is_given:
                continue
            expected = fact.mention
            if expected.has_standard_unit and claim.has_standard_unit:
                is_match = have_same_dimension(claim.unit, expected.unit) or not (
                    claim.unit.denominator or not expected.unit.denominator
                )
                if is_match and meets_expectation(claim, expected):
                    return True
            elif self._meets_unitless(claim, expected):
                return True
        return False

    def _meets_unitless(self, claim: Mention, expected: Mention) -> bool:
        """Compare as written, as percentages, and in each unit that the question names."""
        units = [expected.unit, claim.unit, *map(CompoundUnit, self._question_units)]
        if expected.has_standard_unit:
            units = [expected.unit, NO_UNIT]
        return any(meets_expectation(claim, replace(expected, unit=unit)) for unit in units)
