import pytest

from rubricate.peer import Reviews, anchor_levels, rank
from rubricate.platform.answers import Answer
from rubricate.platform.errors import RubricateError
from rubricate.platform.rubric import Rubric

RUBRIC = Rubric(levels=["0", {"label": "1", "subgrades": ["A", "B"]}, "2", "3"])


@pytest.fixture(scope="module")
def ranking():
    return rank(Reviews.from_rankings({"grader": list("abcdefghij")}), "borda", intervals=False)


@pytest.mark.parametrize("rubric", [RUBRIC, None])
def test_anchor_levels_cuts_at_midpoints_and_gives_subgrades_only_to_anchors(ranking, rubric):
    levels = anchor_levels(ranking, {"b": "2.0", "e": "1b", "j": "0"}, rubric)
    assert " ".join(levels.labels.values()) == "2 2 2 1 1B 1 1 0 0 0"
    assert any("No anchor has the level 3" in note for note in levels.notes) == bool(rubric)


def test_anchor_levels_preserves_discordant_anchor_labels_and_warns(ranking):
    levels = anchor_levels(ranking, {"a": "0", "j": "1"})
    assert "".join(levels.labels.values()) == "0111100001"
    assert "keeps 0%" in levels.notes[0]
    assert "too little to trust" in levels.notes[1]


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ({}, "no anchors"),
        ({"a": "1A", "b": "1B"}, "all at one level"),
        ({"a": "2", "z": "0"}, "not in the ranking: z"),
        ({"a": "2", "b": "1C"}, "Answer b: Unknown label '1C'"),
    ],
)
def test_anchor_levels_rejects_invalid_anchors(ranking, anchors, message):
    with pytest.raises(RubricateError, match=message):
        anchor_levels(ranking, anchors, RUBRIC)


def test_to_training_rows_rejects_ranked_submission_without_answer(ranking):
    levels = anchor_levels(ranking, {"a": "1", "j": "0"})
    with pytest.raises(RubricateError, match="none or several: j"):
        levels.to_training_rows([Answer(answer_id, "text") for answer_id in "abcdefghi"])
