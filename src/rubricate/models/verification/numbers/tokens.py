"""Tokenization of prose that contains mathematics. Operators in words become symbols."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

from rubricate.models.verification.numbers.literals import (
    DIGITS_REGEX,
    NUMBER_START_REGEX,
    READING_COUNT,
    WORDS_REGEX,
    Literal,
    Readings,
    parse_digits,
    parse_words,
)
from rubricate.models.verification.numbers.units import (
    DOLLAR,
    NO_UNIT,
    PERCENT,
    CompoundUnit,
    is_convertible,
    match_unit,
)


class Kind(Enum):
    NUMBER = auto()
    OPERATOR = auto()
    RELATION = auto()
    OPEN = auto()
    CLOSE = auto()
    WORD = auto()
    SEPARATOR = auto()
    SENTENCE_END = auto()
    UNKNOWN = auto()
    """Notation that is not interpreted, and that makes an adjacent expression uncheckable."""


@dataclass(slots=True)
class Token:
    kind: Kind
    text: str
    """In lower case. For an operator or a relation, its symbol."""
    start: int
    end: int
    """For a number, the offset after its unit."""
    readings: Readings = ()
    unit: CompoundUnit = NO_UNIT
    is_verbal: bool = False
    """Whether this number, operator or relation is written in words."""

    @property
    def value(self) -> float:
        return self.readings[0].value

    @property
    def ends_operand(self) -> bool:
        return self.kind is Kind.NUMBER or self.kind is Kind.CLOSE


APPROXIMATION_REGEX = "about|around|roughly|approx(?:imately|\\.)?|almost|nearly|close to|like"

_TOKEN_PATTERN = re.compile(
    r"(?P<UNKNOWN>0[xb][0-9a-f]\w*|[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{4}\b"
    r"|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}\b|[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}\b"
    r"|[=!]==?|<<|>>|//|\+/-|[-+*/]=|[√∛π∑∫±≠≡|&\\_%²³⁰¹⁴-⁹⁻#]|\n(?= ?[+*/×÷]))"
    rf"|(?P<digits>[$£€]?(?:{DIGITS_REGEX}))|(?P<words>{WORDS_REGEX})"
    r"|(?P<WORD>e\.g\.?|i\.e\.?|(?:vs|approx)\.|[^\W\d_]\w*(?:['’][a-z]+)?)"
    r"|(?P<SEPARATOR>[-=]{1,3}>|[,:→⇒—])"
    r"|(?P<RELATION><=|>=|~=|=~|= ?(?:ca\.|≈)|[=<>≤≥≈≃~])"
    r"|(?P<OPERATOR>\*\*|[-+*/^×÷·⋅∙−–])"
    r"|(?P<OPEN>[(\[{])|(?P<CLOSE>[)\]}])|(?P<SENTENCE_END>[.!?;\n])|(?P<foreign>\w+)",
    re.IGNORECASE,
)
_SYMBOLS = {"**": "^", "×": "*", "·": "*", "⋅": "*", "∙": "*", "÷": "/", "−": "-", "–": "-"}
_SYMBOLS |= {"≤": "<=", "≥": ">="}
_OPERAND_AHEAD = rf"(?= {{0,2}}(?:[-−]?[($£€]?\.?(?:{NUMBER_START_REGEX})|a (?:hundred|thousand)))"
# Patterns that apply only after an operand: the kind, the symbol and the phrase.
_INFIX_PHRASES = (
    (Kind.OPERATOR, "+", r"plus\b|added to\b"),
    (Kind.OPERATOR, "-", r"minus\b|take away\b"),
    (Kind.OPERATOR, "*", rf"multiplied (?:by|with)\b|(?:times|x){_OPERAND_AHEAD}"),
    (Kind.OPERATOR, "/", rf"divided? by\b|out of{_OPERAND_AHEAD}"),
    (Kind.OPERATOR, "^", r"(?:raised )?to the power(?: of)?\b"),
    (Kind.RELATION, ">", r"is (?:more|greater|bigger|larger) than\b"),
    (Kind.RELATION, "<", r"is (?:less|smaller|fewer) than\b"),
    (Kind.RELATION, "≈", rf"(?:=|is|equals|gives|makes) ?(?:{APPROXIMATION_REGEX})"),
    (Kind.RELATION, "=", r"(?:, )?(?:(?:which|that) )?(?:is equal to|equals?(?: to)?)\b"),
    (
        Kind.RELATION,
        "is",
        r"(?:, )?(?:(?:which |that )?(?:is(?: the same as)?|was|makes|leaves|comes (?:out )?to"
        r"|gives(?: you| us| me)?|(?:would|will) be)|that['’]?s|(?:and |to )?(?:you |u |we |i )?"
        rf"(?:get|got))(?: only| just| exactly)?{_OPERAND_AHEAD}",
    ),
)
_INFIX_PATTERN = re.compile(
    " {0,2}(?:" + "|".join(f"({phrase})" for _, _, phrase in _INFIX_PHRASES) + ")", re.IGNORECASE
)
_POWER_PATTERN = re.compile(r"([²³])(?![⁰¹²³⁴-⁹])| (squared|cubed)\b", re.IGNORECASE)
_MIXED_FRACTION_PATTERN = re.compile(r" (?:and )?([1-9][0-9]?)/([1-9][0-9]?)\b(?![.,/][0-9])( ?=)?")
_TIMES_PATTERN = re.compile(r"x ?[0-9(]", re.IGNORECASE)
_WORD_TAIL_PATTERN = re.compile(r"\w+")
# An operation that a verb introduces, as in "divide 20 by 5": the verb's prefix and the connective.
_PREFIX_OPERATIONS = {
    ("divid", "by"): "/",
    ("multi", "by"): "*",
    ("multi", "and"): "*",
    ("produ", "and"): "*",
    ("add", "and"): "+",
    ("add", "to"): "+",
    ("added", "and"): "+",
    ("added", "to"): "+",
    ("sum", "and"): "+",
    ("subtr", "from"): "from",
}
_PREFIX_CONNECTIVES = {connective for _, connective in _PREFIX_OPERATIONS}


def tokenize_text(text: str) -> list[Token]:
    tokens: list[Token] = []
    offset = 0
    while match := _TOKEN_PATTERN.search(text, offset):
        group, offset = match.lastgroup or "", match.end()
        if group in ("digits", "words"):
            tokens.append(_read_number(text, match, tokens[-1] if tokens else None))
            _resolve_previous_tokens(tokens)
        elif match[0] == "\n" and tokens and tokens[-1].kind is Kind.OPERATOR:
            continue
        else:
            tokens.append(_build_token(match))
        if tokens[-1].ends_operand:
            tokens += _read_infix_tokens(text, tokens[-1].end)
        offset = max(offset, tokens[-1].end)
    return tokens


def get_unit_text(text: str, number: Token) -> str:
    """Return the unit of `number` as written, with its leading space."""
    if number.unit == NO_UNIT:
        return ""
    written = text[number.start : number.end].lstrip("$£€")[len(number.text) :]
    return re.sub(r"^ (?:and )?[0-9]+/[0-9]+", "", written)


def _build_token(match: re.Match[str]) -> Token:
    kind, text = Kind.__members__.get(match.lastgroup or "", Kind.UNKNOWN), match[0].lower()
    if kind is Kind.WORD and text in ("plus", "minus", "negative"):
        return Token(Kind.OPERATOR, "+" if text == "plus" else "-", *match.span(), is_verbal=True)
    if kind is Kind.RELATION and text not in ("=", "<", ">", "<=", ">=", "≤", "≥"):
        text = "≈"
    return Token(kind, _SYMBOLS.get(text, text), *match.span())


def _read_number(text: str, match: re.Match[str], previous: Token | None) -> Token:
    is_verbal, literal_text = match.lastgroup == "words", match[0].lstrip("$£€")
    readings = parse_words(literal_text) if is_verbal else parse_digits(literal_text)
    end = match.end()
    fraction = _MIXED_FRACTION_PATTERN.match(text, end) if literal_text.isdecimal() else None
    if readings and fraction and int(fraction[1]) < int(fraction[2]):
        # In "36 - 6 = 30 15/30 = 0.5", the fraction can start another equation.
        is_ambiguous = fraction[3] and previous and previous.kind is Kind.RELATION
        literal = Literal(readings[0].value + int(fraction[1]) / int(fraction[2]), 0)
        readings, end = None if is_ambiguous else (literal,) * READING_COUNT, fraction.end(2)
    if "^" in literal_text and previous and previous.text in ("/", "^"):
        readings = None  # "6 / 2 x 10^3" has two groupings.
    unit, unit_end = match_unit(text, end)
    if unit.numerator == PERCENT and re.match(r" ?[0-9]", text[unit_end : unit_end + 2]):
        readings = None  # The modulo operator.
    if literal_text != match[0]:
        unit = CompoundUnit(DOLLAR, unit.denominator)
    tail = _WORD_TAIL_PATTERN.match(text, unit_end)
    if tail and not (_TIMES_PATTERN.match(text, unit_end) or _POWER_PATTERN.match(text, unit_end)):
        readings, unit_end = None, tail.end()  # An ordinal, a term such as "2x", or an identifier.
    kind = Kind.NUMBER if readings else Kind.UNKNOWN
    return Token(
        kind, literal_text.lower(), match.start(), unit_end, readings or (), unit, is_verbal
    )


def _read_infix_tokens(text: str, offset: int) -> list[Token]:
    """Read the power and the verbal operator or relation that follow an operand, if any."""
    tokens = []
    if power := _POWER_PATTERN.match(text, offset):
        exponent = unicodedata.digit(power[1]) if power[1] else 3 - (len(power[2]) > len("cubed"))
        readings = (Literal(exponent),) * READING_COUNT
        tokens.append(Token(Kind.OPERATOR, "^", offset, offset))
        tokens.append(Token(Kind.NUMBER, str(exponent), *power.span(), readings))
        offset = power.end()
    if (match := _INFIX_PATTERN.match(text, offset)) and match.lastindex:
        kind, symbol, _ = _INFIX_PHRASES[match.lastindex - 1]
        is_verbal = len(match[match.lastindex]) > 1
        tokens.append(Token(kind, symbol, *match.span(match.lastindex), is_verbal=is_verbal))
    return tokens


def _resolve_previous_tokens(tokens: list[Token]) -> None:
    """Reinterpret the tokens before the last one, now that it is known to be a number."""
    if len(tokens) < 2 or tokens[-1].kind is not Kind.NUMBER:
        return
    current, connective = tokens[-1], tokens[-2]
    left = tokens[-3] if len(tokens) > 2 and connective.kind is Kind.WORD else connective
    if left.kind is not Kind.NUMBER:
        return
    if symbol := _find_connective_operator(tokens, left, connective.text):
        connective.kind, connective.text, connective.is_verbal = Kind.OPERATOR, symbol, True
    elif left is connective or connective.text == "and":
        first_unit, second_unit = left.unit.numerator, current.unit.numerator
        is_compound = first_unit != second_unit and is_convertible(first_unit, second_unit)
        is_digit_group = left is connective and left.unit == NO_UNIT and len(current.text) == 3
        if is_compound or (is_digit_group and current.text.isdecimal()):
            # "4 feet 2 inches" and "12 500" can each be one number or two.
            left.kind = current.kind = Kind.UNKNOWN


def _find_connective_operator(tokens: list[Token], left: Token, connective: str) -> str | None:
    is_fraction = left.readings[0].resolution == 0 or (len(tokens) > 4 and tokens[-4].text == "/")
    if connective == "of" and (left.unit.numerator == PERCENT or is_fraction):
        return "*"
    if connective == "over" and left.unit == tokens[-1].unit == NO_UNIT:
        # In parentheses, "(6 over 3)" is usually a binomial coefficient.
        return None if len(tokens) > 3 and tokens[-4].kind is Kind.OPEN else "/"
    if connective in _PREFIX_CONNECTIVES:
        verbs = [token.text[:5] for token in tokens[-5:-3] if token.text not in ("of", "the")]
        return _PREFIX_OPERATIONS.get((verbs[-1], connective)) if verbs else None
    return None
