import pandas as pd
import pytest

from rubricate import Grade, RubricateError
from rubricate.platform.io.corrected_labels import read_corrected_labels
from rubricate.platform.io.gradebook import write_gradebook

CANVAS_HEADER = "Student,ID,SIS User ID,SIS Login ID,Section"
GRADES = """id,item,label,level,confidence,review,p_0,p_1,p_2
41,q1,1B,1,0.5,false,0.1,0.7,0.2
52,q1,2,2,0.4,true,0.3,0.3,0.4
41,q2,1,1,0.9,false,0.1,0.9,
52,q2,0,0,0.8,false,0.8,0.2,
"""


@pytest.fixture
def run_gradebook(run_cli, tmp_path):
    def run_command(content, to, *options):
        (grades_path := tmp_path / "grades.csv").write_text(content)
        output_path = tmp_path / "Quiz.csv"
        result = run_cli("gradebook", grades_path, "--to", to, "--out", output_path, *options)
        return (
            output_path.read_text().splitlines() if output_path.exists() else None
        ), result.out + result.err

    return run_command


def test_items_are_summed_and_flagged_student_is_withheld(run_gradebook):
    lines, output = run_gradebook(GRADES, "canvas")
    assert lines == [f"{CANVAS_HEADER},Quiz", "Points Possible,,,,,3", "41,41,,,,2"]
    assert "still to review: 52" in output
    assert run_gradebook(GRADES, "canvas", "--include-flagged")[0][3] == "52,52,,,,2"


def test_cleared_flag_or_corrected_label_includes_student(run_gradebook):
    assert run_gradebook(GRADES.replace("true", "FALSE"), "moodle")[0][2] == "52,2"
    assert run_gradebook(GRADES.replace("52,q1,2,", "52,q1,1 a,"), "moodle")[0][2] == "52,1"


def test_points_lookup_order_is_item_label_level(run_gradebook):
    points = ("--points", "0=0,1=0,1,1b=0,2,2=5", "--points", "q2/0=0.5", "--include-flagged")
    assert run_gradebook(GRADES, "moodle", *points)[0] == ["ID number,Quiz", "41,0.3", "52,5.5"]
    assert run_gradebook(GRADES, "canvas", *points, "--each-item", "--name", "T")[0][:3] == [
        f"{CANVAS_HEADER},T q1,T q2",
        "Points Possible,,,,,5,0.5",
        "41,41,,,,0.2,0.1",
    ]


@pytest.mark.parametrize(
    ("student_id", "expected_row"),
    [
        ("007", "007,,007,,,2"),
        ("1E1", "1E1,,1E1,,,2"),
        ("a@x.test", "a@x.test,,,a@x.test,,2"),
        ("Ann Lee", "Ann Lee,,,,,2"),
    ],
)
def test_canvas_id_column_matches_id_format(run_gradebook, student_id, expected_row):
    assert run_gradebook(f"id,label\n{student_id},2\n", "canvas")[0] == [
        f"{CANVAS_HEADER},Quiz",
        expected_row,
    ]


def test_points_column_and_feedback_are_exported_to_moodle(run_gradebook):
    lines, _ = run_gradebook(
        "id;label;points;feedback\nann;good;2,5;'=Well done\nbo;poor;0;Is a<b?\n", "moodle"
    )
    assert lines == [
        "Username,Quiz,Quiz (Feedback)",
        "ann,2.5,<p>=Well done</p>",
        "bo,0,Is a&lt;b?",
    ]


def test_partial_feedback_goes_to_second_file(run_gradebook, tmp_path):
    lines, output = run_gradebook("id,label,feedback\nann,2,\nbo,1,Compare.\n", "moodle")
    assert lines == ["Username,Quiz", "ann,2", "bo,1"]
    second_path = tmp_path / "Quiz-part2.csv"
    assert second_path.read_text() == "Username,Quiz,Quiz (Feedback)\nbo,1,Compare.\n"
    assert str(second_path) in output
    assert "part2.csv is not from this run" in run_gradebook("id,label\nann,2\n", "moodle")[1]


def test_item_with_missing_grades_goes_to_second_file(run_gradebook, tmp_path):
    lines, _ = run_gradebook("id,item,label\n41,a,2\n41,b,1\n52,b,0\n", "canvas", "--each-item")
    assert lines == [f"{CANVAS_HEADER},Quiz b", "41,41,,,,1", "52,52,,,,0"]
    assert (tmp_path / "Quiz-part2.csv").read_text() == f"{CANVAS_HEADER},Quiz a\n41,41,,,,2\n"


def test_other_points_are_added_once_per_student(run_gradebook):
    content = (
        "id,item,label,max_points,other_points,other_max_points\n"
        "41,a,2,2,3.5,5\n41,b,1,3,3.5,5\n52,a,0,2,0,5\n52,b,3,3,0,5\n63,a,1,2,,5\n63,b,1,3,,5\n"
    )
    lines, output = run_gradebook(content, "canvas")
    assert lines[1:] == ["Points Possible,,,,,10", "41,41,,,,6.5", "52,52,,,,3"]
    assert "(other_points) are unknown: 63" in output
    lines, _ = run_gradebook(content, "canvas", "--each-item")
    assert lines[1:3] == ["Points Possible,,,,,2,3", "41,41,,,,2,1"]


def test_highest_level_below_max_points_warns(run_gradebook):
    _, output = run_gradebook("id,label,p_0,p_1,max_points\n41,1,0.1,0.9,5\n", "canvas")
    assert "earns only 1 of 5 points" in output


def test_canvas_column_names_are_distinct_and_have_no_assignment_id(run_gradebook, tmp_path):
    content = "id,item,label\n41,Why,0\n41,Why (2),1\n41,Why [2],2\n41,Final Score,3\n"
    assert run_gradebook(content, "canvas", "--each-item")[0] == [
        f"{CANVAS_HEADER},Quiz Why,Quiz Why [2],Quiz Why [2] #2,Quiz Final-Score",
        "41,41,,,,0,1,2,3",
    ]
    grades, path = [{"id": 41, "label": 1}], tmp_path / "Test (2).csv"
    assert "Test [2]" in write_gradebook(grades, path, "canvas").rows[0]
    assert "Test (77)" in write_gradebook(grades, path, "canvas", name="Test (77)").rows[0]


def test_escaped_id_is_restored_and_formula_is_omitted(run_gradebook, tmp_path):
    lines, output = run_gradebook("id,label\n'-ann,2\n'=SUM(A1),1\n", "moodle")
    assert "spreadsheet formula: =SUM(A1)" in output
    assert read_corrected_labels(tmp_path / "grades.csv")["", "-ann"] == "2"
    assert lines == ["Username,Quiz", "-ann,2"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (GRADES.replace("1B", "11"), (), "row 2: the label '11' is not on the scale (0, 1, 2)"),
        (GRADES.replace("q2,1,", "q2,2,"), (), "row 4: the label '2' is not on the scale (0, 1)"),
        (GRADES.replace("1B,1", "1B,2"), (), "row 2: the level was changed to 2"),
        (GRADES.replace("1B", ""), (), "row 2 has no label"),
        (GRADES.replace("true", "later"), (), "row 3: review is 'later'"),
        (GRADES.replace("false", "true"), (), "Every student"),
        (GRADES, ("--points", "0=0,1=1"), "row 3: the label '2' has no points"),
        (GRADES, ("--points", "1=lots"), "'lots' are not a number"),
        (GRADES, ("--points", "5"), "Give each level once"),
        (GRADES, ("--id-column", "ID"), "Moodle has no column 'ID'"),
        ("id,label\nann,1\nann,2\n", (), "row 3: 'ann' already has a grade"),
        ("id,label\nann,good\n", (), "--points good=2"),
        ("id,label\nAnn Lee,1\n", (), "Moodle cannot find students"),
        ("id,label,points\na,1,5\nb,1,0\n", (), "If you corrected labels, give --points"),
        ("id,text\n1,oak\n", (), "no column 'label'"),
        ("id,label,id_is_row_number\n7,1,true\n", (), "row 2: the id '7' is a row number"),
        ("id,label,max_points\na,3,2\n", (), "worth 3 points, but max_points is 2"),
        ("id,label,max_points\na,0,2\n", ("--points", "0=0,1=4"), "worth 4 points"),
        ("id,item,label,other_points\na,x,1,2\na,y,1,3\n", (), "row 3: other_points differs"),
    ],
    ids=range(19),
)
def test_invalid_grades_write_no_gradebook(run_gradebook, content, options, message):
    lines, output = run_gradebook(content, "moodle", *options)
    assert lines is None
    assert message in output


def test_write_gradebook_accepts_grades_and_dataframes(tmp_path):
    grade = Grade("a@x.test", "", "1B", "1", "B", 1.0, 0.9, False, "", {}, {"0": 0.1, "1": 0.9})
    for grades in ([grade], pd.DataFrame([grade.to_row()])):
        write_gradebook(grades, tmp_path / "a.csv", "moodle", points={0: 0, 1: 2.5}, name="Quiz")
        assert (tmp_path / "a.csv").read_text() == "Email address,Quiz\na@x.test,2.5\n"
    with pytest.raises(RubricateError, match="also the input"):
        write_gradebook(tmp_path / "a.csv", tmp_path / "a.csv", "moodle")
