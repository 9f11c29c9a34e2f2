"""Numbers as written, in digits or in words, and the precision that each implies."""

import math
import re
import unicodedata
from typing import NamedTuple

from rubricate.platform.text.stemming import convert_number_word

MAX_DIGIT_COUNT = 15
READING_COUNT = 3
# Covers the floating-point error of a short calculation.
RELATIVE_EPSILON = 1e-12

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_DENOMINATORS = {"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5}
_DENOMINATORS |= {"sixth": 6, "seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}
_DIGIT_WORD = "one|two|three|four|five|six|seven|eight|nine"
_TEEN_WORD = "ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
_TENS_WORD = "(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_SMALL = rf"(?:{_TENS_WORD}(?:[- ](?:{_DIGIT_WORD}))?|{_TEEN_WORD}|{_DIGIT_WORD}|zero)\b"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_FRACTION = rf"(?:{'|'.join(_DENOMINATORS)})s?\b"
_SUFFIX = rf"(?: and (?:a|{_DIGIT_WORD})[- ]{_FRACTION})?"

NUMBER_START_REGEX = rf"[0-9¼-¾⅐-⅞]|\b(?:{_SMALL}|{_SCALE}|{_FRACTION})"
WORDS_REGEX = (
    rf"\b(?:(?:a|{_DIGIT_WORD})[- ]{_FRACTION}|half(?= of\b)"
    rf"|(?:{_SMALL}(?: point(?: (?:zero|{_DIGIT_WORD})\b){{1,6}}| {_SMALL})?|a(?= {_SCALE}))"
    rf"(?: {_SCALE}(?: (?:and )?{_SMALL})?){{0,5}}{_SUFFIX})"
)
DIGITS_REGEX = (
    r"(?:[0-9]++(?:[.,:][0-9]++| : [0-9]++| 0[0-9]{2}\b)*+|(?<![\w.)])\.[0-9]++)"
    rf"(?:e[-+]?[0-9]{{1,2}}\b| ?[x×*·] ?10\^[-−]?[0-9]{{1,2}}\b| ?[¼-¾⅐-⅞]|(?: {_SCALE}){{1,2}})?"
    rf"{_SUFFIX}|[¼-¾⅐-⅞]"
)

_MANTISSA_PATTERN = re.compile(r"[0-9.,]*(?: 0[0-9]{2})*")
_EXPONENT_PATTERN = re.compile(r"(?:e| ?[x×*·] ?10\^)([-+]?[0-9]+)(.*)")
_GROUPED_PATTERN = re.compile(
    r"[1-9][0-9]{0,2}(?P<separator>[., ])[0-9]{3}(?:(?P=separator)[0-9]{3})*"
    r"(?:(?!(?P=separator))[.,](?P<decimals>[0-9]+))?"
)
_PLAIN_PATTERN = re.compile(r"(?:0|[1-9][0-9]*)?(?:[.,](?P<decimals>[0-9]+))?")


class Literal(NamedTuple):
    value: float
    resolution: float = 1.0
    """The value of the last written digit, or 0 for an exact fraction."""

    def is_rounding_of(self, exact: float) -> bool:
        """Return whether rounding or truncating `exact` to this resolution gives this value."""
        if is_equal(exact, self.value):
            return True
        excess = math.copysign(1, self.value or exact) * (exact - self.value)
        return -self.resolution * 0.500001 <= excess < self.resolution * 0.999999

    def drop_trailing_zeros(self) -> "Literal":
        """Treat trailing zeros as insignificant, so that 2500 has a resolution of 100."""
        digits = f"{self.value:.0f}"
        if self.resolution != 1 or not self.value:
            return self
        return Literal(self.value, 10.0 ** (len(digits) - len(digits.rstrip("0"))))


Readings = tuple[Literal, ...]
"""A number in three conventions, since "1,250" and "1.250" are ambiguous: with a decimal point,
with a decimal comma, and with either."""


def is_equal(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=RELATIVE_EPSILON, abs_tol=0 if second else 1e-12)


def format_number(value: float) -> str:
    return f"{value + 0:.15g}" if abs(value - round(value)) < 1e-9 < abs(value) else f"{value:.6g}"


def parse_digits(text: str) -> Readings | None:
    """Parse a match of `DIGITS_REGEX`. Return None for a time, ratio, list, version or code."""
    text = text.casefold().replace("−", "-")
    mantissa = match[0] if (match := _MANTISSA_PATTERN.match(text)) else ""
    suffix = text[len(mantissa) :]
    if ":" in suffix or sum(map(str.isdigit, mantissa)) > MAX_DIGIT_COUNT:
        return None
    readings = _parse_mantissa(mantissa)
    if not readings or not suffix:
        return readings
    scale, fraction = 1.0, 0.0
    if exponent := _EXPONENT_PATTERN.fullmatch(suffix):
        scale, suffix = 10.0 ** int(exponent[1]), exponent[2]
    suffix, _, fraction_words = suffix.partition(" and ")
    for word in suffix.split():
        scale *= _SCALES.get(word, 1)
        fraction += 0 if word in _SCALES else unicodedata.numeric(word, 0)
    fraction += _parse_cardinal(fraction_words).value
    return tuple(
        Literal(value * scale + fraction, 0 if fraction else resolution * scale)
        for value, resolution in readings
    )


def parse_words(text: str) -> Readings | None:
    """Parse a match of `WORDS_REGEX`. Return None for adjacent numbers ("nineteen forty")."""
    text = text.casefold()
    is_one_number = re.fullmatch(_SMALL, text) or not re.match(f"(?>{_SMALL}) {_SMALL}", text)
    if not is_one_number or not text.isascii():
        return None
    if mixed := re.fullmatch(rf"(.+) and (\w+[- ]{_FRACTION})", text):
        literal = Literal(_parse_cardinal(mixed[1]).value + _parse_cardinal(mixed[2]).value, 0)
    else:
        literal = _parse_cardinal(text)
    return (literal,) * READING_COUNT


def _parse_mantissa(text: str) -> Readings | None:
    decimal = grouped = None
    if match := _PLAIN_PATTERN.fullmatch(text):
        resolution = 10.0 ** -len(match["decimals"] or "")
        decimal = Literal(float(text.replace(",", ".") or 0), resolution)
    if match := _GROUPED_PATTERN.fullmatch(text):
        decimal_count = len(match["decimals"] or "")
        grouped = Literal(int(re.sub(r"\D", "", text)) / 10**decimal_count, 10.0**-decimal_count)
    if decimal and grouped:
        return (grouped, decimal, decimal) if "," in text else (decimal, grouped, decimal)
    literal = decimal or grouped
    return (literal,) * READING_COUNT if literal else None


def _parse_cardinal(text: str) -> Literal:
    total, group, resolution, is_decimal = 0.0, 0.0, 1.0, False
    for word in text.replace("-", " ").split():
        if denominator := _DENOMINATORS.get(word.removesuffix("s")):
            group, resolution = (group or 1) / denominator, 0
        elif scale := _SCALES.get(word):
            group, resolution, is_decimal = (group or 1) * scale, resolution * scale, False
            if scale >= 1000:
                total, group = total + group, 0
        elif word == "point":
            is_decimal = True
        elif (digits := convert_number_word(word)).isdigit() or word == "zero":
            resolution = resolution / 10 if is_decimal else 1
            group += resolution * (0 if word == "zero" else int(digits))
    return Literal(total + group, resolution)
