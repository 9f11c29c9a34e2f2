import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate.models.pretraining.config import TokenizerType
from rubricate.models.pretraining.corpus import open_corpus
from rubricate.models.pretraining.corpus_files import read_texts
from rubricate.models.pretraining.tokenizer import load_tokenizer, train_tokenizer
from rubricate.platform.errors import InputError

TEXTS = [f"Tree number {n} grew by some feet in each year." for n in range(400)]


def read_nonblank_texts(*sources, columns=()):
    return [text.strip() for text in read_texts(sources, columns) if text.strip()]


def test_read_texts_yields_prose_and_text_columns_only(tmp_path):
    wrapped_line = "Plants make their own food from light, water and air, in a process that is"
    (tmp_path / "book.txt").write_text(f"Leaves\n{wrapped_line}\ncalled photosynthesis.\n\nRoots\n")
    (tmp_path / "quiz.csv").write_text("Student name;Question;Answer\nAda;Why?;Light\n", "utf-16")
    (tmp_path / "talk.jsonl").write_text(json.dumps({"email": "a@b.c", "message": "Hi 🌳"}))
    (tmp_path / "cover.png").write_bytes(b"\0")
    paragraph = f"{wrapped_line} called photosynthesis."
    assert read_nonblank_texts(tmp_path) == ["Leaves", paragraph, "Roots", "Why?", "Light", "Hi 🌳"]


def test_read_texts_selects_requested_columns_and_rejects_unknown(tmp_path):
    table = tmp_path / "notes.csv"
    table.write_text("who,note\nAda,Trees grow\n")
    assert read_nonblank_texts(table, columns=["Note"]) == ["Trees grow"]
    with pytest.raises(InputError, match="Name it with --text"):
        read_nonblank_texts(table)
    with pytest.raises(InputError, match="has the column nots"):
        read_nonblank_texts(table, columns=["note", "nots"])


def test_corpus_is_invariant_to_duplicates_and_order():
    variants = [text.lower().replace(" ", "  ") for text in TEXTS[:50]]
    with (
        open_corpus(TEXTS) as clean_corpus,
        open_corpus([*variants, *TEXTS[::-1], " "]) as noisy_corpus,
    ):
        assert (noisy_corpus.text_count, noisy_corpus.duplicate_count) == (400, 50)
        assert list(noisy_corpus.iter_training_texts()) == list(clean_corpus.iter_training_texts())
        assert sorted(
            [*noisy_corpus.iter_training_texts(), *noisy_corpus.validation_texts]
        ) == sorted(TEXTS)
        assert 15 < len(noisy_corpus.validation_texts) < 25


def test_long_text_is_split_at_word_boundaries():
    words = [f"w{n}" for n in range(5000)]
    with open_corpus([" ".join(words)]) as corpus:
        passages = [*corpus.iter_training_texts(), *corpus.validation_texts]
    assert max(map(len, passages)) <= 2000
    assert sorted(" ".join(passages).split()) == sorted(words)


def test_each_epoch_permutes_training_sequences_and_excludes_validation():
    def tokenize_texts(texts):
        return [[10 + int(text.split()[2])] * 5 for text in texts]

    with open_corpus(TEXTS) as corpus:
        corpus.pack_sequences(
            tokenize_texts,
            cls_token_id=0,
            sep_token_id=2,
            sequence_length=18,
            update_progress=lambda _: None,
        )
        count = corpus.sequence_count
        assert count == (400 - len(corpus.validation_texts)) * 6 // 16
        first_epoch, second_epoch = (
            corpus.read_sequences(epoch * count, count, 0).tolist() for epoch in (0, 1)
        )
    assert first_epoch != second_epoch
    assert sorted(first_epoch) == sorted(second_epoch)
    assert len(set(map(tuple, first_epoch))) == count
    assert {token_id for row in first_epoch for token_id in row} & set(
        corpus.validation_ids.flat
    ) == {0, 2}


@pytest.fixture(scope="module", params=list(TokenizerType))
def tokenizer(request, answers):
    return load_tokenizer(
        train_tokenizer((a.text for a in answers), request.param, 600, lowercase=False)
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("tree grew 12.½²√≤ñЖ木🌳\u200d<0x41>\n", max_size=30))
def test_tokenizer_round_trips_every_character_with_offsets(tokenizer, text):
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    assert len(tokenizer) <= 600
    assert tokenizer.decode(encoded["input_ids"]) == " ".join(text.split())
    covered = {index for start, end in encoded["offset_mapping"] for index in range(start, end)}
    assert covered == {index for index, character in enumerate(text) if not character.isspace()}


def test_lowercasing_preserves_offsets_when_length_changes(answers):
    tokenizer = load_tokenizer(
        train_tokenizer((a.text for a in answers), TokenizerType.BPE, 600, lowercase=True)
    )
    text = "İİ  The OAK"
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    assert [text[start:end] for start, end in encoded["offset_mapping"][-2:]] == ["The", "OAK"]
    assert tokenizer.convert_ids_to_tokens(encoded["input_ids"][-2:]) == ["▁the", "▁oak"]
