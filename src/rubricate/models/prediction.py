"""A grade together with the intermediate results from which it is explained."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rubricate.models.batch import Batch
from rubricate.models.encoders.token_features import EncodedText
from rubricate.models.ensemble import AnswerOutput, Ensemble
from rubricate.models.grade_builder import build_grades
from rubricate.models.grade_points import add_breakdowns
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.answers import Answer
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import ParsedLabel, Rubric
from rubricate.platform.text.words import Word


@dataclass(frozen=True)
class PredictionDetails:
    """It refers to its whole batch's hidden states, so do not accumulate many."""

    ensemble: Ensemble
    batch: Batch
    index: int
    output: AnswerOutput
    grade: Grade

    @property
    def answer(self) -> Answer:
        return self.batch.answers[self.index]

    @property
    def rubric(self) -> Rubric:
        return self.ensemble.rubrics[self.answer.item]

    @property
    def target_encoder(self) -> OrdinalTargetEncoder:
        return self.ensemble.target_encoders[self.answer.item]

    @property
    def parsed_label(self) -> ParsedLabel:
        return self.rubric.parse_label(self.grade.label)

    @property
    def preprocessed_words(self) -> list[Word]:
        """The words that the members saw, with their offsets in the original answer."""
        return self.batch.preprocessed[self.index].words

    @property
    def features(self) -> np.ndarray:
        return self.batch.features[self.index]

    @property
    def state_sum(self) -> np.ndarray:
        return self.batch.state_sums[self.index]

    def get_encoding(self, encoder_name: str = MAIN_ENCODER) -> EncodedText:
        return self.batch.encode_answers(encoder_name)[self.index]

    def get_token_spans(self, encoder_name: str = MAIN_ENCODER) -> list[tuple[int, int]]:
        """Return each token's character offsets in the original answer."""
        spans = self.get_encoding(encoder_name).tokens.spans
        return self.batch.preprocessed[self.index].map_spans(spans)


def predict_batch(ensemble: Ensemble, answers: Sequence[Answer]) -> list[PredictionDetails]:
    batch = ensemble.make_batch(answers)
    outputs = ensemble.predict(batch)
    grades = add_breakdowns(ensemble, answers, build_grades(ensemble, answers, outputs))
    pairs = zip(outputs, grades, strict=True)
    return [PredictionDetails(ensemble, batch, index, *pair) for index, pair in enumerate(pairs)]


def map_by_ensemble[T, R](
    function: Callable[[Ensemble, list[T]], Iterable[R]],
    inputs: Sequence[T],
    get_ensemble: Callable[[T], Ensemble],
) -> list[R]:
    """Call `function` once for each ensemble's inputs, and return the results in input order."""
    indices_by_ensemble: dict[int, list[int]] = defaultdict(list)
    for index, value in enumerate(inputs):
        indices_by_ensemble[id(get_ensemble(value))].append(index)
    results: dict[int, R] = {}
    for indices in indices_by_ensemble.values():
        group = [inputs[index] for index in indices]
        results.update(zip(indices, function(get_ensemble(group[0]), group), strict=True))
    return [results[index] for index in range(len(inputs))]
