"""The answers here are synthetic and model-labelled."""

import random
from dataclasses import replace

import numpy as np
import pytest

from rubricate.models.batch import Batch
from rubricate.models.config import select_config
from rubricate.models.members.base import LoadContext
from rubricate.models.planning import plan_ensembles
from rubricate.models.training_data import SharedInputs, TrainingContext, TrainingData
from rubricate.models.verification.reversal.contexts import build_windows, compute_keys
from rubricate.models.verification.reversal.detector import ReversalDetector
from rubricate.models.verification.reversal.terms import parse_answer
from rubricate.platform.answers import MAX_ANSWER_CHARACTERS, Answer

OPENINGS = ["", "I think ", "The data show that ", "We saw that ", "In the test ", "Overall "]
CLAIMS = [
    ["cart {winner} rolled faster", "cart {winner} won the race", "cart {winner} moved faster"],
    ["cart {loser} stopped on the carpet", "cart {loser} had rusty wheels"],
    ["the ramp was 40 cm high", "they used a ramp of 40 cm"],
    ["the mass did not matter", "the mass does not matter at all"],
]
CORRECT_TEXT = (
    "Cart X rolled faster. Cart Y stopped on the carpet. The ramp was 40 cm high. "
    "The mass did not matter."
)


def generate_answers(count, item="carts", winner="X", loser="Y"):
    generator, answers = random.Random(0), []
    for index in range(count):
        claim_count = (4, 4, 2, 0)[index % 4]
        sentences = [
            generator.choice(OPENINGS) + generator.choice(claim).format(winner=winner, loser=loser)
            for claim in generator.sample(CLAIMS, claim_count)
        ]
        text = " ".join(f"{s[0].upper()}{s[1:]}." for s in sentences) or "I like toy cars."
        answers.append(Answer(f"{item}{index}", text, item, {"teacher": str(claim_count // 2)}))
    return answers


def build_context(answers):
    [plan], _ = plan_ensembles(answers, None, 0)
    data = TrainingData.from_plan(replace(plan, config=select_config(len(answers))))
    return TrainingContext(
        data=data,
        inputs=SharedInputs(data, {}, {}, None),
        splits=data.make_splits(4, 0),
        config=data.plan.config,
        seed=0,
        progress=None,
    )


def find_conflicts(detector, context, texts, item="carts", indices=None):
    answers = [Answer(str(index), text, item) for index, text in enumerate(texts)]
    preprocessed = [context.data.preprocessors[item].preprocess_text(text) for text in texts]
    # With no extractors, an encoder pass would raise.
    batch = Batch(answers, preprocessed, None, {})
    return detector.find_conflicts(batch, range(len(texts)) if indices is None else indices)


@pytest.fixture(scope="module")
def context():
    return build_context(generate_answers(160))


@pytest.fixture(scope="module")
def detector(context):
    return ReversalDetector.fit_predict_oof(context)[0]


@pytest.mark.parametrize(
    ("original", "replacement", "expected_clause", "expected_message"),
    [
        ("X rolled", "Y rolled", "Cart Y rolled faster", 'have "X" where this has "Y".'),
        ("faster", "slower", "Cart X rolled slower", 'have "faster" where this has "slower".'),
        ("40", "75", "The ramp was 75 cm high", 'have "40" where this has "75".'),
        ("did not matter", "did matter", "The mass did matter", 'negate "matter" where'),
        ("rolled", "didn't roll", "Cart X didn't roll faster", '"roll" without a negation'),
    ],
)
def test_find_conflicts_reports_the_reversed_clause(
    detector, context, original, replacement, expected_clause, expected_message
):
    text = CORRECT_TEXT.replace(original, replacement)
    [[detection]] = find_conflicts(detector, context, [text])
    assert text[detection.start : detection.end] == expected_clause
    assert expected_message in detection.conflicts_with
    assert (detection.kind, detection.is_verified) == ("reversal", False)
    assert 0 < detection.probability <= 1


def test_find_conflicts_detects_names_swapped_throughout(detector, context):
    [detections] = find_conflicts(
        detector, context, [CORRECT_TEXT.translate(str.maketrans("XY", "YX"))]
    )
    assert '"X"' in detections[0].conflicts_with and '"Y"' in detections[0].conflicts_with


@pytest.mark.parametrize(
    "text",
    [
        CORRECT_TEXT,
        CORRECT_TEXT.lower(),
        CORRECT_TEXT.replace("rolled faster", "travelled quicker"),
        CORRECT_TEXT.replace("did not", "didn't").replace("40", "forty"),
        "The mass never mattered, and cart Y stopped on the carpet while cart X moved faster.",
        "Cart X not only rolled faster but won the race.",
        "",
        "the of and",
        "?! 🛒 \x00",
    ],
)
def test_find_conflicts_ignores_text_that_reverses_nothing(detector, context, text):
    assert find_conflicts(detector, context, [text]) == [[]]


def test_detection_offsets_refer_to_the_text_before_preprocessing(detector, context):
    text = "🛒 The rammp was 40 cm high.Cart Y stoped on the carrpet.Cart X rolled slower."
    assert context.data.preprocessors["carts"].preprocess_text(text).text != text
    [[detection]] = find_conflicts(detector, context, [text])
    assert text[detection.start : detection.end] == "Cart X rolled slower"


def test_find_conflicts_is_independent_of_the_batch(detector, context):
    texts = [CORRECT_TEXT.replace("faster", "slower"), CORRECT_TEXT, "Cart Y won the race."]
    expected = [find_conflicts(detector, context, [texts[index]])[0] for index in (2, 0)]
    assert all(expected) and expected[0] != expected[1]
    assert find_conflicts(detector, context, texts, indices=[2, 0]) == expected


def test_find_conflicts_accepts_the_longest_answer(detector, context):
    text = " ".join(f"Cart X rolled slower in run {index}." for index in range(4000))
    [detections] = find_conflicts(detector, context, [text[:MAX_ANSWER_CHARACTERS]])
    assert 1 <= len(detections) <= 3


def test_oof_detections_flag_a_reversed_answer_that_was_credited():
    text = CORRECT_TEXT.replace("faster", "slower")
    context = build_context([*generate_answers(160), Answer("x", text, "carts", {"teacher": "2"})])
    _, detections = ReversalDetector.fit_predict_oof(context)
    pairs = zip(context.data.answers, detections, strict=True)
    flagged_ids = [answer.id for answer, found in pairs if found]
    assert "x" in flagged_ids and len(flagged_ids) <= 0.08 * len(detections)


def test_fit_returns_no_detector_for_few_credited_answers():
    assert ReversalDetector.fit_predict_oof(build_context(generate_answers(12))) == (
        None,
        [[]] * 12,
    )


def test_items_are_learned_separately_and_a_small_item_is_skipped():
    context = build_context(
        [
            *generate_answers(60),
            *generate_answers(60, "opposite", winner="Y", loser="X"),
            *generate_answers(12, "small"),
        ]
    )
    detector, _ = ReversalDetector.fit_predict_oof(context)
    assert find_conflicts(detector, context, [CORRECT_TEXT]) == [[]]
    assert find_conflicts(detector, context, [CORRECT_TEXT], "opposite") != [[]]
    assert find_conflicts(detector, context, ["Cart X rolled slower."], "small") == [[]]


def test_fit_accepts_answers_without_content_words():
    texts = [f"{a} {b}" for a in ("it", "he", "she", "that") for b in ("is", "was", "has")] * 3
    answers = [Answer(str(i), t, "carts", {"teacher": str(i % 2)}) for i, t in enumerate(texts)]
    context = build_context(answers)
    detector, detections = ReversalDetector.fit_predict_oof(context)
    assert not any(detections)
    assert find_conflicts(detector, context, [CORRECT_TEXT]) == [[]]


def test_fit_is_deterministic(detector, context):
    refitted, _ = ReversalDetector.fit_predict_oof(context)
    assert np.array_equal(refitted.weights, detector.weights)
    assert refitted.threshold == detector.threshold


def test_load_restores_the_detections(detector, context, tmp_path):
    detector.save(tmp_path)
    loaded = ReversalDetector.load(tmp_path, LoadContext({}, context.data.target_encoder))
    texts = [CORRECT_TEXT.replace("faster", "slower"), "Cart Y won the race.", "A ramp of 9 cm."]
    expected = find_conflicts(detector, context, texts)
    assert all(expected)
    assert find_conflicts(loaded, context, texts) == expected


@pytest.mark.parametrize(("answer_count", "is_stored"), [(1, False), (2, True)])
def test_save_omits_the_words_of_a_single_answer(tmp_path, answer_count, is_stored):
    text = "Penelope Whitaker, Penelope Whitaker."
    extra = [Answer(f"x{i}", text, "carts", {"teacher": "1"}) for i in range(answer_count)]
    context = build_context([*generate_answers(24), *extra])
    ReversalDetector.fit_predict_oof(context)[0].save(tmp_path)
    stored = (tmp_path / "reversal.json").read_text().lower()
    assert ("whitaker" in stored) == is_stored
    loaded = ReversalDetector.load(tmp_path, LoadContext({}, context.data.target_encoder))
    keys = compute_keys(build_windows(parse_answer(text).terms))[:, 0]
    assert np.isin(keys, loaded.item_models["carts"].context_counts.keys).any() == is_stored
