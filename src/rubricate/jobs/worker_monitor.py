"""The status and memory use of a Dask cluster's workers.

Dask pauses a worker near its memory limit until spilling frees memory. A loaded model cannot be
spilled, so that worker may never resume.
"""

import logging
import math
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

# Longer than a heartbeat interval, and than the garbage collection that may end a pause.
STALL_TIMEOUT_SECONDS = 10.0
RESTART_TIMEOUT_SECONDS = 60.0
# Dask pauses at 80% of the limit, and a batch's peak exceeds the sampled memory use.
MEMORY_LIMIT_FACTOR = 2
GIB = 2**30

log = logging.getLogger("rubricate")


class WorkerMonitor:
    """Finds stalled workers: those that are paused and idle for `STALL_TIMEOUT_SECONDS`."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._workers: dict[str, dict[str, Any]] = {}
        self._pause_times: dict[str, float] = {}
        self._stalled_addresses: list[str] = []
        self._last_poll_time = -math.inf
        self._no_workers_deadline = -math.inf
        self._last_worker_time = math.inf
        self._has_worker_paused = False
        self._peak_memory_bytes = self._memory_limit_bytes = 0

    @property
    def running_count(self) -> int:
        return sum(worker["status"] == "running" for worker in self._workers.values())

    @property
    def is_cluster_stalled(self) -> bool:
        """Whether all workers are stalled, or none has restarted since memory ran out."""
        if self._workers:
            return len(self._stalled_addresses) == len(self._workers)
        elapsed_seconds = self._last_poll_time - self._last_worker_time
        return self._has_worker_paused and elapsed_seconds >= RESTART_TIMEOUT_SECONDS

    def poll_workers(self, min_interval_seconds: float) -> None:
        """Query the scheduler, unless the previous query is under `min_interval_seconds` old."""
        now = time.monotonic()
        if now - self._last_poll_time < min_interval_seconds:
            return
        workers = self._client.scheduler_info(n_workers=-1).get("workers", {})
        self._workers, self._last_poll_time = workers, now
        if workers:
            self._last_worker_time = now
            # Not immediately, because Dask restarts a worker that it has killed.
            self._no_workers_deadline = now + STALL_TIMEOUT_SECONDS
        elif now >= self._no_workers_deadline:
            self._no_workers_deadline = math.inf
            log.warning("The cluster has no workers. Waiting for one: start `dask worker`.")
        for worker in workers.values():
            self._has_worker_paused |= worker["status"] == "paused"
            memory_bytes = worker["metrics"].get("memory", 0)
            if worker["memory_limit"] and memory_bytes >= self._peak_memory_bytes:
                self._peak_memory_bytes = memory_bytes
                self._memory_limit_bytes = worker["memory_limit"]
        self._update_stalled_workers(now)

    def _update_stalled_workers(self, now: float) -> None:
        workers = self._workers
        self._pause_times = {
            address: self._pause_times.get(address, now)
            for address, worker in workers.items()
            if worker["status"] == "paused"
            and not worker["metrics"].get("task_counts", {}).get("executing")
        }
        stalled_addresses = [
            address
            for address, pause_time in self._pause_times.items()
            if now - pause_time >= STALL_TIMEOUT_SECONDS
        ]
        if self.running_count and set(stalled_addresses) - set(self._stalled_addresses):
            log.warning(
                f"Workers paused at their memory limit: {len(stalled_addresses)} of "
                f"{len(workers)}. The others take their batches. {self.describe_required_memory()}"
            )
        self._stalled_addresses = stalled_addresses

    def get_stalled_keys(self) -> set[Any]:
        """Return the keys of the tasks that are assigned to stalled workers."""
        if not self._stalled_addresses:
            return set()
        keys_by_address = self._client.processing()
        return {key for a in self._stalled_addresses for key in keys_by_address.get(a, ())}

    def describe_required_memory(self) -> str:
        """Estimate a worker's memory limit, and say how to set it."""
        # A worker may stop before it has loaded the model, which this process has loaded.
        client_bytes = _get_process_memory()
        required_bytes = MEMORY_LIMIT_FACTOR * max(self._peak_memory_bytes, client_bytes)
        required_gib = math.ceil(max(required_bytes, self._memory_limit_bytes + 1) / GIB)
        usage = f"This process uses {client_bytes / GIB:.2f} GiB with the model loaded"
        if self._memory_limit_bytes:
            usage += (
                f", and a worker reached {self._peak_memory_bytes / GIB:.2f} GiB of its "
                f"{self._memory_limit_bytes / GIB:.2f} GiB"
            )
        return (
            f"{usage}. Each worker needs about {required_gib} GiB: start `dask worker` with "
            f"--memory-limit {required_gib}GiB, and a lower --nworkers if the machine has too "
            "little memory."
        )


def _get_process_memory() -> int:
    import psutil  # A dependency of Dask.

    return psutil.Process().memory_info().rss
