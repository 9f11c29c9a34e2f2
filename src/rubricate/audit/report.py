"""The base class of `Evaluation` and `Audit`: a verdict, findings, tables and serialization."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rubricate.audit.records import Tables
from rubricate.platform.io.filesystem import write_text
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.io.writers import REPORT_SUFFIXES, check_output


@dataclass(frozen=True, eq=False, repr=False)
class Report(ABC):
    """A report, whose subclasses add one DataFrame field for each table.

    Items that cannot be pooled are reported in separate *parts*. Every table has a `part` column,
    which holds the part's item names, or "" for a row that covers every item.

    Attributes:
        verdict: The main conclusion, in plain English.
        findings: The other conclusions.
        notes: How the statistics were computed, and which answers were excluded.
        provenance: The data hash, settings and package versions.
    """

    verdict: str
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    provenance: Mapping[str, Any]

    @classmethod
    def from_parts(
        cls,
        parts: Iterable[tuple[str, Tables]],
        *,
        verdict: str,
        findings: Sequence[str],
        notes: Sequence[str],
        provenance: Mapping[str, Any],
    ) -> Self:
        """Concatenate the tables of `parts`, which are pairs of a name and its tables."""
        parts = list(parts)
        frames: dict[str, Any] = {}
        for name in (field.name for field in fields(cls) if field.type is pd.DataFrame):
            records = [
                {"part": part} | record for part, tables in parts for record in tables.get(name, [])
            ]
            frames[name] = pd.DataFrame(records)
        return cls(verdict, tuple(findings), tuple(notes), provenance, **frames)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: value for name, value in vars(self).items() if isinstance(value, pd.DataFrame)
        }

    def to_dict(self) -> dict[str, Any]:
        """Return every field as JSON-compatible values, with None for NaN."""
        return _to_json_value(vars(self))

    @abstractmethod
    def to_html(self) -> str:
        """Return a self-contained HTML page."""

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write HTML or JSON, according to the suffix of `path`. `force` replaces any file."""
        path = Path(path)
        with allow_overwrite(force):
            check_output(path, REPORT_SUFFIXES)
            if path.suffix.lower() == ".html":
                write_text(path, self.to_html())
            else:
                write_text(path, json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n")

    def __repr__(self) -> str:
        return "\n- ".join([self.verdict, *self.findings])

    def split_by_part(self) -> dict[str, Tables]:
        """Return each part's tables as JSON-compatible records."""
        parts: dict[str, Tables] = defaultdict(lambda: {name: [] for name in self.tables})
        for name, frame in self.tables.items():
            for record in _to_json_value(frame):
                parts[record["part"]][name].append(record)
        return dict(parts)


def _to_json_value(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _to_json_value(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(element) for element in value]
    if isinstance(value, float):
        return round(value, 10) + 0.0 if np.isfinite(value) else None
    return value
