import pytest
from support.chat_server import run_chat_server


@pytest.fixture
def server():
    with run_chat_server() as server:
        yield server
