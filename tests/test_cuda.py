"""The product on a CUDA device. `tests/models/test_devices.py` covers what a CPU can check."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from rubricate import Answer, Grader, pretrain
from rubricate.models import devices
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

STORED_MODELS = sorted(
    path
    for path in (Path(__file__).parent / "stored").glob("model-*")
    if "workspace" not in path.name
)


@pytest.fixture(scope="module")
def cuda_grader(answers, rubric, tiny_encoder):
    return Grader.train(answers, rubric, encoder=tiny_encoder, device="cuda")


@pytest.fixture
def float32_cpu_grader(cuda_grader, tmp_path, monkeypatch):
    """The same model without int8 quantization, whose error could hide a fault."""
    monkeypatch.setattr(devices, "CPU_PROFILE", replace(devices.CPU_PROFILE, encoder_backends=()))
    cuda_grader.save(tmp_path / "model")
    return Grader.load(tmp_path / "model", device="cpu")


def get_levels(grader, answers):
    return [grade.expected_level for grade in grader.grade(answers)]


def test_auto_selects_cuda():
    assert devices.select_device("auto").type == "cuda"


def test_grades_match_cpu(cuda_grader, float32_cpu_grader, answers):
    expected = get_levels(float32_cpu_grader, answers)
    assert get_levels(cuda_grader, answers) == pytest.approx(expected, abs=5e-3)


def test_grade_is_independent_of_batch(cuda_grader, answers):
    alone = [get_levels(cuda_grader, [answer])[0] for answer in answers[:30]]
    assert get_levels(cuda_grader, answers)[:30] == pytest.approx(alone, abs=2e-3)


def test_hidden_states_stay_on_device(cuda_grader, answers):
    [details] = cuda_grader._model.predict_details(answers[:1])
    assert details.get_encoding().features.is_cuda


@pytest.mark.parametrize(
    "method", ["states:16", "states:mask:16", "embeddings:16", "gradient", "occlusion"]
)
def test_attributions_match_cpu(cuda_grader, float32_cpu_grader, answers, method):
    texts = [*(answer.text for answer in answers[:20]), "The oak is so old, and " * 30, ""]
    actual, expected = (
        np.array([word for e in grader.explain(texts, method=method) for word in e.words])
        for grader in (cuda_grader, float32_cpu_grader)
    )
    assert actual == pytest.approx(expected, abs=2e-2)


def test_training_is_reproducible_and_accurate(cuda_grader, answers, rubric, tiny_encoder):
    retrained = Grader.train(answers, rubric, encoder=tiny_encoder, device="cuda")
    assert retrained.grade(answers) == cuda_grader.grade(answers)
    assert retrained.summary.scorecards[0].rows["encoder"].qwk > 0.6


def test_every_grader_method_runs(cuda_grader, answers):
    sample = answers[:60]
    assert all(draft.message for draft in cuda_grader.feedback(sample))
    assert cuda_grader.overview(sample).themes
    assert cuda_grader.explain(sample[:1], deletion=True, precedents=sample)[0].precedents
    assert cuda_grader.compare_methods(sample[:3], ["states"])[0].stability is not None
    assert sorted(index for group in cuda_grader.group(sample) for index in group) == [*range(60)]
    assert cuda_grader.propose_rubric(sample).levels
    assert cuda_grader.refit(sample).grade(sample[:1])[0].label


def test_tuning_runs(answers, tiny_encoder):
    [result] = Grader.tune(answers[:60], trials=4, encoder=tiny_encoder, device="cuda")
    assert result.trials == 4


@pytest.mark.parametrize("preset", ["fast", "best", "essay", "essay-paper"])
def test_multi_item_preset_trains_and_reloads_on_cpu(preset, answers, tiny_encoder, tmp_path):
    labeled = [replace(answer, item="ab"[i % 2]) for i, answer in enumerate(answers[:60])]
    grader = Grader.train(labeled, preset=preset, encoder=tiny_encoder, device="cuda")
    assert all(explanation.reliable for explanation in grader.explain(labeled[:4]))
    grader.save(tmp_path / "model")
    on_cpu = Grader.load(tmp_path / "model", device="cpu")
    assert get_levels(on_cpu, labeled) == pytest.approx(get_levels(grader, labeled), abs=0.05)


@pytest.mark.parametrize("directory", STORED_MODELS, ids=lambda path: path.name)
def test_stored_model_reproduces_grades_and_drafts(directory):
    expected = json.loads((directory / "expected.json").read_text())
    grader = Grader.load(directory / "model", device="cuda")
    stored_answers = [Answer(*fields) for fields in expected["answers"]]
    levels = [result["grade"]["expected_level"] for result in expected["results"]]
    assert get_levels(grader, stored_answers) == pytest.approx(levels, abs=expected["tolerance"])
    messages = [result["feedback"]["message"] for result in expected["results"]]
    assert [draft.message for draft in grader.feedback(stored_answers)] == messages


@pytest.mark.parametrize("method", ["scratch", "distil"])
def test_pretraining_lowers_validation_metric(method, tiny_encoder, tmp_path):
    source = {"encoder": tiny_encoder} if method == "distil" else {"pieces": 600}
    result = pretrain(
        EXAMPLE_DIRECTORY / "answers.csv",
        tmp_path / "encoder",
        method=method,
        shape="2,16,32,2",
        length=32,
        batch=16,
        steps=80,
        learning_rate=1e-2,
        **source,
    )
    assert result.after < result.before


def test_best_with_roberta_base_shape_fits_in_3_5_gb(answers, tiny_encoder, tmp_path):
    from transformers import AutoTokenizer, RobertaConfig, RobertaModel

    AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path)
    RobertaModel(RobertaConfig(max_position_embeddings=514)).save_pretrained(tmp_path)
    long_answers = [
        replace(answer, text=" ".join(other.text for other in answers[index : index + 40]))
        for index, answer in enumerate(answers[:64])
    ]
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    Grader.train(long_answers, preset="best", encoder=tmp_path, device="cuda")
    assert torch.cuda.max_memory_allocated() < 3.5e9
