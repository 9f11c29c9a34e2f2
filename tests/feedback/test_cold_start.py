import csv
from dataclasses import replace

import pytest

from rubricate import Answer, Grader, Rubric, RubricateError

LIGHT = "The leaves absorb energy from sunlight."
WATER = "The roots take up water from the soil."
TEXTS_BY_LEVEL = ["It likes a sunny pot.", LIGHT, f"{WATER} {LIGHT}"]


def predict_labels(grader, texts, **options):
    return [grade.label for grade in grader.grade(texts, **options)]


def test_rubric_without_labels_gives_provisional_grades(
    provisional_grader, provisional_model_directory
):
    loaded_grader = Grader.load(provisional_model_directory)
    assert loaded_grader.provisional
    assert predict_labels(loaded_grader, TEXTS_BY_LEVEL) == ["0", "1", "2"]
    assert loaded_grader.feedback(TEXTS_BY_LEVEL) == provisional_grader.feedback(TEXTS_BY_LEVEL)
    assert all(
        grade.review and "provisional" in grade.review_reason
        for grade in loaded_grader.grade(TEXTS_BY_LEVEL)
    )
    assert not loaded_grader.summary.scorecards


def test_required_counts_are_parsed_from_level_descriptions(plant_rubric, tiny_encoder):
    binary_rubric = plant_rubric.with_changes(
        levels=["0", {"label": "1", "description": "One or more needs"}]
    )
    assert predict_labels(
        Grader.train([], binary_rubric, encoder=tiny_encoder), TEXTS_BY_LEVEL
    ) == ["0", "1", "1"]


def test_references_without_criteria_grade_multiple_items(tiny_encoder):
    answers = [Answer("1", "no idea", "a", reference=LIGHT), Answer("2", "", "b", reference=WATER)]
    grader = Grader.train(answers, encoder=tiny_encoder)
    assert predict_labels(grader, [LIGHT, WATER], item="a") == ["1", "0"]
    assert predict_labels(grader, [LIGHT, WATER], item="b") == ["0", "1"]


def test_train_without_labels_or_concepts_suggests_score_and_rubric_flags(tiny_encoder):
    with pytest.raises(RubricateError, match=r"--score.*--rubric"):
        Grader.train(["a", "b"], Rubric(levels=["0", "1"]), encoder=tiny_encoder)


def test_group_clusters_similar_answers_and_separates_denials_outliers_and_blanks(
    provisional_grader,
):
    texts = [LIGHT, "", "the leaves absorb energy from the sunlight", "Football!", LIGHT.upper()]
    texts += ["The leaves do not absorb energy from sunlight.", " "]
    assert [sorted(group) for group in provisional_grader.group(texts)] == [
        [0, 2, 4],
        [3],
        [5],
        [1, 6],
    ]


def test_suggest_skips_labeled_blank_and_duplicate_answers(provisional_grader):
    texts = [LIGHT, LIGHT, "", WATER, WATER, WATER, "Football!"]
    answers = [
        Answer(str(index), text, marks={} if index else {"r": "1"})
        for index, text in enumerate(texts)
    ]
    assert provisional_grader.suggest(answers, 5) == [3, 6]
    assert provisional_grader.suggest(answers, 1) == [3]


def test_refit_stays_provisional_until_enough_labels(grader, answers, monkeypatch):
    def keep_first_labels(count):
        return [
            answer if row < count else replace(answer, marks={})
            for row, answer in enumerate(answers[:90])
        ]

    few_label_grader = grader.refit(keep_first_labels(3))
    few_label_grader.group(answers[:90])
    encoded_tokens = []
    encoder_class = type(grader._model.encoder)
    encode_texts = encoder_class.encode_texts

    def record_tokens(self, tokens, *args, **kwargs):
        encoded_tokens.extend(tokens)
        return encode_texts(self, tokens, *args, **kwargs)

    monkeypatch.setattr(encoder_class, "encode_texts", record_tokens)
    many_label_grader = few_label_grader.refit(keep_first_labels(85))
    assert (few_label_grader.provisional, many_label_grader.provisional) == (True, False)
    assert many_label_grader.summary.scorecards[0].rows["vote"].count > 80
    # Only the rubric and the anomaly detector's synthetic negatives miss the encoder cache.
    answer_tokens = grader._model.encoder.tokenize([answer.text for answer in answers[:90]])
    assert not any(tokens in encoded_tokens for tokens in answer_tokens if tokens.ids)
    assert len(encoded_tokens) < 85


def test_train_and_group_commands_write_labeling_sheet_without_labels(
    plant_rubric, unlabeled_texts, tiny_encoder, run_cli, tmp_path
):
    plant_rubric.save(tmp_path / "rubric.yaml")
    rows = "".join(f"s{index},{text}\n" for index, text in enumerate(unlabeled_texts))
    (tmp_path / "class.csv").write_text("id,text\n" + rows)
    train_command = ("train", tmp_path / "class.csv", "--rubric", tmp_path / "rubric.yaml")
    train_result = run_cli(*train_command, "--encoder", tiny_encoder, "--out", tmp_path / "model")
    assert "provisional" in train_result.out
    group_command = (
        "group",
        tmp_path / "model",
        tmp_path / "class.csv",
        "--out",
        tmp_path / "sheet.csv",
    )
    assert run_cli(*group_command, "--suggest", 3).code == 0
    rows = list(csv.DictReader((tmp_path / "sheet.csv").read_text().splitlines()))
    assert sorted(row["text"] for row in rows) == sorted(unlabeled_texts)
    assert sorted(row["suggested"] for row in rows if row["suggested"]) == ["1", "2", "3"]
    (tmp_path / "sheet.csv").write_text("id,text,score\n1,oak,2\n")
    assert "may hold your edits" in run_cli(*group_command).err
