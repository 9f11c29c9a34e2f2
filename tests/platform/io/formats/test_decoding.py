import csv

import pytest

from rubricate.platform.errors import AmbiguityError, InputError
from rubricate.platform.io.column_names import is_role_column
from rubricate.platform.io.readers import read_table


def read_cells(path, encoding=None):
    return [row.cells for row in read_table(path, is_role_column, encoding).rows]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("windows-1252", "it’s"), ("mac-roman", "café"), ("windows-1251", "дуб"), ("gbk", "橡树")],
)
@pytest.mark.parametrize(
    ("name", "template"),
    [("a.csv", "id,text\n1,%s\n"), ("a.jsonl", '\n{"id": 1, "text": "%s"}\n')],
)
def test_legacy_encoding_must_be_named(tmp_path, encoding, text, name, template):
    (path := tmp_path / name).write_bytes((template % text).encode(encoding))
    with pytest.raises(AmbiguityError, match=r"line 2 is not UTF-8.*--encoding") as caught:
        read_cells(path)
    assert caught.value.option == "encoding"
    assert encoding in caught.value.choices
    assert read_cells(path, encoding) == read_cells(tmp_path, encoding) == [["1", text]]


def test_invalid_byte_far_into_utf8_file_is_located(tmp_path):
    content = ("id,text\n" + "1,café au lait\n" * 100_000).encode() + b"2,it\x92s\n"
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(AmbiguityError, match=r"line 100002 .* mix encodings"):
        read_cells(tmp_path / "a.csv")


def test_byte_undefined_in_windows_1252_is_replaced(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"id,text\n1,\x93elm\x9d\n")
    assert read_cells(tmp_path / "a.csv", "windows-1252") == [["1", "“elm\ufffd"]]


def test_byte_order_mark_overrides_encoding(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,café\n", "utf-8-sig")
    assert read_cells(tmp_path / "a.csv", "mac-roman") == [["1", "café"]]


@pytest.mark.parametrize("encoding", ["klingon", "hex", "ascii", "utf-16"])
def test_unknown_or_wrong_encoding_is_rejected(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("id,text\n1,café\n", "utf-8")
    with pytest.raises(AmbiguityError, match="--encoding"):
        read_cells(tmp_path / "a.csv", encoding)


@pytest.mark.parametrize(
    "content",
    [
        'id,text\nann,"Elm\nbo,ash\ncarla,it is 9"\n',
        'id,text\ns9,"Elm\ns10,it is 9"\n',
        'id;text;score\r\n1;"Elm, I think;0\r\n2;it is 9";1\r\n',
    ],
)
def test_rows_merged_by_stray_quotes_are_rejected(tmp_path, content):
    (tmp_path / "a.csv").write_text(content, newline="")
    with pytest.raises(InputError, match="row 2: a cell opens with a double quote"):
        read_cells(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text", ["Elm\nfirst, it grew\nthen, it fell", "It has\n1,000 leaves", "Elm\nyes,because"]
)
def test_multiline_answer_with_commas_is_one_cell(tmp_path, text):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "text"], ["1", text]])
    assert read_cells(tmp_path / "a.csv") == [["1", text]]
