"""The frozen encoder, which maps each token of a text to a hidden state."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from rubricate.models import serialization
from rubricate.models.cache import BatchedLRUCache
from rubricate.models.devices import DeviceProfile, get_device_profile
from rubricate.models.encoders.backends import EncoderBackend, select_backend
from rubricate.models.encoders.model_files import CONFIG_FILE, TOKENIZER_FILE
from rubricate.models.encoders.pretrained import ModelSnapshot, load_pretrained, save_pretrained
from rubricate.models.encoders.tokenization import (
    TextTokenizer,
    TokenizedText,
    Window,
    WindowConfig,
)
from rubricate.models.encoders.torch_backend import TorchBackend
from rubricate.platform.io.manifest import read_json, write_json
from rubricate.platform.progress import ProgressUpdate

MAX_CACHED_TOKENS = 60_000


class Encoder:
    """The lower layers of a pretrained transformer. A long text is encoded whole, in windows."""

    allows_quantization = False
    """Whether it uses reduced precision wherever a backend exists, also after saving."""
    backend_class: type[EncoderBackend] = TorchBackend
    snapshot: ModelSnapshot
    """Present only if the backend `uses_snapshot`."""

    def __init__(self, model: Any, tokenizer: Any, device: torch.device) -> None:
        self._model_and_tokenizer = model.to(device).eval().requires_grad_(False), tokenizer
        self.profile: DeviceProfile = get_device_profile(device)
        self.hidden_size: int = model.get_input_embeddings().embedding_dim
        self.layer_count: int = model.config.num_hidden_layers
        self.window_config = WindowConfig.from_tokenizer(model.config, tokenizer)
        self.tokenize = TextTokenizer(tokenizer.backend_tokenizer.to_str())

    @classmethod
    def from_pretrained(
        cls, name: str | Path, layer_count: int | None, device: torch.device, role: str = "encoder"
    ) -> Self:
        """Load a float32 encoder. The arguments and errors are those of `load_pretrained`."""
        return cls(*load_pretrained(name, layer_count, role), device)

    @property
    def model(self) -> Any:
        return self._model_and_tokenizer[0]

    @property
    def tokenizer(self) -> Any:
        return self._model_and_tokenizer[1]

    @property
    def device(self) -> torch.device:
        return self.profile.device

    def with_quantization(self) -> "Encoder":
        """Return this encoder on the device's reduced-precision backend, if it has one."""
        backend_class = select_backend(self.model.config.to_dict(), self.profile)
        if backend_class.uses_snapshot:
            snapshot = ModelSnapshot.from_model(*self._model_and_tokenizer)
            return _SnapshotEncoder(snapshot, self.window_config, self.profile, backend_class)
        encoder = copy(self)
        encoder.allows_quantization, encoder.backend_class = True, backend_class
        return encoder

    def save(self, directory: Path) -> None:
        self._save_weights(directory)
        if self.allows_quantization:
            stored = serialization.encode_fields(
                self.window_config, serialization.WINDOW_CONFIG_KEYS
            )
            write_json(directory / serialization.WINDOW_CONFIG_FILE, stored)

    def _save_weights(self, directory: Path) -> None:
        save_pretrained(*self._model_and_tokenizer, directory)

    @staticmethod
    def load_saved(directory: Path, device: torch.device, role: str = "encoder") -> "Encoder":
        """Load a directory that `save` wrote, on any device."""
        window_config_path = directory / serialization.WINDOW_CONFIG_FILE
        if not window_config_path.exists():
            return Encoder.from_pretrained(directory, None, device, role)
        profile = get_device_profile(device)
        backend_class = select_backend(read_json(directory / CONFIG_FILE), profile)
        if not backend_class.uses_snapshot:
            return Encoder.from_pretrained(directory, None, device, role).with_quantization()
        fields = serialization.decode_fields(
            read_json(window_config_path), serialization.WINDOW_CONFIG_KEYS
        )
        snapshot = ModelSnapshot.load(directory)
        return _SnapshotEncoder(snapshot, WindowConfig(**fields), profile, backend_class)

    @cached_property
    def _cache(self) -> BatchedLRUCache[tuple[bool, tuple[int, ...]], Tensor]:
        return BatchedLRUCache(MAX_CACHED_TOKENS, lambda states: 1 + len(states))

    def encode_cached(
        self, texts: Sequence[TokenizedText], include_prefix: bool = False
    ) -> list[Tensor]:
        """Return `encode_texts` in float16, cached so that a refit does not encode again."""
        return self._cache.get_or_compute(
            [(include_prefix, tuple(text.ids)) for text in texts],
            lambda keys: self.encode_texts(
                [TokenizedText(list(ids), []) for _, ids in keys],
                dtype=torch.float16,
                include_prefix=include_prefix,
            ),
        )

    def make_windows(
        self, texts: Sequence[TokenizedText], include_prefix: bool = False
    ) -> list[Window]:
        return [
            window
            for text_index, text in enumerate(texts)
            for window in self.window_config.iter_windows(text, text_index, include_prefix)
        ]

    def encode_texts(
        self,
        texts: Sequence[TokenizedText],
        update_progress: ProgressUpdate | None = None,
        dtype: torch.dtype = torch.float32,
        include_prefix: bool = False,
    ) -> list[Tensor]:
        """Return each text's hidden states, of shape (n_tokens, hidden_size), on `self.device`.

        With `include_prefix`, the states of the prefix tokens come first.
        """
        windows = self.make_windows(texts, include_prefix)
        lengths, destinations = [0] * len(texts), []
        for window in windows:
            start = lengths[window.text_index]
            lengths[window.text_index] += window.kept_slice.stop - window.kept_slice.start
            destinations.append(slice(start, lengths[window.text_index]))
        # Preallocated, since results interleaved with temporary buffers would fragment the heap.
        results = [
            torch.empty(length, self.hidden_size, dtype=dtype, device=self.device)
            for length in lengths
        ]
        for index, states in self.encode_batch([window.ids for window in windows]):
            window, destination = windows[index], destinations[index]
            results[window.text_index][destination] = states[window.kept_slice]
            if update_progress:
                update_progress(destination.stop - destination.start)
        return results

    @property
    def _default_layer_indices(self) -> tuple[int, ...]:
        # The middle layer is more lexical, and the top layer more contextual.
        return (self.layer_count + 1) // 2, self.layer_count

    def encode_batch(
        self, input_ids: Sequence[list[int]], layer_indices: Sequence[int] = ()
    ) -> Iterator[tuple[int, Tensor]]:
        """Run the backend: see `EncoderBackend.encode_batch`."""
        layer_indices = layer_indices or self._default_layer_indices
        return self._get_backend().encode_batch(input_ids, layer_indices)

    def _get_backend(self) -> EncoderBackend:
        return self.backend_class(self)

    def pad_batch(self, input_ids: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Return the padded ids and the attention mask, of shape (n_sequences, max_length)."""
        lengths = np.array(list(map(len, input_ids)))
        mask = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(mask.shape, self.window_config.pad_id, np.int64)
        padded[mask] = np.concatenate(input_ids)
        return torch.from_numpy(padded).to(self.device), torch.from_numpy(mask).to(
            self.device
        ).long()

    def compute_hidden_states(self, layer_indices: Sequence[int] = (), **inputs: Tensor) -> Tensor:
        """Run the transformers model, with gradients, and average the layers' hidden states.

        Returns:
            Shape (n_sequences, n_positions, hidden_size).
        """
        hidden_states = self.model(**inputs, output_hidden_states=True).hidden_states
        layer_indices = layer_indices or self._default_layer_indices
        return torch.stack([hidden_states[index] for index in layer_indices]).mean(0)


class _SnapshotEncoder(Encoder):
    """Has fixed weights, and imports transformers, which takes seconds, only for gradients."""

    allows_quantization = True

    def __init__(
        self,
        snapshot: ModelSnapshot,
        window_config: WindowConfig,
        profile: DeviceProfile,
        backend_class: type[EncoderBackend],
    ) -> None:
        self.snapshot, self.window_config, self.profile = snapshot, window_config, profile
        self.hidden_size = snapshot.config["hidden_size"]
        self.layer_count = snapshot.config["num_hidden_layers"]
        self.tokenize = TextTokenizer(snapshot.files[TOKENIZER_FILE].decode())
        self.backend_class, self._backend = backend_class, backend_class(self)

    @cached_property
    def _model_and_tokenizer(self) -> tuple[Any, Any]:  # type: ignore[override]
        model, tokenizer = self.snapshot.load_model()
        return model.to(self.device).eval().requires_grad_(False), tokenizer

    def _save_weights(self, directory: Path) -> None:
        self.snapshot.save(directory)

    def _get_backend(self) -> EncoderBackend:
        return self._backend
