import hashlib
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rubricate import Grader, RubricateError
from rubricate.platform.io.manifest import verify_model_directory, write_model_directory

TEXTS = ["The oak, because it is taller.", "birch: 4 feet per year, oak only 2", ""]

KILLED_SAVE_SCRIPT = """
import os, sys
from pathlib import Path
from unittest.mock import patch
from rubricate.platform.io import filesystem
from rubricate.platform.io.manifest import write_model_directory
patch.object(filesystem, "_try_exchange_paths", return_value=False).start()
rename = Path.rename
Path.rename = lambda *paths: (rename(*paths), os._exit(9))
with write_model_directory(Path(sys.argv[1])) as temporary_directory:
    (temporary_directory / "partial.json").write_text("{")
    if sys.argv[2] == "writing":
        os._exit(9)
"""


@pytest.fixture
def model_copy(model_directory, tmp_path):
    return shutil.copytree(model_directory, tmp_path / "copy")


def rewrite_manifest(directory):
    """Recompute the checksums of the subdirectories' files, as in a crafted model."""
    manifest = json.loads((directory / "manifest.json").read_text())
    paths = (path for path in directory.rglob("*/*") if path.is_file())
    top_level = {name: digest for name, digest in manifest["files"].items() if "/" not in name}
    manifest["files"] = top_level | {
        path.relative_to(directory).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
    }
    (directory / "manifest.json").write_text(json.dumps(manifest))


class MkdirOnUnpickle:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_moved_model_gives_equal_results(grader, model_copy, answers):
    loaded = Grader.load(model_copy, device="cpu")
    assert loaded.grade(TEXTS) == grader.grade(TEXTS)
    assert loaded.explain(TEXTS) == grader.explain(TEXTS)
    assert loaded.summary == grader.summary
    assert loaded.get_oof_grades(answers[:5]) == grader.get_oof_grades(answers[:5])


def test_saved_model_contains_no_pickle_or_answer_text(model_directory, answers):
    paths = [path for path in model_directory.rglob("*") if path.is_file()]
    assert {path.suffix for path in paths} <= {".json", ".safetensors", ".ubj"}
    longest_text = max((answer.text for answer in answers), key=len)
    assert not any(longest_text[:60].encode() in path.read_bytes() for path in paths)


def test_load_rejects_corrupt_newer_and_unrelated_directories(model_copy, tmp_path):
    (model_copy / "panel-1" / "forest.safetensors").write_bytes(b"truncated")
    with pytest.raises(RubricateError, match=r"damaged: panel-1/forest\.safetensors"):
        Grader.load(model_copy)
    manifest = json.loads((model_copy / "manifest.json").read_text())
    (model_copy / "manifest.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(RubricateError, match="Upgrade Rubricate"):
        Grader.load(model_copy)
    with pytest.raises(RubricateError, match="not a Rubricate model"):
        Grader.load(tmp_path)


def test_save_overwrites_model_but_not_user_files(grader, model_copy):
    grader.save(model_copy)
    (model_copy / "grades.csv").write_text("user data")
    with pytest.raises(RubricateError, match=r"grades\.csv"):
        grader.save(model_copy)
    assert (model_copy / "grades.csv").read_text() == "user data"


def test_save_on_full_disk_preserves_previous_model(grader, model_copy):
    resource = pytest.importorskip("resource")
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, original_limits[1]))
    try:
        with pytest.raises(RubricateError, match="Nothing there was changed"):
            grader.save(model_copy)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert Grader.load(model_copy, device="cpu").grade(TEXTS) == grader.grade(TEXTS)
    assert list(model_copy.parent.iterdir()) == [model_copy]


@pytest.mark.parametrize("stage", ["writing", "renaming"])
def test_killed_save_preserves_previous_model(model_copy, stage):
    process = subprocess.run([sys.executable, "-c", KILLED_SAVE_SCRIPT, model_copy, stage])
    assert process.returncode == 9
    if model_copy.exists():
        verify_model_directory(model_copy)
        return
    with pytest.raises(RubricateError, match="Move it back") as error:
        verify_model_directory(model_copy)
    backup_directory = str(error.value).split(" model in ")[1].removesuffix(". Move it back.")
    verify_model_directory(Path(backup_directory))


@pytest.mark.parametrize("file_name", ["pytorch_model.bin", "model.safetensors"])
def test_load_never_unpickles_weights(model_copy, tmp_path, file_name):
    marker_path = tmp_path / "unpickled"
    (model_copy / "encoder" / "model.safetensors").unlink()
    (model_copy / "encoder" / file_name).write_bytes(pickle.dumps(MkdirOnUnpickle(marker_path)))
    rewrite_manifest(model_copy)
    with pytest.raises(RubricateError, match=r"pickled weights|malformed \(SafetensorError"):
        Grader.load(model_copy)
    assert not marker_path.exists()


@pytest.mark.parametrize(
    ("file_name", "unsafe_config"),
    [
        ("config.json", {"auto_map": {"AutoModel": "custom.Model"}}),
        ("config.json", {"text_config": {"attn_implementation": "someone/kernel"}}),
        ("config.json", {"transformers_weights": "other.json"}),
        ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["custom.Splitter", None]}}),
        ("adapter_config.json", {"base_model_name_or_path": "someone/model"}),
        ("model.safetensors.index.json", {"weight_map": {"weight": "other.json"}}),
        ("custom.py", {}),
    ],
)
def test_verification_rejects_model_that_references_code(model_copy, file_name, unsafe_config):
    path = model_copy / "encoder" / file_name
    original_config = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(original_config | unsafe_config))
    with pytest.raises(RubricateError, match="damaged"):
        verify_model_directory(model_copy)
    rewrite_manifest(model_copy)
    with pytest.raises(RubricateError, match=f"{file_name} holds or asks for code"):
        verify_model_directory(model_copy)


def test_verification_rejects_model_without_encoder(model_copy):
    shutil.rmtree(model_copy / "encoder")
    rewrite_manifest(model_copy)
    with pytest.raises(RubricateError, match=r"encoder/config\.json is missing"):
        verify_model_directory(model_copy)


def test_save_drops_unsafe_keys_and_verification_ignores_harmless_files(tmp_path):
    model_directory = tmp_path / "model"
    with write_model_directory(model_directory) as temporary_directory:
        config_path = temporary_directory / "encoder" / "config.json"
        config_path.parent.mkdir()
        config_path.write_text('{"auto_map": {}, "hidden_size": 8}')
    (model_directory / "notes.docx").write_text("user data")
    (model_directory / "encoder" / "._config.json").write_text("macOS metadata")
    verify_model_directory(model_directory)


@pytest.mark.parametrize(
    ("file_name", "content"),
    [("panel.json", b"[]"), ("xgboost.safetensors", b"{x"), ("xgboost.ubj", b"{x")],
)
def test_malformed_file_with_valid_checksum_raises_clear_error(model_copy, file_name, content):
    (model_copy / "panel-1" / file_name).write_bytes(content)
    rewrite_manifest(model_copy)
    # xgboost.ubj is first parsed when SHAP values are needed.
    with pytest.raises(RubricateError, match="malformed"):
        Grader.load(model_copy).explain(["The oak."])
