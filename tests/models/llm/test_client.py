import threading

import pytest
from support.chat_server import MockResponse, build_completion, build_error, run_chat_server

from rubricate.models.llm import remote
from rubricate.models.llm.cache import get_cache_directory
from rubricate.models.llm.chat import ChatError, ChatRequest, ChatUnavailableError
from rubricate.models.llm.endpoint import Endpoint
from rubricate.models.llm.session import LlmSession
from rubricate.platform.errors import InputError

REQUEST = ChatRequest("Instructions.", "Text.", 10, {"type": "object"})


@pytest.fixture(autouse=True)
def isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("RUBRICATE_CACHE_DIR", str(tmp_path))


def connect_model(url):
    return remote.RemoteChatModel("judge", Endpoint.parse(url))


def build_requests(count):
    return [REQUEST._replace(text=f"Text {index}.") for index in range(count)]


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions"])
def test_request_keeps_query_of_url(server, suffix):
    connect_model(f"{server.url}{suffix}?api-version=2024-10-21").generate_reply(REQUEST)
    assert server.requests[0].path == "/v1/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize("key", ["", "made-up"])
def test_request_has_only_rubricate_key(server, monkeypatch, key):
    monkeypatch.setenv("RUBRICATE_API_KEY", key)
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "unrelated")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: unrelated\nauthorization: unrelated")
    connect_model(server.url).generate_reply(REQUEST)
    assert server.requests[0].headers.get("authorization") == (f"Bearer {key}" if key else None)
    assert "unrelated" not in str(server.requests)


@pytest.mark.parametrize(
    ("refused_text", "status", "message"),
    [
        ("'temperature'", 400, "Unsupported value: 'temperature' does not support 0"),
        ("'response_format'", 500, 'response_format type must be one of "text" or "json_object"'),
        ("'max_completion_tokens'", 422, "Unexpected keys: {'max_completion_tokens'}"),
        ("'system'", 400, "System role not supported"),
        ("'temperature'", 400, "Bad request"),
    ],
)
def test_refused_feature_is_dropped_from_later_requests(server, refused_text, status, message):
    server.respond = lambda body: build_error(status, message) if refused_text in str(body) else "A"
    model = connect_model(server.url)
    assert model.generate_reply(REQUEST) == "A"
    server.requests.clear()
    assert model.generate_reply(REQUEST) == "A"
    [request] = server.requests
    assert "Instructions." in str(request.body)


@pytest.mark.parametrize("status", [429, 503])
def test_transient_error_is_retried(server, status):
    responses = iter([build_error(status, "Busy"), "Hello."])
    server.respond = lambda _: next(responses)
    assert connect_model(server.url).generate_reply(REQUEST) == "Hello."


@pytest.mark.parametrize(
    "content",
    [
        "<think>Maybe {}.</think>\nHello.",
        "The template opened the block.</think>Hello.",
        [{"type": "thinking", "thinking": "Maybe."}, {"type": "text", "text": "Hello."}],
    ],
)
def test_reply_excludes_reasoning(server, content):
    server.respond = lambda _: build_completion(content)
    assert connect_model(server.url).generate_reply(REQUEST) == "Hello."


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (build_completion(None, "content_filter"), "content filter"),
        (build_completion('{"c1"', "length"), "ran out of tokens"),
        (build_completion("<think>Unfinished"), "empty reply"),
        (build_error(400, "The prompt was filtered"), "HTTP 400: The prompt was filtered"),
        (build_error(404, "model 'judge' not found"), "model 'judge' not found. Check the model"),
        (build_error(503, "Loading model"), "HTTP 503: Loading model"),
        (MockResponse(200, {"error": "Unexpected endpoint"}), "completion: Unexpected endpoint"),
        (MockResponse(200, ["unexpected"]), "no chat completion"),
    ],
)
def test_error_gives_reason_of_server_and_does_not_blame_key(server, response, expected):
    server.respond = lambda _: response
    with pytest.raises(ChatError, match=expected) as error_info:
        connect_model(server.url).generate_reply(REQUEST)
    assert "RUBRICATE_API_KEY" not in str(error_info.value)


def test_error_masks_echoed_keys(server, monkeypatch):
    monkeypatch.setenv("RUBRICATE_API_KEY", "header-secret")
    server.respond = lambda _: build_error(401, "Wrong keys: header-secret, query-secret")
    with pytest.raises(ChatUnavailableError, match="RUBRICATE_API_KEY") as error_info:
        connect_model(f"{server.url}?key=query-secret").generate_reply(REQUEST)
    assert "secret" not in str(error_info.value)


def test_redirect_is_not_followed(server):
    with run_chat_server() as other_server:
        location = ("Location", f"{other_server.url}/chat/completions")
        server.respond = lambda _: MockResponse(307, {}, (location,))
        with pytest.raises(ChatUnavailableError, match="Redirects are not followed"):
            connect_model(server.url).generate_reply(REQUEST)
    assert not other_server.requests


def test_dropped_connection_raises_unavailable_error(server, monkeypatch):
    monkeypatch.setattr(remote, "MAX_RETRIES", 0)
    monkeypatch.setattr(server, "verify_request", lambda *_: False)
    with pytest.raises(ChatUnavailableError, match="Cannot reach"):
        connect_model(server.url).generate_reply(REQUEST)


@pytest.mark.parametrize(
    "url", ["localhost:11434", "ftp://a/v1", "http://", "http://a:b/", "http://u:secret@a/v1"]
)
def test_invalid_url_raises_without_repeating_it(url):
    with pytest.raises(InputError) as error_info:
        Endpoint.parse(url)
    assert "secret" not in str(error_info.value)


def test_failing_server_is_not_asked_again_until_cooldown_ends(server, monkeypatch):
    monkeypatch.setenv("RUBRICATE_LLM_CONCURRENCY", "1")
    server.respond = lambda _: build_error(401, "Expired")
    session = LlmSession.open("judge", server.url)
    replies = session.fetch_replies(build_requests(20))
    assert all(isinstance(reply, ChatError) for reply in replies)
    assert len(server.requests) == remote.MAX_CONSECUTIVE_FAILURES
    server.respond = lambda _: "Hello."
    monkeypatch.setattr(remote.time, "monotonic", lambda: 1e9)
    assert session.fetch_replies([REQUEST]) == ["Hello."]


def test_rerun_sends_only_requests_without_cached_reply(server):
    requests = build_requests(4)
    server.respond = lambda body: build_error(413, "Large") if "Text 3" in str(body) else "First."
    LlmSession.open("judge", server.url).fetch_replies(requests * 2)
    assert len(server.requests) == 4
    next(get_cache_directory().iterdir()).write_text('"Trunc')
    server.respond = lambda _: "Second."
    replies = LlmSession.open("judge", server.url).fetch_replies(requests)
    assert sorted(replies) == ["First.", "First.", "Second.", "Second."]
    assert LlmSession.open("other", server.url).fetch_replies(requests) == ["Second."] * 4


def test_unwritable_cache_warns_and_returns_reply(server, caplog):
    get_cache_directory().write_text("A file, and not a directory.")
    assert LlmSession.open("judge", server.url).fetch_replies([REQUEST]) == ["Hello."]
    assert "RUBRICATE_CACHE_DIR" in caplog.text


def test_requests_run_concurrently_within_limit(server, monkeypatch):
    monkeypatch.setenv("RUBRICATE_LLM_CONCURRENCY", "3")
    barrier, slots, within_limit = threading.Barrier(3), threading.Semaphore(3), []

    def respond(body):
        within_limit.append(slots.acquire(blocking=False))
        barrier.wait(timeout=30)
        slots.release()
        return body["messages"][1]["content"]

    server.respond, requests = respond, build_requests(9)
    replies = LlmSession.open("judge", server.url).fetch_replies(requests)
    assert replies == [request.text for request in requests]
    assert within_limit == [True] * 9


def test_notice_precedes_first_request(server, caplog):
    server.respond = lambda _: caplog.text or "No notice."
    reply, _ = LlmSession.open("judge", server.url).fetch_replies(build_requests(2))
    assert "Making 2 requests" in reply
    assert server.url in reply
