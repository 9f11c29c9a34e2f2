"""Plot ranks with their credible intervals."""

from math import ceil
from typing import TYPE_CHECKING

from rubricate.peer.results import CREDIBLE_LEVEL, Ranking, Standing
from rubricate.platform.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_TICK_LABELS = 60
MAX_TASKS = 24
MAX_SUBPLOT_COLUMNS = 4
RANK_COLOR, INTERVAL_COLOR = "#17375e", "#8fb4dc"


def plot_intervals(ranking: Ranking) -> "Figure":
    """Plot each submission's rank and interval, with one subplot per task.

    Raises:
        InputError: `ranking` has no intervals, or over `MAX_TASKS` tasks.
    """
    from matplotlib.figure import Figure

    standings_by_task = ranking.group_by_task()
    task_count = len(standings_by_task)
    if task_count > MAX_TASKS:
        raise InputError(
            f"A plot supports at most {MAX_TASKS} tasks, got {task_count}. Select one with --only."
        )
    if ranking.standings[0].rank_low is None:
        raise InputError("This ranking has no intervals to plot. Rank again with --intervals.")
    column_count = min(task_count, MAX_SUBPLOT_COLUMNS)
    row_count = ceil(task_count / column_count)
    max_task_size = max(map(len, standings_by_task.values()))
    show_labels = max_task_size <= MAX_TICK_LABELS
    subplot_height = 1.2 + 0.2 * max_task_size if show_labels else 5.0
    figure = Figure((4 + 3 * column_count, 0.6 + subplot_height * row_count), layout="constrained")
    figure.suptitle(f"Ranks by {ranking.method}, with {CREDIBLE_LEVEL:.0%} intervals")
    for subplot_index, (task, standings) in enumerate(standings_by_task.items(), 1):
        axes = figure.add_subplot(row_count, column_count, subplot_index)
        _plot_task(axes, standings, show_labels=show_labels)
        if task_count > 1:
            axes.set_title(f"Task {task}"[:40], parse_math=False, fontsize=10)
    return figure


def _plot_task(axes: "Axes", standings: list[Standing], *, show_labels: bool) -> None:
    ranks = [standing.rank for standing in standings]
    axes.hlines(
        ranks,
        [standing.rank_low or 0 for standing in standings],
        [standing.rank_high or 0 for standing in standings],
        color=INTERVAL_COLOR,
        linewidth=5 if show_labels else 1,
        rasterized=not show_labels,
    )
    axes.plot(ranks, ranks, "o" if show_labels else "-", color=RANK_COLOR, markersize=4)
    axes.set(xlabel="Rank (1 is best)", ylim=(len(ranks) + 0.5, 0.5))
    axes.locator_params(axis="x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    if show_labels:
        tick_labels = [standing.submission[:24] for standing in standings]
        axes.set_yticks(ranks, tick_labels, parse_math=False, fontsize=8)
    else:
        axes.set_ylabel("Submissions, best first")
