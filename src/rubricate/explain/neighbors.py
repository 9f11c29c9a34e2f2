"""Nearest-neighbor search over labeled answers."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from rubricate.models.prediction import PredictionDetails
from rubricate.models.vectors import l2_normalize
from rubricate.platform.answers import Answer
from rubricate.platform.ratings import parse_ratings, resolve_ratings
from rubricate.platform.results.explanations import LabeledNeighbor


def embed_answer(details: PredictionDetails) -> np.ndarray:
    """Return a unit vector: the mean hidden state and the n-gram indicators, equally weighted."""
    ngram_indicators = details.features[: len(details.ensemble.features.ngram_columns)]
    parts = [l2_normalize(details.state_sum), l2_normalize(ngram_indicators)]
    return l2_normalize(np.concatenate(parts))


class NeighborIndex:
    """Labeled answers that are embedded once, and then searched any number of times."""

    def __init__(self, predictions: Iterable[PredictionDetails], seed: int) -> None:
        """Index the labeled answers. `seed` breaks ties between their raters."""
        self._entries: dict[str, list[tuple[Answer, str]]] = defaultdict(list)
        self._embeddings: dict[str, list[np.ndarray]] = defaultdict(list)
        for details in predictions:
            answer, rubric = details.answer, details.rubric
            if answer.marks and not answer.is_blank:
                label = resolve_ratings(parse_ratings(answer, rubric).values(), answer.id, seed)
                self.add_answer(answer, rubric.format_label(label), embed_answer(details))

    def add_answer(self, answer: Answer, label: str, embedding: np.ndarray) -> None:
        self._entries[answer.item].append((answer, label))
        self._embeddings[answer.item].append(embedding)

    def find_nearest(
        self, details: PredictionDetails, count: int = 3
    ) -> tuple[LabeledNeighbor, ...]:
        """Return the most similar answers to the same item, excluding the query itself."""
        query = details.answer
        if query.is_blank or query.item not in self._embeddings:
            return ()
        similarities = np.array(self._embeddings[query.item]) @ embed_answer(details)
        precedents = []
        for index in np.argsort(-similarities, kind="stable")[: count + 1]:
            answer, label = self._entries[query.item][index]
            if (answer.id, answer.text) != (query.id, query.text):
                precedents.append(
                    LabeledNeighbor(answer.id, answer.text, label, float(similarities[index]))
                )
        return tuple(precedents[:count])
