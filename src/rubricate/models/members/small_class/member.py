"""The member that shares what it learns across an exam's items, and reads the unmarked answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch

from rubricate.models import serialization
from rubricate.models.batch import Batch
from rubricate.models.members.base import LoadContext, MemberOutput
from rubricate.models.members.small_class.features import (
    ClassStatistics,
    ItemFeatureExtractor,
    ProcessInputs,
)
from rubricate.models.members.small_class.prior import DEFAULT_PRIOR
from rubricate.models.members.small_class.process import GaussianProcess
from rubricate.models.members.small_class.reading import AnswerReader, AnswerReading
from rubricate.models.members.small_class.storage import load_state, save_state
from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.models.training_data import TrainingContext, TrainingData
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import hash_answer
from rubricate.platform.progress import Progress, start_progress_stage

# A fit takes milliseconds, and with fewer folds an item would lose a large part of its few marks.
FOLD_COUNT = 10
READING_BATCH_SIZE = 16


@dataclass(frozen=True)
class SmallClassMember:
    """Predicts one output: the fraction of the item's scale."""

    name: ClassVar[str] = "small_class"
    uses_encoder: ClassVar[bool] = True

    reader: AnswerReader
    extractors: Mapping[str, ItemFeatureExtractor]
    process: GaussianProcess

    @classmethod
    def create_unmarked(cls, data: TrainingData, reader: AnswerReader) -> Self:
        """Return the member as it is before any mark, with the statistics of the whole class."""
        extractors = {}
        for item, preprocessor in data.preprocessors.items():
            answers = data.plan.get_class_answers(item)
            words = [
                preprocessor.preprocess_text(a.text, leave_one_out=True).words for a in answers
            ]
            item_texts = reader.get_item_texts(item)
            statistics = ClassStatistics.fit(
                reader.embed_texts(words),
                list(map(hash_answer, answers)),
                item_texts.question.vectors.shape[1],
            )
            extractors[item] = ItemFeatureExtractor(item_texts, statistics)
        return cls(reader, extractors, GaussianProcess.fit(DEFAULT_PRIOR, {}, torch.zeros(0)))

    @classmethod
    def fit(
        cls, data: TrainingData, reader: AnswerReader, seed: int, progress: Progress | None
    ) -> tuple[Self, MemberOutput]:
        """Return the member and its out-of-fold output. `data` may have any number of marks."""
        member = cls.create_unmarked(data, reader)
        rows: list[ProcessInputs] = []
        if data.answers:
            stage_name = "Comparing with the references"
            update_progress = start_progress_stage(progress, stage_name, len(data.answers))
            pairs = zip(data.answers, data.preprocessed, strict=True)
            for batch in batched(pairs, READING_BATCH_SIZE):
                rows += member.extract_rows(*zip(*batch, strict=True))
                update_progress(len(batch))
        fractions = torch.tensor(data.targets).flatten()

        def fit_process(indices: np.ndarray) -> GaussianProcess:
            inputs, order = group_rows(rows, data.items, indices)
            return GaussianProcess.fit(DEFAULT_PRIOR, inputs, fractions[order])

        oof_fractions, oof_variances = torch.zeros(2, len(rows))
        for train_indices, test_indices in data.make_splits(FOLD_COUNT, seed):
            inputs, order = group_rows(rows, data.items, test_indices)
            predicted = fit_process(train_indices).predict_fractions(inputs)
            oof_fractions[order], oof_variances[order] = predicted
        process = fit_process(np.arange(len(rows)))
        output = MemberOutput(
            oof_fractions.double().numpy()[:, None], variances=oof_variances.numpy()
        )
        return cls(reader, member.extractors, process), output

    @classmethod
    def fit_predict_oof(cls, context: TrainingContext) -> tuple[Self, MemberOutput]:
        assert context.criterion_models
        reader = AnswerReader(context.data.plan.rubrics, context.matchers, context.criterion_models)
        return cls.fit(context.data, reader, context.seed, context.progress)

    def extract_rows(
        self, answers: Sequence[Answer], preprocessed: Sequence[PreprocessedText]
    ) -> list[ProcessInputs]:
        readings = self.reader.read_answers(answers, preprocessed)
        return [
            self.extractors[answer.item].extract_inputs(reading)
            for answer, reading in zip(answers, readings, strict=True)
        ]

    def predict(self, batch: Batch) -> MemberOutput:
        rows = self.extract_rows(batch.answers, batch.preprocessed)
        # One at a time, so that no rounding error depends on the batch.
        results = torch.tensor(
            [
                self.process.predict_fractions({answer.item: row})
                for answer, row in zip(batch.answers, rows, strict=True)
            ]
        )
        return MemberOutput(results[:, :1].double().numpy(), variances=results[:, 1].numpy())

    def predict_masked_logits(
        self, item: str, reading: AnswerReading, masks: torch.Tensor
    ) -> torch.Tensor:
        """Return the logit for each row of `masks`, of shape (n_masks, n_words), differentiably."""
        inputs = self.extractors[item].extract_inputs(reading, masks)
        return self.process.predict_logits({item: inputs})

    def save(self, directory: Path) -> None:
        save_state(directory, self.process, {i: e.statistics for i, e in self.extractors.items()})

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        assert context.criterion_models
        rubrics = context.extractors[serialization.MAIN_ENCODER].rubrics
        reader = AnswerReader(rubrics, context.matchers, context.criterion_models)
        process, statistics = load_state(directory)
        extractors = {
            item: ItemFeatureExtractor(reader.get_item_texts(item), item_statistics)
            for item, item_statistics in statistics.items()
        }
        return cls(reader, extractors, process)


def group_rows(
    rows: Sequence[ProcessInputs], items: Sequence[str], indices: np.ndarray
) -> tuple[dict[str, ProcessInputs], list[int]]:
    """Return the rows at `indices` by item, and those indices in the resulting order."""
    indices_by_item = defaultdict(list)
    for index in indices.tolist():
        indices_by_item[items[index]].append(index)
    inputs = {
        item: ProcessInputs.concatenate([rows[index] for index in item_indices])
        for item, item_indices in indices_by_item.items()
    }
    return inputs, [index for item_indices in indices_by_item.values() for index in item_indices]
