"""The anomaly checks' false-positive rates and detections, on synthetic answers."""

import json
import random
from dataclasses import fields, replace

import numpy as np
import pytest

from rubricate import Grader, Rubric
from rubricate.models.anomaly.detector import (
    SPLICE_CHECK,
    TRUNCATION_CHECK,
    WORD_ORDER_CHECK,
    AnomalyDetector,
)
from rubricate.models.anomaly.thresholds import estimate_upper_quantile
from rubricate.platform.answers import Answer

# Each argument has its own words for the slots of one template, so a splice is locally fluent.
TEMPLATE = "The {} is near the {} and it has a {} so we see that the {} is in the {}."
ARGUMENTS = [
    "birch oak maple cedar willow aspen poplar spruce",
    "river lake ocean pond stream creek marsh lagoon",
    "copper iron silver nickel zinc cobalt bronze brass",
    "violin flute piano cello drum harp trumpet organ",
]


def generate_text(rng, is_spliced=False):
    arguments = rng.sample(ARGUMENTS, 4) * 2 if is_spliced else [rng.choice(ARGUMENTS)] * 5
    return TEMPLATE.format(*(" ".join(rng.sample(argument.split(), 3)) for argument in arguments))


def train_ensemble(texts, encoder):
    answers = [
        Answer(str(index), text, marks={"score": str(int(index % 8 > 0))})
        for index, text in enumerate(texts)
    ]
    grader = Grader.train(answers, Rubric(levels=[0, 1]), encoder=encoder, device="cpu")
    return grader._model.ensembles[0]


def list_failed_checks(ensemble, texts):
    batch = ensemble.make_batch([Answer("", text) for text in texts])
    results = ensemble.anomaly_detector.detect_anomalies(batch, ensemble.rubrics)
    return [result.failed_checks for result in results]


def compute_flagged_fraction(ensemble, texts, check):
    return np.mean([check in checks for checks in list_failed_checks(ensemble, texts)])


@pytest.fixture(scope="module")
def ensemble(tiny_encoder):
    rng = random.Random(0)
    texts = [generate_text(rng) for _ in range(240)]
    texts[::7] = [text.removesuffix(".") for text in texts[::7]]
    return train_ensemble(texts, tiny_encoder)


@pytest.mark.parametrize("score_count", [20, 60, 500])
def test_new_score_exceeds_estimated_quantile_at_requested_rate(score_count):
    samples = np.random.default_rng(0).exponential(size=(500, score_count))
    exceedance_rates = [np.exp(-estimate_upper_quantile(scores, 0.01)) for scores in samples]
    # The maximum of 20 scores would be exceeded at a rate of 0.048.
    assert np.mean(exceedance_rates) == pytest.approx(0.01, rel=0.6)


def test_spliced_text_is_flagged_and_new_answers_seldom_are(ensemble):
    rng = random.Random(1)
    spliced = [generate_text(rng, is_spliced=True) for _ in range(40)]
    real = [generate_text(rng) for _ in range(200)]
    assert compute_flagged_fraction(ensemble, spliced, SPLICE_CHECK) > 0.8
    assert compute_flagged_fraction(ensemble, real, SPLICE_CHECK) < 0.05


def test_text_cut_off_in_mid_sentence_is_flagged_and_missing_period_seldom_is(ensemble):
    rng = random.Random(2)
    texts = [generate_text(rng) for _ in range(40)]
    truncated = [text.rsplit(" ", 3)[0] for text in texts]
    unpunctuated = [text.removesuffix(".") for text in texts]
    assert compute_flagged_fraction(ensemble, truncated, TRUNCATION_CHECK) > 0.9
    assert compute_flagged_fraction(ensemble, unpunctuated, TRUNCATION_CHECK) < 0.3
    assert compute_flagged_fraction(ensemble, texts, TRUNCATION_CHECK) == 0


def test_results_are_invariant_to_json_round_trip_and_batch(ensemble):
    rng, detector = random.Random(3), ensemble.anomaly_detector
    texts = [generate_text(rng, is_spliced=index % 2) for index in range(10)]
    texts += ["", "...", "🌳", "the oak " * 12_500]
    values = {field.name: getattr(detector, field.name) for field in fields(detector)}
    stored = json.dumps(values, allow_nan=False)
    loaded = replace(ensemble, anomaly_detector=AnomalyDetector(**json.loads(stored)))
    assert [list_failed_checks(loaded, [text])[0] for text in texts] == list_failed_checks(
        ensemble, texts
    )


def test_small_training_set_seldom_flags_held_out_answers(answers, tiny_encoder):
    texts = sorted({answer.text for answer in answers if len(answer.text.split()) >= 8})
    random.Random(0).shuffle(texts)
    small_ensemble = train_ensemble(texts[:20], tiny_encoder)
    for check in (SPLICE_CHECK, WORD_ORDER_CHECK, TRUNCATION_CHECK):
        assert compute_flagged_fraction(small_ensemble, texts[20:], check) <= 0.02
