"""The language model's fields on the training form. No request is sent."""

from streamlit.testing.v1 import AppTest
from support.exam import EXAM_ANSWERS, EXAM_RUBRIC

from rubricate.app.workspace import Workspace, refitting
from rubricate.models.llm.consent import CONFIG_DIRECTORY_VARIABLE, is_url_confirmed

SERVER_URL = "https://models.example.test/v1"


def render_form(directory):
    from rubricate.app.views import training
    from rubricate.app.workspace import Workspace

    training.render_form(Workspace(directory).get_project(1))


def test_address_is_disclosed_first_and_confirmed_only_by_train(tmp_path, monkeypatch):
    monkeypatch.setenv(CONFIG_DIRECTORY_VARIABLE, str(tmp_path / "config"))
    train_calls = []
    monkeypatch.setattr(refitting, "start_training", lambda _, train: train_calls.append(train))
    Workspace(tmp_path).create_project("Exam", EXAM_ANSWERS, EXAM_RUBRIC)
    app = AppTest.from_function(render_form, args=(str(tmp_path),), default_timeout=60).run()

    app.text_input[1].set_value(SERVER_URL).run()
    assert "has an address and no name" in app.get("html")[-1].proto.body
    assert app.button[0].disabled
    app.text_input[0].set_value("judge").run()
    assert f"goes to judge at {SERVER_URL}" in app.get("html")[-1].proto.body
    assert not is_url_confirmed(SERVER_URL)

    app.button[0].click().run()
    assert is_url_confirmed(SERVER_URL)
    assert train_calls[0].keywords == {"as_essays": False, "llm": "judge", "llm_url": SERVER_URL}
