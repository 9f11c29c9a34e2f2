"""Marking by question: the order of the answers, similar answers, and undo."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from rubricate.app.workspace import refitting
from rubricate.app.workspace.annotations import LabelAction
from rubricate.app.workspace.entries import Entry
from rubricate.app.workspace.project import Project
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.point_scales import format_points
from rubricate.platform.rubric import Rubric


@dataclass(frozen=True)
class MarkingState:
    """A snapshot of a project's marks. It needs no grader."""

    project: Project
    items: Sequence[str]
    """Each answer's item."""
    rubrics: Mapping[str, Rubric]
    labels: Mapping[int, str]
    """The human labels by answer index."""
    entries: Mapping[int, Entry]
    """By answer index. Without the items whose scale has changed since they were graded."""

    @classmethod
    def from_project(cls, project: Project) -> "MarkingState":
        rubrics, stale_items = project.marking_rubrics, project.rescaled_items
        entries = {e.index: e for e in project.get_entries() if e.grade.item not in stale_items}
        return cls(project, project.answer_items, rubrics, project.get_human_labels(), entries)

    @cached_property
    def plan(self) -> refitting.MarkingPlan:
        return refitting.get_plan(self.project)

    def get_indices(self, item: str) -> list[int]:
        return [index for index, other_item in enumerate(self.items) if other_item == item]

    def count_marked(self, indices: Iterable[int]) -> int:
        return sum(index in self.labels for index in indices)

    def count_flagged(self, indices: Iterable[int]) -> int:
        """Count the unmarked answers that the grader flagged or has not graded."""
        return sum(index not in self.labels and self._is_flagged(index) for index in indices)

    def _is_flagged(self, index: int) -> bool:
        return index not in self.entries or self.entries[index].grade.review

    def get_final_label(self, index: int) -> str | None:
        entry = self.entries.get(index)
        return self.labels.get(index) or (entry.grade.label if entry else None)

    def build_queue(self, item: str) -> list[int]:
        """Order an item's unmarked answers: flagged, then suggested, then by rising confidence."""
        ranks = {index: rank for rank, index in enumerate(self.plan.suggestions)}

        def get_sort_key(index: int) -> tuple[bool, int, float]:
            confidence = self.entries[index].grade.confidence if index in self.entries else 0
            return not self._is_flagged(index), ranks.get(index, len(ranks)), confidence

        unmarked = (index for index in self.get_indices(item) if index not in self.labels)
        return sorted(unmarked, key=get_sort_key)

    def find_similar(self, index: int) -> dict[int, bool]:
        """Return the similar unmarked answers by index, each with whether its text is identical."""
        answers = self.project.answers
        group = next((group for group in self.plan.groups if index in group), ())

        def get_key(index: int) -> tuple[list[str], str]:
            # Case can change a formula's meaning, and an attachment is part of the answer.
            return answers[index].text.split(), answers[index].unread and str(index)

        key = get_key(index)
        identical = [i for i in self.get_indices(self.items[index]) if get_key(i) == key]
        similar = dict.fromkeys(identical, True) | {i: False for i in group if i not in identical}
        return {i: same for i, same in similar.items() if i != index and i not in self.labels}


def format_mark(label: str, rubric: Rubric) -> str:
    """Format a label for people: `4.5 / 6` on a point scale, and otherwise the label."""
    if rubric.has_point_scale:
        return f"{label} / {format_points(rubric.max_points or 0)}"
    return label


def describe_action(project: Project, action: LabelAction) -> str:
    """Describe an action, as in "the mark 2 / 6 for s01 on q1"."""
    item, answers = project.answer_items[action.indices[0]], project.answers
    subject = (
        answers[action.indices[0]].id
        if len(action.indices) == 1
        else format_count(len(action.indices), "answer")
    )
    mark = format_mark(action.label, project.item_rubrics[item])
    return f"the mark {mark} for {subject}" + (f" on {item}" if item else "")


def undo_action(project: Project, action_id: int) -> LabelAction:
    """Undo one action and return it.

    Raises:
        InputError: If it is already undone, or would restore a label that is off the scale.
    """
    actions = {action.id: action for action in project.annotations.get_actions()}
    if (action := actions.pop(action_id, None)) is None:
        raise InputError("That mark has already been undone.")
    rubric = project.item_rubrics[project.answer_items[action.indices[0]]]
    for index in action.indices:
        earlier = [other.label for other in actions.values() if index in other.indices]
        for label in earlier[:1] or project.answers[index].marks.values():
            if not rubric.find_label(label):
                raise InputError(
                    f"Undo would restore the mark {label}, which is no longer on the scale. "
                    "Mark the answer again."
                )
    project.annotations.undo_action(action)
    return action
