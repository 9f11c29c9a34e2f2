"""How far a stated result may be from the exact one."""

import math
from collections.abc import Sequence

from rubricate.models.verification.numbers.literals import Literal
from rubricate.models.verification.numbers.units import Unit

# Relative tolerances.
APPROXIMATE_TOLERANCE = 0.15
ROUNDED_INPUT_TOLERANCE = 0.01
SIGNIFICANT_DIGIT_TOLERANCE = 0.05
# Conventional factors are inexact: 30 days or 4 weeks in a month, 1,024 bytes in a kilobyte.
CONVENTIONAL_FACTOR_TOLERANCE = 0.09
# Factors between systems are memorized to two digits: 2.5 cm in an inch, 1.6 km in a mile.
MEMORIZED_FACTOR_TOLERANCE = 0.03

_IMPERIAL_NAMES = {"inch", "foot", "yard", "mile", "ounce", "pound", "pint", "quart", "gallon"}
_CALENDAR_NAMES = {"month", "year", "ten_years", "century"}


def is_acceptable_result(
    claimed: Literal,
    exact: float,
    *,
    is_approximate: bool = False,
    has_rounded_inputs: bool = False,
    may_round_up: bool = True,
    units: Sequence[Unit] = (),
) -> bool:
    """Return whether `claimed` is `exact`, up to rounding.

    Args:
        is_approximate: Whether the claim is hedged, as with "about" or "≈".
        has_rounded_inputs: Whether the writer may have computed with more digits than shown.
        may_round_up: Whether the result can be a count that was rounded up: 22 / 5 = 5 cars.
        units: All units in the statement, whose conversion may be inexact.
    """
    if claimed.is_rounding_of(exact):
        return True
    is_whole = abs(exact - round(exact)) < 1e-9 and abs(exact) >= 1
    if may_round_up and claimed.resolution == 1 and claimed.value == math.ceil(exact) > 1:
        return True
    error = abs(claimed.value - exact) / abs(exact) if exact else math.inf
    coarse = claimed.drop_trailing_zeros()
    if coarse.is_rounding_of(exact):
        if is_approximate and abs(coarse.value - exact) <= coarse.resolution / 2:
            return True
        # In whole-number arithmetic, "36 - 7 = 30" is an error and not a rounding.
        if error <= SIGNIFICANT_DIGIT_TOLERANCE and (not is_whole or abs(exact) > 1000):
            return True
    return error <= max(
        APPROXIMATE_TOLERANCE * is_approximate,
        ROUNDED_INPUT_TOLERANCE * (has_rounded_inputs or (not is_whole and not claimed.resolution)),
        _get_conversion_tolerance(units),
    )


def _get_conversion_tolerance(units: Sequence[Unit]) -> float:
    names_by_dimension: dict[str, set[str]] = {}
    for unit in units:
        names_by_dimension.setdefault(unit.dimension, set()).add(unit.name)
    tolerance = 0.0
    for dimension, names in names_by_dimension.items():
        is_calendar = names & _CALENDAR_NAMES and names - _CALENDAR_NAMES
        is_prefixed = dimension == "information" and len(names) > 1 and names != {"bit", "byte"}
        if is_calendar or is_prefixed:
            return CONVENTIONAL_FACTOR_TOLERANCE
        if names & _IMPERIAL_NAMES and names - _IMPERIAL_NAMES:
            tolerance = MEMORIZED_FACTOR_TOLERANCE
    return tolerance
