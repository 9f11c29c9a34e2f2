"""An unbiased estimate of the grader's error rate, from a random sample of unlabeled answers."""

import random
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import binomtest

from rubricate.app.workspace.project import Project
from rubricate.platform.rubric import parse_label_number


@dataclass(frozen=True)
class SpotCheckResult:
    pending_indices: list[int]
    """The indices of sampled answers that have no label yet."""
    checked_count: int
    error_count: int
    is_stale: bool
    """Whether the grader has been refitted since the sample was drawn."""
    mean_distance: float | None
    """The mean absolute difference in points, over the answers on a point scale."""

    @property
    def summary(self) -> str:
        interval = binomtest(self.error_count, self.checked_count).proportion_ci(method="wilson")
        subject = "The grader, before it was refitted," if self.is_stale else "The grader"
        return (
            f"{subject} differed from you on {self.error_count} of {self.checked_count} "
            "random answers. Its "
            f"error rate is likely between {interval.low:.0%} and {interval.high:.0%} "
            "(95% interval)."
        ) + (
            ""
            if self.mean_distance is None
            else f" On average it was {self.mean_distance:.1f} points from your mark."
        )


def draw_sample(project: Project, sample_size: int) -> None:
    """Sample unlabeled, non-blank answers uniformly, and store their current predicted labels."""
    unlabeled_entries = [
        entry
        for entry in project.get_entries()
        if entry.human_label is None and not entry.answer.is_blank
    ]
    sample = random.SystemRandom().sample(
        unlabeled_entries, min(sample_size, len(unlabeled_entries))
    )
    with project.database.open_transaction() as connection:
        connection.executemany(
            "INSERT OR IGNORE INTO spot_checks VALUES (?, ?, ?, ?)",
            [(project.id, entry.index, entry.grade.label, project.revision) for entry in sample],
        )


def get_latest_result(project: Project) -> SpotCheckResult:
    """Compare human labels with the stored predictions of the latest revision that has a sample."""
    rows = project.database.execute_query(
        "SELECT position, label, revision FROM spot_checks WHERE project = ?1 AND revision = "
        "(SELECT max(revision) FROM spot_checks WHERE project = ?1) ORDER BY rowid",
        project.id,
    )
    human_labels, rubrics = project.annotations.get_labels(), project.item_rubrics
    items = project.answer_items
    distances = [
        abs(float(points - predicted_points))
        for index, label, _ in rows
        if index in human_labels and rubrics[items[index]].has_point_scale
        if (points := parse_label_number(human_labels[index])) is not None
        if (predicted_points := parse_label_number(label)) is not None
    ]
    return SpotCheckResult(
        pending_indices=[index for index, *_ in rows if index not in human_labels],
        checked_count=sum(index in human_labels for index, *_ in rows),
        error_count=sum(
            human_labels.get(index, predicted_label) != predicted_label
            for index, predicted_label, _ in rows
        ),
        is_stale=bool(rows) and rows[0][2] != project.revision,
        mean_distance=fmean(distances) if distances else None,
    )
