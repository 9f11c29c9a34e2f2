"""Scheduling and dynamic batching of HTTP requests for the single thread that uses the grader."""

import logging
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import TYPE_CHECKING, Any

from rubricate.jobs.tasks import AnswerBatch, JobTask
from rubricate.platform.answers import Answer
from rubricate.platform.errors import RubricateError

if TYPE_CHECKING:
    from rubricate.grader import Grader

# Single-batch and multi-batch requests each have these limits, so neither excludes the other.
MAX_QUEUED_ANSWERS = 1000
MAX_QUEUED_CHARACTERS = 2_000_000
# A batch is not preemptible, so its size bounds the latency of overtaking and of cancellation.
MAX_BATCH_CHARACTERS = 32_000
# The wait for a fuller batch is this fraction of the previous batch's duration, up to the maximum.
BATCH_DELAY_FRACTION = 0.1
MAX_BATCH_DELAY_SECONDS = 0.2
THREAD_JOIN_TIMEOUT_SECONDS = 2

logger = logging.getLogger("rubricate")


class QueueFullError(Exception):
    """The queue has reached `MAX_QUEUED_ANSWERS` or `MAX_QUEUED_CHARACTERS`."""


class ShutdownError(Exception):
    """The batcher was closed before the request completed."""


class InternalServerError(Exception):
    """A request failed for a reason other than invalid input."""


@dataclass(eq=False)
class _QueuedRequest:
    task: JobTask[Any]
    pending_chunks: list[list[Answer]]
    """The answers that have not been dispatched. Each chunk is computed in one batch."""
    is_single_batch: bool
    results: list[Any] = field(default_factory=list)
    # It never enters the running state, so that it can be cancelled between chunks.
    future: Future[list[Any]] = field(default_factory=Future)

    def record_outcome(self, outcome: list[Any] | Exception) -> None:
        """Store a chunk's results. An exception or the last chunk completes the future."""
        with suppress(InvalidStateError):  # It was cancelled, or the batcher was closed.
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
                return
            self.results += outcome
            if not self.pending_chunks:
                self.future.set_result(self.results)


type _Batch = list[tuple[_QueuedRequest, list[Answer]]]


class RequestBatcher:
    """Splits large requests and merges small ones. As a context manager, it runs the worker thread.

    Batches run one at a time, because concurrent batches would compete for the same cores. The
    request with the fewest pending chunks runs first, but the oldest request is never overtaken
    twice in a row, which prevents starvation.
    """

    def __init__(self, grader: "Grader") -> None:
        self._grader = grader
        self._requests: list[_QueuedRequest] = []
        self._was_oldest_overtaken = False
        self._condition = Condition()
        self._is_closed = False
        self._thread = Thread(target=self._process_batches, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self.close()
        self._thread.join(THREAD_JOIN_TIMEOUT_SECONDS)

    def close(self) -> None:
        """Fail every incomplete request with `ShutdownError`, without waiting for its batch."""
        with self._condition:
            self._is_closed = True
            for request in self._requests:
                request.record_outcome(ShutdownError())
            self._condition.notify()

    def submit_request(self, task: JobTask[Any], answers: Sequence[Answer]) -> Future[list[Any]]:
        """Enqueue a request.

        Returns:
            A future with one result per answer. It fails with `RubricateError` on invalid input,
            and with `InternalServerError` on any other exception. Cancelling it discards the
            answers that have not been dispatched.

        Raises:
            QueueFullError: If the queue is at its limit.
            ShutdownError: If the batcher is closed.
        """
        chunks = _split_answers(task, answers)
        request = _QueuedRequest(task, chunks, is_single_batch=len(chunks) == 1)
        if not answers:
            request.future.set_result([])
            return request.future
        with self._condition:
            if self._is_closed:
                raise ShutdownError
            active_requests = self._get_active_requests()
            queued_answers = _get_pending_answers(
                [r for r in active_requests if r.is_single_batch == request.is_single_batch]
            )
            if (
                len(queued_answers) >= MAX_QUEUED_ANSWERS
                or _count_characters(queued_answers) >= MAX_QUEUED_CHARACTERS
            ):
                raise QueueFullError
            self._requests.append(request)
            self._condition.notify()
        return request.future

    def _get_active_requests(self) -> list[_QueuedRequest]:
        """Discard completed and cancelled requests, and return the others, oldest first."""
        with self._condition:
            self._requests = [request for request in self._requests if not request.future.done()]
            return self._requests

    def _process_batches(self) -> None:
        expected_count, deadline = 0, 0.0
        while batch := self._dequeue_batch(expected_count, deadline):
            start_time = time.monotonic()
            outcomes = self._run_batch(batch)
            # Clients tend to send again right after a response, and one full batch costs less
            # than two half batches. With a single client, expected_count is 1, so it never waits.
            expected_count, now = len(self._get_active_requests()), time.monotonic()
            deadline = now + min(MAX_BATCH_DELAY_SECONDS, BATCH_DELAY_FRACTION * (now - start_time))
            for (request, _), outcome in zip(batch, outcomes, strict=True):
                request.record_outcome(outcome)

    def _dequeue_batch(self, expected_count: int, deadline: float) -> _Batch:
        """Block until there is a batch. It is empty once the batcher is closed.

        Waits until `deadline` (monotonic seconds) for `expected_count` requests or a full batch.
        """

        def is_batch_ready() -> bool:
            requests = self._get_active_requests()
            if len(requests) >= expected_count:
                return True
            answers = _get_pending_answers(requests)
            return bool(requests) and not _fits_in_batch(requests[0].task, answers)

        with self._condition:
            self._condition.wait_for(is_batch_ready, deadline - time.monotonic())
            self._condition.wait_for(lambda: self._get_active_requests() or self._is_closed)
            return [] if self._is_closed else self._select_batch()

    def _select_batch(self) -> _Batch:
        """Take one request's next chunk, and the last chunks of equal tasks that fit with it."""
        selected = oldest = self._requests[0]
        if not self._was_oldest_overtaken:
            selected = min(self._requests, key=lambda request: len(request.pending_chunks))
        self._was_oldest_overtaken = selected is not oldest
        members, answers = [selected], selected.pending_chunks[0]
        for request in self._requests:
            if request is selected or request.task != selected.task:
                continue
            merged_answers = answers + request.pending_chunks[0]
            if len(request.pending_chunks) == 1 and _fits_in_batch(request.task, merged_answers):
                members.append(request)
                answers = merged_answers
        return [(request, request.pending_chunks.pop(0)) for request in members]

    def _run_batch(self, batch: _Batch) -> list[list[Any] | Exception]:
        """Return the results or the exception of each chunk."""
        answers = [answer for _, chunk in batch for answer in chunk]
        task = batch[0][0].task
        try:
            results = iter(task.create_runner(self._grader)(AnswerBatch(answers), None))
            return [[next(results) for _ in chunk] for _, chunk in batch]
        except Exception as error:
            if len(batch) == 1:
                if isinstance(error, RubricateError):
                    return [error]
                _log_traceback(error)
                return [InternalServerError()]
        # Bisect to isolate the failing request, so that the others still succeed.
        midpoint = len(batch) // 2
        return self._run_batch(batch[:midpoint]) + self._run_batch(batch[midpoint:])


def _split_answers(task: JobTask[Any], answers: Sequence[Answer]) -> list[list[Answer]]:
    """Split into chunks that fit in a batch. An answer that exceeds one is a chunk by itself."""
    chunks: list[list[Answer]] = []
    for answer in answers:
        if chunks and _fits_in_batch(task, [*chunks[-1], answer]):
            chunks[-1].append(answer)
        else:
            chunks.append([answer])
    return chunks


def _fits_in_batch(task: JobTask[Any], answers: Sequence[Answer]) -> bool:
    return (
        len(answers) <= task.serving_batch_size
        and _count_characters(answers) <= MAX_BATCH_CHARACTERS
    )


def _get_pending_answers(requests: Sequence[_QueuedRequest]) -> list[Answer]:
    return [answer for request in requests for chunk in request.pending_chunks for answer in chunk]


def _count_characters(answers: Sequence[Answer]) -> int:
    return sum(len(answer.text) for answer in answers)


def _log_traceback(error: Exception) -> None:
    """Log the exception's type and frames, but not its message, which may quote an answer."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error(f"A request failed with {type(error).__name__}:\n{frames}")
