"""The penalty for sentences that restate the essay or the question."""

import pytest

from rubricate import Grader
from rubricate.models.members.essay.redundancy import compute_redundant_fraction
from rubricate.platform.text.clauses import split_sentence_texts

CLAIM = "Libraries give children free access to books."
UNRELATED_CLAIM = "Parks keep older residents healthy all year."


@pytest.mark.parametrize(
    ("second_sentence", "expected_fraction"),
    [
        ("Children get their free books from libraries.", 0.5),
        ("Libraries also lend films to older residents.", 0),
        (UNRELATED_CLAIM, 0),
    ],
)
def test_only_restatement_is_redundant(second_sentence, expected_fraction):
    assert compute_redundant_fraction(f"{CLAIM} {second_sentence}") == expected_fraction


def test_restated_question_is_redundant():
    question = "Should libraries give children free access to books?"
    assert compute_redundant_fraction(f"{CLAIM} {UNRELATED_CLAIM}", question) == 0.5


def test_blank_and_unpunctuated_texts_are_measured():
    assert compute_redundant_fraction("", CLAIM) == 0
    assert compute_redundant_fraction(CLAIM.replace(".", " ") * 2000) > 0.99


def test_padding_is_penalized_flagged_and_explained(essay_grader, test_essays, tmp_path):
    essay_grader.save(tmp_path / "model")
    grader, text = Grader.load(tmp_path / "model"), test_essays[0].text
    restatements = [f"So {sentence}" for sentence in split_sentence_texts(text)]
    original, padded = grader.explain([text, " ".join([text, *restatements])])
    assert "reuse the words" not in original.grade.review_reason
    assert "reuse the words" in padded.grade.review_reason
    assert padded.value <= original.value
    assert padded.reliable
