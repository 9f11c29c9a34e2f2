import random
import socket
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from rubricate import Answer, Grader, Rubric, RubricateError, write_gradebook

TEXTS = ["The oak, because it is taller.", "birch: 4 feet per year, oak only 2", "idk", "🌳 </s>"]
BINARY_KEYWORDS = {"0": "no", "1": "yes"}


def generate_answers(labels, keywords, item=""):
    """Return answers of four random words, followed by the keyword of their label."""
    rng = random.Random(0)
    filler = ["oak", "birch", "tree", "feet", "tall", "old", "grew", "time"]
    return [
        Answer(
            str(index), " ".join([*rng.choices(filler, k=4), keywords[label]]), item, {"r": label}
        )
        for index, label in enumerate(labels)
    ]


def assert_grades_equal(actual_grades, expected_grades):
    for actual, expected in zip(actual_grades, expected_grades, strict=True):
        assert actual.label == expected.label
        assert actual.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
        assert actual.expected_level == pytest.approx(expected.expected_level, abs=1e-5)


def test_ensemble_beats_majority_baseline_out_of_fold(grader):
    [metrics] = grader.summary.scorecards
    assert {"encoder", "forest", "xgboost", "rater against rater"} < metrics.rows.keys()
    assert metrics.rows["vote"].qwk > 0.6
    assert metrics.rows["vote"].accuracy > 2 * metrics.rows["most common label"].accuracy


def test_expected_level_is_weighted_mean_of_members(grader):
    [grade] = grader.grade("The oak grew faster because it is taller")
    weights = grader.summary.scorecards[0].weights
    assert (grade.label, grade.level, grade.subgrade) == ("1A", "1", "A")
    assert sum(grade.probabilities.values()) == pytest.approx(1)
    assert 0 < grade.confidence <= grade.probabilities["1"]
    assert grade.expected_level == pytest.approx(
        sum(weights[name] * vote.expected_level for name, vote in grade.votes.items())
    )


def test_grade_is_invariant_to_batch(grader):
    unbatched_grades = [grader.grade([text])[0] for text in TEXTS]
    assert_grades_equal(grader.grade([*TEXTS, "the oak is old " * 200])[:-1], unbatched_grades)


def test_grade_is_invariant_to_whitespace_and_unicode_normalization(grader):
    assert_grades_equal(
        grader.grade([" the cafe\u0301  oak\nis tall "]), grader.grade(["the café oak is tall"])
    )


def test_blank_answer_gets_lowest_level_and_review_flag(grader):
    for grade in grader.grade(["", " \n", "\u200b"]):
        assert (grade.label, grade.expected_level, grade.review) == ("0", 0, True)


def test_uncertain_oof_grades_are_flagged_with_reason(grader, answers):
    oof_grades = [grade for grade in grader.get_oof_grades(answers) if grade]
    flagged_grades = [grade for grade in oof_grades if grade.review]
    assert 0.1 < len(flagged_grades) / len(oof_grades) < 0.4
    assert all(grade.review_reason for grade in flagged_grades)
    assert grader.get_oof_grades(["an answer that it never saw"]) == [None]


def test_grade_preserves_dataframe_ids(grader):
    grades = grader.grade(pd.DataFrame({"id": ["007", "7"], "answer": ["oak", None]}))
    assert [grade.id for grade in grades] == ["007", "7"]


def test_training_depends_on_seed_and_not_on_row_order(answers, tiny_encoder):
    subset = answers[:40]
    original_grades, reordered_grades, reseeded_grades = (
        Grader.train(rows, encoder=tiny_encoder, seed=seed).grade(TEXTS)
        for rows, seed in ((subset, 1), (subset[::-1], 1), (subset, 2))
    )
    assert original_grades == reordered_grades
    assert original_grades != reseeded_grades


def test_training_warns_about_absent_and_rare_labels(tiny_encoder):
    keywords = {"0": "none", "1": "taller", "1C": "total", "3": "rate"}
    answers = generate_answers(["0", "1", "3"] * 12 + ["1C"], keywords)
    grader = Grader.train(answers, encoder=tiny_encoder)
    [grade] = grader.grade(["oak tree grew rate"])
    assert (grade.label, list(grade.probabilities)) == ("3", ["0", "1", "2", "3"])
    assert "No answer has the label 2" in " ".join(grader.summary.warnings)
    assert "1C (1)" in " ".join(grader.summary.warnings)


def test_grader_learns_named_levels_and_subgrades_of_lowest_level(tiny_encoder):
    rubric = Rubric(levels=[{"label": "poor", "subgrades": ["off", "wrong"]}, "good"])
    keywords = {"poor:off": "acorns", "poor:wrong": "taller", "good": "rate"}
    answers = generate_answers(list(keywords) * 12, keywords)
    grader = Grader.train(answers, rubric, encoder=tiny_encoder)
    grades = grader.grade([f"oak tree grew {keyword}" for keyword in keywords.values()])
    assert [grade.label for grade in grades] == list(keywords)


def test_grader_learns_scale_of_40_levels(tiny_encoder):
    answers = [
        Answer(str(word_count), "oak " * word_count, marks={"r": str(word_count + 10)})
        for word_count in range(1, 41)
    ]
    grader = Grader.train(answers, encoder=tiny_encoder)
    low_grade, high_grade = grader.grade(["oak " * 5, "oak " * 35])
    assert abs(int(low_grade.label) - 15) <= 3
    assert abs(int(high_grade.label) - 45) <= 3
    assert len(low_grade.probabilities) == 40


def test_multi_item_model_conditions_on_item(tiny_encoder):
    answers = [
        *generate_answers(["0", "1"] * 25, {"0": "taller", "1": "faster"}, "speed"),
        *generate_answers(["0", "1"] * 25, {"0": "faster", "1": "taller"}, "height"),
        *generate_answers(["0", "1", "2"] * 17, {"0": "no", "1": "taller", "2": "faster"}, "wider"),
    ]
    grader = Grader.train(answers, encoder=tiny_encoder)
    queries = [Answer("x", "oak tree grew faster", item) for item in ("speed", "height", "wider")]
    assert [grade.label for grade in grader.grade(queries)] == ["1", "0", "2"]
    with pytest.raises(RubricateError, match=r"names no item\. The grader knows: height, speed"):
        grader.grade(["oak"])


def test_single_item_model_rejects_answers_to_several_items(grader):
    with pytest.raises(RubricateError, match="several items"):
        grader.grade([Answer("1", "oak", "q1"), Answer("2", "oak", "q2")])


def test_minimal_training_set_flags_every_grade(tiny_encoder):
    grader = Grader.train(generate_answers(["0", "1"] * 2, BINARY_KEYWORDS), encoder=tiny_encoder)
    assert all("only 4 answers" in grade.review_reason for grade in grader.grade(TEXTS))


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["1"] * 10, "Every answer is at level 1"), (["0", "1"], "at least 4 different answers")],
)
def test_training_rejects_too_few_levels_or_answers(tiny_encoder, labels, message):
    with pytest.raises(RubricateError, match=message):
        Grader.train(generate_answers(labels, BINARY_KEYWORDS), encoder=tiny_encoder)


def test_unknown_label_error_names_row(answers, rubric, tiny_encoder):
    invalid_answer = replace(answers[5], marks={"rater1": "7"})
    with pytest.raises(RubricateError, match=r"answers\.csv, row 7: Unknown label '7'"):
        Grader.train([*answers[:5], invalid_answer], rubric, encoder=tiny_encoder)


def test_distilbert_encoder_trains_and_explains(answers, tmp_path):
    from transformers import DistilBertConfig, DistilBertModel, DistilBertTokenizer

    special_tokens = {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "[MASK]": 4}
    texts = [answer.text for answer in answers]
    tokenizer = DistilBertTokenizer(vocab=special_tokens).train_new_from_iterator(texts, 500)
    tokenizer.save_pretrained(tmp_path)
    config = DistilBertConfig(vocab_size=500, dim=16, n_heads=2, n_layers=3, hidden_dim=16)
    DistilBertModel(config).save_pretrained(tmp_path)
    grader = Grader.train(answers[:40], encoder=tmp_path, layers=2)
    [explanation] = grader.explain(TEXTS[0], method="embeddings")
    assert explanation.phrases
    assert explanation.reliable


def test_training_rejects_empty_encoder_directory(answers, tmp_path):
    with pytest.raises(RubricateError, match="Cannot load the encoder"):
        Grader.train(answers[:40], encoder=tmp_path)


def test_training_offline_without_encoder_suggests_local_directory(answers, tmp_path, monkeypatch):
    def raise_dns_error(*_, **__):
        raise socket.gaierror("no network")

    monkeypatch.setattr(socket, "getaddrinfo", raise_dns_error)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(RubricateError, match="Offline, pass --encoder a directory"):
        Grader.train(answers)


def test_credited_repetition_and_copied_question_are_flagged(grader, rubric):
    repeated, copied = grader.grade(["4 feet per year " * 8, rubric.question])
    assert "0" not in (repeated.level, copied.level)
    assert "repeats itself" in repeated.review_reason
    assert "copies the question" in copied.review_reason


def test_renamed_item_is_resolved_by_question(tiny_encoder):
    answers = generate_answers(["0", "1"] * 4, BINARY_KEYWORDS, "101")
    answers = [replace(answer, question="Why?") for answer in answers]
    grader = Grader.train(answers, encoder=tiny_encoder)
    assert grader.grade([Answer("1", "yes", "205", question="Why?")])[0].item == "101"
    with pytest.raises(RubricateError, match="The grader knows: 101"):
        grader.grade([Answer("1", "yes", "205", question="How?")])


def test_grading_imports_no_slow_library_and_disables_telemetry(
    answers, tiny_encoder, rubric, tmp_path
):
    grader = Grader.train(
        answers[:24], rubric, encoder=tiny_encoder, sentence_encoder=tiny_encoder, device="cpu"
    )
    grader.save(tmp_path / "model")
    script = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from rubricate import Grader
Grader.load({str(tmp_path / "model")!r}, "cpu").grade(["The oak."])
print({{"transformers", "sklearn", "xgboost", "pandas"}} & set(sys.modules))
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout.split() == ["set()", "1"], process.stderr


def test_answer_with_unread_attachment_is_flagged_and_not_called_blank(grader, answers):
    attached = replace(answers[0], text="", unread="trees.docx")
    [grade] = grader.grade([attached])
    assert grade.review
    assert grade.review_reason == "Part or all of it is an attachment that could not be read."


def test_python_grades_keep_the_quizs_other_points_for_the_gradebook(grader, answers, tmp_path):
    students = [
        replace(answers[0], id=student_id, max_points=3, other_points=points, other_max_points=7)
        for student_id, points in {"101": 7, "102": 0}.items()
    ]
    grades = grader.grade(students)
    gradebook = write_gradebook(grades, tmp_path / "Quiz.csv", "canvas", include_flagged=True)
    totals = {row["ID"]: float(row["Quiz"]) for row in gradebook.rows if row["ID"]}
    assert totals == {"101": int(grades[0].level) + 7, "102": int(grades[1].level)}
