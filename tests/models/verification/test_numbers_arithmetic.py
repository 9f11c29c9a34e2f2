"""The statements in these tests are synthetic and model-labelled."""

import pytest

from rubricate.models.verification.numbers.checker import NumberChecker
from rubricate.platform.rubric import Rubric

CHECKER = NumberChecker(Rubric())


@pytest.mark.parametrize(
    ("statement", "truth"),
    [
        ("20 / 5 = 7", "20 / 5 = 4"),
        ("20÷5=5", "20÷5 = 4"),
        ("36 - 7 = 30", "36 - 7 = 29"),
        ("3 x 4 = 14", "3 x 4 = 12"),
        ("3x4=14", "3x4 = 12"),
        ("3 × -4 = 12", "3 × -4 = -12"),
        ("2^5 = 10", "2^5 = 32"),
        ("5² = 10", "5² = 25"),
        ("(22 - 2) / 5 = 6", "(22 - 2) / 5 = 4"),
        ("2(3 + 4) = 10", "2(3 + 4) = 14"),
        ("1/2 + 1/3 = 2/5", "1/2 + 1/3 = 0.833333 and 2/5 = 0.4"),
        ("1 1/2 + 2 = 5", "1 1/2 + 2 = 3.5"),
        ("1/3 = 0.5", "1/3 = 0.333333"),
        ("0.1 * 0.1 = 0.1", "0.1 * 0.1 = 0.01"),
        ("0,6 * 0,4 = 0,34", "0,6 * 0,4 = 0.24"),
        ("1,200 + 300 = 1,800", "1,200 + 300 = 1500"),
        ("$12 + $5 = $19", "$12 + $5 = 17"),
        ("2.0 x 10^3 * 2 = 5.0 x 10^3", "2.0 x 10^3 * 2 = 4000"),
        ("20 feet ÷ 5 years = 7 feet per year", "20 feet ÷ 5 years = 4 feet per year"),
        ("20 ft / 5 yr = 50 inches a year", "20 ft / 5 yr = 48 inches a year"),
        ("3 apples + 4 apples = 8 apples", "3 apples + 4 apples = 7"),
        ("20 / 5 ≈ 7", "20 / 5 = 4"),
        ("20/5 < 30/15", "20/5 > 30/15"),
        ("12 > 40", "12 < 40"),
        ("20 divided by 5 is 7", "20 divided by 5 = 4"),
        ("twenty minus six leaves twelve", "twenty minus six = 14"),
        ("two hundred and five plus ten equals 225", "two hundred and five plus ten = 215"),
        ("6 times 7 makes forty-eight", "6 times 7 = 42"),
        ("4 squared is 8", "4 squared = 16"),
        ("30% of 50 is 20", "30% of 50 = 15"),
        ("half of 30 is 20", "half of 30 = 15"),
        ("5 out of 20 is 40%", "5 out of 20 = 25%"),
        ("48 inches is 5 feet", "48 inches = 4 feet"),
        ("2 km = 200 meters", "2 km = 2000 meters"),
        ("20 feet in 5 years is 5 a year", "20 feet in 5 years is 4 a year"),
        ("20 feet in 5 years, so 7 feet per year", "20 feet in 5 years is 4 feet per year"),
        ("20 feet in 5 years is 4 inches a year", "20 feet in 5 years is 48 inches a year"),
        ("7 feet a year (20 feet in 5 years)", "20 feet in 5 years is 4 feet a year"),
        ("120 miles in 2 hours, so she drove 80 mph", "120 miles in 2 hours is 60 mph"),
        ("90 pages in 3 days is 40 pages a day", "90 pages in 3 days is 30 pages a day"),
        ("20 feet in 5 years is 70 feet in 15 years", "20 feet in 5 years is 60 feet in 15 years"),
    ],
)
def test_false_statement_is_verified_with_span_and_truth(statement, truth):
    text = f"Here 🌳 we see that {statement}. That settles it."
    [detection] = CHECKER.find_conflicts(text)
    assert (detection.kind, detection.is_verified) == ("arithmetic", True)
    assert text[detection.start : detection.end] == statement
    assert detection.conflicts_with == truth


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("22 - 2 = 20 / 5 = 7", "20 / 5 = 7"),
        ("36-6=30 30/15=3 22-2=20", "30/15=3"),
        ("rate = 20 / 5 = 7", "20 / 5 = 7"),
        ("1. 22 - 2 = 20\n2. 20 / 5 = 7", "20 / 5 = 7"),
        ("The route (2+1=4) is shorter.", "2+1=4"),
        ("The oak is not faster because 30 / 15 = 3.", "30 / 15 = 3"),
        ("If you divide 20 by 5 you get 7.", "20 by 5 you get 7"),
        ("I subtracted 2 from 22 and got 18.", "2 from 22 and got 18"),
        ("The sum of 3 and 4 is 8.", "3 and 4 is 8"),
        ("Some say it is 4, but 20 / 5 = 7.", "20 / 5 = 7"),
    ],
)
def test_only_false_part_is_reported(text, statement):
    [detection] = CHECKER.find_conflicts(text)
    assert detection.is_verified
    assert text[detection.start : detection.end] == statement


TRUE_TEXTS = """
    22 / 5 = 4.4 | 20 / 3 = 6.67 | 20 / 3 = 6.66 | 20 / 3 = 6 | 22 / 5 = 5 cars | 19 * 21 ≈ 400
    1234 * 2 = 2500 | 0.33 * 3 = 1 | 0.1 + 0.2 = 0.3 | 7 / 2 = 3 1/2 | 7 / 2 = 3½ | -2^2 = -4
    5 divided by 2 is two and a half | 27,432 / 9 = 3,048 | 0,4572 * 60 = 27,432 | 1 000 + 5 = 1005
    12 500 + 500 = 13000 | 1 / 4 = 25% | 1 / 4 * 100 = 25% | 2 million / 4 = 500,000 | 3 * 2 = 3!
    20 feet in 5 years is 48 inches a year | 48 inches is 4 feet | 1 kilobyte = 1024 bytes
    10 inches = 25 cm | 3 months is 90 days | 2 decades is 20 years
    1 hour and 30 minutes is 90 minutes
    2 feet + 6 inches = 30 inches | 4 feet * 12 = 48 inches | 20 / 5 = 48 inches | 2 (3 + 4) = 14
    2 m * 3 m = 6 m^2 | 50 cents + 75 cents = $1.25 | 22 minus 2 divided by 5 is 4 | 2 < 4
"""
NON_CALCULATIONS = """
    22 - 2 = 20 / 5 = 4 | 2 + 3 = 5 * 2 = 10 - 1 = 9 | 20/5=4,30/15=2 | 36-6=30 15/30=0.5
    2x + 3 = 7 | x + 6 - 2 = 30 | 3x-2=7 | 2m + 3 = 7 | 2 + 3 = 4 + y | n - 2 + 3 = 9 | 2 + 4 = 3 x
    sqrt(16) + 1 = 5 | log 8 + 1 = 4 | √16 + 1 = 5 | the square root of 9 + 16 = 5 | 6!/3 = 240
    int a[2+3] = 7; | if (2 + 2 == 5) | i = 0; i < 10; i += 2 | x = 5 | 7 // 2 = 3 | 10 % 3 = 1
    3/4/2020 is 2 days later | 2020-01-15 = 3 | ages 5-10 = 6 groups | 30:15 = 2:1 | 20 : 5 + 1 = 5
    17 / 5 = 3 remainder 2 | 17 / 5 = 3 r 2 | 101 + 11 = 1000 | 1 + 1 = 0 | 9 + 5 = 2 (mod 12)
    in octal 7 + 1 = 10 | 0x10 + 1 = 17 | P1 = 0-4, P2 = 4-7 | job 1 = 10 - 4 | 3 > 1 > 2
    Step 1 - 22 - 2 = 20 | 1) 22 - 2 = 20 | 1 cm = 5 km | 3/4 = 15 students | 50 + 10% = 55
    100(1.03)25 = 209 | (6 over 3) = 20 | 11 + 3 = 2 pm
    6 nCr 3 * 2 = 40 | 45 + 30 = 1 hour 15
    2 tens + 3 ones = 23 | 3 groups of 4 + 2 = 14 | the delay after 2 hours is 30 minutes
    20 divided by 5 is one way | 20 divided by 5 is 2 more than that | 5 years = 20 feet
    from 2 to 22 feet in 5 years, so 4 feet per year | 20 feet in 5 years, 30 feet in 15 years
    20 feet in 5 years and the oak grew 2 feet a year | 20 feet in 5 years, so 2 feet a year more
"""
REJECTED_TEXTS = """
    20 / 5 is not 7 | It is not true that 20 / 5 = 7 | Some might say 20 / 5 = 7, but it is 4
    20 / 5 = 7 is wrong | At first I got 20 / 5 = 7 | Is 20 / 5 = 7? | 20 / 5 ≠ 7 | 20 / 5 != 7
    Tom wrote 20 / 5 = 7 | 20 / 5 = 7. No wait, it is 4 | 20 feet in 5 years is not 7 feet a year
"""


@pytest.mark.parametrize(
    "text",
    [
        text.strip()
        for line in (TRUE_TEXTS + NON_CALCULATIONS + REJECTED_TEXTS).splitlines()
        for text in line.split("|")
        if text.strip()
    ],
)
def test_text_without_false_claim_has_no_detection(text):
    assert CHECKER.find_conflicts(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "22 - 2 / 5 = 4",
        "24/7 is 168 hours",
        "Birch - 20/5 = 7",
        "2 boxes * 3 = 72 eggs",
        "1 > 2",
        "6 over 3 = 20",
    ],
)
def test_ambiguous_statement_is_unverified(text):
    [detection] = CHECKER.find_conflicts(text)
    assert not detection.is_verified


def test_question_about_another_number_system_disables_equation_checks():
    checker = NumberChecker(Rubric(question="Add these numbers modulo 12."))
    assert checker.find_conflicts("9 + 5 = 2") == []
    assert CHECKER.find_conflicts("9 + 5 = 2")
