"""The node arrays must predict as the libraries that fitted the trees."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from rubricate.models.config import FEW_LABELS_CONFIG
from rubricate.models.members.random_forest import RandomForestMember, convert_sklearn_forest
from rubricate.models.members.tree_arrays import TreeArrays
from rubricate.models.members.xgboost import XGBoostMember, make_dmatrix


def test_converted_forest_matches_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.integers(0, 4, (90, 30)).astype(np.float32)
    targets = features[:, :2] + rng.random((90, 2))
    forest = RandomForestRegressor(10, random_state=0).fit(features[:60], targets[:60])
    trees = convert_sklearn_forest(forest)
    assert trees.predict(features) == pytest.approx(forest.predict(features))


@pytest.mark.parametrize("output_count", [1, 3])
def test_converted_booster_matches_xgboost(output_count):
    rng = np.random.default_rng(0)
    features = rng.integers(-2, 4, (300, 6)).astype(np.float32) / 3
    targets = np.c_[features[:, 0] == 0, features[:, 1] > 0.5, features[:, 2] * features[:, 3]]
    member = XGBoostMember.fit(
        features[:200], targets[:200, :output_count], config=FEW_LABELS_CONFIG, seed=0
    )
    expected = member.booster.predict(make_dmatrix(features)).reshape(300, output_count)
    assert member.predict_features(features) == pytest.approx(expected, abs=1e-5)


def test_load_rejects_tree_with_cycle(grader, tmp_path):
    trees = grader._model.ensembles[0].get_member(RandomForestMember).trees
    replace(trees, left_children=trees.left_children.clip(max=0)).save(tmp_path / "forest")
    with pytest.raises(ValueError, match="children must come after it"):
        TreeArrays.load(tmp_path / "forest")
