"""The answers in these tests are synthetic and model-labelled."""

from pathlib import Path

import pytest

from rubricate.models.verification.numbers.checker import NumberChecker
from rubricate.platform.rubric import Rubric

RUBRIC_PATH = Path(__file__).parents[3] / "data" / "tree_growth" / "rubric.yaml"


@pytest.fixture(scope="module")
def checker():
    return NumberChecker(Rubric.load(RUBRIC_PATH))


def test_consistent_calculation_from_wrong_amounts_is_verified(checker):
    text = (
        "The birch grew faster. It gained 50 feet in 5 years, so 10 feet per year. "
        "The oak gained 90 feet in 15 years, so 6 feet per year."
    )
    detections = checker.find_conflicts(text)
    assert {(d.kind, d.is_verified, d.criterion_id) for d in detections} == {
        ("quantity", True, "equal_time")
    }
    truths = {text[d.start : d.end]: d.conflicts_with for d in detections}
    assert "20 feet in 5 years" in truths["It gained 50 feet in 5 years"]
    assert "30 feet in 15 years" in truths["The oak gained 90 feet in 15 years"]


@pytest.mark.parametrize(
    ("text", "truth", "criterion_id"),
    [
        ("The birch grew seven feet per year.", "4 feet per year", "equal_time"),
        ("The oak grew 3 feet a year.", "2 feet per year", "equal_time"),
        ("The birch grew 4 inches a year.", "4 feet per year", "equal_time"),
        ("The oak gained 35 feet.", "30 feet", "height_gained"),
        ("The oak was planted 12 years ago.", "15 years ago", ""),
    ],
)
def test_wrong_quantity_is_verified(checker, text, truth, criterion_id):
    [detection] = checker.find_conflicts(text)
    assert detection.is_verified
    assert truth in detection.conflicts_with
    assert detection.criterion_id == criterion_id


@pytest.mark.parametrize(
    "text",
    [
        "It gained 30 feet in 15 years, 2 feet per year, and the birch gained 20 feet in 5 years.",
        "It grew 48 inches a year (20 feet in 5 years) and the oak grew 24 inches a year.",
        "The birch grew about 1.2 meters per year.",
        "The birch grew 4 inches a month.",
        "The birch grew 40 feet in 10 years.",
        "In 10 years the birch gained 40 feet.",
        "In a decade the birch gained 40 feet.",
        "Each year the birch gained 4 feet.",
        "The birch grew 4.4 feet per year.",
        "The birch grew at least 3 feet per year.",
        "The oak is 14 feet taller than the birch.",
        "The oak takes 6 months to grow a foot.",
        "If the birch grew 7 feet per year it would be huge.",
        "The birch did not grow 7 feet per year.",
        "Some might say the birch grew 7 feet per year, but it grew 4.",
        "My dog is 7 years old.",
    ],
)
def test_given_derived_or_unclaimed_quantity_is_no_conflict(checker, text):
    assert checker.find_conflicts(text) == []


@pytest.mark.parametrize(
    ("reference", "accepted", "conflicting"),
    [
        ("9 or 10", ["9", "ten", "It is 10.", "not 11", "9-10"], ["11", "eight", "I think 11."]),
        ("27", ["27", "twenty-seven", "27.0", "about 30", "3 * 9"], ["26", "Twenty-six", "-27"]),
        ("1787", ["in 1787"], ["1800", "1776"]),
        ("between 5 and 8", ["6.5", "5"], ["9"]),
        ("20 ± 2 cm", ["21.5 cm", "0.19 meters"], ["23 cm"]),
        ("about 100", ["95", "110"], ["150"]),
        ("at least 18", ["18", "21", "over 20"], ["16"]),
        ("4 feet", ["48 inches", "4", "1.22 m"], ["4 inches", "5 feet", "50 inches"]),
        ("50%", ["0.5", "1/2", "50", "fifty percent"], ["40%", "1/4"]),
        ("3.14", ["3.1416", "3.1"], ["3.41"]),
        ("10 s. Putting the longest job first raises it.", ["10 seconds"], ["10 minutes", "12 s"]),
    ],
)
def test_one_number_answer_is_compared_with_reference(reference, accepted, conflicting):
    checker = NumberChecker(Rubric(references=[reference]))
    assert [text for text in accepted if checker.find_conflicts(text)] == []
    for text in conflicting:
        [detection] = checker.find_conflicts(text)
        assert (detection.kind, detection.is_verified) == ("quantity", True)
        assert reference.startswith(detection.conflicts_with)


def test_unitless_reference_takes_unit_from_question():
    checker = NumberChecker(Rubric(question="How many years is the term?", references=["2"]))
    assert checker.find_conflicts("24 months") == []
    assert checker.find_conflicts("The term is 6 years.")[0].is_verified


def test_opening_number_is_the_answer_and_later_numbers_support_it():
    checker = NumberChecker(Rubric(question="How many swings?", references=["9 or 10"]))
    assert checker.find_conflicts("10 swings, because the others got 12 and 8.") == []
    [detection] = checker.find_conflicts("11 swings, because the others got 12 and 8.")
    assert (detection.start, detection.end, detection.is_verified) == (0, 9, True)


def test_quantity_with_other_modifier_is_not_verified():
    checker = NumberChecker(Rubric(question="Find the mean waiting time.", references=["10 s"]))
    assert checker.find_conflicts("The mean waiting time is 18 s.")[0].is_verified
    assert not checker.find_conflicts("The mean turnaround time is 18 s.")[0].is_verified


def test_any_reference_is_accepted():
    checker = NumberChecker(Rubric(references=["9", "12"]))
    assert checker.find_conflicts("12") == []
    assert checker.find_conflicts("10")


def test_criterion_supplies_expected_quantity_and_misconception_does_not():
    rubric = Rubric(
        criteria=[{"id": "wait", "description": "The mean waiting time is 10 s"}],
        misconceptions=[{"id": "sum", "description": "The mean waiting time is 30 s"}],
    )
    [detection] = NumberChecker(rubric).find_conflicts("The mean waiting time is 30 seconds.")
    assert (detection.criterion_id, detection.is_verified) == ("wait", True)
    assert detection.conflicts_with == "The mean waiting time is 10 s"


def test_example_in_reference_is_not_expected():
    rubric = Rubric(references=["It shrinks tenfold, e.g. to 30 m."])
    assert NumberChecker(rubric).find_conflicts("50 m") == []


def test_identifier_is_not_compared():
    rubric = Rubric(references=["Terminal 1 is connected to the battery"])
    assert NumberChecker(rubric).find_conflicts("Terminal 4 is connected to the battery") == []
