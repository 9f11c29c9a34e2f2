"""Tokenization, windows, and the int8 backend's agreement with transformers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.onnx_int8_backend import OnnxInt8Backend
from rubricate.models.encoders.pretrained import load_pretrained
from rubricate.models.encoders.torch_backend import TorchBackend

CPU = torch.device("cpu")
TEXTS = ["The oak grew faster.", "", "The birch gained 3 feet a year, so it wins. " * 12]


def build_encoder(model_type, tokenizer_directory, **config_overrides):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_directory)
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        pad_token_id=1,
        hidden_size=32,
        intermediate_size=64,
        num_attention_heads=2,
        num_hidden_layers=3,
        max_position_embeddings=66,
        initializer_range=0.15,
        **config_overrides,
    )
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    # Biases and layer norms are initialized to constants, which would hide an error in their use.
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.2 * torch.randn_like(parameter)
    return Encoder(model, tokenizer, CPU)


def compute_states(encoder):
    return torch.cat(encoder.encode_texts(encoder.tokenize(TEXTS)))


def test_windows_cover_each_token_of_long_text_once(float_encoder):
    prefix = "the oak grew " * 100
    tokens = float_encoder.tokenize([prefix + "faster", prefix + "slower"])
    token_indices = [
        index
        for window in float_encoder.make_windows(tokens[:1])
        for index in window.token_indices[window.kept_slice]
    ]
    assert token_indices == list(range(len(tokens[0].ids)))
    faster_states, slower_states = float_encoder.encode_texts(tokens)
    assert len(faster_states) == len(token_indices) > 300
    assert not torch.allclose(faster_states[-1], slower_states[-1])


def test_tokenize_treats_typed_special_tokens_as_text(float_encoder):
    [tokens] = float_encoder.tokenize(["<s> <pad> </s> <mask>"])
    assert not set(tokens.ids) & set(float_encoder.tokenizer.all_special_ids)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta"])
def test_int8_states_approximate_float32_states(model_type, tiny_encoder, tmp_path):
    original = build_encoder(model_type, tiny_encoder)
    original.with_quantization().save(tmp_path)
    quantized = Encoder.load_saved(tmp_path, CPU)
    assert quantized.backend_class is OnnxInt8Backend
    assert quantized.tokenize(TEXTS) == original.tokenize(TEXTS)
    expected, actual = compute_states(original), compute_states(quantized)
    assert 0 < ((actual - expected) / expected.std(0)).square().mean().sqrt() < 0.06


@pytest.mark.parametrize(("model_type", "activation"), [("electra", "gelu"), ("bert", "relu")])
def test_unsupported_architecture_stays_in_float32(model_type, activation, tiny_encoder, tmp_path):
    original = build_encoder(model_type, tiny_encoder, hidden_act=activation, embedding_size=32)
    original.with_quantization().save(tmp_path)
    loaded = Encoder.load_saved(tmp_path, CPU)
    assert loaded.backend_class is TorchBackend
    assert torch.allclose(compute_states(loaded), compute_states(original), atol=1e-6)


def test_load_saved_rejects_empty_window(tiny_encoder, tmp_path):
    build_encoder("roberta", tiny_encoder).with_quantization().save(tmp_path)
    config_path = tmp_path / "framing.json"
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | {"window": 0}))
    with pytest.raises(ValueError, match="max_tokens must be at least 1, got 0"):
        Encoder.load_saved(tmp_path, CPU)


def test_int8_states_are_invariant_to_batch_and_thread_count(tiny_encoder, set_thread_count):
    encoder = build_encoder("roberta", tiny_encoder).with_quantization()
    set_thread_count(1)
    unbatched_states = [encoder.encode_texts([tokens])[0] for tokens in encoder.tokenize(TEXTS)]
    set_thread_count(3)
    assert all(map(torch.equal, unbatched_states, encoder.encode_texts(encoder.tokenize(TEXTS))))


def test_concurrent_loads_leave_weight_tying_enabled(tiny_encoder):
    import transformers

    tie_weights = transformers.PreTrainedModel.tie_weights
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(load_pretrained, [tiny_encoder] * 24))
    assert transformers.PreTrainedModel.tie_weights is tie_weights
