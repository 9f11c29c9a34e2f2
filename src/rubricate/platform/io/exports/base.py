"""The interface of an export schema."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rubricate.platform.io.column_names import ColumnSelection
from rubricate.platform.io.tables import Table


class ConvertedExport(NamedTuple):
    table: Table
    """One row per answer, with column names that role assignment recognizes."""
    is_reshaped: bool
    """Whether the schema replaced the header. If so, it has applied `ColumnSelection.text`, named
    the text column `text`, and listed the source columns in the table's warnings."""


class ExportSchema(Protocol):
    """Recognizes another program's export, and converts it to one row per answer.

    For an export with one column per question, instantiate `WideSchema`. For a quiz with one
    row per student and question, instantiate `LongSchema`.
    """

    @property
    def signature_columns(self) -> Sequence[str]:
        """Case-insensitive patterns of whole column names, which help to detect the header row."""

    def matches_header(self, header: Sequence[str]) -> bool:
        """Whether to try `convert_table` on a table with this header."""

    def convert_table(self, table: Table, selection: ColumnSelection) -> ConvertedExport | None:
        """Convert the table, or return None to try the next schema.

        The columns `selection.id` and `selection.scores` keep their names in the result.
        """
