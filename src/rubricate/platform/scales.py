"""Resolution of each item's rubric, inferring its scale from the labels if none is given."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import accumulate, pairwise

from rubricate.platform.answers import Answer, group_by_item
from rubricate.platform.errors import RubricError, format_list
from rubricate.platform.key_points import split_alternatives
from rubricate.platform.level_order import sort_known_words
from rubricate.platform.point_scales import build_point_labels, find_common_step
from rubricate.platform.ratings import parse_ratings
from rubricate.platform.rubric import (
    MAX_LEVELS,
    Level,
    Rubric,
    normalize_label,
    parse_label_number,
    strip_label_decoration,
)
from rubricate.platform.rubric_import import find_max_points

# An item with fewer labeled answers may lack the scale's lowest or highest level by chance.
MIN_ANSWERS_FOR_ITEM_SCALE = 50
# Whole-number marks up to this are taken as levels. Any others are points, with partial credit.
MAX_LEVEL_MARK = 4
# With this many distinct values, the unused values between them are also levels.
MIN_WIDE_SCALE_VALUES = 10
# With this many distinct values and no common step, the scale is continuous.
MIN_CONTINUOUS_SCALE_VALUES = 25
MAX_CONTINUOUS_SCALE_STEPS = 100
# With fewer labels, an irregular step between values may be chance.
MIN_LABELS_FOR_STEP = 10

_EXPLICIT_SCALE_HINT = "state the scale, lowest level first, with --levels or in a rubric file"


def resolve_item_rubrics(answers: Sequence[Answer], rubric: Rubric | None) -> dict[str, Rubric]:
    """Return each item's rubric, taking any missing scale, question and references from `answers`.

    Raises:
        RubricError: No item of `rubric` occurs in `answers`, or a scale cannot be inferred.
    """
    rubric = rubric or Rubric()
    answers_by_item = group_by_item(answers)
    if rubric.items and not rubric.items.keys() & answers_by_item.keys():
        raise RubricError(
            f"The rubric's items ({format_list(rubric.items)}) match none of the answers. "
            "Name the column that holds them with --item."
        )
    item_rubrics = {item: rubric.for_item(item) for item in answers_by_item}
    for item, item_answers in answers_by_item.items():
        if not item_rubrics[item].levels and (max_points := _get_stated_maximum(item_answers)):
            item_rubrics[item] = item_rubrics[item].with_changes(max_points=max_points)
    answers_without_scale = {
        item: item_answers
        for item, item_answers in answers_by_item.items()
        if not item_rubrics[item].levels
    }
    scales = _infer_item_scales(answers_without_scale) if answers_without_scale else {}
    for item, item_answers in answers_without_scale.items():
        has_reference = item_rubrics[item].references or any(a.reference for a in item_answers)
        is_exam_item = len(answers_by_item) > 1 or has_reference or item_rubrics[item].criteria
        if is_exam_item and not _has_many_marks(item_answers):
            scales[item] = _limit_scale(scales[item], item_answers)
    resolved_rubrics = {}
    for item, item_answers in sorted(answers_by_item.items()):
        item_rubric = item_rubrics[item]
        scale = scales.get(item, item_rubric)
        questions = [answer.question for answer in item_answers]
        references = {answer.reference for answer in item_answers if answer.reference}
        resolved_rubrics[item] = item_rubric.with_changes(
            levels=scale.levels,
            max_points=scale.max_points,
            continuous=item_rubric.continuous or scale.continuous,
            question=item_rubric.question or _find_most_common(questions),
            references=item_rubric.references or split_alternatives(sorted(references)),
        )
    return resolved_rubrics


def list_scale_warnings(
    answers: Sequence[Answer], rubric: Rubric, resolved_rubrics: Mapping[str, Rubric]
) -> list[str]:
    """Name the items whose maximum is only the highest of a few marks."""
    answers_by_item = group_by_item(answers)
    maxima = [
        f"{top_points:g} for {item}" if item else f"{top_points:g}"
        for item, resolved in resolved_rubrics.items()
        if item in answers_by_item
        and (top_points := resolved.top_points)
        and not (rubric.for_item(item).levels or _has_many_marks(answers_by_item[item]))
        and not any(answer.max_points for answer in answers_by_item[item])
        and any(answer.marks for answer in answers_by_item[item])
    ]
    if not maxima:
        return []
    return [
        f"Took the highest mark as the maximum: {format_list(maxima, 12)}. If a question is worth "
        "more, give its max_points in the rubric or in a column."
    ]


def coarsen_point_scale(rubric: Rubric, answers: Sequence[Answer]) -> Rubric:
    """Drop the levels of a point scale that are finer than every mark, as none could be learned."""
    if not (rubric.has_point_scale and rubric.max_points):
        return rubric
    ratings = (r for answer in answers for r in parse_ratings(answer, rubric).values())
    step = find_common_step([rubric.max_points, *(rubric.level_points[r.level] for r in ratings)])
    labels = build_point_labels(rubric.max_points, max(step, rubric.level_points[1]))
    return rubric.with_changes(levels=labels, continuous=True)


def _has_many_marks(answers: Sequence[Answer]) -> bool:
    return sum(bool(answer.marks) for answer in answers) >= MIN_ANSWERS_FOR_ITEM_SCALE


def _parse_mark_numbers(answers: Sequence[Answer]) -> list[Decimal | None]:
    labels = (label for answer in answers for label in answer.marks.values())
    return [parse_label_number(strip_label_decoration(label)) for label in labels]


def _get_stated_maximum(answers: Sequence[Answer]) -> float | None:
    """Return the answers' own `max_points`, unless some mark is not a number of those points.

    A platform lets a rater give extra credit, or a penalty.
    """
    if not (max_points := find_max_points(answers)):
        return None
    are_points = all(
        n is not None and 0 <= float(n) <= max_points for n in _parse_mark_numbers(answers)
    )
    return max_points if are_points else None


def _limit_scale(shared_scale: Rubric, answers: Sequence[Answer]) -> Rubric:
    """End a numeric scale at the item's own highest mark, since items differ in their maxima."""
    values, marks = shared_scale.level_points, [n for n in _parse_mark_numbers(answers) if n]
    if not any(values) or values[0] < 0 or shared_scale.has_subgrades:
        return shared_scale
    # Marks of 0 say nothing of the maximum.
    highest = float(max(marks, default=min(filter(None, values))))
    if values[-1] > MAX_LEVEL_MARK or any(value % 1 for value in values):
        return Rubric(max_points=highest)
    lowest = 1 if values[0] == 1 and highest > 1 else 0
    return Rubric().with_changes(levels=range(lowest, int(highest) + 1))


def _find_most_common(texts: list[str]) -> str:
    counts = Counter(filter(None, texts))
    return max(sorted(counts), key=counts.__getitem__, default="")


def _infer_item_scales(answers_by_item: dict[str, list[Answer]]) -> dict[str, Rubric]:
    all_answers = [answer for item_answers in answers_by_item.values() for answer in item_answers]
    shared_scale = _infer_scale(all_answers)
    scales = {}
    for item, item_answers in answers_by_item.items():
        keys = {
            normalize_label(strip_label_decoration(label))
            for answer in item_answers
            for label in answer.marks.values()
        }
        has_item_scale = (
            len(answers_by_item) > 1
            and _has_many_marks(item_answers)
            and len(keys) > 1
            and all(parse_label_number(key) is not None for key in keys)
            and not shared_scale.has_subgrades
        )
        scales[item] = _infer_scale(item_answers) if has_item_scale else shared_scale
    return scales


def _infer_scale(answers: Sequence[Answer]) -> Rubric:
    occurrences_by_key: dict[str, list[tuple[Answer, str]]] = defaultdict(list)
    for answer in answers:
        for label in answer.marks.values():
            occurrences_by_key[normalize_label(strip_label_decoration(label))].append(
                (answer, label)
            )
    if words := sort_known_words(list(occurrences_by_key)):
        labels = (min(label for _, label in occurrences_by_key[word]) for word in words)
        return Rubric(levels=tuple(Level(label=label) for label in labels))

    subgrades: dict[Decimal, set[str]] = defaultdict(set)
    answers_by_value: dict[Decimal, list[Answer]] = defaultdict(list)
    for key, occurrences in occurrences_by_key.items():
        subgrade_match = re.fullmatch(r"(.*\d)([a-z])", key)
        value = parse_label_number(subgrade_match[1] if subgrade_match else key)
        if value is None:
            answer, label = occurrences[0]
            raise RubricError(
                f"{answer.location}: cannot order the label {label[:60]!r} among "
                f"{format_list(sorted(occurrences_by_key))}. "
                f"Correct or clear it, or {_EXPLICIT_SCALE_HINT}."
            )
        subgrades[value].update(subgrade_match[2].upper() if subgrade_match else "")
        answers_by_value[value].extend(answer for answer, _ in occurrences)
    _check_no_outlier(answers_by_value)
    filled_values = _fill_scale_gaps(sorted(answers_by_value))
    continuous = (
        not filled_values
        and len(answers_by_value) >= MIN_CONTINUOUS_SCALE_VALUES
        and not any(subgrades.values())
    )
    levels = tuple(
        Level(
            label=normalize_label(f"{value:f}"),
            subgrades=dict.fromkeys(sorted(subgrades[value]), ""),
        )
        for value in (
            _make_continuous_levels(min(answers_by_value), max(answers_by_value))
            if continuous
            else filled_values or sorted(answers_by_value)
        )
    )
    return Rubric(levels=levels, continuous=continuous)


def _make_continuous_levels(min_value: Decimal, max_value: Decimal) -> list[Decimal]:
    """Return levels that cover the range, in a round step such as 0.1, 0.2 or 0.5."""
    min_step = (max_value - min_value) / MAX_CONTINUOUS_SCALE_STEPS
    step = next(
        candidate
        for multiplier in (1, 2, 5, 10)
        if (candidate := Decimal(multiplier).scaleb(min_step.adjusted())) >= min_step
    )
    return [
        step * index
        for index in range(math.floor(min_value / step), math.ceil(max_value / step) + 1)
    ]


def _check_no_outlier(answers_by_value: dict[Decimal, list[Answer]]) -> None:
    """Reject a likely typo, such as a single 9, 33 or 1.4 among labels of 0 to 3."""
    counts = {value: len(answers_by_value[value]) for value in sorted(answers_by_value)}
    max_outlier_count = max(1, sum(counts.values()) // 50)
    values = list(counts)
    # Several typos can lie beside each other, so each end's rare values are also tried as a group.
    groups = [
        ordered[:size]
        for ordered in (values[::-1], values)
        for size, total in enumerate(accumulate(map(counts.__getitem__, ordered[:5])), 1)
        if total <= max_outlier_count
    ]
    fractions = [value for value in values if value % 1]
    if len(fractions) == 1 and counts[fractions[0]] == 1:
        groups.append(fractions)
    for group in groups:
        value, answer = group[-1], answers_by_value[group[-1]][0]
        other_counts = {other: count for other, count in counts.items() if other not in group}
        is_on_stated_scale = answer.max_points is not None and 0 <= value <= answer.max_points
        if len(other_counts) > 1 and not is_on_stated_scale and _is_outlier(value, other_counts):
            is_within_range = min(other_counts) < value < max(other_counts)
            relation = "off the step of" if is_within_range else "far from"
            raise RubricError(
                f"{answer.location}: the label {value} is {relation} "
                f"all the others ({min(other_counts)} to {max(other_counts)}). "
                f"Correct or clear it, or {_EXPLICIT_SCALE_HINT}."
            )


def _is_outlier(value: Decimal, other_counts: dict[Decimal, int]) -> bool:
    """Whether a rare `value` is implausible. `other_counts` is sorted by its keys."""
    others = list(other_counts)
    lowest, highest = others[0], others[-1]
    has_many_labels = sum(other_counts.values()) >= MIN_LABELS_FOR_STEP
    if lowest < value < highest:
        return has_many_labels and bool(value % Decimal("0.5"))
    distance = max(value - highest, lowest - value)
    if distance > 2 * (highest - lowest):
        return True
    # A single low mark, such as 0 for a blank answer, is common.
    if value < lowest:
        return False
    step = min(upper - lower for lower, upper in pairwise(others))
    doubles_scale = value >= 2 * highest and distance > 2 * step
    skips_level = (
        distance > max(upper - lower for lower, upper in pairwise(others))
        and len(others) < MIN_WIDE_SCALE_VALUES
        and other_counts[highest] >= MIN_LABELS_FOR_STEP
    )
    return skips_level or (doubles_scale and (has_many_labels or len(others) > 2))


def _fill_scale_gaps(values: list[Decimal]) -> list[Decimal]:
    """Add unused levels, such as 2 for 0, 1 and 3. Return [] if no common step is plausible."""
    if len(values) < 2:
        return values
    resolution = Decimal("0.000001")
    step = resolution * (
        math.gcd(*(int((upper - lower) / resolution) for lower, upper in pairwise(values))) or 1
    )
    level_count = int((values[-1] - values[0]) / step) + 1
    is_wide = len(values) >= MIN_WIDE_SCALE_VALUES and step >= Decimal("0.5")
    if level_count > (MAX_LEVELS if is_wide else min(MAX_LEVELS, 3 * len(values))):
        return []
    return [values[0] + step * index for index in range(level_count)]
