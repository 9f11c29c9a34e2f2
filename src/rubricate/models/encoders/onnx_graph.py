"""A transformer encoder as an ONNX graph whose matrix products are in int8."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Seven bits: without VNNI instructions, the sum of two 8-bit products can overflow.
MAX_QUANTIZED_WEIGHT = 63
MAX_SMOOTHING_FACTOR = 8
# A graph must fit in the 2 GB limit of a protocol buffer.
MAX_PARAMETER_COUNT = 1_500_000_000
CONTRIB_DOMAIN = "com.microsoft"


def fits_in_graph(config: Mapping[str, Any]) -> bool:
    return 12 * config["hidden_size"] ** 2 * config["num_hidden_layers"] < MAX_PARAMETER_COUNT


class Int8GraphBuilder:
    """Builds the graph from the weights at load time, so that a saved model holds no program.

    The `_add_*` methods take and return the names of values in the graph.
    """

    _PROJECTION_NAMES: ClassVar[tuple[str, ...]] = ("query", "key", "value")
    _INDEX_INPUTS: ClassVar[tuple[str, ...]] = ()
    """The names of int64 inputs, beside "embeddings"."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        self._config, self._weights = config, weights
        self._nodes: list[Any] = []
        self._initializers: dict[str, np.ndarray] = {}
        self.layer_outputs = [self._add_layer_norm("embeddings", "embeddings")]
        for index in range(config["num_hidden_layers"]):
            prefix = f"encoder.layer.{index}"
            self.layer_outputs.append(self._add_layer(self.layer_outputs[-1], prefix))

    def _add_layer(self, states: str, prefix: str) -> str:
        projections = [f"{prefix}.attention.self.{name}" for name in self._PROJECTION_NAMES]
        fused_qkv = self._add_linear(states, *projections)
        qkv = self._add_multi_output_node(3, "Split", fused_qkv, axis=-1, num_outputs=3)
        context = self._add_attention(qkv, projections)
        states = self._add_residual(context, states, f"{prefix}.attention.output")
        hidden = self._add_node("Gelu", self._add_linear(states, f"{prefix}.intermediate.dense"))
        return self._add_residual(hidden, states, f"{prefix}.output")

    def _add_attention(self, qkv: Sequence[str], projections: Sequence[str]) -> str:
        head_count = self._config["num_attention_heads"]
        return self._add_node(
            "MultiHeadAttention", *qkv, domain=CONTRIB_DOMAIN, num_heads=head_count
        )

    def _add_residual(self, inputs: str, residual: str, prefix: str) -> str:
        projected = self._add_linear(inputs, f"{prefix}.dense")
        return self._add_layer_norm(self._add_node("Add", projected, residual), prefix)

    def _add_layer_norm(self, inputs: str, prefix: str) -> str:
        weight, bias = (
            self._weights[f"{prefix}.LayerNorm.{name}"].float() for name in ("weight", "bias")
        )
        epsilon = self._config["layer_norm_eps"]
        return self._add_node("LayerNormalization", inputs, weight, bias, epsilon=epsilon)

    def _add_linear(self, inputs: str, *prefixes: str) -> str:
        weight, bias = (
            torch.cat([self._weights[f"{prefix}.{name}"] for prefix in prefixes]).float()
            for name in ("weight", "bias")
        )
        # RoBERTa has outlier channels that would take the whole int8 range. Their weights are
        # correspondingly small, which gives the factor by which to move scale into the weights.
        channel_rms = weight.square().mean(0).sqrt().clamp(min=1e-12)
        smoothing = (channel_rms.median() / channel_rms).clamp(1, MAX_SMOOTHING_FACTOR)
        if smoothing.max() > 2:
            inputs, weight = self._add_node("Mul", inputs, 1 / smoothing), weight * smoothing
        weight_scales = weight.abs().amax(1).clamp(min=1e-12) / MAX_QUANTIZED_WEIGHT
        quantized_weight = (weight / weight_scales[:, None]).round_().to(torch.int8).T
        # The operator quantizes per tensor, so each token is first scaled to the same maximum.
        magnitudes = self._add_node("Abs", inputs)
        token_scales = self._add_node("ReduceMax", magnitudes, torch.tensor([-1]))
        token_scales = self._add_node("Add", token_scales, torch.tensor(1e-6))
        scaled = self._add_node("Mul", inputs, self._add_node("Reciprocal", token_scales))
        product = self._add_node(
            "DynamicQuantizeMatMul", scaled, quantized_weight, weight_scales, domain=CONTRIB_DOMAIN
        )
        return self._add_node("Add", self._add_node("Mul", product, token_scales), bias)

    def _add_node(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        return self._add_multi_output_node(1, operator, *inputs, **attributes)[0]

    def _add_multi_output_node(
        self, output_count: int, operator: str, *inputs: str | Tensor, **attributes: Any
    ) -> list[str]:
        from onnx.helper import make_node

        node_name, input_names = f"{operator}{len(self._nodes)}", []
        for index, value in enumerate(inputs):
            input_names.append(value if isinstance(value, str) else f"{node_name}.{index}")
            if isinstance(value, Tensor):
                self._initializers[input_names[-1]] = value.contiguous().numpy()
        output_names = [f"{node_name}:{index}" for index in range(output_count)]
        self._nodes.append(make_node(operator, input_names, output_names, **attributes))
        return output_names

    def create_session(self) -> Any:
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper

        shape: list[int | str] = [1, "positions", self._config["hidden_size"]]
        graph_input, *graph_outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name in ("embeddings", *self.layer_outputs)
        )
        index_inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, None)
            for name in self._INDEX_INPUTS
        ]
        initializers = [
            numpy_helper.from_array(array, name) for name, array in self._initializers.items()
        ]
        model = helper.make_model(
            helper.make_graph(
                self._nodes, "encoder", [graph_input, *index_inputs], graph_outputs, initializers
            ),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(CONTRIB_DOMAIN, 1)],
            ir_version=9,
        )
        onnxruntime.disable_telemetry_events()  # Windows ignores the environment variable.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory pattern would be cached for every sequence length, and never freed.
        options.enable_mem_pattern = False
        return onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
            # The fused operator is four times slower than its parts.
            disabled_optimizers=["SkipLayerNormFusion"],
        )
