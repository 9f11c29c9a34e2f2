"""Loads a model and runs the HTTP API under uvicorn."""

import asyncio
import gc
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rubricate.app import console
from rubricate.app.streamlit_server import LOOPBACK_ADDRESSES
from rubricate.platform.errors import InputError

if TYPE_CHECKING:
    import uvicorn
    from fastapi import FastAPI

TOKEN_VARIABLE = "RUBRICATE_TOKEN"
MIN_TOKEN_LENGTH = 16
SHUTDOWN_GRACE_SECONDS = 2


def run_api_server(model_directory: Path, address: str, port: int, device: str) -> None:
    """Serve until interrupted. With `port` 0, the operating system assigns a free port.

    Raises:
        InputError: If the token is too short, a non-loopback `address` has no token, `device`
            is unusable, or the socket cannot be bound.
    """
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if (token or address not in LOOPBACK_ADDRESSES) and len(token) < MIN_TOKEN_LENGTH:
        raise InputError(
            f"Set {TOKEN_VARIABLE} to a secret of at least {MIN_TOKEN_LENGTH} characters, which "
            "clients must then send. Without a token, --address must be a loopback address "
            "such as 127.0.0.1."
        )

    from rubricate import Grader
    from rubricate.app.api.routes import make_api

    grader = Grader.load(model_directory, device)
    # Warm-up: feedback runs every stage, so no request waits for a lazy import.
    grader.feedback(["An answer."], item=next(iter(grader.rubrics)))
    gc.freeze()
    server = create_server(make_api(grader, token))
    with _create_listener(address, port) as listener, suppress(KeyboardInterrupt):
        host = f"[{address}]" if ":" in address else address
        url = f"http://{host}:{listener.getsockname()[1]}"
        console.print_line(f"Serving {model_directory} at {url} (see /openapi.json).")
        server.run([listener])


def create_server(api: "FastAPI") -> "uvicorn.Server":
    """Return a server that, `SHUTDOWN_GRACE_SECONDS` into shutdown, fails requests with 503."""
    import uvicorn

    class ApiServer(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # uvicorn waits for every response before it sends the lifespan shutdown event.
            asyncio.get_running_loop().call_later(SHUTDOWN_GRACE_SECONDS, api.state.batcher.close)
            await super().shutdown(sockets)

    config = uvicorn.Config(
        api,
        access_log=False,  # A client may put an answer in the URL.
        log_level="warning",
        # For a client that has stalled while sending its request or reading the response.
        timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS + 2,
    )
    return ApiServer(config)


def _create_listener(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}, port {port}: {error.strerror}. "
            "Choose another --port or --address."
        ) from error
    # Nagle's algorithm would hold a response body for 40 ms, until its headers are acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
