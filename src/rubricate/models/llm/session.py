"""Sending many requests to one model: the notice, the cache, concurrency and failures."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import BoundedSemaphore, Thread
from typing import Self

from rubricate.models.llm.cache import ReplyCache
from rubricate.models.llm.chat import ChatError, ChatModel, ChatRequest
from rubricate.models.llm.consent import get_named_source, is_url_confirmed
from rubricate.models.llm.disclosure import describe_destination, parse_llm_source
from rubricate.models.llm.endpoint import Endpoint
from rubricate.models.llm.remote import RemoteChatModel
from rubricate.platform.errors import format_count
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.results.llm_summary import LlmSummary

MIN_REPORTED_REQUEST_COUNT = 20

log = logging.getLogger("rubricate")


class LlmSession:
    """Permission to use one model. Its concurrency limit holds across threads."""

    def __init__(self, chat_model: ChatModel, endpoint: Endpoint | None) -> None:
        self.model_name, self.endpoint = chat_model.name, endpoint
        self._chat_model, self._cache = chat_model, ReplyCache(chat_model.cache_namespace)
        self._semaphore = BoundedSemaphore(chat_model.max_concurrency)
        self._has_disclosed = False
        self._last_error = ""

    @classmethod
    def open(cls, name: str, url: str | None, device: str | None = None) -> Self:
        """Validate the arguments. Nothing is sent or loaded until the first request."""
        if endpoint := parse_llm_source(name, url):
            return cls(RemoteChatModel(name, endpoint), endpoint)
        from rubricate.models.llm.local import LocalChatModel

        return cls(LocalChatModel(name, device), None)

    @classmethod
    def reopen(cls, summary: LlmSummary | None, device: str | None) -> Self | None:
        """Open a saved model's session, or return None if the user has not allowed its address."""
        name, url = get_named_source()
        if summary is None or not summary.is_used:
            if name or url:
                log.warning("This grader uses no language model, so grading sends nothing.")
            if summary is None:
                return None
        if summary.url and not url:
            if not is_url_confirmed(summary.url):
                if summary.is_used:
                    log.warning(
                        f"This grader was trained with a language model at {summary.url}. Nothing "
                        "is sent there, so the other members grade, and each grade is flagged. To "
                        "use it, give the address with --llm-url (in Python, llm_url=), or once "
                        "with `rubricate confirm-llm`."
                    )
                return None
            url = summary.url
        if name and name != summary.model:
            log.warning(
                f"The weight was fitted to {summary.model}. If {name} differs, train again."
            )
        return cls.open(name or summary.model, url, device)

    @property
    def public_url(self) -> str | None:
        return self.endpoint.public_url if self.endpoint else None

    def fetch_replies(
        self, requests: Sequence[ChatRequest], progress: Progress | None = None
    ) -> list[str | ChatError]:
        """Return each request's reply or error. Equal and cached requests are not sent."""
        keys = list(map(self._cache.compute_key, requests))
        replies: dict[str, str | ChatError] = {
            key: reply for key in set(keys) if (reply := self._cache.read_reply(key)) is not None
        }
        pending = {key: r for key, r in zip(keys, requests, strict=True) if key not in replies}
        if pending:
            self._disclose_requests(len(pending), len(replies))
            replies |= self._send_requests(pending, progress)
        return [replies[key] for key in keys]

    def report_errors(self, replies: Sequence[str | ChatError]) -> None:
        """Log the first error, unless it was the last to be logged."""
        errors = [reply for reply in replies if isinstance(reply, ChatError)]
        if errors and str(errors[0]) != self._last_error:
            self._last_error = str(errors[0])
            log.warning(
                f"{len(errors):,} of {format_count(len(replies), 'request')} failed. {errors[0]} "
                "Those answers are graded without it, and flagged. A rerun sends only those."
            )

    def _disclose_requests(self, request_count: int, cached_count: int) -> None:
        if not self._has_disclosed:
            self._has_disclosed = True
            cached = f" ({cached_count:,} more are cached)" if cached_count else ""
            # A warning, since Python shows no lower level by default.
            log.warning(
                f"Making {format_count(request_count, 'request')}{cached}, and then one for each "
                "further text that is graded. "
                + describe_destination(self.model_name, self.endpoint)
            )
        elif request_count >= MIN_REPORTED_REQUEST_COUNT:
            log.info(f"Making {request_count:,} more requests to {self.model_name}.")

    def _send_requests(
        self, requests: Mapping[str, ChatRequest], progress: Progress | None
    ) -> dict[str, str | ChatError]:
        update_progress = start_progress_stage(progress, "Asking the language model", len(requests))
        queue, completed = deque(requests), SimpleQueue[tuple[str, str | Exception]]()

        def run_worker() -> None:
            with suppress(IndexError):
                while True:
                    key = queue.popleft()
                    completed.put((key, self._send_request(key, requests[key])))

        # Daemon threads, because an executor would make Ctrl+C wait for the requests in flight.
        for _ in range(min(self._chat_model.max_concurrency, len(requests))):
            Thread(target=run_worker, daemon=True).start()
        replies: dict[str, str | ChatError] = {}
        try:
            for _ in requests:
                key, reply = completed.get()
                if not isinstance(reply, str | ChatError):
                    raise reply
                replies[key] = reply
                update_progress(1)
        finally:
            queue.clear()
        return replies

    def _send_request(self, key: str, request: ChatRequest) -> str | Exception:
        try:
            with self._semaphore:
                reply = self._chat_model.generate_reply(request)
            self._cache.write_reply(key, reply)
        except Exception as error:  # The calling thread raises anything but a `ChatError`.
            return error
        return reply
