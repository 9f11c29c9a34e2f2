"""Recognition of the unit after a number, and conversion between units."""

import re
from functools import cache
from typing import Any, NamedTuple

from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.words import FUNCTION_WORDS, is_negation

# By dimension: pint's name for a unit, then its aliases. Plurals are derived. With this table, pint
# is needed only for conversion, and its obscure names ("a", "at", "are") do not match prose.
_UNIT_NAMES = {
    "length": """inch inches, foot feet ft, yard yd, mile mi, meter metre m, nanometer nm,
        micrometer micron µm μm, millimeter millimetre mm, centimeter centimetre cm,
        kilometer kilometre km""",
    "time": """nanosecond ns, microsecond µs μs, millisecond ms msec, second sec s, minute min,
        hour hr h, day, week wk, month, year yr y, ten_years decade, century centuries""",
    "mass": "milligram mg, gram g, kilogram kilo kg, ounce oz, pound lb, tonne",
    "volume": "milliliter millilitre ml, liter litre l, pint, quart qt, gallon gal",
    "voltage": "millivolt mv, volt v, kilovolt kv",
    "current": "milliampere milliamp, ampere amp",
    "resistance": "ohm ω, kiloohm kω",
    "force": "newton n, kilonewton kn",
    "energy": "joule j, kilojoule kj, calorie cal, kilocalorie kcal, kilowatt_hour kwh",
    "power": "watt w, kilowatt kw",
    "pressure": "pascal pa, kilopascal kpa, atm, psi",
    "frequency": "hertz hz, kilohertz khz, megahertz mhz, gigahertz ghz",
    "substance": "mole mol, millimole mmol",
    "information": "bit, byte, kilobyte, megabyte, gigabyte, kilobit kbit, megabit mbit",
    "money": "dollar, us_cent cent",
    # Temperatures are not converted, because a reading and a difference convert differently.
    "degree": "degree °",
    "celsius": "celsius °c",
    "fahrenheit": "fahrenheit °f",
    "kelvin": "kelvin",
    "percent": "percent %",
}
_NON_NOUNS = FUNCTION_WORDS | frozenset(
    """plus minus times divided multiplied over out equal equals makes gives leaves get got per each
    every more less fewer only vs versus after before between instead now ago both all until either
    whereas compared squared cubed yearly annually monthly weekly daily hourly mod modulo choose
    remainder means like through up down away take how why thus therefore hence""".split()  # noqa: SIM905
)
_PERIODS = {
    "yearly": "year",
    "annually": "year",
    "monthly": "month",
    "weekly": "week",
    "daily": "day",
    "hourly": "hour",
}
_SPEEDS = {"mph": "mile", "kph": "km", "kmh": "km"}

_NAME_PATTERN = re.compile(
    r"(?P<gap> {0,2}|-)(?:(?:degrees? |° ?)(?P<scale>celsius|fahrenheit|[cf])\b"
    r"|(?P<power>(?:square|sq\.?|cubic) )?(?P<name>%|°|per cent\b|[^\W\d_²³]{1,30}+(?![\d_'’])))"
    r"(?P<exponent>[²³]|\^[23]\b)?",
    re.IGNORECASE,
)
_DENOMINATOR_PATTERN = re.compile(
    r"(?:(?P<explicit> ?/ ?| per )| (?:(?:in|for) )?(?:an?|each|every) )"
    r"(?P<name>[^\W\d_²³]{1,30}+)(?![\d_(])(?P<exponent>[²³]|\^[23]\b| squared)?"
    rf"| (?P<period>(?a:{'|'.join(_PERIODS)}))\b",
    re.IGNORECASE,
)


class Unit(NamedTuple):
    """A standard unit, or a counted noun, which is its own dimension."""

    name: str
    dimension: str
    is_standard: bool = True


class CompoundUnit(NamedTuple):
    """Either part can be absent: "4 feet" has no denominator, and "4 a year" no numerator."""

    numerator: Unit | None = None
    denominator: Unit | None = None
    may_be_variable: bool = False
    """Whether it is one letter, as in "2m", which can also be algebra."""

    @property
    def parts(self) -> list[Unit]:
        return [part for part in (self.numerator, self.denominator) if part]


NO_UNIT = CompoundUnit()
UNITS = {
    alias: Unit(names.split()[0], dimension)
    for dimension, entries in _UNIT_NAMES.items()
    for names in entries.split(",")
    for alias in names.split()
}
PERCENT = UNITS["percent"]
DOLLAR = UNITS["dollar"]


def find_unit(word: str) -> Unit | None:
    """Return the standard unit with the lower-case name or plural `word`."""
    return UNITS.get(word) or (UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)


def match_unit(text: str, offset: int) -> tuple[CompoundUnit, int]:
    """Return the unit of the number that ends at `offset`, and the offset after that unit."""
    numerator, may_be_variable = None, False
    if match := _NAME_PATTERN.match(text, offset):
        name = f"°{match['scale'][0]}" if match["scale"] else match["name"].replace(" ", "")
        name = name.lower()
        if name in _SPEEDS:
            return CompoundUnit(UNITS[_SPEEDS[name]], UNITS["hour"]), match.end()
        numerator = find_unit(name) or (_parse_noun(name) if match["gap"] else None)
        if numerator:
            offset, may_be_variable = match.end(), len(name) == 1 and name.isalpha()
            numerator = _apply_exponent(numerator, match["power"] or match["exponent"])
    denominator = None
    if match := _DENOMINATOR_PATTERN.match(text, offset):
        name = _PERIODS[match["period"].lower()] if match["period"] else match["name"].lower()
        denominator = find_unit(name) or (_parse_noun(name) if match["explicit"] else None)
        if "/" in match[0] and not numerator and (len(name) == 1 or not find_unit(name)):
            denominator = None  # A division by a variable, as in "20/n".
        if denominator:
            offset, may_be_variable = match.end(), False
            denominator = _apply_exponent(denominator, match["exponent"])
    return CompoundUnit(numerator, denominator, may_be_variable), offset


def is_convertible(source: Unit | None, target: Unit | None) -> bool:
    return source is not None and target is not None and source.dimension == target.dimension


def compute_factor(source: Unit | None, target: Unit | None) -> float:
    """Return the number of `target` units in one `source` unit, or 1 if they are inconvertible."""
    if source is None or target is None or source == target or not is_convertible(source, target):
        return 1.0
    return _query_factor(source.name, target.name)


def convert_value(value: float, source: CompoundUnit, target: CompoundUnit) -> float:
    """Convert each part of `source` that has the dimension of the same part of `target`."""
    return (
        value
        * compute_factor(source.numerator, target.numerator)
        / compute_factor(source.denominator, target.denominator)
    )


def stem_inflected_word(word: str) -> str:
    """Like `stem_word`, but also equal for the inflections of a short word: "cat" and "cats"."""
    return stem_word(word.removesuffix("'s").removesuffix("s").removesuffix("ed"))


def _parse_noun(word: str) -> Unit | None:
    if len(word) < 3 or word in _NON_NOUNS or is_negation(word):
        return None
    stem = stem_inflected_word(word)
    return Unit(stem, f"count of {stem}", is_standard=False)


def _apply_exponent(unit: Unit, exponent: str | None) -> Unit:
    if not exponent:
        return unit
    power = 3 if exponent.lower().startswith(("cubic", "³", "^3")) else 2
    name = f"{unit.name}**{power}"
    return Unit(name, f"{unit.dimension}**{power}", unit.is_standard)


@cache
def _query_factor(source_name: str, target_name: str) -> float:
    """Both names come from `_UNIT_NAMES`, so pint never parses a student's text."""
    return float(_load_registry().convert(1.0, source_name, target_name))


@cache
def _load_registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("ten_years = 10 * year")  # In pint, a decade is a logarithmic unit.
    registry.define("dollar = [money]")
    registry.define("us_cent = dollar / 100")
    return registry
