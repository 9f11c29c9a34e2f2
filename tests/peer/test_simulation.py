from itertools import combinations

import numpy as np
import pytest

from rubricate.peer import Classroom, simulate
from rubricate.platform.errors import InputError


@pytest.mark.parametrize(
    ("classroom", "published"),
    [
        (Classroom(1001, 4, "random"), [87.5, 86.8]),
        (Classroom(1002, 2, "planes"), [73.5, 60.3]),
        (Classroom(1002, 3, "blocks"), [73.1, 60.2]),
    ],
)
def test_simulate_reproduces_published_accuracy_of_perfect_graders(classroom, published):
    outcomes = simulate(classroom, ["borda", "rsd"], trials=10)
    assert [outcome.pairs_recovered for outcome in outcomes] == pytest.approx(published, abs=1)


def test_quality_graders_match_rejection_sampling_distribution():
    reviews, quality = Classroom(20_000, 3, graders="quality", noise=0.5).sample_reviews()
    ranked_quality = quality[reviews.submission_indices].reshape(-1, 3)
    inversion_counts = sum(
        ranked_quality[:, a] < ranked_quality[:, b] for a, b in combinations(range(3), 2)
    )
    for grader_mask in (quality < 0.5, quality >= 0.5):
        accuracy = 0.5 + quality[grader_mask, None] / 2
        inversions = np.arange(4)
        # Of the three outcomes with one inversion, one is cyclic. Likewise with two.
        weights = (
            np.array([1, 2, 2, 1]) * (1 - accuracy) ** inversions * accuracy ** (3 - inversions)
        )
        expected = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        assert np.bincount(inversion_counts[grader_mask]) / grader_mask.sum() == pytest.approx(
            expected, abs=0.015
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": 0.2}, "Perfect graders have no noise"),
        ({"graders": "quality", "noise": 0.7}, "from 0 to 0.5"),
        ({"careless": 20}, "one grader in five"),
        ({"graders": "lazy"}, "perfect, quality, normal"),
    ],
)
def test_classroom_rejects_invalid_parameters(options, message):
    with pytest.raises(InputError, match=message):
        Classroom(**options)
