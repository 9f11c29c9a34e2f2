"""Counterfactual search for a minimal word deletion that changes a grade."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rubricate.explain.attribution import Attribution
from rubricate.platform.results.explanations import MinimalDeletion
from rubricate.platform.text.words import delete_spans

MAX_SINGLE_WORD_CANDIDATES = 8
MAX_DELETED_WORD_COUNT = 24

type LabelPredictor = Callable[[list[str]], list[str]]


class _Counterfactual(NamedTuple):
    word_indices: list[int]
    label: str


def find_minimal_deletion(
    level_attribution: Attribution,
    contrast_attribution: Attribution,
    predict_labels: LabelPredictor,
) -> MinimalDeletion | None:
    """Search for words whose deletion changes the label, in order of attribution.

    Tries single words, then increasing numbers of the top-ranked words. The first set that
    changes the label is pruned until no single word can be restored.

    Args:
        level_attribution: The answer's attribution for the expected level.
        contrast_attribution: Its attribution for the predicted label against the runner-up.
        predict_labels: Maps edited texts to their predicted labels.

    Returns:
        The deletion, or None if no candidate changes the label. Deleting every word is never a
        candidate.
    """
    text, original_label = (
        level_attribution.details.answer.text,
        level_attribution.details.grade.label,
    )
    spans = [(word.start, word.end) for word in level_attribution.words]
    level_weights = level_attribution.by_word.sum(axis=1)
    # One ranking for each direction: towards the runner-up, down the scale, and up the scale.
    rankings = [
        [index for index in np.argsort(-weights).tolist() if weights[index] > 0][: len(spans) - 1]
        for weights in (contrast_attribution.by_word.sum(axis=1), level_weights, -level_weights)
    ]

    def find_label_change(candidates: list[list[int]]) -> _Counterfactual | None:
        texts = [delete_spans(text, [spans[index] for index in indices]) for indices in candidates]
        for indices, label in zip(candidates, predict_labels(texts), strict=True):
            if label != original_label:
                return _Counterfactual(indices, label)
        return None

    best = find_label_change(
        [[index] for ranking in rankings for index in ranking[:MAX_SINGLE_WORD_CANDIDATES]]
    )
    for size in (2, 3, 4, 6, 8, 12, 16, MAX_DELETED_WORD_COUNT):
        if best:
            break
        best = find_label_change(
            [ranking[:size] for ranking in rankings if len(ranking) > size * 2 // 3]
        )
    if not best:
        return None
    while len(indices := best.word_indices) > 1:
        pruned = find_label_change(
            [[index for index in indices if index != restored] for restored in reversed(indices)]
        )
        if not pruned:
            break
        best = pruned
    deleted_spans = tuple(spans[index] for index in sorted(best.word_indices))
    deleted_words = tuple(text[start:end] for start, end in deleted_spans)
    return MinimalDeletion(
        deleted_spans, deleted_words, delete_spans(text, deleted_spans), best.label
    )
