"""The labels in a file that `grade` wrote and a teacher may have corrected."""

from pathlib import Path

from rubricate.platform.errors import InputError
from rubricate.platform.io.grade_rows import GRADE_COLUMNS, GradeRowReader
from rubricate.platform.io.readers import read_table
from rubricate.platform.io.tables import normalize_column_name


def read_corrected_labels(path: str | Path) -> dict[tuple[str, str], str]:
    """Return the labels by `(item, id)`. Corrected points are converted to their label.

    Raises:
        InputError: A key is repeated, or a row's corrections conflict.
    """
    table = read_table(path, lambda name: normalize_column_name(name) in GRADE_COLUMNS)
    reader = GradeRowReader(table)
    table.get_column_index("label")  # Raises if the column is missing.
    labels: dict[tuple[str, str], str] = {}
    for row in table.rows:
        item, answer_id = reader.get_cell(row, "item"), reader.get_cell(row, "id")
        if (item, answer_id) in labels:
            raise InputError(
                f"{table.format_location(row)}: {answer_id[:60]!r} already has a grade for this "
                "item. Give each student a unique id."
            )
        labels[item, answer_id] = reader.get_final_label(row)
    return labels
