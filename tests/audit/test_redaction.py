import json
from dataclasses import replace

import pandas as pd
import pytest

from rubricate import Answer
from rubricate.audit import audit, evaluate
from rubricate.audit.quoting import AnswerQuoter
from rubricate.platform.text.redaction import redact_text
from rubricate.platform.text.student_names import NameMatcher

MATCHER = NameMatcher(
    [
        "Quimby, Zelda",
        "Will Brown",
        "José O'Brien (7B)",
        "Wei He",
        "王小明",
        "priya.nair22@example.org",
        "Test Student",
        "therondmitri",
    ],
    ids=["Omar Haddad", "tree-01", "20270142", "101"],
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ZELDA, zelda and Zelda's", "[name], [name] and [name]'s"),
        ("Will says it will turn brown", "[name] says it will turn brown"),
        ("i sat with will brown", "i sat with [name] [name]"),
        ("my name is will", "my name is [name]"),
        ("jose and Jose\u0301 obrien", "[name] and [name] [name]"),
        ("He grew it with Mr He", "He grew it with Mr [name]"),
        ("我和王小明一起", "我和[name]一起"),
        ("Priya, or priya.nair22@example.org", "[name], or [address]"),
        ("omar, number 20270142.", "[name], number [id]."),
        ("The work of Dmitri, or dmitri theron", "The work of [name], or [name] [name]"),
        ("Test the Tree, 101 times", "Test the Tree, 101 times"),
    ],
)
def test_names_are_masked_and_common_words_are_kept(text, expected):
    assert redact_text(text, MATCHER) == expected


@pytest.mark.parametrize(
    "number",
    [
        "202-555-0142",
        "(202) 555-0142",
        "1 202.555.0142",
        "2025550142",
        "555-0142",
        "+1 (202) 555-0142",
        "+44 (0)20 7946 0958",
        "07700 900123",
        "(02) 5550 1234",
        "06 39 98 12 34",
    ],
)
def test_phone_number_is_masked(number):
    assert redact_text(f"Mum is on {number}. Thanks", MATCHER) == "Mum is on [phone]. Thanks"


def test_phone_number_of_any_shape_is_masked_after_label():
    assert redact_text("call me on 612 34 56 78", MATCHER) == "call me on [phone]"


@pytest.mark.parametrize(
    "text",
    [
        "3.14159265358 and 0.000000001234",
        "299792458 m/s, or 1,000,000,000 or 1 000 000 000 or 10000000000",
        "1914-1918, on 01.02.2027 10:30 or 2027-01-02",
        "0 10 20 30 40 50",
        "500-1000, and 1200 - 350 = 850",
    ],
)
def test_other_numbers_are_kept(text):
    assert redact_text(text, MATCHER) == text


def test_span_that_cuts_phone_number_is_masked():
    assert redact_text("it is 202-555-0142 now", MATCHER, (10, 22)) == "[phone] now"


def test_edit_does_not_expose_misspelled_name_or_shuffled_phone_number():
    quoter = AnswerQuoter([Answer("1", "Quimby on 07700 900123", identifiers=("Quimby",))], True)
    assert quoter.quote_answer(0, edited_text="900123 Qumiby on 07700") == (
        "[phone] [name] on [phone]"
    )


@pytest.mark.parametrize("build_report", [evaluate, audit])
def test_report_masks_classmate_without_answer(build_report, make_grader, make_answers):
    rows = [
        {"id": answer.id, "Last name": "Lovell", "text": f"quimby, 07700 900123. {answer.text}"}
        | {"rater1": answer.marks["ann"], "rater2": answer.marks["bo"]}
        for answer in make_answers(80, repeat=1)
    ]
    table = pd.DataFrame([*rows, {"id": "absent", "Last name": "Quimby", "text": ""}])
    output = json.dumps(build_report(make_grader({"trials": 1}), table).to_dict())
    assert "[name], [phone]" in output
    assert not any(value in output.lower() for value in ("quimby", "qumiby", "900123"))


def test_rewarded_phrase_is_masked(make_grader, make_answers):
    answers = [
        replace(answer, text=f"{answer.text} Quimby", marks={"ann": "3"}, identifiers=("Quimby",))
        if index % 3 == 0
        else answer
        for index, answer in enumerate(make_answers(120))
    ]
    report = audit(make_grader({}), answers, quotes=False).to_dict()
    assert "[name]" in report["phrases"][0]["phrase"]
    assert "quimby" not in json.dumps(report).lower()
