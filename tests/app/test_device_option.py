"""`--device`, on every command that loads or trains a model."""

import json
from unittest.mock import Mock

import pytest
import torch
import typer
from streamlit.testing.v1 import AppTest

from rubricate import RubricateError
from rubricate.app.cli.main import cli
from rubricate.app.session import open_workspace
from rubricate.app.workspace import Workspace
from rubricate.feedback.language_models import LocalModel
from rubricate.models import devices
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

COMMANDS_WITHOUT_MODEL = {"comments", "confirm-llm", "gradebook", "peer", "rubric", "templates"}
COMMANDS = typer.main.get_command(cli).commands
MODEL_COMMAND_NAMES = sorted(set(COMMANDS) - COMMANDS_WITHOUT_MODEL)
# The arguments make each command load or retrain a second model, if it can.
ARGUMENT_TEMPLATES = {
    "app": "{out} --encoder {encoder}",
    "audit": "{model} {answers} --edits 0 --out {out}.json",
    "benchmark-llm": "{answers} --llm tiny --encoder {encoder}",
    "compare-encoders": "{encoder} --answers {answers} --out {out}.csv",
    "compare-methods": "{model} {answers} --sample 1 --method states --reseeded {model}",
    "demo": "--encoder {encoder} --out {out}",
    "evaluate": "{model} {answers} --versus {model} --folds 2 --out {out}.json",
    "explain": "{model} {new_answers} --out {out}.jsonl",
    "feedback": "{model} {new_answers} --out {out}.jsonl",
    "grade": "{model} {new_answers} --out {out}.csv",
    "group": "{model} {answers} --out {out}.csv",
    "overview": "{model} {new_answers} --out {out}.json",
    "pretrain": "{corpus} --method scratch --shape 1,8,16,2 --steps 1 --out {out}",
    "propose": "{model} {corpus} --out {out}.yaml",
    "serve": "{model} --port 0",
    "threshold": "{model} --max-error 0.3 --out {out}",
    "train": "{answers} --encoder {encoder} --out {out}",
    "tune": "{answers} --encoder {encoder} --trials 1 --out {out}.yaml",
}


@pytest.fixture
def streamlit_main(monkeypatch):
    mock = Mock()
    monkeypatch.setattr("streamlit.web.cli.main", mock)
    return mock


@pytest.fixture
def run_command(run_cli, model_directory, tiny_encoder, tmp_path, monkeypatch, streamlit_main):
    """Run a command with its output in `tmp_path / "output"`. Servers return without serving."""
    monkeypatch.setattr("uvicorn.Server.run", Mock())
    monkeypatch.setattr("gc.freeze", Mock())
    lines = (EXAMPLE_DIRECTORY / "answers.csv").read_bytes().split(b"\n")
    (tmp_path / "answers.csv").write_bytes(b"\n".join(lines[:61]))
    (tmp_path / "output").mkdir()
    paths = {
        "model": model_directory,
        "encoder": tiny_encoder,
        "answers": tmp_path / "answers.csv",
        "corpus": EXAMPLE_DIRECTORY / "answers.csv",
        "new_answers": EXAMPLE_DIRECTORY / "new_answers.csv",
        "out": tmp_path / "output" / "result",
    }

    def run_command(name, *flags):
        arguments = (template.format(**paths) for template in ARGUMENT_TEMPLATES[name].split())
        return run_cli(name, *arguments, *flags)

    return run_command


@pytest.fixture
def selected_devices(monkeypatch):
    """The devices that `select_device` returns, on a machine where "auto" resolves to CUDA."""
    selected_devices = []

    def select_cuda():
        selected_devices.append(torch.device("cuda"))
        return selected_devices[-1]

    monkeypatch.setattr(devices, "_select_best_device", select_cuda)
    monkeypatch.setattr(devices, "_find_device_problem", selected_devices.append)
    return selected_devices


@pytest.mark.parametrize("name", MODEL_COMMAND_NAMES)
def test_command_has_device_option_that_defaults_to_auto(name):
    defaults = [option.default for option in COMMANDS[name].params if "--device" in option.opts]
    assert defaults == ["auto"]


@pytest.mark.parametrize(
    "name", [name for name in MODEL_COMMAND_NAMES if name not in ("app", "benchmark-llm")]
)
def test_device_cpu_overrides_available_gpu(run_command, selected_devices, name):
    result = run_command(name, "--device", "cpu")
    assert result.code == 0, result.err
    assert set(selected_devices) == {torch.device("cpu")}


@pytest.mark.parametrize("name", MODEL_COMMAND_NAMES)
def test_device_cuda_without_gpu_prints_one_line_and_writes_nothing(
    run_command, tmp_path, monkeypatch, name
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    result = run_command(name, "--device", "cuda")
    assert (result.code, result.out) == (1, "")
    last_line = result.err.splitlines()[-1]
    assert last_line.startswith("Error: Cannot use the device 'cuda'")
    assert last_line.endswith("Use --device cpu.")
    assert not list((tmp_path / "output").iterdir())


def test_app_sessions_train_and_load_on_requested_device(
    run_command, selected_devices, streamlit_main, answers, rubric
):
    assert run_command("app", "--device", "cpu").code == 0
    script_arguments = json.loads(streamlit_main.call_args.args[0][-1])
    workspace = open_workspace(*map(script_arguments.get, ("directory", "encoder", "device")))
    project = workspace.create_project("Trained", answers[:30], rubric)
    project.train_grader()
    assert set(selected_devices) == {torch.device("cpu")}

    selected_devices.clear()
    loaded_project = workspace.create_project("Loaded", [], rubric, model_path=project.model_path)
    script_arguments["student_project_id"] = loaded_project.id
    script = f"from rubricate.app.streamlit_app import render_app; render_app(**{script_arguments})"
    assert not AppTest.from_string(script, default_timeout=60).run().exception
    assert set(selected_devices) == {torch.device("cpu")}


def test_workspace_does_not_store_device(tmp_path, selected_devices):
    Workspace(tmp_path, device="cuda:7").get_or_create_example()
    assert not any(b"cuda:7" in path.read_bytes() for path in tmp_path.iterdir())


def test_feedback_passes_device_to_reword_model(run_command, monkeypatch):
    local_model_class = Mock(return_value=lambda instructions, text: text)
    monkeypatch.setattr("rubricate.feedback.language_models.LocalModel", local_model_class)
    assert run_command("feedback", "--reword", "chat-model", "--device", "cpu").code == 0
    local_model_class.assert_called_once_with("chat-model", device="cpu")


def test_local_model_rejects_unknown_device_before_loading(tmp_path):
    with pytest.raises(RubricateError, match="Unknown device 'gpu'"):
        LocalModel(str(tmp_path), device="gpu")
