import numpy as np
import pytest

from rubricate.models.verification.reversal.antonyms import list_antonyms
from rubricate.models.verification.reversal.contexts import build_windows, compute_keys
from rubricate.models.verification.reversal.edits import ItemModel
from rubricate.models.verification.reversal.terms import parse_answer, strip_inflection


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [
        ("The wire isn't connected to it", ["connected"]),
        ("It cannot be in the same path", ["same"]),
        ("It is not never warm", []),
        ("It is not only warm", []),
        ("It is not. Plants grow", []),
    ],
)
def test_parse_answer_negates_the_next_content_word(text, expected_words):
    assert [term.text for term in parse_answer(text).terms if term.is_negated] == expected_words


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("A tube holds a liquid", []),
        ("We used 5g in T1", []),
        ("tube a is fuller than tube b", ["a", "b"]),
        ("(a) Tube A leaks. b. Ask Maria", ["A", "Maria"]),
    ],
)
def test_parse_answer_distinguishes_names_from_articles_and_markers(text, expected_names):
    assert [term.text for term in parse_answer(text).terms if term.is_name] == expected_names


@pytest.mark.parametrize(
    ("word", "antonym"), [("increasing", "decreased"), ("closed", "opens"), ("unfair", "fair")]
)
def test_list_antonyms_matches_inflected_and_prefixed_words(word, antonym):
    assert strip_inflection(antonym) in list_antonyms(strip_inflection(word))


def test_leave_one_out_counts_equal_those_of_a_model_without_the_answer():
    texts = ["Ice melts fast", "Ice melts slowly", "Ice melts fast here", "Ice does not melt fast"]
    answers = [parse_answer(text).terms for text in texts]
    keys = compute_keys(build_windows(answers[0]))
    counts = ItemModel.fit(answers).context_counts.get_counts(keys, np.unique(keys))
    assert counts.any()
    assert np.array_equal(counts, ItemModel.fit(answers[1:]).context_counts.get_counts(keys))


def test_context_keys_are_stable():
    """Saved models store these hashes, so a change needs a new format version."""
    keys = compute_keys(build_windows(parse_answer("Tube A did not leak 5 drops").terms))
    assert np.bitwise_xor.reduce(keys, axis=None) == -752295443579531643
