"""An encoder backend from outside the package, added only through the registry and the profile."""

import pytest
import torch

from rubricate import Grader
from rubricate.models.encoders.backends import ENCODER_BACKENDS
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.onnx_int8_backend import OnnxInt8Backend
from rubricate.models.encoders.torch_backend import TorchBackend

TEXTS = ["The oak grew faster.", "The birch gained 3 feet a year, so it wins. " * 12]


class RoundingBackend:
    """Rounds the hidden states to two decimals, and yields the sequences in reverse order."""

    uses_snapshot = False
    autocast_dtype = None

    def __init__(self, encoder):
        self._encoder = encoder

    @staticmethod
    def is_supported(config):
        return config["model_type"] == "roberta"

    @torch.no_grad()
    def encode_batch(self, input_ids, layer_indices):
        for index in reversed(range(len(input_ids))):
            ids = torch.tensor([input_ids[index]])
            [states] = self._encoder.compute_hidden_states(layer_indices, input_ids=ids)
            yield index, states.round(decimals=2)


@pytest.fixture(autouse=True)
def _register_backend(monkeypatch, set_encoder_backends):
    monkeypatch.setitem(ENCODER_BACKENDS, "rounding", RoundingBackend)
    set_encoder_backends("rounding", "onnx_int8")


@pytest.fixture
def load_encoder(tiny_encoder):
    return lambda: Encoder.from_pretrained(tiny_encoder, None, torch.device("cpu"))


def test_encoder_returns_states_of_preferred_backend(load_encoder):
    encoder = load_encoder()
    tokens = encoder.tokenize(TEXTS)
    expected = torch.cat(encoder.encode_texts(tokens))
    actual = torch.cat(encoder.with_quantization().encode_texts(tokens))
    assert torch.equal(actual, actual.round(decimals=2))
    assert 0.001 < (actual - expected).abs().max() < 0.0051


def test_unsupported_backend_falls_back_to_next_then_float32(
    load_encoder, monkeypatch, set_encoder_backends
):
    monkeypatch.setattr(RoundingBackend, "is_supported", lambda config: False)
    assert load_encoder().with_quantization().backend_class is OnnxInt8Backend
    set_encoder_backends("rounding")
    assert load_encoder().with_quantization().backend_class is TorchBackend


def test_grader_trains_explains_and_reloads_on_any_backend(
    answers, tiny_encoder, set_encoder_backends, tmp_path
):
    grader = Grader.train(answers[:24], encoder=tiny_encoder, device="cpu")
    grades = grader.grade(TEXTS)
    assert grader._model.encoder.backend_class is RoundingBackend
    assert all(explanation.reliable for explanation in grader.explain(TEXTS))

    grader.save(tmp_path / "model")
    assert Grader.load(tmp_path / "model", "cpu").grade(TEXTS) == grades

    # The backend belongs to the device, so a saved model does not require it.
    set_encoder_backends("onnx_int8")
    int8_grader = Grader.load(tmp_path / "model", "cpu")
    assert int8_grader._model.encoder.backend_class is OnnxInt8Backend
    assert [grade.expected_level for grade in int8_grader.grade(TEXTS)] == pytest.approx(
        [grade.expected_level for grade in grades], abs=0.02
    )
