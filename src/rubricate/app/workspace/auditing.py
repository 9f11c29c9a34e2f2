"""A project's evaluation and rubric audit, and the answers that match each rubric concept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from rubricate.app.workspace.corrections import get_active_corrections
from rubricate.app.workspace.project import Project
from rubricate.app.workspace.reports import serialize_rubrics
from rubricate.audit import Audit, Evaluation, audit, evaluate
from rubricate.audit.alignment.matching import RubricMatcher
from rubricate.audit.answer_table import AnswerTable, Column
from rubricate.audit.evaluation.api import DEFAULT_MIN_GROUP_SIZE
from rubricate.audit.provenance import hash_json
from rubricate.platform.point_scales import format_points
from rubricate.platform.progress import Progress
from rubricate.platform.results.feedback import Finding
from rubricate.platform.rubric import Rubric

ANSWER_ID_COLUMN = "(the answer's id)"
MAX_RUBRIC_VERSIONS = 20

_VERSIONS_KEY = "audit/rubric_versions"


class RubricVersion(NamedTuple):
    name: str
    rubric: Rubric


class ScaleChange(NamedTuple):
    """A difference between two rubrics' scales. An empty value means that the part is absent."""

    item: str
    part: str
    before: str
    after: str


def build_answer_table(project: Project) -> AnswerTable:
    """Return the input that the command line gives a report, so that both mask the same names."""
    return AnswerTable(project.get_answers_with_labels(), project.read_source_table())


def list_metadata_columns(project: Project) -> list[str]:
    """Return the uniquely named columns of the uploaded table, apart from the answers' text."""
    table = project.read_source_table()
    if table is None:
        return []
    texts = {answer.text.strip() for answer in project.answers} - {""}
    names = []
    for index, name in enumerate(table.header):
        values = {row.cells[index].strip() for row in table.rows} - {""}
        if name and table.header.count(name) == 1 and 2 * len(values & texts) < len(values):
            names.append(name)
    return names


def _resolve_student_column(project: Project, name: str | None) -> Column | None:
    return [answer.id for answer in project.answers] if name == ANSWER_ID_COLUMN else name


def evaluate_grader(
    project: Project,
    progress: Progress | None = None,
    *,
    group_columns: Sequence[str] = (),
    student_column: str | None = None,
    min_group_size: int = DEFAULT_MIN_GROUP_SIZE,
) -> Evaluation:
    """Evaluate the project's grader. `student_column` is a column name or `ANSWER_ID_COLUMN`."""
    return evaluate(
        project.grader,
        build_answer_table(project),
        by=group_columns,
        student=_resolve_student_column(project, student_column),
        smallest_group=min_group_size,
        progress=progress,
    )


def _read_rubric_versions(project: Project) -> dict[str, list[Any]]:
    """Return the name and serialized rubric of each version by its hash, oldest first."""
    versions = project.state.get_value(_VERSIONS_KEY, {})
    trained = serialize_rubrics({i: project.trained_rubrics[i] for i in project.item_rubrics})
    versions.setdefault(hash_json(trained), [f"Trained on, as of {_format_time()}", trained])
    return versions


def _format_time() -> str:
    return f"{datetime.now().astimezone():%d %b %Y, %H:%M}"


def record_rubric_versions(project: Project, *, include_current: bool) -> None:
    """Keep the grader's rubric for later comparisons, since a refit replaces it."""
    versions = _read_rubric_versions(project)
    if include_current:
        current = serialize_rubrics(project.item_rubrics)
        versions.pop(hash_json(current), None)
        versions[hash_json(current)] = [f"Audited on {_format_time()}", current]
    project.state.set_value(_VERSIONS_KEY, dict(list(versions.items())[-MAX_RUBRIC_VERSIONS:]))


def list_previous_rubrics(project: Project) -> dict[str, RubricVersion]:
    """Return the versions that differ from the current rubric by their hash, newest first."""
    current_hash = hash_json(serialize_rubrics(project.item_rubrics))
    return {
        digest: RubricVersion(name, Rubric.model_validate(content))
        for digest, (name, content) in reversed(_read_rubric_versions(project).items())
        if digest != current_hash
    }


def audit_rubric(
    project: Project,
    progress: Progress | None = None,
    *,
    previous: Rubric | None = None,
    student_column: str | None = None,
) -> Audit:
    """Audit the current rubric, and compare it with `previous` or else the latest other version."""
    versions = list_previous_rubrics(project).values()
    previous = previous or next((version.rubric for version in versions), None)
    record_rubric_versions(project, include_current=True)
    entries = project.get_entries()
    return audit(
        project.grader,
        build_answer_table(project),
        rubric=Rubric(items=project.item_rubrics),
        previous=previous,
        student=_resolve_student_column(project, student_column),
        corrections={
            (index, concept_id): met
            for (index, concept_id), met in get_active_corrections(project).items()
            if entries[index].human_label is not None
        },
        progress=progress,
    )


def compare_scales(previous: Rubric, rubrics: Mapping[str, Rubric]) -> list[ScaleChange]:
    """List the levels and points that differ between `previous` and each item's rubric."""
    changes = []
    for item, rubric in rubrics.items():
        before, after = _describe_scale(previous.for_item(item)), _describe_scale(rubric)
        changes += [
            ScaleChange(item, part, before.get(part, ""), after.get(part, ""))
            for part in before | after
            if before.get(part) != after.get(part)
        ]
    return changes


def _describe_scale(rubric: Rubric) -> dict[str, str]:
    parts = {f"Points for {id}": format_points(p) for id, p in rubric.concept_points.items()}
    if rubric.max_points:
        parts["Maximum points"] = format_points(rubric.max_points)
    if not rubric.has_point_scale:
        descriptions = {level.label: level.description for level in rubric.levels}
        for label, description in (descriptions | rubric.described_labels).items():
            parts[f"Level {label}"] = description or "(no description)"
    return parts


def match_concepts(
    project: Project, item: str, progress: Progress | None = None
) -> Mapping[int, Sequence[Finding]]:
    """Return the audit's uncorrected matches in `item`'s non-blank answers, by answer index."""
    answers = {
        entry.index: replace(entry.answer, item=item)
        for entry in project.get_entries()
        if entry.grade.item == item and not entry.answer.is_blank
    }
    rubric = project.item_rubrics[item]
    matcher = RubricMatcher(project.grader, rubric, answers)
    matcher.match_concepts(progress)
    return matcher.matches
