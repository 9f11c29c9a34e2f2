"""Natural language inference: whether a premise entails or contradicts a hypothesis."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from rubricate.models.batching import batch_by_length
from rubricate.models.devices import get_device_profile
from rubricate.models.encoders.deberta_int8 import DebertaInt8Classifier
from rubricate.models.encoders.model_files import TOKENIZER_FILE
from rubricate.models.encoders.pretrained import ModelSnapshot, load_pretrained
from rubricate.models.parallel import parallel_map
from rubricate.platform.errors import ModelError

ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
VERIFICATION_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MAX_CACHED_PAIRS = 50_000
ENTAILMENT_LABELS = ("entailment", "contradiction")

type TextPair = tuple[str, str]
"""A premise and a hypothesis."""


class EntailmentModel:
    """An NLI classifier in float32. It is built on first use, which many jobs never reach."""

    role = "entailment model"
    max_tokens = 192

    def __init__(self, snapshot: ModelSnapshot, device: torch.device) -> None:
        self._snapshot, self._profile = snapshot, get_device_profile(device)
        self.save = snapshot.save

    @classmethod
    def from_pretrained(cls, name: str | Path, device: torch.device) -> Self:
        model, tokenizer = load_pretrained(name, None, cls.role, "SequenceClassification")
        if not set(ENTAILMENT_LABELS) <= _get_label_indices(model.config.id2label).keys():
            raise ModelError(
                f"{name} is not an entailment model: it needs the labels entailment and "
                f"contradiction. Name one such as {ENTAILMENT_MODEL}."
            )
        return cls(ModelSnapshot.from_model(model, tokenizer), device)

    def predict_entailment(self, pairs: Sequence[TextPair]) -> np.ndarray:
        """Return the probabilities of `ENTAILMENT_LABELS`, of shape (n_pairs, 2)."""
        if not pairs:
            return np.zeros((0, len(ENTAILMENT_LABELS)), np.float32)
        label_indices = _get_label_indices(self._snapshot.config["id2label"])
        columns = [label_indices[label] for label in ENTAILMENT_LABELS]
        return self._compute_logits(pairs).softmax(-1)[:, columns].numpy()

    @cached_property
    def _model_and_tokenizer(self) -> tuple[Any, Any]:
        model, tokenizer = self._snapshot.load_model(self.role, "SequenceClassification")
        return model.to(self._profile.device).eval(), tokenizer

    @torch.no_grad()
    def _compute_logits(self, pairs: Sequence[TextPair]) -> torch.Tensor:
        model, tokenizer = self._model_and_tokenizer
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        encoded = tokenizer(
            premises,
            hypotheses,
            truncation=True,
            max_length=self.max_tokens,
            split_special_tokens=True,
        )
        logits = torch.zeros(len(pairs), model.config.num_labels)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        for indices in batch_by_length(lengths, self._profile.entailment_tokens):
            batch = {name: [values[i] for i in indices] for name, values in encoded.items()}
            inputs = tokenizer.pad(batch, return_tensors="pt").to(self._profile.device)
            logits[indices] = model(**inputs).logits.cpu()
        return logits


class QuantizedEntailmentModel(EntailmentModel):
    """On a CPU, DeBERTa-v3 runs in int8. Any other model or device keeps float32."""

    def __init__(self, snapshot: ModelSnapshot, device: torch.device) -> None:
        super().__init__(snapshot, device)
        # Each worker thread would otherwise build its own copy.
        self._lock = Lock()
        self._cached_logits = lru_cache(MAX_CACHED_PAIRS)(self._compute_pair_logits)

    @cached_property
    def _quantized(self) -> tuple[DebertaInt8Classifier, Tokenizer]:
        tokenizer = Tokenizer.from_str(self._snapshot.files[TOKENIZER_FILE].decode())
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        tokenizer.encode_special_tokens = True
        return DebertaInt8Classifier(self._snapshot), tokenizer

    def _compute_logits(self, pairs: Sequence[TextPair]) -> torch.Tensor:
        # Pair by pair, so that none depends on its batch, and a refit finds each in the cache.
        return torch.stack(list(parallel_map(self._cached_logits, pairs)))

    def _compute_pair_logits(self, pair: TextPair) -> torch.Tensor:
        uses_int8 = "onnx_int8" in self._profile.encoder_backends
        with self._lock:
            if not (uses_int8 and DebertaInt8Classifier.is_supported(self._snapshot.config)):
                return super()._compute_logits([pair])[0]
            classifier, tokenizer = self._quantized
        return classifier.compute_logits(tokenizer.encode(*pair).ids)


class VerificationModel(QuantizedEntailmentModel):
    """The larger NLI classifier, which reads whole answers."""

    role = "verification model"
    max_tokens = 384


def _get_label_indices(id2label: Mapping[Any, str]) -> dict[str, int]:
    return {label.lower(): int(index) for index, label in id2label.items()}
