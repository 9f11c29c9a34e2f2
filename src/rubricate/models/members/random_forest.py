"""The random forest member, a multi-output regressor on the feature matrix."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from rubricate.models import serialization
from rubricate.models.config import TrainingConfig
from rubricate.models.members.base import LoadContext
from rubricate.models.members.tree_arrays import TreeArrays
from rubricate.models.members.tree_member import TreeMember

# Grading does not need scikit-learn, which takes a second to import.
if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestRegressor


@dataclass(frozen=True)
class RandomForestMember(TreeMember):
    name: ClassVar[str] = "forest"

    trees: TreeArrays

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        *,
        config: TrainingConfig,
        seed: int,
        item_count: int = 1,
    ) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(
            config.forest_trees,
            max_features=config.forest_share,
            min_samples_leaf=2 if len(features) > 200 else 1,
            max_leaf_nodes=max(128, len(features) // 8),
            random_state=seed,
        )
        forest.fit(features, targets if targets.shape[1] > 1 else targets[:, 0])
        return cls(convert_sklearn_forest(forest))

    def predict_features(self, features: np.ndarray) -> np.ndarray:
        return self.trees.predict(features)

    def save(self, directory: Path) -> None:
        self.trees.save(directory / serialization.FOREST_FILE)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        return cls(TreeArrays.load(directory / serialization.FOREST_FILE))


def convert_sklearn_forest(forest: "RandomForestRegressor") -> TreeArrays:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return TreeArrays(
        roots=np.cumsum([0] + [tree.node_count for tree in trees[:-1]]),
        left_children=np.concatenate([tree.children_left for tree in trees]),
        right_children=np.concatenate([tree.children_right for tree in trees]),
        features=np.concatenate([tree.feature for tree in trees]).clip(0, None),
        thresholds=np.concatenate([tree.threshold for tree in trees]),
        values=np.concatenate([tree.value[:, :, 0] for tree in trees]),
        sample_weights=np.concatenate([tree.weighted_n_node_samples for tree in trees]),
    )
