import pytest

from rubricate import Rubric
from rubricate.platform.errors import RubricError


def make_criteria(*points):
    return [{"id": f"c{i}", "description": "text", "points": p} for i, p in enumerate(points)]


@pytest.fixture
def load_yaml(tmp_path):
    def load(content):
        (tmp_path / "rubric.yaml").write_text(content, encoding="utf-8")
        return Rubric.load(tmp_path / "rubric.yaml")

    return load


def test_for_item_inherits_scale_whole_or_not_at_all():
    rubric = Rubric(
        max_points=10,
        items={
            "own_maximum": {"max_points": 3},
            "own_total": {"criteria": make_criteria(0.1, 0.2)},
            "partial": {"criteria": make_criteria(4, None, None)},
            "words": {"levels": ["poor", "good"]},
        },
    )
    maxima = [rubric.for_item(name).top_points for name in (*rubric.items, "unlisted")]
    assert maxima == [3, 0.3, 10, None, 10]
    assert rubric.for_item("partial").concept_points == {"c0": 4, "c1": 3, "c2": 3}


def test_with_changes_keeps_point_scale_consistent():
    rubric = Rubric(criteria=make_criteria(5, 3))
    assert rubric.with_changes(levels=list(rubric.levels)) == rubric
    assert rubric.with_changes(max_points=12).level_points[-2:] == (11.5, 12)
    assert rubric.with_changes(criteria=make_criteria(2)).max_points == 8
    assert rubric.with_changes(criteria=make_criteria(2), max_points=None).max_points == 2
    assert rubric.with_changes(levels=["poor", "fair", "good"]).level_points == (0, 4, 8)
    with pytest.raises(RubricError, match="max_points"):
        rubric.with_changes(max_points=float("nan"))


@pytest.mark.parametrize("label", ["6.25", "6,25", "6.25 points", "6.25/8", "6.25 / 8.0"])
def test_parse_points_keeps_fraction(label):
    assert Rubric(max_points=8).parse_points(label) == 6.25


@pytest.mark.parametrize("label", ["8.5", "-1", "6/10", "nan", "good"])
def test_parse_points_rejects_mark_off_scale(label):
    with pytest.raises(RubricError, match="from 0 to 8"):
        Rubric(max_points=8).parse_points(label)


def test_continuous_levels_are_rescaled_to_max_points(tmp_path):
    rubric = Rubric(levels=[0, 50, 100], continuous=True, max_points=10)
    assert (rubric.has_point_scale, rubric.parse_points("75")) == (False, 7.5)
    rubric.save(tmp_path / "rubric.yaml")
    assert Rubric.load(tmp_path / "rubric.yaml") == rubric


def test_compute_label_sums_ticks_within_scale():
    deduction = {"id": "wrong_units", "description": "text", "points": 1}
    rubric = Rubric(max_points=6, criteria=make_criteria(5, 3), misconceptions=[deduction])
    assert rubric.compute_label({"c0": 0.5, "Wrong units": True}) == "1.5"
    assert rubric.compute_label({"c0": 1, "c1": 1}) == "6"
    assert rubric.compute_label({"wrong_units": 1}) == "0"
    with pytest.raises(RubricError, match="expected 0 to 1"):
        rubric.compute_label({"c0": float("nan")})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("max_points: nan", "max_points: .*finite"),
        ("max_points: 0", "max_points: .*0.01"),
        ("max_points: many", "max_points: should be a number"),
        ("criteria: [{id: a, description: b, points: -1}]", "under `misconceptions`"),
        ("max_points: 2\ncriteria: [{id: a, description: b, level: 1A}]", "Give it `points`"),
        (
            "criteria: [{id: a, description: b, points: 5}]\nitems: {q1: {max_points: 2}}",
            "Item q1: The criterion 'a' has 5 points, but max_points is 2",
        ),
        ("items: {q1: {items: {a: {question: b}}}}", "Item q1 has `items`"),
    ],
)
def test_load_rejects_invalid_points(load_yaml, content, message):
    with pytest.raises(RubricError, match=message):
        load_yaml(content)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"max_points": 6, "criteria": make_criteria(5, 3)}, "capped at 6"),
        ({"max_points": 9, "criteria": make_criteria(5, 3)}, "cannot earn the rest"),
        ({"max_points": 5, "criteria": make_criteria(5, None)}, "No points are left for c1"),
        ({"levels": [0, 1], "criteria": make_criteria(5)}, "no effect"),
        ({"criteria": make_criteria(5, None)}, "Add max_points"),
    ],
)
def test_find_point_warnings_reports_points_that_do_not_add_up(fields, expected):
    rubric = Rubric(items={"q1": fields, "q2": {"criteria": make_criteria(3.33, 3.33, 3.33)}})
    [warning] = rubric.find_point_warnings()
    assert warning.startswith("Item q1") and expected in warning
