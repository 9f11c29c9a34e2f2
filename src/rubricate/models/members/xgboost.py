"""The XGBoost member: gradient-boosted trees on the feature matrix."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from rubricate.models import serialization
from rubricate.models.config import TrainingConfig
from rubricate.models.members.base import LoadContext
from rubricate.models.members.tree_arrays import TreeArrays
from rubricate.models.members.tree_member import TreeMember
from rubricate.platform.errors import ModelError

# Grading does not need XGBoost, which takes a second to import.
if TYPE_CHECKING:
    import xgboost


@dataclass(frozen=True)
class XGBoostMember(TreeMember):
    name: ClassVar[str] = "xgboost"

    native_model: bytes
    """In XGBoost's UBJSON format."""
    trees: TreeArrays
    """The same trees, over the doubled features of `predict_features`."""

    @cached_property
    def booster(self) -> "xgboost.Booster":
        return _load_booster(self.native_model)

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
        import xgboost

        parameters = {
            "eta": config.boosting_rate,
            # With several items, a tree spends splits on identifying the item.
            "max_depth": config.boosting_depth + round(np.log(item_count)),
            "colsample_bytree": config.boosting_share,
            "subsample": 0.8,
            "min_child_weight": 3 if len(features) > 200 else 1,
            "max_bin": 32,
            "seed": seed,
            # One thread gives the same trees on every machine, and is as fast at this size.
            "nthread": 1,
        }
        booster = xgboost.train(parameters, make_dmatrix(features, targets), config.boosting_rounds)
        return cls(bytes(booster.save_raw("ubj")), _convert_booster(booster))

    def predict_features(self, features: np.ndarray) -> np.ndarray:
        # Zero means missing, and each split sends missing values one way. So every feature is
        # given twice: with its zeros below all values, and with them above.
        doubled = [np.where(features == 0, bound, features) for bound in (-np.inf, np.inf)]
        return self.trees.predict(np.hstack(doubled).astype(np.float32))

    def save(self, directory: Path) -> None:
        (directory / serialization.XGBOOST_NATIVE_FILE).write_bytes(self.native_model)
        self.trees.save(directory / serialization.XGBOOST_TREES_FILE)

    @classmethod
    def load(cls, directory: Path, context: LoadContext) -> Self:
        native_model = (directory / serialization.XGBOOST_NATIVE_FILE).read_bytes()
        if (trees_path := directory / serialization.XGBOOST_TREES_FILE).exists():
            return cls(native_model, TreeArrays.load(trees_path))
        return cls(native_model, _convert_booster(_load_booster(native_model)))


def make_dmatrix(features: np.ndarray, targets: np.ndarray | None = None) -> "xgboost.DMatrix":
    import xgboost
    from scipy import sparse

    # XGBoost treats a sparse zero as missing and a dense one as 0, so only one form may be used.
    return xgboost.DMatrix(sparse.csr_matrix(features), targets)


def _load_booster(native_model: bytes) -> "xgboost.Booster":
    import xgboost

    try:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(native_model))
    except ValueError as error:
        raise ModelError(
            f"The model's {serialization.XGBOOST_NATIVE_FILE} is malformed. Train it again."
        ) from error


def _convert_booster(booster: "xgboost.Booster") -> TreeArrays:
    """`TreeArrays` averages its trees, so each leaf is scaled to make that their sum."""
    learner = json.loads(bytes(booster.save_raw("json")))["learner"]
    model = learner["gradient_booster"]["model"]
    base_scores = np.array(json.loads(learner["learner_model_param"]["base_score"]), ndmin=1)
    node_counts = [len(tree["left_children"]) for tree in model["trees"]]

    def concatenate_field(name: str) -> np.ndarray:
        return np.concatenate([tree[name] for tree in model["trees"]])

    # This field holds a split's threshold, and also a leaf's value.
    conditions = concatenate_field("split_conditions").astype(np.float32)
    output_masks = np.eye(len(base_scores))[np.repeat(model["tree_info"], node_counts)]
    missing_goes_right = concatenate_field("default_left") == 0
    return TreeArrays(
        roots=np.cumsum([0, *node_counts[:-1]]),
        left_children=concatenate_field("left_children"),
        right_children=concatenate_field("right_children"),
        features=concatenate_field("split_indices") + booster.num_features() * missing_goes_right,
        thresholds=np.nextafter(conditions, np.float32(-np.inf)),
        values=base_scores + len(node_counts) * conditions[:, None].astype(float) * output_masks,
        sample_weights=concatenate_field("sum_hessian"),
    )
