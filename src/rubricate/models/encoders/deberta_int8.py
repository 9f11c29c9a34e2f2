"""A DeBERTa-v3 sequence classifier in ONNX Runtime, with int8 matrix products."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rubricate.models.encoders.onnx_graph import CONTRIB_DOMAIN, Int8GraphBuilder, fits_in_graph
from rubricate.models.encoders.pretrained import ModelSnapshot

_V3_SETTINGS = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "pooler_hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "type_vocab_size": 0,
}


class DebertaInt8Classifier:
    """Runs each sequence alone on one thread, so no result depends on another sequence."""

    def __init__(self, snapshot: ModelSnapshot) -> None:
        self._config = snapshot.config
        self._weights = {n.removeprefix("deberta."): w for n, w in snapshot.weights.items()}
        builder = _DebertaGraphBuilder(self._config, self._weights)
        self._output_name, self._session = builder.layer_outputs[-1], builder.create_session()

    @staticmethod
    def is_supported(config: Mapping[str, Any]) -> bool:
        return (
            all(config.get(name) == value for name, value in _V3_SETTINGS.items())
            and set(config.get("pos_att_type") or ()) == {"c2p", "p2c"}
            and config.get("position_buckets", -1) > 0
            and not config.get("conv_kernel_size")
            and config.get("embedding_size", config["hidden_size"]) == config["hidden_size"]
            and fits_in_graph(config)
        )

    def compute_logits(self, input_ids: Sequence[int]) -> Tensor:
        """Return shape (n_labels,)."""
        embeddings = self._weights["embeddings.word_embeddings.weight"][list(input_ids)]
        buckets = self._compute_buckets(len(input_ids))
        head_count = self._config["num_attention_heads"]
        # Only the buckets that this length reaches are multiplied.
        indices = np.tile(buckets - buckets.min(), (head_count, 1, 1))
        inputs = {
            "embeddings": embeddings.float().numpy()[None],
            "buckets": np.arange(buckets.min(), buckets.max() + 1),
            "bucket_indices": indices,
            "transposed_indices": np.ascontiguousarray(indices.swapaxes(1, 2)),
        }
        [states] = self._session.run([self._output_name], inputs)
        pooled = F.gelu(_apply_linear(self._weights, "pooler.dense", torch.tensor(states[0, 0])))
        return _apply_linear(self._weights, "classifier", pooled)

    def _compute_buckets(self, length: int) -> np.ndarray:
        """Return the position embedding of each query and key. Far distances share buckets."""
        span = self._config["position_buckets"]
        max_distance = self._config["max_relative_positions"]
        if max_distance < 1:
            max_distance = self._config["max_position_embeddings"]
        exact_limit, distances = span // 2, np.arange(length)[:, None] - np.arange(length)
        growth = np.log(np.abs(distances).clip(exact_limit) / exact_limit)
        far = np.ceil(growth / math.log((max_distance - 1) / exact_limit) * (exact_limit - 1))
        buckets = np.sign(distances) * (np.abs(distances).clip(max=exact_limit) + far)
        return (buckets.astype(np.int64) + span).clip(0, 2 * span - 1)


def _apply_linear(weights: Mapping[str, Tensor], prefix: str, inputs: Tensor) -> Tensor:
    return F.linear(inputs, weights[f"{prefix}.weight"].float(), weights[f"{prefix}.bias"].float())


class _DebertaGraphBuilder(Int8GraphBuilder):
    """Adds disentangled attention (He et al., 2021) as a bias on the attention scores."""

    _PROJECTION_NAMES: ClassVar[tuple[str, ...]] = ("query_proj", "key_proj", "value_proj")
    _INDEX_INPUTS: ClassVar[tuple[str, ...]] = ("buckets", "bucket_indices", "transposed_indices")

    def _add_attention(self, qkv: Sequence[str], projections: Sequence[str]) -> str:
        head_count = self._config["num_attention_heads"]
        scale = (3 * self._config["hidden_size"] / head_count) ** -0.5
        query, key, _ = qkv
        query_projection, key_projection, _ = projections
        query_scores = self._add_position_scores(query, key_projection, "bucket_indices", scale)
        key_scores = self._add_position_scores(key, query_projection, "transposed_indices", scale)
        bias = self._add_node(
            "Add", query_scores, self._add_node("Transpose", key_scores, perm=[0, 2, 1])
        )
        bias = self._add_node("Unsqueeze", bias, torch.tensor([0]))
        return self._add_node(
            "MultiHeadAttention",
            *(*qkv, "", "", bias),
            domain=CONTRIB_DOMAIN,
            num_heads=head_count,
            scale=scale,
        )

    def _add_position_scores(self, states: str, projection: str, indices: str, scale: float) -> str:
        """Multiply each token by the projected position embeddings: (n_heads, length, length)."""
        weights, head_count = self._weights, self._config["num_attention_heads"]
        hidden_size = self._config["hidden_size"]
        positions = F.layer_norm(
            weights["encoder.rel_embeddings.weight"].float(),
            [hidden_size],
            weights["encoder.LayerNorm.weight"].float(),
            weights["encoder.LayerNorm.bias"].float(),
            eps=self._config["layer_norm_eps"],
        )
        table = scale * _apply_linear(weights, projection, positions).unflatten(1, (head_count, -1))
        used_rows = self._add_node("Gather", table, "buckets")
        shape = torch.tensor([-1, head_count, hidden_size // head_count])
        scores = self._add_node(
            "MatMul",
            self._add_node("Transpose", self._add_node("Reshape", states, shape), perm=[1, 0, 2]),
            self._add_node("Transpose", used_rows, perm=[1, 2, 0]),
        )
        return self._add_node("GatherElements", scores, indices, axis=2)
