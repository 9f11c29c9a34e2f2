"""The columns that describe a student, which are never questions."""

from collections.abc import Sequence
from dataclasses import dataclass

from rubricate.platform.errors import AmbiguityError, format_list
from rubricate.platform.io.column_names import NO_COLUMN
from rubricate.platform.io.exports.patterns import find_columns, get_cell
from rubricate.platform.io.tables import Row, Table


def _build_prompt_pattern(field: str) -> str:
    """Match `field` as a column name or as a question: `Please enter your name (required)`."""
    request = r"(please,? )?((what is|what['’]s|enter|type|write|give|provide)( in)? )?(your )?"
    # Microsoft Forms appends a digit to a repeated column name.
    return rf"{request}({field})\d?( here| below|,? please)?\W{{0,3}}(\([^()]*\)\W{{0,3}})?"


EMAIL_COLUMN = _build_prompt_pattern(r"((student|school|university)[ _]?)?e-?mail([ _]?address)?")
USERNAME_COLUMN = _build_prompt_pattern("user[ _]?name|login([ _]?id)?|net[ _]?id")
STUDENT_ID_COLUMN = _build_prompt_pattern(
    r"(student|school|pupil|candidate|learner|user|matriculation)(['’]?s)?[ _-]?"
    r"(id|number|no|num|#|id number)|sid"
)
ID_COLUMNS = (EMAIL_COLUMN, USERNAME_COLUMN, STUDENT_ID_COLUMN, "(your )?id([ _]?number)?")
FULL_NAME_COLUMNS = (
    _build_prompt_pattern(
        r"((student|pupil)(['’]?s)?[ _]?)?(full[ _]?|first (and|&) last )?name( and surname)?"
    ),
    "student|pupil",
)
FIRST_NAME_COLUMN = _build_prompt_pattern("(recipient ?)?((first|given)[ _]?|fore)name")
LAST_NAME_COLUMN = _build_prompt_pattern("(recipient ?)?((last|family)[ _]?|sur)name")
STUDENT_COLUMNS = (
    *ID_COLUMNS,
    *FULL_NAME_COLUMNS,
    FIRST_NAME_COLUMN,
    LAST_NAME_COLUMN,
    _build_prompt_pattern("class|sections?|period|class period|groups?|teacher|date"),
)

"""As `ColumnSelection.id`, numbers the rows."""
STUDENT_NAME_COLUMN = "student_name"
STUDENT_EMAIL_COLUMN = "student_email"

# Microsoft Forms writes "anonymous" in place of an email address, and Qualtrics asterisks.
_MISSING_IDS = {"", "-", "anonymous", "*******"}
_MAX_ID_WORDS = 5


def get_identifier(row: Row, index: int | None) -> str:
    if index is None:
        return ""
    cell = row.cells[index].strip()
    return "" if cell.lower() in _MISSING_IDS else cell


@dataclass(frozen=True, kw_only=True)
class StudentColumns:
    """Indices into a table's header. None means that the column is absent or empty."""

    account: int | None
    """Identifies a student uniquely, which a name does not."""
    names: tuple[int, ...]
    """The full name, or the first and the last name."""
    email: int | None
    response_id: int | None
    """The id of a row that has neither an account nor a name."""
    selected_id: int | None

    @property
    def id_indices(self) -> tuple[int, ...]:
        for index in (self.selected_id, self.account):
            if index is not None:
                return (index,)
        return self.names or (() if self.response_id is None else (self.response_id,))

    def get_id(self, row: Row) -> str:
        if self.selected_id is not None:
            return row.cells[self.selected_id]
        return (
            get_identifier(row, self.account)
            or self.get_name(row)
            or get_cell(row, self.response_id)
        )

    def get_name(self, row: Row) -> str:
        if len(self.names) < 2:
            return row.cells[self.names[0]].strip() if self.names else ""
        return " ".join([row.cells[index].strip() for index in self.names]).strip()

    def get_email(self, row: Row) -> str:
        return get_identifier(row, self.email)


def find_student_columns(
    table: Table,
    column_labels: Sequence[str],
    id_patterns: Sequence[str],
    *,
    response_id: int | None = None,
    selected_id: int | None = None,
) -> StudentColumns:
    """Find each role's first column that is filled in every row, else in any row.

    Args:
        table: The rows of students.
        column_labels: Each column's question text if it is a question, else its name.
        id_patterns: The patterns of the account column, in order of priority.
        response_id: See `StudentColumns`.
        selected_id: The column that the user specified.
    """
    roles = [id_patterns, FULL_NAME_COLUMNS, [FIRST_NAME_COLUMN], [LAST_NAME_COLUMN]]
    roles.append([EMAIL_COLUMN, "recipient ?email"])
    candidates = [find_columns(column_labels, *patterns) for patterns in roles]
    indices = {index for role_indices in candidates for index in role_indices}
    filled_indices: set[int] = set()
    incomplete_indices: set[int] = set()
    has_alternatives = any(len(role_indices) > 1 for role_indices in candidates)
    for row in table.rows:
        if not has_alternatives and filled_indices == indices:
            break
        for index in indices:
            (filled_indices if get_identifier(row, index) else incomplete_indices).add(index)
    account, full_name, first_name, last_name, email = (
        min(
            (index for index in role_indices if index in filled_indices),
            key=incomplete_indices.__contains__,
            default=None,
        )
        for role_indices in candidates
    )
    names = [first_name, last_name] if full_name is None else [full_name]
    return StudentColumns(
        account=account,
        names=tuple(index for index in names if index is not None),
        email=email,
        response_id=response_id,
        selected_id=selected_id,
    )


def reject_unrecognized_ids(table: Table, unused_indices: Sequence[int]) -> None:
    """Stop before numbering the rows of a table in which an unused column may identify them.

    Raises:
        AmbiguityError: A column in `unused_indices` has a distinct value in each of several rows.
    """
    values_by_index: dict[int, set[str]] = {index: set() for index in unused_indices}
    for row in table.rows:
        for index, values in list(values_by_index.items()):
            cell = row.cells[index].strip()
            if 0 < len(cell.split()) <= _MAX_ID_WORDS and cell not in values:
                values.add(cell)
            else:
                del values_by_index[index]
        if not values_by_index:
            return
    if names := [table.header[i] for i, values in values_by_index.items() if len(values) > 1]:
        raise AmbiguityError(
            f"{table.source} has no recognized id column, but these have unique values: "
            f"{format_list(map(repr, names))}. Name the students' id column with --id, "
            f"or give --id {NO_COLUMN} to number the rows.",
            option="id",
            choices=[*names, NO_COLUMN],
        )
