"""A declarative `ExportSchema` for quiz exports with a row for each student and question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.column_names import ColumnSelection
from rubricate.platform.io.exports import summary
from rubricate.platform.io.exports.base import ConvertedExport
from rubricate.platform.io.exports.cells import (
    find_unread_content,
    parse_points,
    parse_question_text,
)
from rubricate.platform.io.exports.long_records import Record, make_items_distinct, sum_by_student
from rubricate.platform.io.exports.long_table import LongLayout, Response
from rubricate.platform.io.exports.patterns import (
    find_column,
    find_columns,
    get_cell,
    has_columns,
    match_pattern,
)
from rubricate.platform.io.exports.row_filters import drop_earlier_attempts
from rubricate.platform.io.exports.selection import find_selected_column, find_selected_id
from rubricate.platform.io.exports.student_columns import (
    STUDENT_COLUMNS,
    StudentColumns,
    find_student_columns,
)
from rubricate.platform.io.tables import Row, Table


@dataclass(frozen=True, kw_only=True)
class LongSchema:
    """The fields are patterns, as in `WideSchema`. Conversion loads every row."""

    name: str
    signature_columns: tuple[str, ...]
    metadata_columns: tuple[str, ...] = ()
    id_columns: tuple[str, ...]
    attempt_column: str = "attempt"
    section_column: str = ""
    item_column: str
    item_prefix: str = ""
    """Literal text that precedes the question's number."""
    question_column: str
    answer_column: str
    score_columns: tuple[str, ...]
    """In order of priority: a row's score is its first non-empty one."""
    max_points_column: str
    type_column: str = ""
    free_text_type: str = ""
    missing_answer: str = ""
    missing_score: str = ""

    def matches_header(self, header: Sequence[str]) -> bool:
        return has_columns(header, self.signature_columns)

    def convert_table(self, table: Table, selection: ColumnSelection) -> ConvertedExport:
        header, table = table.header, table.load_rows()
        selected_id = find_selected_id(table, selection)
        students = find_student_columns(table, header, self.id_columns, selected_id=selected_id)
        attempt_index = find_column(header, self.attempt_column)
        table = drop_earlier_attempts(table, students, attempt_index, None)
        records = self._parse_records(table, students)
        items = self._select_items(table, records, selection.text)
        other_totals = sum_by_student([record for record in records if record.item not in items])

        raters = list(selection.scores or ["score"])
        platform_indices = find_columns(header, *self.score_columns)
        # None stands for the platform's score, which can combine several columns.
        rater_indices = [find_selected_column(table, name, "score") for name in raters]
        if not selection.scores:
            rater_indices = [None]
        layout, rows = LongLayout(students, selection.id, raters), []
        student_numbers: dict[str, int] = {}
        for record in (record for record in records if record.item in items):
            row, text = record.row, record.text
            labels = [record.score if i is None else row.cells[i] for i in rater_indices]
            if selection.zeros == "unmarked" and text.strip():
                labels = ["" if parse_points(label) == 0 else label for label in labels]
            response = Response(
                *(record.item, record.question, "", text, find_unread_content(text), labels),
                record.max_points,
                *other_totals.get(record.student, (Decimal(0), Decimal(0))),
            )
            number = student_numbers.setdefault(record.student, len(student_numbers) + 1)
            rows.append(layout.format_row(row, layout.format_student(row, number), response))

        known_indices = {*students.id_indices, *rater_indices, *self._find_known_columns(header)}
        warnings = [
            summary.format_summary(
                table,
                self.name,
                id_indices=students.id_indices,
                text_indices=find_columns(header, self.answer_column),
                score_indices=[i for i in rater_indices if i is not None] or platform_indices,
            ),
            *summary.format_unused_columns(
                table, summary.find_unused_columns(table, known_indices)
            ),
        ]
        if other_items := dict.fromkeys(r.item for r in records if r.item not in items):
            warnings.append(f"Unused questions: {format_list(other_items, len(other_items))}.")
        table = replace(table, header=layout.header, warnings=(*table.warnings, *warnings))
        return ConvertedExport(replace(table, rows=rows), is_reshaped=True)

    def _find_known_columns(self, header: Sequence[str]) -> list[int]:
        return find_columns(
            header,
            *(*STUDENT_COLUMNS, *self.id_columns, *self.metadata_columns, *self.score_columns),
            *(self.attempt_column, self.section_column, self.item_column, self.question_column),
            *(self.answer_column, self.max_points_column, self.type_column),
        )

    def _parse_records(self, table: Table, students: StudentColumns) -> list[Record]:
        header = table.header
        section_index = find_column(header, self.section_column)
        item_index = find_column(header, self.item_column)
        question_index = find_column(header, self.question_column)
        answer_index = find_column(header, self.answer_column)
        max_points_index = find_column(header, self.max_points_column)
        type_index = find_column(header, self.type_column)
        score_indices = find_columns(header, *self.score_columns)

        def parse_record(row: Row) -> Record:
            text = get_cell(row, answer_index)
            score = next(filter(None, (row.cells[i].strip() for i in score_indices)), "")
            return Record(
                row,
                students.get_id(row),
                get_cell(row, item_index).strip().removeprefix(self.item_prefix),
                parse_question_text(get_cell(row, question_index)),
                "" if match_pattern(self.missing_answer, text) else text,
                "" if match_pattern(self.missing_score, score) else score,
                parse_points(get_cell(row, max_points_index)),
                type_index is None
                or bool(match_pattern(self.free_text_type, row.cells[type_index])),
            )

        return make_items_distinct(list(map(parse_record, table.rows)), section_index)

    def _select_items(self, table: Table, records: list[Record], text: str | None) -> set[str]:
        """Return the item whose number or text is `text`, else the free-text items."""
        questions = {record.item: record for record in records}
        if text is None or match_pattern(f"text|{self.answer_column}", text):
            items = {
                item
                for item, record in questions.items()
                if record.is_free_text and find_column([record.question], *STUDENT_COLUMNS) is None
            }
            problem = "no free-text question"
        else:
            items = {item for item, record in questions.items() if text in (item, record.question)}
            problem = f"no question {text!r}"
        if records and not items:
            raise InputError(
                f"{table.source} has {problem}. Name one with --text: {format_list(questions)}."
            )
        return items
