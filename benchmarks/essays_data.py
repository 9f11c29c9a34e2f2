"""The essay benchmarks' data, and a disk cache of the encoder's hidden states."""

import hashlib
from contextlib import contextmanager
from unittest.mock import patch
from uuid import uuid4

import pandas as pd
import torch
from safetensors.torch import load_file, save_file

from rubricate import read_answers
from rubricate.models.encoders.encoder import Encoder

PROMPTS = ["1", "2", "8", "3", "7"]
LONG_PROMPTS = PROMPTS[:3]


def read_string_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def load_fold(data_directory, prompt, fold):
    """Return the training essays, including the development set, and the test essays."""
    table = read_string_csv(data_directory / "asap_aes" / f"prompt{prompt}.csv")
    is_test = table[f"fold{fold}"] == "test"
    return [read_answers(table[mask], score="score") for mask in (~is_test, is_test)]


def hash_tokens(tokens):
    return hashlib.sha256(repr(tokens.ids).encode()).hexdigest()[:24]


@contextmanager
def cache_hidden_states(cache_directory, dataset_name):
    """Cache essays' hidden states in float16. The encoder is frozen, so no label can leak."""
    directory = cache_directory / dataset_name
    directory.mkdir(parents=True, exist_ok=True)
    cache = {key: states for path in directory.iterdir() for key, states in load_file(path).items()}
    original_encode_texts = Encoder.encode_texts

    def encode_texts(self, texts, update_progress=None, dtype=torch.float32, include_prefix=False):
        # Only essays are encoded with their prefix.
        if not include_prefix:
            return original_encode_texts(self, texts, update_progress, dtype)
        keys = list(map(hash_tokens, texts))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in cache}
        if missing:
            encoded = original_encode_texts(
                self, list(missing.values()), update_progress, torch.float16, include_prefix=True
            )
            entries = {key: states.cpu() for key, states in zip(missing, encoded, strict=True)}
            save_file(entries, directory / f"{uuid4().hex}.safetensors")
            cache.update(entries)
        return [cache[key].to(self.device, dtype, copy=True) for key in keys]

    with patch.object(Encoder, "encode_texts", encode_texts):
        yield
