"""The Start page's upload step."""

import pytest
from streamlit.testing.v1 import AppTest

from rubricate.app.views import answer_import
from rubricate.app.workspace import Workspace
from rubricate.audit import read_sheet
from rubricate.platform.errors import AmbiguityError

CSV_CONTENT = b"id,text,score,Surname\n41,oak,1,Quimby\n52,birch,2,Lovell\n"


def render_start_page(directory):
    from rubricate.app.views import start, widgets
    from rubricate.app.workspace import Workspace

    with widgets.display_errors():
        start.render_page(Workspace(directory))


@pytest.fixture
def upload_file(tmp_path):
    def upload_file(content=CSV_CONTENT):
        app = AppTest.from_function(render_start_page, args=(str(tmp_path),), default_timeout=60)
        return app.run().file_uploader[0].set_value([("a.csv", content, "text/csv")]).run()

    return upload_file


def get_page_text(app):
    assert not app.exception
    return " ".join(element.proto.body for element in app.get("html"))


def select_option(app, label, value):
    [selectbox] = [selectbox for selectbox in app.selectbox if selectbox.label == label]
    return selectbox.set_value(value).run()


def test_summary_names_columns_and_marks_can_be_ignored(upload_file):
    app = upload_file()
    assert "2 answers: 2 marked" in get_page_text(app)
    assert "marks from &#x27;score&#x27;" in get_page_text(app)
    assert "2 answers: 0 marked" in get_page_text(app.checkbox[0].check().run())


def test_each_ambiguity_gets_control_and_choice_is_passed_to_reader(upload_file, monkeypatch):
    def read_ambiguous_sheet(path, zeros=None, **options):
        if zeros is None:
            raise AmbiguityError("0 is ambiguous.", "zeros", ["marks", "unmarked"])
        if options["id"] is None:
            raise AmbiguityError(f"Two id columns, with {zeros=}.", "id", ["id", "Surname"])
        return read_sheet(path, **options)

    monkeypatch.setattr(answer_import, "read_sheet", read_ambiguous_sheet)
    app = upload_file()
    assert "0 is ambiguous." in get_page_text(app)
    app = select_option(app, "What does a 0 mean?", "unmarked")
    assert "zeros=&#x27;unmarked" in get_page_text(app)
    assert "Create the project" not in [button.label for button in app.button]
    app = select_option(app, "Which column identifies the students?", "Surname")
    assert list(app.dataframe[0].value["id"]) == ["Quimby", "Lovell"]
    assert "Create the project" in [button.label for button in app.button]


def test_choice_that_stays_ambiguous_shows_error_and_keeps_control(upload_file, monkeypatch):
    def raise_ambiguity(path, **options):
        raise AmbiguityError("Undecodable.", "encoding", ["cp1251", "cp1252"])

    monkeypatch.setattr(answer_import, "read_sheet", raise_ambiguity)
    app = select_option(upload_file(), "Which encoding does the file have?", "cp1251")
    assert "text-error" in get_page_text(app)
    assert app.selectbox[-1].value == "cp1251"


def test_new_project_stores_uploaded_columns(upload_file, tmp_path, monkeypatch):
    monkeypatch.setattr("rubricate.app.views.widgets.switch_page", lambda _: None)
    app = upload_file()
    next(button for button in app.button if button.label == "Create the project").click().run()
    table = Workspace(tmp_path).get_project(1).read_source_table()
    assert [row.cells[3] for row in table.rows] == ["Quimby", "Lovell"]


def test_uploader_accepts_tables_and_submissions(tmp_path):
    app = AppTest.from_function(render_start_page, args=(str(tmp_path),), default_timeout=60).run()
    assert {".csv", ".zip", ".html", ".pdf"} <= set(app.file_uploader[0].proto.type)
