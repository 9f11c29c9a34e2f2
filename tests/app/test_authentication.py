"""Sign-in: the middleware alone, and the served app in Chromium."""

import os

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from rubricate.app.authentication import AuthenticationMiddleware, SessionStore

PASSWORD = "a long test pässword & more"


@pytest.fixture
def create_client(tmp_path, monkeypatch):
    monkeypatch.setattr("rubricate.app.authentication.FAILURE_DELAY_SECONDS", 0)

    async def echo_messages(websocket):
        await websocket.accept()
        async for text in websocket.iter_text():
            await websocket.send_text(text)
        await websocket.send_text("disconnected")

    def create_client(password=PASSWORD, cookies=None):
        routes = [
            WebSocketRoute("/stream", echo_messages),
            Route("/{path:path}", lambda request: PlainTextResponse("staff data")),
        ]
        app = AuthenticationMiddleware(Starlette(routes=routes), SessionStore(tmp_path, password))
        return TestClient(app, cookies=cookies)

    return create_client


def test_requests_without_session_are_rejected(create_client):
    client = create_client()
    assert client.post("/", data={"password": "incorrect"}).status_code == 401
    assert client.post("/", data={"password": "x" * 5000}).status_code == 413
    assert client.get("/media/grades.csv").status_code == 401
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("/stream"):
        pass


def test_session_survives_restart_but_not_new_password_or_idle_timeout(create_client, tmp_path):
    client = create_client()
    assert client.post("/", data={"password": PASSWORD}).text == "staff data"
    assert create_client(cookies=client.cookies).get("/").status_code == 200
    assert create_client("another password", client.cookies).get("/").status_code == 401
    [session_path] = (tmp_path / "sessions").iterdir()
    os.utime(session_path, (0, 0))
    assert client.get("/").status_code == 401


def test_sign_out_revokes_token_and_disconnects_open_websocket(create_client):
    client = create_client()
    client.post("/", data={"password": PASSWORD})
    second_client = create_client(cookies=dict(client.cookies))
    with second_client.websocket_connect("/stream") as websocket:
        websocket.send_text("first")
        assert websocket.receive_text() == "first"
        client.post("/sign-out", data={"submit": ""})
        websocket.send_text("second")
        assert websocket.receive_text() == "disconnected"
    assert second_client.get("/").status_code == 401


def test_sign_in_opens_linked_page_and_lasts_until_sign_out(
    open_page, start_app, tmp_path, monkeypatch
):
    monkeypatch.setenv("RUBRICATE_PASSWORD", PASSWORD)
    peer_url = start_app(tmp_path) + "/peer"
    page = open_page(peer_url)

    def submit_password(password):
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()

    submit_password("incorrect")
    expect(page.get_by_role("alert")).to_have_text("That is not the password.")
    submit_password(PASSWORD)
    expect(page.get_by_role("heading", name="Peer grading")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="Peer grading")).to_be_visible()
    assert page.url == peer_url
    assert "rubricate-" not in page.evaluate("document.cookie")
    other_tab = page.context.new_page()
    other_tab.goto(peer_url)
    expect(other_tab.get_by_role("heading", name="Peer grading")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    expect(other_tab.get_by_label("Password")).to_be_visible()
