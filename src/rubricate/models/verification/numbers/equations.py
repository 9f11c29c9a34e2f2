"""Extraction of the equations and inequalities whose sides contain only numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rubricate.models.verification.numbers.expressions import MAX_TOKEN_COUNT
from rubricate.models.verification.numbers.tokens import Kind, Token
from rubricate.platform.text.words import FUNCTION_WORDS

_MATH_KINDS = frozenset([Kind.NUMBER, Kind.OPERATOR, Kind.RELATION, Kind.OPEN, Kind.CLOSE])
# Next to an expression, these words are part of it, so its numbers alone do not give its value.
_FUNCTION_NAMES = frozenset(
    """sqrt root log log2 log10 ln lg exp sin cos tan abs floor ceil round choose factorial pi mod
    twice double triple half times divided multiplied squared cubed""".split()  # noqa: SIM905
)
_AGGREGATE_NAMES = frozenset(["average", "mean", "avg", "median", "midpoint"])


@dataclass(frozen=True)
class Side:
    tokens: Sequence[Token]
    start: int
    """The index of its first token in the text's tokens."""
    is_delimited: bool = True
    """False if a leading dash was dropped, which may have been a minus sign."""

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)

    @property
    def numbers(self) -> list[Token]:
        return [token for token in self.tokens if token.kind is Kind.NUMBER]

    @property
    def operators(self) -> list[str]:
        return [token.text for token in self.tokens if token.kind is Kind.OPERATOR]

    @property
    def is_literal(self) -> bool:
        return len(self.numbers) == 1


@dataclass(frozen=True)
class Equation:
    """Two adjacent sides of a chain such as `22 - 2 = 20 / 5 = 4`."""

    left: Side
    relation: Token
    right: Side
    is_first: bool
    is_last: bool


def extract_equations(tokens: Sequence[Token]) -> Iterator[Equation]:
    for start, end in _find_runs(tokens):
        indices = [index for index in range(start, end) if tokens[index].kind is Kind.RELATION]
        if not indices:
            continue
        bounds = pairwise([start - 1, *indices, end])
        sides = [_build_side(tokens, before + 1, after) for before, after in bounds]
        for position, (left, right) in enumerate(pairwise(sides)):
            if left and right:
                is_last = position == len(indices) - 1
                yield Equation(left, tokens[indices[position]], right, position == 0, is_last)


def _find_runs(tokens: Sequence[Token]) -> Iterator[tuple[int, int]]:
    """Yield the index ranges of consecutive mathematical tokens."""
    start = 0
    for index, token in enumerate(tokens):
        if token.kind not in _MATH_KINDS:
            if index - start > 2:
                yield start, index
            start = index + 1
        elif index > start and _starts_statement(tokens, index):
            yield start, index
            start = index
    yield start, len(tokens)


def _starts_statement(tokens: Sequence[Token], index: int) -> bool:
    """Return whether juxtaposition at `index` separates statements instead of multiplying."""
    previous, token = tokens[index - 1], tokens[index]
    if not previous.ends_operand:
        return False
    if token.kind is Kind.NUMBER:
        return previous.kind is Kind.NUMBER or previous.end < token.start
    if token.kind is Kind.OPEN:
        for inner in tokens[index + 1 : index + MAX_TOKEN_COUNT]:
            if inner.kind is Kind.CLOSE:
                break
            if inner.kind is Kind.RELATION or inner.kind not in _MATH_KINDS:
                return True
    return False


def _build_side(tokens: Sequence[Token], start: int, end: int) -> Side | None:
    """Trim enclosing punctuation. Return None if the range is only part of an expression."""
    if not 0 < end - start <= MAX_TOKEN_COUNT:
        return None
    depth = sum((t.kind is Kind.OPEN) - (t.kind is Kind.CLOSE) for t in tokens[start:end])
    while depth > 0 and tokens[start].kind is Kind.OPEN and start < end - 1:
        start, depth = start + 1, depth - 1
    while depth < 0 and tokens[end - 1].kind is Kind.CLOSE and start < end - 1:
        end, depth = end - 1, depth + 1
    if depth or _continues_left(tokens, start, end) or _continues_right(tokens, end):
        return None
    if any(a.kind is Kind.CLOSE and b.kind is Kind.NUMBER for a, b in pairwise(tokens[start:end])):
        return None  # In pasted text, "(1.03)25" is a power that lost its superscript.
    first, previous = tokens[start], tokens[start - 1] if start else None
    if first.text == "-" and not (previous and previous.kind in (Kind.RELATION, Kind.OPEN)):
        if previous and previous.kind is Kind.WORD and _is_variable(previous):
            return None
        is_spaced = end - start > 1 and first.end < tokens[start + 1].start
        is_label_dash = previous and previous.kind is Kind.WORD and previous.end == first.start
        if not first.is_verbal and (is_spaced or is_label_dash):
            return Side(tokens[start + 1 : end], start + 1, is_delimited=False)
        if first.is_verbal and previous and not _is_prose(previous):
            return None
    return Side(tokens[start:end], start)


def _continues_left(tokens: Sequence[Token], start: int, end: int) -> bool:
    if start == 0:
        return False
    previous, first = tokens[start - 1], tokens[start]
    if previous.kind is Kind.WORD:
        words = [token.text for token in tokens[max(start - 3, 0) : start]]
        has_division = any(token.text == "/" for token in tokens[start:end])
        operand = tokens[start - 2] if start > 1 and previous.text == "of" else previous
        return (
            (previous.end == first.start and first.text != "-")
            or operand.text in _FUNCTION_NAMES
            or operand.kind in (Kind.NUMBER, Kind.UNKNOWN)
            or previous.text == "x"
            or (not has_division and not _AGGREGATE_NAMES.isdisjoint(words))
        )
    if previous.kind is Kind.NUMBER and (unit := previous.unit.numerator) and not unit.is_standard:
        # A word between two numbers can be an unknown operator, unless it follows a result.
        return start < 2 or tokens[start - 2].kind is not Kind.RELATION
    if previous.text == "," and start > 2 and tokens[start - 3].kind is Kind.OPERATOR:
        return tokens[start - 2].text == "0"  # A space after a decimal comma: "2 * 0, 6 * 3".
    is_attached = previous.end == first.start
    return previous.kind is Kind.UNKNOWN or (is_attached and previous.text in ("!", "."))


def _continues_right(tokens: Sequence[Token], end: int) -> bool:
    if end == len(tokens):
        return False
    following = tokens[end]
    if following.kind is Kind.WORD:
        is_unitless = tokens[end - 1].unit.numerator is None
        return following.text in _FUNCTION_NAMES or (is_unitless and _is_variable(following))
    unit = tokens[end - 1].unit.numerator
    if unit and unit.is_standard and _is_lone_number(tokens, end):
        return True  # A compound quantity: "1 hour 15".
    is_call = following.kind is Kind.OPEN and following.start == tokens[end - 1].end
    return following.kind is Kind.UNKNOWN or is_call or bool(unit and unit.name in _FUNCTION_NAMES)


def _is_lone_number(tokens: Sequence[Token], index: int) -> bool:
    has_operator = any(token.kind is Kind.OPERATOR for token in tokens[index + 1 : index + 2])
    return tokens[index].kind is Kind.NUMBER and not has_operator


def _is_variable(word: Token) -> bool:
    return len(word.text) == 1 and word.text not in ("a", "i")


def _is_prose(token: Token) -> bool:
    return token.kind is not Kind.WORD or token.text in FUNCTION_WORDS
