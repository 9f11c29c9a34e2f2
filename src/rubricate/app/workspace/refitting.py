"""Training in the background, and the marking plan that each new grader produces."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rubricate.app.workspace.project import TRAINED_LABELS_KEY, TRAINING_TASK, Project
from rubricate.platform.errors import InputError
from rubricate.platform.progress import Progress, start_progress_stage

# These tasks run beside the teacher's marking, so their progress is shown only in the sidebar.
REFIT_TASK = "refit"
PLAN_TASK = "plan"
AUTO_REFIT_KEY = "training/auto_refit"
SUGGESTION_COUNT = 100
# A refit is due after this many new marks, or this fraction of the marks if that is more.
MIN_NEW_MARK_COUNT = 5
MIN_NEW_MARK_FRACTION = 0.1

_PLAN_KEY = "marking/plan"


class MarkingPlan(NamedTuple):
    revision: int = 0
    suggestions: Sequence[int] = ()
    """Answer indices, most informative first."""
    groups: Sequence[Sequence[int]] = ()
    """The indices of similar answers."""
    estimate: str = ""
    """How many more marks the grader is likely to need."""


def get_plan(project: Project) -> MarkingPlan:
    return MarkingPlan(**project.state.get_value(_PLAN_KEY, {}))


def update_plan(project: Project, progress: Progress | None = None) -> None:
    start_progress_stage(progress, "Choosing the answers to mark next", 1)
    revision, grader, answers = project.revision, project.grader, project.get_answers_with_labels()
    try:
        estimate = f"{grader.estimate_marks(answers)} (As of the last training.)"
        groups = [group for group in grader.group(answers) if len(group) > 1]
        plan = MarkingPlan(revision, grader.suggest(answers, SUGGESTION_COUNT), groups, estimate)
    except InputError:
        # There are too many answers to compare pairwise. The queue then goes by confidence.
        plan = MarkingPlan(revision)
    project.state.set_value(_PLAN_KEY, plan._asdict())


def is_training(project: Project) -> bool:
    return any(map(project.is_task_running, (TRAINING_TASK, REFIT_TASK)))


def start_training(
    project: Project, train: Callable[[Progress], None], task_name: str = TRAINING_TASK
) -> None:
    """Run `train` and then `update_plan` in the background, after any training in progress."""

    def train_and_plan(progress: Progress) -> None:
        if project.is_task_running(REFIT_TASK) and task_name != REFIT_TASK:
            project.background_tasks[REFIT_TASK].wait_until_finished()
        train(progress)
        # An earlier failure is now out of date.
        for name in project.background_tasks.keys() & {TRAINING_TASK, REFIT_TASK}:
            project.background_tasks[name].error = ""
        update_plan(project, progress)

    project.start_task(task_name, train_and_plan)


def count_new_marks(project: Project) -> int:
    """Return the number of answers whose label has changed since the last training."""
    labels = {str(index): label for index, label in project.annotations.get_labels().items()}
    if (trained_labels := project.state.get_value(TRAINED_LABELS_KEY)) is None:
        # Format 1 did not record them. Opening such a project must not change its grades.
        project.state.set_value(TRAINED_LABELS_KEY, trained_labels := labels)
    return sum(labels.get(key) != trained_labels.get(key) for key in labels | trained_labels)


def start_due_tasks(project: Project) -> None:
    """Start a refit if enough marks or the rubric changed, or else update an outdated plan.

    A reused or imported grader is never refitted, because that would discard what it learned.
    """
    if is_training(project) or project.is_task_running(PLAN_TASK) or not project.revision:
        return
    if project.is_trained_in_project and project.state.get_value(AUTO_REFIT_KEY, True):
        new_count, label_count = count_new_marks(project), len(project.get_human_labels())
        min_count = max(MIN_NEW_MARK_COUNT, MIN_NEW_MARK_FRACTION * label_count)
        if new_count >= min_count or project.is_rubric_changed:
            # Once for each input, so that a refit that fails is not repeated on every rerun.
            inputs = project.revision, new_count, project.rubric
            start_refit = partial(start_training, project, project.train_grader, REFIT_TASK)
            project.get_cached(REFIT_TASK, inputs, start_refit)
            return
    if get_plan(project).revision != project.revision:
        start_plan = partial(project.start_task, PLAN_TASK, partial(update_plan, project))
        project.get_cached(PLAN_TASK, project.revision, start_plan)
