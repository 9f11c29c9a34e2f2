"""Background tasks, which keep running after the Streamlit rerun that started them."""

import logging
import time
from collections.abc import Callable
from threading import Thread
from typing import Any

from rubricate.platform.errors import RubricateError
from rubricate.platform.progress import Progress

# Below this fraction of a stage, an extrapolated duration is too noisy to show.
MIN_FRACTION_FOR_ESTIMATE = 0.02

type TaskFunction = Callable[[Progress], Any]


class BackgroundTask:
    """Calls `func(progress)` on a daemon thread, starting on construction.

    Attributes:
        fraction_completed: Progress of the current `stage`, from 0 to 1.
        remaining_seconds: Estimate for the current stage, or None if there is none yet.
        result: The return value of `func`; None while it runs or if it raised.
        error: A message for the user if `func` raised, otherwise empty.
    """

    def __init__(self, func: TaskFunction) -> None:
        self.stage = "Starting"
        self.fraction_completed = 0.0
        self.remaining_seconds: float | None = None
        self.result: Any = None
        self.error = ""
        self._stage_start_time = time.monotonic()
        self._thread = Thread(target=self._run_function, args=[func], daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def wait_until_finished(self, timeout_seconds: float | None = None) -> None:
        self._thread.join(timeout_seconds)

    def _run_function(self, func: TaskFunction) -> None:
        try:
            self.result = func(self._update_progress)
        except RubricateError as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger("rubricate").exception("A background task failed.")
            self.error = (
                f"The task failed with an unexpected {type(error).__name__}. "
                "See the traceback in the terminal."
            )

    def _update_progress(self, stage: str, completed: float, total: float) -> None:
        if stage != self.stage:
            self.stage, self._stage_start_time = stage, time.monotonic()
        self.fraction_completed = fraction = min(1.0, completed / total) if total else 1.0
        elapsed_seconds = time.monotonic() - self._stage_start_time
        self.remaining_seconds = (
            elapsed_seconds * (1 - fraction) / fraction
            if fraction > MIN_FRACTION_FOR_ESTIMATE
            else None
        )
