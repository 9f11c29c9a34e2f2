import csv

import pytest

from rubricate import RubricateError
from rubricate.platform.io.gradebook import write_gradebook
from rubricate.platform.io.roster import read_roster

CANVAS_EXPORT = f"""Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77),Lab (78),Final Score
,,,,,Manual Posting,,
    Points Possible,,,,,3.00,10.00,(read only)
"Lee, Ann",41,52,ann@x.test,A,3.00,9.00,90
"Roy, Bo",52,41,bo@x.test,A,,8.00,80
"Wu, Cy",63,007,cy@x.test,B,EX,,
"Diaz, Di",74,008,di@x.test,B,1.00,1.00,10
"Student, Test",98,,,A,,,
"prueba, Estudiante de",99,,{"0f" * 20},A,,,
"""
MOODLE_EXPORT = """First name,Last name,ID number,Email address,Quiz: Quiz (Real),\
Quiz: Quiz (Feedback),Course total (Real),Last downloaded from this course
Ann,Lee,,ann@x.test,2.00,See me.,2.00,1790000000
Bo,Roy,s2,bo@x.test,-,,-,1790000000
"""
WORKSHEET = """Identifier,Full name,Status,Grade,Maximum Grade,Grade can be changed,Online text,\
Last modified (grade),Feedback comments
Participant 41,Ann Lee,Submitted,,3.00,Yes,=1+1,-,
Participant 42,Bo Roy,Submitted,3.00,3.00,Yes,<p>oak</p>,"1 May 2026, 9:00 AM",- See me.
Participant 43,Cy Wu,Submitted,1.00,3.00,No,,-,
Participant 44,Di Diaz,No submission,,3.00,Yes,,-,Late.
"""


@pytest.fixture
def roster_path(tmp_path):
    return tmp_path / "roster.csv"


@pytest.fixture
def export_labels(tmp_path, roster_path):
    def export(roster_content, to, labels, feedback=None, **options):
        roster_path.write_text(roster_content)
        grades = [
            {"id": key, "label": label, "feedback": (feedback or {}).get(key)}
            for key, label in labels.items()
        ]
        return write_gradebook(grades, tmp_path / "Quiz.csv", to, roster=roster_path, **options)

    return export


def test_read_roster_omits_rows_that_are_not_students(roster_path):
    roster_path.write_text(CANVAS_EXPORT)
    roster = read_roster(roster_path)
    assert [student.ids["ID"] for student in roster.students] == ["41", "52", "63", "74"]
    assert roster.students[1].name == "Roy, Bo"
    assert roster.students[1].grades == {"Lab (78)": "8.00"}
    assert roster.max_points == {"Quiz (77)": "3.00", "Lab (78)": "10.00"}


def test_cli_reports_changes_and_unmatched_students(run_cli, tmp_path, roster_path):
    roster_path.write_text(CANVAS_EXPORT)
    grades_path, output_path = tmp_path / "grades.csv", tmp_path / "Quiz.csv"
    grades_path.write_text("id,label\nANN@x.test,1\nBo Roy,2\ncy@x.test,3\nzed@x.test,3\n")
    output = run_cli(
        "gradebook", grades_path, "--to", "canvas", "--out", output_path, "--roster", roster_path
    ).out
    assert output_path.read_text().splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77)",
        "Points Possible,,,,,3",
        '"Lee, Ann",41,52,ann@x.test,A,1',
        '"Roy, Bo",52,41,bo@x.test,A,2',
    ]
    assert "add 1 grade, lower 1," in output
    assert "Lowered: Lee, Ann, Quiz (77), from 3.00 to 1" in output
    assert "Not matched in the roster: zed@x.test" in output
    assert "not in the grades: Diaz, Di" in output
    assert "excused: cy@x.test" in output


def test_id_column_resolves_conflicting_columns(export_labels):
    with pytest.raises(RubricateError, match="by 'ID' and by 'SIS User ID'"):
        export_labels(CANVAS_EXPORT, "canvas", {"41": 1})
    gradebook = export_labels(CANVAS_EXPORT, "canvas", {"41": 1}, id_column="sis user id")
    assert gradebook.rows[1]["ID"] == "52"


def test_shared_name_matches_nobody(export_labels):
    content = CANVAS_EXPORT.replace("Wu, Cy", "Roy, Bo")
    gradebook = export_labels(content, "canvas", {"Bo Roy": 1, "Ann Lee": 3})
    assert gradebook.unmatched_ids == ("Bo Roy",)
    assert gradebook.changes == ()


def test_grades_for_part_of_an_assignment_lower_nothing(export_labels):
    labels = {"ann@x.test": 1, "di@x.test": 1}
    gradebook = export_labels(CANVAS_EXPORT, "canvas", labels, name="Lab", points={0: 0, 1: 2})
    assert [row["Lab (78)"] for row in gradebook.rows] == ["10", "2"]
    assert "not graded here: ann@x.test" in gradebook.warnings[0]
    assert "out of 2, but 'Lab (78)' is out of 10" in gradebook.warnings[1]


def test_unknown_assignment_name_warns(export_labels):
    gradebook = export_labels(CANVAS_EXPORT, "canvas", {"74": 1}, name="Essay")
    assert "--name one of: Quiz (77), Lab (78)" in gradebook.warnings[0]


def test_moodle_export_supplies_ids_and_keeps_feedback(export_labels):
    gradebook = export_labels(MOODLE_EXPORT, "moodle", {"Ann Lee": 1}, {"Ann Lee": "Why?"})
    assert gradebook.rows == [
        {
            "Email address": "ann@x.test",
            "Quiz: Quiz (Real)": "1",
            "Quiz: Quiz (Feedback)": "See me.<p>Why?</p>",
        }
    ]
    assert gradebook.changes[0].is_lowered


def test_class_list_verifies_ids(export_labels):
    gradebook = export_labels("Name,NetID\nAnn Lee,ann\nBo Roy,bo\n", "moodle", {"ann": 1, "x": 2})
    assert gradebook.rows == [{"Username": "ann", "Quiz": "1"}]
    assert (gradebook.unmatched_ids, gradebook.ungraded_students) == (("x",), ("Bo Roy",))
    assert gradebook.changes is None


def test_worksheet_is_filled_with_grades_and_feedback(export_labels, tmp_path):
    labels = {"41": 2, "Participant 42": 3, "43": 0}
    gradebook = export_labels(WORKSHEET, "moodle", labels, {"41": "- Is a<b?\n<script>"})
    with (tmp_path / "Quiz.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["Identifier"], first["Grade"]) == ("Participant 41", "2")
    assert first["Online text"] == "'=1+1"
    assert first["Feedback comments"] == "<p>- Is a&lt;b?<br>&lt;script&gt;</p>"
    assert second["Feedback comments"] == "<p>- See me.</p>"
    assert second["Last modified (grade)"] == "1 May 2026, 9:00 AM"
    assert "locked: 43" in gradebook.warnings[0]


def test_worksheet_feedback_is_not_repeated_or_rewritten(export_labels):
    rows = export_labels(WORKSHEET, "moodle", {"44": 1}, {"44": "Late."}).rows
    assert rows[0]["Feedback comments"] == "Late."
    assert "Feedback comments" not in export_labels(WORKSHEET, "moodle", {"44": 1}).rows[0]


@pytest.mark.parametrize(
    ("content", "to", "labels", "message"),
    [
        (WORKSHEET, "moodle", {"41": 4}, "4 points exceed the maximum grade"),
        (WORKSHEET.replace("Maximum Grade", "Scale"), "moodle", {"41": 1}, "graded on a scale"),
        (WORKSHEET, "canvas", {"41": 1}, "Give --to moodle"),
        (CANVAS_EXPORT, "canvas", {"7": 1}, "No id matches"),
        (CANVAS_EXPORT, "canvas", {"Di Diaz": 1, "di@x.test": 2}, "are the same student"),
        (CANVAS_EXPORT.replace("Lab", "Quiz"), "canvas", {"74": 1}, "2 assignments named"),
        ("tree,height\noak,3\n", "canvas", {"74": 1}, "no column of student ids"),
    ],
    ids=range(7),
)
def test_invalid_roster_writes_nothing(export_labels, tmp_path, content, to, labels, message):
    with pytest.raises(RubricateError, match=message):
        export_labels(content, to, labels)
    assert not (tmp_path / "Quiz.csv").exists()


def test_roster_is_not_overwritten(roster_path):
    roster_path.write_text(WORKSHEET)
    with pytest.raises(RubricateError, match="also the input"):
        write_gradebook([{"id": 41, "label": 1}], roster_path, "moodle", roster=roster_path)
