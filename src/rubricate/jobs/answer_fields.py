"""The `Answer` fields that a job stores as JSON, and those that it copies to its output."""

from collections.abc import Container, Mapping
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from rubricate.platform.answers import SOURCE_COLUMNS, Answer

# Every other field, including a new one, distinguishes answers that have the same text.
_FIELDS_IGNORED_BY_TASKS = {"origin", "identifiers", "marks", "codes", "traits", *SOURCE_COLUMNS}
_FIELDS_STORED_SEPARATELY = {"id", "text", "item", "question", "reference"}

_DEFAULT_ANSWER = Answer("", "")
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    name: TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True))
    for name, annotation in get_type_hints(Answer).items()
    if name not in _FIELDS_STORED_SEPARATELY
}


def dump_metadata(answer: Answer) -> dict[str, Any]:
    """Return the non-default fields, apart from the id, text and prompt, as JSON values."""
    return {
        name: adapter.dump_python(value, mode="json", warnings=False)
        for name, adapter in _ADAPTERS.items()
        if (value := getattr(answer, name)) != getattr(_DEFAULT_ANSWER, name)
    }


def load_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the result of `dump_metadata` to keyword arguments of `Answer`."""
    return {name: _ADAPTERS[name].validate_python(value) for name, value in metadata.items()}


def select_task_inputs(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `metadata` that can affect an answer's result."""
    return {name: value for name, value in metadata.items() if name not in _FIELDS_IGNORED_BY_TASKS}


def select_output_columns(
    metadata: Mapping[str, Any], field_names: Container[str]
) -> dict[str, Any]:
    """Return one answer's output columns, given the `field_names` that any answer has set."""
    return {
        column_name: metadata.get(name, getattr(_DEFAULT_ANSWER, name))
        for name, column_name in SOURCE_COLUMNS.items()
        if name in field_names
    }
