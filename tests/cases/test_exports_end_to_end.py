"""From an export to a gradebook, through the CLI and the app, without specifying columns."""

import csv
import io
import json
import os
from dataclasses import replace

import pytest
from streamlit.testing.v1 import AppTest

from rubricate.app.workspace import Workspace


@pytest.fixture
def moodle_export(answers):
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(["Surname", "Email address", "State", "Started on", "Grade/3.00", "Response 1"])
    for i, answer in enumerate(answers[:30]):
        label = f"{next(iter(answer.marks.values()))[0]}.00"
        writer.writerow([f"Pupil{i}", f"p{i}@x.test", "Finished", "-", label, answer.text])
    writer.writerow(["Overall average", "", "", "", "1.50", ""])
    return buffer.getvalue().encode("utf-8-sig")


def test_evaluate_accepts_export_and_essay_directory(
    run_cli, model_directory, moodle_export, answers, tmp_path
):
    (tmp_path / "quiz.csv").write_bytes(moodle_export)
    (essay_directory := tmp_path / "essays").mkdir()
    for i, answer in enumerate(answers[:30]):
        (essay_directory / f"Pupil{i}.txt").write_text(answer.text, "utf-8")
    (essay_directory / "marks.csv").write_text(
        "file,score\n" + "".join(f"Pupil{i},{i % 4}\n" for i in range(30))
    )
    for source in (tmp_path / "quiz.csv", essay_directory):
        result = run_cli("evaluate", model_directory, source, "--out", tmp_path / "r.json")
        assert result.code == 0, result.err
        report = (tmp_path / "r.json").read_text("utf-8")
        assert json.loads(report)["agreement"][0]["count"] == 30
        assert "Pupil" not in report


def run_page(name, directory):
    def render_page(name, directory):
        from rubricate.app.views import export, start
        from rubricate.app.workspace import Workspace

        workspace = Workspace(directory)
        if name == "start":
            start.render_page(workspace)
        else:
            export.render_page(workspace.get_project(1))

    return AppTest.from_function(render_page, args=(name, str(directory)), default_timeout=60).run()


def get_page_text(app):
    assert not app.exception
    return " ".join(element.proto.body for element in app.get("html"))


def test_start_page_accepts_export_or_multiple_essays(moodle_export, tmp_path):
    app = run_page("start", tmp_path)
    app.file_uploader[0].set_value([("quiz.csv", moodle_export, "text/csv")]).run()
    assert "30 answers: 30 marked" in get_page_text(app)
    app = run_page("start", tmp_path / "other-workspace")
    app.file_uploader[0].set_value([(f"{name}.txt", b"oak", "text/plain") for name in "abc"]).run()
    assert "3 answers: 0 marked" in get_page_text(app)


def test_export_page_gradebook_withholds_flagged_students(
    answers, rubric, model_directory, tmp_path
):
    project_answers = [
        replace(answers[0], id="41"),
        replace(answers[1], id="52", text="", marks={}),
    ]
    model_path = os.path.relpath(model_directory, tmp_path)
    Workspace(tmp_path).create_project(
        "Quiz", project_answers, rubric, model_path=model_path
    ).grade_answers()
    app = run_page("export", tmp_path)
    assert "1 student, by the column ID. Left out 1 student" in get_page_text(app.run())
    assert "2 students" in get_page_text(app.checkbox[0].check().run())
