"""The essay preset, through the public API."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from rubricate import Grader, Rubric
from rubricate.app.api.routes import make_api
from rubricate.app.workspace import Workspace
from rubricate.audit import audit, evaluate
from rubricate.platform.errors import InputError
from rubricate.platform.metrics import quadratic_weighted_kappa

# A random encoder does not represent topics, so this passage also differs in its characters.
OFF_TOPIC_TEXT = (
    " WHISK SIX JUMBO EGGS WITH VANILLA SYRUP, CHILL THOROUGHLY, GARNISH WITH KUMQUATS."
)


def assert_completeness(explanation):
    parts = [*explanation.phrases, *explanation.features]
    word_total = sum(weight for *_, weight in explanation.words)
    assert explanation.baseline + sum(part.weight for part in parts) == pytest.approx(
        explanation.value, abs=1e-3
    )
    assert sum(explanation.scales.values()) == pytest.approx(explanation.members["essay"], abs=1e-6)
    for passages in (explanation.sentences, explanation.paragraphs):
        assert sum(passage.weight for passage in passages) == pytest.approx(word_total)


def get_trait_rating(essay, trait_name):
    return float(essay.traits[trait_name][0])


def test_four_members_learn_wide_scale_and_traits(essay_grader, test_essays):
    grades = essay_grader.grade(test_essays)
    y_true = [int(essay.marks["score"]) for essay in test_essays]
    assert list(grades[0].votes) == ["encoder", "forest", "xgboost", "essay"]
    assert quadratic_weighted_kappa(y_true, [int(grade.label) for grade in grades]) > 0.8
    multiscale_levels = [grade.votes["essay"].expected_level for grade in grades]
    assert np.corrcoef(y_true, multiscale_levels)[0, 1] > 0.5
    for trait_name in ("content", "conventions"):
        ratings = [get_trait_rating(essay, trait_name) for essay in test_essays]
        scores = [grade.traits[trait_name].score for grade in grades]
        assert np.corrcoef(ratings, scores)[0, 1] > 0.7
    # Nearly every label is rare on a wide scale, which must not cause warnings or review flags.
    assert not essay_grader.summary.warnings
    assert np.mean([grade.review for grade in grades]) < 0.5


def test_grade_is_invariant_to_reloading_and_batch(essay_grader, test_essays, tmp_path):
    essay_grader.save(tmp_path / "model")
    loaded, essays = Grader.load(tmp_path / "model"), test_essays[:6]
    *grades, blank_grade, short_grade, _ = essay_grader.grade([*essays, "", "no", "🌳"])
    assert loaded.summary == essay_grader.summary
    assert (blank_grade.expected_level, blank_grade.traits) == (0, {})
    assert short_grade.expected_level < min(grade.expected_level for grade in grades)
    assert "far shorter" in short_grade.review_reason
    for essay, expected in zip(essays, grades, strict=True):
        [actual] = loaded.grade([essay])
        assert actual.expected_level == pytest.approx(expected.expected_level, abs=1e-3)
        assert actual.traits["content"].score == pytest.approx(
            expected.traits["content"].score, rel=1e-3
        )


def test_essay_of_5000_words_is_not_truncated(essay_grader, train_essays):
    words = " ".join(essay.text for essay in train_essays).split()[:5000]
    # The suffixes stop preprocessing from removing sentences as duplicates.
    text = " ".join(word if index % 4 else f"{word}{index}" for index, word in enumerate(words))
    [explanation] = essay_grader.explain([text + " The birch grew fastest"])
    _, last_word_end, last_word_weight = explanation.words[-1]
    assert last_word_end == len(explanation.text)
    assert last_word_weight != 0
    assert_completeness(explanation)


@pytest.mark.parametrize("against", [None, "runner-up"])
def test_explanation_is_complete_by_phrase_sentence_paragraph_and_scale(
    essay_grader, test_essays, against
):
    for explanation in essay_grader.explain(test_essays[:4], against=against):
        assert_completeness(explanation)
        text = explanation.text
        paragraphs = [text[passage.start : passage.end] for passage in explanation.paragraphs]
        assert paragraphs == text.split("\n\n")
        assert len(explanation.scales) > 1
        assert "By paragraph, sentence and scale" in explanation.to_html()
    for explanation in essay_grader.explain(["", "...", "no"], against=against):
        assert explanation.completeness_error < 1e-2


def test_explain_rejects_unsupported_method(essay_grader, test_essays):
    with pytest.raises(InputError, match="Leave out the method occlusion"):
        essay_grader.explain(test_essays[:1], method="occlusion")


def test_duplication_is_ignored_and_off_topic_passage_is_penalized(essay_grader, test_essays):
    texts = [essay.text for essay in test_essays if len(essay.text.split()) > 130][:8]
    original_grades = essay_grader.grade(texts)
    duplicated_grades = essay_grader.grade([f"{text} {text}" for text in texts])
    assert [grade.label for grade in duplicated_grades] == [
        grade.label for grade in original_grades
    ]

    explanations = essay_grader.explain([text + OFF_TOPIC_TEXT for text in texts])
    explanation, original_grade = next(
        pair for pair in zip(explanations, original_grades, strict=True) if pair[0].unrelated
    )
    passage = explanation.unrelated
    assert explanation.value < original_grade.expected_level
    assert "unrelated" not in original_grade.review_reason
    assert "VANILLA SYRUP" in explanation.text[passage.start : passage.end]
    assert passage.weight < 0
    assert "unrelated" in explanation.grade.review_reason
    assert_completeness(explanation)
    assert "leave the topic" in essay_grader.feedback([explanation.text])[0].message


def test_feedback_names_strongest_and_weakest_traits(essay_grader, test_essays):
    text = max(
        test_essays,
        key=lambda essay: (
            get_trait_rating(essay, "content") - get_trait_rating(essay, "conventions")
        ),
    ).text
    [draft] = essay_grader.feedback(["My favourite colour. " + text])
    assert (
        "Your strongest area is content. The area to work on next is conventions." in draft.message
    )
    first_typo = next(word for word in text.split() if "q" in word and word.islower())
    assert f"Check the spelling of “{first_typo}”" in draft.message
    assert draft.strength
    assert draft.strength in text
    assert [trait.name for trait in draft.traits] == ["content", "conventions"]
    assert draft.to_row()["conventions_comment"].startswith("Proofread")


def test_refit_without_traits_keeps_preset_and_feedback(essay_grader, train_essays, test_essays):
    refitted = essay_grader.refit([replace(essay, traits={}) for essay in train_essays[:24]])
    shortest_essay = min(test_essays, key=lambda essay: len(essay.text))
    [draft] = refitted.feedback([shortest_essay])
    assert refitted.reads_essays
    assert not draft.traits
    assert "Develop your ideas" in draft.message


def test_preset_supports_subgrades_and_several_items(answers, rubric, tiny_encoder):
    answers = [replace(answer, item="ab"[index % 2]) for index, answer in enumerate(answers[:60])]
    grader = Grader.train(
        answers, Rubric(levels=rubric.levels), preset="essay", encoder=tiny_encoder, device="cpu"
    )
    explanations = grader.explain(answers[:12], against="runner-up")
    assert any(explanation.grade.subgrade for explanation in explanations)
    for explanation in explanations:
        if explanation.sentences:
            assert_completeness(explanation)


def test_evaluate_and_audit_support_essays(essay_grader, train_essays):
    report = evaluate(essay_grader, train_essays)
    assert "essay" in set(report.agreement["system"])
    confidence_statistics = report.confidence.set_index("statistic")["value"]
    assert abs(confidence_statistics["overconfidence"]) < 0.15
    surface_features = audit(essay_grader, train_essays, edits=2).surface.set_index("feature")
    assert surface_features.loc["length", "verdict"] == "rewarded"


def test_api_returns_essay_fields(essay_grader, test_essays):
    with TestClient(make_api(essay_grader), base_url="http://127.0.0.1") as client:
        for route, field in (("grade", "traits"), ("explain", "scales"), ("feedback", "traits")):
            response = client.post(f"/{route}", json={"answers": [test_essays[0].text]})
            [result] = response.json()["results"]
            assert result[field]


def test_commands_support_continuous_target(run_cli, essay_table, tiny_encoder, tmp_path):
    texts_path, model_directory = tmp_path / "texts.csv", tmp_path / "model"
    grades_path, explanations_path = tmp_path / "grades.csv", tmp_path / "explanations.jsonl"
    easiness = -np.log(essay_table["essay"].str.len()) + 6.123456
    essay_table[["id", "essay"]].assign(easiness=easiness)[:40].to_csv(texts_path, index=False)
    options = ["--score", "easiness", "--encoder", tiny_encoder, "--preset", "essay"]
    result = run_cli("train", texts_path, "--out", model_directory, *options)
    assert "The essay model reads pieces of" in result.out

    essay_table[["id", "essay"]][40:60].to_csv(texts_path, index=False)
    assert run_cli("grade", model_directory, texts_path, "--out", grades_path).code == 0
    assert np.abs(pd.read_csv(grades_path)["label"] - easiness[40:60].to_numpy()).mean() < 0.15
    assert run_cli("explain", model_directory, texts_path, "--out", explanations_path).code == 0
    assert json.loads(explanations_path.read_text().splitlines()[0])["paragraphs"]


def test_training_rejects_non_numeric_trait_rating(train_essays, tiny_encoder):
    essays = list(train_essays)
    essays[3] = replace(essays[3], traits={"content": ["4x"]})
    with pytest.raises(InputError, match="'4x' for the trait content"):
        Grader.train(essays, preset="essay", encoder=tiny_encoder)


def test_workspace_defaults_to_essay_preset_for_long_texts(train_essays, tiny_encoder, tmp_path):
    long_essays = [essay for essay in train_essays if len(essay.text.split()) >= 150][:10]
    project = Workspace(tmp_path, str(tiny_encoder)).create_project("Essays", long_essays, Rubric())
    project.train_grader()
    assert "essay" in project.get_entries()[0].grade.votes
    project.train_grader(as_essays=False)
    assert not project.reads_essays
    assert any("--preset essay" in warning for warning in project.grader.summary.warnings)
