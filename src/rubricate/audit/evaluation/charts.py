"""The evaluation's charts, as inline SVG that inherits the page's text color and font."""

import io
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rubricate.audit.records import Record

BLUE, ORANGE, GRAY = "#1e78e6", "#e66414", "#888888"


def plot_calibration(bins: Sequence[Record]) -> Markup:
    axes = _create_axes("Confidence", "Share with the raters' label")
    axes.plot([0, 1], [0, 1], ls="--", lw=1, color=GRAY, label="Perfect calibration")
    _plot_with_interval(axes, bins, "confidence", "The grader")
    _set_percent_axes(axes, y_min=0)
    return _render_svg(axes, "Accuracy against confidence")


def plot_review_curve(curve: Sequence[Record], confidence_records: Sequence[Record]) -> Markup:
    axes = _create_axes("Share of answers reviewed", "Share right after review")
    initial_accuracy = curve[0]["value"]
    axes.plot([0, 1], [initial_accuracy, 1], ls="--", lw=1, color=GRAY, label="At random")
    _plot_with_interval(axes, curve, "reviewed", "Least confident first", marker="")
    statistics = {record["statistic"]: record["value"] for record in confidence_records}
    operating_point = statistics["flagged"], statistics["accuracy_after_review"]
    axes.plot(*operating_point, "D", color=ORANGE, label="Those flagged", clip_on=False)
    _set_percent_axes(axes, y_min=max(0, initial_accuracy - 0.08))
    return _render_svg(axes, "Accuracy against the share reviewed")


def plot_learning_curve(curve: Sequence[Record]) -> Markup:
    axes = _create_axes("Training answers", "QWK on unseen answers")
    _plot_with_interval(axes, curve, "trained_on", curve[0]["learner"])
    train_sizes = [record["trained_on"] for record in curve]
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(train_sizes, [f"{size:,}" for size in train_sizes])
    return _render_svg(axes, "Agreement against the number of training answers")


def _create_axes(xlabel: str, ylabel: str) -> Axes:
    figure = Figure((4.4, 3.3))
    axes = figure.add_axes((0.16, 0.15, 0.79, 0.81), xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GRAY, alpha=0.2)
    return axes


def _plot_with_interval(
    axes: Axes, records: Sequence[Record], x_key: str, label: str, marker: str = "o"
) -> None:
    x, y, low, high = (
        np.array([record[key] for record in records], dtype=float)
        for key in (x_key, "value", "low", "high")
    )
    axes.fill_between(x, low, high, color=BLUE, alpha=0.15, lw=0)
    axes.plot(x, y, marker=marker, markersize=4, color=BLUE, label=label, clip_on=False)


def _set_percent_axes(axes: Axes, y_min: float) -> None:
    axes.set(xlim=(0, 1), ylim=(y_min, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _render_svg(axes: Axes, title: str) -> Markup:
    axes.legend(frameon=False, loc="lower right")
    buffer = io.StringIO()
    # Empty metadata and a fixed hash salt make the output reproducible.
    metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": title}):
        axes.figure.figure.savefig(buffer, format="svg", transparent=True, metadata=metadata)
    svg = buffer.getvalue().partition("<svg")[2].replace("#000000", "currentColor")
    return Markup('<svg role="img" aria-label="{}"').format(title) + Markup(svg)
