import pytest

from rubricate import Rubric, RubricateError
from rubricate.app.cli import training
from rubricate.app.workspace.rubric_drafts import create_draft, parse_draft


def load_rubric(tmp_path, content):
    (tmp_path / "r.yaml").write_text(content, encoding="utf-8")
    return Rubric.load(tmp_path / "r.yaml")


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ("3,2,1,0", "0,1,2,3"),
        ("10,-1,2.5,9", "-1,2.5,9,10"),
        ("Level 2,Level 1", "Level 1,Level 2"),
        ("5-9,0-4", "0-4,5-9"),
        ("2,1,blank", "blank,1,2"),
        ("Excellent,Very good,Fair,Poor", "Poor,Fair,Very good,Excellent"),
        ("good,poor,excellent", "poor,good,excellent"),
        ("excellent,so-so,poor", "poor,so-so,excellent"),
        ("A,B+,B,F", "F,B,B+,A"),
        ("A,B,C", "A,B,C"),
        ("0,1,blank", "0,1,blank"),
        ("oak,birch", "oak,birch"),
    ],
)
def test_supplied_levels_run_lowest_first(tmp_path, levels, expected):
    rubric = load_rubric(tmp_path, f"items:\n  q1:\n    levels: [{levels}]\n")
    assert ",".join(rubric.for_item("q1").labels) == expected
    assert ",".join(training.load_rubric(None, levels).labels) == expected


def test_stored_levels_keep_their_order_until_edited():
    stored = Rubric.model_validate_json('{"levels": [{"label": "2"}, {"label": "0"}]}')
    draft = create_draft(stored)
    assert parse_draft(draft | {"question": "Why?"}, stored).labels == ("2", "0")
    assert parse_draft(draft | {"levels": "2\n1\n0"}, stored).labels == ("0", "1", "2")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("levels:\n- {label: 0, description: Vague, or wrong}", "line 2: a comma .* 'Vague'"),
        ("levels:\n- label: 1\n  subgrades: {A: Tall, not old}", "line 3: a comma"),
        ("references: [The elm, since it is young]", "line 1: a comma"),
        ("levels: [0, 1]\nquestion: Is elm #1 taller?", "line 2: a # .* 'Is elm'"),
        ("question: Count the # of rings", "line 1: a #"),
        ("references:\n- #2 is taller", "line 2: a #"),
    ],
)
def test_truncated_text_is_rejected_with_its_line(tmp_path, content, message):
    with pytest.raises(RubricateError, match=message):
        load_rubric(tmp_path, content)


def test_quoted_text_comments_and_word_lists_are_accepted(tmp_path):
    rubric = load_rubric(
        tmp_path,
        "question: Which elm? # shown first\n"
        'references: ["Elm #1, the young one", "The ash"] #two\n'
        "levels:  #lowest first\n"
        "- {label: 0, subgrades: {A, B}, description: }\n"
        "criteria:\n"
        "- id: rate # short\n"
        "  description: Growth per year  # the idea\n"
        "  examples: [rate, speed]\n",
    )
    assert rubric.references == ("Elm #1, the young one", "The ash")
    assert rubric.criteria[0].examples == ("rate", "speed")


def test_legacy_encoding_is_rejected_without_naming_a_flag(tmp_path):
    (tmp_path / "r.yaml").write_bytes("question: Café?".encode("cp1252"))
    with pytest.raises(RubricateError, match="as YAML requires"):
        Rubric.load(tmp_path / "r.yaml")
