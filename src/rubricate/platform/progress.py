"""Progress callbacks for long-running jobs."""

from collections.abc import Callable, Iterable, Iterator
from threading import Lock

type Progress = Callable[[str, float, float], None]
"""Called with the stage name, the completed amount and the total amount."""

type ProgressUpdate = Callable[[float], None]
"""Called with the amount of work completed since the previous call."""


def start_progress_stage(progress: Progress | None, name: str, total: float) -> ProgressUpdate:
    """Report the start of a stage, and return a thread-safe callback that increments it."""
    completed = 0.0
    lock = Lock()

    def update_progress(amount: float) -> None:
        nonlocal completed
        with lock:
            completed += amount
            if progress:
                progress(name, completed, total)

    update_progress(0)
    return update_progress


def add_progress_suffix(progress: Progress | None, suffix: str) -> Progress | None:
    """Append `suffix` to every stage name, to distinguish repeated stages."""
    if progress is None:
        return None
    return lambda name, completed, total: progress(name + suffix, completed, total)


def track_progress[T](
    results: Iterable[T], progress: Progress | None, name: str, total: int
) -> Iterator[T]:
    """Yield `results` as one stage, in which each counts as one unit of work."""
    update_progress = start_progress_stage(progress, name, total)
    for result in results:
        yield result
        update_progress(1)
