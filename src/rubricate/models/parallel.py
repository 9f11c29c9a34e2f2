"""Task parallelism. The tensor operations are too small to split, so each core takes a task."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

_worker_state = threading.local()
_get_thread_controller = cache(ThreadpoolController)


def get_worker_count(max_workers: int | None = None) -> int:
    """Return torch's thread count, which `OMP_NUM_THREADS` sets. Inside a task it is 1."""
    return min(torch.get_num_threads(), max_workers or sys.maxsize)


def parallel_map[T, R](
    function: Callable[[T], R],
    tasks: Sequence[T],
    prefetch: int = 2,
    max_workers: int | None = None,
) -> Iterator[R]:
    """Yield `function(task)` in order, buffering at most `prefetch` results for each worker."""
    worker_count, cancelled = min(get_worker_count(max_workers), len(tasks)), threading.Event()
    if worker_count <= 1:
        yield from map(function, tasks)
        return
    controller = _get_thread_controller()

    def initialize_worker() -> None:
        _worker_state.cancelled = cancelled
        # torch sets a thread's limit on first use, which would undo the next line.
        get_worker_count()
        controller.limit(limits=1, user_api="openmp")

    executor = ThreadPoolExecutor(worker_count, initializer=initialize_worker)
    pending = deque[Future[R]]()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) > prefetch * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        cancelled.set()
        executor.shutdown(cancel_futures=True)


def raise_if_cancelled() -> None:
    """Call this often in a long task, so that Ctrl+C need not wait for the task to end."""
    if hasattr(_worker_state, "cancelled") and _worker_state.cancelled.is_set():
        raise CancelledError
