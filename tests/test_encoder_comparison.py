import csv
import random
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from rubricate import Grader, RubricateError, compare_encoders
from rubricate.encoder_comparison.dataset import read_classification_dataset
from rubricate.platform.io.writers import write_table

WORDS_BY_SUBJECT = {"height": "tall feet high taller big", "age": "old years planted older ago"}


@pytest.fixture
def subjects(tmp_path):
    rng = random.Random(0)
    rows = [
        {
            "Subject": subject,
            "chapter": f"{subject} {number % 6}",
            "paragraph": " ".join(rng.choices(words.split(), k=8)),
        }
        for subject, words in WORDS_BY_SUBJECT.items()
        for number in range(30)
    ]
    write_table(rows + rows[:5], tmp_path / "subjects.csv")
    return tmp_path / "subjects.csv"


@pytest.fixture
def collapsed_encoder(tiny_encoder, tmp_path):
    """An encoder that gives every token the same hidden state."""
    directory = shutil.copytree(tiny_encoder, tmp_path / "collapsed")
    weights = load_file(directory / "model.safetensors")
    for name, tensor in weights.items():
        if "LayerNorm" in name:
            weights[name] = torch.full_like(tensor, float(name.endswith("bias")))
    save_file(weights, directory / "model.safetensors", {"format": "pt"})
    return directory


def test_collapsed_encoder_is_better_only_on_centroid_distance(
    run_cli, tiny_encoder, collapsed_encoder, subjects, tmp_path
):
    output_path = tmp_path / "metrics.csv"
    tables = ["--subjects", subjects, "--topics", subjects, "--topic-column", "subject"]
    result = run_cli(
        "compare-encoders", tiny_encoder, collapsed_encoder, *tables, "--out", output_path
    )
    assert "worse" in result.out
    with output_path.open() as file:
        rows = list(csv.DictReader(file))

    def get_values(measure):
        return [float(row["value"]) for row in rows if row["measure"] == measure]

    baseline_value, collapsed_value = get_values("subject F1")
    assert baseline_value > 0.9 > 0.6 > collapsed_value
    assert get_values("topic F1") == [baseline_value, collapsed_value]
    baseline_value, collapsed_value = get_values("subject centroid distance")
    assert baseline_value > collapsed_value == pytest.approx(0, abs=1e-6)
    baseline_value, collapsed_value = get_values("subject silhouette")
    assert baseline_value > 0.1 > collapsed_value


def test_grading_qwk_matches_training_and_hub_encoder_gets_no_companion(
    tiny_encoder, answers, monkeypatch
):
    from rubricate.models.encoders import encoder

    original_load, requested_names = encoder.load_pretrained, []

    def record_load(name, *args):
        requested_names.append(str(name))
        return original_load(tiny_encoder if name == "school/encoder" else name, *args)

    [oof_metrics] = Grader.train(answers[:40], encoder=tiny_encoder).summary.scorecards
    monkeypatch.setattr(encoder, "load_pretrained", record_load)
    measurements = compare_encoders([tiny_encoder, "school/encoder"], answers=answers[:40])
    assert not any("MiniLM" in name for name in requested_names)
    first, second = (
        measurement for measurement in measurements if measurement.measure == "grading QWK"
    )
    assert first.value == pytest.approx(oof_metrics.rows["vote"].qwk)
    assert (first.gain, second.gain, second.verdict) == (None, 0, "unclear")


def test_splits_share_no_group_and_no_text(subjects):
    dataset = read_classification_dataset(subjects, "subject")
    assert len(dataset.texts) == len(set(dataset.texts)) == 60
    assert len(set(dataset.group_ids)) == 12
    for train_indices, test_indices in dataset.splits:
        assert not np.intersect1d(
            dataset.group_ids[train_indices], dataset.group_ids[test_indices]
        ).size


def test_texts_that_differ_only_in_punctuation_share_a_group(tmp_path):
    rows = [
        {"subject": subject, "paragraph": f"{words} {words} {number}{ending}"}
        for subject, words in WORDS_BY_SUBJECT.items()
        for number in range(5)
        for ending in ("", "!")
    ]
    write_table(rows, tmp_path / "subjects.csv")
    dataset = read_classification_dataset(tmp_path / "subjects.csv", "subject")
    assert np.bincount(dataset.group_ids).tolist() == [2] * 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": None}, "at least one of"),
        ({"group": "subject"}, "smaller groups"),
        ({"subject_column": "paragraph"}, "two subjects or more"),
        ({"answers": ["unlabeled"]}, "needs labels"),
    ],
)
def test_invalid_arguments_raise_before_loading_encoders(subjects, options, message):
    with pytest.raises(RubricateError, match=message):
        compare_encoders(["never-loaded"], **{"subjects": subjects} | options)
