import shutil
from dataclasses import replace

import pytest
from typer.main import get_command

from rubricate import Grader
from rubricate.app.cli.main import cli
from rubricate.models.overwrite import check_provisional_overwrite
from rubricate.models.planning import plan_ensembles
from rubricate.models.serialization import save_summary
from rubricate.platform.example_data import EXAMPLE_DIRECTORY
from rubricate.platform.io.overwrite import OverwriteError

NEW_ANSWERS = EXAMPLE_DIRECTORY / "new_answers.csv"
LABELED_ANSWERS = EXAMPLE_DIRECTORY / "answers.csv"


@pytest.fixture
def model_copy(model_directory, tmp_path):
    return shutil.copytree(model_directory, tmp_path / "model")


@pytest.fixture
def forbid_slow_work(monkeypatch):
    for method_name in ("train", "tune", "load"):
        monkeypatch.setattr(Grader, method_name, lambda *_, **__: pytest.fail("checked too late"))


def test_every_command_with_an_output_has_force_option():
    root_commands = get_command(cli).commands
    for name, command in (root_commands | root_commands["peer"].commands).items():
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert ("--force" in flags) == ("--out" in flags and name != "demo"), name


@pytest.mark.parametrize(
    "command",
    [
        "grade MODEL ANSWERS --out output.xlsx",
        "explain MODEL ANSWERS --out output.html",
        "feedback MODEL ANSWERS --out drafts.csv --summary output.html",
        "group MODEL ANSWERS --out output.csv",
        "templates --out output.yaml",
        "gradebook grades.csv --to canvas --out output.csv",
        "evaluate grades.csv --predicted label --score score --out output.json",
        "peer assign --students 10 --out output.csv",
        "peer rank ranks.csv --method borda --out ranking.csv --plot output.png",
    ],
)
def test_command_replaces_unedited_output_and_edited_output_only_with_force(
    run_cli, model_directory, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{100 + n},{n % 3},{n % 3},false\n" for n in range(30))
    (tmp_path / "grades.csv").write_text(f"id,label,score,review\n{rows}")
    (tmp_path / "ranks.csv").write_text("grader,submission,rank\ng,a,1\ng,b,2\nh,a,1\nh,b,2\n")
    paths = {"MODEL": model_directory, "ANSWERS": NEW_ANSWERS}
    arguments = [paths.get(argument, argument) for argument in command.split()]
    output_path = tmp_path / arguments[-1]
    for _ in range(2):
        result = run_cli(*arguments)
        assert result.code == 0, result.err
    output_path.write_bytes(b"corrected")
    result = run_cli(*arguments)
    assert result.code == 1 and "--force" in result.err
    assert output_path.read_bytes() == b"corrected"
    assert run_cli(*arguments, "--force").code == 0
    assert output_path.read_bytes() != b"corrected"


@pytest.mark.parametrize(
    "command",
    [
        "grade MODEL ANSWERS --out notes.csv",
        "overview MODEL ANSWERS --out notes.json",
        "audit MODEL ANSWERS --out notes.json",
        "propose MODEL ANSWERS --out notes.yaml",
        "tune ANSWERS --out notes.yaml",
        "train ANSWERS --out notes.csv/model",
        "threshold MODEL --max-error 0.1 --out notes.csv/model",
    ],
)
def test_output_is_checked_before_slow_work(
    run_cli, model_directory, tmp_path, forbid_slow_work, command
):
    paths = {"MODEL": model_directory, "ANSWERS": LABELED_ANSWERS}
    *arguments, output_name = [paths.get(argument, argument) for argument in command.split()]
    (notes_path := tmp_path / output_name.split("/")[0]).write_text("notes")
    result = run_cli(*arguments, tmp_path / output_name)
    assert result.code == 1 and "notes." in result.err
    assert notes_path.read_text() == "notes"


def test_force_replaces_neither_an_input_nor_a_directory_of_other_files(
    run_cli, model_directory, tmp_path, forbid_slow_work
):
    source = shutil.copy(LABELED_ANSWERS, tmp_path)
    assert run_cli("grade", model_directory, source, "--out", source, "--force").code == 1
    assert run_cli("train", source, "--out", tmp_path, "--force").code == 1
    assert (tmp_path / "answers.csv").read_bytes() == LABELED_ANSWERS.read_bytes()


def test_provisional_model_replaces_trained_model_only_with_force(
    run_cli, grader, model_copy, tiny_encoder
):
    arguments = ["train", NEW_ANSWERS, "--rubric", EXAMPLE_DIRECTORY / "rubric.yaml"]
    arguments += ["--encoder", tiny_encoder, "--out", model_copy]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Grader, "train", lambda *_, **__: pytest.fail("checked too late"))
        result = run_cli(*arguments)
    assert result.code == 1 and "provisional" in result.err and "--force" in result.err
    assert run_cli(*arguments, "--force").code == 0
    provisional_grader = Grader.load(model_copy)
    assert provisional_grader.provisional
    provisional_grader.save(model_copy)
    grader.save(model_copy)
    with pytest.raises(OverwriteError, match="provisional"):
        provisional_grader.save(model_copy)
    assert not Grader.load(model_copy).provisional


def test_provisional_check_protects_each_trained_item(grader, answers, rubric, tmp_path):
    def plan_items(labeled_item, unlabeled_item):
        labeled = [replace(answer, item=labeled_item) for answer in answers]
        unlabeled = [replace(answer, item=unlabeled_item, marks={}) for answer in answers[:5]]
        return plan_ensembles(labeled + unlabeled, rubric, 0)[0]

    scorecard = replace(grader.summary.scorecards[0], items=("q1",))
    save_summary(tmp_path, replace(grader.summary, scorecards=(scorecard,)))
    check_provisional_overwrite(tmp_path, plan_items("q1", "q2"))
    with pytest.raises(OverwriteError, match="trained on marks for q1"):
        check_provisional_overwrite(tmp_path, plan_items("q2", "q1"))


def test_save_replaces_edited_model_only_with_force(grader, model_copy):
    (model_copy / "summary.json").write_text("edited")
    with pytest.raises(OverwriteError, match=r"summary\.json has changed"):
        grader.save(model_copy)
    grader.save(model_copy, force=True)
    assert not Grader.load(model_copy).provisional
