"""Create or update `.venv` with the interpreter in `.python-version` and the pinned packages.

Any Python 3 can run this script: it uses only the standard library, and uv finds or downloads the
interpreter. Only wheels are installed, so no dependency is compiled.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[1]
INPUT_FILES = (".python-version", "pyproject.toml", "constraints.txt")
UV_REQUIREMENT = "uv==0.14.1"
# torch selects these itself, and their versions differ between its builds.
UNPINNED_PREFIXES = ("nvidia-", "cuda-", "triton")


def get_executable(environment: Path, name: str) -> Path:
    return (
        environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name
    )


def run_quietly(*command: object) -> "subprocess.CompletedProcess[str]":
    """Run a command and capture its output. A missing executable gives return code 127."""
    arguments = [str(argument) for argument in command]
    try:
        return subprocess.run(arguments, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return subprocess.CompletedProcess(arguments, 127, "", str(error))


def run_command(*command: object) -> int:
    return subprocess.run([str(argument) for argument in command]).returncode


def run_or_exit(*command: object, hint: str) -> None:
    if run_command(*command):
        sys.exit(f"Installation failed. {hint}")


def find_or_install_uv(root: Path) -> Path:
    if on_path := shutil.which("uv"):
        return Path(on_path)
    environment = root / ".uv"
    uv = get_executable(environment, "uv")
    if run_quietly(uv, "--version").returncode:
        hint = "Install uv (https://docs.astral.sh/uv/), then run this command again."
        run_or_exit(sys.executable, "-m", "venv", "--clear", environment, hint=hint)
        pip_install = (get_executable(environment, "python"), "-m", "pip", "install", "--quiet")
        run_or_exit(*pip_install, "--only-binary", ":all:", UV_REQUIREMENT, hint=hint)
    return uv


def get_python_version(python: Path) -> str:
    """Return "major.minor", or an empty string if `python` does not run."""
    code = "import sys; print(*sys.version_info[:2], sep='.')"
    return run_quietly(python, "-c", code).stdout.strip()


def compute_input_digest(root: Path) -> str:
    # An environment holds absolute paths, so a moved checkout needs a new one.
    contents = [os.fsencode(root), *((root / name).read_bytes() for name in INPUT_FILES)]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


def install(root: Path) -> None:
    """Rebuild `root/.venv`, unless it was completed from the current inputs and still runs."""
    environment, version = root / ".venv", (root / ".python-version").read_text().strip()
    python, stamp = get_executable(environment, "python"), environment / "installed"
    digest = compute_input_digest(root)
    if stamp.exists() and stamp.read_text() == digest and get_python_version(python) == version:
        return

    uv = find_or_install_uv(root)
    hint = f"Install Python {version}, or allow uv to download it."
    run_or_exit(uv, "venv", "--quiet", "--clear", "--python", version, environment, hint=hint)
    pip_install = (uv, "pip", "install", "--python", python, "--only-binary", ":all:")
    pinned_install = (*pip_install, "--constraint", root / "constraints.txt")
    # `auto` selects the CPU build on a machine without a GPU, from PyTorch's own index.
    torch_install = (*pinned_install, "--torch-backend", "auto", "torch")
    if run_quietly(*torch_install, "--dry-run").returncode or run_command(*torch_install):
        print("PyTorch's index did not supply torch, so the default index is used.", flush=True)
    hint = "Check the network connection. The cause is printed above."
    run_or_exit(*pinned_install, "--editable", f"{root}[dev]", hint=hint)
    stamp.write_text(digest)


def upgrade_pins(root: Path) -> None:
    """Rewrite `constraints.txt` with the latest compatible versions, for every platform."""
    version = (root / ".python-version").read_text().strip()
    compiled = run_quietly(
        *(find_or_install_uv(root), "pip", "compile", root / "pyproject.toml", "--extra", "dev"),
        *("--universal", "--python-version", version, "--no-header", "--no-annotate"),
    )
    if compiled.returncode:
        sys.exit(compiled.stderr)
    pins = [line for line in compiled.stdout.splitlines() if not line.startswith(UNPINNED_PREFIXES)]
    (root / "constraints.txt").write_text("\n".join(pins) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upgrade-pins", action="store_true", help=upgrade_pins.__doc__)
    if parser.parse_args().upgrade_pins:
        upgrade_pins(PROJECT_ROOT)
    install(PROJECT_ROOT)
