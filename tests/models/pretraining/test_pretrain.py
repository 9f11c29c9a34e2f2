import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest
import torch
from accelerate import PartialState
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

from rubricate import Grader, RubricateError, pretrain
from rubricate.models.devices import CPU_PROFILE
from rubricate.models.optimization.schedules import LinearSchedule
from rubricate.models.pretraining import budget, loop
from rubricate.models.pretraining.objectives import MaskedLMObjective
from rubricate.models.pretraining.results import StopReason
from rubricate.models.pretraining.runner import create_accelerator


def load_weights(directory):
    return load_file(directory / "model.safetensors")


def format_flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def raise_interrupt(stage, completed, total):
    if stage == "Training" and completed > 0.5:
        raise KeyboardInterrupt


def test_scratch_encoder_lowers_loss_and_loads_in_transformers_and_grader(scratch_encoder, answers):
    directory, result = scratch_encoder
    assert result.after < 0.97 * result.before
    assert result.before < 600 / 2  # The initial model is unigram, not uniform.
    _, loading_info = AutoModelForMaskedLM.from_pretrained(directory, output_loading_info=True)
    assert not loading_info["missing_keys"]
    tokenizer = AutoTokenizer.from_pretrained(directory)
    assert tokenizer.decode(tokenizer("x² 🌳")["input_ids"], skip_special_tokens=True) == "x² 🌳"

    text = "The birch 🌳 grew 3 feet a year. " * 10  # Longer than the training sequence length.
    [explanation] = Grader.train(answers[:40], encoder=directory).explain([text])
    assert explanation.phrases
    assert all(text[p.start : p.end] == p.text for p in explanation.phrases)


def test_masked_lm_loss_matches_transformers(scratch_encoder):
    network = AutoModelForMaskedLM.from_pretrained(scratch_encoder.directory)
    objective = MaskedLMObjective(
        network, AutoTokenizer.from_pretrained(scratch_encoder.directory), is_untrained=False
    )
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(5, 500, (8, 27), generator=generator)
    ids[:, 0], ids[:, -1] = 0, 2
    corrupted_ids, target_indices, target_ids = objective.build_batch(ids, generator)
    assert (len(target_indices), (corrupted_ids == 4).sum()) == (30, 24)
    labels = torch.full_like(ids, -100)
    labels.view(-1)[target_indices] = ids.view(-1)[target_indices]
    expected_loss = network(input_ids=corrupted_ids, labels=labels).loss
    assert objective(corrupted_ids, target_indices, target_ids).item() == pytest.approx(
        expected_loss.item(), rel=1e-5
    )


def test_adaptation_saves_all_layers_and_updates_only_lowest(
    run_cli, scratch_encoder, repetitive_corpus, tmp_path
):
    output_directory = tmp_path / "adapted"
    options = {
        "encoder": scratch_encoder.directory,
        "steps": 30,
        "learning_rate": 3e-3,
        "out": output_directory,
    }
    cli_result = run_cli("pretrain", repetitive_corpus, *format_flags(options))
    assert "perplexity went from" in cli_result.out
    initial_weights, final_weights = (
        load_weights(scratch_encoder.directory),
        load_weights(output_directory),
    )
    assert initial_weights.keys() == final_weights.keys()
    changed = {
        name
        for name in initial_weights
        if not torch.equal(initial_weights[name], final_weights[name])
    }
    assert {name[: len("roberta.encoder.layer.0")] for name in changed} == {
        "roberta.encoder.layer.0",
        "roberta.encoder.layer.1",
    }


def test_rising_validation_loss_saves_initial_weights(
    run_cli, scratch_encoder, corpus_path, tmp_path
):
    options = {
        "encoder": scratch_encoder.directory,
        "steps": 5,
        "learning_rate": 100,
        "out": tmp_path / "out",
    }
    assert (
        "holds the starting weights" in run_cli("pretrain", corpus_path, *format_flags(options)).out
    )
    final_weights = load_weights(tmp_path / "out")
    assert all(
        torch.equal(tensor, final_weights[name])
        for name, tensor in load_weights(scratch_encoder.directory).items()
    )


def test_distillation_lowers_unexplained_variance(tiny_encoder, corpus_path, tmp_path):
    output_directory = tmp_path / "small"
    options = {"encoder": tiny_encoder, "shape": "1,16,32,2", "learning_rate": 1e-2}
    result = pretrain(corpus_path, output_directory, method="distil", steps=30, **options)
    assert result.after < 0.9 * result.before < 0.9
    text = "The oak grew " * 40
    encoded = AutoTokenizer.from_pretrained(output_directory)(
        text, truncation=True, return_tensors="pt"
    )
    student = AutoModel.from_pretrained(output_directory)
    assert student(**encoded).last_hidden_state.shape == (1, 64, 16)
    with pytest.raises(RubricateError, match="no masked language modeling head"):
        pretrain(corpus_path, tmp_path / "adapted", encoder=output_directory)


@pytest.mark.parametrize("method", ["adapt", "scratch", "distil"])
def test_resumed_run_matches_uninterrupted_run(
    method, scratch_encoder, scratch_options, repetitive_corpus, tmp_path
):
    options = {
        "adapt": {"encoder": scratch_encoder.directory},
        "scratch": scratch_options,
        "distil": {"encoder": scratch_encoder.directory, "shape": "1,8,16,2"},
    }[method] | {"method": method, "steps": 20, "learning_rate": 3e-3}
    uninterrupted = pretrain(repetitive_corpus, tmp_path / "uninterrupted", **options)
    with pytest.raises(KeyboardInterrupt):
        pretrain(repetitive_corpus, tmp_path / "interrupted", progress=raise_interrupt, **options)
    with pytest.raises(RubricateError, match="another corpus or other settings"):
        pretrain(repetitive_corpus, tmp_path / "interrupted", seed=1, **options)

    progress_calls = []
    resumed = pretrain(
        repetitive_corpus,
        tmp_path / "interrupted",
        progress=lambda *p: progress_calls.append(p),
        **options,
    )
    assert [completed for stage, completed, _ in progress_calls if stage == "Training"][1] == 0.4
    assert resumed == uninterrupted
    assert uninterrupted.after < uninterrupted.before
    resumed_weights = load_weights(tmp_path / "interrupted")
    assert all(
        torch.equal(t, resumed_weights[name])
        for name, t in load_weights(tmp_path / "uninterrupted").items()
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["interrupted", "uninterrupted"]


def test_run_resumes_on_another_device_with_same_validation_batches(
    scratch_encoder, corpus_path, tmp_path, monkeypatch
):
    # The weights barely change, so the loss changes only if the validation batches do.
    options = {"encoder": scratch_encoder.directory, "steps": 50, "learning_rate": 1e-12}
    with pytest.raises(KeyboardInterrupt):
        pretrain(corpus_path, tmp_path / "out", device="cpu", progress=raise_interrupt, **options)
    other_profile = replace(CPU_PROFILE, pretraining_batch_size=16)
    monkeypatch.setattr(loop, "get_device_profile", lambda _: other_profile)
    result = pretrain(corpus_path, tmp_path / "out", device="auto", **options)
    assert result.trained_tokens == (20 * 8 + 30 * 16) * 32
    assert result.checks[-1][1] == pytest.approx(
        result.checks[0][1], rel=1e-2 if torch.accelerator.is_available() else 1e-5
    )


def test_create_accelerator_replaces_device_of_earlier_run():
    cpu = torch.device("cpu")
    create_accelerator(cpu).state.device = PartialState().device = torch.device("cuda")
    assert create_accelerator(cpu).device == cpu


@pytest.fixture
def fake_clock(monkeypatch):
    """A clock that advances by one second per call."""
    seconds = count()
    for module in (loop, budget, sys.modules[pretrain.__module__]):
        monkeypatch.setattr(module, "monotonic", seconds.__next__)
    return seconds


def test_lr_schedule_spans_time_budget(
    fake_clock, corpus_path, scratch_options, tmp_path, monkeypatch
):
    lr_factors, compute_lr = [], LinearSchedule.compute_lr

    def record_lr_factor(schedule, *arguments):
        lr_factors.append(compute_lr(replace(schedule, peak_lr=1.0), *arguments))
        return compute_lr(schedule, *arguments)

    monkeypatch.setattr(LinearSchedule, "compute_lr", record_lr_factor)
    result = pretrain(corpus_path, tmp_path / "out", minutes=2, **scratch_options)
    assert 110 < next(fake_clock) <= 120
    assert result.ending is StopReason.BUDGET
    assert max(lr_factors) > 0.7
    assert 0 < min(lr_factors) <= max(lr_factors[0], lr_factors[-1]) <= 0.1


def test_epoch_limit_or_target_stops_run_early(
    corpus_path, scratch_options, tmp_path, scratch_encoder, monkeypatch
):
    monkeypatch.setattr(budget, "MAX_EPOCHS", 0.2)
    result = pretrain(corpus_path, tmp_path / "out", minutes=600, **scratch_options)
    assert result.ending is StopReason.MAX_EPOCHS

    options = scratch_options | {"batch": 16, "steps": 80, "learning_rate": 1e-2}
    result = pretrain(
        corpus_path, tmp_path / "out", target=0.99 * scratch_encoder.result.before, **options
    )
    assert result.ending is StopReason.TARGET
    assert 0 < result.checks[-1][0] < 80


def test_output_with_unrelated_files_is_not_overwritten(
    run_cli, scratch_encoder, corpus_path, tiny_encoder, tmp_path
):
    modified_directory = shutil.copytree(scratch_encoder.directory, tmp_path / "modified")
    (modified_directory / ".notes").write_text("mine")
    for output_directory in (
        tiny_encoder,
        modified_directory,
        modified_directory / ".notes",
        modified_directory / ".notes" / "below",
    ):
        cli_result = run_cli("pretrain", corpus_path, "--out", output_directory)
        assert cli_result.code == 1
        assert "Choose a" in cli_result.err
        assert "Read" not in cli_result.err
    assert (modified_directory / ".notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": "nan"}, "above 0"),
        ({"minutes": 1, "steps": 1}, "not both"),
        ({"shape": "edberta"}, "no effect with --method adapt"),
        ({"method": "scratch", "shape": "huge"}, "small, edberta"),
        ({"method": "scratch", "shape": "2,30,60,4"}, "multiple of the heads"),
        ({"method": "scratch", "shape": "99,99999,99999,1"}, "smaller shape"),
        ({"method": "scratch", "pieces": 100}, "400 or more"),
        ({"length": 4}, "from 16 to 512"),
        ({"text": "id"}, "Add more text"),
    ],
)
def test_invalid_option_error_gives_fix(run_cli, corpus_path, tmp_path, options, message):
    cli_result = run_cli("pretrain", corpus_path, "--out", tmp_path / "out", *format_flags(options))
    assert cli_result.code == 1
    assert message in cli_result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="Uses Linux's loopback interface name.")
def test_two_processes_shard_batches_in_mixed_precision(corpus_path, scratch_options, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "ACCELERATE_MIXED_PRECISION": "bf16",
    }
    options = scratch_options | {
        "steps": 20,
        "batch": 8,
        "learning_rate": 1e-2,
        "out": tmp_path / "out",
    }
    command = [
        sys.executable,
        "-m",
        "rubricate",
        "pretrain",
        str(corpus_path),
        *format_flags(options),
    ]
    processes = [
        subprocess.Popen(
            command, env=environment | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE
        )
        for rank in "01"
    ]
    try:
        main_stdout, worker_stdout = (process.communicate(timeout=300)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert (b"Trained on" in main_stdout, worker_stdout) == (True, b"")
    record = json.loads((tmp_path / "out" / "pretraining.json").read_text())
    assert (record["processes"], record["trained_tokens"]) == (2, 20 * 2 * 8 * 32)
    assert record["checks"][-1][1] < record["checks"][0][1]
