"""Password authentication of the staff pages, as ASGI middleware with a session cookie."""

import asyncio
import hashlib
import hmac
import secrets
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, quote

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from rubricate.platform.html_rendering import render_html

SIGN_OUT_PATH = "sign-out"
SESSION_DIRECTORY_NAME = "sessions"
IDLE_TIMEOUT_SECONDS = 12 * 60 * 60
FAILURE_DELAY_SECONDS = 1.0
MAX_FORM_BYTES = 4096


class SessionStore:
    """One empty file per session, whose modification time is the session's last activity.

    A file's name is the HMAC of its token under the password. A copy of the workspace therefore
    reveals no token, and a new password invalidates every session.
    """

    def __init__(self, workspace_directory: Path, password: str) -> None:
        self._directory = workspace_directory / SESSION_DIRECTORY_NAME
        self._password = password.encode()
        # Cookies are not scoped by port, so each workspace on a host needs its own name.
        self.cookie_name = f"rubricate-{hashlib.sha256(bytes(self._directory)).hexdigest()[:8]}"

    def _get_path(self, token: str) -> Path:
        return self._directory / hmac.digest(self._password, token.encode(), "sha256").hex()

    def create_session(self, password: str) -> str | None:
        """Return a new session token, or None if `password` is incorrect."""
        if not hmac.compare_digest(password.encode(), self._password):
            return None
        self._directory.mkdir(mode=0o700, exist_ok=True)
        for path in self._directory.iterdir():
            if _is_expired(path):
                path.unlink(missing_ok=True)
        token = secrets.token_urlsafe()
        self._get_path(token).touch()
        return token

    def has_session(self, token: str) -> bool:
        return not _is_expired(self._get_path(token))

    def renew_session(self, token: str) -> bool:
        """Return whether `token` is valid, and if so restart its idle timeout."""
        if is_valid := self.has_session(token):
            self._get_path(token).touch()
        return is_valid

    def delete_session(self, token: str) -> None:
        self._get_path(token).unlink(missing_ok=True)


def _is_expired(session_path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - session_path.stat().st_mtime > IDLE_TIMEOUT_SECONDS
    return True


class AuthenticationMiddleware:
    """Requires a session for every request. The sign-in form is served at the requested URL."""

    def __init__(self, app: ASGIApp, sessions: SessionStore) -> None:
        self._app = app
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        token = HTTPConnection(scope).cookies.get(self._sessions.cookie_name, "")
        if scope["type"] == "websocket":
            await self._serve_websocket(token, scope, receive, send)
            return
        handler = await self._select_handler(Request(scope, receive), token)
        await handler(scope, receive, send)

    async def _serve_websocket(
        self, token: str, scope: Scope, receive: Receive, send: Send
    ) -> None:
        async def receive_if_authenticated() -> Message:
            # Checked per message, so that signing out also disconnects the other tabs.
            message = await receive()
            if message["type"] != "websocket.receive" or self._sessions.renew_session(token):
                return message
            return {"type": "websocket.disconnect", "code": WS_1008_POLICY_VIOLATION}

        if self._sessions.renew_session(token):
            await self._app(scope, receive_if_authenticated, send)
        else:
            await WebSocketClose(WS_1008_POLICY_VIOLATION)(scope, receive, send)

    async def _select_handler(self, request: Request, token: str) -> ASGIApp:
        content_type = request.headers.get("content-type", "")
        if request.method == "POST" and content_type == "application/x-www-form-urlencoded":
            if request.url.path == f"/{SIGN_OUT_PATH}":
                return self._sign_out(token)
            return await self._sign_in(request)
        # HTTP requests do not renew the session, because an idle page polls.
        if self._sessions.has_session(token):
            return self._app
        if "text/html" in request.headers.get("accept", ""):
            return _render_form()
        return PlainTextResponse("You are signed out. Reload the page to sign in.", 401)

    async def _sign_in(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                return PlainTextResponse(f"The form exceeds {MAX_FORM_BYTES} bytes.", 413)
        password = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        token = self._sessions.create_session(password)
        if token is None:
            await asyncio.sleep(FAILURE_DELAY_SECONDS)  # Slows brute-force attempts.
            return _render_form("That is not the password.")
        # A relative URL cannot point to another host, and works behind a proxy's path prefix.
        page_name, query = quote(request.scope["path"].rpartition("/")[2]), request.url.query
        response = RedirectResponse(f"./{page_name}?{query}".removesuffix("?"), 303)
        scheme = request.headers.get("x-forwarded-proto", request.url.scheme)
        response.set_cookie(
            self._sessions.cookie_name, token, secure=scheme == "https", httponly=True
        )
        return response

    def _sign_out(self, token: str) -> Response:
        self._sessions.delete_session(token)
        response = RedirectResponse("./", 303)
        response.delete_cookie(self._sessions.cookie_name)
        return response


def _render_form(error_message: str = "") -> Response:
    content = render_html("sign_in.html", error_message=error_message)
    return HTMLResponse(content, 401, {"Cache-Control": "no-store"})
