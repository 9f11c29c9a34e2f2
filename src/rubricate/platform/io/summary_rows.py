"""Leaving out the rows that belong to no student: totals, averages and repeated headers."""

import re
from collections.abc import Callable, Iterator

from rubricate.platform.io.column_roles import ColumnRoles
from rubricate.platform.io.tables import Row, Table, is_unlabeled

MAX_LABEL_CHARACTERS = 60

_GROUP = "class|group|section|course|cohort|overall|grand"
_MARKS = "scores?|marks?|grades?|points|possible"
_EXTREME = "max(imum)?|min(imum)?|highest|lowest"
# `Mean`, `Sum`, `Max` and `Min` are also people's names, so they match in fewer contexts.
_SUMMARY_LABEL = re.compile(
    r"(.* )?((sub|grand)?totals?|averages?|avg|median|st(an)?d(ard)? ?dev(iation)?)( .*)?"
    rf"|(({_GROUP}) )?(mean|sum|mode|count)( ({_MARKS})| of .*)?|({_GROUP}) ({_EXTREME})"
    rf"|({_EXTREME}) ({_MARKS})|maximum|minimum|highest|lowest|points possible|out of"
)
_GRADESCOPE_LEGEND_LABELS = {"Rubric Numbers", "Point Values", "Rubric Type"}
_STATISTIC_LABEL = re.compile("max|min|sd|std|n|range|high|low")


def drop_summary_rows(
    table: Table, roles: ColumnRoles, report_row: Callable[[Row], None]
) -> Iterator[Row]:
    """Yield the students' rows, and pass each other row to `report_row`."""
    follows_summary = False
    for row in table.rows:
        follows_summary = row.cells == table.header or _is_summary_row(row, roles, follows_summary)
        if follows_summary:
            report_row(row)
        else:
            yield row


def _is_summary_row(row: Row, roles: ColumnRoles, follows_summary: bool) -> bool:
    text = row.cells[roles.text]
    # The common case, a sentence beside an id, is decided first for speed.
    if len(text) > MAX_LABEL_CHARACTERS or (
        roles.id is not None and row.cells[roles.id] and text[:3].isalpha()
    ):
        return False
    if row.cells[0] in _GRADESCOPE_LEGEND_LABELS:
        return True
    answer_id = roles.get_id(row).strip()
    if _has_words(text):
        # "Mean" can be a student's answer, but then the row has an id.
        if answer_id or not roles.id_indices:
            return False
    elif answer_id:
        return _is_summary_label(answer_id, follows_summary)
    context_indices = (roles.item, roles.question, roles.reference)
    labels = [
        cell
        for index, cell in enumerate(row.cells)
        if index not in context_indices and _has_words(cell)
    ]
    if labels:
        return len(labels) == 1 and _is_summary_label(labels[0], follows_summary)
    # A formula below the marks often has no label.
    has_only_marks = not text.strip() and any(row.cells[index].strip() for index in roles.scores)
    return has_only_marks and bool(roles.id_indices) and roles.rater is None


def _has_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_unlabeled(cell)


def _is_summary_label(cell: str, follows_summary: bool) -> bool:
    if len(cell) > MAX_LABEL_CHARACTERS or "@" in cell:
        return False
    label = " ".join(re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", cell).casefold()))
    return bool(
        _SUMMARY_LABEL.fullmatch(label) or (follows_summary and _STATISTIC_LABEL.fullmatch(label))
    )
