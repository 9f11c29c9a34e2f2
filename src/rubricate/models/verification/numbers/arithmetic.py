"""Verification of an equation, giving the writer every plausible interpretation of it."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product

from rubricate.models.verification.detection import Detection
from rubricate.models.verification.numbers.equations import Equation, Side
from rubricate.models.verification.numbers.expressions import (
    evaluate_expression,
    evaluate_regroupings,
)
from rubricate.models.verification.numbers.literals import (
    READING_COUNT,
    Literal,
    format_number,
    is_equal,
)
from rubricate.models.verification.numbers.stance import (
    get_following_tokens,
    get_preceding_tokens,
    is_rejected,
)
from rubricate.models.verification.numbers.tokens import Kind, Token, get_unit_text
from rubricate.models.verification.numbers.tolerance import is_acceptable_result
from rubricate.models.verification.numbers.units import (
    NO_UNIT,
    PERCENT,
    CompoundUnit,
    Unit,
    compute_factor,
    is_convertible,
)
from rubricate.platform.text.words import FUNCTION_WORDS

CONTEXT_CHARACTER_COUNT = 200
MAX_UNIT_COUNT = 4

NUMBER_SYSTEM_PATTERN = re.compile(
    r"\b(?:in binary|binary (?:number|addition|arithmetic|digit|sum)s?|hex(?:adecimal)?|octal"
    r"|base[- ](?:[2-9]|1[1-6]|two|eight)|mod(?:ul(?:o|us|ar))?|xor|bitwise|boolean|overflows?"
    r"|wraps?|complement|o'clock|concatenat\w+|(?<=[0-9] )[ap]\.?m)\b",
    re.IGNORECASE,
)
# A result can be in another unit than its unlabeled operands, as in "20 / 5 = 48 inches".
_IMPLICIT_FACTORS = (12, 24, 60, 100, 1000, 3600)
# A number after one of these words belongs to a longer phrase: "the delay after 2 hours is ...".
_PREPOSITIONS = frozenset(
    "of in on at by for from to with per after over every each than between".split()  # noqa: SIM905
)
_INEQUALITIES = ("<", ">", "<=", ">=")


def check_equation(text: str, tokens: Sequence[Token], equation: Equation) -> Detection | None:
    """Return a detection if `equation` is asserted, and false under every interpretation."""
    left, right = equation.left, equation.right
    if not _is_calculation(tokens, equation) or _is_true(equation) or _is_shorthand(text, equation):
        return None
    start, end = left.tokens[0].start, right.tokens[-1].end
    context = text[max(start - CONTEXT_CHARACTER_COUNT, 0) : end + CONTEXT_CHARACTER_COUNT]
    if is_rejected(tokens, left.start, right.end) or NUMBER_SYSTEM_PATTERN.search(context):
        return None
    is_regrouped = _is_true(equation, regroups=True)
    if is_regrouped and any(token.is_verbal for token in left.tokens):
        return None  # Words have no operator precedence.
    # "6 over 3" can be a binomial coefficient.
    return Detection(
        kind="arithmetic",
        start=start,
        end=end,
        conflicts_with=_describe_truth(text, equation),
        is_verified=not (is_regrouped or _is_ambiguous(equation) or " over " in text[start:end]),
    )


def _is_calculation(tokens: Sequence[Token], equation: Equation) -> bool:
    """Exclude the labels, ranges, legends and algebra that have the form of an equation."""
    left, relation, right = equation.left, equation.relation, equation.right
    if _evaluate_side(left) is None or _evaluate_side(right) is None:
        return False
    if _has_unlike_terms(left) or _has_unlike_terms(right):
        return False
    has_variable = [any(n.unit.may_be_variable for n in side.numbers) for side in (left, right)]
    is_unitless = [all(n.unit == NO_UNIT for n in side.numbers) for side in (left, right)]
    if has_variable[0] and is_unitless[1]:
        return False
    following = get_following_tokens(tokens, right.end)[:3]
    if relation.is_verbal and any(token.text in ("than", "as", "of") for token in following):
        return False
    last = right.numbers[-1]
    if relation.is_verbal and last.text == "one" and _has_noun(last):
        return False
    if not left.is_literal:
        return not _is_range_or_share(equation)
    preceding = get_preceding_tokens(tokens, left.start)
    word = preceding[-1].text if preceding and preceding[-1].kind is Kind.WORD else ""
    if word in _PREPOSITIONS:
        return False
    if right.is_literal and relation.text not in _INEQUALITIES:
        return _is_conversion(left.numbers[0], last)
    # After a noun, a number is an identifier: "trial 1 = 20 / 5".
    if (word and word not in FUNCTION_WORDS) or not (equation.is_first or equation.is_last):
        return False
    if relation.text in _INEQUALITIES:
        first_unit = left.numbers[0].unit
        is_comparable = first_unit[:2] == last.unit[:2] or _is_conversion(left.numbers[0], last)
        return is_comparable and equation.is_last and not _follows_inequality(tokens, left)
    return is_unitless[0] and not relation.is_verbal and equation.is_first and equation.is_last


def _follows_inequality(tokens: Sequence[Token], side: Side) -> bool:
    """A chain such as "3 > 1 > 2" is usually an order of identifiers."""
    return side.start > 0 and tokens[side.start - 1].text in _INEQUALITIES


def _has_noun(number: Token) -> bool:
    return number.unit.numerator is not None and not number.unit.numerator.is_standard


def _has_unlike_terms(side: Side) -> bool:
    """Detect sums such as "2 tens + 3 ones", "2m + 3" and "50 + 10%"."""
    if "+" not in side.operators and "-" not in side.operators:
        return False
    units = [number.unit for number in side.numbers]
    dimensions = {unit.numerator.dimension if unit.numerator else None for unit in units}
    if any(unit.may_be_variable or unit.numerator == PERCENT for unit in units):
        return len(dimensions) > 1
    return len(dimensions - {None}) > 1 and any(map(_has_noun, side.numbers))


def _is_range_or_share(equation: Equation) -> bool:
    """Detect "5-10 = 6 values", and "3/4 = 15 students", where the whole is implied."""
    left, right = equation.left, equation.right
    if len(left.tokens) != 3 or not right.is_literal or len(left.numbers) != 2:
        return False
    first, operator, second = left.tokens
    result = right.numbers[0]
    if operator.is_verbal and operator.text == "-":
        return False
    if operator.text == "-":
        is_tight = first.end + 1 == second.start
        return first.value < second.value and is_tight and not right.operators
    is_proper_fraction = operator.text == "/" and first.value < second.value
    is_count = result.value >= 1 and result.value.is_integer()
    return is_proper_fraction and is_count and result.unit.numerator != PERCENT


def _is_conversion(source: Token, target: Token) -> bool:
    pairs = [(a, b) for a, b in zip(source.unit[:2], target.unit[:2], strict=True) if a or b]
    if not all(is_convertible(*pair) for pair in pairs) or all(a == b for a, b in pairs):
        return False
    if source.unit.may_be_variable and target.unit.may_be_variable:
        return False
    # One small unit for many large units is the scale of a map: "1 cm = 5 km".
    is_scale = source.value == 1 <= target.value and compute_factor(*pairs[0]) < 1
    return not is_scale


def _evaluate_side(side: Side) -> float | None:
    return evaluate_expression(side.tokens, [number.value for number in side.numbers])


def _iter_unit_systems(equation: Equation) -> Iterator[dict[str, Unit]]:
    """Yield each choice of one unit per dimension, starting with the result's units."""
    numbers = equation.right.numbers + equation.left.numbers
    units = list(dict.fromkeys(u for n in numbers for u in n.unit.parts))[:MAX_UNIT_COUNT]
    dimensions = list(dict.fromkeys(unit.dimension for unit in units))
    result_units = numbers[0].unit.parts if equation.right.is_literal else []
    options = [
        [unit for unit in result_units if unit.dimension == dimension]
        or [unit for unit in units if unit.dimension == dimension]
        for dimension in dimensions
    ]
    for choice in product(*options):
        yield dict(zip(dimensions, choice, strict=True))
    if not (equation.left.is_literal and equation.right.is_literal):
        yield {}  # Units as mere labels: "4 feet * 12 = 48 inches", "1 / 4 * 100 = 25%".


def _compute_scale(unit: CompoundUnit, system: dict[str, Unit]) -> float:
    if unit.numerator == PERCENT and system:
        return 0.01
    numerator, denominator = (
        compute_factor(part, system.get(part.dimension)) if part else 1
        for part in (unit.numerator, unit.denominator)
    )
    return numerator / denominator


def _get_values(side: Side, system: dict[str, Unit], reading: int = 0) -> list[float]:
    return [n.readings[reading].value * _compute_scale(n.unit, system) for n in side.numbers]


def _is_true(equation: Equation, regroups: bool = False) -> bool:
    source, result = equation.left, equation.right
    is_reversed = source.is_literal and not result.is_literal
    if is_reversed:
        source, result = result, source
    numbers = source.numbers + result.numbers
    reading_count = READING_COUNT if any(len(set(n.readings)) > 1 for n in numbers) else 1
    for system, reading in product(_iter_unit_systems(equation), range(reading_count)):
        values = _get_values(source, system, reading)
        claimed = evaluate_expression(result.tokens, _get_values(result, system, reading))
        exact = evaluate_expression(source.tokens, values)
        if claimed is None or exact is None:
            return True
        resolution = 0.0
        if result.is_literal:
            number = result.numbers[0]
            resolution = number.readings[reading].resolution * _compute_scale(number.unit, system)
        for candidate in evaluate_regroupings(source.tokens, values) if regroups else [exact]:
            if equation.relation.text in _INEQUALITIES:
                difference = claimed - candidate if is_reversed else candidate - claimed
                holds = _satisfies_inequality(equation.relation.text, difference)
            else:
                holds = is_acceptable_result(
                    Literal(claimed, resolution),
                    candidate,
                    is_approximate=equation.relation.text == "≈",
                    has_rounded_inputs=not all(value.is_integer() for value in values),
                    units=[part for n in numbers for part in n.unit.parts],
                )
            if holds:
                return True
    return False


def _satisfies_inequality(symbol: str, difference: float) -> bool:
    if is_equal(difference, 0):
        return "=" in symbol
    return (difference > 0) == symbol.startswith(">")


def _is_shorthand(text: str, equation: Equation) -> bool:
    """Detect notation that is false as written, but that has a conventional true meaning."""
    left, right = equation.left, equation.right
    exact, claimed = _evaluate_side(left) or 0.0, _evaluate_side(right) or 0.0
    if equation.relation.text in _INEQUALITIES or (left.is_literal and right.is_literal):
        return False
    literal = right.numbers[0].readings[0]
    if not right.is_literal:
        # A running equality continues from the previous result: "22 - 2 = 20 / 5 = 4".
        operands = right.numbers[:1] if equation.is_last else right.numbers
        if any(_is_continued_value(number, exact) for number in operands):
            return True
    elif _is_binary_arithmetic(equation) or _is_factorial(text, right.numbers[0], exact):
        return True
    elif (unit := right.numbers[0].unit.numerator) and unit.is_standard:
        factors = [*_IMPLICIT_FACTORS, *(1 / factor for factor in _IMPLICIT_FACTORS)]
        is_unlabeled = not any(is_convertible(n.unit.numerator, unit) for n in left.numbers)
        if is_unlabeled and any(is_equal(exact * factor, claimed) for factor in factors):
            return True
    elif "/" in left.operators and 0 < exact < 1 and literal.is_rounding_of(100 * exact):
        return True
    # A dash can end a label: "step 1 - 22 - 2 = 20".
    if len(left.numbers) > 2 and left.tokens[1].text == "-":
        remainder = _evaluate_side(Side(left.tokens[2:], left.start + 2))
        return remainder is not None and literal.is_rounding_of(remainder)
    # With no space after a period or comma, two equations share a number: "20/5=4,30/15=2".
    first = left.numbers[0]
    return not equation.is_first and not left.is_literal and _may_be_two_numbers(first)


def _is_continued_value(number: Token, exact: float) -> bool:
    literals = [*number.readings, Literal(number.value / 100, number.readings[0].resolution / 100)]
    is_split = _may_be_two_numbers(number) and math.floor(number.value) == exact
    candidates = literals if number.unit.numerator == PERCENT else literals[:-1]
    return is_split or any(literal.is_rounding_of(abs(exact)) for literal in candidates)


def _may_be_two_numbers(number: Token) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]*,[1-9][0-9]*", number.text))


def _is_binary_arithmetic(equation: Equation) -> bool:
    left, result = equation.left, equation.right.numbers[0]
    digits = [number.text for number in (*left.numbers, result)]
    if any(set(number) - {"0", "1"} for number in digits):
        return False
    exact = evaluate_expression(left.tokens, [int(number, 2) for number in digits[:-1]])
    return exact == int(result.text, 2) or max(map(len, digits)) == 1


def _is_factorial(text: str, number: Token, exact: float) -> bool:
    has_mark = text[number.end : number.end + 1] == "!" and number.value in range(20)
    return has_mark and math.factorial(int(number.value)) == exact


def _is_ambiguous(equation: Equation) -> bool:
    """Return whether a false equation has a plausible meaning that is not a calculation."""
    left, relation, right = equation.left, equation.relation, equation.right
    if not left.is_delimited:
        return True
    if left.is_literal:
        has_unit = left.numbers[0].unit != NO_UNIT
        if relation.text in _INEQUALITIES:
            return relation.is_verbal or (not has_unit and left.numbers[0].value < 10)
        return not has_unit
    if any(map(_has_noun, left.numbers)):
        numbers = left.numbers + right.numbers
        return len({n.unit.numerator for n in numbers} - {None, PERCENT}) > 1
    if len(left.tokens) == 3 and left.operators in (["-"], ["/"]) and relation.text == "is":
        # A score or an idiom: "24/7 is 168 hours".
        unit = right.numbers[0].unit
        if left.tokens[0].end + 1 == left.tokens[2].start and unit.numerator:
            return not unit.denominator
    # A leading dash can be a bullet, and the order of a subtraction is often only a slip.
    exact, claimed = _evaluate_side(left) or 0.0, _evaluate_side(right) or 0.0
    return "-" in (left.tokens[0].text, left.tokens[1].text) and is_equal(-exact, claimed)


def _describe_truth(text: str, equation: Equation) -> str:
    source, result = equation.left, equation.right
    system = next(_iter_unit_systems(equation))
    source_text, result_text = (
        " ".join(text[side.tokens[0].start : side.tokens[-1].end].split())
        for side in (source, result)
    )
    exact, claimed = (
        evaluate_expression(side.tokens, _get_values(side, system)) or 0.0
        for side in (source, result)
    )
    if equation.relation.text in _INEQUALITIES:
        symbol = "=" if is_equal(exact, claimed) else "<" if exact < claimed else ">"
        return f"{source_text} {symbol} {result_text}"
    if not result.is_literal:
        result_truth = f"{result_text} = {format_number(claimed)}"
        source_truth = f"{source_text} = {format_number(exact)} and "
        return result_truth if source.is_literal else source_truth + result_truth
    number = result.numbers[0]
    is_percent = number.unit.numerator == PERCENT
    unit_text = "" if _has_noun(number) else get_unit_text(text, number)
    return f"{source_text} = {format_number(100 * exact if is_percent else exact)}{unit_text}"
