"""Flags an answer that has the words of the credited answers, but reverses their claims."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import numpy as safetensors_numpy

from rubricate.models.batch import Batch
from rubricate.models.members.base import LoadContext
from rubricate.models.serialization import (
    CONTEXT_COUNT_KEYS,
    CONTRAST_SET_KEYS,
    REVERSAL_COUNTS_FILE,
    REVERSAL_DETECTOR_KEYS,
    REVERSAL_FILE,
    decode_fields,
    encode_fields,
)
from rubricate.models.training_data import TrainingContext
from rubricate.models.verification.detection import Detection
from rubricate.models.verification.reversal.contexts import ContextCounts
from rubricate.models.verification.reversal.contrasts import ContrastSets
from rubricate.models.verification.reversal.edits import Edits, ItemModel
from rubricate.models.verification.reversal.ranking import fit_weights
from rubricate.models.verification.reversal.scoring import ReversalScore, score_answer
from rubricate.models.verification.reversal.terms import Term, parse_answer
from rubricate.platform.io.manifest import read_json, write_json

MIN_CREDITED_ANSWER_COUNT = 10
FALSE_ALARM_RATE = 0.07
# With fewer top-rated answers, the threshold is set on all the credited answers.
MIN_TOP_ANSWER_COUNT = 20
# Applies however uniform the top-rated answers are.
MIN_THRESHOLD = 0.1
# Bounds the time to fit the weights. The context counts use every credited answer.
MAX_RANKING_TERM_COUNT = 60_000


@dataclass(frozen=True)
class ReversalDetector:
    item_models: Mapping[str, ItemModel]
    """Only for the items with at least `MIN_CREDITED_ANSWER_COUNT` credited answers."""
    weights: np.ndarray
    """Shape (n_kinds, n_features). The features are count ratios, so all items share them."""
    threshold: float

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self | None, list[list[Detection]]]:
        """Return the detector, or None if no item has enough credited answers, and the detections.

        A training answer is scored without its own context counts, by weights that were fitted
        without its fold.
        """
        data, items = context.data, context.data.items
        indices_by_item = defaultdict(list)
        for index, label in enumerate(data.labels):
            if label.level > 0:
                indices_by_item[items[index]].append(index)
        credited: dict[int, Sequence[Term]] = {}
        models = {}
        for item, indices in indices_by_item.items():
            if len(indices) >= MIN_CREDITED_ANSWER_COUNT:
                credited |= {i: parse_answer(data.preprocessed[i].text).terms for i in indices}
                models[item] = ItemModel.fit([credited[index] for index in indices])
        if not models:
            return None, [[] for _ in items]

        examples = _sample_examples(credited, items, models, context.seed)
        weights, fold_weights = fit_weights(examples, context.splits)
        results = [ReversalScore()] * len(items)
        for split, split_weights in zip(context.splits, fold_weights, strict=True):
            for index in split.test_indices.tolist():
                if model := models.get(items[index]):
                    text = data.preprocessed[index]
                    results[index] = score_answer(text, model, split_weights, index in credited)
        top_levels = [len(data.plan.rubrics[item].levels) - 1 for item in items]
        top_indices = [i for i in credited if data.labels[i].level == top_levels[i]]
        if len(top_indices) < MIN_TOP_ANSWER_COUNT:
            top_indices = list(credited)
        threshold = _fit_threshold([results[index].score for index in top_indices])
        return cls(models, weights, threshold), [r.select_detections(threshold) for r in results]

    def find_conflicts(self, batch: Batch, indices: Sequence[int]) -> list[list[Detection]]:
        """Return the detections of each answer of `batch` in `indices`, strongest first."""
        return [
            score_answer(batch.preprocessed[i], model, self.weights).select_detections(
                self.threshold
            )
            if (model := self.item_models.get(batch.answers[i].item))
            else []
            for i in indices
        ]

    def save(self, directory: Path) -> None:
        fields = {
            "item_models": {
                item: encode_fields(model.contrast_sets, CONTRAST_SET_KEYS)
                for item, model in self.item_models.items()
            },
            "weights": self.weights.tolist(),
            "threshold": self.threshold,
        }
        write_json(directory / REVERSAL_FILE, encode_fields(fields, REVERSAL_DETECTOR_KEYS))
        arrays = {
            f"{index}/{key}": array
            for index, model in enumerate(self.item_models.values())
            for key, array in encode_fields(model.context_counts, CONTEXT_COUNT_KEYS).items()
        }
        safetensors_numpy.save_file(arrays, directory / REVERSAL_COUNTS_FILE)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        fields = decode_fields(read_json(directory / REVERSAL_FILE), REVERSAL_DETECTOR_KEYS)
        arrays = safetensors_numpy.load_file(directory / REVERSAL_COUNTS_FILE)
        models = {
            item: ItemModel(
                ContrastSets(**decode_fields(stored, CONTRAST_SET_KEYS)),
                ContextCounts(
                    **{name: arrays[f"{index}/{key}"] for name, key in CONTEXT_COUNT_KEYS.items()}
                ),
            )
            for index, (item, stored) in enumerate(fields["item_models"].items())
        }
        return cls(models, np.array(fields["weights"]), fields["threshold"])


def _sample_examples(
    credited: Mapping[int, Sequence[Term]],
    items: Sequence[str],
    models: Mapping[str, ItemModel],
    seed: int,
) -> Iterator[tuple[int, Edits]]:
    """Yield the index and the edits of credited answers, in random order."""
    term_count = 0
    for index in np.random.default_rng(seed).permutation(list(credited)).tolist():
        model = models[items[index]]
        if edits := model.generate_edits(credited[index], leave_one_out=True, includes_unseen=True):
            yield index, edits
        term_count += len(credited[index])
        if term_count > MAX_RANKING_TERM_COUNT:
            return


def _fit_threshold(scores: Sequence[float]) -> float:
    """Return the conformal quantile, which a new score exceeds at about `FALSE_ALARM_RATE`."""
    rank = min(ceil((len(scores) + 1) * (1 - FALSE_ALARM_RATE)), len(scores))
    return max(sorted(scores)[rank - 1], MIN_THRESHOLD)
