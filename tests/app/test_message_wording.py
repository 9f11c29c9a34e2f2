import pytest

from rubricate import Answer, Grader, RubricateError, read_answers
from rubricate.app.views.message_wording import reword_for_app


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("No text. Name one with --text: a, b.", "No text. Name one with “Answer column”: a, b."),
        ("It is busy. Use --device cpu. Or wait.", "It is busy. Or wait."),
        ("Not a model. Give what `rubricate train` wrote.", "Not a model."),
        ("“git push --force” conflicts with: x", "“git push --force” conflicts with: x"),
    ],
)
def test_flags_become_controls_or_are_dropped_and_quotations_are_kept(message, expected):
    assert reword_for_app(message) == expected


def test_library_errors_keep_their_advice(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,oak\n1,birch\n2,elm\n")
    for fail, expected_advice in [
        (lambda: read_answers(tmp_path / "a.csv"), "“Id column”"),
        (lambda: Grader.train([Answer("1", "oak")]), "reference answer"),
    ]:
        with pytest.raises(RubricateError, match="--") as error:
            fail()
        assert "--" not in reword_for_app(str(error.value))
        assert expected_advice in reword_for_app(str(error.value))
