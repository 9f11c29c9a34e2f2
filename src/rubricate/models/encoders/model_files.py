"""Detection of missing and corrupt files in a transformers model directory or hub cache entry."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from rubricate.platform.errors import format_list

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
WEIGHTS_FILE = "model.safetensors"

# Without its files, a tokenizer's vocabulary is its special tokens and at most a few placeholders.
MIN_VOCABULARY_SIZE = 8

_WEIGHTS_PATTERNS = ("*.safetensors", "pytorch_model*.bin")
_VOCABULARY_PATTERNS = (TOKENIZER_FILE, "*vocab*", "*.model", "tekken.json")


class MissingFileError(ValueError):
    """The model lacks the file whose name is the message."""


def find_model_directory(name: str) -> Path | None:
    """Return `name` if it is a directory, or else its snapshot in the hub cache, if any."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return Path(name)
    with suppress(ValueError):  # `name` is not a valid repository id.
        for filename in (CONFIG_FILE, WEIGHTS_FILE, TOKENIZER_FILE):
            if isinstance(path := try_to_load_from_cache(name, filename), str):
                return Path(path).parent
    return None


def check_tokenizer(tokenizer: Any, name: str) -> None:
    """Raise `MissingFileError` if transformers has substituted defaults for a missing file."""
    if len(tokenizer) - len(tokenizer.get_added_vocab()) < MIN_VOCABULARY_SIZE:
        raise MissingFileError(TOKENIZER_FILE)
    directory = find_model_directory(name)
    if not directory or (directory / TOKENIZER_CONFIG_FILE).exists():
        return
    # Older models have no tokenizer configuration, so require one only if the defaults, such as
    # lowercasing, contradict the stored tokenizer.
    if (directory / TOKENIZER_FILE).exists():
        stored_tokenizer = Tokenizer.from_file(str(directory / TOKENIZER_FILE))
        stored_tokenizer.no_padding()
        probe_text = "The Café's 2 trees"
        expected_ids = stored_tokenizer.encode(probe_text, add_special_tokens=False).ids
        if tokenizer.encode(probe_text, add_special_tokens=False) != expected_ids:
            raise MissingFileError(TOKENIZER_CONFIG_FILE)


def find_corrupt_files(directory: Path) -> list[str]:
    """Return the names of the JSON and safetensors files that cannot be parsed."""
    corrupt_names = []
    for path in filter(Path.is_file, sorted(directory.glob("[!.]*"))):
        try:
            if path.suffix == ".json":
                json.loads(path.read_bytes())
            elif path.suffix == ".safetensors":
                with safe_open(path, "numpy"):
                    pass
        except (OSError, ValueError, SafetensorError):
            corrupt_names.append(path.name)
    return corrupt_names


def describe_file_faults(directory: Path, error: Exception) -> str:
    """Name the missing and corrupt files after loading raised `error`. Empty if there are none."""
    missing_names = _find_missing_files(directory)
    if isinstance(error, MissingFileError) and not missing_names:
        missing_names = [str(error)]
    names_by_fault = {"missing": missing_names, "corrupt": find_corrupt_files(directory)}
    return "; ".join(
        f"{format_list(names)} {'is' if len(names) == 1 else 'are'} {fault}"
        for fault, names in names_by_fault.items()
        if names
    )


def _find_missing_files(directory: Path) -> list[str]:
    def has_file(*patterns: str) -> bool:
        return any(path.is_file() for pattern in patterns for path in directory.glob(pattern))

    required_names = [CONFIG_FILE]
    for index_path in directory.glob(f"{WEIGHTS_FILE}.index.json"):
        with suppress(OSError, ValueError, KeyError):
            required_names += sorted({*json.loads(index_path.read_bytes())["weight_map"].values()})
    if not has_file(*_WEIGHTS_PATTERNS):
        required_names.append(WEIGHTS_FILE)
    elif has_file("model-*-of-*.safetensors"):
        required_names.append(f"{WEIGHTS_FILE}.index.json")
    if not has_file(*_VOCABULARY_PATTERNS):
        required_names.append(TOKENIZER_FILE)
    elif has_file("vocab.json") and not has_file(TOKENIZER_FILE):
        required_names.append("merges.txt")
    return [name for name in required_names if not (directory / name).is_file()]
