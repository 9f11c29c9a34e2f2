"""The manual's examples run, and its links and names resolve.

Each page's code blocks run in order, in a copy of `example_directory`. A block whose fence names a
file, as in ```csv fixes.csv, is saved under that name.
"""

import argparse
import json
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import typer
from accelerate.commands.launch import launch_command_parser
from fastapi.testclient import TestClient
from markdown_it import MarkdownIt
from torch.distributed.run import get_args_parser

from rubricate import Grader, Rubric, peer, read_answers
from rubricate.app.api.routes import make_api
from rubricate.app.cli.main import cli
from rubricate.explain.attributors.registry import ATTRIBUTORS
from rubricate.models import config
from rubricate.models.criteria.embedders import SENTENCE_ENCODER
from rubricate.models.members.registry import MEMBERS
from rubricate.models.pretrained_config import DEFAULT_ENCODER
from rubricate.platform.example_data import EXAM_DIRECTORY, EXAMPLE_DIRECTORY

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL_PAGES]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
MAKEFILE = (ROOT / "Makefile").read_text()

# These block, are slow or need other machines, so a command that contains one is only parsed.
PARSE_ONLY_ARGUMENTS = {"app", "serve", "demo", "pretrain", "--cluster", "--llm-url"}
EXTRA_ARGUMENTS = {
    "tune": ["--trials", "1"],
    "simulate": ["--trials", "1"],
    "audit": ["--edits", "1"],
    "gradebook": ["--include-flagged"],  # In real use, a teacher clears the flags first.
}
READERS_BY_LANGUAGE = {"yaml": Rubric.load, "csv": read_answers, "pgf": peer.read_reviews}
OPTION_PATTERN = r"--[a-z][a-z-]*"
VENV_PREFIX = ".venv/Scripts/"

parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def iter_tokens(page):
    """Yield the page's Markdown block tokens, each followed by its inline tokens."""
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield block
        yield from block.children or ()


def list_code_spans(page):
    return [token.content for token in iter_tokens(page) if token.type == "code_inline"]


def split_commands(block):
    """Return the arguments of each command in a shell block, with forward slashes in paths."""
    is_windows = block.info == "powershell"
    script = block.content.replace("\\", "/") if is_windows else block.content.replace("\\\n", "")
    commands = (shlex.split(line, comments=True) for line in script.splitlines())
    return [arguments for arguments in commands if arguments]


@pytest.fixture(scope="module")
def small_training_config():
    """The examples train many graders, whose accuracy does not matter."""
    small_config = config.TrainingConfig(
        folds=2, epochs=4, min_steps=5, forest_trees=5, boosting_rounds=40
    )
    with patch.object(config, "VERY_FEW_LABELS_CONFIG", small_config):
        yield


@pytest.fixture
def isolated_registries():
    """Undo the registrations that an example makes."""
    with patch.dict(MEMBERS), patch.dict(ATTRIBUTORS), patch.dict(config.PRESETS):
        yield


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory, tiny_encoder, small_training_config):
    """The files that the examples name, derived from the bundled example."""
    directory = tmp_path_factory.mktemp("examples")
    # A directory takes precedence over a download, so the default names load the tiny encoder.
    for name in (DEFAULT_ENCODER, SENTENCE_ENCODER, "adapted", "small"):
        shutil.copytree(tiny_encoder, directory / name)
    for name in ("rubric.yaml", "revised.yaml"):
        shutil.copy(EXAMPLE_DIRECTORY / "rubric.yaml", directory / name)
    shutil.copy(EXAM_DIRECTORY / "rubric.yaml", directory / "exam.yaml")

    scored = pd.read_csv(EXAMPLE_DIRECTORY / "answers.csv", dtype=str)[:44]
    scored = scored.assign(student_id=scored["id"], school=["north", "south"] * 22)
    labeled_texts = scored[["text"]].assign(label=scored["school"])
    bundles = pd.DataFrame(peer.assign(list(scored["id"][:12]), 3).to_rows())
    tables = {
        "scored.csv": scored,
        "scores.csv": scored.assign(machine=scored["rater1"].fillna("0")),
        "exam.csv": pd.read_csv(EXAM_DIRECTORY / "answers.csv", dtype=str)[::5],
        "essays.csv": scored[:20],
        "new.csv": pd.read_csv(EXAMPLE_DIRECTORY / "new_answers.csv")[:3],
        "class.csv": scored[["id", "text"]][:12],
        "parts/part-0.csv": scored[:5],
        "roster.csv": scored[["id"]][:12],
        "reviews.csv": bundles.assign(rank=bundles.groupby("grader")["submission"].rank()),
        "staff.csv": scored[["id"]][:2].assign(label=["2", "0"]),
        "passages.csv": labeled_texts,
        "messages.csv": labeled_texts,
    }
    (directory / "parts").mkdir()
    for name, table in tables.items():
        table.to_csv(directory / name, index=False)

    rubric = Rubric.load(directory / "rubric.yaml")
    grader = Grader.train(read_answers(directory / "scored.csv"), rubric, encoder=tiny_encoder)
    for name in ("model", "other-model"):
        grader.save(directory / name)
    return directory


def parse_click_arguments(command, arguments):
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context(command.name, arguments)


def parse_script_arguments(script_path, arguments):
    """Run a script only until argparse has accepted `arguments`."""
    source = script_path.read_text(encoding="utf-8")
    assert "parse_args(" in source, f"{script_path} never calls parse_args, so it would run fully."

    class ArgumentsAccepted(Exception):
        pass

    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_stop(*args):
        parse_args(*args)
        raise ArgumentsAccepted

    with (
        patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        patch.object(sys, "argv", [str(script_path), *arguments]),
        patch.object(sys, "path", [str(script_path.parent), *sys.path]),
        pytest.raises(ArgumentsAccepted),
    ):
        runpy.run_path(str(script_path), run_name="__main__")


def list_make_test_commands():
    recipe = MAKEFILE.partition("\ntest: install\n")[2].partition("\n\n")[0]
    return [shlex.split(line.replace("$(BIN)/", VENV_PREFIX)) for line in recipe.splitlines()]


def check_uv_install(arguments):
    """Require the pinned Python, wheels for all dependencies, and no lookup by bare name."""
    *options, target = arguments
    expected_options = ["--python", PYTHON_VERSION, "--no-build"]
    if target.startswith("rubricate @ git+"):
        expected_options += ["--no-binary-package", "rubricate"]
    else:
        assert target == f"rubricate-{PROJECT['version']}-py3-none-any.whl"
    assert options == expected_options


def check_command(arguments, run_cli):
    """Run a command where that is fast and local, and otherwise validate its arguments."""
    match arguments:
        case ["rubricate", *rest] if PARSE_ONLY_ARGUMENTS & set(rest):
            parse_click_arguments(typer.main.get_command(cli), rest)
        case ["rubricate", *rest]:
            extras = (extra for name in rest[:2] for extra in EXTRA_ARGUMENTS.get(name, ()))
            exit_code, _, stderr = run_cli(*rest, *extras)
            assert exit_code == 0, stderr
            assert "--out" not in rest or Path(rest[rest.index("--out") + 1]).exists()
        case [".venv/Scripts/rubricate", *rest]:
            check_command(["rubricate", *rest], run_cli)
        case [executable, *_] if executable.startswith(VENV_PREFIX):
            assert arguments in list_make_test_commands()
        case ["curl", url, "--json", body]:
            with TestClient(make_api(Grader.load("model"))) as client:
                assert client.post(url, json=json.loads(body)).json()["results"]
        case ["python" | "python3" | "py", script, *rest]:
            parse_script_arguments(ROOT / script, rest)
        case ["accelerate", "launch", *rest]:
            parsed = launch_command_parser().parse_args(rest)
            check_command([parsed.training_script, *parsed.training_script_args], run_cli)
        case ["torchrun", *rest]:
            parsed = get_args_parser().parse_args(rest)
            check_command([parsed.training_script, *parsed.training_script_args], run_cli)
        case ["dask", command, *rest]:
            parse_click_arguments(import_module(f"distributed.cli.dask_{command}").main, rest)
        case ["uv", "tool", "install", *rest]:
            check_uv_install(rest)
        case ["make", target]:
            assert f"\n{target}:" in MAKEFILE
        case ["export", assignment, *_]:
            sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
            assert any(f'"{assignment.partition("=")[0]}"' in source for source in sources)
        case _:
            pytest.fail(f"Add a case to check_command for: {shlex.join(arguments)}")


@parametrize_pages
@pytest.mark.usefixtures("isolated_registries")
def test_code_blocks_run(page, example_directory, run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "page"))
    namespace = {}
    for block in (token for token in iter_tokens(page) if token.type == "fence"):
        line_number = block.map[0] + 1
        match block.info.split():
            case ["sh" | "powershell"]:
                for arguments in split_commands(block):
                    check_command(arguments, run_cli)
            case ["python"]:
                # The padding makes a traceback show the page's line numbers.
                exec(compile("\n" * line_number + block.content, page, "exec"), namespace)
            case ["yaml" | "csv" | "pgf" as language]:
                path = tmp_path / f"example.{language}"
                path.write_text(block.content, encoding="utf-8")
                assert READERS_BY_LANGUAGE[language](path)
            case [_, file_name]:
                Path(file_name).write_text(block.content, encoding="utf-8")
            case info:
                assert info == ["text"], f"Line {line_number} has the unknown language {info}."


def test_readme_windows_commands_include_every_step_of_make_test():
    [block] = (token for token in iter_tokens(README) if token.info == "powershell")
    expected_commands = list_make_test_commands()
    assert split_commands(block)[-len(expected_commands) :] == expected_commands


def collect_anchors(page):
    token_pairs = pairwise(iter_tokens(page))
    headings = (token.content for previous, token in token_pairs if previous.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@parametrize_pages
def test_relative_links_resolve(page):
    links = {token.attrs.get("href") or token.attrs.get("src") for token in iter_tokens(page)}
    for link in filter(lambda link: link and "://" not in link, links):
        file_name, _, anchor = link.partition("#")
        target = page.parent / file_name if file_name else page
        assert target.exists(), link
        assert not anchor or anchor in collect_anchors(target), link


def test_readme_links_to_every_page():
    links = {token.attrs.get("href") for token in iter_tokens(README)}
    assert {f"docs/{page.name}" for page in MANUAL_PAGES} <= links


def collect_options(command):
    options = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
    return options.union(*map(collect_options, getattr(command, "commands", {}).values()))


@parametrize_pages
def test_options_in_code_spans_exist(page):
    script_paths = [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("scripts/*.py")]
    scripts = " ".join(path.read_text(encoding="utf-8") for path in script_paths)
    cli_options = collect_options(typer.main.get_command(cli))
    known_options = {"--help", *cli_options, *re.findall(OPTION_PATTERN, scripts)}
    assert set(re.findall(OPTION_PATTERN, " ".join(list_code_spans(page)))) <= known_options


@parametrize_pages
def test_source_paths_in_code_spans_exist(page):
    base_directories = (ROOT, ROOT / "src" / "rubricate", ROOT / "benchmarks")
    for path in re.findall(r"[\w/]+\.py\b", " ".join(list_code_spans(page))):
        assert any((directory / path).exists() for directory in base_directories), path


def test_architecture_extension_points_exist():
    page_text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| `(\w+)` \| `([\w/]+)\.py` \|$", page_text, re.MULTILINE)
    assert rows
    for interface_name, registry_name, module_path in rows:
        module = import_module(f"rubricate.{module_path.replace('/', '.')}")
        assert {interface_name, registry_name} <= vars(module).keys()
