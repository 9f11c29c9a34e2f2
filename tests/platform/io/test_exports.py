"""Synthetic files in the schemas that other programs export."""

import pytest
from docx import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from rubricate import RubricateError, read_answers, stream_answers
from rubricate.platform.io.writers import write_table

QUALTRICS = (
    "StartDate,EndDate,Status,ResponseId,DistributionChannel,Q1,Q2,Why\n"
    'Start Date,End Date,Response Type,Response ID,Distribution Channel,Which?,"Say\nhow.",Why?\n'
    + ",".join(
        f'"{{""ImportId"":""{name}""}}"'
        for name in [
            "startDate",
            "end",
            "status",
            "_recordId",
            "dc",
            "QID1",
            "QID2_TEXT",
            "QID3_TEXT",
        ]
    )
    + "\n2026-01-05,2026-01-05,Survey Preview,R_0,preview,Oak,test,test\n"
    "2026-01-05,2026-01-05,IP Address,R_1,email,Oak,taller,None\n"
)
MOODLE = (
    'Surname,"First name","Email address",State,"Started on",Grade/10.00,'
    '"Question 1","Response 1","Right answer 1","Q. 1 /2.00","Question 2","Response 2"\n'
    "Lee,Ann,a@x.test,Finished,10 May 2026  1:00 PM,5.00,Which?,birch,Birch,2.00,Why?,-\n"
    "Lee,Ann,a@x.test,Finished,9 May 2026  2:00 PM,0.00,Which?,oak,Birch,0.00,Why?,old\n"
    "Lee,Ann,a@x.test,In progress,11 May 2026  2:00 PM,-,Which?,-,Birch,-,Why?,-\n"
    "Ng,Bo,b@x.test,Finished,9 May 2026  2:00 PM,-,Which?,elm,Birch,Requires grading,Why?,tall\n"
    "Overall average,,,,,2.50,,,,1.00,,\n"
)
FORMS_QUIZ = (
    "Timestamp,Username,Total score,Name,Name [Score],Name [Feedback],"
    "Why?,Why? [Score],Why? [Feedback],Answer,Answer [Score],Answer [Feedback]\n"
    "2026/05/09,a@x.test,0.00 / 4,Ann,-- / 0,,old,0.00 / 2,,x,-- / 2,\n"
    "2026/05/10,a@x.test,1.00 / 4,Ann,-- / 0,,tall,1.00 / 2,Good,oak,-- / 2,\n"
)
EXPORTS = {
    "moodle": (
        MOODLE,
        [
            ("a@x.test", "1", "birch", ["2.00"]),
            ("b@x.test", "1", "elm", []),
            ("a@x.test", "2", "", []),
            ("b@x.test", "2", "tall", []),
        ],
    ),
    "newer moodle, one question, no accounts": (
        "Last name,First name,Status,Started,Completed,Duration,Grade/3.00,Response 1\n"
        "Lee,Ann,Finished,-,-,-,2.00,oak\nLee,Bo,Finished,-,-,-,Not yet graded,elm\n",
        [("Ann Lee", "1", "oak", ["2.00"]), ("Bo Lee", "1", "elm", [])],
    ),
    "moodle, randomized questions": (
        "Username,Status,Started,Question 1,Response 1\na,Finished,,Why?,x\nb,Finished,,How?,y\n",
        [("a", "Why?", "x", []), ("b", "How?", "y", [])],
    ),
    "qualtrics": (QUALTRICS, [("R_1", "Q2", "taller", []), ("R_1", "Why", "None", [])]),
    "qualtrics, two header rows, asking for the id": (
        "StartDate,EndDate,ResponseId,Q1,Q2,Q3\n"
        "Start Date,End Date,Response ID,Student ID,Name,Why?\n2026-01-05,,R_1,007,Ann,tall\n",
        [("007", "Q3", "tall", [])],
    ),
    "qualtrics, its first row deleted": (
        QUALTRICS.partition("\n")[2],
        [("R_1", "Say\nhow.", "taller", []), ("R_1", "Why?", "None", [])],
    ),
    "forms quiz": (
        FORMS_QUIZ,
        [("a@x.test", "Why?", "tall", ["1.00"]), ("a@x.test", "Answer", "oak", [])],
    ),
    "forms quiz, duplicate question text, no emails collected": (
        "Timestamp,Username,Student ID,Why?,Why? [Score],Why?,Why? [Score]\n"
        "5/9,,007,a,1 / 2,b,2 / 2\n",
        [("007", "Why?", "a", ["1"]), ("007", "Why? (2)", "b", ["2"])],
    ),
    "moodle, numbered score columns": (
        "Username,Status,Started,Response 1,Response 11,Score 11\na,Finished,,x,y,2\n",
        [("a", "1", "x", []), ("a", "11", "y", ["2"])],
    ),
    "forms": (
        "Timestamp,Score,What is your name?,Period,How sure?,Explain.,Which tree?\n"
        "5/9/2026 10:00,7 / 10,Ann,2nd,4,tall,\n5/9/2026 10:01,1 / 10,Bo,2nd,5,old,elm\n",
        [
            ("Ann", "Explain.", "tall", []),
            ("Bo", "Explain.", "old", []),
            ("Ann", "Which tree?", "", []),
            ("Bo", "Which tree?", "elm", []),
        ],
    ),
    "forms, one question, added rater columns": (
        "Timestamp,Email Address,Why?,Rater 1,Rater 2\n5/9/2026,a@x.test,tall,1A,2\n",
        [("a@x.test", "Why?", "tall", ["1A", "2"])],
    ),
    "canvas, a question only in an earlier attempt": (
        "name,id,attempt,1: A?,2.0,2: B?,2.0\nAnn,7,1,old,1.0,,\nAnn,7,2,,,new,2.0\n",
        [("7", "2", "new", ["2.0"])],
    ),
    "a column for each question": (
        "Student ID,Q1,Q1 score,Q10,score_q10,total\n007,oak,1A,tall,2,3\n",
        [("007", "Q1", "oak", ["1A"]), ("007", "Q10", "tall", ["2"])],
    ),
    "numbered answers and scores": (
        "name,Question 1,Answer 1,Mark 1,Question 2,Answer 2,Mark 2\nAnn,A?,oak,1,B?,elm,0\n",
        [("Ann", "Answer 1", "oak", ["1"]), ("Ann", "Answer 2", "elm", ["0"])],
    ),
    "raters for each question": (
        "id,Why?,Why? rater1,Why? rater2,How?\n1,tall,1,2,so\n",
        [("1", "Why?", "tall", ["1", "2"]), ("1", "How?", "so", [])],
    ),
    "long format with a timestamp": (
        "timestamp,id,text,comment\n5/9/2026,1,tall,late\n5/9/2026,2,old,\n",
        [("1", "", "tall", []), ("2", "", "old", [])],
    ),
    "ratings with the text in the first row only": (
        "id,text,rater,score\n1,tall,x,1\n1,,y,2\n2,,x,0\n",
        [("1", "", "tall", ["1", "2"]), ("2", "", "", ["0"])],
    ),
    "attempts": (
        "id,attempt,text\n1,10,new\n1,9,old\n2,1,only\n",
        [("1", "", "new", []), ("2", "", "only", [])],
    ),
    "dedoose, levels as codes": (
        "Media Title,Excerpt Copy,Code: Score\\1 Applied,Code: Score\\1\\1A Applied,"
        "Code: Score\\2 Applied\ns1,tall,True,True,False\ns2,rate,False,False,True\n",
        [("s1", "", "tall", ["1A"]), ("s2", "", "rate", ["2"])],
    ),
    "dedoose, a weighted code": (
        "Media Title,Excerpt Copy,Code: Score Applied,Code: Score Weight\ns1,tall,True,3\n",
        [("s1", "", "tall", ["3"])],
    ),
    "asap-sas, unescaped quotes": (
        'Id\tEssaySet\tScore1\tScore2\tEssayText\n1\t3\t1\t2\t"Invasive" means\n'
        '2\t3\t0\t0\t"open\n3\t3\t0\t1\tsix feet"\n4\t3\t0\t0\t"All of it"\n',
        [
            ("1", "3", '"Invasive" means', ["1", "2"]),
            ("2", "3", '"open', ["0", "0"]),
            ("3", "3", 'six feet"', ["0", "1"]),
            ("4", "3", '"All of it"', ["0", "0"]),
        ],
    ),
    "resolved score as the sum of ratings": (
        "id,text,score,rater1,rater2,pp_content,fold0\n1,a,8,4,4,3,train\n",
        [("1", "", "a", ["8"])],
    ),
    "adjudicated score in every row": (
        "id,text,score,rater1,rater2\n1,a,2,1,2\n2,b,1,1,1\n",
        [("1", "", "a", ["2"]), ("2", "", "b", ["1"])],
    ),
    "adjudicated score for disagreements only": (
        "id,text,score,rater1,rater2\n1,a,2,1,2\n2,b,,1,1\n",
        [("1", "", "a", ["1", "2"]), ("2", "", "b", ["1", "1"])],
    ),
}


def summarize_answers(answers):
    return [
        (answer.id, answer.item, answer.text, list(answer.marks.values())) for answer in answers
    ]


def read_csv_content(tmp_path, content, **columns):
    (tmp_path / "a.csv").write_text(content, "utf-8-sig")
    return read_answers(tmp_path / "a.csv", **columns)


@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_read_without_specifying_columns(tmp_path, name):
    content, expected = EXPORTS[name]
    answers = read_csv_content(tmp_path, content)
    assert summarize_answers(answers) == expected
    assert list(stream_answers(tmp_path / "a.csv")) == answers
    assert summarize_answers(read_csv_content(tmp_path, content, score=())) == [
        (*row[:3], []) for row in expected
    ]


def test_export_provides_questions_and_references(tmp_path):
    first_answer = read_csv_content(tmp_path, MOODLE)[0]
    assert (first_answer.question, first_answer.reference, first_answer.origin) == (
        "Which?",
        "Birch",
        "a.csv, row 2",
    )
    assert read_csv_content(tmp_path, QUALTRICS)[0].question == "Say\nhow."


def test_specified_columns_select_from_export(tmp_path):
    assert summarize_answers(read_csv_content(tmp_path, QUALTRICS, text="Q1")) == [
        ("R_1", "Q1", "Oak", [])
    ]
    assert summarize_answers(read_csv_content(tmp_path, FORMS_QUIZ, text="Why?", id="Name")) == [
        ("Ann", "Why?", "tall", ["1.00"])
    ]
    assert summarize_answers(
        read_csv_content(tmp_path, MOODLE, text="Response 2", score="Grade/10.00")
    )[0][3] == ["5.00"]
    with pytest.raises(RubricateError, match="Name the one that 'Total score' marks with --text"):
        read_csv_content(tmp_path, FORMS_QUIZ, score="Total score")


@pytest.mark.parametrize(("column", "text"), [("Comment", "late"), ("Reflection", "hard")])
def test_forms_quiz_text_column_without_adjacent_score_is_unlabeled(tmp_path, column, text):
    content = (
        "Timestamp,Username,Total score,Why?,Why? [Score],Comment,Reflection\n"
        "2026/05/10,a@x.test,1.00 / 2,tall,1.00 / 2,late,hard\n"
    )
    answers = read_csv_content(tmp_path, content, text=column)
    assert summarize_answers(answers) == [("a@x.test", column, text, [])]


def test_fallback_schemas_skip_table_with_item_column(tmp_path):
    with pytest.raises(RubricateError, match="Name it with --text"):
        read_csv_content(tmp_path, "timestamp,id,item,words\n5/9,1,a,tall\n5/9,1,b,old\n")


def test_asap_essay_file_uses_resolved_score(tmp_path):
    (path := tmp_path / "training_set_rel3.tsv").write_bytes(
        b"essay_id\tessay_set\tessay\trater1_domain1\trater2_domain1\tdomain1_score\tdomain2_score\r\n"
        b'1\t1\t"Dear @CAPS1, ""hi"""\t4\t4\t8\t\r\n'
        b'2\t2\t"It is, odd"\t3\t4\t3\t4\r\n'
        b'3\t2\t"Stray\t1\t1\t1\t1\r\n'
    )
    assert summarize_answers(read_answers(path)) == [
        ("1", "1", 'Dear @CAPS1, "hi"', ["8"]),
        ("2", "2", "It is, odd", ["3"]),
        ("3", "2", '"Stray', ["1"]),
    ]


@pytest.fixture
def essay_directory(tmp_path):
    document = Document()
    paragraph = document.add_paragraph("The oak ")._p
    for change in (
        "<w:ins {}><w:r><w:t>grew.</w:t></w:r></w:ins>",
        "<w:del {}><w:r><w:tab/></w:r></w:del>",
    ):
        paragraph.append(parse_xml(change.format(nsdecls("w"))))
    document.add_table(1, 1).cell(0, 0).text = "4 feet"
    document.save(tmp_path / "essay10.docx")
    (tmp_path / "007.txt").write_bytes("Café,\n\n“two”".encode("utf-16"))
    (tmp_path / "essay2.txt").touch()
    (tmp_path / "~$say10.docx").write_text("lock")
    return tmp_path


def test_essay_directory_is_read_in_natural_order(essay_directory, caplog):
    (essay_directory / "late.png").touch()
    with caplog.at_level("INFO", "rubricate"):
        answers = read_answers(essay_directory)
    assert [(answer.id, answer.text) for answer in answers] == [
        ("007", "Café,\n\n“two”"),
        ("essay2", ""),
        ("essay10", "The oak grew.\n4 feet"),
    ]
    assert "cannot be read: late.png" in caplog.text
    assert list(stream_answers(essay_directory)) == answers


def test_label_table_is_joined_to_essay_directory(essay_directory):
    label_rows = [{"file": "essay10.docx", "score": 4}, {"file": "007", "score": 2}]
    write_table(label_rows, essay_directory / "marks.xlsx")
    assert [answer.marks for answer in read_answers(essay_directory)] == [
        {"score": "2"},
        {},
        {"score": "4"},
    ]
    write_table([*label_rows, {"file": "7", "score": 1}], essay_directory / "marks.xlsx")
    with pytest.raises(RubricateError, match="row 4: '7' matches no essay in the directory"):
        read_answers(essay_directory)
