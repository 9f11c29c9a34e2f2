"""A model directory's manifest, which is verified before any other file is loaded."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from rubricate.platform.errors import ModelError, format_list
from rubricate.platform.io.filesystem import (
    check_output_directory,
    list_relative_paths,
    write_directory_atomically,
)
from rubricate.platform.io.output_record import compute_checksum
from rubricate.platform.io.overwrite import check_unedited

FORMAT = "rubricate-model"
FORMAT_VERSION = 2
READABLE_VERSIONS = range(1, FORMAT_VERSION + 1)
MANIFEST_FILE = "manifest.json"

# Checksums detect corruption only: a malicious directory can have a valid manifest. So reject
# every file and config key that makes transformers run code, unpickle weights or download.
_DATA_SUFFIXES = {".json", ".safetensors", ".ubj", ".txt", ".model", ".jinja"}
_UNSAFE_FILE_ENDINGS = ("adapter_config.json", ".index.json")
_UNSAFE_CONFIG_KEY = re.compile(
    r"auto_map|custom_pipelines|transformers_weights|quantization_config|configuration_files"
    r"|_?(attn|experts)_implementation(_internal)?"
)
_ENCODER_CONFIG_FILE = "encoder/config.json"


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def check_model_target(directory: Path) -> None:
    """Raise `OutputError` unless `directory` is absent, empty, or only an unedited model."""
    manifest = _read_manifest(directory)
    model_files = {MANIFEST_FILE, *manifest["files"]} if manifest else set()
    check_output_directory(directory, replaceable_files=model_files, description="a model")
    checksums = manifest["files"] if manifest else {}
    for name in list_relative_paths(directory):
        if name in checksums:
            check_unedited(directory / name, {str(checksums[name])})


@contextmanager
def write_model_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory. On success it gets a manifest, and replaces `directory`."""
    check_model_target(directory)
    with write_directory_atomically(directory, has_manifest=True) as temporary_directory:
        yield temporary_directory
        for path in temporary_directory.rglob("*config.json"):
            write_json(path, json.loads(path.read_bytes(), object_hook=_drop_unsafe_keys))
        checksums = {
            name: compute_checksum(temporary_directory / name)
            for name in list_relative_paths(temporary_directory)
        }
        manifest = {"format": FORMAT, "version": FORMAT_VERSION, "files": checksums}
        write_json(temporary_directory / MANIFEST_FILE, manifest)
        check_model_target(directory)  # It may have changed during the save.


def compute_model_digest(directory: Path) -> str:
    """Identify a model by its manifest's checksums, without reading the weights."""
    checksums = _read_checksums(directory)
    return hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest()


def verify_model_directory(directory: Path) -> None:
    """Verify a model directory before loading it.

    Raises:
        ModelError: It is not a model, has another format version, fails a checksum, or contains
            anything other than data.
    """
    checksums, existing_files = _read_checksums(directory), set(list_relative_paths(directory))
    try:
        for name in dict.fromkeys([*checksums, _ENCODER_CONFIG_FILE]):
            exists = name in existing_files
            if not exists or compute_checksum(directory / name) != checksums.get(name):
                raise _build_corruption_error(directory, f"{name} is missing or has changed")
        # Loading searches only subdirectories, so extra top-level files are harmless.
        if unexpected := sorted(name for name in existing_files - checksums.keys() if "/" in name):
            problem = f"{format_list(unexpected, 3)} is not part of the model"
            raise _build_corruption_error(directory, problem)
        for name in checksums:
            if not _is_data_file(directory, name):
                raise ModelError(
                    f"{directory} was not loaded: {name} holds or asks for code or pickled "
                    "weights, which `rubricate train` never writes. Get the model from a source "
                    "you trust."
                )
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _build_corruption_error(directory: Path, problem: str) -> ModelError:
    return ModelError(
        f"{directory} is damaged: {problem}. Copy the model again, or train it again."
    )


def _is_data_file(directory: Path, name: str) -> bool:
    if PurePosixPath(name).suffix not in _DATA_SUFFIXES or name.endswith(_UNSAFE_FILE_ENDINGS):
        return False
    if not name.endswith("config.json"):
        return True
    content = (directory / name).read_bytes()
    try:
        sanitized = json.loads(content, object_hook=_drop_unsafe_keys, parse_constant=str)
        return sanitized == json.loads(content, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise _build_corruption_error(directory, f"{name} is not JSON") from error


def _drop_unsafe_keys(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if not _UNSAFE_CONFIG_KEY.fullmatch(key)}


def _read_checksums(directory: Path) -> dict[str, str]:
    """Return each file's SHA-256 from the manifest, after checking the format version."""
    manifest = _read_manifest(directory)
    if manifest is None:
        problem = f"it has no readable {MANIFEST_FILE}"
        hint = "Specify the directory that `rubricate train --out` wrote."
        if not directory.exists():
            problem = "there is no such directory"
            # Without an atomic exchange a save takes two renames, and can be killed between them.
            if backups := sorted(directory.parent.glob(".rubricate-*/previous")):
                hint = f"An interrupted save left the earlier model in {backups[0]}. Move it back."
        raise ModelError(f"{directory} is not a Rubricate model: {problem}. {hint}")
    version = manifest.get("version")
    if version not in READABLE_VERSIONS:
        is_older = isinstance(version, int) and version < FORMAT_VERSION
        raise ModelError(
            f"{directory} has format version {version}, and this release reads versions 1 to "
            f"{FORMAT_VERSION}. {'Train it again' if is_older else 'Upgrade Rubricate'}."
        )
    return manifest["files"]


def _read_manifest(directory: Path) -> dict[str, Any] | None:
    """Return None if the manifest is missing, malformed or another program's."""
    try:
        manifest = read_json(directory / MANIFEST_FILE)
        checksums = dict(manifest.get("files", {}))
        return manifest | {"files": checksums} if manifest["format"] == FORMAT else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
