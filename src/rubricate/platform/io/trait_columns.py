"""Detecting the columns that score an essay's traits, such as content or conventions."""

import re
from collections import defaultdict
from collections.abc import Container
from itertools import islice

from rubricate.platform.io.tables import Table
from rubricate.platform.labels import parse_label_number, strip_label_decoration

MAX_SAMPLED_CELLS = 1000

_RATER_PREFIX = r"(?:(?:rater|marker|grader|teacher|human)_?(?:\d+|[a-e])_)?"
_COMMON_TRAITS = (
    "content|ideas|ideas_and_content|development|evidence|focus|organi[sz]ation|cohesion|coherence"
    "|word_?choice|vocabulary|phraseology|language|sentence_?fluency|syntax|voice|style|narrativity"
    "|prompt_adherence|conventions|grammar|mechanics|spelling"
)
_EXPLICIT_TRAIT_COLUMN = re.compile(rf"{_RATER_PREFIX}(?:(trait_?\d+)|trait_(.+))")
_COMMON_TRAIT_COLUMN = re.compile(
    rf"{_RATER_PREFIX}(?:[a-z]\w?_)?({_COMMON_TRAITS})(?:_(?:score|mark|rating))?(?:_?\d)?"
)


def find_trait_columns(
    table: Table, assigned_indices: Container[int | None]
) -> dict[str, list[int]]:
    """Return each trait's column indices, one per rater, skipping `assigned_indices`.

    A column without the prefix `trait` counts only if it is mostly numeric.
    """
    indices_by_trait = defaultdict(list)
    for index, column_name in enumerate(table.header):
        if index in assigned_indices:
            continue
        name = re.sub(r"[\W_]+", "_", column_name[:100].casefold()).strip("_")
        if match := _EXPLICIT_TRAIT_COLUMN.fullmatch(name):
            indices_by_trait[match[1] or match[2]].append(index)
        elif (match := _COMMON_TRAIT_COLUMN.fullmatch(name)) and _is_mostly_numeric(table, index):
            indices_by_trait[match[1]].append(index)
    return dict(indices_by_trait)


def parse_trait_score(label: str) -> float | None:
    """Return None if the label is not numeric."""
    number = parse_label_number(strip_label_decoration(label))
    return None if number is None else float(number)


def _is_mostly_numeric(table: Table, index: int) -> bool:
    cells = filter(None, (row.cells[index].strip()[:100] for row in table.rows))
    is_numeric = [parse_trait_score(cell) is not None for cell in islice(cells, MAX_SAMPLED_CELLS)]
    return 2 * sum(is_numeric) > len(is_numeric)
