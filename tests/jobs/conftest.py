import csv

import pytest

from rubricate.jobs import Grading


@pytest.fixture
def write_answers(tmp_path):
    def write_answers(rows, name="answers.csv", header=("id", "text")):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return path

    return write_answers


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(Grading, "batch_size", 10)
