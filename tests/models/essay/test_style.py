import pytest

from rubricate.models.members.essay.style import compute_style_features


def test_style_features_match_hand_counts():
    text = "However, the dog barked loudly. the dog was realy unhappy!\n\nFinally Zorblax slept."
    areas = compute_style_features(text).values()
    features = {name: value for area in areas for name, value in area.items()}
    expected = {
        "count of sentences": 3,
        "count of paragraphs": 2,
        "different misspelt words": 1,
        "different transition words": 2,
        "share of sentences that start in lower case": 1 / 3,
        "share of sentences that take up a word of the last": 1 / 2,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)
