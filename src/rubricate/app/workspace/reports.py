"""Stored reports, each with a fingerprint of the inputs that it was computed from."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rubricate.app.workspace.project import Project
from rubricate.app.workspace.state import StoredFile
from rubricate.audit.provenance import hash_json
from rubricate.audit.report import Report
from rubricate.platform.rubric import Rubric

type Fingerprint = dict[str, str]
"""The hash of each input, by a name to show to the user."""


@dataclass(frozen=True)
class StoredReport:
    fingerprint: Fingerprint
    html: str
    json_text: str

    @property
    def content(self) -> dict[str, Any]:
        """The result of `Report.to_dict`."""
        return json.loads(self.json_text)

    def find_changed_inputs(self, current: Fingerprint) -> list[str]:
        return [name for name, digest in current.items() if self.fingerprint.get(name) != digest]


def serialize_rubrics(rubrics: Mapping[str, Rubric]) -> dict[str, Any]:
    """Return JSON values, without the comment bank, which no report depends on."""
    return Rubric(items=dict(rubrics)).without_comments().model_dump(mode="json")


def compute_fingerprint(project: Project, other_inputs: Mapping[str, Any]) -> Fingerprint:
    """Hash the marks, the rubric, the grader and the JSON values in `other_inputs`."""
    inputs = {
        "marks": [(answer.marks, answer.codes) for answer in project.get_answers_with_labels()],
        "rubric": serialize_rubrics(project.item_rubrics),
        "grader": project.model_path,
        **other_inputs,
    }
    return {name: hash_json(value) for name, value in inputs.items()}


def store_report(
    project: Project, name: str, fingerprint: Fingerprint, build_report: Callable[[], Report]
) -> None:
    """Build a report and replace the stored one.

    Args:
        fingerprint: Computed before the call, so that a concurrent edit makes the report stale.
    """
    report = build_report()
    contents = {
        "fingerprint": json.dumps(fingerprint),
        "html": report.to_html(),
        "json": json.dumps(report.to_dict(), indent=1),
    }
    files = [StoredFile(key, text.encode(errors="replace")) for key, text in contents.items()]
    project.state.set_files(f"audit/report/{name}", files)


def load_report(project: Project, name: str) -> StoredReport | None:
    files = project.state.get_files(f"audit/report/{name}")
    if not files:
        return None
    fingerprint, html, json_text = (file.content.decode() for file in files)
    return StoredReport(json.loads(fingerprint), html, json_text)
