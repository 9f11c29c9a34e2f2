import pytest

from rubricate.models.verification.rejection import is_rejected_statement

STATEMENT = "wood conducts better"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("At first I thought {}, but that is wrong.", True),
        ("Some people might say that {}. I disagree.", True),
        ("It is a mistake to think that {}.", True),
        ("The article says {}.", False),
        ("I thought that {}, and the test showed it.", False),
        ("I took the wrong spoon, since {}.", False),
        ("I first thought of metal. That was wrong. In fact {}.", False),
    ],
)
def test_statement_is_rejected_only_with_both_cues(template, expected):
    text = template.format(STATEMENT)
    start = text.index(STATEMENT)
    assert is_rejected_statement(text, start, start + len(STATEMENT)) is expected
