"""What a refit keeps from the earlier model: its items, and each scale that still fits."""

from collections.abc import Sequence

from rubricate.models.model import GradingModel
from rubricate.platform.answers import Answer
from rubricate.platform.rubric import Rubric


def list_inferred_items(answers: Sequence[Answer], rubric: Rubric | None) -> tuple[str, ...]:
    """Return the items whose scale neither the rubric nor the answers state."""
    rubric = rubric or Rubric()
    items = {answer.item for answer in answers} or set(rubric.items or [""])
    items -= {answer.item for answer in answers if answer.max_points}
    return tuple(sorted(item for item in items if not rubric.for_item(item).levels))


def resolve_refit_rubric(
    model: GradingModel, answers: Sequence[Answer], edited_rubric: Rubric | None
) -> tuple[Rubric, tuple[str, ...]]:
    """Return the rubric of all the model's items, and those whose scale is still inferred."""
    rubrics, inferred_items = {}, []
    for item, ensemble in model.ensembles_by_item.items():
        stored = ensemble.rubrics[item]
        edited = edited_rubric.for_item(item) if edited_rubric else Rubric()
        rubric = stored if edited == Rubric() else edited.with_defaults_from(stored)
        if item in model.summary.inferred_items and rubric.labels == stored.labels:
            inferred_items.append(item)
            labels = (x for answer in answers if answer.item == item for x in answer.marks.values())
            # A scale that was read from earlier marks is read again once a mark falls outside it.
            if not all(map(stored.find_label, labels)):
                rubric = rubric.with_changes(max_points=None, levels=(), continuous=False)
        rubrics[item] = rubric
    return Rubric(items=rubrics), tuple(inferred_items)


def add_placeholder_answers(model: GradingModel, answers: Sequence[Answer]) -> list[Answer]:
    """Add a blank for each item of a small class that has no answer, so that it stays gradable."""
    absent_items = model.ensembles_by_item.keys() - {answer.item for answer in answers}
    kept_items = sorted(i for i in absent_items if model.ensembles_by_item[i].label_strides)
    return [*answers, *(Answer("", "", item) for item in kept_items)]
