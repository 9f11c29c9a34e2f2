"""Validation of training data, and assignment of items to ensembles."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rubricate.models.config import PROVISIONAL_CONFIG, TrainingConfig, select_config
from rubricate.models.small_class_planning import (
    add_marks_from_ticks,
    partition_small_classes,
    resolve_all_rubrics,
    select_small_class_rubrics,
)
from rubricate.models.target_encoding import find_label_stride
from rubricate.models.verification.claims import has_claims
from rubricate.platform.answers import Answer, group_by_item
from rubricate.platform.dataset import LabeledExample, build_labeled_examples, hash_answer
from rubricate.platform.errors import InputError, format_count, format_list
from rubricate.platform.rubric import ParsedLabel, Rubric
from rubricate.platform.scales import coarsen_point_scale, list_scale_warnings, resolve_item_rubrics

MIN_DISTINCT_ANSWER_COUNT = 4
MIN_RELIABLE_ANSWER_COUNT = 30
MIN_RELIABLE_LABEL_COUNT = 5
# With fewer distinct labeled answers, a rubric-based model is more accurate than a trained one.
MIN_SUPERVISED_ANSWER_COUNT = 20
MAX_UNLABELED_COUNT = 300
# An item with fewer answers is more accurate when pooled with the other items on its scale.
MIN_UNPOOLED_ANSWER_COUNT = 500


@dataclass(frozen=True)
class EnsemblePlan:
    """The items, data and hyperparameters of one ensemble.

    Attributes:
        rubrics: Each item's rubric. All have the same scale, unless they are a small class.
        examples: The labeled, non-blank answers. Empty for a rubric-based ensemble.
        unlabeled_answers: The unlabeled answers that have criterion codes; a sample of a small
            class's unlabeled answers; or all the non-blank answers of a rubric-based ensemble.
        config: The training hyperparameters.
        label_strides: For each item of a small class, the result of `find_label_stride`.
    """

    rubrics: dict[str, Rubric]
    examples: list[LabeledExample]
    unlabeled_answers: Sequence[Answer] = ()
    config: TrainingConfig = PROVISIONAL_CONFIG
    label_strides: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_small_class(self) -> bool:
        return bool(self.label_strides)

    @cached_property
    def provisional(self) -> bool:
        """Whether there are too few labels to check the grades against."""
        if not self.is_small_class:
            return not self.examples
        distinct_count = len({hash_answer(example.answer) for example in self.examples})
        levels = {example.resolved_label.level for example in self.examples}
        return distinct_count < MIN_SUPERVISED_ANSWER_COUNT or len(levels) < 2

    def get_class_answers(self, item: str) -> list[Answer]:
        """Return an item's labeled answers, and for a small class its unlabeled ones too."""
        answers = [example.answer for example in self.examples]
        answers += self.unlabeled_answers if self.is_small_class else []
        return [answer for answer in answers if answer.item == item]

    @property
    def warning_prefix(self) -> str:
        return f"Item {format_list(self.rubrics, 3)}: " if any(self.rubrics) else ""


def plan_ensembles(
    answers: Sequence[Answer], rubric: Rubric | None, seed: int, pools_small_classes: bool = True
) -> tuple[list[EnsemblePlan], list[str]]:
    """Partition the items into ensembles.

    Args:
        answers: Labeled and unlabeled answers to any number of items.
        rubric: The rubric of all items, or None to infer the scales from the labels.
        seed: The random seed for resolving disagreements between raters.
        pools_small_classes: Whether the items with few labels train together as a small class.

    Returns:
        The plans, supervised before provisional, and warnings about the data.

    Raises:
        InputError: If `seed` is out of range, only some answers have an item, or a supervised
            ensemble has too few distinct answers or levels.
    """
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed {seed} is out of range. Use one from 0 to {2**32 - 1}.")
    missing_item = [answer for answer in answers if not answer.item]
    if 0 < len(missing_item) < len(answers):
        raise InputError(
            f"{missing_item[0].location} has no item. Fill it in, as in the other rows."
        )
    rubric = rubric or Rubric()
    answers = add_marks_from_ticks(answers, rubric)
    small_rubrics = select_small_class_rubrics(answers, rubric) if pools_small_classes else {}
    small_plans, warnings = _plan_small_classes(answers, small_rubrics, seed)
    warnings += list_scale_warnings(answers, rubric, small_rubrics)
    provisional_rubrics = {
        item: item_rubric
        for item, item_rubric in _select_provisional_rubrics(answers, rubric).items()
        if item not in small_rubrics
    }
    plans = small_plans + [
        EnsemblePlan(
            rubrics={item: provisional_rubrics[item] for item in items},
            examples=[],
            unlabeled_answers=[a for a in answers if a.item in items and not a.is_blank],
        )
        for items in _group_items_by_scale(provisional_rubrics)
    ]
    warnings += [
        f"{plan.warning_prefix}This grader is provisional: it follows the rubric, and has too few "
        f"marks to be checked against. Mark {MIN_SUPERVISED_ANSWER_COUNT} different answers in "
        "all, and train again."
        for plan in plans
        if plan.provisional
    ]
    planned_items = small_rubrics.keys() | provisional_rubrics.keys()
    remaining = [answer for answer in answers if answer.item not in planned_items]
    if any(answer.marks for answer in remaining) or not plans:
        items = {item: r for item, r in rubric.items.items() if item not in planned_items}
        supervised_plans, data_warnings = _plan_supervised(
            remaining, rubric.with_changes(items=items), seed
        )
        plans, warnings = supervised_plans + plans, data_warnings + warnings
    elif remaining:
        warnings.append(
            f"Left out item {format_list(sorted({a.item for a in remaining}), 4)}. To grade an "
            "item with no marks, give it max_points, and a reference or criteria."
        )
    return plans, warnings + _list_unknown_code_warnings(answers, plans)


def _plan_small_classes(
    answers: Sequence[Answer], rubrics: Mapping[str, Rubric], seed: int
) -> tuple[list[EnsemblePlan], list[str]]:
    answers = sorted(
        (a for a in answers if a.item in rubrics), key=lambda a: (a.item, a.text, a.id)
    )
    examples, warnings = _select_examples([a for a in answers if a.marks], rubrics, seed)
    # Marking in half points is a habit, which items of the same maximum are likely to share.
    rated_levels: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for example in examples:
        levels = (rating.level for rating in example.ratings.values())
        rated_levels[rubrics[example.answer.item].labels].update(levels)
    unlabeled = group_by_item(a for a in answers if not (a.marks or a.is_blank))
    mark_counts = dict.fromkeys(rubrics, 0) | Counter(e.answer.item for e in examples)
    plans = [
        EnsemblePlan(
            rubrics={item: rubrics[item] for item in items},
            examples=[example for example in examples if example.answer.item in items],
            unlabeled_answers=[
                a for item in items for a in _sample_answers(unlabeled.get(item, []), seed)
            ],
            label_strides={
                item: find_label_stride(rubrics[item], rated_levels[rubrics[item].labels])
                for item in items
            },
        )
        for items in partition_small_classes(mark_counts)
    ]
    return plans, warnings


def _sample_answers(answers: list[Answer], seed: int) -> list[Answer]:
    if len(answers) <= MAX_UNLABELED_COUNT:
        return answers
    return random.Random(seed).sample(answers, MAX_UNLABELED_COUNT)


def _list_unknown_code_warnings(
    answers: Sequence[Answer], plans: Sequence[EnsemblePlan]
) -> list[str]:
    rubrics = [r.with_key_points() for plan in plans for r in plan.rubrics.values()]
    codes = {code for answer in answers for code in answer.codes}
    unknown = sorted(code for code in codes if not any(r.match_ticks({code: 1}) for r in rubrics))
    if not unknown:
        return []
    return [
        f"Left out the codes {format_list(unknown)}. To learn one, add it to the rubric as an id."
    ]


def _select_provisional_rubrics(answers: Sequence[Answer], rubric: Rubric) -> dict[str, Rubric]:
    """Return the rubrics of items that have too few labels, but have criteria or references."""
    labeled = [answer for answer in answers if answer.marks]
    rubrics = resolve_all_rubrics(answers, rubric)
    items = {answer.item for answer in answers if not answer.marks} if answers else set(rubrics)
    if labeled:
        items = {item for item in items if rubric.for_item(item).levels}
    examples = build_labeled_examples([a for a in labeled if a.item in items], rubrics, 0)
    distinct_count = len({hash_answer(answer) for answer in labeled if not answer.is_blank})
    levels = {example.resolved_label.level for example in examples}
    has_single_level = len(examples) == len(labeled) and len(levels) < 2
    if distinct_count >= MIN_SUPERVISED_ANSWER_COUNT and not has_single_level:
        items -= {answer.item for answer in labeled}
    return {
        item: item_rubric
        for item, item_rubric in rubrics.items()
        if item in items and has_claims(item_rubric) and len(item_rubric.levels) > 1
    }


def _group_items_by_scale(rubrics: Mapping[str, Rubric]) -> list[list[str]]:
    items_by_scale: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for item, rubric in rubrics.items():
        items_by_scale[tuple(map(rubric.format_label, rubric.parsed_labels))].append(item)
    return list(items_by_scale.values())


def _plan_supervised(
    answers: Sequence[Answer], rubric: Rubric | None, seed: int
) -> tuple[list[EnsemblePlan], list[str]]:
    labeled = [answer for answer in answers if answer.marks]
    if not labeled:
        raise InputError(
            "None of the answers has a mark. Name the column of marks with --score, once for each "
            "rater. To start without marks, give --rubric a file with criteria or a reference "
            "for each item."
        )
    rubrics = {
        item: coarsen_point_scale(item_rubric, [a for a in labeled if a.item == item])
        for item, item_rubric in resolve_item_rubrics(labeled, rubric).items()
    }
    examples, warnings = _select_examples(labeled, rubrics, seed)
    unlabeled = [answer for answer in answers if not answer.marks]
    coded_answers = [answer for answer in unlabeled if answer.codes]
    plans = [
        replace(plan, unlabeled_answers=coded_answers, config=select_config(len(plan.examples)))
        for plan in _partition_items(rubrics, examples)
    ]
    if unlabeled:
        count = format_count(len(unlabeled), "answer")
        warnings.insert(0, f"Left out {count} with no mark (first: {unlabeled[0].location}).")
    for plan in plans:
        _validate_plan(plan)
        warnings += _list_sample_size_warnings(plan)
    return plans, warnings


def _select_examples(
    labeled: Sequence[Answer], rubrics: Mapping[str, Rubric], seed: int
) -> tuple[list[LabeledExample], list[str]]:
    """Return the examples that can be learned from, and warnings about the others."""
    examples = [e for e in build_labeled_examples(labeled, rubrics, seed) if not e.answer.is_blank]
    blank_count, warnings = len(labeled) - len(examples), []
    # Its mark is partly for something that the grader cannot see.
    if unread_count := sum(bool(e.answer.unread) for e in examples):
        count = format_count(unread_count, "answer")
        warnings.append(f"Left out {count} with an unread attachment.")
    if blank_count:
        count = format_count(blank_count, "blank answer")
        warnings.append(f"Left out {count}. A blank always gets the lowest level.")
    examples = [e for e in examples if not e.answer.unread]
    # Sorted, so that the model does not depend on row order.
    examples.sort(key=lambda e: (e.answer.item, e.answer.text.strip(), e.answer.id))
    return examples, warnings


def _partition_items(
    rubrics: Mapping[str, Rubric], examples: list[LabeledExample]
) -> list[EnsemblePlan]:
    """Plan a separate ensemble for each large item, and one per scale for the other items."""
    examples_by_item: dict[str, list[LabeledExample]] = defaultdict(list)
    for example in examples:
        examples_by_item[example.answer.item].append(example)
    groups = []
    for items in _group_items_by_scale(rubrics):
        pooled_items: list[str] = []
        pooled_count = 0
        for item in sorted(items, key=lambda item: len(examples_by_item[item])):
            item_examples = examples_by_item[item]
            if (
                len(item_examples) >= MIN_UNPOOLED_ANSWER_COUNT
                # A large item joins a pool that would otherwise be too small.
                and not 0 < pooled_count < MIN_RELIABLE_ANSWER_COUNT
                and len({example.resolved_label for example in item_examples}) > 1
            ):
                groups.append([item])
            else:
                pooled_items.append(item)
                pooled_count += len(item_examples)
        if pooled_items:
            groups.append(sorted(pooled_items))
    return [
        EnsemblePlan(
            rubrics={item: rubrics[item] for item in items},
            examples=[example for item in items for example in examples_by_item[item]],
        )
        for items in sorted(groups)
    ]


def _validate_plan(plan: EnsemblePlan) -> None:
    distinct_count = len({hash_answer(example.answer) for example in plan.examples})
    if distinct_count < MIN_DISTINCT_ANSWER_COUNT:
        raise InputError(
            f"{plan.warning_prefix}Training needs at least {MIN_DISTINCT_ANSWER_COUNT} different "
            f"answers that are marked and not blank, and there are {distinct_count}. Mark more "
            "answers: 60 or more are recommended."
        )
    rubric = next(iter(plan.rubrics.values()))
    levels = {example.resolved_label.level for example in plan.examples}
    if len(levels) < 2:
        label = rubric.format_label(ParsedLabel(levels.pop()))
        raise InputError(
            f"{plan.warning_prefix}Every answer is at level {label}, and training needs two "
            "levels. Add marked answers from at least one other level."
        )


def _list_sample_size_warnings(plan: EnsemblePlan) -> list[str]:
    rubric = next(iter(plan.rubrics.values()))
    counts = Counter(example.resolved_label for example in plan.examples)
    labels = [rubric.parse_label(label) for label in rubric.described_labels]
    warnings = []
    if len(plan.examples) < MIN_RELIABLE_ANSWER_COUNT:
        warnings.append(
            f"Only {len(plan.examples)} answers to learn from, so every grade will go to review. "
            f"Mark at least {MIN_RELIABLE_ANSWER_COUNT}."
        )
    if rubric.level_tolerance:
        # On a wide scale most labels are rare, and the model interpolates between adjacent ones.
        labels = []
    if absent_labels := [rubric.format_label(label) for label in labels if not counts[label]]:
        warnings.append(
            f"No answer has the label {format_list(absent_labels)}, so it cannot be learned."
        )
    if rare_labels := [
        f"{rubric.format_label(label)} ({counts[label]})"
        for label in labels
        if 0 < counts[label] < MIN_RELIABLE_LABEL_COUNT
    ]:
        warnings.append(
            f"Few answers have the label {format_list(rare_labels)}. Such grades go to review."
        )
    return [plan.warning_prefix + warning for warning in warnings]
