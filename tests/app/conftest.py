"""Fixtures that run `rubricate app` on loopback and drive it with Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support.exam import EXAM_ANSWERS, EXAM_RUBRIC

from rubricate import Grader

TIMEOUT_MS = 120_000
OFFLINE_BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE_BROWSER_FLAGS)


@pytest.fixture
def open_page(browser):
    """Open a page in a new context. A request to any host but loopback fails the test."""
    contexts, external_urls = [], []

    def block_external_request(route):
        if route.request.url.startswith("http://127.0.0.1:"):
            route.continue_()
        else:
            external_urls.append(route.request.url)
            route.abort()

    def open_page(url, width=1300, height=1000):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}))
        contexts[-1].route(lambda url: "//127.0.0.1:" not in url, block_external_request)
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert external_urls == []


@contextmanager
def _run_app_process(log_path, arguments, environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "rubricate", "app", *map(str, arguments), "--port", str(port)]
    with log_path.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            assert process.poll() is None, log_path.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in log_path.read_text(), log_path.read_text()


@pytest.fixture(scope="module")
def start_app(tmp_path_factory):
    """Start the app and return its URL. A traceback in its log fails the teardown."""
    with ExitStack() as servers:

        def start_app(*arguments):
            log_path = tmp_path_factory.mktemp("server") / "log.txt"
            environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}
            return servers.enter_context(_run_app_process(log_path, arguments, environment))

        yield start_app


@pytest.fixture(scope="session")
def exam_model_directory(tmp_path_factory, tiny_encoder):
    """A provisional grader of the exam in `support.exam`."""
    directory = tmp_path_factory.mktemp("exam") / "model"
    Grader.train(EXAM_ANSWERS, EXAM_RUBRIC, encoder=tiny_encoder, device="cpu").save(directory)
    return directory
