"""The PGF format: one ranking per line, such as `task1 g1 a1 > a2 = a3`."""

import re
from collections.abc import Iterator

from rubricate.peer.formats.columns import parse_number
from rubricate.peer.reviews import PeerRating
from rubricate.platform.errors import InputError

EXAMPLE_LINE = "task1 grader1 a1 > a2 = a3"

_OPERATOR_PATTERN = re.compile(r"([>=?])")
# A submission id, optionally followed by a score in parentheses or square brackets.
_ENTRY_PATTERN = re.compile(r"([^\s()\[\]<]+)\s*(?:[(\[]([^()\[\]]+)[)\]])?")
_LINE_PREFIX_PATTERN = re.compile(
    r"^[ \t]*[^\s#,;]+[ \t]+[^\s,;]+[ \t]+[^\s>=?,;]+ *(\(.*?\) *)?[>=?]", re.M
)


def looks_like_pgf(text: str) -> bool:
    return bool(_LINE_PREFIX_PATTERN.search(text[:2000]))


def parse_pgf(source: str, text: str) -> Iterator[PeerRating]:
    """Yield the ratings in `text`, with one bundle per line.

    Raises:
        InputError: A line is malformed or duplicated. The message cites the file name `source`.
    """
    line_numbers_by_key: dict[tuple[str, ...], int] = {}
    for line_number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        location = f"{source}, line {line_number}"
        fields = line.split(maxsplit=2)
        tokens = _OPERATOR_PATTERN.split(fields[2]) if len(fields) == 3 else [""]
        entries = [_ENTRY_PATTERN.fullmatch(token.strip()) for token in tokens[::2]]
        if not all(entries) or _OPERATOR_PATTERN.search(fields[0] + fields[1]):
            raise InputError(
                f"{location} is not a ranking: {line.strip()[:60]!r}. Write the task, the grader "
                f"and then the submissions best first, as in {EXAMPLE_LINE!r}. "
                "Start a comment with #."
            )
        task, grader, _ = fields
        key = (task, grader, *(token.strip() for token in tokens))
        if (first_line_number := line_numbers_by_key.setdefault(key, line_number)) != line_number:
            raise InputError(f"{location} repeats line {first_line_number}. Delete one of the two.")
        rank = 0
        for operator, entry in zip(["=", *tokens[1::2]], filter(None, entries), strict=True):
            rank += operator == ">"
            score = parse_number(entry[2], location) if entry[2] else None
            yield PeerRating(
                grader, entry[1], rank, score, task=task, bundle_id=line_number, location=location
            )
