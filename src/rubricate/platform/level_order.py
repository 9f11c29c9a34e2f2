"""The order of levels whose labels are numbers or known words."""

import re
from collections.abc import Sequence
from itertools import pairwise

# Normalized labels, lowest first. Words that a slash joins have the same rank.
_WORD_SCALES = [
    "incorrect/wrong partiallycorrect/partlycorrect/partial mostlycorrect correct/right",
    "fail/failed pass/passed merit/credit distinction highdistinction",
    "no partly/partially yes",
    "false true",
    "verylow low/lower medium/middle/moderate high/higher veryhigh",
    "beginning/novice emerging developing/apprentice proficient advanced exemplary/distinguished",
    "zero one two three four five six",
    "belowbasic basic proficient advanced",
    "verypoor/unacceptable poor/weak/bad/inadequate/unsatisfactory/needsimprovement/needswork "
    "fair/ok/okay/average/adequate/acceptable/satisfactory good verygood/great/strong "
    "excellent/outstanding/exceptional/exemplary",
    "notmet/notyet/doesnotmeet/doesnotmeetexpectations/below/belowexpectations "
    "partiallymet/partlymet/partiallymeets/approaching/approachingexpectations "
    "met/meets/meetsexpectations exceeded/exceeds/exceedsexpectations",
    "none/nocredit/nomarks partial/partialcredit/some full/fullcredit/fullmarks",
    "incomplete complete",
]
_LETTER_GRADES = "f e d- d d+ c- c c+ b- b b+ a- a a+/a*"
_LEADING_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def compute_level_order(keys: Sequence[str]) -> list[int]:
    """Return the indices of the normalized labels `keys`, lowest level first.

    If every label is on one known scale, they are sorted. If only some are, and those descend, the
    list is reversed. Any other list keeps its order.
    """
    numbers = {key: float(match[0]) for key in keys if (match := _LEADING_NUMBER.match(key))}
    # Without an F, letters may be stages that start at A.
    scales = [*_WORD_SCALES, _LETTER_GRADES] if "f" in keys else _WORD_SCALES
    ranks = max([numbers, *(_rank_words(scale, keys) for scale in scales)], key=len)
    indices = list(range(len(keys)))
    known_ranks = [ranks[key] for key in keys if key in ranks]
    is_descending = len(set(known_ranks)) > 1 and all(a >= b for a, b in pairwise(known_ranks))
    if is_descending:
        return indices[::-1]
    return sorted(indices, key=known_ranks.__getitem__) if len(ranks) == len(keys) else indices


def sort_known_words(keys: Sequence[str]) -> list[str] | None:
    """Return `keys` lowest first, or None unless they have distinct ranks on one word scale."""
    for scale in _WORD_SCALES:
        ranks = _rank_words(scale, keys)
        if len(set(ranks.values())) == len(keys):
            return sorted(keys, key=ranks.__getitem__)
    return None


def _rank_words(scale: str, keys: Sequence[str]) -> dict[str, float]:
    return {
        word: rank
        for rank, synonyms in enumerate(scale.split())
        for word in synonyms.split("/")
        if word in keys
    }
