import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import pytest

from rubricate import Answer, Rubric, RubricateError
from rubricate.app.workspace import (
    Workspace,
    auditing,
    exploring,
    exporting,
    messages,
    serialization,
    spot_check,
)
from rubricate.app.workspace.annotations import FeedbackMessage
from rubricate.app.workspace.marking import MarkingState
from rubricate.app.workspace.rubric_drafts import create_draft, parse_draft


@pytest.fixture(scope="module")
def graded_project(tmp_path_factory, answers, rubric, model_directory, tiny_encoder):
    """A graded project of 60 answers with the same id, of which the first 30 are labeled."""
    project_answers = [
        replace(answer, id="x", marks=answer.marks if index < 30 else {})
        for index, answer in enumerate(answers[:60])
    ]
    workspace = Workspace(tmp_path_factory.mktemp("graded"), str(tiny_encoder))
    project = workspace.create_project(
        "Quiz", project_answers, rubric, model_path=str(model_directory)
    )
    project.grade_answers()
    return project


@pytest.fixture
def project(graded_project, tmp_path):
    shutil.copy(graded_project.database.path, tmp_path)
    return Workspace(tmp_path).get_project(graded_project.id)


def reopen_project(project):
    return Workspace(project.database.path.parent).get_project(project.id)


def test_labels_persist_after_refit_and_reopen(project, model_directory):
    project.assign_label([40, 41, 42], "1b")
    project.assign_label([0], "3")
    for _ in range(2):
        project.train_grader()
    entries = reopen_project(project).get_entries()
    assert [entry.final_label for entry in [entries[0], *entries[40:43]]] == ["3", "1B", "1B", "1B"]
    assert entries[40].oof_grade is not None
    assert len(list((project.database.path.parent / "models").iterdir())) == 1
    assert model_directory.exists()


def test_undo_reverts_only_its_action_and_restores_previous_label(project):
    other_session = reopen_project(project)
    project.assign_label([40], "2")
    project.assign_label([40], "3")
    action = project.annotations.get_last_action()
    other_session.assign_label([41], "0")
    project.annotations.undo_action(action)
    assert other_session.annotations.get_labels() == {40: "2", 41: "0"}


def test_concurrent_labels_are_all_stored(project):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: project.assign_label([index], "2"), range(60)))
    assert len(project.annotations.get_labels()) == 60


def test_review_queue_orders_flagged_answers_first(project):
    state = MarkingState.from_project(project)
    review_queue = [state.entries[index] for index in state.build_queue("")]
    flags = [entry.grade.review for entry in review_queue]
    assert flags == sorted(flags, reverse=True)
    assert {entry.index for entry in review_queue} == set(range(30, 60))


def test_misgraded_filter_uses_out_of_fold_grades(project):
    errors = exploring.filter_entries(project.get_entries(), "Grader and mark differ")
    assert any(entry.grade.label == entry.human_label for entry in errors)
    assert all(entry.oof_grade.label != entry.human_label for entry in errors)


def test_label_change_invalidates_feedback_approval(project):
    entry = project.get_entries()[40]
    project.annotations.save_message(
        40, FeedbackMessage("Well done", entry.final_label, approved=True)
    )
    project.annotations.save_message(
        41, FeedbackMessage("Half typed", entry.final_label, approved=False)
    )
    assert [row["feedback"] for row in exporting.build_export_rows(project)[40:42]] == [
        "Well done",
        "",
    ]
    project.assign_label([40], "0" if entry.final_label != "0" else "2")
    assert exporting.build_export_rows(project)[40]["feedback"] == ""
    assert messages.get_saved_messages(project)[40].outdated_label == entry.final_label


def test_bulk_approval_skips_flagged_drafts_and_saved_messages(project):
    entries = project.get_entries()
    project.annotations.save_message(
        40, FeedbackMessage("Half typed", entries[40].final_label, approved=False)
    )
    messages.approve_unflagged_drafts(project)
    approved = messages.get_approved_messages(project)
    assert approved
    assert not any(
        entries[index].grade.review and not entries[index].human_label for index in approved
    )
    assert project.annotations.get_messages()[40] == ("Half typed", entries[40].final_label, False)


def test_export_gives_subgrade_the_points_of_its_level(project):
    project.assign_label([0], "1B")
    project.state.set_value(exporting.get_points_key(project.item_rubrics[""], "1"), 2.5)
    assert exporting.build_export_rows(project)[0]["points"] == 2.5


def test_spot_check_compares_labels_with_sampled_predictions(project):
    spot_check.draw_sample(project, 10)
    sample = [
        project.get_entries()[position]
        for position in spot_check.get_latest_result(project).pending_indices
    ]
    for index, entry in enumerate(sample):
        incorrect_label = "0" if entry.grade.label != "0" else "2"
        project.assign_label([entry.index], incorrect_label if index < 2 else entry.grade.label)
    assert "2 of 10" in spot_check.get_latest_result(project).summary
    assert "between 6% and 51%" in spot_check.get_latest_result(project).summary


def test_edited_rubric_applies_to_feedback_and_audit_without_retraining(project, rubric):
    project.annotations.save_correction(0, rubric.criteria[0].id, met=True)
    edited_criteria = [
        criterion.model_copy(update={"hint": "Think again?"}) for criterion in rubric.criteria[1:]
    ]
    project.set_rubric(rubric.with_changes(criteria=edited_criteria))
    drafts = messages.get_drafts(project, range(60)).values()
    assert any("Think again?" in draft.message for draft in drafts)
    report = auditing.audit_rubric(project)
    assert list(report.criteria["id"]) == [criterion.id for criterion in edited_criteria]
    assert rubric.criteria[0].id in list(report.changes["id"])


def test_set_rubric_rejects_scale_without_existing_labels(project):
    with pytest.raises(RubricateError, match="Unknown label"):
        project.set_rubric(Rubric(levels=["low", "high"]))


def test_failed_training_leaves_project_unchanged(tmp_path, answers):
    project = Workspace(tmp_path).create_project(
        "Quiz", answers[:40], Rubric(), model_path="missing"
    )
    task = project.start_task("training", project.train_grader)
    task.wait_until_finished()
    assert "not a Rubricate model" in task.error
    assert (project.model_path, project.revision) == ("missing", 0)


def test_workspace_rejects_newer_format_and_invalid_database(tmp_path):
    Workspace(tmp_path)
    connection = sqlite3.connect(tmp_path / "workspace.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(RubricateError, match="Upgrade Rubricate"):
        Workspace(tmp_path)
    (tmp_path / "workspace.sqlite").write_text("notes of my own")
    with pytest.raises(RubricateError, match="Cannot use"):
        Workspace(tmp_path)


def test_answer_serialization_covers_every_field(answers):
    assert list(serialization.ANSWER_KEYS) == [field.name for field in fields(Answer)]
    answer = replace(answers[0], codes={"rate": True}, traits={"style": ["2"]})
    answer = replace(answer, max_points=3.0, unread="a.png", is_numbered=True, identifiers=("Al",))
    stored = serialization.deserialize_answer(serialization.serialize_answer(answer))
    assert vars(stored) == vars(answer)


def test_rubric_round_trips_through_form_rows(rubric):
    assert parse_draft(create_draft(rubric), rubric).model_dump() == rubric.model_dump()
