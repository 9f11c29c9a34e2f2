"""The small-class member's files. They hold vectors and hashes, and no student's text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from rubricate.models import serialization as keys
from rubricate.models.members.small_class.features import ClassStatistics, ProcessInputs
from rubricate.models.members.small_class.process import GaussianProcess, ProcessPrior
from rubricate.models.serialization import decode_fields, encode_fields
from rubricate.platform.io.manifest import read_json, write_json


def save_state(
    directory: Path, process: GaussianProcess, statistics: Mapping[str, ClassStatistics]
) -> None:
    shared = encode_fields(process.prior, keys.PROCESS_PRIOR_KEYS)
    sections = {"": shared | encode_fields(process, keys.PROCESS_SITE_KEYS)}
    for index, (item, item_statistics) in enumerate(statistics.items()):
        sections[str(index)] = encode_fields(item_statistics, keys.CLASS_TENSOR_KEYS)
        if item in process.inputs:
            sections[str(index)] |= encode_fields(process.inputs[item], keys.PROCESS_INPUT_KEYS)
    tensors = {
        f"{section}/{key}": tensor.contiguous().clone()
        for section, fields in sections.items()
        for key, tensor in fields.items()
    }
    save_file(tensors, directory / keys.SMALL_CLASS_TENSORS_FILE)
    # A list, since the order of the items is that of the tensors.
    classes = [(item, encode_fields(s, keys.CLASS_SETTING_KEYS)) for item, s in statistics.items()]
    settings = {"classes": classes, "marked_items": list(process.inputs)}
    write_json(directory / keys.SMALL_CLASS_FILE, encode_fields(settings, keys.SMALL_CLASS_KEYS))


def load_state(directory: Path) -> tuple[GaussianProcess, dict[str, ClassStatistics]]:
    settings = decode_fields(read_json(directory / keys.SMALL_CLASS_FILE), keys.SMALL_CLASS_KEYS)
    tensors = load_file(directory / keys.SMALL_CLASS_TENSORS_FILE, backend="pread")
    indices = {item: index for index, (item, _) in enumerate(settings["classes"])}

    def decode_section(section: int | str, stored_keys: Mapping[str, str]) -> dict[str, Any]:
        return {name: tensors[f"{section}/{key}"] for name, key in stored_keys.items()}

    process = GaussianProcess(
        ProcessPrior(**decode_section("", keys.PROCESS_PRIOR_KEYS)),
        {
            item: ProcessInputs(**decode_section(indices[item], keys.PROCESS_INPUT_KEYS))
            for item in settings["marked_items"]
        },
        **decode_section("", keys.PROCESS_SITE_KEYS),
    )
    return process, {
        item: ClassStatistics(
            **decode_fields(stored, keys.CLASS_SETTING_KEYS),
            **decode_section(indices[item], keys.CLASS_TENSOR_KEYS),
        )
        for item, stored in settings["classes"]
    }
