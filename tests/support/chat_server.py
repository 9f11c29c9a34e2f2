"""A mock of an OpenAI-compatible server on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class RecordedRequest(NamedTuple):
    path: str
    headers: dict
    body: dict


class MockResponse(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


def build_completion(content, finish_reason="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return MockResponse(200, {"choices": [choice]})


def build_error(status, message):
    # The header keeps the client's retries short.
    return MockResponse(status, {"error": {"message": message}}, (("retry-after-ms", "1"),))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(RecordedRequest(self.path, headers, body))
        response = self.server.respond(body)
        if isinstance(response, str):
            response = build_completion(response)
        self.send_response(response.status)
        for name, value in (("Content-Type", "application/json"), *response.headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(response.body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def run_chat_server(respond=lambda body: "Hello."):
    """Yield a server with `url`, `requests`, and `respond`, which maps a body to a response."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.respond = [], respond
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
