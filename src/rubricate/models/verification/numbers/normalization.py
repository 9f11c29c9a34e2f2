"""Rewriting a quantity in the rubric's units, so that the members recognize it."""

import math
import re

from rubricate.models.verification.numbers.expectations import extract_facts, have_same_dimension
from rubricate.models.verification.numbers.tokens import Kind, tokenize_text
from rubricate.models.verification.numbers.units import UNITS, convert_value
from rubricate.platform.rubric import Rubric

RELATIVE_TOLERANCE = 0.01


class UnitNormalizer:
    """Finds the quantities that equal one of the rubric's, but are in a unit that it never uses.

    >>> UnitNormalizer(Rubric(references=["It is 4 feet."])).find_replacements("It is 48 inches.")
    [(6, 15, '4 feet')]
    """

    def __init__(self, rubric: Rubric) -> None:
        tokens = ((fact.mention.tokens[fact.mention.start], fact) for fact in extract_facts(rubric))
        self._wordings = {
            (token.value, token.unit): fact.text[token.start : token.end]
            for token, fact in tokens
            if token.kind is Kind.NUMBER and token.unit.numerator
        }
        units = {part for _, unit in self._wordings for part in unit.parts}
        dimensions = {unit.dimension for unit in units}
        names = [
            n for n, unit in UNITS.items() if unit.dimension in dimensions and unit not in units
        ]
        self._foreign_units = {UNITS[name] for name in names}
        # Most answers have no such unit, and are not tokenized.
        self._pattern = re.compile(rf"(?<![a-z'’])(?:{'|'.join(names)})s?\b", re.IGNORECASE)

    def find_replacements(self, text: str) -> list[tuple[int, int, str]]:
        """Return the start, the end and the rubric's wording of each such quantity."""
        if not self._foreign_units or not self._pattern.search(text):
            return []
        replacements = []
        for token in tokenize_text(text):
            if token.kind is not Kind.NUMBER or self._foreign_units.isdisjoint(token.unit.parts):
                continue
            for (value, unit), wording in self._wordings.items():
                if have_same_dimension(token.unit, unit) and math.isclose(
                    convert_value(token.value, token.unit, unit), value, rel_tol=RELATIVE_TOLERANCE
                ):
                    replacements.append((token.start, token.end, wording))
                    break
        return replacements
