"""Device selection, and the GPU's code paths as far as a CPU can run them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from rubricate import Grader, RubricateError
from rubricate.models import devices
from rubricate.models.config import DEFAULT_CONFIG
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.token_features import TokenFeatureExtractor
from rubricate.models.members.head_training import train_heads
from rubricate.models.members.ordinal_head import OrdinalHead, PackedLayout, stack_heads
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.splitting import make_splits

CPU = torch.device("cpu")


@pytest.fixture
def gpu_profile_on_cpu(monkeypatch):
    profile = replace(devices.GPU_PROFILE, device=CPU, encoder_backends=())
    monkeypatch.setattr(devices, "CPU_PROFILE", profile)


@pytest.fixture
def cuda_without_kernels(monkeypatch):
    def fail_on_cuda(*_, **__):
        raise torch.AcceleratorError("CUDA error: no kernel image is available\nDetails.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_on_cuda)
    devices._select_best_device.cache_clear()
    yield
    devices._select_best_device.cache_clear()


def test_auto_uses_cpu_and_logs_cause_if_cuda_kernels_fail(cuda_without_kernels, caplog):
    assert devices.select_device("auto") == CPU
    assert "Using the CPU" in caplog.text
    assert "(CUDA error: no kernel image is available)" in caplog.text


def test_explicit_cuda_raises_if_kernels_fail(cuda_without_kernels):
    with pytest.raises(RubricateError, match=r"no kernel image.*Use --device cpu"):
        devices.select_device("cuda")


@pytest.mark.parametrize("name", ["gpu", "meta", "cuda:x"])
def test_unknown_device_raises(name):
    with pytest.raises(RubricateError, match="Use auto, cpu, cuda or mps"):
        devices.select_device(name)


@pytest.mark.parametrize("item_count", [1, 3])
def test_stacked_head_matches_separate_heads(rubric, item_count):
    torch.manual_seed(0)
    target_encoder = OrdinalTargetEncoder(rubric)
    heads = [OrdinalHead(10, target_encoder, item_count, DEFAULT_CONFIG).eval() for _ in range(3)]
    for parameter in (p for head in heads for p in head.parameters()):
        torch.nn.init.normal_(parameter, std=0.1)
    features = torch.randn(1, 9, 10)
    layout = PackedLayout(torch.tensor([4, 0, 5]), torch.arange(3) % item_count, 9)
    expected = torch.cat([head(head.projection(features), layout) for head in heads])
    stacked = stack_heads(heads)
    assert torch.allclose(stacked(stacked.projection(features), layout), expected, atol=1e-5)


def test_stacked_training_never_learns_from_held_out_targets(
    gpu_profile_on_cpu, answers, rubric, tiny_encoder
):
    target_encoder = OrdinalTargetEncoder(rubric)
    extractor = TokenFeatureExtractor(Encoder.from_pretrained(tiny_encoder, 2, CPU), {"": rubric})
    texts = extractor.fit_transform([answer.text for answer in answers[:30]], [""] * 30, None)
    labels = [rubric.parse_label(label) for label in ["0", "1A", "2", "3", "1B"] * 6]
    targets = np.array([target_encoder.encode_ratings([label]) for label in labels])
    splits, config = make_splits(np.arange(30) % 3), replace(DEFAULT_CONFIG, epochs=3, min_steps=1)
    held_out = splits[0].test_indices
    changed_targets = targets.copy()
    changed_targets[held_out] = targets[0]
    before, after = (
        train_heads(
            extractor, target_encoder, texts, y, splits=splits, config=config, seed=0, progress=None
        )[1]
        for y in (targets, changed_targets)
    )
    assert np.array_equal(before[held_out], after[held_out])
    assert not np.allclose(before[splits[1].test_indices], after[splits[1].test_indices], atol=1e-3)


def test_gpu_profile_trains_as_accurately_as_cpu_profile(answers, tiny_encoder, request):
    def train_and_get_qwks():
        labeled = [replace(answer, item="ab"[i % 2]) for i, answer in enumerate(answers[:200])]
        [metrics] = Grader.train(labeled, encoder=tiny_encoder, device="cpu").summary.scorecards
        return [metrics.rows[name].qwk for name in ("encoder", "forest", "xgboost")]

    expected_heads, *expected_trees = train_and_get_qwks()
    request.getfixturevalue("gpu_profile_on_cpu")
    heads, *trees = train_and_get_qwks()
    assert heads > expected_heads - 0.1 > 0.2
    assert trees == pytest.approx(expected_trees, abs=0.05)


@pytest.mark.parametrize("method", ["states", "embeddings:8"])
def test_gpu_batch_sizes_change_no_result(model_directory, answers, method, monkeypatch):
    def explain_with_profile(profile):
        monkeypatch.setattr(
            devices, "CPU_PROFILE", replace(profile, device=CPU, encoder_backends=())
        )
        explanations = Grader.load(model_directory, "cpu").explain(answers[:12], method=method)
        return [e.value for e in explanations] + [w for e in explanations for *_, w in e.words]

    expected = explain_with_profile(devices.CPU_PROFILE)
    assert explain_with_profile(devices.GPU_PROFILE) == pytest.approx(expected, abs=1e-3)
