"""HTML rendering of a report."""

from typing import Any

from rubricate.audit.formatting import format_decimal, format_part_title
from rubricate.audit.records import filter_records, group_records
from rubricate.audit.report import Report
from rubricate.platform.errors import format_count
from rubricate.platform.html_rendering import render_html

_TEMPLATE_FUNCTIONS = {
    "filter_records": filter_records,
    "group_records": group_records,
    "format_count": format_count,
    "format_decimal": format_decimal,
    "format_part_title": format_part_title,
}


def render_report(template: str, report: Report, **context: Any) -> str:
    """Render `template`, which extends report.html, with any additional `context` variables."""
    return render_html(
        template, report=report, parts=report.split_by_part(), **_TEMPLATE_FUNCTIONS, **context
    )
