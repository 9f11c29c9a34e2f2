"""Test QWK as a function of the number of training answers."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from rubricate.audit.bootstrap import Bootstrap, BootstrapDistribution
from rubricate.audit.dataset import EvaluationDataset
from rubricate.audit.evaluation.statistics import compute_point_statistics
from rubricate.audit.evaluation.systems import SystemScore
from rubricate.audit.records import Record
from rubricate.platform.dataset import LabeledExample
from rubricate.platform.errors import InputError
from rubricate.platform.splitting import Split

TRAIN_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 1)
MIN_TRAIN_SIZE = 16

type LearningCurve = list[tuple[list[Split], Mapping[int, SystemScore]]]
"""For each training size, the splits and their test scores by answer index."""


def compute_learning_curve(
    examples: Mapping[int, LabeledExample],
    splits: Sequence[Split],
    fit_predict: Callable[[list[Split]], Mapping[int, SystemScore]],
    seed: int,
) -> LearningCurve:
    """Call `fit_predict` with nested subsets of each split's training set and the same test set.

    Training sizes that are too small to fit are skipped.
    """
    rng = np.random.default_rng(seed)
    shuffled_splits = [
        Split(_shuffle_stratified(examples, train_indices, rng), test_indices)
        for train_indices, test_indices in splits
    ]
    items = {examples[index].answer.item for _, test_indices in splits for index in test_indices}
    curve = []
    for fraction in TRAIN_FRACTIONS:
        subsets = [
            Split(train_indices[: round(fraction * len(train_indices))], test_indices)
            for train_indices, test_indices in shuffled_splits
        ]
        train_size = min((len(train_indices) for train_indices, _ in subsets), default=0)
        if train_size >= max(MIN_TRAIN_SIZE, 2 * len(items)):
            # Training rejects a subset that has a single level or identical texts.
            with suppress(InputError):
                curve.append((subsets, fit_predict(subsets)))
    return curve


def _shuffle_stratified(
    examples: Mapping[int, LabeledExample], indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Shuffle so that every prefix is stratified by item and level, and each item comes early."""
    strata: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index in rng.permutation(indices).tolist():
        example = examples[index]
        strata[example.answer.item, example.resolved_label.level].append(index)
    first_index_by_item: dict[str, int] = {}
    sort_keys: dict[int, float] = {}
    for (item, _), stratum in sorted(strata.items(), key=lambda entry: -len(entry[1])):
        for rank, index in enumerate(stratum):
            sort_keys[index] = (rank + rng.random()) / len(stratum)
        sort_keys[first_index_by_item.setdefault(item, stratum[0])] = 0.0
    return np.array(sorted(sort_keys, key=sort_keys.__getitem__))


def build_learning_curve_records(
    dataset: EvaluationDataset, system_name: str, curve: LearningCurve, bootstrap: Bootstrap
) -> list[Record]:
    """Return the QWK at each training size, and its paired gain over the previous size."""
    is_scored = [all(index in scores for _, scores in curve) for index in dataset.answer_indices]
    rows = dataset.rows[is_scored]
    if not len(rows):
        return []
    records: list[Record] = []
    previous_qwk: BootstrapDistribution | None = None
    for splits, scores in curve:
        points = dataset.convert_to_points(
            scores[index].label.level if index in scores else 0 for index in dataset.answer_indices
        )
        qwk = compute_point_statistics(
            dataset, bootstrap, rows, dataset.true_scores.points[rows], points[rows]
        )["qwk"]
        gain = qwk.subtract_paired(previous_qwk).to_record() if previous_qwk else {}
        train_sizes = [len(train_indices) for train_indices, _ in splits]
        records.append(
            {
                "learner": system_name,
                "count": len(rows),
                "trained_on": round(float(np.mean(train_sizes))),
                **qwk.to_record(),
                "gain": gain.get("value", np.nan),
                "gain_low": gain.get("low", np.nan),
                "gain_high": gain.get("high", np.nan),
            }
        )
        previous_qwk = qwk
    return records
