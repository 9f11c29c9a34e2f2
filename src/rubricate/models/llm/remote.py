"""The client of an OpenAI-compatible server. The `openai` package handles HTTP and retries."""

import json
import os
import re
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rubricate.models.llm.chat import ChatError, ChatRequest, ChatUnavailableError, strip_reasoning
from rubricate.models.llm.endpoint import API_KEY_VARIABLE, Endpoint
from rubricate.platform.errors import InputError

if TYPE_CHECKING:
    import openai

CONCURRENCY_VARIABLE = "RUBRICATE_LLM_CONCURRENCY"
DEFAULT_CONCURRENCY = 4
MAX_CONCURRENCY = 64
MAX_RETRIES = 4
CONNECT_TIMEOUT_SECONDS = 10
TIMEOUT_SECONDS = 300
# After this many consecutive failures, requests fail at once for `COOLDOWN_SECONDS`.
MAX_CONSECUTIVE_FAILURES = 3
COOLDOWN_SECONDS = 60
MAX_REASONING_TOKENS = 4000
MAX_REASON_LENGTH = 300

# Each optional feature of a request, with the words by which a server's refusal names it.
_FEATURE_PATTERNS = {
    "temperature": re.compile(r"temperature", re.I),
    "max_completion_tokens": re.compile(r"max_(completion_|new_)?tokens|in the completion", re.I),
    "response_format": re.compile(r"response_format|json.?schema|structured.?output|grammar", re.I),
    "system_role": re.compile(r"\bsystem\b.{0,20}\b(role|message|prompt)|role.{0,60}system", re.I),
}
# llama.cpp reports some unsupported parameters with status 500.
_REFUSAL_STATUSES = (400, 422, 500)
_REQUEST_ERROR_STATUSES = (400, 413, 422)
_HINTS_BY_STATUS = {
    401: f"Check the key in {API_KEY_VARIABLE}.",
    403: f"Check the key in {API_KEY_VARIABLE}.",
    404: "Check the model's name, and the address, which usually ends in /v1.",
    429: f"Try again later, or lower {CONCURRENCY_VARIABLE}.",
}


class RemoteChatModel:
    """A `ChatModel` behind an address such as http://localhost:11434/v1."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name, self.endpoint = name, endpoint
        self.cache_namespace = f"{endpoint.public_url} {name}"
        self.max_concurrency = _read_concurrency()
        self._api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InputError(f"{API_KEY_VARIABLE} has a character that no key has. Set it again.")
        self._features = frozenset(_FEATURE_PATTERNS)
        self._has_replied = False
        self._failure_count, self._last_failure, self._retry_time = 0, "", 0.0

    def generate_reply(self, request: ChatRequest) -> str:
        if self._failure_count >= MAX_CONSECUTIVE_FAILURES and time.monotonic() < self._retry_time:
            raise ChatUnavailableError(self._last_failure)
        try:
            body = self._negotiate_request(request)
        except ChatUnavailableError as error:
            self._last_failure, self._retry_time = str(error), time.monotonic() + COOLDOWN_SECONDS
            self._failure_count += 1
            raise
        self._failure_count, self._has_replied = 0, True
        return self._extract_reply(body)

    def _negotiate_request(self, request: ChatRequest) -> str:
        """Return the response body, after dropping each optional feature that is refused."""
        import openai

        features = self._features
        while True:
            try:
                body = self._post_request(request, features)
            except openai.APIStatusError as error:
                status, response_text = error.status_code, error.response.text
                refused = {f for f in features if _FEATURE_PATTERNS[f].search(response_text)}
                if not refused and status != 500 and "filter" not in response_text:
                    # The refusal names no feature, so try once without any of them.
                    refused = set() if self._has_replied else set(features)
                if status not in _REFUSAL_STATUSES or not refused:
                    raise self._convert_status_error(status, response_text) from None
                features -= refused
            except openai.APIConnectionError as error:
                cause = self._sanitize_reason(str(error.__cause__ or error))
                raise ChatUnavailableError(
                    f"Cannot reach the language model at {self.endpoint.public_url} ({cause}). "
                    "Check the address, and that the server is running."
                ) from None
            else:
                self._features &= features
                return body

    def _post_request(self, request: ChatRequest, features: frozenset[str]) -> str:
        import openai

        parameters: dict[str, Any] = {
            "temperature": 0,
            "max_completion_tokens": request.max_tokens + MAX_REASONING_TOKENS,
        }
        if request.schema:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            parameters["response_format"] = {"type": "json_schema", "json_schema": schema}
        # The package would otherwise add headers from its OPENAI_* variables, for any server.
        headers: dict[str, Any] = dict.fromkeys(self._client.default_headers, openai.omit)
        headers |= {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "rubricate",
            "Authorization": f"Bearer {self._api_key}" if self._api_key else openai.omit,
        }
        if self._api_key and "api-version" in dict(self.endpoint.query):
            headers["api-key"] = self._api_key  # Azure's header.
        messages: Any = request.build_messages("system_role" in features)
        return self._client.chat.completions.with_raw_response.create(
            model=self.name,
            messages=messages,
            extra_headers=headers,
            **{name: value for name, value in parameters.items() if name in features},
        ).text

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(
            base_url=self.endpoint.base_url,
            default_query=dict(self.endpoint.query),
            api_key="unused",
            max_retries=MAX_RETRIES,
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
            # Text goes only to the named address: no redirect, and no proxy for loopback.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not self.endpoint.is_loopback
            ),
        )

    def _extract_reply(self, body: str) -> str:
        try:
            choice = json.loads(body)["choices"][0]
            message, finish_reason = choice["message"], choice.get("finish_reason")
            content = message.get("content") or ""
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part.get("type") == "text")
            reply = strip_reasoning(content)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._build_error(f"sent no chat completion: {_parse_reason(body)}") from None
        if finish_reason == "content_filter" or message.get("refusal"):
            raise self._build_error("declined the request, or its content filter did")
        if finish_reason == "length":
            raise self._build_error("ran out of tokens. Raise the server's context length")
        if not reply:
            raise self._build_error("sent an empty reply")
        return reply

    def _convert_status_error(self, status: int, body: str) -> ChatError:
        hint = _HINTS_BY_STATUS.get(status, "")
        if status < 400:
            hint = "Redirects are not followed: give the final address."
        error = self._build_error(f"returned HTTP {status}: {_parse_reason(body)}")
        error_class = ChatError if status in _REQUEST_ERROR_STATUSES else ChatUnavailableError
        return error_class(f"{error} {hint}".strip())

    def _build_error(self, problem: str) -> ChatError:
        problem = self._sanitize_reason(problem).rstrip(".: ")
        return ChatError(f"The language model at {self.endpoint.public_url} {problem}.")

    def _sanitize_reason(self, reason: str) -> str:
        """Mask the key, which some servers echo, and truncate."""
        for secret in filter(None, [self._api_key, *self.endpoint.private_values]):
            reason = reason.replace(secret, "***")
        return " ".join(reason.split())[:MAX_REASON_LENGTH]


def _parse_reason(body: str) -> str:
    """Return the message in an error response, whose shape varies among servers."""
    try:
        reason = json.loads(body)
    except ValueError:
        return body
    for key in ("error", "detail", "message"):
        if isinstance(reason, dict) and reason.get(key):
            reason = reason[key]
    return str(reason)


def _read_concurrency() -> int:
    value = os.environ.get(CONCURRENCY_VARIABLE, "").strip() or str(DEFAULT_CONCURRENCY)
    if not value.isdecimal() or not 1 <= int(value) <= MAX_CONCURRENCY:
        raise InputError(
            f"{CONCURRENCY_VARIABLE} is {value!r}. Set it to a number from 1 to {MAX_CONCURRENCY}."
        )
    return int(value)
