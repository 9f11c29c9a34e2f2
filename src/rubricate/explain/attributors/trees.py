"""Exact TreeSHAP for the tree members. It is path-dependent, so it needs no training answers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import shap

from rubricate.explain.attributors.base import AttributionRequest, MemberAttribution
from rubricate.explain.methods.registry import Method
from rubricate.models.members.random_forest import RandomForestMember
from rubricate.models.members.tree_arrays import TreeArrays
from rubricate.models.members.xgboost import XGBoostMember, make_dmatrix


class RandomForestAttributor:
    def __init__(self, member: RandomForestMember) -> None:
        # The flag selects Quadrature TreeSHAP, which gives the same values four times faster.
        model = convert_to_shap_model(member.trees)
        self._explainer = shap.TreeExplainer(model, enable_experimental=True)
        self._base_values = member.trees.values[member.trees.roots].mean(axis=0)

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        features = _stack_features(requests)
        values = self._explainer.shap_values(features, check_additivity=False)
        values = values.reshape(*features.shape, -1).swapaxes(1, 2)
        return [
            _build_attribution(request, shap_values, self._base_values)
            for request, shap_values in zip(requests, values, strict=True)
        ]


class XGBoostAttributor:
    """Uses XGBoost's own TreeSHAP: the shap package keeps only the first output's base score."""

    def __init__(self, member: XGBoostMember) -> None:
        self._booster = member.booster

    def attribute(
        self, requests: Sequence[AttributionRequest], method: Method
    ) -> list[MemberAttribution]:
        features = _stack_features(requests)
        values = self._booster.predict(make_dmatrix(features), pred_contribs=True)
        # The last column is the base value.
        values = values.reshape(len(features), -1, features.shape[1] + 1)
        return [
            _build_attribution(request, contributions[:, :-1], contributions[:, -1])
            for request, contributions in zip(requests, values, strict=True)
        ]


def _stack_features(requests: Sequence[AttributionRequest]) -> np.ndarray:
    return np.array([request.details.features for request in requests])


def _build_attribution(
    request: AttributionRequest, shap_values: np.ndarray, base_values: np.ndarray
) -> MemberAttribution:
    return MemberAttribution(
        float(request.output_weights @ base_values),
        by_feature=request.output_weights @ shap_values,
        shap_values=shap_values,
    )


def convert_to_shap_model(trees: TreeArrays) -> dict[str, list[dict[str, np.ndarray]]]:
    node_slices = [slice(*ends) for ends in pairwise([*trees.roots, len(trees.left_children)])]
    return {
        "trees": [
            {
                "children_left": trees.left_children[nodes],
                "children_right": trees.right_children[nodes],
                "children_default": trees.left_children[nodes],
                "features": trees.features[nodes],
                "thresholds": trees.thresholds[nodes],
                "values": trees.values[nodes] / len(node_slices),
                "node_sample_weight": trees.sample_weights[nodes],
            }
            for nodes in node_slices
        ]
    }
