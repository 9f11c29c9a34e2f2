"""An exam's progress: each question's marks, and the teacher's next step."""

import math
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from rubricate.app.workspace import exporting, messages, refitting, rubric_editing, spot_check
from rubricate.app.workspace.marking import MarkingState
from rubricate.app.workspace.project import TRAINING_TASK
from rubricate.platform.errors import format_count
from rubricate.platform.point_scales import format_points
from rubricate.platform.rubric import Rubric

MAX_BIN_COUNT = 11


class HistogramBin(NamedTuple):
    name: str
    human_count: int
    grader_count: int


class QuestionSummary(NamedTuple):
    item: str
    answer_count: int
    marked_count: int
    flagged_count: int
    mean_text: str
    bins: list[HistogramBin]


class NextStep(NamedTuple):
    description: str
    button_text: str = ""
    page: str = ""
    item: str | None = None
    is_spot_check: bool = False


def summarize_questions(state: MarkingState) -> list[QuestionSummary]:
    converter, summaries = exporting.PointsConverter(state.project), []
    for item, rubric in state.rubrics.items():
        indices = state.get_indices(item)
        labels = {index: label for index in indices if (label := state.get_final_label(index))}
        mean_text = ""
        if labels:
            mean = fmean(converter.get_points(item, label) for label in labels.values())
            mean_text = f"mean {mean:.1f} of {format_points(converter.get_max_points(item))}"
        names = _name_bins(rubric)
        counts = Counter(
            (names[rubric.parse_label(label).level], index in state.labels)
            for index, label in labels.items()
        )
        bins = [HistogramBin(n, counts[n, True], counts[n, False]) for n in dict.fromkeys(names)]
        flagged_count = state.count_flagged(index for index in indices if index in state.entries)
        summaries.append(
            QuestionSummary(
                item, len(indices), state.count_marked(indices), flagged_count, mean_text, bins
            )
        )
    return summaries


def _name_bins(rubric: Rubric) -> list[str]:
    """Return each level's bin, which is named after its lowest level."""
    width = math.ceil(len(rubric.levels) / MAX_BIN_COUNT)
    return [rubric.levels[index - index % width].label for index in range(len(rubric.levels))]


def find_next_step(state: MarkingState) -> NextStep:
    project = state.project
    if project.is_task_running(TRAINING_TASK):
        return NextStep("wait for the grader, or start marking now.", "Start marking", "mark")
    unscaled_items = [item for item, rubric in state.rubrics.items() if not rubric.levels]
    if items := [*rubric_editing.get_draft_errors(project), *unscaled_items]:
        return NextStep(
            "complete the rubric and its points.", "Edit the rubric", "rubric", items[0]
        )
    if len(state.entries) < len(state.items):
        return NextStep("check the rubric, and train the grader.", "Check the rubric", "rubric")
    flagged_counts = {item: state.count_flagged(state.get_indices(item)) for item in state.rubrics}
    if total := sum(flagged_counts.values()):
        suggested = (state.items[i] for i in state.plan.suggestions if i not in state.labels)
        item = next(filter(flagged_counts.get, [*suggested, *flagged_counts]), "")
        description = f"mark the flagged answers ({total:,} left)."
        if project.is_trained_in_project and project.state.get_value(
            refitting.AUTO_REFIT_KEY, True
        ):
            description += " The grader learns from your marks as you go."
        return NextStep(description, "Go on marking", "mark", item)
    unmarked_count = len(state.items) - len(state.labels)
    if unmarked_count and not spot_check.get_latest_result(project).checked_count:
        description = f"do a spot check of the grader's {format_count(unmarked_count, 'mark')}."
        return NextStep(description, "Do a spot check", "mark", is_spot_check=True)
    if pending_count := len(state.items) - len(messages.get_approved_messages(project)):
        description = f"approve the feedback on {format_count(pending_count, 'answer')}, or export."
        return NextStep(description, "Read the feedback", "students")
    return NextStep("export the marks and the students' pages.", "Go to Export", "export")
