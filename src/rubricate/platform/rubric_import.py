"""Making an editable rubric from a rubric file, or from answers that state their question."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rubricate.platform.answers import Answer, group_by_item
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.key_points import split_alternatives
from rubricate.platform.rubric import Rubric


def build_rubric_from_answers(answers: Iterable[Answer]) -> Rubric:
    """Return a rubric with each item's question, references and maximum, and no criteria.

    Raises:
        InputError: The answers to an item state different maxima.
    """
    answers_by_item = group_by_item(answers)
    items = {item: _build_item_rubric(group) for item, group in answers_by_item.items()}
    return items[""] if list(items) == [""] else Rubric(items={k: v for k, v in items.items() if k})


def find_max_points(answers: Sequence[Answer]) -> float | None:
    """Return the maximum that one item's answers state, and raise `InputError` if they differ."""
    maxima = sorted({answer.max_points for answer in answers if answer.max_points})
    if len(maxima) > 1:
        raise InputError(
            f"The answers to item {answers[0].item[:60]!r} have different max_points: "
            f"{format_list(f'{value:g}' for value in maxima)}. Make them equal."
        )
    return maxima[0] if maxima else None


def _build_item_rubric(answers: Sequence[Answer]) -> Rubric:
    questions = Counter(answer.question for answer in answers if answer.question)
    return Rubric().with_changes(
        question=max(questions, key=questions.__getitem__, default=""),
        references=split_alternatives(list(dict.fromkeys(answer.reference for answer in answers))),
        max_points=find_max_points(answers),
    )


def add_key_points(rubric: Rubric) -> Rubric:
    """Give every item without criteria the key points of its references, as stated criteria."""
    if not rubric.items:
        return rubric.with_key_points()
    items = dict(rubric.items)
    for name, item_rubric in rubric.items.items():
        if not (inherited := rubric.for_item(name)).criteria:
            items[name] = item_rubric.with_changes(criteria=inherited.with_key_points().criteria)
    return rubric.with_changes(items=items)
