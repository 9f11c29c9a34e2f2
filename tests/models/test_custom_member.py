"""An ensemble member from outside the package, added only through the three registries."""

import json
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from rubricate import Grader
from rubricate.explain.attributors.base import MemberAttribution
from rubricate.explain.attributors.registry import ATTRIBUTORS
from rubricate.models.config import PRESETS
from rubricate.models.members.base import MemberOutput
from rubricate.models.members.registry import MEMBERS
from rubricate.platform.errors import ModelError

TEXTS = ["The oak, because it is taller.", "The birch grew 4 feet per year, and the oak only 2."]


@dataclass(frozen=True)
class LinearMember:
    """Regularized least squares on the numeric features."""

    name: ClassVar[str] = "linear"
    uses_encoder: ClassVar[bool] = False

    mean: np.ndarray
    coefficients: np.ndarray
    """Shape (n_numeric_features, n_outputs)."""
    intercepts: np.ndarray

    @classmethod
    def fit(cls, features, targets):
        features = features.astype(float)
        mean = features.mean(axis=0)
        ridge = Ridge().fit(features - mean, targets)
        return cls(mean, ridge.coef_.T, ridge.intercept_)

    @classmethod
    def fit_predict_oof(cls, context):
        features, targets = context.inputs.ngram_selector.numeric_matrix, context.data.targets
        oof_predictions = np.zeros(targets.shape)
        for train_indices, test_indices in context.splits:
            fold_member = cls.fit(features[train_indices], targets[train_indices])
            oof_predictions[test_indices] = fold_member.predict_features(features[test_indices])
        return cls.fit(features, targets), MemberOutput(oof_predictions)

    def predict_features(self, features):
        return np.einsum("sf,fo->so", features - self.mean, self.coefficients) + self.intercepts

    def predict(self, batch):
        return MemberOutput(self.predict_features(batch.numeric_features))

    def save(self, directory):
        fields = {name: array.tolist() for name, array in vars(self).items()}
        (directory / "linear.json").write_text(json.dumps(fields))

    @classmethod
    def load(cls, directory, context):
        fields = json.loads((directory / "linear.json").read_text())
        return cls(**{name: np.array(values) for name, values in fields.items()})


class LinearAttributor:
    def __init__(self, member):
        self._member = member

    def attribute(self, requests, method):
        return [self._attribute_answer(request) for request in requests]

    def _attribute_answer(self, request):
        member, features = self._member, request.details.features
        numeric_columns = slice(-len(member.mean), None)
        slopes = member.coefficients @ request.output_weights
        by_feature = np.zeros(len(features))
        by_feature[numeric_columns] = slopes * (features[numeric_columns] - member.mean)
        baseline = float(member.intercepts @ request.output_weights)
        return MemberAttribution(baseline, by_feature=by_feature)


def add_linear_member(fast_config):
    return replace(fast_config, members=(*fast_config.members, ("least_squares", 0.25)))


@pytest.fixture(scope="module", autouse=True)
def _register_member():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(MEMBERS, "least_squares", LinearMember)
        patch.setitem(ATTRIBUTORS, LinearMember, LinearAttributor)
        patch.setitem(PRESETS, "with-linear", add_linear_member)
        yield


@pytest.fixture(scope="module")
def train_grader(answers, rubric, tiny_encoder):
    return lambda preset: Grader.train(
        answers[:100], rubric, preset=preset, encoder=tiny_encoder, device="cpu"
    )


@pytest.fixture(scope="module")
def custom_grader(train_grader):
    return train_grader("with-linear")


@pytest.fixture(scope="module")
def custom_model_directory(custom_grader, tmp_path_factory):
    directory = tmp_path_factory.mktemp("custom") / "model"
    custom_grader.save(directory)
    return directory


def test_custom_member_has_weight_and_metrics_in_summary(custom_grader):
    [metrics] = custom_grader.summary.scorecards
    assert list(metrics.weights) == ["encoder", "forest", "xgboost", "linear"]
    assert metrics.weights["linear"] > 0
    assert sum(metrics.weights.values()) == pytest.approx(1)
    assert metrics.rows["linear"].qwk > 0


def test_custom_member_votes_and_changes_expected_level(custom_grader, train_grader):
    weights = custom_grader.summary.scorecards[0].weights
    default_grades = train_grader("fast").grade(TEXTS)
    for grade, default_grade in zip(custom_grader.grade(TEXTS), default_grades, strict=True):
        other_votes = dict(grade.votes)
        del other_votes["linear"]
        assert {name: vote.expected_level for name, vote in other_votes.items()} == pytest.approx(
            {name: vote.expected_level for name, vote in default_grade.votes.items()}
        )
        assert grade.expected_level == pytest.approx(
            sum(weights[name] * vote.expected_level for name, vote in grade.votes.items())
        )
        assert grade.expected_level != pytest.approx(default_grade.expected_level, abs=1e-3)


def test_custom_member_reloads_with_equal_grades(custom_grader, custom_model_directory):
    loaded = Grader.load(custom_model_directory, "cpu")
    assert loaded.grade([*TEXTS, ""]) == custom_grader.grade([*TEXTS, ""])
    assert loaded.summary == custom_grader.summary


@pytest.mark.parametrize("against", [None, "runner-up"])
def test_custom_member_attribution_satisfies_completeness(custom_grader, against):
    for explanation in custom_grader.explain(TEXTS, against=against):
        parts = [*explanation.phrases, *explanation.features]
        distance = explanation.value - explanation.baseline
        linear_contribution = explanation.members["linear"]
        assert sum(part.weight for part in parts) == pytest.approx(distance, abs=2e-3)
        assert sum(explanation.members.values()) == pytest.approx(distance, abs=2e-3)
        assert abs(linear_contribution) > 0.005
        assert sum(part.members["linear"] for part in parts) == pytest.approx(linear_contribution)
        assert "linear" in explanation.to_html()


def test_load_names_unregistered_member(custom_model_directory, monkeypatch):
    monkeypatch.delitem(MEMBERS, "least_squares")
    with pytest.raises(ModelError, match=r"'least_squares'.*import the module that registers it"):
        Grader.load(custom_model_directory, "cpu")
