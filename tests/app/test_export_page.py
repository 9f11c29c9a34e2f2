"""The gradebook form of the Export page."""

import pytest
from streamlit.testing.v1 import AppTest

CANVAS_EXPORT = b"""Student,ID,SIS User ID,SIS Login ID,Section,Week 1 (77)
Points Possible,,,,,3.00
"Lee, Ann",41,s1,ann@x.test,A,
"Roy, Bo",52,s2,bo@x.test,A,3.00
"Wu, Cy",63,s3,cy@x.test,A,
"""
MOODLE_EXPORT = b"""First name,Last name,ID number,Email address,Quiz: Quiz (Real),\
Last downloaded from this course
Ann,Lee,41,ann@x.test,-,1790000000
Bo,Roy,52,bo@x.test,-,1790000000
"""
WORKSHEET = b"""Identifier,Full name,Grade,Maximum Grade,Last modified (grade),Feedback comments
Participant 41,Ann Lee,,3.00,-,
Participant 52,Bo Roy,,3.00,-,
"""


def render_form(directory):
    from rubricate.app.views import gradebook_export
    from rubricate.app.workspace import Workspace

    rows = [
        {
            "id": id,
            "label": "2",
            "level": "2",
            "points": 2,
            "max_points": 3,
            "review": False,
            "feedback": feedback,
        }
        for id, feedback in [("41", "Good."), ("52", ""), ("99", "")]
    ]
    gradebook_export.render_form(Workspace(directory).state, "Quiz", rows)


def upload_roster(content, directory):
    app = AppTest.from_function(render_form, args=(str(directory),), default_timeout=60).run()
    app.file_uploader[0].set_value(("roster.csv", content, "text/csv")).run()
    assert not app.exception
    return app


def test_roster_shows_unmatched_students_and_lowered_grades_first(tmp_path):
    app = upload_roster(CANVAS_EXPORT, tmp_path).selectbox[1].set_value("Week 1 (77)").run()
    text = " ".join(element.proto.body for element in app.get("html"))
    assert "Not matched in the roster: 99." in text
    assert "not in the grades: Wu, Cy." in text
    assert app.dataframe[0].value.to_numpy().tolist() == [
        ["Roy, Bo", "Week 1 (77)", "3.00", "2", True],
        ["Lee, Ann", "Week 1 (77)", "", "2", False],
    ]


@pytest.mark.parametrize(
    ("content", "expected_suffixes"),
    [(MOODLE_EXPORT, [", file 1 of 2", ", file 2 of 2"]), (WORKSHEET, [""])],
    ids=["gradebook", "worksheet"],
)
def test_moodle_roster_selects_moodle_and_offers_every_file(content, expected_suffixes, tmp_path):
    labels = [
        button.proto.label for button in upload_roster(content, tmp_path).get("download_button")
    ]
    assert labels == [f"Download for Moodle{suffix}" for suffix in expected_suffixes]
