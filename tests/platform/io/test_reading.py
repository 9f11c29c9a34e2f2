import csv
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from rubricate import RubricateError, read_answers
from rubricate.platform.io.writers import write_table

CANONICAL_CSV = 'id,text,score\n007,"Tall, café-high",1A\n7,None,0\n1E1,=2+3,\n'
EXPECTED = [("007", "Tall, café-high", ["1A"]), ("7", "None", ["0"]), ("1E1", "=2+3", [])]


def write_and_read(path, content, encoding="utf-8", **columns):
    path.write_bytes(content.encode(encoding))
    return summarize_answers(read_answers(path, **columns))


def summarize_answers(answers):
    return [(answer.id, answer.text, list(answer.marks.values())) for answer in answers]


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_CSV,
        CANONICAL_CSV.replace("\n", "\r\n"),
        CANONICAL_CSV.replace("\n", "\r"),
        "Quiz 3 results\n\n" + CANONICAL_CSV,
        "Quiz 3 results,,\nExported,Monday,\n" + CANONICAL_CSV + ",,\n\n",
        CANONICAL_CSV + "Total,,1\n",
        CANONICAL_CSV.replace("id,text,score", "Student ID,ANSWER ,Mark"),
        "id;text;score\n007;Tall, café-high;1A\n\n7;None;0\n1E1;=2+3;n/a\n",
        "sep=\t\nid\ttext\tscore\n007\tTall, café-high\t1A\n7\tNone\t0\n1E1\t=2+3\t\n",
        'id, text, score\n007, "Tall, café-high", 1A\n7, None, 0\n1E1, =2+3, \n',
    ],
)
def test_csv_variants_match_canonical_file(tmp_path, content):
    assert write_and_read(tmp_path / "a.CSV", content) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_is_detected(tmp_path, encoding):
    assert write_and_read(tmp_path / "a.csv", CANONICAL_CSV, encoding) == EXPECTED


def test_xlsx_jsonl_and_dataframe_match_csv(tmp_path):
    rows = [["007", "Tall, café-high", "1A"], [7, "None", 0], ["1E1", "=2+3", None]]
    records = [dict(zip(["id", "text", "score"], row, strict=True)) for row in rows]
    write_table(records, tmp_path / "a.xlsx")
    assert summarize_answers(read_answers(tmp_path / "a.xlsx")) == EXPECTED
    assert write_and_read(tmp_path / "a.jsonl", "\n\n".join(map(json.dumps, records))) == EXPECTED
    assert summarize_answers(read_answers(pd.DataFrame(records))) == EXPECTED


def test_answer_sheet_is_selected_and_tie_is_rejected(tmp_path):
    workbook = Workbook()
    workbook.active.append(["Read me first"])
    for name in ("Period 1", "Period 2"):
        sheet = workbook.create_sheet(name)
        sheet.append(["id", "text"])
        sheet.append([1, name])
        workbook.save(tmp_path / f"{name}.xlsx")
    assert summarize_answers(read_answers(tmp_path / "Period 1.xlsx")) == [("1", "Period 1", [])]
    with pytest.raises(RubricateError, match="Period 1, Period 2"):
        read_answers(tmp_path / "Period 2.xlsx")


def test_null_like_words_and_blank_lines_are_answers(tmp_path):
    rows = write_and_read(tmp_path / "a.csv", "text\nNone\nNA\n\nnull\nn/a\nmean\n")
    assert [text for _, text, _ in rows] == ["None", "NA", "", "null", "n/a", "mean"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text,score\n1,fine,1\n2,tall, old,1\n", "row 3 has 4 cells"),
        ("a.csv", 'id,text\n1,fine\n2,"open\n3,more\n', "row 3: a cell opens with a double quote"),
        ("a.tsv", 'id\ttext\n1\t"open\n2\tmid\n3\tsix feet"\n', "row 2: a cell opens"),
        ("a.csv", "id,words\n1,hello\n", "--text. The columns are: id, words"),
        ("a.csv", "text,answer\na,b\n", "Choose with --text"),
        ("a.csv", "text,score,grade\na,1,2\n", "Choose with --score"),
        ("a.csv", "text,label,label3\na,1,2\n", "Choose with --score"),
        ("a.csv", "text,score,grade,rater1,rater2\na,5,3,2,3\n", "Choose with --score"),
        ("a.csv", "id,text\n", "no answers"),
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n1," + "a" * 100_001, "row 2: the answer has 100,001 characters"),
        ("a.jsonl", '{"text": "a"}\n[1]\n', "row 2 is not a JSON object"),
        ("a.xlsx", "id,text\n", "not a workbook"),
        ("a.pdf", "", "Save a.pdf as CSV"),
    ],
    ids=range(14),
)
def test_invalid_file_error_names_row_and_fix(tmp_path, name, content, message):
    with pytest.raises(RubricateError, match=message):
        write_and_read(tmp_path / name, content)


def test_wide_and_long_ratings_are_equivalent(tmp_path):
    wide = write_and_read(
        tmp_path / "a.csv", "id,text,score,Rater 1,Rater 2\n1,a,2,1,3\n2,b,0,,0\n"
    )
    long = write_and_read(tmp_path / "b.csv", "id,text,rater,score\n1,a,x,1\n2,b,y,0\n1,a,y,3\n")
    assert wide == long == [("1", "a", ["1", "3"]), ("2", "b", ["0"])]


def test_canvas_export_is_read_without_specifying_columns(tmp_path):
    content = (
        "name,id,attempt,101: Which tree?,2.0,102: Why?,2.0,n correct,score\n"
        "Ann,007,2,birch,2.0,it is quicker,0.0,1,2.0\n"
        "Ann,007,1,oak,0.0,taller,0.0,0,0.0\n"
        "Bo,8,1,,0.0,,,0,0.0\n"
    )
    assert write_and_read(tmp_path / "a.csv", content) == [
        ("007", "birch", ["2.0"]),
        ("8", "", ["0.0"]),
        ("007", "it is quicker", []),
    ]
    last_answer = read_answers(tmp_path / "a.csv")[-1]
    assert (last_answer.item, last_answer.question) == ("102", "Why?")


def test_specified_columns_override_detection(tmp_path):
    content = "Who,text,Why?,Ann,Bo\nx,no,yes,1,2\n"
    rows = write_and_read(tmp_path / "a.csv", content, id="who", text="Why?", score=["Ann", "Bo"])
    assert rows == [("x", "yes", ["1", "2"])]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_arbitrary_text_round_trips_through_csv(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    assert [answer.text for answer in read_answers(path)] == texts


def test_written_text_is_never_evaluated_as_formula(tmp_path):
    rows = [{"id": "=1+1", "note": "@SUM(A1)\v", "label": "-1"}]
    write_table(rows, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split("\n")[1] == "'=1+1,'@SUM(A1)\v,-1"
    write_table(rows, tmp_path / "a.xlsx")
    cell = load_workbook(tmp_path / "a.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
