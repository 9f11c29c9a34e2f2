import csv
import importlib.util
import json
import subprocess
import sys

import pytest

from rubricate.app.streamlit_server import build_streamlit_flags
from rubricate.app.workspace import Workspace
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

NEW_ANSWERS_PATH = EXAMPLE_DIRECTORY / "new_answers.csv"


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def copy_first_rows(row_count, path, directory):
    (directory / path.name).write_bytes(b"\n".join(path.read_bytes().split(b"\n")[: row_count + 1]))
    return directory / path.name


def test_train_reports_member_and_inter_rater_metrics(run_cli, tiny_encoder, tmp_path):
    answers_path = copy_first_rows(40, EXAMPLE_DIRECTORY / "answers.csv", tmp_path)
    result = run_cli(
        "train",
        answers_path,
        "--out",
        tmp_path / "m",
        "--encoder",
        tiny_encoder,
        "--preset",
        "fast",
    )
    assert result.code == 0
    assert "marks from 'rater1', 'rater2', 'rater3'" in result.err
    for name in ("encoder", "forest", "xgboost", "vote", "rater against rater", "Macro-F1"):
        assert name in result.out
    assert (
        run_cli("grade", tmp_path / "m", NEW_ANSWERS_PATH, "--out", tmp_path / "g.xlsx").code == 0
    )


def test_grade_explain_and_feedback_return_the_same_label(run_cli, model_directory, tmp_path):
    for command, name in (("grade", "g.csv"), ("explain", "e.jsonl"), ("feedback", "f.jsonl")):
        assert (
            run_cli(command, model_directory, NEW_ANSWERS_PATH, "--out", tmp_path / name).code == 0
        )
    grades, explanations = read_csv_rows(tmp_path / "g.csv"), read_jsonl(tmp_path / "e.jsonl")
    assert list(grades[0])[:8] == [
        *("id", "label", "level", "subgrade", "expected_level", "confidence", "review"),
        "review_reason",
    ]
    assert {grade["review"] for grade in grades} <= {"true", "false"}
    for results in (explanations, read_jsonl(tmp_path / "f.jsonl")):
        actual = [(record["id"], record["label"]) for record in results]
        assert actual == [(grade["id"], grade["label"]) for grade in grades]
    for answer, explanation in zip(read_csv_rows(NEW_ANSWERS_PATH), explanations, strict=True):
        assert explanation["phrases"]
        for phrase in explanation["phrases"]:
            assert answer["text"][phrase["start"] : phrase["end"]] == phrase["text"]


def test_feedback_uses_corrected_labels_from_grades_file(run_cli, model_directory, tmp_path):
    answers_path, grades_path, output_path = (
        tmp_path / "a.csv",
        tmp_path / "g.csv",
        tmp_path / "f.jsonl",
    )
    answers_path.write_text("id,text\nann,The oak is taller.\nbo,The oak is taller.\n")
    run_cli("feedback", model_directory, answers_path, "--out", output_path)
    default_draft = read_jsonl(output_path)[0]
    assert default_draft["label"] != "2"
    arguments = [
        "feedback",
        model_directory,
        answers_path,
        "--out",
        output_path,
        "--grades",
        grades_path,
    ]
    for extra_row, message in (
        ("", "'bo' no label"),
        ("bo,9", "label '9'"),
        ("ann,2", "already has"),
    ):
        grades_path.write_text(f"id,label\nann,2\n{extra_row}")
        assert message in run_cli(*arguments).err
    grades_path.write_text(f"id,label\nbo,2\nann,{default_draft['label'].lower()}\n")
    run_cli(*arguments)
    ann, bo = read_jsonl(output_path)
    assert (ann["message"], ann["review"]) == (default_draft["message"], default_draft["review"])
    assert bo["label"] == "2"
    assert "level 2 of 3" in bo["message"]


def test_explain_options_overview_and_compare_methods_produce_output(
    run_cli, model_directory, tmp_path
):
    answers_path, labeled_path = (
        copy_first_rows(2, NEW_ANSWERS_PATH, tmp_path),
        copy_first_rows(10, EXAMPLE_DIRECTORY / "answers.csv", tmp_path),
    )
    stdout = run_cli(
        "explain", model_directory, answers_path, "--deletion", "--precedents", labeled_path
    ).out
    assert "the grade becomes" in stdout
    assert "Like s" in stdout
    run_cli(
        "explain",
        model_directory,
        answers_path,
        "--against",
        "runner-up",
        "--out",
        tmp_path / "e.html",
    )
    assert "rather than" in (tmp_path / "e.html").read_text(encoding="utf-8")
    run_cli("overview", model_directory, NEW_ANSWERS_PATH, "--out", tmp_path / "o.json")
    assert json.loads((tmp_path / "o.json").read_text())["themes"]
    arguments = ["--method", "states", "--reseeded", model_directory, "--out", tmp_path / "c.csv"]
    run_cli("compare-methods", model_directory, answers_path, *arguments)
    assert float(read_csv_rows(tmp_path / "c.csv")[0]["stability"]) == pytest.approx(1)


def test_explain_neutralizes_escape_sequences_and_markup(run_cli, model_directory, tmp_path):
    (tmp_path / "a.csv").write_text("text\n\x1b[2J[bold]oak\n")
    stdout = run_cli("explain", model_directory, tmp_path / "a.csv").out
    assert "[2J[bold]oak" in stdout
    assert "\x1b" not in stdout


def test_invalid_arguments_exit_with_message_and_preserve_input(run_cli, model_directory, tmp_path):
    answers_path = tmp_path / "a.csv"
    answers_path.write_text("text,score\noak,1\n")
    for arguments, message in [
        (["grade", model_directory, answers_path, "--out", answers_path], "also the input"),
        (
            ["grade", model_directory, answers_path, "--out", tmp_path / "g.doc"],
            "End its name with",
        ),
        (
            ["grade", model_directory, tmp_path / "no.csv", "--out", tmp_path / "g.csv"],
            "Cannot read",
        ),
        (["train", answers_path, "--out", tmp_path], "not part of a model"),
        (["app", tmp_path / "w", "--address", "0.0.0.0"], "Set RUBRICATE_PASSWORD"),
        (["app", tmp_path / "w", "--student"], "no trained grader"),
    ]:
        result = run_cli(*arguments)
        assert result.code == 1
        assert message in result.err
    assert answers_path.read_text() == "text,score\noak,1\n"


def test_streamlit_flags_disable_telemetry_and_restrict_hosts():
    flags = build_streamlit_flags("127.0.0.1", 8501, student=False)
    assert {"--browser.gatherUsageStats=false", "--server.allowedHosts=localhost"} < set(flags)


def test_cli_import_loads_no_heavy_library():
    script = (
        "import sys, rubricate.app.cli.main; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


IMPORT_TRITON_SCRIPT = """
import gc
from rubricate.app.cli.main import cli, main

@cli.command("import-triton")
def import_triton(freeze: bool = False):
    import triton
    if freeze:
        gc.freeze()

main()
"""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Needs Triton.")
@pytest.mark.parametrize("flag", ["--no-freeze", "--freeze"])
def test_command_that_imports_triton_exits_without_leak_report(flag):
    """torch imports Triton when it creates an optimizer, and the servers call `gc.freeze`."""
    command = [sys.executable, "-c", IMPORT_TRITON_SCRIPT, "import-triton", flag]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "nanobind: leaked" not in process.stderr


def test_demo_grades_example_with_pretrained_encoder(run_cli, tmp_path):
    result = run_cli("demo", "--out", tmp_path / "demo")
    assert result.code == 0
    for expected_text in (
        "n1: 3",
        "n3: 1A",
        "n5: 0",
        "Draft feedback",
        "synthetic",
        "rubricate app",
    ):
        assert expected_text in result.out
    assert (tmp_path / "demo" / "example" / "rubric.yaml").exists()
    grader = Workspace(tmp_path / "demo").get_or_create_example().grader
    keyword_lists = [
        "year per birch feet faster 4 divide rate 2 years",
        "tree growth rate height compare",
    ]
    assert all(grade.review or grade.level == "0" for grade in grader.grade(keyword_lists))
    assert "natural order" in grader.grade(keyword_lists)[0].review_reason
