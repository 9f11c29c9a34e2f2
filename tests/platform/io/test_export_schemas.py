"""The long table that each platform's schema produces from a synthetic export."""

import csv
import random

import pytest

from rubricate.platform.errors import AmbiguityError, InputError
from rubricate.platform.io.column_names import ColumnSelection
from rubricate.platform.io.exports.registry import convert_export
from rubricate.platform.io.tables import Row, Table

CANVAS = "name,id,section,section_id,submitted,"
TIME = "2026-03-02 08:00:00 UTC"
NEW_QUIZZES = (
    "Name,ID,Submitted,ItemID,ItemType,Pick one.,EarnedPoints,Status,"
    "ItemID,ItemType,Why?,EarnedPoints,Status,PointsPossible,OverallScore\n"
)
MOODLE = "Last name,First name,Email address,Status,Started,Grade/8.00,"
FORMS = "ID,Start time,Completion time,Email,Name,"
BRIGHTSPACE = (
    "Org Defined ID,Username,FirstName,LastName,Attempt #,Section #,Q #,Q Type,Q Text,"
    "Answer,Answer Match,Score,Out Of\n"
)
PARTLY_GRADED = (
    f"{CANVAS}5: Why?,3.0,score\n"
    f"Ann,1,A,9,{TIME},Salt lowers it.,3.0,3.0\n"
    f"Bo,2,A,9,{TIME},It melts.,0.0,0.0\n"
    f"Cy,3,A,9,{TIME},,0.0,0.0\n"
)


def convert_csv(content, **selection):
    header, *rows = csv.reader(content.splitlines())
    table = Table("a.csv", header, [Row(number, row) for number, row in enumerate(rows, 2)])
    return convert_export(table, ColumnSelection(**selection)).table


def get_columns(table, names):
    indices = [table.header.index(name) for name in names.split()]
    return [tuple(row.cells[index] for index in indices) for row in table.rows]


def test_canvas_partly_graded_question_is_ambiguous():
    with pytest.raises(AmbiguityError, match=r"1 answer with 0 points \(item 5\)") as error:
        convert_csv(PARTLY_GRADED)
    assert (error.value.option, error.value.choices) == ("zeros", ("marks", "unmarked"))
    assert len(list(convert_csv(PARTLY_GRADED, scores=()).rows)) == 3


@pytest.mark.parametrize(("zeros", "label"), [("marks", "0.0"), ("unmarked", "")])
def test_canvas_zeros_option_applies_to_nonblank_answers(zeros, label):
    table = convert_csv(PARTLY_GRADED, zeros=zeros)
    assert get_columns(table, "score") == [("3.0",), (label,), ("0.0",)]


def test_canvas_zeros_of_multiple_choice_and_ungraded_essay_are_unambiguous():
    table = convert_csv(
        f"{CANVAS}4: Pick one.,1.0,5: Why?,3.0\n"
        f"Ann,1,A,9,{TIME},Salt,1.0,a,0.0\nBo,2,A,9,{TIME},Salt,1.0,b,0.0\n"
        f"Cy,3,A,9,{TIME},Sand,0.0,c,0.0\n"
    )
    assert [score for (score,) in get_columns(table, "score")] == ["1.0", "1.0", "0.0", "", "", ""]
    assert "Read 0 points as unmarked in item 5." in table.warnings


def test_canvas_translated_export_keeps_last_attempt_and_ignores_earlier_zeros():
    table = convert_csv(
        "nom,identifiant,groupe,section_id,envoyé,tentative,5: Why?,3.0,6: How?,3.0,a,b,note\n"
        f"Ann,1,A,9,{TIME},2,new,3.0,,,1,0,3.0\nAnn,1,A,9,{TIME},1,old,0.0,old,0.0,2,0,0.0\n"
    )
    assert get_columns(table, "id student_name item text") == [("1", "Ann", "5", "new")]
    assert not any("Unused" in warning for warning in table.warnings)


@pytest.mark.parametrize(
    ("prompt", "is_item"),
    [
        ("What is your name?", False),
        ("Please enter your full name (first and last).", False),
        ("Student ID:", False),
        ("Name the gas.", True),
        ("What is the name of the gas?", True),
    ],
)
def test_canvas_question_about_student_is_not_an_item(prompt, is_item):
    table = convert_csv(f"name,id,4: {prompt},0.0,5: Why?,3.0\nAnn,1,x,0.0,y,3.0\n")
    assert (("4",) in get_columns(table, "item")) == is_item


@pytest.mark.parametrize("seed", range(5))
def test_canvas_other_points_complete_each_students_total(seed):
    generator = random.Random(seed)
    lines, expected = [], []
    for student_id in generator.sample(range(100, 999), 12):
        first, essay, adjustment = (generator.randint(0, 2) for _ in range(3))
        last = generator.choice([None, 0, 4])
        other_points = first + (last or 0) + adjustment
        last_cells = "," if last is None else f"c,{last}"
        lines.append(f"P,{student_id},a,{first},b,{essay},{last_cells},{other_points + essay}")
        expected.append((str(student_id), "3", str(other_points), "2" if last is None else "6"))
    content = "\n".join(["name,id,1: A?,2,2: B?,3,3: C?,4,score", *lines])
    table = convert_csv(content, text="2: B?", scores=())
    assert get_columns(table, "id max_points other_points other_max_points") == expected
    assert "Unused columns: '1: A?', '3: C?'." in table.warnings


def test_new_quizzes_reads_essays_and_carries_other_points():
    table = convert_csv(
        f"{NEW_QUIZZES}Ann,1,{TIME},7,choice,Salt,2,Graded,8,essay,Ions.,3,Graded,7,5\n"
        f"Bo,2,{TIME},7,choice,Sand,0,Graded,8,essay,Heat.,0,Not Graded,7,0\n"
    )
    assert get_columns(table, "id item question score max_points other_points") == [
        ("1", "8", "Why?", "3", "5", "2"),
        ("2", "8", "Why?", "", "5", "0"),
    ]


def test_new_quizzes_maximum_is_empty_if_scores_do_not_imply_it():
    table = convert_csv(f"{NEW_QUIZZES}Bo,2,{TIME},7,choice,x,0,Graded,8,essay,y,1,Graded,7,1\n")
    assert get_columns(table, "max_points other_max_points") == [("", "")]


def test_new_quizzes_with_reordered_columns_is_rejected():
    with pytest.raises(InputError, match="in another order"):
        convert_csv("ID,ItemType,ItemID,Why?,EarnedPoints\n1,essay,8,Ions.,2\n")


def test_summary_row_of_wide_table_is_dropped_but_such_an_answer_is_kept():
    table = convert_csv("id,Q1,Q1 score\n7,Mean,1\n,Median,2\nClass average,,1.5\n")
    assert get_columns(table, "text") == [("Mean",), ("Median",)]
    assert "Left out 1 row of totals or averages: Class average (row 4)." in table.warnings


def test_moodle_custom_numbers_match_their_own_scores():
    content = (
        f"{MOODLE}Response 1.1,Response 2(a),Q. 1x1 /9.00,Q. 2(a) /5.00\n"
        "Lee,Ann,a@x.test,Finished,-,6.00,x,y,9.00,4.00\n"
    )
    table = convert_csv(content)
    assert get_columns(table, "item score max_points") == [
        ("1.1", "", ""),
        ("2(a)", "4.00", "5.00"),
    ]
    assert "Unused columns: 'Q. 1x1 /9.00'." in table.warnings
    assert get_columns(convert_csv(content, text="Response 1.1"), "other_points") == [("4.00",)]
    assert get_columns(convert_csv(content, text="Response 2(a)"), "other_points") == [("",)]


@pytest.mark.parametrize(
    ("cell", "text", "unread"),
    [
        ("'=2+2", "=2+2", ""),
        ("'Tis salt", "'Tis salt", ""),
        ("See it.Attachments: a b.pdf (3 KB)", "See it.", "a b.pdf (3 KB)"),
        ("Attachments: none are needed", "Attachments: none are needed", ""),
        ("my essay.docx", "my essay.docx", "my essay.docx"),
        ("<p><img src=a.png></p>", "<p><img src=a.png></p>", "embedded <img> element"),
    ],
)
def test_moodle_answer_is_unescaped_and_split_from_attachments(cell, text, unread):
    table = convert_csv(f"{MOODLE}Response 1\nLee,Ann,a@x.test,Finished,-,-,{cell}\n")
    assert get_columns(table, "text unread max_points") == [(text, unread, "8.00")]


def test_moodle_unfinished_attempts_are_dropped_and_named():
    unfinished = f"{MOODLE}Response 1\nNg,Bo,b@x.test,In progress,-,-,half\n"
    table = convert_csv(f"{unfinished}Lee,Ann,a@x.test,Finished,-,-,x\n")
    assert get_columns(table, "student_name student_email") == [("Ann Lee", "a@x.test")]
    assert "Left out 1 row of unfinished attempts: Bo Ng (row 2)." in table.warnings
    with pytest.raises(InputError, match=r"no submitted answers.*Bo Ng"):
        convert_csv(unfinished)


def test_moodle_random_question_of_earlier_attempt_is_dropped():
    table = convert_csv(
        f"{MOODLE}Question 1,Response 1\n"
        "Lee,Ann,a@x.test,Finished,10 May 2026 1:00 PM,-,Why?,new\n"
        "Lee,Ann,a@x.test,Finished,9 May 2026 1:00 PM,-,How?,old\n"
    )
    assert get_columns(table, "text") == [("new",)]


def test_moodle_worksheet_reads_submitted_online_text():
    header = "Identifier,Full name,Status,Grade,Maximum grade,Grade can be changed"
    table = convert_csv(
        f"{header},Online text\nParticipant 5,Ann,Submitted for grading,3.00,4.00,Yes,Ions.\n"
        "Participant 6,Bo,No submission - Overdue,,4.00,Yes,\n"
        "Participant 7,Cy,Submitted for grading,,4.00,Yes,\n"
    )
    assert get_columns(table, "id text score max_points unread") == [
        ("Participant 5", "Ions.", "3.00", "4.00", ""),
        ("Participant 7", "", "", "4.00", "a submission with no online text"),
    ]
    with pytest.raises(InputError, match="no 'Online text' column"):
        convert_csv(f"{header}\nParticipant 5,Ann,Submitted for grading,,4.00,Yes\n")


def test_google_forms_quiz_has_maximum_points_and_other_points():
    table = convert_csv(
        "Timestamp,Username,Total score,A?,A? [Score],A? [Feedback],B?,B? [Score],B? [Feedback]\n"
        "5/9/2026,a@x.test,1 / 5,x,1.00 / 2,,y,-- / 3,\n"
        "5/8/2026,b@x.test,0 / 5,x,-- / 2,,y,-- / 3,\n",
        text="B?",
    )
    assert get_columns(table, "max_points other_points other_max_points") == [
        ("3", "1.00", "2"),
        ("3", "", "2"),
    ]


def test_form_total_is_not_the_score_of_one_among_several_questions():
    table = convert_csv("Timestamp,Score,Name,2 + 2?,Why?\n5/9/2026,7 / 10,Ann,4,Ions.\n")
    assert "score" not in table.header
    assert get_columns(table, "id") == [("Ann",)]


def test_rows_that_share_only_a_name_are_not_ordered_as_attempts():
    table = convert_csv("Timestamp,Name,Why?\n5/8/2026,Ann,Heat.\n5/9/2026,Ann,Ions.\n")
    assert get_columns(table, "text") == [("Heat.",), ("Ions.",)]


def test_microsoft_forms_quiz_pairs_questions_with_points():
    table = convert_csv(
        f"{FORMS}Total points,Explain.,Points - Explain.,Feedback - Explain.,"
        "Answer,Points - Answer,Feedback - Answer,Seat\n"
        "1,9:00,9:05,a@x.test,Ann,3,Ions.,2,Good.,Salt,1,,4\n"
    )
    assert get_columns(table, "id item text score") == [
        ("a@x.test", "Explain.", "Ions.", "2"),
        ("a@x.test", "Answer", "Salt", "1"),
    ]
    assert table.warnings[-1] == "Unused columns: 'Seat'."


def test_microsoft_forms_response_number_is_not_a_student_id():
    table = convert_csv(f"{FORMS}Student number,Explain.\n8,9:00,9:05,anonymous,,007,Ions.\n")
    assert get_columns(table, "id is_numbered student_email") == [("007", "", "")]
    table = convert_csv(f"{FORMS}Explain.\n8,9:00,9:05,anonymous,,Ions.\n")
    assert get_columns(table, "id is_numbered") == [("1", "true")]


def test_microsoft_forms_anonymous_rows_are_not_attempts_by_one_student():
    table = convert_csv(
        f"{FORMS}Explain.\n1,,2026-03-04 09:00,a@x.test,Ann,new\n"
        "2,,2026-03-01 09:00,anonymous,,Heat.\n3,,2026-03-02 09:00,anonymous,,Ions.\n"
        "4,,2026-03-03 09:00,a@x.test,Ann,old\n"
    )
    assert get_columns(table, "text") == [("new",), ("Heat.",), ("Ions.",)]


def test_gradescope_reads_graded_responses_of_submitted_rows():
    fields = ("Score", "Weight", "Graded?", "Response")
    columns = ",".join(f"Question {n} {field}" for n in ("1.1", "2") for field in fields)
    table = convert_csv(
        f"Name,Student ID,Email,Status,Submission ID,{columns}\n"
        "Ann,07,a@x.test,Ungraded,5,1.0,2.0,true,Salt,0.0,4.0,false,Ions.\n"
        "Bo,08,b@x.test,Missing,,,,,,,,,\n"
    )
    assert get_columns(table, "id item text score max_points") == [
        ("07", "1.1", "Salt", "1.0", "2.0"),
        ("07", "2", "Ions.", "", "4.0"),
    ]


def test_brightspace_counts_each_choice_question_once_in_last_attempt():
    table = convert_csv(
        f"{BRIGHTSPACE},al,Ann,Lee,2,,1,MC,Pick one.,Salt,Checked,2,2\n"
        ",al,Ann,Lee,2,,1,MC,Pick one.,Sand,UnChecked,2,2\n"
        ",al,Ann,Lee,2,,2,WR,<p>Why?</p>,Ions.,,3,5\n"
        ",al,Ann,Lee,1,,3,WR,How?,old,,0,5\n"
    )
    assert get_columns(table, "id item question score other_points other_max_points") == [
        ("al", "2", "Why?", "3", "2", "2")
    ]
    assert "Unused questions: 1." in table.warnings


def test_brightspace_items_are_distinct_across_sections_and_random_draws():
    rows = "1,a,A,L,1,1,1,WR,Why?,x,,1,2\n1,a,A,L,1,2,1,WR,How?,y,,3,4\n"
    assert get_columns(convert_csv(BRIGHTSPACE + rows), "item") == [("1.1",), ("2.1",)]
    table = convert_csv(BRIGHTSPACE + rows, text="Why?")
    assert get_columns(table, "text other_points") == [("x", "3")]
    rows = "1,a,A,L,1,,1,WR,Why?,x,,1,2\n2,b,B,N,1,,1,WR,How?,y,,1,2\n"
    assert get_columns(convert_csv(BRIGHTSPACE + rows), "item") == [("Why?",), ("How?",)]


@pytest.mark.parametrize("suffix", [" 1", ""])
def test_blackboard_manual_score_overrides_auto_score(suffix):
    names = ("Question ID", "Question", "Answer", "Possible Points", "Auto Score", "Manual Score")
    table = convert_csv(
        f"Username,{','.join(name + suffix for name in names)}\n"
        "al,Question ID 1,<p>Why?</p>,Ions.,4,0,3\n"
        "bn,Question ID 1,<p>Why?</p>,<Unanswered>,4,0,\n"
        "co,Question ID 1,<p>Why?</p>,Heat.,4,,\n"
    )
    assert get_columns(table, "id item question text score max_points") == [
        ("al", "1", "Why?", "Ions.", "3", "4"),
        ("bn", "1", "Why?", "", "0", "4"),
        ("co", "1", "Why?", "Heat.", "", "4"),
    ]


def test_qualtrics_reads_form_fields_of_finished_responses():
    import_ids = [
        "startDate",
        "endDate",
        "status",
        "finished",
        "_recordId",
        "e",
        "QID1_1",
        "QID2_1",
    ]
    table = convert_csv(
        "StartDate,EndDate,Status,Finished,ResponseId,RecipientEmail,Q1_1,Q2_1\n"
        "Start Date,End Date,Type,Finished,Response ID,Recipient Email,Explain - Ice,Rate - Ice\n"
        + ",".join(f'"{{""ImportId"":""{name}""}}"' for name in import_ids)
        + "\n2026-01-05,,0,1,R_1,a@x.test,It melts.,Strongly agree\n"
        "2026-01-05,,0,1,R_2,,Ions.,Disagree\n"
        "2026-01-05,,2,1,R_3,,Lorem.,Agree\n2026-01-05,,0,0,R_4,,Half,Agree\n"
    )
    assert get_columns(table, "id item question") == [
        ("a@x.test", "Q1_1", "Explain - Ice"),
        ("R_2", "Q1_1", "Explain - Ice"),
    ]
    assert "Unused columns: 'Q2_1'." in table.warnings


@pytest.mark.parametrize("scores", [None, ()])
def test_dedoose_names_coders_and_separates_excerpts_of_one_document(scores):
    table = convert_csv(
        "Media Title,Excerpt Range,Excerpt Creator,Excerpt Copy,Code: 1 Applied,Code: 2 Applied\n"
        "s1,0-4,al,Ions,True,False\ns1,0-4,bn,Ions,False,True\n"
        "s2,0-4,al,Heat,True,False\ns2,5-9,al,Salt,True,False\n",
        scores=scores,
    )
    assert [row.cells[0] for row in table.rows] == ["s1", "s1", "s2 (0-4)", "s2 (5-9)"]
    assert get_columns(table, "coder")[:2] == [("al",), ("bn",)]


def test_wide_table_with_unrecognized_unique_column_is_ambiguous():
    content = "Matrikel,Room,Q1,Q2\n07,A,x,y\n08,A,z,w\n"
    with pytest.raises(AmbiguityError, match="unique values: 'Matrikel'") as error:
        convert_csv(content)
    assert error.value.option == "id"
    assert get_columns(convert_csv(content, id="Matrikel"), "Matrikel")[:2] == [("07",), ("08",)]
    assert get_columns(convert_csv(content, id="none"), "is_numbered")[0] == ("true",)
