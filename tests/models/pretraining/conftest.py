from collections import namedtuple

import pytest

from rubricate import pretrain
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

ScratchEncoder = namedtuple("ScratchEncoder", ["directory", "result"])


@pytest.fixture(scope="session")
def corpus_path():
    return EXAMPLE_DIRECTORY / "answers.csv"


@pytest.fixture(scope="session")
def repetitive_corpus(tmp_path_factory):
    """Out-of-domain text, repetitive enough that a few steps lower the loss."""
    path = tmp_path_factory.mktemp("repetitive_corpus") / "repetitive_corpus.txt"
    path.write_text("".join(f"Feet, feet and more feet: {n} feet.\n" for n in range(400)))
    return path


@pytest.fixture(scope="session")
def scratch_options():
    """Options for a run from scratch that takes a fraction of a second."""
    return {"method": "scratch", "shape": "3,16,32,2", "pieces": 600, "length": 32, "batch": 4}


@pytest.fixture(scope="session")
def scratch_encoder(corpus_path, scratch_options, tmp_path_factory):
    """The directory and the result of an encoder trained from scratch."""
    directory = tmp_path_factory.mktemp("scratch_encoder") / "encoder"
    options = scratch_options | {"batch": 16, "steps": 80, "learning_rate": 1e-2}
    return ScratchEncoder(directory, pretrain(corpus_path, directory, **options))
