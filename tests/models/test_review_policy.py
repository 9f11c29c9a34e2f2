import numpy as np
import pytest

from rubricate import Grader
from rubricate.models.review_policy import ReviewPolicy


def test_threshold_meets_max_error_in_90_percent_of_simulations():
    rng, supported_count, violation_count = np.random.default_rng(0), 0, 0
    for _ in range(400):
        confidences = np.sort(rng.uniform(0.5, 1, 600))[::-1]
        is_error = rng.random(600) > confidences
        policy = ReviewPolicy(0, 600, confidences.tolist(), is_error.tolist())
        threshold = policy.find_threshold([""], 0.15)
        true_error_rate = (1 - threshold.below) / 2
        supported_count += threshold.supported
        violation_count += threshold.supported and true_error_rate > 0.15
    assert supported_count > 380
    assert violation_count <= 40


def test_threshold_does_not_split_tied_confidences():
    policy = ReviewPolicy(0, 200, [0.9] * 200, [False] * 100 + [True] * 100)
    assert not policy.find_threshold([""], 0.1).supported


def test_saved_threshold_meets_max_error_out_of_fold(grader, answers, run_cli, tmp_path):
    model_directory = tmp_path / "model"
    grader.save(model_directory)
    [threshold] = grader.thresholds(0.25)
    result = run_cli("threshold", model_directory, "--max-error", 0.25, "--out", model_directory)
    assert f"below {threshold.below:.3f}" in " ".join(result.out.split())
    oof_grades = Grader.load(model_directory).get_oof_grades(answers)
    is_correct = [
        grade.label in answer.marks.values()
        for grade, answer in zip(oof_grades, answers, strict=True)
        if grade and not grade.review
    ]
    assert np.mean(is_correct) >= 0.75
    assert len(is_correct) / len(answers) == pytest.approx(1 - threshold.reviewed, abs=0.03)


def test_unsupported_max_error_flags_every_grade(grader, answers):
    [threshold] = grader.thresholds(0.001)
    assert "cannot support" in str(threshold)
    assert grader.thresholds(threshold.least_supported)[0].supported
    assert all(grade.review for grade in grader.tolerating(0.001).grade(answers[:30]))


def test_threshold_command_rejects_percentage(model_directory, run_cli):
    result = run_cli("threshold", model_directory, "--max-error", 5)
    assert result.code == 1
    assert "between 0 and 1" in result.err
