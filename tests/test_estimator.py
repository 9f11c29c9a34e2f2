import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from rubricate import Grader, GraderClassifier, RubricateError

TEXTS = [
    f"the {tree} number {number}"
    for number in range(8)
    for tree in ("oak is tall", "birch is fast")
]


def test_estimator_exposes_every_train_parameter_that_affects_labels():
    excluded = {"answers", "progress", "checkpoint", "max_error"}
    train_parameters = set(inspect.signature(Grader.train).parameters) - excluded
    assert set(GraderClassifier().get_params()) == train_parameters


def test_pipeline_cross_validates_with_integer_labels(tiny_encoder):
    estimator = GraderClassifier(encoder=tiny_encoder, layers=1)
    assert is_classifier(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(TEXTS)
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame[["reply"]]), estimator)
    frame = pd.DataFrame({"reply": TEXTS, "class": "7b"})
    # As text, 10 would sort before 2.
    scores = cross_val_score(pipeline, frame, [2, 10] * 8, cv=2, scoring="roc_auc")
    assert scores.min() > 0.9


def test_predictions_use_the_original_class_labels(grader, answers, rubric, monkeypatch):
    monkeypatch.setattr(Grader, "train", lambda *_, **__: grader)
    texts = [answer.text for answer in answers[:60]]
    labels = np.resize([label.lower() for label in rubric.described_labels], 60)
    estimator = clone(GraderClassifier(rubric)).fit(texts, labels)
    grades, probabilities = grader.grade(texts), estimator.predict_proba(texts)
    assert estimator.classes_.tolist() == ["0", "1a", "1b", "1c", "2", "3"]
    assert estimator.predict(texts).tolist() == [grade.label.lower() for grade in grades]
    for row, grade in zip(probabilities, grades, strict=True):
        assert row[estimator.classes_ == grade.label.lower()] == pytest.approx(grade.confidence)
        assert row[1:4].sum() == pytest.approx(grade.probabilities["1"])

    two_class_estimator = GraderClassifier(rubric).fit(texts, np.resize([2.0, 3.0], 60))
    frame = pd.DataFrame({"id": "x", "text": [None, *texts]})
    assert set(two_class_estimator.predict(frame)) <= {2.0, 3.0}
    assert two_class_estimator.predict_proba(frame).sum(axis=1) == pytest.approx(np.ones(61))
    with pytest.raises(RubricateError, match="Answer 2 has no label"):
        two_class_estimator.fit(texts[:2], [1, None])
