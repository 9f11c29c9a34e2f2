"""BERT and RoBERTa inference in ONNX Runtime, with int8 matrix products.

Each sequence runs alone on one thread, so there is no padding, and neither the other sequences nor
the number of cores can change its quantization.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from rubricate.models.encoders.onnx_graph import Int8GraphBuilder, fits_in_graph
from rubricate.models.parallel import parallel_map

if TYPE_CHECKING:
    from rubricate.models.encoders.encoder import Encoder


class OnnxInt8Backend:
    uses_snapshot: ClassVar[bool] = True
    autocast_dtype: ClassVar[torch.dtype | None] = None

    def __init__(self, encoder: "Encoder") -> None:
        config, weights = encoder.snapshot.config, encoder.snapshot.weights
        self._word_embeddings = weights["embeddings.word_embeddings.weight"].numpy()
        first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        positions = weights["embeddings.position_embeddings.weight"][first_position:].float()
        token_type = weights["embeddings.token_type_embeddings.weight"][0]
        self._position_embeddings = (positions + token_type).numpy()
        builder = Int8GraphBuilder(config, weights)
        self._layer_outputs, self._session = builder.layer_outputs, builder.create_session()

    @staticmethod
    def is_supported(config: Mapping[str, Any]) -> bool:
        return (
            config.get("model_type") in ("bert", "roberta", "xlm-roberta")
            and config.get("hidden_act") == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and not config.get("is_decoder")
            and fits_in_graph(config)
        )

    def encode_batch(
        self, input_ids: Sequence[list[int]], layer_indices: Sequence[int]
    ) -> Iterator[tuple[int, Tensor]]:
        output_names = [self._layer_outputs[index] for index in set(layer_indices)]

        def encode_sequence(ids: list[int]) -> Tensor:
            embeddings = self._word_embeddings[ids] + self._position_embeddings[: len(ids)]
            outputs = self._session.run(output_names, {"embeddings": embeddings[None]})
            return torch.from_numpy(sum(output[0] for output in outputs) / len(outputs))

        return enumerate(parallel_map(encode_sequence, input_ids, prefetch=8))
