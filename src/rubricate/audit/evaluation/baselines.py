"""Baseline systems: the majority label, and ridge regressions on length and on TF-IDF."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge

from rubricate.audit.bootstrap import encode_one_hot
from rubricate.audit.dataset import EvaluationDataset, get_level_points, get_scale_key
from rubricate.audit.evaluation.systems import ScoringSystem, SystemScore
from rubricate.platform.results.summary import MAJORITY_ROW
from rubricate.platform.rubric import ParsedLabel
from rubricate.platform.splitting import Split
from rubricate.platform.text.words import split_words

LENGTH_BASELINE = "length only"
TFIDF_BASELINE = "TF-IDF"


class BaselineTrainer:
    """Fits the baselines on one dataset.

    Cut points reproduce the training level distribution. On a point scale, a prediction takes the
    nearest level instead. Where maxima differ, the target is the fraction of the maximum.
    """

    def __init__(self, dataset: EvaluationDataset) -> None:
        self._dataset = dataset
        documents = [
            [word.normalized for word in split_words(answer.text)] for answer in dataset.answers
        ]
        self.has_text = any(documents)
        self._item_indicators = encode_one_hot(dataset.item_codes, len(dataset.rubrics))
        self._log_lengths = np.log1p([[len(words)] for words in documents])
        if self.has_text:
            self._ngram_counts = CountVectorizer(analyzer=_extract_ngrams).fit_transform(documents)
        self._subgrade_labels = sorted({label for label in dataset.true_labels if label.subgrade})
        subgrade_indicators = (
            [true_label == label for true_label in dataset.true_labels]
            for label in self._subgrade_labels
        )
        scores = dataset.mean_human_scores / dataset.normalizers
        self._targets = np.column_stack([scores, *subgrade_indicators])

    def build_systems(self, splits: Sequence[Split]) -> list[ScoringSystem]:
        """Return the majority baseline and, given text and `splits`, the two regressions."""
        names = [LENGTH_BASELINE, TFIDF_BASELINE] if self.has_text and splits else []
        return [
            ScoringSystem(MAJORITY_ROW, "baseline", self._predict_majority()),
            *(ScoringSystem(name, "baseline", self.fit_predict(name, splits)) for name in names),
        ]

    def _predict_majority(self) -> dict[int, SystemScore]:
        """Give each answer the most common label among the answers on its scale."""
        dataset = self._dataset
        scores: dict[int, SystemScore] = {}
        scale_keys = {item: get_scale_key(rubric) for item, rubric in dataset.rubrics.items()}
        for scale_key in set(scale_keys.values()):
            items = [item for item, key in scale_keys.items() if key == scale_key]
            rows = np.flatnonzero(np.isin(dataset.items, items))
            counts = Counter(dataset.true_labels[row] for row in rows)
            label = max(sorted(counts, key=str), key=counts.__getitem__)
            scores |= dict.fromkeys(
                dataset.answer_indices[rows].tolist(), SystemScore(label, label.level)
            )
        return scores

    def fit_predict(self, name: str, splits: Sequence[Split]) -> dict[int, SystemScore]:
        """Fit the baseline `name` on each split, and return its test scores by answer index."""
        answer_indices = self._dataset.answer_indices
        y_pred = np.full(self._targets.shape, np.nan)
        level_counts = np.zeros(self._dataset.true_levels.max() + 1)
        for split in splits:
            train_rows, test_rows = (
                np.flatnonzero(np.isin(answer_indices, indices)) for indices in split
            )
            if len(train_rows) and len(test_rows):
                features = self._extract_features(name, train_rows)
                ridge = Ridge().fit(features[train_rows], self._targets[train_rows])
                y_pred[test_rows] = ridge.predict(features[test_rows]).reshape(len(test_rows), -1)
                train_levels = self._dataset.true_levels[train_rows]
                level_counts += np.bincount(train_levels, minlength=len(level_counts))
        rows = np.flatnonzero(~np.isnan(y_pred[:, 0]))
        if not len(rows):
            return {}
        unrounded = np.array([self._convert_to_level(row, y_pred[row, 0]) for row in rows.tolist()])
        levels = unrounded.round().astype(int)
        if not self._dataset.has_point_scale:
            quantiles = level_counts.cumsum()[:-1] / level_counts.sum()
            levels = np.searchsorted(np.quantile(y_pred[rows, 0], quantiles), y_pred[rows, 0])
        return {
            int(answer_indices[row]): SystemScore(self._select_label(level, y_pred[row, 1:]), value)
            for row, level, value in zip(rows, levels, unrounded, strict=True)
        }

    def _convert_to_level(self, row: int, target: float) -> float:
        """Return the continuous level index of a predicted `target`, clipped to the scale."""
        level_points = get_level_points(self._dataset.row_rubrics[row])
        points = target * self._dataset.normalizers[row]
        return float(np.interp(points, level_points, range(len(level_points))))

    def _extract_features(self, name: str, train_rows: np.ndarray) -> sparse.csr_array:
        """Return features for every row. The vocabulary and IDF come from `train_rows` only."""
        features = self._log_lengths
        if name == TFIDF_BASELINE:
            vocabulary = np.flatnonzero(self._ngram_counts[train_rows].getnnz(axis=0))
            if len(vocabulary):
                counts = self._ngram_counts[:, vocabulary]
                tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[train_rows])
                features = sparse.hstack([features, tfidf.transform(counts)])
        return sparse.csr_array(sparse.hstack([self._item_indicators, features]))

    def _select_label(self, level: int, subgrade_scores: np.ndarray) -> ParsedLabel:
        candidates = [
            (score, label)
            for score, label in zip(subgrade_scores, self._subgrade_labels, strict=True)
            if label.level == level
        ]
        return max(candidates)[1] if candidates else ParsedLabel(int(level))


def _extract_ngrams(words: list[str]) -> list[str]:
    """Return the unigrams and bigrams."""
    return words + [" ".join(bigram) for bigram in pairwise(words)]
