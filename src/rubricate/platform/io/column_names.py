"""The column names that are recognized by default, and those that the user specifies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rubricate.platform.errors import InputError
from rubricate.platform.io.tables import normalize_column_name

NO_COLUMN = "none"
"""As `id`, numbers the rows. As `score`, disables labels."""
ZEROS_CHOICES = ("marks", "unmarked")

_STUDENT = "(students?|pupils?|learner|candidate|participant|respondent)"
_NUMBER = "(id|idnumber|number|num|no|nr|code)"
_EMAIL = f"{_STUDENT}?email(address)?"
_FULL_NAME = f"{_STUDENT}(full)?(name)?|(your)?(full)?name|nameofstudent|firstandlastname"
FIRST_NAME_PATTERN = f"{_STUDENT}?(first|given|fore)names?"
LAST_NAME_PATTERN = f"{_STUDENT}?(last|family|sur)name"
NAME_PATTERN = f"{_FULL_NAME}|{FIRST_NAME_PATTERN}|{LAST_NAME_PATTERN}"
IDENTIFIER_PATTERN = (
    f"(recipient)?({NAME_PATTERN}|{_EMAIL})|(user|middle|preferred|nick|display)name|author"
)
ATTEMPT_PATTERN = "attempt(number|num|no)?"
TIMESTAMP_PATTERN = (
    "timestamp|(date|time)?(submitted|completed)(at|on)?|(submission|completion)(date|time)"
)

# Every pattern matches a whole normalized column name. Each role's are in order of priority.
ROLE_PATTERNS = {
    "id": [
        "id",
        "(answer|response|submission|essay)id",
        "student(id|number)",
        f"{_STUDENT}{_NUMBER}|sid|id(number|no)",
        f"(sis)?(user|login)id|(roll|matric|matriculation|registration){_NUMBER}",
        "student|name",
        "email(address)?|username",
        f"{_EMAIL}|login",
        _FULL_NAME,
        "mediatitle",
    ],
    "text": ["(student|full)?(text|answer|response|essay)(text)?s?", "excerptcopy"],
    "item": ["item(id)?|question(id|number|no)|essayset|promptid"],
    "question": ["(question|prompt)(text)?"],
    "reference": ["reference(answer)?|modelanswer"],
    "rater": ["(rater|marker|grader|coder)(id|name)?"],
}
# An export schema may add these columns. Each fills the `Answer` field of the same name.
MAX_POINTS_COLUMN = "max_points"
MAX_POINTS_PATTERN = (
    "max(imum)?(points?|pts|marks?|score|grade)|outof"
    "|(points|marks)(possible|available)|possible(points|marks)"
)
OTHER_POINTS_COLUMN = "other_points"
OTHER_MAX_POINTS_COLUMN = "other_max_points"
UNREAD_COLUMN = "unread"
IS_NUMBERED_COLUMN = "is_numbered"
_SCORE = "(score|mark|grade|rating|points|label|level)s?"
_RATER = "(rater|marker|grader|coder|teacher|human)"
NUMBERED_SCORE_PATTERN = rf"{_RATER}(\d+|[a-e])({_SCORE})?|{_SCORE}{_RATER}?\d"
ORDINAL_SCORE_PATTERN = f"(first|second|third)({_SCORE}|{_RATER})"
SINGLE_SCORE_PATTERN = f"(final|human|teacher|resolved|domain1)?{_SCORE}"

_ANY_SCORE = "|".join([NUMBERED_SCORE_PATTERN, ORDINAL_SCORE_PATTERN, SINGLE_SCORE_PATTERN])
_ANY_ROLE = "|".join([NAME_PATTERN, *map("|".join, ROLE_PATTERNS.values())])
# The end of `Score (0-3)`, `Mark out of 3`, `Points [max 3]`, `Grade /3` or `Mark (3 points)`.
_SCALE_SUFFIX = re.compile(
    r"(\d+ ?([-–—]|to) ?|(out[ _]?of|max(imum)?\W{0,2}|/)[ _]?)\d+([.,]\d+)?"
    r"( ?(points|pts|marks))?\W*$"
    r"|[(\[]\d+ ?(points|pts|marks)[)\]]$|[(\[]\d+([,/] ?\d+){2,}[)\]]$|_\d+_\d+$",
    re.IGNORECASE,
)
_LONG_FORMAT_ROLE = "|".join(
    pattern for role in ("text", "item", "question", "rater") for pattern in ROLE_PATTERNS[role]
)


@dataclass(frozen=True, kw_only=True)
class ColumnSelection:
    """The column names that the user specified. None means that the column is detected."""

    id: str | None = None
    text: str | None = None
    item: str | None = None
    scores: Sequence[str] | None = None
    """One name per rater. An empty sequence disables labels."""
    zeros: str | None = None
    """Either "marks" or "unmarked": what a 0 means in an export that also writes 0 for no mark."""

    def __post_init__(self) -> None:
        if self.zeros not in (None, *ZEROS_CHOICES):
            raise InputError(f"--zeros is {self.zeros!r}: expected {' or '.join(ZEROS_CHOICES)}.")

    @property
    def includes_labels(self) -> bool:
        return self.scores is None or bool(self.scores)

    @property
    def normalized_names(self) -> set[str]:
        names = (self.id, self.text, self.item, *(self.scores or ()))
        return {normalize_column_name(name) for name in names if name and name != NO_COLUMN}


def is_role_column(column_name: str) -> bool:
    """Whether the name is a default one for any role, including scores."""
    name = column_name[:100]
    return bool(re.fullmatch(_ANY_ROLE, normalize_column_name(name))) or is_score_column(name)


def normalize_score_name(column_name: str) -> str:
    """Like `normalize_column_name`, but without a stated scale: `Score (0-3)` becomes `score`."""
    return normalize_column_name(_SCALE_SUFFIX.sub("", column_name[:100]))


def find_columns(header: Sequence[str], pattern: str) -> list[int]:
    """Return the indices of the columns whose normalized name matches `pattern`."""
    names = map(normalize_column_name, header)
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]


def is_score_column(column_name: str) -> bool:
    return bool(re.fullmatch(_ANY_SCORE, normalize_score_name(column_name)))


def is_long_format(header: Sequence[str]) -> bool:
    """Whether the header implies one row per answer, rather than one column per question."""
    return any(re.fullmatch(_LONG_FORMAT_ROLE, normalize_column_name(name)) for name in header)
