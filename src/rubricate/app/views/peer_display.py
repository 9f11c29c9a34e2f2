"""The Peer page's wording: names of options and methods, and legends of its tables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import streamlit as st

from rubricate import RubricateError
from rubricate.app.views import widgets
from rubricate.platform.io.writers import write_table

MAX_VISIBLE_ROW_COUNT = 8
ROW_HEIGHT_PIXELS = 35

# Command-line flag -> label of the equivalent control.
OPTION_LABELS = {
    "--assignment": "Assigned bundles",
    "--exact-ids": "Accept similar ids",
    "--grader": "Grader column",
    "--id": "Id column",
    "--machine": "A trained grader's grades",
    "--max-score": "Highest valid score",
    "--method": "Method",
    "--min-score": "Lowest valid score",
    "--only": "Keep just this task",
    "--rank": "Rank column",
    "--roster": "Roster",
    "--score": "Score column",
    "--submission": "Submission column",
    "--sweeps": "Chain length",
    "--task": "Task column",
}
DESIGN_NAMES = {
    "random": "Random",
    "square-free": "No two answers meet twice",
    "planes": "Projective planes (for studies)",
    "blocks": "Shared bundles (for studies)",
}
GRADER_MODEL_NAMES = {
    "normal": "Each sees quality plus noise",
    "quality": "Better students grade better",
    "perfect": "Perfect",
}
_METHOD_NAMES = {
    "auto": "Automatic (recommended)",
    "bayes-thurstone": "Bayesian Thurstone model",
    "bias-noise": "Scores corrected for each grader's bias and noise",
    "borda": "Borda count",
    "mean-score": "Mean score",
    "rsd": "Random serial dictatorship",
    "bayes-mallows": "Bayesian Mallows model",
    "mallows": "Mallows model",
    "weighted-mallows": "Score-weighted Mallows model",
    "bradley-terry": "Bradley-Terry model",
    "thurstone": "Thurstone model",
    "plackett-luce": "Plackett-Luce model",
}
_STANDING_LEGEND = {
    "rank": "1 is best",
    "score": "higher is better, in the method's own unit; it is not a mark",
    "rank_low": "the best plausible rank (80% interval)",
    "rank_high": "the worst plausible rank",
    "reviews": "how many reviews it received",
    "group": "ranks are comparable only within a group, which shared graders link",
}
# File stem -> column name -> meaning.
_LEGENDS = {
    "bundles": {
        "grader": "the student who ranks",
        "submission": "the author of the answer to read",
        "rank": "to fill in: 1 for the best answer in the grader's bundle",
    },
    "ranking": _STANDING_LEGEND,
    "uncertain": _STANDING_LEGEND,
    "comparisons": {
        "better": "to fill in: first, second or tie",
        "grader": "optional: who compared the pair",
    },
    "graders": {
        "reviews": "how many reviews the grader gave",
        "agreement": "the share of their preferences that the merged ranking keeps",
        "reliability": "their chance of ordering two random answers rightly; 0.5 is random",
        "careless": "the chance that they rank at random or in reverse",
        "weight": "how much they count; 1 is typical",
        "bias": "how far above others they score",
        "noise": "their typical error, in score units",
    },
    "scored": {"score": "the mark, on the scale of the staff marks"},
    "simulation": {
        "pairs_recovered": "the percentage of pairs put in their true order",
        "standard_error": "of that percentage",
        "coverage": "the percentage of true ranks inside their 80% interval",
    },
}


def format_method(method: str) -> str:
    name, _, suffix = method.partition("+")
    return _METHOD_NAMES.get(name, name) + (", weighted by reliability" if suffix else "")


def replace_flags(message: str) -> str:
    """Replace each command-line flag in `message` with the label of its control."""
    return re.sub(
        r"(?<!\S)--[a-z-]+",
        lambda match: f"“{OPTION_LABELS[match[0]]}”" if match[0] in OPTION_LABELS else match[0],
        message,
    )


@contextmanager
def display_peer_errors() -> Iterator[None]:
    try:
        yield
    except RubricateError as error:
        widgets.render_text(replace_flags(str(error)), "error")


def render_notes(notes: Iterable[str]) -> None:
    widgets.render_text(replace_flags("\n".join(notes)))


def render_table(rows: Sequence[Mapping[str, Any]], file_stem: str) -> None:
    """Render `rows` with a legend and a download button. `file_stem` is a key of `_LEGENDS`."""
    if not rows:
        st.caption("Nothing to list.")
        return
    float_columns = {name for name, value in rows[0].items() if isinstance(value, float)}
    table_column, legend_column = st.columns([5, 2])
    table_column.dataframe(
        rows,
        hide_index=True,
        height=(min(len(rows), MAX_VISIBLE_ROW_COUNT) + 1) * ROW_HEIGHT_PIXELS + 3,
        placeholder="",
        column_config=dict.fromkeys(float_columns, st.column_config.NumberColumn(format="%.2f")),
    )
    with legend_column:
        legend = _LEGENDS[file_stem].items()
        st.markdown("  \n".join(f":small[**{k}**: {v}]" for k, v in legend if k in rows[0]))
        widgets.render_download_button(
            f"Download {file_stem}.csv", f"{file_stem}.csv", partial(write_table, rows)
        )
