"""The verification stage's effect on grades, explanations and drafts. The answers are synthetic."""

import csv
from dataclasses import replace

import pytest

from rubricate import Grader

CORRECT = (
    "The birch grew faster. 22 - 2 = 20 and 20 / 5 = 4 feet per year. "
    "For the oak 36 - 6 = 30 and 30 / 15 = 2 feet per year."
)
MISCALCULATED = CORRECT.replace("20 / 5 = 4", "20 / 5 = 7")


@pytest.fixture(scope="module")
def unverified_grader(grader):
    """The same members, without the verification stage."""
    ensembles = [replace(ensemble, verifier=None) for ensemble in grader._model.ensembles]
    return Grader(replace(grader._model, ensembles=ensembles))


def test_wrong_calculation_caps_the_level_and_is_reported(grader, unverified_grader):
    correct, capped = grader.grade([CORRECT, MISCALCULATED])
    [uncapped] = unverified_grader.grade([MISCALCULATED])
    assert (correct.label, uncapped.label, capped.label) == ("3", "3", "2")
    assert not correct.conflicts
    assert not uncapped.conflicts

    [conflict] = capped.conflicts
    assert (conflict.kind, conflict.effect) == ("arithmetic", "capped")
    assert conflict.quote == MISCALCULATED[conflict.start : conflict.end]
    assert conflict.quote.startswith("20 / 5 = 7")
    assert conflict.conflicts_with.startswith("20 / 5 = 4")
    assert conflict.contribution == pytest.approx(capped.expected_level - uncapped.expected_level)
    assert capped.review
    assert "wrong calculation" in capped.review_reason
    assert capped.probabilities["3"] == 0
    assert sum(capped.probabilities.values()) == pytest.approx(1)


def test_conflict_below_its_cap_changes_nothing(grader, unverified_grader):
    text = "The oak because it is taller, and 36 - 22 = 10."
    [verified], [unverified] = grader.grade([text]), unverified_grader.grade([text])
    assert [(c.effect, c.contribution) for c in verified.conflicts] == [("none", 0)]
    assert (verified.label, verified.expected_level) == (
        unverified.label,
        unverified.expected_level,
    )


def test_explanation_of_a_capped_grade_adds_up(grader):
    [explanation] = grader.explain([MISCALCULATED])
    [conflict] = explanation.grade.conflicts
    assert explanation.value == pytest.approx(explanation.grade.expected_level)
    assert explanation.members["verification"] == pytest.approx(conflict.contribution)
    total = explanation.baseline + sum(explanation.members.values())
    assert total == pytest.approx(explanation.value, abs=0.05)
    strongest = min(explanation.phrases, key=lambda phrase: phrase.weight)
    assert strongest.start < conflict.end
    assert conflict.start < strongest.end


def test_draft_quotes_the_false_statement_and_does_not_praise_it(grader):
    [draft] = grader.feedback([MISCALCULATED])
    assert "division: “20 / 5 = 7" in draft.message
    assert "= 7" not in draft.strength


def test_error_that_raters_overlook_flags_without_capping(grader, answers):
    marks = {"rater1": "3"}
    overlooked = [
        replace(answers[0], id=f"x{n}", text=CORRECT.replace("5 = 4", f"5 = {n}"), marks=marks)
        for n in range(6, 30)
    ]
    [grade] = grader.refit([*answers, *overlooked]).grade([MISCALCULATED])
    assert grade.label == "3"
    assert [conflict.effect for conflict in grade.conflicts] == ["flagged"]
    assert "may have a wrong calculation" in grade.review_reason


def test_verification_turns_off_and_stays_off_in_a_refit(grader, answers):
    refitted = grader.refit(answers[:60], verify=False).refit(answers[:60])
    assert not refitted.grade([MISCALCULATED])[0].conflicts


def test_saved_model_verifies_alike(grader, model_directory):
    texts = [CORRECT, MISCALCULATED]
    assert [g.conflicts for g in Grader.load(model_directory, "cpu").grade(texts)] == [
        g.conflicts for g in grader.grade(texts)
    ]


def test_stored_grades_quote_no_training_answer(grader, answers):
    assert not any(grade.conflicts for grade in grader.get_oof_grades(answers) if grade)


def test_command_line_reports_conflicts_as_text(run_cli, model_directory, tmp_path):
    input_path, grades_path = tmp_path / "answers.csv", tmp_path / "grades.csv"
    input_path.write_text(f'id,text\na,"{MISCALCULATED}"\n', encoding="utf-8")
    assert run_cli("grade", model_directory, input_path, "--out", grades_path).code == 0
    [row] = csv.DictReader(grades_path.read_text(encoding="utf-8-sig").splitlines())
    assert "conflicts with: 20 / 5 = 4" in row["conflicts"]
    page_path = tmp_path / "page.html"
    assert run_cli("explain", model_directory, input_path, "--out", page_path).code == 0
    assert "conflicts with: 20 / 5 = 4" in page_path.read_text(encoding="utf-8")


def test_quantity_in_another_unit_is_graded_as_in_the_rubrics_unit(grader):
    in_feet = "The birch grew 4 feet per year and the oak grew 2 feet per year."
    in_inches = "The birch grew 48 inches a year and the oak grew 24 inches a year."
    expected, actual = grader.grade([in_feet, in_inches])
    assert actual.expected_level == pytest.approx(expected.expected_level)
    assert not actual.conflicts
