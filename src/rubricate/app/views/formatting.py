"""Marks in points, and tables that wrap their text, for the Audit and Explore pages."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import streamlit as st

from rubricate.platform.html_rendering import render_html
from rubricate.platform.point_scales import format_points
from rubricate.platform.rubric import Rubric


def format_mark(rubric: Rubric, label: str) -> str:
    """Return `6.5 of 8 points`, `1A (1 of 3 points)`, or on a scale of words the label."""
    points = rubric.parse_points(label) if rubric.find_label(label) else None
    if points is None or rubric.top_points is None:
        return label
    text = f"{format_points(points)} of {format_points(rubric.top_points)} points"
    return text if label == format_points(points) else f"{label} ({text})"


def convert_level(rubric: Rubric, level: float) -> float:
    """Convert a fractional level index to the unit of `get_unit`."""
    points = rubric.level_points
    return float(np.interp(level, range(len(points)), points)) if points else level


def get_unit(rubric: Rubric) -> str:
    return "points" if rubric.level_points else "levels"


def render_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Render escaped cells, omitting empty columns. Unlike `st.dataframe`, it wraps long text."""
    if not rows:
        return
    columns = [name for name in rows[0] if any(row[name] != "" for row in rows)]
    st.html(render_html("table.html", columns=columns, rows=rows))
