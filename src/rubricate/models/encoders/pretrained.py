"""Loading and saving models through transformers, which is imported only when it is needed."""

import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from rubricate.models.encoders.model_files import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    check_tokenizer,
    describe_file_faults,
    find_corrupt_files,
    find_model_directory,
)
from rubricate.platform.errors import ModelError

_FLAGS_BY_ROLE = {
    "encoder": "--encoder",
    "sentence encoder": "--sentence-encoder",
    "entailment model": "--entailment-model",
    "verification model": "--verification-model",
    "language model": "--llm or --reword",
}

# While it loads a model, transformers patches its own classes and then restores them. Two loads
# that overlap would leave the patches in place, and break weight tying for the whole process.
_LOAD_LOCK = Lock()

log = logging.getLogger("rubricate")


@dataclass(frozen=True)
class ModelSnapshot:
    """A transformers model directory in memory, since the directory may be gone by first use."""

    files: dict[str, bytes]
    """Every file except the weights."""
    weights: dict[str, Tensor]

    @classmethod
    def from_model(cls, model: Any, tokenizer: Any) -> Self:
        """Copy a model in float16. Rounding now means that saving later changes no result."""
        with tempfile.TemporaryDirectory() as directory:
            model.config.save_pretrained(directory)
            tokenizer.save_pretrained(directory)
            files = _read_metadata_files(Path(directory))
        weights = {
            name: tensor.to(
                "cpu", torch.float16 if tensor.is_floating_point() else tensor.dtype, copy=True
            )
            for name, tensor in model.state_dict().items()
        }
        return cls(files, weights)

    @classmethod
    def load(cls, directory: Path) -> Self:
        weights = load_file(directory / WEIGHTS_FILE, backend="pread")
        return cls(_read_metadata_files(directory), weights)

    @cached_property
    def config(self) -> dict[str, Any]:
        return json.loads(self.files[CONFIG_FILE])

    def save(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        for name, content in self.files.items():
            (directory / name).write_bytes(content)
        weights = {name: tensor.contiguous() for name, tensor in self.weights.items()}
        save_file(weights, directory / WEIGHTS_FILE, {"format": "pt"})

    def load_model(self, role: str = "encoder", head: str = "") -> tuple[Any, Any]:
        """Return the transformers model and its tokenizer, as `load_pretrained` does."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            self.save(Path(directory))
            return load_pretrained(directory, None, role, head)


def _read_metadata_files(directory: Path) -> dict[str, bytes]:
    paths = (path for path in directory.iterdir() if path.name != WEIGHTS_FILE)
    return {path.name: path.read_bytes() for path in paths}


def load_pretrained(
    name: str | Path, layer_count: int | None = None, role: str = "encoder", head: str = ""
) -> tuple[Any, Any]:
    """Return a float32 model and its tokenizer. An incomplete hub cache entry is completed.

    Args:
        name: A directory, or a name on the Hugging Face hub.
        layer_count: The number of lower layers to keep. None keeps all.
        role: What the model is for, in messages: "encoder", "sentence encoder",
            "entailment model", "verification model" or "language model".
        head: The suffix of an `AutoModelFor...` class, or empty for `AutoModel`.

    Raises:
        ModelError: If the model cannot be found or loaded.
    """
    name = str(name)
    try:
        with _LOAD_LOCK, _silence_transformers():
            if Path(name).exists():
                return _load_model(name, layer_count, head, local_files_only=True)
            with suppress(Exception):
                model, tokenizer = _load_model(name, layer_count, head, local_files_only=True)
                # A chat template may be a separate file, whose absence raises no error.
                if head != "CausalLM" or tokenizer.chat_template:
                    return model, tokenizer
            log.info(f"Downloading the {role} {name}. This happens only once.")
            _replace_corrupt_files(name)
            return _load_model(name, layer_count, head, local_files_only=False)
    except Exception as error:  # transformers has no single error type for a bad directory.
        message = f"Cannot load the {role} {name!r}. {_describe_load_error(name, role, error)}"
        raise ModelError(message) from error


def _replace_corrupt_files(name: str) -> None:
    """Download again the corrupt files of a cache entry, which the hub client would reuse."""
    from huggingface_hub import hf_hub_download

    if directory := find_model_directory(name):
        for filename in find_corrupt_files(directory):
            hf_hub_download(name, filename, revision=directory.name, force_download=True)


def _describe_load_error(name: str, role: str, error: Exception) -> str:
    directory = find_model_directory(name)
    faults = describe_file_faults(directory, error) if directory else ""
    cause = "The cause: " + str(error).partition("\n")[0]
    if Path(name).is_dir():
        if not faults:
            return cause
        return f"In that directory, {faults}. Copy or download the whole model again."
    offline_hint = f"Offline, pass {_FLAGS_BY_ROLE[role]} a directory that holds one."
    if faults:
        return (
            f"In its cache, {directory}, {faults}, and the download did not complete. Run the "
            f"command again with a network connection and free disk space. {offline_hint}"
        )
    return (
        "Check the name; the first use of a Hugging Face model needs a network connection. "
        f"{offline_hint} {cause}"
    )


def save_pretrained(model: Any, tokenizer: Any, directory: Path) -> None:
    with _silence_transformers():
        model.save_pretrained(directory)
        tokenizer.save_pretrained(directory)


def _load_model(
    name: str, layer_count: int | None, head: str, local_files_only: bool
) -> tuple[Any, Any]:
    import transformers
    from transformers import AutoConfig, AutoTokenizer

    options: dict[str, Any] = {"local_files_only": local_files_only, "trust_remote_code": False}
    config = AutoConfig.from_pretrained(name, **options)
    if config.is_encoder_decoder:
        raise ValueError("It is an encoder-decoder model, and not an encoder.")
    tokenizer = AutoTokenizer.from_pretrained(name, **options)
    check_tokenizer(tokenizer, name)
    if layer_count and layer_count < config.num_hidden_layers:
        config.num_hidden_layers = layer_count
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layer_count]
    model_class = getattr(transformers, f"AutoModelFor{head}" if head else "AutoModel")
    model, loading_info = model_class.from_pretrained(
        name, config=config, dtype=torch.float32, output_loading_info=True, **options
    )
    if missing_keys := [key for key in loading_info["missing_keys"] if "pooler" not in key]:
        raise ValueError(f"Its weights lack {min(missing_keys)}.")
    return model, tokenizer


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Hide progress bars, and the warning about the upper layers' unused weights."""
    from transformers.utils import logging as transformers_logging

    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    previous_hook = transformers_logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(previous_hook)
