"""Regression tests for defects reported in similar tools. README.md has the full list."""

import ast
import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rubricate
from rubricate import Answer, Grader, Method, Rubric
from rubricate.app.streamlit_server import build_streamlit_flags
from rubricate.app.workspace import Workspace, exporting
from rubricate.app.workspace.marking import MarkingState
from rubricate.audit import evaluate_scores
from rubricate.models.combiner import EnsembleCombiner
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.rubric import ParsedLabel

NUMERIC_IDS = ["007", "7", "1E1"]


@pytest.fixture
def create_graded_project(tmp_path, rubric, model_directory):
    def create_project(answers):
        model_path = os.path.relpath(model_directory, tmp_path)
        project = Workspace(tmp_path).create_project("Quiz", answers, rubric, model_path=model_path)
        project.grade_answers()
        return project

    return create_project


@pytest.mark.parametrize(
    ("command", "file_name"),
    [
        ("grade", "o.csv"),
        ("grade", "o.xlsx"),
        ("grade", "o.parquet"),
        ("explain", "o.jsonl"),
        ("feedback", "o.jsonl"),
    ],
)
def test_numeric_ids_stay_strings_in_every_output(
    run_cli, model_directory, tmp_path, command, file_name
):
    (tmp_path / "a.csv").write_text("id,text\n" + "".join(f"{id},the oak\n" for id in NUMERIC_IDS))
    output_path = tmp_path / file_name
    assert run_cli(command, model_directory, tmp_path / "a.csv", "--out", output_path).code == 0
    readers = {
        ".csv": lambda: pd.read_csv(output_path, dtype=str),
        ".xlsx": lambda: pd.read_excel(output_path, dtype=object, engine="openpyxl"),
        ".parquet": lambda: pd.read_parquet(output_path),
        ".jsonl": lambda: pd.read_json(output_path, lines=True, dtype=False),
    }
    assert list(readers[output_path.suffix]()["id"]) == NUMERIC_IDS


def test_undefined_kappa_is_serialized_as_null(tmp_path):
    table = pd.DataFrame({"score": [1, 1], "machine": [1, 1]})
    evaluate_scores("machine", table).save(tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    kappas = [row for row in report["agreement"] if row["statistic"] == "kappa"]
    assert kappas
    assert all(row["value"] is None and row["reason"] for row in kappas)


def test_subgrade_tie_resolves_to_level_and_is_flagged(create_graded_project):
    orders = permutations(["1A", "1B", "1C"])
    tied_answers = [
        Answer("1", "oak", marks=dict(zip("xyz", order, strict=True))) for order in orders
    ]
    entries = create_graded_project(tied_answers).get_entries()
    assert [(entry.human_label, entry.raters_disagree) for entry in entries] == [("1", True)] * 6


def test_probabilities_match_across_grade_explain_and_reload(grader, model_directory):
    text = "B grew faster"
    [grade] = grader.grade(text)
    [explanation] = grader.explain(text)
    [reloaded_grade] = Grader.load(model_directory, "cpu").grade(text)
    for actual in (explanation.grade, reloaded_grade):
        assert actual.probabilities == pytest.approx(grade.probabilities, abs=1e-7)
    assert sum(grade.probabilities.values()) == pytest.approx(1)


def test_improbable_level_from_cut_points_gives_way_to_a_probable_one():
    target_encoder = OrdinalTargetEncoder(Rubric(levels=list(range(6))))
    labels = [ParsedLabel(level) for level in range(6)] * 2
    targets = np.array([target_encoder.encode_ratings([label]) for label in labels])
    combiner = replace(
        EnsembleCombiner.fit(target_encoder, np.stack([targets] * 3, axis=1), targets, labels),
        cut_points=[0.4, 1.4, 2.4, 3.4, 4.4],
        calibration=[1.0, 0.0, 1.0],
    )
    prediction = combiner.predict(target_encoder, np.array([[[0.8, 0.6, 0.55, 0.45, 0.1]] * 3]))
    assert prediction.level_probabilities[0] == pytest.approx(
        [0.2, 0.2, 0.05, 0.1, 0.35, 0.1], abs=0.01
    )
    assert (prediction.labels[0].level, round(prediction.confidences[0], 2)) == (4, 0.35)


def test_confidence_is_bounded_by_level_probability_and_flagged_if_low(grader, answers):
    grades = [grade for grade in grader.get_oof_grades(answers) if grade]
    assert all(grade.confidence <= grade.probabilities[grade.level] + 1e-9 for grade in grades)
    improbable_grades = [grade for grade in grades if grade.probabilities[grade.level] < 0.3]
    assert improbable_grades
    assert all(grade.review for grade in improbable_grades)


@pytest.mark.parametrize("method", ["states", "embeddings:pad"])
def test_explainer_and_grader_compute_same_function(grader, method):
    """At 512 steps the integration error is negligible, so any residual is a model mismatch."""
    [explanation] = grader.explain("B grew faster", method=replace(Method.parse(method), steps=512))
    [grade] = grader.grade("B grew faster")
    assert explanation.value == pytest.approx(grade.expected_level, abs=1e-5)
    assert explanation.baseline + sum(explanation.members.values()) == pytest.approx(
        explanation.value, abs=2e-3
    )


@pytest.mark.parametrize("text", ["I don't know", "é 🌳  grew <mask> </s> 3.5"])
def test_phrases_align_with_word_boundaries(grader, text):
    [explanation] = grader.explain(text)
    assert explanation.phrases
    phrases = sorted(explanation.phrases, key=lambda phrase: phrase.start)
    offsets = [offset for phrase in phrases for offset in (phrase.start, phrase.end)]
    assert offsets == sorted(offsets)
    for phrase in explanation.phrases:
        assert phrase.text == text[phrase.start : phrase.end] != ""
        for adjacent in (text[phrase.start - 1 : phrase.start], text[phrase.end : phrase.end + 1]):
            assert not adjacent.isalnum()
            assert adjacent not in ("'", ".")


def test_completeness_holds_for_every_imbalanced_class(tiny_encoder):
    words = ["taller"] * 42 + ["older"] * 12 + ["rate"] * 6
    labels = {"taller": "0", "older": "1", "rate": "2"}
    answers = [
        Answer(str(index), f"oak {index} {word}", marks={"r": labels[word]})
        for index, word in enumerate(words)
    ]
    grader = Grader.train(answers, encoder=tiny_encoder, device="cpu")
    for word, foil in (("taller", "1"), ("older", "2"), ("rate", "0")):
        [explanation] = grader.explain(f"oak {word}", against=foil, method=Method(steps=256))
        assert explanation.target == f"{labels[word]} rather than {foil}"
        assert explanation.baseline + sum(explanation.members.values()) == pytest.approx(
            explanation.value, abs=5e-3
        )


def test_only_public_transformers_names_are_imported():
    import transformers

    imported = [
        (node.module, alias.name)
        for path in Path(rubricate.__file__).parent.rglob("*.py")
        if "from transformers" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("transformers")
        for alias in node.names
    ]
    assert imported
    public_names = {*dir(transformers), "logging"}
    assert [(module, name) for module, name in imported if name not in public_names] == []


def test_import_on_macos_limits_openmp_to_one_thread(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "environ", {})
    runpy.run_path(rubricate.__file__)
    assert os.environ["OMP_NUM_THREADS"] == "1"


def test_label_overrides_persist_across_queue_changes_and_reload(
    create_graded_project, answers, tmp_path
):
    project = create_graded_project([replace(answer, marks={}) for answer in answers[:12]])
    expected_labels = {}
    for label in ("3", "1C", "0"):
        # Each label shortens the queue, so index 1 is a different answer in each iteration.
        index = MarkingState.from_project(project).build_queue("")[1]
        project.assign_label([index], label)
        expected_labels[project.answers[index].id] = label
    rows = exporting.build_export_rows(Workspace(tmp_path).get_project(project.id))
    assert {row["id"]: row["label"] for row in rows if row["source"] == "person"} == expected_labels
    assert len(expected_labels) == 3


def test_streamlit_flags_override_address_and_telemetry_in_local_config(tmp_path):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text(
        '[server]\naddress = "0.0.0.0"\nfileWatcherType = "poll"\n'
        "[browser]\ngatherUsageStats = true\n"
    )
    flags = build_streamlit_flags("127.0.0.1", 8501, student=False)
    command = [sys.executable, "-m", "streamlit", "config", "show", *flags]
    config_output = subprocess.check_output(command, cwd=tmp_path, text=True)
    expected_settings = {
        'address = "127.0.0.1"',
        'fileWatcherType = "none"',
        "gatherUsageStats = false",
    }
    assert expected_settings < set(map(str.strip, config_output.splitlines()))


def test_keyword_list_and_pasted_question_are_flagged(grader, rubric):
    for grade in grader.grade(["tree growth rate height compare", rubric.question]):
        assert grade.review
