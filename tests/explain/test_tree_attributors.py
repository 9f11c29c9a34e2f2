import numpy as np
import pytest
import shap

from rubricate import Method
from rubricate.explain.attributors.base import AttributionRequest
from rubricate.explain.attributors.trees import RandomForestAttributor, convert_to_shap_model
from rubricate.models.members.random_forest import RandomForestMember


def test_forest_values_equal_the_reference_tree_shap_algorithm(grader, answers):
    predictions = list(grader._model.predict_details(answers[:10]))
    ensemble = predictions[0].ensemble
    member = ensemble.get_member(RandomForestMember)
    weights = np.ones(ensemble.target_encoders[""].size)
    requests = [AttributionRequest(details, [], weights, None) for details in predictions]
    actual = [a.by_feature for a in RandomForestAttributor(member).attribute(requests, Method())]
    reference = shap.TreeExplainer(convert_to_shap_model(member.trees))
    features = np.array([details.features for details in predictions])
    expected = reference.shap_values(features, check_additivity=False) @ weights
    assert np.array(actual) == pytest.approx(expected, abs=1e-10)
