"""Evaluation of arithmetic tokens. Python's parser sees only operators and placeholder names."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache

from rubricate.models.verification.numbers.tokens import Kind, Token

MAX_TOKEN_COUNT = 120

# Operands are floats, so a huge power overflows in constant time.
_OPERATIONS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.BitOr: lambda subtrahend, minuend: minuend - subtrahend,
}
_PYTHON_OPERATORS = {"+": "+", "-": "-", "*": "*", "/": "/", "^": "**", "from": "|"}


def evaluate_expression(tokens: Sequence[Token], values: Sequence[float]) -> float | None:
    """Return the value of `tokens`, or None if it is malformed, too long, undefined or infinite.

    Args:
        values: The value to use for each number in `tokens`, in order.
    """
    return _evaluate_parts(_build_parts(tokens), values)


def evaluate_regroupings(tokens: Sequence[Token], values: Sequence[float]) -> list[float]:
    """Return the values with omitted parentheses restored, as in "22 - 2 / 5" for (22 - 2) / 5.

    The groupings are strictly left to right, and with a division applied last.
    """
    parts = _build_parts(tokens)
    if "(" in parts:
        return []
    left_to_right = ["("] * len(values) + [f"{p})" if p[0] == "n" else p for p in parts]
    groupings = [left_to_right]
    for index in [index for index, part in enumerate(parts) if part == "/"][:2]:
        groupings.append(["(", *parts[:index], ")/(", *parts[index + 1 :], ")"])
    results = (_evaluate_parts(grouping, values) for grouping in groupings)
    return [result for result in results if result is not None]


def _build_parts(tokens: Sequence[Token]) -> list[str]:
    parts, number_count, follows_operand = [], 0, False
    for token in tokens:
        if follows_operand and token.kind in (Kind.NUMBER, Kind.OPEN):
            parts.append("*")
        if token.kind is Kind.NUMBER:
            parts.append(f"n{number_count}")
            number_count += 1
        elif token.kind is Kind.OPERATOR:
            parts.append(_PYTHON_OPERATORS[token.text])
        else:
            parts.append("(" if token.kind is Kind.OPEN else ")")
        follows_operand = token.ends_operand
    return parts


def _evaluate_parts(parts: Sequence[str], values: Sequence[float]) -> float | None:
    tree = _parse_source(" ".join(parts)) if len(parts) <= MAX_TOKEN_COUNT else None
    if tree is None:
        return None
    try:
        result = _evaluate_node(tree, values)
    except (ArithmeticError, ValueError):
        return None
    return result if math.isfinite(result) else None


@lru_cache(maxsize=1024)
def _parse_source(source: str) -> ast.expr | None:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError:
        return None


def _evaluate_node(node: ast.expr, values: Sequence[float]) -> float:
    match node:
        case ast.Name(id=name):
            return float(values[int(name[1:])])
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate_node(operand, values)
        case ast.BinOp(left=left, op=operation, right=right):
            operands = _evaluate_node(left, values), _evaluate_node(right, values)
            return _OPERATIONS[type(operation)](*operands)
    raise ValueError(f"Unsupported node {type(node).__name__}: expected a number or an operation.")
