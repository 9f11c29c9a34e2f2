import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path
from threading import Thread

import pytest

from rubricate import Answer, Rubric, RubricateError
from rubricate.app.workspace import Workspace, auditing, exporting, importing
from rubricate.audit import evaluate, read_sheet
from rubricate.platform.io.writers import write_table

QUIZ_ANSWERS = [
    Answer(id, "oak", item, marks, max_points=maximum, other_points=1.0, other_max_points=4.0)
    for id, item, marks, maximum in [
        ("41", "a", {"score": "1"}, 2.0),
        ("41", "b", {"score": "2.5"}, 3.0),
        ("52", "a", {"score": "2"}, 2.0),
        ("52", "b", {}, 3.0),
    ]
]


def test_select_items_moves_excluded_marks_to_other_points():
    selected = importing.select_items(QUIZ_ANSWERS, ["a"])
    assert [(answer.id, answer.other_points, answer.other_max_points) for answer in selected] == [
        ("41", 3.5, 7.0),
        ("52", 1.0, 7.0),
    ]


def test_select_items_rejects_excluded_points_that_are_unknown():
    with pytest.raises(RubricateError, match="cannot be ignored"):
        importing.select_items(QUIZ_ANSWERS, ["a"], has_marks=False)
    with pytest.raises(RubricateError, match="not one number"):
        importing.select_items(
            [replace(answer, marks={"score": "good"}) for answer in QUIZ_ANSWERS], ["a"]
        )


def test_select_items_keeps_unknown_other_points_unknown():
    answers = [replace(answer, other_points=None) for answer in QUIZ_ANSWERS]
    assert importing.select_items(answers, ["a"])[0].other_points is None


def test_select_items_adds_no_points_to_plain_table():
    answers = [Answer("41", "oak", item, {"score": "2"}) for item in "ab"]
    assert importing.select_items(answers, ["a"]) == answers[:1]


def test_capture_log_messages_excludes_other_threads():
    logger = logging.getLogger("rubricate")
    with importing.capture_log_messages() as messages:
        logger.info("this session")
        (thread := Thread(target=logger.info, args=["another session"])).start()
        thread.join()
    logger.info("after the block")
    assert messages == ["this session"]


def test_workspace_without_source_tables_accepts_new_project(tmp_path):
    stored_directory = Path(__file__).parents[2] / "stored/model-1-workspace-1-float/workspace"
    shutil.copytree(stored_directory, tmp_path, dirs_exist_ok=True)
    (tmp_path / "a.csv").write_text("id,text,class\n41,oak,7B\n")
    table = read_sheet(tmp_path / "a.csv")
    workspace = Workspace(tmp_path)
    new = workspace.create_project("New", table.answers, Rubric(), source_table=table.source_table)
    assert auditing.build_answer_table(new).get_column("class") == ["7B"]
    assert workspace.get_project(1).answers
    assert workspace.get_project(1).read_source_table() is None


def test_app_report_masks_same_names_as_command_line(answers, rubric, model_directory, tmp_path):
    rows = [
        {"id": 100 + index, "Surname": "Quimby", "text": f"quimby: {answer.text}"}
        | {"rater1": "0", "rater2": "3"}
        for index, answer in enumerate(answers[:30])
    ]
    write_table(rows, tmp_path / "a.csv")
    table = read_sheet(tmp_path / "a.csv")
    # Without identifiers, only the stored table has the name.
    project_answers = [replace(answer, identifiers=()) for answer in table.answers]
    Workspace(tmp_path).create_project(
        "Quiz",
        project_answers,
        rubric,
        model_path=str(model_directory),
        source_table=table.source_table,
    )
    project = Workspace(tmp_path).get_project(1)
    actual = auditing.evaluate_grader(project).to_dict()
    assert actual["second_look"][0]["text"].startswith("[name]: ")
    assert actual["second_look"] == evaluate(project.grader, table).to_dict()["second_look"]
    assert "quimby" not in json.dumps(auditing.audit_rubric(project).to_dict()).lower()


def test_export_rows_have_gradebook_cells_only_where_set(rubric, model_directory, tmp_path):
    answers = [
        Answer("1", "oak", max_points=3.0, other_points=0.0, is_numbered=True),
        Answer("52", "birch"),
    ]
    project = Workspace(tmp_path).create_project(
        "Quiz", answers, rubric, model_path=str(model_directory)
    )
    project.grade_answers()
    first, second = exporting.build_export_rows(project)
    assert {name: first[name] for name in first.keys() - second.keys()} == {
        "source_max_points": 3.0,
        "other_points": 0.0,
        "id_is_row_number": True,
    }
