import subprocess
import sys
import time
from fractions import Fraction
from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate.models.verification.numbers.checker import MAX_DETECTION_COUNT, NumberChecker
from rubricate.models.verification.numbers.units import UNITS, compute_factor
from rubricate.platform.rubric import Rubric

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)
CHECKER = NumberChecker(
    Rubric(question="It moved 20 feet in 5 years.", references=["4 feet per year", "9 or 10"])
)
ARITHMETIC_CHECKER = NumberChecker(Rubric())
OPERATIONS = [
    (["+", " + ", " plus "], Fraction.__add__),
    (["-", " − ", " minus "], Fraction.__sub__),
    (["*", " x ", "×", " times "], Fraction.__mul__),
    (["/", " ÷ ", " divided by "], Fraction.__truediv__),
]
FRAGMENTS = [
    *"0129.,:+-*/^()=<>≈%$!²½\n ",
    *[
        "10",
        "1,000",
        "1e99",
        " x ",
        " is ",
        " of ",
        " in ",
        " or ",
        " to ",
        " and ",
        "one ",
        "half",
    ],
    *[" feet", " years", " inches", " per year", " m", " cats", " squared", " hundred", " so "],
    *["subtract ", " from ", "about ", " minus ", "ſix", " daİly", "٣"],
]


@st.composite
def draw_calculation(draw):
    """Return an expression's text and its exact value."""
    second, first = sorted(draw(st.tuples(st.integers(2, 5000), st.integers(2, 5000))))
    symbols, operation = draw(st.sampled_from(OPERATIONS))
    number_format = draw(st.sampled_from(["d", ",d"]))
    text = f"{first:{number_format}}{draw(st.sampled_from(symbols))}{second:{number_format}}"
    return text, operation(Fraction(first), Fraction(second))


@SEEDED
@given(draw_calculation(), st.sampled_from(["=", " = ", " is ", " ≈ "]), st.integers(0, 4))
def test_true_rounded_statement_has_no_detection(calculation, relation, decimal_count):
    expression, value = calculation
    text = f"So {expression}{relation}{float(value):.{decimal_count}f}."
    assert ARITHMETIC_CHECKER.find_conflicts(text) == []


@SEEDED
@given(draw_calculation())
def test_clearly_false_statement_is_verified(calculation):
    expression, value = calculation
    [detection] = ARITHMETIC_CHECKER.find_conflicts(f"So {expression} = {int(value) * 2 + 7}.")
    assert detection.is_verified


@SEEDED
@given(st.one_of(st.text(), st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)))
def test_arbitrary_text_gives_ordered_spans_within_text(text):
    for checker in (
        CHECKER,
        NumberChecker(Rubric(question=text[::2], references=[text[1:] + "1"])),
    ):
        detections = checker.find_conflicts(text)
        assert all(0 <= d.start < d.end <= len(text) and d.conflicts_with for d in detections)
        assert all(first.end <= second.start for first, second in pairwise(detections))


@pytest.mark.parametrize(
    "fragment",
    ["9", " ", "(", "1+", "9^", "1,", "one ", "2+2=5 ", "2+2=4. ", "7 feet in 2 years so ", "a"],
)
def test_long_text_takes_bounded_time(fragment):
    text = "1 " + fragment * (50_000 // len(fragment)) + "2 = 3"
    start_time = time.process_time()
    assert len(CHECKER.find_conflicts(text)) <= MAX_DETECTION_COUNT
    assert time.process_time() - start_time < 10


@pytest.mark.parametrize("text", ["9^9^9^9 = 1", "1 / 0 = 5", "(-8)^0.5 = 2", "2 + () = 3"])
def test_undefined_expression_has_no_detection(text):
    assert ARITHMETIC_CHECKER.find_conflicts(text) == []


def test_every_unit_converts_to_the_others_of_its_dimension():
    for source, target in product(set(UNITS.values()), repeat=2):
        if source.dimension == target.dimension:
            assert compute_factor(source, target) * compute_factor(target, source) == pytest.approx(
                1
            )


def test_pint_is_imported_only_to_compare_different_units():
    script = """
import sys
from rubricate.models.verification.numbers.checker import NumberChecker
from rubricate.platform.rubric import Rubric
checker = NumberChecker(Rubric(references=["It grew 4 feet per year."]))
assert checker.find_conflicts("It grew 20 feet in 5 years, so 7 feet per year.")
assert "pint" not in sys.modules
assert not checker.find_conflicts("It grew 48 inches per year.")
assert "pint" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
