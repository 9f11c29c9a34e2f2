import pytest

from rubricate.platform.text.clauses import split_sentence_texts


@pytest.mark.parametrize("space", [" ", "\n", " \n"])
def test_split_sentence_texts_handles_long_whitespace_runs(space):
    padding = space * (24_000 // len(space))
    text = f"It grew.{padding}- it is tall{padding}^P ask Dr.{padding}oak{padding}• the end"
    sentences = [" ".join(sentence.split()) for sentence in split_sentence_texts(text)]
    assert sentences == ["It grew.", "it is tall", "ask Dr. oak", "the end"]
