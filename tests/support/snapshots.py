"""JSON snapshots of what a grader or a project returns, and their comparison."""

import json

import pytest

from rubricate.app.workspace import exporting, spot_check


def snapshot_answers(grader, answers):
    """Return each answer's grade, explanation, feedback draft and out-of-fold grade."""
    results = zip(
        grader.grade(answers),
        grader.explain(answers),
        grader.feedback(answers),
        grader.get_oof_grades(answers),
        strict=True,
    )
    names = ("grade", "explanation", "feedback", "out_of_fold")
    return _to_json(
        [
            {
                name: result and result.to_dict()
                for name, result in zip(names, answer_results, strict=True)
            }
            for answer_results in results
        ]
    )


def snapshot_model(grader):
    """Return the stored state that does not depend on an answer."""
    return _to_json(
        {
            "provisional": grader.provisional,
            "reads_essays": grader.reads_essays,
            "seed": grader.summary.seed,
            "warnings": grader.summary.warnings,
            "scorecards": [
                [card.items, card.weights, {name: row.qwk for name, row in card.rows.items()}]
                for card in grader.summary.scorecards
            ],
            "thresholds": [
                [threshold.items, threshold.below, threshold.reviewed]
                for threshold in grader.thresholds(0.3)
            ],
            "rubrics": {item: rubric.model_dump() for item, rubric in grader.rubrics.items()},
        }
    )


def snapshot_project(project):
    """Return everything that a teacher decided in a workspace project."""
    check_result = spot_check.get_latest_result(project)
    return _to_json(
        {
            "rubric": project.rubric.model_dump(),
            "revision": project.revision,
            "trained_here": project.is_trained_in_project,
            "entries": [
                [entry.answer.id, entry.grade.label, entry.human_label, entry.oof_grade is not None]
                for entry in project.get_entries()
            ],
            "labels": project.annotations.get_labels(),
            "messages": project.annotations.get_messages(),
            "corrections": [
                [*key, met] for key, met in project.annotations.get_corrections().items()
            ],
            "spot_check": [
                check_result.pending_indices,
                check_result.checked_count,
                check_result.error_count,
            ],
            "export": exporting.build_export_rows(project),
        }
    )


def snapshot_exam(project):
    """Return the ticks and page state that format 2 added."""
    return _to_json(
        {
            "labels": project.get_human_labels(),
            "ticks": project.annotations.get_ticks(),
            "state": project.state.get_values(""),
            "files": [
                [file.name, file.content.decode()]
                for file in project.state.get_files("export/roster")
            ],
        }
    )


def assert_matches_snapshot(actual, expected, tolerance=0.0, path="snapshot"):
    """Compare JSON values. Floats may differ by `tolerance`, and `actual` may have new keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path} has no key {key!r}"
            assert_matches_snapshot(actual[key], value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path}: {actual!r} != {expected!r}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_matches_snapshot(*pair, tolerance, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=tolerance), f"{path}: {actual} != {expected}"
    else:
        assert actual == expected, f"{path}: {actual!r} != {expected!r}"


def _to_json(value):
    return json.loads(json.dumps(value))
