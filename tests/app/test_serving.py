import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from threading import Event, Thread

import pytest
from fastapi.testclient import TestClient
from support.polling import wait_until

from rubricate import Answer, RubricateError
from rubricate.app.api.batcher import (
    MAX_BATCH_CHARACTERS,
    InternalServerError,
    QueueFullError,
    RequestBatcher,
    ShutdownError,
)
from rubricate.app.api.routes import MAX_BODY_BYTES, make_api
from rubricate.app.api.server import create_server
from rubricate.jobs import Explaining, Grading

LOOPBACK_URL = "http://127.0.0.1:8000"
PRIVATE_TEXT = "my name is Ada Quill"
TOKEN = "a-long-enough-token"


@pytest.fixture
def client(grader):
    with TestClient(make_api(grader), LOOPBACK_URL) as client:
        yield client


class BlockingGrader:
    """A grader whose `grade` blocks until `released` is set, so that requests queue up."""

    def __init__(self, grader):
        self.grader, self.batch_sizes = grader, []
        self.rubrics = grader.rubrics
        self.started, self.released = Event(), Event()

    def grade(self, answers, progress):
        self.batch_sizes.append(len(answers))
        self.started.set()
        assert self.released.wait(60)
        if any(answer.text == PRIVATE_TEXT for answer in answers):
            raise ValueError(f"cannot read {PRIVATE_TEXT}")
        return self.grader.grade(answers)

    def explain(self, answers, **options):
        return self.grader.explain(answers, **options)


@pytest.mark.parametrize(
    ("route", "options"),
    [("grade", {}), ("explain", {"against": "1A"}), ("feedback", {"tone": "direct"})],
)
def test_response_matches_python_result_and_openapi_schema(client, grader, route, options):
    payload = [{"id": "007", "text": "The oak 🌳, it is taller."}, "", {"id": 7, "text": "birch"}]
    answers = [Answer("007", payload[0]["text"]), Answer("2", ""), Answer("7", "birch")]
    results = client.post(f"/{route}", json={"answers": payload, **options}).json()["results"]
    expected = [result.to_dict() for result in getattr(grader, route)(answers, **options)]
    assert results == json.loads(json.dumps(expected))
    schema_name = {"grade": "Grade", "explain": "Explanation", "feedback": "Feedback"}[route]
    schema = client.get("/openapi.json").json()["components"]["schemas"][schema_name]
    assert schema["properties"].keys() == results[0].keys()


def test_batcher_merges_queued_requests_and_isolates_failures(grader, answers, caplog):
    blocking_grader = BlockingGrader(grader)
    batcher = RequestBatcher(blocking_grader)
    with batcher:
        batcher.submit_request(Grading(), answers[:1])
        assert blocking_grader.started.wait(60)
        valid_futures = [batcher.submit_request(Grading(), [answer]) for answer in answers[:6]]
        unknown_label_future = batcher.submit_request(Explaining(against="9"), answers[:1])
        failing_future = batcher.submit_request(Grading(), [Answer("x", PRIVATE_TEXT)])
        blocking_grader.released.set()
        for answer, future in zip(answers, valid_futures, strict=False):
            [actual], [expected] = future.result(60), grader.grade([answer])
            assert (actual.id, actual.label) == (expected.id, expected.label)
            assert actual.expected_level == pytest.approx(expected.expected_level, abs=1e-5)
        assert isinstance(unknown_label_future.exception(60), RubricateError)
        assert isinstance(failing_future.exception(60), InternalServerError)
    assert blocking_grader.batch_sizes[:2] == [1, 7]
    assert "ValueError" in caplog.text
    assert PRIVATE_TEXT not in caplog.text


@pytest.fixture
def blocking_grader(grader, monkeypatch):
    """A `BlockingGrader` that is served in batches of up to four answers."""
    monkeypatch.setattr(Grading, "serving_batch_size", 4)
    blocking_grader = BlockingGrader(grader)
    yield blocking_grader
    blocking_grader.released.set()


def test_small_requests_overtake_large_request_without_starving_it(
    blocking_grader, grader, answers
):
    batcher = RequestBatcher(blocking_grader)
    with batcher:
        large_future = batcher.submit_request(Grading(), answers[:16])
        assert blocking_grader.started.wait(60)
        small_futures = [batcher.submit_request(Grading(), answers[:3]) for _ in range(2)]
        blocking_grader.released.set()
        actual_grades = large_future.result(60)
    assert [len(future.result()) for future in small_futures] == [3, 3]
    assert blocking_grader.batch_sizes == [4, 3, 4, 3, 4, 4]
    assert [(grade.id, grade.label) for grade in actual_grades] == [
        (grade.id, grade.label) for grade in grader.grade(answers[:16])
    ]


def test_long_answers_are_split_by_character_count(blocking_grader):
    lengths = [MAX_BATCH_CHARACTERS + 1, *[MAX_BATCH_CHARACTERS // 2] * 3]
    blocking_grader.released.set()
    batcher = RequestBatcher(blocking_grader)
    with batcher:
        batcher.submit_request(Grading(), [Answer("a", " " * n) for n in lengths]).result(60)
    assert blocking_grader.batch_sizes == [1, 2, 1]


def test_queue_limit_excludes_cancelled_requests_and_other_size_class(
    blocking_grader, answers, monkeypatch
):
    monkeypatch.setattr("rubricate.app.api.batcher.MAX_QUEUED_ANSWERS", 8)
    batcher = RequestBatcher(blocking_grader)
    large_future = batcher.submit_request(Grading(), answers[:8])
    with pytest.raises(QueueFullError):
        batcher.submit_request(Grading(), answers[:8])
    batcher.submit_request(Grading(), answers[:1])
    large_future.cancel()
    batcher.submit_request(Grading(), answers[:8])


def test_failed_chunk_discards_remaining_chunks(blocking_grader, answers):
    blocking_grader.released.set()
    batcher = RequestBatcher(blocking_grader)
    with batcher:
        future = batcher.submit_request(Grading(), [Answer("x", PRIVATE_TEXT), *answers[:11]])
        assert isinstance(future.exception(60), InternalServerError)
        batcher.submit_request(Grading(), answers[:12]).result(60)
    assert blocking_grader.batch_sizes == [4] * 4
    with pytest.raises(ShutdownError):
        batcher.submit_request(Grading(), answers[:1])


@pytest.fixture
def live_server(blocking_grader, monkeypatch):
    """A uvicorn server on loopback, and a function that posts and returns the connection."""
    monkeypatch.setattr("rubricate.app.api.server.SHUTDOWN_GRACE_SECONDS", 0)
    monkeypatch.setattr("uvicorn.Config.configure_logging", lambda _: None)
    server = create_server(make_api(blocking_grader))
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as connections:
        address = listener.getsockname()

        def post_answers(answer_count):
            connection = connections.enter_context(closing(HTTPConnection(*address, timeout=60)))
            body = json.dumps({"answers": ["oak"] * answer_count})
            connection.request("POST", "/grade", body, {"Content-Type": "application/json"})
            return connection

        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield server, post_answers
        server.should_exit = True
        blocking_grader.released.set()
        thread.join()


def test_client_disconnect_cancels_request(live_server, blocking_grader, caplog):
    server, post_answers = live_server
    connection = post_answers(1000)
    assert blocking_grader.started.wait(60)
    connection.close()
    wait_until(lambda: not server.server_state.tasks)
    blocking_grader.released.set()
    assert post_answers(6).getresponse().status == 200
    assert blocking_grader.batch_sizes == [4, 4, 2]
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_shutdown_returns_503_while_batch_is_running(live_server, blocking_grader):
    server, post_answers = live_server
    connection = post_answers(1000)
    assert blocking_grader.started.wait(60)
    server.should_exit = True
    response = connection.getresponse()
    assert response.status == 503
    assert "shutting down" in json.load(response)["detail"]
    assert blocking_grader.batch_sizes == [4]


@pytest.mark.parametrize(
    ("item", "message"), [("q9", "Unknown item 'q9'"), (None, "answers.8 has no item")]
)
def test_invalid_item_is_rejected_before_any_batch(blocking_grader, rubric, item, message):
    blocking_grader.rubrics = {"q1": rubric, "q2": rubric}
    payload = [{"text": "oak", "item": "q1"}] * 8 + [{"text": "oak", "item": item}]
    with TestClient(make_api(blocking_grader), LOOPBACK_URL) as client:
        response = client.post("/grade", json={"answers": payload})
    assert response.status_code == 422
    assert response.json()["detail"] == f"{message}. Set `item` to one of: q1, q2."
    assert not blocking_grader.batch_sizes


def test_full_queue_returns_429_while_health_responds(grader, monkeypatch):
    monkeypatch.setattr("rubricate.app.api.batcher.MAX_QUEUED_ANSWERS", 2)
    blocking_grader = BlockingGrader(grader)
    with (
        TestClient(make_api(blocking_grader), LOOPBACK_URL) as client,
        ThreadPoolExecutor(3) as pool,
    ):

        def post_in_background():
            return pool.submit(client.post, "/grade", json={"answers": ["oak", "birch"]})

        first_future = post_in_background()
        assert blocking_grader.started.wait(60)
        later_futures = [post_in_background(), post_in_background()]
        rejected_response = next(as_completed(later_futures, 60)).result()
        assert (rejected_response.status_code, rejected_response.headers["Retry-After"]) == (
            429,
            "2",
        )
        assert client.get("/health").json() == {"status": "ok"}
        blocking_grader.released.set()
        assert sorted(future.result().status_code for future in (first_future, *later_futures)) == [
            200,
            200,
            429,
        ]
        assert post_in_background().result().status_code == 200


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"answers": [{"txt": PRIVATE_TEXT}]}, "answers.0.text: Field required"),
        ({"answers": PRIVATE_TEXT}, "valid list"),
        ({"answers": [PRIVATE_TEXT], "tone": "warm"}, "tone: Extra inputs"),
        ({"answers": [PRIVATE_TEXT] * 1001}, "at most 1000"),
        ({"answers": [PRIVATE_TEXT * 6000]}, "the limit is 100,000"),
        ({"answers": [PRIVATE_TEXT], "item": "q9"}, "Unknown item 'q9'"),
        ({"answers": ["oak", {"text": PRIVATE_TEXT, "item": "q9"}]}, "omit `item`"),
        (f'{{"answers": ["{PRIVATE_TEXT}"', "JSON decode error"),
    ],
)
def test_invalid_request_returns_422_without_quoting_input(client, body, message):
    content = body if isinstance(body, str) else json.dumps(body)
    response = client.post("/grade", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == 422
    assert message in response.json()["detail"]
    assert "Ada" not in response.text


def test_empty_request_and_lone_surrogates_are_accepted(client):
    assert client.post("/grade", json={"answers": []}).json() == {"results": []}
    lone_surrogate_body = json.dumps({"answers": [{"id": "a", "text": "oak \ud83c"}, "oak \ud83c"]})
    response = client.post(
        "/explain", content=lone_surrogate_body, headers={"Content-Type": "application/json"}
    )
    assert [result["text"] for result in response.json()["results"]] == ["oak \ufffd"] * 2


def test_oversized_chunked_body_returns_413(client):
    chunks = iter([b" " * MAX_BODY_BYTES, b'{"answers": []}'])
    response = client.post("/grade", content=chunks, headers={"Content-Type": "application/json"})
    assert response.status_code == 413


def test_loopback_api_rejects_foreign_hosts_form_posts_and_docs_pages(client):
    for host, status in {"localhost:8000": 200, "[::1]:8000": 200, "other.test": 400}.items():
        assert client.get("/health", headers={"Host": host}).status_code == status
    form_response = client.post(
        "/grade", content='{"answers": []}', headers={"Content-Type": "text/plain"}
    )
    assert form_response.status_code == 422
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_token_is_required_on_every_route_except_health(grader):
    with TestClient(make_api(grader, TOKEN), "http://school.test") as client:
        assert client.get("/health").status_code == 200
        assert client.get("/openapi.json").status_code == 401
        for header, status in {b"": 401, b"Bearer \xe9": 401, f"Bearer {TOKEN}": 200}.items():
            response = client.post(
                "/grade", json={"answers": []}, headers={"Authorization": header}
            )
            assert response.status_code == status


def test_serve_rejects_public_address_without_token_and_occupied_port(
    run_cli, model_directory, monkeypatch
):
    monkeypatch.delenv("RUBRICATE_TOKEN", raising=False)
    monkeypatch.setattr("gc.freeze", lambda: None)
    assert "Set RUBRICATE_TOKEN" in run_cli("serve", "no-model", "--address", "0.0.0.0").err
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        result = run_cli("serve", model_directory, "--port", occupied_socket.getsockname()[1])
    assert result.code == 1
    assert "Choose another --port" in result.err
