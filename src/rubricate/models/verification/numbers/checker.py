"""The entry point of the number checks."""

import re
from collections.abc import Iterator
from itertools import islice

from rubricate.models.verification.detection import Detection, select_disjoint_indices
from rubricate.models.verification.numbers.answer_key import AnswerKey
from rubricate.models.verification.numbers.arithmetic import NUMBER_SYSTEM_PATTERN, check_equation
from rubricate.models.verification.numbers.equations import extract_equations
from rubricate.models.verification.numbers.expectations import extract_facts
from rubricate.models.verification.numbers.literals import NUMBER_START_REGEX
from rubricate.models.verification.numbers.mentions import extract_mentions
from rubricate.models.verification.numbers.quantities import MAX_MENTION_COUNT, QuantityComparator
from rubricate.models.verification.numbers.rates import check_rates
from rubricate.models.verification.numbers.tokens import tokenize_text
from rubricate.platform.rubric import Rubric

MAX_DETECTION_COUNT = 20

_NUMBER_PATTERN = re.compile(NUMBER_START_REGEX, re.IGNORECASE)


class NumberChecker:
    """Finds wrong calculations, and quantities that conflict with one item's rubric.

    >>> [detection] = NumberChecker(Rubric()).find_conflicts("It grew 20 / 5 = 7 feet a year.")
    >>> detection.conflicts_with
    '20 / 5 = 4 feet a year'
    """

    def __init__(self, rubric: Rubric) -> None:
        facts = extract_facts(rubric)
        self._has_facts = bool(facts)
        self._comparator = QuantityComparator(facts)
        self._answer_key = AnswerKey(rubric, facts)
        self._is_decimal = not NUMBER_SYSTEM_PATTERN.search(rubric.question)

    def find_conflicts(self, text: str) -> list[Detection]:
        """Return at most `MAX_DETECTION_COUNT` detections, in order and without overlaps."""
        if not _NUMBER_PATTERN.search(text):
            return []
        detections = list(islice(self._iter_detections(text), MAX_DETECTION_COUNT))
        ranks = [not detection.is_verified for detection in detections]
        return [detections[index] for index in select_disjoint_indices(detections, ranks)]

    def _iter_detections(self, text: str) -> Iterator[Detection]:
        tokens = tokenize_text(text)
        if self._is_decimal:
            for equation in extract_equations(tokens):
                if detection := check_equation(text, tokens, equation):
                    yield detection
        mentions = extract_mentions(text, tokens)
        yield from check_rates(text, mentions)
        if self._has_facts and mentions:
            yield from self._comparator.find_conflicts(mentions)
            is_short = len(mentions) <= MAX_MENTION_COUNT
            if is_short and (detection := self._answer_key.find_conflict(mentions)):
                yield detection
