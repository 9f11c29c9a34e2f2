"""The data hash, settings and package versions needed to reproduce a report."""

import hashlib
import json
import platform
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from typing import Any

from rubricate.audit.graders import EvaluableGrader
from rubricate.platform.answers import Answer

_PACKAGES = ("rubricate", "numpy", "scipy", "pandas", "scikit-learn")
_MODEL_PACKAGES = ("torch", "transformers", "xgboost", "xgboost-cpu")


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def build_provenance(
    answers: Sequence[Answer], grader: EvaluableGrader | None, **settings: Any
) -> dict[str, Any]:
    """Describe a run. The data hash covers items, texts and ratings, and ignores row order."""
    answer_hashes = sorted(
        hash_json([answer.item, answer.text, dict(answer.marks)]) for answer in answers
    )
    record = {"data_sha256": hash_json(answer_hashes), "answers": len(answers), **settings}
    if grader:
        record |= {"encoder": grader.summary.encoder, "training_seed": grader.summary.seed}
    versions = {"python": platform.python_version()}
    for package in _PACKAGES + (_MODEL_PACKAGES if grader else ()):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return record | {"versions": versions}
