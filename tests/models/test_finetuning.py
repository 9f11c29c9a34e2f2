from dataclasses import replace

import pytest
import torch

from rubricate import Grader, Rubric, RubricateError
from rubricate.models import config, devices
from rubricate.models.finetuning import loop, task
from rubricate.models.members.encoder_heads import EncoderHeadsMember

TEXTS = ["The birch grew 3 feet each year.", "The oak is taller. " + "It is so old, and " * 30]


@pytest.fixture(scope="module", autouse=True)
def _small_config():
    with pytest.MonkeyPatch.context() as patch:
        small_config = replace(config.FEW_LABELS_CONFIG, folds=2, forest_trees=5, boosting_rounds=5)
        patch.setattr(config, "BEST_CONFIG", small_config)
        patch.setattr(loop, "MAX_EPOCHS", 2)
        patch.setattr(loop, "LEARNING_RATE", 3e-3)
        patch.setattr(devices, "CPU_PROFILE", replace(devices.CPU_PROFILE, finetuning_tokens=128))
        # With a one-step warm-up, the first round always lowers the validation loss.
        patch.setattr(task, "WARM_UP_EPOCHS", 1)
        patch.setattr(task, "WARM_UP_STEPS", 1)
        yield


@pytest.fixture(scope="module")
def train_grader(answers, rubric, tiny_encoder):
    training_answers = [*answers[:100], replace(answers[100], text=TEXTS[1])]
    levels_only_rubric = rubric.with_changes(criteria=[], misconceptions=[])
    return lambda **options: Grader.train(
        training_answers,
        levels_only_rubric,
        preset="best",
        encoder=tiny_encoder,
        device="cpu",
        **options,
    )


@pytest.fixture(scope="module")
def finetuned_grader(train_grader):
    return train_grader()


def get_expected_levels(grader):
    return [grade.expected_level for grade in grader.grade(TEXTS)]


def has_encoder_changed(grader):
    frozen_states, tuned_states = (
        encoder.encode_texts(encoder.tokenize(TEXTS[:1]))[0]
        for encoder in grader._model.encoders.values()
    )
    return not torch.allclose(frozen_states, tuned_states, atol=1e-4)


def test_finetuning_changes_encoder_and_lowers_loss(finetuned_grader):
    assert has_encoder_changed(finetuned_grader)
    assert "lowered it by" in finetuned_grader.summary.warnings[-1]


def test_finetuned_model_reloads_and_explains(finetuned_grader, tmp_path):
    finetuned_grader.save(tmp_path / "model")
    loaded = Grader.load(tmp_path / "model", "cpu")
    assert get_expected_levels(loaded) == pytest.approx(
        get_expected_levels(finetuned_grader), abs=1e-5
    )
    for method in ("states", "embeddings"):
        [explanation] = loaded.explain(TEXTS[:1], method=method)
        assert explanation.phrases
        assert explanation.reliable


def test_interrupted_run_resumes_to_identical_model(
    finetuned_grader, train_grader, tmp_path, caplog
):
    def raise_interrupt(stage, completed, total):
        if stage.startswith("Fine-tuning") and completed > 0.6 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_grader(checkpoint=tmp_path / "checkpoint", progress=raise_interrupt)
    with caplog.at_level("INFO", "rubricate"):
        resumed = train_grader(checkpoint=tmp_path / "checkpoint")
    assert "min on this CPU" in caplog.text
    assert "Resuming from round 2 of 4" in caplog.text
    assert get_expected_levels(resumed) == pytest.approx(
        get_expected_levels(finetuned_grader), abs=1e-5
    )


def test_rising_loss_stops_early_and_drops_finetuned_member(train_grader, monkeypatch):
    monkeypatch.setattr(loop, "LEARNING_RATE", 30.0)
    monkeypatch.setattr(loop, "EARLY_STOPPING_ROUNDS", 1)
    grader = train_grader()
    assert "ran 1 of 4 rounds" in grader.summary.warnings[-1]
    member = grader._model.ensembles[0].get_member(EncoderHeadsMember)
    assert list(grader._model.encoders) == list(member.head_ensembles) == ["encoder"]


def test_unrelated_file_at_checkpoint_path_is_not_overwritten(train_grader, tmp_path):
    (tmp_path / "notes").write_text("user data")
    with pytest.raises(RubricateError, match="not a checkpoint"):
        train_grader(checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "user data"


def test_items_on_different_scales_share_adapters(answers, tiny_encoder):
    item_a_answers = [replace(answer, item="a") for answer in answers[:30]]
    item_b_answers = [
        replace(answer, item="b", marks={"r": str(index % 2)})
        for index, answer in enumerate(answers[30:60])
    ]
    unlabeled_item_rubric = Rubric(items={"c": {"levels": [0, 1], "references": [TEXTS[0]]}})
    all_answers = [*item_a_answers, *item_b_answers, replace(answers[0], item="c", marks={})]
    grader = Grader.train(
        all_answers, unlabeled_item_rubric, preset="best", encoder=tiny_encoder, device="cpu"
    )
    assert [grade.item for grade in grader.grade(all_answers[::30])] == ["a", "b", "c"]
    assert grader.refit(item_a_answers).grade(TEXTS, item="a")[0].label


def test_review_policy_is_fitted_on_the_final_ensembles_held_out_answers(finetuned_grader):
    [ensemble] = finetuned_grader._model.ensembles
    outcome = finetuned_grader.summary.warnings[-1]
    assert f"on {ensemble.review_policy.answer_count} held-out answers" in outcome
    assert 0 < ensemble.review_policy.answer_count < 0.6 * sum(ensemble.label_counts.values())
