"""Wide and continuous scales, and trait columns."""

import pandas as pd
import pytest

from rubricate import Answer, Rubric, read_answers
from rubricate.platform.errors import RubricError
from rubricate.platform.scales import resolve_item_rubrics


def infer_rubric(scores):
    answers = [
        Answer(str(index), "text", marks={"score": str(score)})
        for index, score in enumerate(scores)
    ]
    return resolve_item_rubrics(answers, None)[""]


def test_wide_scale_includes_unobserved_levels():
    rubric = infer_rubric([10, 20, 25, 30, 31, 35, 40, 44, 50, 60])
    assert (len(rubric.levels), rubric.level_tolerance, rubric.continuous) == (51, 4, False)
    assert infer_rubric(range(12)).level_tolerance == 0


def test_continuous_scale_rounds_scores_to_nearest_level():
    rubric = infer_rubric(-3.6762 + 0.01795 * step for step in range(300))
    labels = [level.label for level in rubric.levels]
    assert (labels[:2], labels[-1]) == (["-3.7", "-3.6"], "1.7")
    scores = ["-0.340259", "0,26", "0.04", "2.2"]
    assert [rubric.format_label(rubric.parse_label(score)) for score in scores] == [
        "-0.3",
        "0.3",
        "0",
        "1.7",
    ]
    with pytest.raises(RubricError, match="Unknown label '99'"):
        rubric.parse_label("99")
    with pytest.raises(RubricError, match="must all be numbers"):
        Rubric(levels=["easy", "hard"], continuous=True)


def test_read_answers_detects_trait_columns_and_merges_raters():
    row = {"text": "An essay.", "score": "4", "Word Choice": "3", "pp_organization": "2"}
    row |= {"rater1_trait1": "1", "rater2_trait1": "2", "Trait: Humour": "5", "voice": "n/a"}
    row |= {"language": "English", "age": "14"}
    [answer] = read_answers(pd.DataFrame([row]))
    assert answer.traits == {
        "word_choice": ["3"],
        "organization": ["2"],
        "trait1": ["1", "2"],
        "humour": ["5"],
    }
    ratings = {"id": "s1", "text": "An essay.", "rater": ["A", "B"], "score": 3, "content": [2, 4]}
    assert read_answers(pd.DataFrame(ratings))[0].traits == {"content": ["2", "4"]}
