"""The hyperparameter search space of `tune`, and the settings file that `train` reads."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubricate.platform.errors import InputError, format_list
from rubricate.platform.io.yaml_files import read_yaml, write_yaml

SEARCH_RANGES: Mapping[str, tuple[float, float]] = {
    "epochs": (4, 16),
    "learning_rate": (5e-4, 6e-3),
    "word_dropout": (0.0, 0.3),
    "detector_dropout": (0.0, 0.6),
    "ngrams": (200, 5000),
    "forest_share": (0.02, 0.3),
    "boosting_rounds": (40, 500),
    "boosting_rate": (0.02, 0.2),
    "boosting_depth": (2, 7),
    "boosting_share": (0.05, 0.6),
}
HEAD_HYPERPARAMETERS, TREE_HYPERPARAMETERS = tuple(SEARCH_RANGES)[:4], tuple(SEARCH_RANGES)[4:]


@dataclass(frozen=True)
class TuningResult:
    """The best hyperparameters for the items of one ensemble."""

    items: tuple[str, ...]
    settings: Mapping[str, float]
    """The values that differ from the defaults. Empty if no trial was clearly better."""
    trials: int = 0
    default_qwk: float | None = None
    qwk: float | None = None
    """Out of fold, on the folds that selected the settings, so slightly optimistic."""


def write_settings(results: Sequence[TuningResult], path: str | Path) -> None:
    entries = [
        ({"items": list(result.items)} if any(result.items) else {}) | {**result.settings}
        for result in results
    ]
    write_yaml(Path(path), entries)


def read_settings(path: str | Path) -> list[TuningResult]:
    """Read a settings file.

    Raises:
        InputError: A setting is unknown, or outside its range in `SEARCH_RANGES`.
    """
    entries = read_yaml(Path(path))
    entries = entries if isinstance(entries, list) else [entries]
    return [
        _parse_entry(entry, f"{path}, entry {number}") for number, entry in enumerate(entries, 1)
    ]


def select_settings(items: Collection[str], results: Sequence[TuningResult]) -> dict[str, Any]:
    """Merge the settings that apply to `items`.

    A result without items applies to all items. Later results override earlier ones.
    """
    matching_results = [
        result for result in results if not any(result.items) or set(result.items) & set(items)
    ]
    return {name: value for result in matching_results for name, value in result.settings.items()}


def _parse_entry(entry: object, location: str) -> TuningResult:
    if not isinstance(entry, dict):
        raise InputError(f"{location} should hold settings, such as `epochs: 10`.")
    items, settings = entry.pop("items", []), {}
    for name, raw_value in entry.items():
        if name not in SEARCH_RANGES:
            raise InputError(
                f"{location}: {name!r} is not a setting. Use {format_list(SEARCH_RANGES)}."
            )
        min_value, max_value = SEARCH_RANGES[name]
        try:
            value = type(min_value)(raw_value)
        except (TypeError, ValueError):
            value = -1
        if not min_value <= value <= max_value:
            raise InputError(
                f"{location}: {name} is {raw_value!r}. "
                f"Use a number from {min_value} to {max_value}."
            )
        settings[name] = value
    return TuningResult(tuple(map(str, items if isinstance(items, list) else [items])), settings)
