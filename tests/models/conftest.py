from dataclasses import replace

import pytest
import torch

from rubricate.models import devices
from rubricate.models.encoders.encoder import Encoder


@pytest.fixture(scope="module")
def float_encoder(tiny_encoder):
    return Encoder.from_pretrained(tiny_encoder, None, torch.device("cpu"))


@pytest.fixture
def set_thread_count():
    original_count = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(original_count)


@pytest.fixture
def set_encoder_backends(monkeypatch):
    """Return a function that sets the CPU profile's backends, in order of preference."""

    def set_backends(*names):
        profile = replace(devices.CPU_PROFILE, encoder_backends=names)
        monkeypatch.setattr(devices, "CPU_PROFILE", profile)

    return set_backends
