import random

import pytest

from rubricate import Rubric
from rubricate.platform.breakdown import allocate_points

RUBRIC = Rubric(
    max_points=8,
    criteria=[
        {"id": "mean", "description": "The mean is 10 s", "points": 5},
        {"id": "order", "description": "The order matters", "points": 3},
    ],
    misconceptions=[{"id": "units", "description": "Uses minutes", "points": -1}],
)


def allocate(rubric, points, **probabilities):
    return {part.id: part.points for part in allocate_points(rubric, points, probabilities)}


@pytest.mark.parametrize(
    ("points", "probabilities", "expected"),
    [
        (5, (0.99, 0.01, 0.1), {"mean": 5, "order": 0}),
        (3, (0.01, 0.99, 0.1), {"mean": 0, "order": 3}),
        (6.5, (0.99, 0.4, 0.1), {"mean": 5, "order": 1.5}),
        (4, (0.5, 0.5, 0.1), {"mean": 2.5, "order": 1.5}),
        (7, (0.99, 0.99, 0.9), {"mean": 5, "order": 3, "units": -1}),
        (4, (0.99, 0.01, 0.9), {"mean": 5, "order": 0, "units": -1}),
        (8, (0.1, 0.1, 0.9), {"mean": 5, "order": 3}),
        (0, (0.02, 0.02, 0.9), {"mean": 0, "order": 0}),
        (0, (1.0, 1.0, 0.1), {"mean": 0, "order": 0}),
    ],
)
def test_allocate_points_follows_probabilities(points, probabilities, expected):
    by_id = dict(zip(("mean", "order", "units"), probabilities, strict=True))
    assert allocate(RUBRIC, points, **by_id) == expected


def test_allocate_points_adds_remainder_for_points_beyond_criteria():
    assert allocate(RUBRIC.with_changes(max_points=10), 9) == {"mean": 5, "order": 3, "": 1}
    assert allocate(Rubric(max_points=4), 2.5) == {"": 2.5}
    assert allocate(Rubric(levels=["poor", "good"]), 1) == {}


def test_allocate_points_parts_sum_to_points_within_bounds():
    rng = random.Random(0)
    for _ in range(300):
        max_points = rng.choice([0.1, 1, 2, 2.3, 5, 7.5, 15, 66, 1000])
        values = [None, None, 0, max_points / 3, max_points / 4, min(max_points, 1)]
        rubric = Rubric(
            max_points=max_points,
            criteria=[
                {"id": f"c{index}", "description": "c", "points": rng.choice(values[:5])}
                for index in range(rng.randrange(4))
            ],
            misconceptions=[
                {"id": f"m{index}", "description": "m", "points": rng.choice(values)}
                for index in range(rng.randrange(3))
            ],
        )
        probabilities = {c.id: rng.choice([0, 1, rng.random()]) for c in rubric.concepts}
        for points in (0, max_points, rng.choice(rubric.level_points), rng.random() * max_points):
            parts = allocate_points(rubric, points, probabilities)
            assert sum(part.points for part in parts) == pytest.approx(points, abs=1e-6)
            for part in parts:
                assert min(0, part.max_points) <= part.points <= max(0, part.max_points)
                assert part.points >= 0 or probabilities[part.id] > 0.5
