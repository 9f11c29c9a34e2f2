"""Synthetic essays built from the example answers, and a grader trained on them once."""

import random
from itertools import batched

import pandas as pd
import pytest

from rubricate import Grader, read_answers


def generate_essay(rng, sentences, sentence_count, typo_rate):
    paragraphs = map(" ".join, batched(rng.sample(sentences, sentence_count), 3))
    words = "\n\n".join(paragraphs).split(" ")
    return " ".join(
        word[:2] + "q" + word[2:] if word.isalpha() and rng.random() < typo_rate else word
        for word in words
    )


@pytest.fixture(scope="session")
def essay_table(answers):
    """Length and spelling determine the score, from 10 to 60. Each is also a trait."""
    rng = random.Random(0)
    texts = {answer.text.strip(" .!?").capitalize() + "." for answer in answers}
    sentences = sorted(text for text in texts if 7 < len(text.split()) < 20 and text.isascii())
    rows = []
    for index in range(130):
        sentence_count, conventions = rng.randint(4, 16), rng.randint(1, 5)
        rows.append(
            {
                "id": f"e{index}",
                "essay": generate_essay(rng, sentences, sentence_count, 0.04 * (5 - conventions)),
                "score": 2 * sentence_count + 4 * conventions + rng.randint(0, 4),
                "Content": sentence_count // 3,
                "Conventions": conventions,
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="session")
def train_essays(essay_table):
    return read_answers(essay_table[:100])


@pytest.fixture(scope="session")
def test_essays(essay_table):
    return read_answers(essay_table[100:])


@pytest.fixture(scope="session")
def essay_grader(train_essays, tiny_encoder):
    return Grader.train(train_essays, preset="essay", encoder=tiny_encoder, device="cpu")
