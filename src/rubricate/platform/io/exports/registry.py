"""The registry of export schemas. To add one, list it in `EXPORT_SCHEMAS`."""

import re

from rubricate.platform.io.column_names import ColumnSelection
from rubricate.platform.io.exports import (
    blackboard,
    brightspace,
    canvas,
    canvas_new_quizzes,
    dedoose,
    generic,
    google_forms,
    gradescope,
    microsoft_forms,
    moodle,
    moodle_worksheet,
    qualtrics,
)
from rubricate.platform.io.exports.base import ConvertedExport, ExportSchema
from rubricate.platform.io.tables import Table

# The first schema that converts a table is used, so specific ones precede fallbacks.
EXPORT_SCHEMAS: list[ExportSchema] = [
    canvas_new_quizzes.SCHEMA,
    canvas.SCHEMA,
    moodle.SCHEMA,
    moodle_worksheet.SCHEMA,
    blackboard.BY_USER_SCHEMA,
    blackboard.BY_QUESTION_SCHEMA,
    brightspace.SCHEMA,
    gradescope.SCHEMA,
    microsoft_forms.QUIZ_SCHEMA,
    microsoft_forms.RESPONSES_SCHEMA,
    qualtrics.SCHEMA,
    google_forms.QUIZ_SCHEMA,
    google_forms.RESPONSES_SCHEMA,
    *generic.SCHEMAS,
    dedoose.SCHEMA,
]


def register_export_schema(schema: ExportSchema) -> None:
    """Add a schema, with priority over those that are already registered."""
    EXPORT_SCHEMAS.insert(0, schema)


def is_export_column(column_name: str) -> bool:
    """Whether the name is a numbered question, such as `Q1`, or in any schema's signature."""
    patterns = [pattern for schema in EXPORT_SCHEMAS for pattern in schema.signature_columns]
    return bool(re.fullmatch("|".join([r"q\d+", *patterns]), column_name, re.IGNORECASE))


def convert_export(table: Table, selection: ColumnSelection) -> ConvertedExport:
    """Convert the table with the first schema that accepts it, or return it unchanged."""
    for schema in EXPORT_SCHEMAS:
        if schema.matches_header(table.header) and (
            export := schema.convert_table(table, selection)
        ):
            return export
    return ConvertedExport(table, is_reshaped=False)
