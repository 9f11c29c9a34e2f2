"""HTML and JSON output, corrections files, and the `evaluate` and `audit` commands."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from rubricate import Rubric, RubricateError, read_answers
from rubricate.audit import audit, evaluate, evaluate_scores, read_corrections
from rubricate.audit.answer_table import read_sheet
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

SCORES = Path(__file__).parent / "rsmtool" / "scores.csv"
MARKUP = "a<b <!-- <script>alert(1)</script> $x$"


@pytest.fixture(scope="module")
def table_with_names(make_answers):
    return pd.DataFrame(
        {
            "id": f"id-{answer.id}",
            "name": "Zelda Quimby",
            "text": f"{MARKUP} I am Zelda, zq@example.org. {answer.text}",
            "rater1": answer.marks["ann"],
            "rater2": answer.marks["bo"],
        }
        for answer in make_answers(80, repeat=1)
    )


@pytest.mark.parametrize("build_report", [evaluate, audit])
def test_report_is_self_contained_escaped_and_redacted(build_report, make_grader, table_with_names):
    report = build_report(make_grader({"trials": 1}), table_with_names)
    page = BeautifulSoup(report.to_html(), "html.parser")
    assert page.find("p").text == report.verdict
    assert f"{MARKUP} I am [name], [address]." in page.text
    assert page.find("svg")
    assert not page.select("script, link, [src]")
    assert all(page.find(id=link["href"].removeprefix("#")) for link in page.select("a"))
    all_output = str(page) + json.dumps(report.to_dict(), allow_nan=False)
    assert not any(identifier in all_output for identifier in ("Zelda", "id-s", "example.org"))


@pytest.mark.parametrize("build_report", [evaluate, audit])
def test_quotes_false_omits_answer_text(build_report, make_grader, table_with_names):
    report = build_report(make_grader({"trials": 1}), table_with_names, quotes=False)
    assert "alert" not in report.to_html() + json.dumps(report.to_dict())


def test_commands_write_html_and_json(run_cli, model_directory, rubric, tmp_path):
    answers_path = tmp_path / "answers.csv"
    table = pd.read_csv(EXAMPLE_DIRECTORY / "answers.csv", dtype=str)[:60]
    table.assign(form=["x", "y"] * 30).to_csv(answers_path, index=False)
    (tmp_path / "corrections.csv").write_text("row,criterion,met\n5,conclusion,yes\n")
    reports = {}
    for command, options in (
        ("evaluate", ["--by", "form", "--versus", model_directory]),
        ("audit", ["--edits", 2, "--corrections", tmp_path / "corrections.csv"]),
    ):
        html_path, json_path = tmp_path / f"{command}.html", tmp_path / f"{command}.json"
        result = run_cli(
            command, model_directory, answers_path, "--out", html_path, "--out", json_path, *options
        )
        assert result.code == 0, result.err
        reports[command] = json.loads(json_path.read_text())
        assert reports[command]["verdict"] in " ".join(result.out.split())
        assert (
            reports[command]["verdict"] in BeautifulSoup(html_path.read_text(), "html.parser").text
        )
    assert {row["group"] for row in reports["evaluate"]["fairness"]} == {"x", "y"}
    assert [row["id"] for row in reports["audit"]["criteria"]] == [c.id for c in rubric.criteria]
    assert 3 in reports["audit"]["criteria"][-1]["positions"]


def test_real_grader_is_refit_for_split(grader, answers):
    report = evaluate(grader, answers[:60], split=True)
    assert report.predictions.dropna(subset="label")["fold"].tolist() == ["test"] * 6


def test_evaluate_predicted_does_not_import_torch(tmp_path):
    script = (
        "import atexit, sys; from rubricate.app.cli.main import main; "
        "atexit.register(lambda: print('torch' in sys.modules)); main()"
    )
    arguments = ["evaluate", SCORES, "--predicted", "system", "--out", tmp_path / "report.html"]
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout.split()[-1]) == (0, "False")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("score,machine\n1,1\n2,two\n", [], "row 3, column 'machine': Unknown label 'two'"),
        ("score,machine\n1,1\n2,2\n", ["--by", "scool"], "no column 'scool'"),
        ("score,machine\n1,\n2,\n", [], "No answer has both a mark and a score"),
        ("teacher,machine\n1,1\n", [], "--score"),
        ("score,machine\n1,1\n", ["--folds", 3], "cannot be retrained"),
        ("score,machine\n1,1\n", ["--out", "report.pdf"], ".html, .json"),
    ],
)
def test_invalid_input_prints_error_and_writes_no_report(
    run_cli, tmp_path, content, options, message
):
    scores_path, output_path = tmp_path / "scores.csv", tmp_path / "report.html"
    scores_path.write_text(content)
    result = run_cli(
        "evaluate", scores_path, "--predicted", "machine", "--out", output_path, *options
    )
    assert (result.code, output_path.exists()) == (1, False)
    assert message in result.err


def test_evaluate_model_requires_text_column(run_cli, model_directory):
    result = run_cli("evaluate", model_directory, SCORES, "--versus", "system")
    assert result.code == 1
    assert "--text" in result.err


def test_versus_grader_with_different_scale_raises(make_grader, make_answers):
    other_grader = make_grader({}, Rubric(levels=["0", "1"]))
    with pytest.raises(RubricateError, match="different scales"):
        evaluate(make_grader({}), make_answers(20), versus=other_grader)


def test_read_corrections_maps_row_numbers_to_answer_indices(tmp_path):
    answers, path = read_answers(EXAMPLE_DIRECTORY / "answers.csv"), tmp_path / "corrections.csv"
    path.write_text("Row;Criterion;Met\nrow 2;a;Yes\n7.0;b;FALSE\n")
    assert read_corrections(path, answers) == {(0, "a"): True, (5, "b"): False}
    for rows, message in (
        ("1,a,yes", "row 2: no answer is in row '1'"),
        ("2,a,perhaps", "yes or no"),
        ("2,a,yes\n2,a,no", "row 3 contradicts"),
    ):
        path.write_text(f"row,criterion,met\n{rows}\n")
        with pytest.raises(RubricateError, match=message):
            read_corrections(path, answers)


def test_canvas_export_supports_group_columns_and_corrections(tmp_path):
    export_path, corrections_path = tmp_path / "quiz.csv", tmp_path / "corrections.csv"
    rows = [
        f"P{index},{index},{'AB'[index % 2]},wood {index},{index % 3},glass {index},{index % 2}"
        for index in range(40)
    ]
    export_path.write_text("\n".join(["name,id,section,11: Why?,2.0,12: How?,2.0", *rows]))
    report = evaluate_scores([0, 1] * 40, read_sheet(export_path, zeros="marks"), by="section")
    assert set(report.fairness["group"]) == {"A", "B"}
    corrections_path.write_text("row,item,criterion,met\n3,12,a,yes\n")
    assert read_corrections(corrections_path, read_answers(export_path, score=())) == {
        (41, "a"): True
    }


def test_read_corrections_rejects_row_number_shared_by_several_files(tmp_path):
    (directory := tmp_path / "parts").mkdir()
    for name in "ab":
        (directory / f"{name}.csv").write_text(f"id,item,text\n{name},q1,oak\n")
    (tmp_path / "corrections.csv").write_text("row,item,criterion,met\n2,q1,rate,yes\n")
    with pytest.raises(RubricateError, match="Join the files"):
        read_corrections(tmp_path / "corrections.csv", read_answers(directory))
