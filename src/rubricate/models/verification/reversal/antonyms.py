"""A general English antonym lexicon."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from itertools import product

from rubricate.models.verification.reversal.terms import strip_inflection

NEGATIVE_PREFIXES = ("un", "non")
MIN_PREFIXED_STEM_LENGTH = 4


@cache
def load_antonyms() -> Mapping[str, frozenset[str]]:
    """Return each stem's antonyms, as stems."""
    antonyms: dict[str, frozenset[str]] = {}
    for line in files(__package__).joinpath("antonyms.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            left, right = (map(strip_inflection, side.split()) for side in line.split("|"))
            for first, second in product(left, right):
                antonyms[first] = antonyms.get(first, frozenset()) | {second}
                antonyms[second] = antonyms.get(second, frozenset()) | {first}
    return antonyms


def list_antonyms(stem: str) -> list[str]:
    """Return the antonyms in the lexicon, and those formed with a negative prefix."""
    derived = (
        stem.removeprefix(prefix)
        for prefix in NEGATIVE_PREFIXES
        if stem.startswith(prefix) and len(stem) - len(prefix) >= MIN_PREFIXED_STEM_LENGTH
    )
    return sorted({*load_antonyms().get(stem, ()), *derived})
