"""The contradiction check with its default model, which is downloaded. Answers are synthetic."""

import numpy as np
import pytest
import torch

from rubricate import Rubric
from rubricate.models.encoders.entailment import (
    VERIFICATION_MODEL,
    EntailmentModel,
    VerificationModel,
)
from rubricate.models.encoders.pretrained import ModelSnapshot
from rubricate.models.verification.contradiction import ContradictionChecker

CPU = torch.device("cpu")
RUBRIC = Rubric(
    question="A metal spoon and a wooden spoon stand in hot soup. Which gets hot first?",
    levels=["0", "1", "2"],
    criteria=[
        {"id": "conducts", "description": "Metal conducts heat better than wood", "level": "2"}
    ],
)


@pytest.fixture(scope="module")
def model():
    return VerificationModel.from_pretrained(VERIFICATION_MODEL, CPU)


@pytest.mark.parametrize(
    ("text", "expected_quote"),
    [
        ("I tried it at home. Wood conducts heat better than metal.", "Wood conducts heat better"),
        ("Metal does not conduct heat better than wood.", "Metal does not"),
        ("I chose the metal. It conducts heat worse than wood.", "It conducts heat worse"),
    ],
)
def test_false_statement_is_verified_and_located(model, text, expected_quote):
    [detection] = ContradictionChecker(RUBRIC, model).find_conflicts(text, level=2)
    assert detection.is_verified
    assert detection.criterion_id == "conducts"
    assert text[detection.start : detection.end].startswith(expected_quote)


@pytest.mark.parametrize(
    "text",
    [
        "Wood conducts heat worse than metal.",
        "The metal one. It conducts heat better than the wood does.",
        "You might think that wood conducts heat better. That is wrong: metal conducts it better.",
        "Some might say that wood conducts heat better than metal. I disagree. Metal gets hot.",
    ],
)
def test_true_statement_or_rejected_idea_is_no_conflict(model, text):
    assert ContradictionChecker(RUBRIC, model).find_conflicts(text, level=2) == []


def test_conflict_with_one_of_several_accepted_terms_cannot_cap(model):
    rubric = Rubric(levels=["0", "1"], references=["cheap land", "gold", "trade"])
    [detection] = ContradictionChecker(rubric, model).find_conflicts("expensive land", level=1)
    assert not detection.is_verified


def test_claim_that_the_level_does_not_require_is_not_checked(model):
    checker = ContradictionChecker(RUBRIC, model)
    assert checker.select_claims("Wood conducts heat better than metal.", level=1) == []


def test_int8_probabilities_are_close_to_float32(model, tmp_path):
    hypothesis = "Metal conducts heat better than wood."
    # The last premise is longer than the range of exact relative positions.
    premises = [
        "Wood conducts heat best.",
        "Metal is the better conductor of heat.",
        "I like soup.",
    ]
    premises.append(" ".join([premises[2]] * 35 + [premises[0]]))
    pairs = [(premise, hypothesis) for premise in premises]
    model.save(tmp_path)
    expected = EntailmentModel(ModelSnapshot.load(tmp_path), CPU).predict_entailment(pairs)
    np.testing.assert_allclose(model.predict_entailment(pairs), expected, atol=0.15)
