"""`scripts/install.py`, run on a copy of its inputs with a fake `uv`, and the pins."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PINS = (ROOT / "constraints.txt").read_text().splitlines()
INPUT_FILES = (".python-version", "pyproject.toml", "constraints.txt")

# Logs its arguments, and fails if they match FAKE_UV_FAILURE. Its `venv` has a stub interpreter.
FAKE_UV_SOURCE = r"""
import json, os, re, shutil, sys
from pathlib import Path

arguments = sys.argv[1:]
with open(os.environ["FAKE_UV_LOG"], "a") as log:
    print(json.dumps(arguments), file=log)
if re.search(os.environ["FAKE_UV_FAILURE"], " ".join(arguments)):
    sys.exit("fake uv failed")
if arguments[0] == "venv":
    environment = Path(arguments[-1])
    if "--clear" in arguments:
        shutil.rmtree(environment, ignore_errors=True)
    python = environment / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\necho {arguments[arguments.index('--python') + 1]}\n")
    python.chmod(0o755)
elif arguments[:2] == ["pip", "compile"]:
    print("cuda-toolkit==13.0\nnumpy==9.0\nnvidia-cublas==13.0\ntorch==9.0\ntriton==9.0")
"""
NEVER_MATCHES = "(?!)"


class Checkout:
    """A copy of the installer and its inputs. `uv_calls` has the last run's uv arguments."""

    def __init__(self, directory):
        self.root = directory / "checkout with spaces"
        (self.root / "scripts").mkdir(parents=True)
        for name in (*INPUT_FILES, "scripts/install.py"):
            shutil.copy(ROOT / name, self.root / name)
        self.uv_calls = []
        self._bin_directory, self._log_path = directory / "bin", directory / "uv.jsonl"
        self._bin_directory.mkdir()
        (self._bin_directory / "uv.py").write_text(FAKE_UV_SOURCE)
        uv = self._bin_directory / "uv"
        uv.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$0.py" "$@"\n')
        uv.chmod(0o755)

    @property
    def python_path(self):
        return self.root / ".venv" / "bin" / "python"

    @property
    def stamp_path(self):
        return self.root / ".venv" / "installed"

    @property
    def install_calls(self):
        """The calls that install packages, without dry runs."""
        return [c for c in self.uv_calls if c[:2] == ["pip", "install"] and "--dry-run" not in c]

    def run_installer(self, *arguments, failure_pattern=NEVER_MATCHES, expected_code=0):
        self._log_path.write_text("")
        # PATH holds only the fake, so no real uv can run.
        variables = {
            "PATH": str(self._bin_directory),
            "FAKE_UV_LOG": str(self._log_path),
            "FAKE_UV_FAILURE": failure_pattern,
        }
        result = subprocess.run(
            [sys.executable, "-I", "-S", self.root / "scripts" / "install.py", *arguments],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert result.returncode == expected_code, result.stderr
        self.uv_calls = [json.loads(line) for line in self._log_path.read_text().splitlines()]
        return result


@pytest.fixture
def checkout(tmp_path):
    if os.name == "nt":
        pytest.skip("The fake uv and interpreter are shell scripts.")
    return Checkout(tmp_path)


def get_option_value(arguments, option):
    return dict(pairwise(arguments)).get(option)


def assert_rebuilt(checkout):
    venv_call = checkout.uv_calls[0]
    assert venv_call[0] == "venv"
    assert get_option_value(venv_call, "--python") == PYTHON_VERSION
    assert get_option_value(checkout.install_calls[-1], "--editable") == f"{checkout.root}[dev]"
    assert checkout.stamp_path.exists()


def test_first_install_creates_environment_with_pinned_python(checkout):
    checkout.run_installer()
    assert_rebuilt(checkout)


def test_up_to_date_environment_is_left_alone(checkout):
    checkout.run_installer()
    checkout.run_installer()
    assert checkout.uv_calls == []


@pytest.mark.parametrize("has_stamp", [True, False])
def test_environment_from_another_python_is_rebuilt(checkout, has_stamp):
    checkout.run_installer()
    checkout.python_path.write_text("#!/bin/sh\necho 3.11\n")
    stale_directory = checkout.root / ".venv" / "lib" / "python3.11"
    stale_directory.mkdir(parents=True)
    if not has_stamp:
        checkout.stamp_path.unlink()
    checkout.run_installer()
    assert_rebuilt(checkout)
    assert not stale_directory.exists()


def test_environment_without_interpreter_is_rebuilt(checkout):
    checkout.run_installer()
    checkout.python_path.unlink()
    checkout.run_installer()
    assert_rebuilt(checkout)


def test_moved_checkout_is_rebuilt(checkout):
    checkout.run_installer()
    checkout.root = checkout.root.rename(checkout.root.with_name("moved"))
    checkout.run_installer()
    assert_rebuilt(checkout)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("constraints.txt", "numpy==", "numpy==1!"), ("pyproject.toml", "numpy>=", "numpy>")],
)
def test_changed_requirement_reinstalls(checkout, name, old, new):
    checkout.run_installer()
    path = checkout.root / name
    path.write_text(path.read_text().replace(old, new))
    checkout.run_installer()
    assert_rebuilt(checkout)


def test_torch_is_installed_from_pytorch_index_first(checkout):
    result = checkout.run_installer()
    torch_call, project_call = checkout.install_calls
    assert torch_call[-1] == "torch"
    assert get_option_value(torch_call, "--torch-backend") == "auto"
    assert "--torch-backend" not in project_call
    assert "default index" not in result.stdout


@pytest.mark.parametrize(
    "failure_pattern", ["--torch-backend", "auto torch$"], ids=["resolution", "download"]
)
def test_install_succeeds_if_pytorch_index_fails(checkout, failure_pattern):
    result = checkout.run_installer(failure_pattern=failure_pattern)
    assert_rebuilt(checkout)
    assert "--torch-backend" not in checkout.install_calls[-1]
    assert "default index" in result.stdout


def test_every_install_allows_only_pinned_wheels(checkout):
    checkout.run_installer()
    calls = [call for call in checkout.uv_calls if call[:2] == ["pip", "install"]]
    assert calls
    for call in calls:
        assert get_option_value(call, "--only-binary") == ":all:"
        assert get_option_value(call, "--constraint") == str(checkout.root / "constraints.txt")
        assert get_option_value(call, "--python") == str(checkout.python_path)


@pytest.mark.parametrize(
    ("failure_pattern", "expected_hint"),
    [("^venv", f"Install Python {PYTHON_VERSION}"), ("--editable", "network")],
)
def test_failed_install_leaves_no_stamp_and_is_retried(checkout, failure_pattern, expected_hint):
    result = checkout.run_installer(failure_pattern=failure_pattern, expected_code=1)
    assert expected_hint in result.stderr
    assert not checkout.stamp_path.exists()
    checkout.run_installer()
    assert_rebuilt(checkout)


def test_failed_reinstall_removes_previous_stamp(checkout):
    checkout.run_installer()
    (checkout.root / "constraints.txt").write_text("numpy==9.0\n")
    checkout.run_installer(failure_pattern="--editable", expected_code=1)
    assert not checkout.stamp_path.exists()


def test_upgrade_pins_omits_cuda_packages_and_reinstalls(checkout):
    checkout.run_installer("--upgrade-pins")
    assert (checkout.root / "constraints.txt").read_text() == "numpy==9.0\ntorch==9.0\n"
    assert "--universal" in checkout.uv_calls[0]
    assert checkout.install_calls


def test_failed_upgrade_keeps_pins(checkout):
    checkout.run_installer("--upgrade-pins", failure_pattern="^pip compile", expected_code=1)
    assert (checkout.root / "constraints.txt").read_text().splitlines() == PINS


def test_constraints_are_exact_versions_and_name_no_host():
    for line in PINS:
        # A local version such as `+cpu` would exist on only one index.
        assert re.fullmatch(r"[\w.-]+==[\w.]+( ; [\w '=!<>().]+)?", line), line


def test_every_dependency_has_a_compatible_pin():
    project = PYPROJECT["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    versions = dict(line.partition(" ;")[0].split("==") for line in PINS)
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        if requirement.name != project["name"]:
            assert versions[canonicalize_name(requirement.name)] in requirement.specifier


def test_python_version_settings_agree():
    assert re.fullmatch(r"3\.\d+", PYTHON_VERSION)
    assert PYPROJECT["project"]["requires-python"] == f">={PYTHON_VERSION}"
    assert PYPROJECT["tool"]["ruff"]["target-version"] == f"py{PYTHON_VERSION.replace('.', '')}"
    assert PYPROJECT["tool"]["mypy"]["python_version"] == PYTHON_VERSION
