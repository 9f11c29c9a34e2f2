"""HTTP routes, authentication and error responses."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from rubricate.app.api import schemas
from rubricate.app.api.batcher import (
    InternalServerError,
    QueueFullError,
    RequestBatcher,
    ShutdownError,
)
from rubricate.platform.class_summary import summarize_class
from rubricate.platform.errors import RubricateError

if TYPE_CHECKING:
    from rubricate.grader import Grader

MAX_BODY_BYTES = 2_000_000
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")

_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    413: {"description": f"The body is over {MAX_BODY_BYTES:,} bytes."},
    422: {"description": "The request cannot be used as it is.", "model": schemas.Problem},
    429: {"description": "Too much is waiting. Try again later.", "model": schemas.Problem},
    503: {"description": "The server is shutting down.", "model": schemas.Problem},
}


def make_api(grader: "Grader", token: str | None = None) -> FastAPI:
    """Build the ASGI application. Its `state.batcher` is the `RequestBatcher`.

    Args:
        grader: Serves every request, from one worker thread.
        token: The bearer token that every route except `/health` requires. Without one, the
            `Host` header must be in `LOOPBACK_HOSTS`.
    """
    batcher = RequestBatcher(grader)
    known_items = list(grader.rubrics)

    @asynccontextmanager
    async def run_batcher(_: FastAPI) -> AsyncIterator[None]:
        with batcher:
            yield

    api = FastAPI(
        title="Rubricate",
        summary="Grades students' written answers and shows its reasons.",
        version=version("rubricate"),
        lifespan=run_batcher,
        max_body_size=MAX_BODY_BYTES,
        # Swagger UI and ReDoc would load third-party scripts.
        docs_url=None,
        redoc_url=None,
        # FastAPI's log records contain the input that failed validation.
        telemetry={"logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (
                RequestValidationError,
                RubricateError,
                QueueFullError,
                ShutdownError,
                InternalServerError,
                ClientDisconnect,
            ),
            _handle_error,
        ),
    )
    api.state.batcher = batcher
    if token:
        api.add_middleware(_BearerTokenMiddleware, token=token)
    else:
        # Prevents DNS rebinding, by which any web page could reach a loopback server.
        api.add_middleware(TrustedHostMiddleware, allowed_hosts=LOOPBACK_HOSTS)
    # The middleware checks the token; this dependency adds it to the OpenAPI schema.
    security_dependencies = [Depends(HTTPBearer())] if token else []
    router = APIRouter(responses=_ERROR_RESPONSES, dependencies=security_dependencies)

    async def compute_results(request: schemas.GradeRequest, connection: Request) -> list[Any]:
        request.check_items(known_items)
        future = batcher.submit_request(request.to_task(), request.to_answers())
        return await _wait_for_results(future, connection)

    async def handle_request(request: schemas.GradeRequest, connection: Request) -> Response:
        results = await compute_results(request, connection)
        return _make_json_response({"results": [result.to_dict() for result in results]})

    # A route's `name` determines its OpenAPI operation id, and its docstring the description.
    @router.post("/grade", name="grade", response_model=schemas.Grades)
    async def grade_answers(request: schemas.GradeRequest, connection: Request) -> Response:
        """A grade for each answer, in order, with a confidence and a review flag."""
        return await handle_request(request, connection)

    @router.post("/explain", name="explain", response_model=schemas.Explanations)
    async def explain_grades(request: schemas.ExplainRequest, connection: Request) -> Response:
        """Each answer's grade, with the phrases and features that decided it."""
        return await handle_request(request, connection)

    @router.post("/feedback", name="feedback", response_model=schemas.Drafts)
    async def draft_feedback(request: schemas.FeedbackRequest, connection: Request) -> Response:
        """A draft for each answer. Only `message` and `notice` are meant for the student."""
        drafts = await compute_results(request, connection)
        body = {"results": [draft.to_dict() for draft in drafts]}
        if request.summary:
            summaries = await asyncio.to_thread(summarize_class, drafts, grader.rubrics)
            body["summary"] = list(map(asdict, summaries))
        return _make_json_response(body)

    @api.get("/health", name="health")
    async def get_health() -> dict[str, str]:
        """Answers at once, however busy the grader is. It needs no token."""
        return {"status": "ok"}

    api.include_router(router)
    return api


async def _wait_for_results(future: Future[list[Any]], connection: Request) -> list[Any]:
    """Await `future`. If the client disconnects first, cancel it and raise `ClientDisconnect`."""
    results = asyncio.wrap_future(future)
    # The body has been read, so the only remaining ASGI message is `http.disconnect`.
    disconnect = asyncio.ensure_future(connection.receive())
    try:
        await asyncio.wait((results, disconnect), return_when=asyncio.FIRST_COMPLETED)
        if not results.done():
            raise ClientDisconnect
        return results.result()
    finally:
        disconnect.cancel()
        results.cancel()  # It propagates to `future`.


class _BearerTokenMiddleware:
    """Rejects an unauthenticated request before its body is read, which a dependency cannot."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] != "/health":
            scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not secrets.compare_digest(token, self._token):
                detail = "Send the server's token in a header: `Authorization: Bearer TOKEN`."
                app = _make_json_response({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)


async def _handle_error(_: Request, error: Exception) -> Response:
    if isinstance(error, QueueFullError):
        detail = "The server is busy. Try again soon."
        return _make_json_response({"detail": detail}, 429, {"Retry-After": "2"})
    if isinstance(error, ShutdownError):
        detail = "The server is shutting down. Send the request again once it has restarted."
        return _make_json_response({"detail": detail}, 503)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=499)  # Never sent, but ASGI requires a response.
    if isinstance(error, InternalServerError):
        detail = "The grader failed on this request. See the server's log."
        return _make_json_response({"detail": detail}, 500)
    if isinstance(error, RequestValidationError):
        # FastAPI's default response quotes the input, and clients log responses.
        first_error = error.errors()[0]
        location = ".".join(
            str(part)[:40] for part in first_error["loc"] if part != schemas.GivenAnswer.__name__
        )
        hint = 'Send application/json such as {"answers": [{"id": "s1", "text": "..."}]}.'
        return _make_json_response({"detail": f"{location}: {first_error['msg']}. {hint}"}, 422)
    return _make_json_response({"detail": str(error)}, 422)


def _make_json_response(
    content: Any, status_code: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.dumps(content, allow_nan=False), status_code, headers, "application/json")
