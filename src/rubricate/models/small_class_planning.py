"""Selecting the items that have few marks. They train together, whatever their scales."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rubricate.models.verification.claims import has_claims
from rubricate.platform.answers import Answer
from rubricate.platform.errors import RubricError
from rubricate.platform.rubric import Rubric
from rubricate.platform.scales import resolve_item_rubrics

# From this many marks on, an item's own heads and trees need no help from the other items.
SMALL_CLASS_MARK_LIMIT = 80
# The Gaussian process takes cubic time in the marks of one ensemble.
MAX_POOLED_MARK_COUNT = 1500


def add_marks_from_ticks(answers: Sequence[Answer], rubric: Rubric) -> list[Answer]:
    """Give an unmarked answer the points of its ticks, if every criterion is ticked or not."""
    items = {answer.item for answer in answers if answer.codes and not answer.marks}
    rubrics = {item: rubric.for_item(item).with_key_points() for item in items}

    def add_mark(answer: Answer) -> Answer:
        item_rubric = rubrics.get(answer.item)
        if answer.marks or not (item_rubric and item_rubric.has_point_scale):
            return answer
        ids = {criterion.id for criterion in item_rubric.criteria}
        if not ids or not ids <= item_rubric.match_ticks(answer.codes).keys():
            return answer
        try:
            return replace(answer, marks={"ticks": item_rubric.compute_label(answer.codes)})
        except RubricError as error:
            raise RubricError(f"{answer.location}: {error}") from error

    return list(map(add_mark, answers))


def select_small_class_rubrics(answers: Sequence[Answer], rubric: Rubric) -> dict[str, Rubric]:
    """Return the resolved rubrics of the items with few marks and no subgrades.

    A lone item qualifies only if it has a reference, criteria or a point scale.
    """
    mark_counts = Counter(answer.item for answer in answers if answer.marks)
    rubrics = resolve_all_rubrics(answers, rubric)
    return {
        item: item_rubric
        for item, item_rubric in rubrics.items()
        if mark_counts[item] < SMALL_CLASS_MARK_LIMIT
        and len(item_rubric.levels) > 1
        and not item_rubric.has_subgrades
        and (
            has_claims(item_rubric)
            or (mark_counts and (len(rubrics) > 1 or item_rubric.has_point_scale))
        )
    }


def resolve_all_rubrics(answers: Sequence[Answer], rubric: Rubric) -> dict[str, Rubric]:
    """Resolve the rubrics of marked items, and of unmarked ones that have a scale of their own.

    With no marks at all, an item's default scale is from 0 to its number of criteria, or to 1.
    """
    answers = answers or [Answer("", "", item) for item in rubric.items or [""]]
    marked_items = {answer.item for answer in answers if answer.marks}
    scaled_items = marked_items | {answer.item for answer in answers if answer.max_points}
    unscaled = {
        item: item_rubric
        for item in {answer.item for answer in answers} - scaled_items
        if not (item_rubric := rubric.for_item(item)).levels
    }
    if marked_items:
        return resolve_item_rubrics([a for a in answers if a.item not in unscaled], rubric)
    if unscaled and (not rubric.items or rubric.items.keys() & {a.item for a in answers}):
        defaults = {
            item: item_rubric.with_changes(levels=range(max(1, len(item_rubric.criteria)) + 1))
            for item, item_rubric in unscaled.items()
        }
        rubric = rubric.with_changes(items=rubric.items | defaults)
    return resolve_item_rubrics(answers, rubric)


def partition_small_classes(mark_counts: Mapping[str, int]) -> list[list[str]]:
    """Deal the items into as few groups as `MAX_POOLED_MARK_COUNT` allows, of similar sizes."""
    group_count = sum(mark_counts.values()) // MAX_POOLED_MARK_COUNT + 1
    groups = defaultdict(list)
    for index, item in enumerate(sorted(mark_counts, key=lambda item: (mark_counts[item], item))):
        groups[index % group_count].append(item)
    return [sorted(items) for items in groups.values()]
