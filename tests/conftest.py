"""A tiny encoder built offline, and a grader trained on it once."""

import os
import sys
from typing import NamedTuple

import pytest

from rubricate import Rubric, read_answers
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

# Each pytest-xdist worker has one core. torch reads this when it is first imported.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def isolate_user_directories(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        for variable in ("RUBRICATE_CACHE_DIR", "RUBRICATE_CONFIG_DIR"):
            monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("user")))
        yield


@pytest.fixture(scope="session")
def answers():
    return read_answers(EXAMPLE_DIRECTORY / "answers.csv")


@pytest.fixture(scope="session")
def rubric():
    return Rubric.load(EXAMPLE_DIRECTORY / "rubric.yaml")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, answers):
    """A random two-layer RoBERTa whose window is 64 tokens."""
    from support.tiny_models import save_tiny_roberta

    texts = [answer.text for answer in answers]
    return save_tiny_roberta(tmp_path_factory.mktemp("tiny-encoder"), texts)


@pytest.fixture(scope="session")
def grader(answers, rubric, tiny_encoder):
    from rubricate import Grader

    return Grader.train(answers, rubric, encoder=tiny_encoder, device="cpu")


@pytest.fixture(scope="session")
def model_directory(grader, tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("saved") / "model"
    grader.save(model_directory)
    return model_directory


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run the `rubricate` command in this process."""
    from rubricate.app.cli.main import main

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["rubricate", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command
