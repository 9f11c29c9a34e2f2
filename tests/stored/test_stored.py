"""Every release's saved files must still load. `generate_fixtures.py` writes the fixtures."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from support.snapshots import (
    assert_matches_snapshot,
    snapshot_answers,
    snapshot_exam,
    snapshot_model,
    snapshot_project,
)

from rubricate import Answer, Grader, pretrain
from rubricate.app.workspace import Workspace, database
from rubricate.app.workspace.marking import MarkingState
from rubricate.app.workspace.marking_card import build_card
from rubricate.platform.example_data import EXAMPLE_DIRECTORY
from rubricate.platform.io import manifest

FIXTURE_ROOT = Path(__file__).parent
COMBINED_FIXTURES = sorted(path.name for path in FIXTURE_ROOT.glob("model-*-workspace-*"))
MODEL_FIXTURES = sorted({path.name for path in FIXTURE_ROOT.glob("model-*")} - {*COMBINED_FIXTURES})
WORKSPACE_FIXTURES = sorted(path.name for path in FIXTURE_ROOT.glob("workspace-*"))
# Their keys depend on the installed version of transformers.
TRANSFORMERS_FILES = {"config.json", "tokenizer.json", "tokenizer_config.json"}


def copy_fixture(name, tmp_path):
    directory = shutil.copytree(FIXTURE_ROOT / name, tmp_path / "stored")
    return directory, json.loads((directory / "expected.json").read_text())


def remove_draft_wording(draft):
    """A model stores what it matches. What a draft says about that may improve in any release."""
    for key in ("message", "strength", "next_step", "review", "review_reason"):
        del draft[key]
    if not draft["criteria"]:
        del draft["criteria"]  # Key points are derived from the reference.


def iter_key_paths(value, prefix=()):
    """Yield the path of every key in a JSON value, including list indices."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield (*prefix, key)
            yield from iter_key_paths(child, (*prefix, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from iter_key_paths(child, (*prefix, index))


def read_stored_keys(path):
    """Return a file's tensor names or JSON key paths."""
    if path.suffix == ".safetensors":
        with safe_open(path, "pt") as file:
            return set(file.keys())
    if path.suffix == ".json" and path.name not in TRANSFORMERS_FILES:
        return set(iter_key_paths(json.loads(path.read_bytes())))
    return set()


def read_model_layout(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): read_stored_keys(path) for path in paths}


@pytest.fixture(params=COMBINED_FIXTURES)
def combined_fixture(request, tmp_path):
    return copy_fixture(request.param, tmp_path)


def test_current_format_versions_have_fixtures():
    assert f"model-{manifest.FORMAT_VERSION}-essay" in MODEL_FIXTURES
    assert f"workspace-{database.FORMAT_VERSION}-corrections" in WORKSPACE_FIXTURES


@pytest.mark.parametrize("name", MODEL_FIXTURES)
def test_stored_model_reproduces_results_before_and_after_saving_again(name, tmp_path):
    directory, expected = copy_fixture(name, tmp_path)
    answers = [Answer(*fields) for fields in expected["answers"]]
    grader = Grader.load(directory / "model", "cpu")
    results = snapshot_answers(grader, answers)
    assert_matches_snapshot(snapshot_model(grader), expected["model"], 1e-9)
    for result in expected["results"]:
        remove_draft_wording(result["feedback"])
    assert_matches_snapshot(results, expected["results"], expected["tolerance"])

    grader.save(tmp_path / "saved-again")
    reloaded = Grader.load(tmp_path / "saved-again", "cpu")
    assert snapshot_model(reloaded) == snapshot_model(grader)
    assert_matches_snapshot(snapshot_answers(reloaded, answers), results, 1e-6)


@pytest.mark.parametrize("name", MODEL_FIXTURES + COMBINED_FIXTURES)
def test_saving_preserves_file_names_json_keys_and_tensor_names(name, tmp_path):
    stored_directory = FIXTURE_ROOT / name / "model"
    Grader.load(stored_directory, "cpu").save(tmp_path / "model")
    actual, expected = read_model_layout(tmp_path / "model"), read_model_layout(stored_directory)
    if name == "model-1-workspace-1-float":
        # This fixture lacks the optional node arrays, which loading derives from xgboost.ubj.
        del actual["panel-1/xgboost.safetensors"]
        actual["manifest.json"].remove(("files", "panel-1/xgboost.safetensors"))
    assert actual.keys() == expected.keys()
    for file_name, expected_keys in expected.items():
        if file_name.endswith(("/panel.json", "held-out.json", "summary.json")):
            # These files gain optional keys.
            assert actual[file_name] >= expected_keys, file_name
        else:
            assert actual[file_name] == expected_keys, file_name


@pytest.mark.parametrize("name", WORKSPACE_FIXTURES)
def test_stored_workspace_keeps_labels_corrections_and_approved_feedback(name, tmp_path):
    directory, expected = copy_fixture(name, tmp_path)
    workspace = Workspace(directory / "workspace")
    assert list(workspace.get_project_names().values()) == expected["project_names"]
    assert_matches_snapshot(
        snapshot_project(workspace.get_trained_project("Stored")), expected["project"]
    )
    if "exam" in expected:
        assert_matches_snapshot(snapshot_exam(workspace.get_project(3)), expected["exam"])


def test_migrated_workspace_shows_evidence_and_takes_new_marks(tmp_path):
    directory, _ = copy_fixture("workspace-1-corrections", tmp_path)
    project = Workspace(directory / "workspace").get_trained_project("Stored")
    assert project.database.execute_query("PRAGMA user_version") == [(database.FORMAT_VERSION,)]
    card = build_card(MarkingState.from_project(project), 0)
    assert any(concept["quote"] for concept in card["concepts"])
    project.assign_label([4], "2")
    assert Workspace(directory / "workspace").get_project(project.id).get_human_labels()[4] == "2"


def test_stored_pretrained_encoder_trains_a_grader_and_pretrains_further(answers, tmp_path):
    directory, _ = copy_fixture("model-1-pretrained-encoder", tmp_path)
    encoder_directory = directory / "encoder"
    Grader.train(answers[:20], encoder=encoder_directory, device="cpu").save(tmp_path / "model")
    actual, expected = (
        load_file(parent / "model/encoder/model.safetensors") for parent in (tmp_path, directory)
    )
    # The pooler is not pretrained, so it is initialized at random on every load.
    for name in (name for name in expected if "pooler" not in name):
        assert torch.equal(actual[name], expected[name]), name

    # Only a directory whose stored record is recognized may be replaced.
    weights_before = (encoder_directory / "model.safetensors").read_bytes()
    pretrain(
        EXAMPLE_DIRECTORY / "answers.csv",
        encoder_directory,
        encoder=encoder_directory,
        steps=5,
        length=32,
    )
    assert (encoder_directory / "model.safetensors").read_bytes() != weights_before


def test_combined_fixture_model_reproduces_grades(combined_fixture):
    directory, expected = combined_fixture
    grader = Grader.load(directory / "model", device="cpu")
    # Another processor may round an activation the other way, which int8 amplifies.
    tolerance = 0.02 if (directory / "model/encoder/framing.json").exists() else 1e-4
    texts = [answer["text"] for answer in expected["answers"]]
    for stored_grade, explanation, draft in zip(
        expected["answers"], grader.explain(texts), grader.feedback(texts), strict=True
    ):
        assert explanation.label == draft.label == stored_grade["label"]
        for name in ("expected_level", "confidence"):
            assert getattr(explanation.grade, name) == pytest.approx(
                stored_grade[name], abs=tolerance
            )
        findings = (*draft.criteria, *draft.misconceptions)
        assert [finding.id for finding in findings if finding.met] == stored_grade["met"]


def test_combined_fixture_workspace_keeps_annotations(combined_fixture):
    directory, expected = combined_fixture
    project = Workspace(directory / "workspace").get_trained_project("Stored")
    entries = [
        [entry.answer.id, entry.grade.label, entry.human_label] for entry in project.get_entries()
    ]
    assert entries == expected["entries"]
    assert project.annotations.get_labels() == {0: "1B", 1: "1B"}
    assert project.annotations.get_messages() == {0: ("See me.", "1B", True)}
    assert project.annotations.get_corrections() == {(0, "conclusion"): False}
    assert project.rubric.criteria
