"""Ticks, rubric edits, messages and refits, without a browser."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.exam import EXAM_ANSWERS, EXAM_RUBRIC, create_exam_project

from rubricate import Answer, Rubric, RubricateError, write_gradebook
from rubricate.app.workspace import (
    Workspace,
    exporting,
    marking,
    messages,
    refitting,
    rubric_editing,
)
from rubricate.app.workspace.marking import MarkingState
from rubricate.app.workspace.marking_card import build_card
from rubricate.app.workspace.state import StoredFile
from rubricate.platform.io.writers import write_table


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def untrained_project(workspace):
    return workspace.create_project("Exam", EXAM_ANSWERS, EXAM_RUBRIC)


@pytest.fixture(scope="module")
def graded_directory(tmp_path_factory, exam_model_directory):
    workspace = Workspace(tmp_path_factory.mktemp("graded"))
    return create_exam_project(workspace, exam_model_directory).database.path


@pytest.fixture
def project(graded_directory, tmp_path):
    (tmp_path / graded_directory.name).write_bytes(graded_directory.read_bytes())
    return Workspace(tmp_path).get_project(1)


def edit_draft(project, item, modify):
    draft, _ = rubric_editing.get_draft(project, item)
    modify(draft)
    return rubric_editing.save_draft(project, item, draft)


def test_rubric_edit_recomputes_ticks_keeps_adjustments_and_leaves_typed_marks(untrained_project):
    project = untrained_project
    project.assign_label([0], "3.5", {"water": 1, "light": 0.5})
    project.assign_label([2], "2.25", {"water": 1})
    project.assign_label([4], "2")
    notice = edit_draft(project, "q1", lambda draft: draft["criteria"][0].update(points=1))
    assert project.get_human_labels() == {0: "2.5", 2: "1.25", 4: "2"}
    assert notice == "Recomputed 2 marks from the ticks. Left 1 mark without ticks unchanged."
    assert project.get_answers_with_labels()[0].codes == {"water": True}


def test_removed_criterion_returns_with_undo_and_its_id_is_not_reused(untrained_project):
    project = untrained_project

    def append_row(draft):
        draft["criteria"].append(rubric_editing.create_row(project, draft, "criteria"))
        draft["criteria"][-1].update(description="Roots", points=1)

    edit_draft(project, "q1", append_row)
    project.assign_label([0], "3", {"water": 1, "criterion_1": 1})
    edit_draft(project, "q1", lambda draft: draft["criteria"].pop())
    edit_draft(project, "q1", append_row)
    assert project.get_human_labels() == {0: "2"}
    rubric_editing.undo_edit(project)
    rubric_editing.undo_edit(project)
    assert project.get_human_labels() == {0: "3"}


def test_ticked_key_points_do_not_change_with_the_reference(untrained_project):
    project = untrained_project
    ticked_point = project.marking_rubrics["q2"].criteria[0]
    project.assign_label([1], "1", {ticked_point.id: 1})
    edit_draft(project, "q2", lambda draft: draft.update(references="Something else."))
    assert project.marking_rubrics["q2"].criteria[0] == ticked_point
    assert project.get_human_labels() == {1: "1"}


def test_import_keeps_the_points_of_marks_whose_criteria_it_lacks(untrained_project):
    untrained_project.assign_label([0], "2", {"water": 1})
    imported = Rubric(criteria=[{"id": "water", "description": "Names a root", "points": 5}])
    rubric_editing.import_rubric(untrained_project, imported, "q1")
    assert untrained_project.get_human_labels() == {0: "2"}
    with pytest.raises(RubricateError, match="are not this project's"):
        rubric_editing.import_rubric(untrained_project, Rubric(items={"q9": imported}), "q1")


def test_maximum_below_a_typed_mark_is_kept_as_typed_and_not_applied(untrained_project):
    project = untrained_project
    project.assign_label([0], "5")
    edit_draft(project, "q1", lambda draft: draft.update(max_points=4))
    draft, error = rubric_editing.get_draft(project, "q1")
    assert (draft["max_points"], project.item_rubrics["q1"].max_points) == (4, 5)
    assert "not a number from 0 to 4" in error
    project.assign_label([0], "1")
    edit_draft(project, "q1", lambda _: None)
    with pytest.raises(RubricateError, match="no longer on the scale"):
        marking.undo_action(project, project.annotations.get_last_action().id)


def test_rubric_is_prefilled_from_the_export_and_imported_fractions_are_kept(workspace):
    answer = Answer("s1", "Rain", "q1", {"score": "6.3"}, "Why?", "Clouds.", max_points=8)
    project = workspace.create_project("Export", [answer], Rubric())
    draft, _ = rubric_editing.get_draft(project, "q1")
    assert (draft["question"], draft["references"], draft["max_points"]) == ("Why?", "Clouds.", 8)
    assert project.get_human_labels() == {0: "6.3"}


def test_card_needs_no_grader_and_lists_only_unmarked_copies(untrained_project):
    untrained_project.assign_label([4], "2")
    card = build_card(MarkingState.from_project(untrained_project), 2)
    assert (card["suggestion"], card["saved"]) == (None, None)
    assert [other["index"] for other in card["similar"]] == [6]


def test_changed_scale_withdraws_the_graders_marks(project):
    edit_draft(project, "q1", lambda draft: draft.update(max_points=10))
    state = MarkingState.from_project(project)
    assert (state.get_final_label(2), state.get_final_label(3) is None) == (None, False)
    with pytest.raises(RubricateError, match="scale of q1 has changed"):
        exporting.build_export_rows(project)


def test_fractional_marks_reach_the_gradebook_through_the_exported_table(project, tmp_path):
    project.assign_label([0], "1.3")
    project.assign_label([1], "2")
    write_table(exporting.build_export_rows(project), tmp_path / "grades.csv")
    gradebook = write_gradebook(tmp_path / "grades.csv", tmp_path / "Quiz.csv", "canvas")
    assert [float(row["Quiz"]) for row in gradebook.rows] == [7, 3.3]


def test_student_pages_withhold_unchecked_flagged_grades(project):
    project.assign_label([0], "4")
    first, _, third, *_ = exporting.build_student_pages(project)
    assert (first.points, first.max_points, third.label, third.points) == (4, 5, "", None)


def test_edited_message_outlives_its_mark_and_an_unedited_draft_does_not(project):
    project.assign_label([2, 4], "2")
    draft = messages.get_drafts(project, [2])[2]
    messages.approve_message(project, 2, draft.message, "2")
    messages.approve_message(project, 4, "My words", "2")
    assert len(messages.get_approved_messages(project)) == 2
    project.assign_label([2, 4], "3")
    assert messages.get_saved_messages(project) == {4: ("My words", False, True, "2")}


def test_editing_and_deleting_a_comment_changes_the_messages_that_have_it(project):
    messages.add_comment(project, messages.get_drafts(project, [2])[2], "Add light.")
    messages.save_edit(project, 2, "Good.", project.get_entries()[2].final_label)
    for _ in range(2):
        messages.append_comment(project, [2], "Add light.")
    messages.replace_comment(project, "q1", "Add light.", "Add the sun.")
    assert messages.get_saved_messages(project)[2].text == "Good.\n\nAdd the sun."
    messages.replace_comment(project, "q1", "Add the sun.", "")
    assert messages.get_saved_messages(project)[2].text == "Good."
    assert not project.item_rubrics["q1"].comments


def test_reused_grader_is_never_refitted_in_the_background(project):
    project.assign_label([0, 2, 4, 6, 8, 10], "2")
    refitting.start_due_tasks(project)
    assert list(project.background_tasks) == [refitting.PLAN_TASK]
    project.background_tasks[refitting.PLAN_TASK].wait_until_finished()
    assert refitting.get_plan(project).revision == 1


def test_delete_erases_one_project_and_keeps_a_shared_model(workspace):
    (workspace.directory / "models/shared").mkdir(parents=True)
    first, second = (
        workspace.create_project(
            text, [replace(EXAM_ANSWERS[0], text=text)], Rubric(), model_path="models/shared"
        )
        for text in ("Kept", "Confidential")
    )
    for project in (first, second):
        project.annotations.add_label([0], "1")
        project.state.set_files("roster", [StoredFile("a.csv", project.name.encode())])
    with pytest.raises(RubricateError, match="Another project"):
        workspace.rename_project(second, "Kept")
    workspace.delete_project(second)
    assert b"Confidential" not in first.database.path.read_bytes()
    assert first.annotations.get_labels() == {0: "1"}
    assert (workspace.directory / "models/shared").exists()
    workspace.delete_project(first)
    assert not (workspace.directory / "models/shared").exists()
    assert workspace.create_project("New", [], Rubric()).id == 3


def test_failed_migration_leaves_format_1_unchanged(workspace):
    path = workspace.directory / "workspace.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        # The migration adds this column, and then fails on those that already exist.
        connection.executescript("ALTER TABLE actions DROP COLUMN ticks; PRAGMA user_version = 1")
    content = path.read_bytes()
    with pytest.raises(RubricateError, match="Cannot use"):
        Workspace(workspace.directory)
    assert path.read_bytes() == content
