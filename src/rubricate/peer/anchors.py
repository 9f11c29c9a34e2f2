"""Convert a ranking to rubric levels, using staff-labeled submissions as anchors."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rubricate.peer.results import Ranking
from rubricate.peer.reviews import IntArray
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.ratings import parse_ratings
from rubricate.platform.rubric import ParsedLabel, Rubric
from rubricate.platform.scales import resolve_item_rubrics

MIN_CONCORDANCE = 0.75


@dataclass(frozen=True)
class Levels:
    """The result of `anchor_levels`."""

    labels: dict[str, str]
    """The label of each submission, best first."""
    counts: dict[str, int]
    """The number of submissions at each level, lowest level first."""
    notes: tuple[str, ...]

    def to_training_rows(self, answers: Sequence[Answer]) -> list[dict[str, str]]:
        """Return the id, text and score of each ranked answer, as `rubricate train` reads them.

        Raises:
            InputError: A ranked submission matches no answer id, or several.
        """
        id_counts = Counter(answer.id.strip() for answer in answers)
        if unmatched_ids := [
            submission for submission in self.labels if id_counts[submission] != 1
        ]:
            raise InputError(
                "Each ranked submission needs exactly one answer with its id. These have none or "
                f"several: {format_list(unmatched_ids)}. "
                f"The answer ids are: {format_list(id_counts, 5)}."
            )
        return [
            {"id": answer.id, "text": answer.text, "score": self.labels[answer.id.strip()]}
            for answer in answers
            if answer.id.strip() in self.labels
        ]


def anchor_levels(
    ranking: Ranking, anchors: Mapping[str, str], rubric: Rubric | None = None
) -> Levels:
    """Partition a ranking into levels, preserving the number of anchors at each level.

    Anchors retain their labels. Other submissions get a level without a subgrade, because
    subgrades are unordered.

    Args:
        ranking: The ranking of a single task.
        anchors: Staff labels by submission id, at two or more levels.
        rubric: Defines the scale. If None, the scale is inferred from `anchors`.

    Raises:
        InputError: `ranking` has several tasks, or `anchors` has an unranked id or fewer than
            two levels.
    """
    if (task_count := len(ranking.group_by_task())) > 1:
        raise InputError(f"Levels require a single task, got {task_count}. Select one with --only.")
    ranks = {standing.submission: standing.rank for standing in ranking.standings}
    if unknown_ids := [submission for submission in anchors if submission not in ranks]:
        raise InputError(
            f"These anchors are not in the ranking: {format_list(unknown_ids)}. Remove them, or "
            f"use the submission ids of the reviews ({format_list(ranks, 3)})."
        )
    if not anchors:
        raise InputError("There are no anchors. Label a few answers at each level.")
    answers = [
        Answer(submission, "", marks={"staff": str(label)}) for submission, label in anchors.items()
    ]
    scale = resolve_item_rubrics(answers, rubric.with_changes(items={}) if rubric else None)[""]
    staff_labels = {answer.id: parse_ratings(answer, scale)["staff"] for answer in answers}
    anchor_ranks = np.array([ranks[submission] for submission in staff_labels])
    staff_levels = np.array([label.level for label in staff_labels.values()])
    if staff_levels.min() == staff_levels.max():
        raise InputError("The anchors are all at one level. Label a few answers at each level.")
    # Ranks and levels are sorted separately, so an outlier shifts a cut point by only one anchor.
    sorted_ranks = np.sort(anchor_ranks)
    midpoints = (sorted_ranks[1:] + sorted_ranks[:-1]) / 2
    nearest_anchor_indices = np.searchsorted(midpoints, list(ranks.values()))
    inferred_levels = np.sort(staff_levels)[::-1][nearest_anchor_indices].tolist()
    labels = {
        submission: staff_labels.get(submission, ParsedLabel(level))
        for submission, level in zip(ranks, inferred_levels, strict=True)
    }
    level_counts = Counter(label.level for label in labels.values())
    return Levels(
        labels={submission: scale.format_label(label) for submission, label in labels.items()},
        counts={level.label: level_counts[index] for index, level in enumerate(scale.levels)},
        notes=tuple(_iter_notes(scale, anchor_ranks, staff_levels)),
    )


def _iter_notes(scale: Rubric, ranks: IntArray, levels: IntArray) -> Iterator[str]:
    pair_count = concordant_count = 0
    for level in np.unique(levels):
        level_ranks, lower_level_ranks = np.sort(ranks[levels == level]), ranks[levels < level]
        pair_count += len(level_ranks) * len(lower_level_ranks)
        concordant_count += int(np.searchsorted(level_ranks, lower_level_ranks).sum())
    concordance = concordant_count / pair_count
    yield f"The ranking keeps {concordance:.0%} of the staff's order among {len(ranks)} anchors."
    if concordance < MIN_CONCORDANCE:
        yield "That is too little to trust these levels. Check the reviews and the anchors."
    unused_labels = [level.label for index, level in enumerate(scale.levels) if index not in levels]
    if unused_labels:
        yield (
            f"No anchor has the level {format_list(unused_labels)}, so no answer gets it. "
            "Mark some that do."
        )
