"""The grader as a scikit-learn classifier, for `cross_val_score`, searches and pipelines."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from rubricate.grader import Grader
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.hyperparameters import TuningResult
from rubricate.platform.io.pipeline import coerce_answers
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import ParsedLabel, Rubric


class GraderClassifier(ClassifierMixin, BaseEstimator):
    """Predicts labels from texts. The parameters are those of `Grader.train`.

    >>> cross_val_score(GraderClassifier(), texts, labels, cv=5)

    `X` is texts, `Answer`s, or a DataFrame with a `text` column and an optional `item` column.
    Once fitted, `grader_` is the `Grader`, to explain or to save.
    """

    def __init__(
        self,
        rubric: Rubric | None = None,
        *,
        preset: str = "fast",
        settings: Sequence[TuningResult] | str | Path = (),
        encoder: str | Path | None = None,
        layers: int | None = None,
        sentence_encoder: str | Path | None = None,
        entailment_model: str | Path | None = None,
        verification_model: str | Path | None = None,
        verify: bool = True,
        llm: str | None = None,
        llm_url: str | None = None,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        self.rubric = rubric
        self.preset = preset
        self.settings = settings
        self.encoder = encoder
        self.layers = layers
        self.sentence_encoder = sentence_encoder
        self.entailment_model = entailment_model
        self.verification_model = verification_model
        self.verify = verify
        self.llm = llm
        self.llm_url = llm_url
        self.seed = seed
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        answers, labels = _convert_to_answers(X), column_or_1d(y, warn=True)
        check_consistent_length(answers, labels)
        if (is_missing := pd.isna(labels)).any():
            raise InputError(
                f"Answer {is_missing.argmax() + 1} has no label in y. Remove it from X and y."
            )
        labeled_answers = [
            replace(answer, marks={"y": str(label)})
            for answer, label in zip(answers, labels, strict=True)
        ]
        self.grader_ = Grader.train(labeled_answers, **self.get_params(deep=False))
        self.classes_, self._class_counts = np.unique(labels, return_counts=True)
        self._parsed_classes = {
            item: [rubric.find_label(str(label)) for label in self.classes_]
            for item, rubric in self.grader_.rubrics.items()
        }
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the grader's label, or the most probable class if that is not in `classes_`."""
        class_indices = []
        for grade in self._grade_inputs(X):
            parsed_classes = self._parsed_classes[grade.item]
            predicted_label = self._parse_predicted_label(grade)
            class_indices.append(
                parsed_classes.index(predicted_label)
                if predicted_label in parsed_classes
                else self._compute_class_probabilities(grade).argmax()
            )
        return self.classes_[np.array(class_indices, dtype=int)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities of shape (n_samples, n_classes).

        Levels come from cut points, so `predict` may differ from the argmax.
        """
        return np.array(
            [self._compute_class_probabilities(grade) for grade in self._grade_inputs(X)]
        )

    def _grade_inputs(self, X: Any) -> list[Grade]:
        check_is_fitted(self)
        return self.grader_.grade(_convert_to_answers(X))

    def _parse_predicted_label(self, grade: Grade) -> ParsedLabel:
        return ParsedLabel(list(grade.probabilities).index(grade.level), grade.subgrade)

    def _compute_class_probabilities(self, grade: Grade) -> np.ndarray:
        """Convert level probabilities to class probabilities of shape (n_classes,).

        The predicted label gets the grade's confidence. The rest of each level's probability is
        divided among its other classes in proportion to their counts in `y`.
        """
        parsed_classes = self._parsed_classes[grade.item]
        predicted_label = self._parse_predicted_label(grade)
        is_predicted = np.array([label == predicted_label for label in parsed_classes])
        probabilities = grade.confidence * is_predicted
        for level, level_probability in enumerate(grade.probabilities.values()):
            in_level = np.array(
                [label is not None and label.level == level for label in parsed_classes]
            )
            counts = self._class_counts * (in_level & ~is_predicted)
            probabilities += (
                (level_probability - probabilities[in_level].sum()) * counts / max(1, counts.sum())
            )
        # A blank answer has probability 1 at the lowest level, which may be absent from `y`.
        probabilities = probabilities.clip(1e-12)
        return probabilities / probabilities.sum()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags


def _convert_to_answers(X: Any) -> list[Answer]:
    """Return exactly one answer per row, unlike `read_answers`, which may merge or drop rows."""
    if not isinstance(X, pd.DataFrame) or X.shape[1] == 1:
        cells = column_or_1d(np.asarray(X, dtype=object))
        return coerce_answers(["" if pd.isna(cell) else cell for cell in cells])
    if "text" not in X:
        raise InputError(f"X needs a column named text. It has {format_list(X.columns)}.")
    frame = X.filter(["text", "item", "question", "reference"]).astype("string").fillna("")
    records: list[Any] = frame.to_dict("records")
    return [Answer(str(number), **record) for number, record in enumerate(records, 1)]
