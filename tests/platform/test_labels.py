import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score

from rubricate import Answer, Rubric, RubricateError
from rubricate.platform.metrics import compute_agreement, quadratic_weighted_kappa
from rubricate.platform.ratings import resolve_ratings
from rubricate.platform.rubric import ParsedLabel
from rubricate.platform.scales import resolve_item_rubrics


def infer_scale_labels(labels):
    answers = [Answer(str(index), "a", marks={"r": label}) for index, label in enumerate(labels)]
    rubric = resolve_item_rubrics(answers, None)[""]
    return [rubric.format_label(label) for label in rubric.parsed_labels]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("1b", ParsedLabel(1, "B")),
        (" 1 B", ParsedLabel(1, "B")),
        ("2.0", ParsedLabel(2)),
        ("2,0", ParsedLabel(2)),
    ],
)
def test_parse_label_ignores_case_spacing_and_number_format(rubric, label, expected):
    assert rubric.parse_label(label) == expected


@pytest.mark.parametrize(
    "label", ["Level 2", "2 pts", "2 - Proficient", "Proficient (2)", "proficient"]
)
def test_parse_label_accepts_decorated_labels_and_descriptions(label):
    rubric = Rubric(levels=["0", "1", {"label": "2", "description": "Proficient"}])
    assert rubric.parse_label(label) == ParsedLabel(2)


@pytest.mark.parametrize("label", ["1-2", "1 2", "1 or 2", "1 (or 2)", "weak"])
def test_parse_label_rejects_ambiguous_labels(label):
    rubric = Rubric(levels=[{"label": label, "description": "Weak"} for label in (1, 2, 12)])
    with pytest.raises(RubricateError, match="Unknown label"):
        rubric.parse_label(label)


def test_unknown_label_error_lists_valid_labels(rubric):
    with pytest.raises(RubricateError, match=r"'1D'\. Use one of 0, 1, 1A, 1B, 1C, 2, 3"):
        rubric.parse_label("1D")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["3", "0", "1c"], ["0", "1", "1C", "2", "3"]),
        (["10", "8", "9.0"], ["8", "9", "10"]),
        (["0", "0,5", "1.5"], ["0", "0.5", "1", "1.5"]),
        (["0", "50", "100"], ["0", "50", "100"]),
        (["-1", "1", "0"], ["-1", "0", "1"]),
        (["Level 1a", "2 points", "0 - Off topic"], ["0", "1", "1A", "2"]),
        (["Proficient", "beginning"], ["beginning", "Proficient"]),
        (["Pass", "Fail"], ["Fail", "Pass"]),
        (["good", "poor"], ["poor", "good"]),
    ],
)
def test_scale_is_inferred_from_labels(labels, expected):
    assert infer_scale_labels(labels) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["red", "green"], "--levels"), (["0", "1", "2", "3", "33"], "Answer 4: the label 33")],
)
def test_scale_inference_rejects_unordered_labels_and_outliers(labels, message):
    with pytest.raises(RubricateError, match=message):
        infer_scale_labels(labels)


def test_scale_is_inferred_per_item():
    answers = [
        Answer(str(index), "a", item, {"r": str(index % level_count)})
        for item, level_count in (("short", 2), ("long", 4))
        for index in range(60)
    ]
    rubrics = resolve_item_rubrics(answers, None)
    level_counts = {item: len(rubric.levels) for item, rubric in rubrics.items()}
    assert level_counts == {"short": 2, "long": 4}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("levels: [0, 1\n", "not valid YAML"),
        ("", "is empty"),
        ("level: [0, 1]\n", "level: unknown key"),
        ("criteria: [{id: a}]\n", "criteria, entry 1, description: missing"),
        ("levels: [1, 1.0]\n", "label '1' twice"),
        ("criteria:\n- id: a\n  description: b\n  id: c\n", "line 4: 'id' is given twice"),
        (
            "a0: &a0 [x]\n"
            + "".join(
                f"a{depth + 1}: &a{depth + 1} [*a{depth}, *a{depth}]\n" for depth in range(40)
            ),
            "large",
        ),
    ],
)
def test_invalid_rubric_error_gives_location(tmp_path, content, message):
    (tmp_path / "r.yaml").write_text(content)
    with pytest.raises(RubricateError, match=message):
        Rubric.load(tmp_path / "r.yaml")


def test_rubric_round_trips_and_yaml_labels_stay_strings(tmp_path, rubric):
    rubric.save(tmp_path / "r.yaml")
    assert Rubric.load(tmp_path / "r.yaml").model_dump() == rubric.model_dump()
    (tmp_path / "r.yaml").write_text("Levels: [no, yes]\nitems: {01: {question: Why}}\n")
    item = Rubric.load(tmp_path / "r.yaml").for_item("01")
    assert ([level.label for level in item.levels], item.question) == (["no", "yes"], "Why")


def test_resolve_ratings_returns_median_level_and_most_common_subgrade():
    assert resolve_ratings(
        [ParsedLabel(0), ParsedLabel(1, "B"), ParsedLabel(3)], "x"
    ) == ParsedLabel(1, "B")
    assert resolve_ratings(
        [ParsedLabel(1, "A"), ParsedLabel(1, "B"), ParsedLabel(1, "B")], "x"
    ) == ParsedLabel(1, "B")
    assert resolve_ratings(
        [ParsedLabel(1, "A"), ParsedLabel(1, "B"), ParsedLabel(1, "C")], "x"
    ) == ParsedLabel(1)


def test_resolve_ratings_rounds_ties_without_bias():
    rounded_up_count = sum(
        resolve_ratings([ParsedLabel(2), ParsedLabel(3)], str(index)).level == 3
        for index in range(1000)
    )
    assert 450 < rounded_up_count < 550


label_strategy = st.builds(ParsedLabel, st.integers(0, 3), st.sampled_from([None, "A", "B"]))


@settings(max_examples=100, derandomize=True)
@given(st.lists(label_strategy, min_size=1, max_size=5), st.randoms())
def test_resolve_ratings_is_independent_of_rater_order(ratings, rng):
    shuffled = rng.sample(ratings, len(ratings))
    assert resolve_ratings(shuffled, "id") == resolve_ratings(ratings, "id")


def test_agreement_matches_scikit_learn_on_a_scale_with_an_unused_level():
    y_true, y_pred = [0, 0, 1, 1, 3, 3], [0, 1, 1, 3, 3, 1]
    agreement = compute_agreement(
        [ParsedLabel(level) for level in y_true], [ParsedLabel(level) for level in y_pred]
    )
    assert agreement.qwk == pytest.approx(
        cohen_kappa_score(y_true, y_pred, labels=range(4), weights="quadratic")
    )
    assert agreement.macro_f1 == pytest.approx(f1_score(y_true, y_pred, average="macro"))
    assert quadratic_weighted_kappa([1, 1], [1, 1]) is None
