import pytest

from rubricate import Grader, RubricateError
from rubricate.models import config
from rubricate.models.encoders.encoder import Encoder
from rubricate.platform.example_data import EXAMPLE_DIRECTORY
from rubricate.platform.hyperparameters import TuningResult, read_settings, write_settings


def test_tune_improves_underfit_config_and_encodes_answers_once(answers, tiny_encoder, monkeypatch):
    underfit_config = config.TrainingConfig(
        folds=2,
        epochs=4,
        min_steps=1,
        learning_rate=5e-4,
        forest_trees=3,
        boosting_rounds=40,
        boosting_rate=0.02,
    )
    original_encode_texts, text_counts = Encoder.encode_texts, []

    def count_and_encode(encoder, texts, *args, **kwargs):
        text_counts.append(len(texts))
        return original_encode_texts(encoder, texts, *args, **kwargs)

    monkeypatch.setattr(config, "DEFAULT_CONFIG", underfit_config)
    monkeypatch.setattr(Encoder, "encode_texts", count_and_encode)
    [result] = Grader.tune(answers, trials=4, encoder=tiny_encoder, device="cpu")
    assert result.trials == 4
    assert result.settings
    assert 0 < sum(text_counts) < len(answers) + 5


def test_tune_timeout_writes_settings_that_train_accepts(run_cli, tiny_encoder, tmp_path):
    answers_path, settings_path = tmp_path / "answers.csv", tmp_path / "settings.yaml"
    lines = (EXAMPLE_DIRECTORY / "answers.csv").read_text().splitlines(keepends=True)
    answers_path.write_text("".join(lines[:40]))
    inputs = [answers_path, "--encoder", tiny_encoder]
    result = run_cli("tune", *inputs, "--out", settings_path, "--minutes", 0.0001)
    assert "no clear gain" in result.out

    settings_path.write_text(settings_path.read_text() + "- ngrams: 200\n")
    model_directory = tmp_path / "model"
    result = run_cli(
        "train", *inputs, "--out", model_directory, "--settings", settings_path, "--max-error", 0.01
    )
    assert "cannot support" in result.out
    assert len(Grader.load(model_directory)._model.ensembles[0].features.ngram_names) == 200


def test_settings_round_trip_preserves_item_names_and_numbers(tmp_path):
    results = [TuningResult(("007", "no"), {"epochs": 5, "learning_rate": 0.0005})]
    write_settings(results, tmp_path / "settings.yaml")
    assert read_settings(tmp_path / "settings.yaml") == results


@pytest.mark.parametrize(
    ("text", "message"),
    [("epochs: 9000", "from 4 to 16"), ("speed: 1", "not a setting"), ("- 3", "should hold")],
)
def test_read_settings_rejects_invalid_setting(tmp_path, text, message):
    (tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(RubricateError, match=message):
        read_settings(tmp_path / "settings.yaml")
