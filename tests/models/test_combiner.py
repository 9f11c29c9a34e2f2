import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate import Rubric
from rubricate.models.combiner import EnsembleCombiner
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.rubric import ParsedLabel

TARGET_ENCODER = OrdinalTargetEncoder(Rubric(levels=["0", "1", "2"]))


def fit_combiner(true_levels, predict_members):
    """Return the combiner and its levels. `predict_members` maps targets to member predictions."""
    labels = [ParsedLabel(int(level)) for level in true_levels]
    targets = np.array([TARGET_ENCODER.encode_ratings([label]) for label in labels])
    member_predictions = predict_members(targets)
    combiner = EnsembleCombiner.fit(TARGET_ENCODER, member_predictions, targets, labels)
    predicted_labels = combiner.predict(TARGET_ENCODER, member_predictions).labels
    return combiner, [label.level for label in predicted_labels]


@settings(max_examples=50, derandomize=True)
@given(st.integers(2, 60), st.data())
def test_target_encoding_preserves_mean_rating_on_any_scale(level_count, data):
    target_encoder = OrdinalTargetEncoder(Rubric(levels=list(range(level_count))))
    levels = data.draw(st.lists(st.integers(0, level_count - 1), min_size=1, max_size=3))
    target = target_encoder.encode_ratings(map(ParsedLabel, levels))
    assert target_encoder.compute_expected_level(target) == pytest.approx(np.mean(levels), abs=1e-4)


def test_accurate_member_gets_highest_weight():
    rng = np.random.default_rng(0)

    def predict_members(targets):
        return np.stack([rng.random(targets.shape), targets, rng.random(targets.shape)], axis=1)

    combiner, _ = fit_combiner(rng.integers(0, 3, 600), predict_members)
    assert combiner.level_weights[1] > 0.85
    assert sum(combiner.level_weights) == pytest.approx(1)


def test_cut_points_correct_regression_to_the_mean():
    rng = np.random.default_rng(0)
    true_levels = rng.integers(0, 3, 600)

    def predict_with_shrinkage(targets):
        shift = 0.1 * (targets.sum(axis=1, keepdims=True) - 1) + rng.normal(0, 0.01, (600, 1))
        return np.stack([shift + np.array([0.8, 0.2])] * 3, axis=1)

    _, predicted_levels = fit_combiner(true_levels, predict_with_shrinkage)
    assert predicted_levels == true_levels.tolist()


def test_bimodal_prediction_does_not_get_middle_level():
    rng = np.random.default_rng(0)
    top_probabilities = rng.uniform(0.2, 0.8, 900)
    true_levels = np.concatenate([2 * (rng.random(900) < top_probabilities), np.ones(300)])
    bimodal_predictions = np.column_stack([top_probabilities, top_probabilities])
    middle_predictions = np.array([0.95, 0.05]) + rng.normal(0, 0.02, (300, 2))
    predictions = np.concatenate([bimodal_predictions, middle_predictions])
    _, predicted_levels = fit_combiner(true_levels, lambda _: np.stack([predictions] * 3, axis=1))
    assert 1 not in predicted_levels[:900]


def test_cut_points_do_not_select_an_improbable_middle_level():
    combiner = EnsembleCombiner([1.0], [1.0], [0.5, 1.5], [1.0, 0.0, 1.0])
    # The levels' probabilities are 0.55, 0.05 and 0.4, so the expected level is 0.85.
    prediction = combiner.predict(TARGET_ENCODER, np.array([[[0.45, 0.4]]]))
    assert prediction.labels == [ParsedLabel(0)]


@settings(max_examples=50, derandomize=True)
@given(st.integers(2, 40), st.integers(0, 1000))
def test_label_is_at_least_a_third_as_probable_as_the_likeliest(level_count, seed):
    target_encoder = OrdinalTargetEncoder(Rubric(levels=list(range(level_count))))
    rng = np.random.default_rng(seed)
    targets = np.array(
        [target_encoder.encode_ratings([ParsedLabel(i)]) for i in range(level_count)]
    )
    predictions = rng.dirichlet([0.2] * level_count, 20) @ targets
    cut_points = np.sort(rng.uniform(0, level_count - 1, level_count - 1)).tolist()
    combiner = EnsembleCombiner([1.0], [1.0], cut_points, [1.0, 0.0, 1.0])
    combined = combiner.predict(target_encoder, predictions[:, None])
    levels = np.arange(level_count)
    is_tolerated = np.abs(levels - levels[:, None]) <= target_encoder.level_tolerance
    best = (combined.level_probabilities @ is_tolerated).max(axis=1)
    assert np.all(combined.confidences >= best / 3 - 1e-9)
