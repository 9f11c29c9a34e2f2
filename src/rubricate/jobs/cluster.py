"""Computing a job's batches on a Dask cluster. The caller does all reading and writing."""

import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING, Any

from rubricate.jobs.tasks import AnswerBatch, BatchRunner, JobTask, ResultT
from rubricate.jobs.worker_monitor import WorkerMonitor
from rubricate.models.device_check import check_device
from rubricate.platform.errors import InputError, ModelError, RubricateError
from rubricate.platform.io.manifest import compute_model_digest

if TYPE_CHECKING:
    from distributed import Client, Future

# One running and one queued: no worker idles, and memory use stays bounded.
BATCHES_PER_WORKER = 2
POLL_INTERVAL_SECONDS = 1.0
RESULT_TIMEOUT_SECONDS = 60
RELEASE_TIMEOUT_SECONDS = 5


class ClusterError(RubricateError):
    """A Dask cluster cannot be reached, or cannot run the job."""


# Worker state: the current job's runner, keyed by job id. A grader is not thread-safe.
_runners: dict[str, BatchRunner[Any]] = {}
_runner_lock = Lock()


@dataclass(frozen=True)
class _JobSpec:
    """What a worker needs to load the model and to check that it matches the client's."""

    job_id: str
    task: JobTask[Any] = field(repr=False)
    model_directory: Path
    model_digest: str
    package_version: str
    device: str | None


def compute_on_cluster(
    address: str,
    task: JobTask[ResultT],
    batches: Iterator[tuple[list[int], AnswerBatch]],
    *,
    model_directory: Path,
    model_digest: str,
    device: str | None,
) -> Generator[tuple[list[int], list[ResultT]], None, None]:
    """Yield each batch's answer indices and results, in order of completion.

    The batches of a worker that is lost, or paused at its memory limit, run on the others.

    Args:
        address: The scheduler's address.
        task: The task that each worker runs.
        batches: Answer indices with their batch. They are consumed as workers become free.
        model_directory: The model's absolute path, which must be the same on every worker.
        model_digest: The digest that each worker's copy of the model must have.
        device: A device name, which each worker resolves on its own machine.

    Raises:
        ClusterError: Dask is missing, the scheduler is unreachable, a worker fails, or the
            workers have too little memory.
        RubricateError: The task raised it on a worker.
    """
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError as error:
        raise ClusterError(
            "--cluster needs Dask. Install it with: uv pip install distributed"
        ) from error
    try:
        resolve_address(address)  # `Client` hangs at exit after a malformed address.
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address}. Give the address that `dask scheduler` "
            "printed, such as tcp://127.0.0.1:8786."
        ) from error
    spec = _JobSpec(
        uuid.uuid4().hex, task, model_directory, model_digest, version("rubricate"), device
    )
    try:
        yield from _dispatch_batches(client, spec, batches)
    except (OSError, CancelledError) as error:
        raise ClusterError(f"Lost the Dask scheduler at {address}. Start it again.") from error
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.run(
                    _release_runner,
                    spec.job_id,
                    on_error="ignore",
                    callback_timeout=RELEASE_TIMEOUT_SECONDS,
                )
        client.close()


def _dispatch_batches(
    client: "Client", spec: _JobSpec, batches: Iterator[tuple[list[int], AnswerBatch]]
) -> Iterator[tuple[list[int], list[Any]]]:
    monitor, completion_event = WorkerMonitor(client), Event()
    pending_batches: dict[Future, tuple[list[int], AnswerBatch]] = {}

    def submit_batch(indices: list[int], batch: AnswerBatch) -> None:
        future = client.submit(_compute_batch, spec, batch, pure=False)
        future.add_done_callback(lambda _: completion_event.set())
        pending_batches[future] = indices, batch

    while True:
        monitor.poll_workers(POLL_INTERVAL_SECONDS)
        free_slots = BATCHES_PER_WORKER * max(1, monitor.running_count) - len(pending_batches)
        for indices, batch in islice(batches, max(0, free_slots)):
            submit_batch(indices, batch)
        if not pending_batches:
            return
        completion_event.wait(POLL_INTERVAL_SECONDS)
        completion_event.clear()
        if completed_futures := [future for future in pending_batches if future.done()]:
            for future in completed_futures:
                if (results := _fetch_results(future, monitor)) is not None:
                    yield pending_batches.pop(future)[0], results
        elif monitor.is_cluster_stalled:
            raise ClusterError(
                "Every worker has paused or died at its memory limit. "
                f"{monitor.describe_required_memory()}"
            )
        elif monitor.running_count:
            # Dask's work stealing leaves a paused worker as many tasks as it has threads.
            stalled_keys = monitor.get_stalled_keys()
            for future in [future for future in pending_batches if future.key in stalled_keys]:
                future.cancel()
                submit_batch(*pending_batches.pop(future))


def _fetch_results(future: "Future", monitor: WorkerMonitor) -> list[Any] | None:
    """Return a completed batch's results, or None if its worker was lost before the transfer."""
    from distributed import KilledWorker

    try:
        outcome = future.exception(RESULT_TIMEOUT_SECONDS) or future.result(RESULT_TIMEOUT_SECONDS)
    except TimeoutError:
        return None
    if isinstance(outcome, RubricateError):
        raise outcome
    if isinstance(outcome, KilledWorker):
        raise ClusterError(
            "Several workers died on the same answers, probably at their memory limit. "
            f"{monitor.describe_required_memory()}"
        )
    if isinstance(outcome, BaseException):
        raise ClusterError(
            f"The cluster failed with {type(outcome).__name__}; see its log. The "
            "scheduler and the workers need this version of Rubricate installed."
        ) from outcome
    return outcome


def _compute_batch(spec: _JobSpec, batch: AnswerBatch) -> list[Any] | RubricateError:
    """Run one batch on a worker. Errors are returned, because Dask logs raised ones."""
    from rubricate.grader import Grader

    with _runner_lock:
        try:
            if spec.job_id not in _runners:
                _check_worker(spec)
                _runners.clear()
                grader = Grader.load(spec.model_directory, spec.device)
                _runners[spec.job_id] = spec.task.create_runner(grader, spec.device)
            return _runners[spec.job_id](batch, None)
        except RubricateError as error:
            return error


def _check_worker(spec: _JobSpec) -> None:
    if (worker_version := version("rubricate")) != spec.package_version:
        raise ClusterError(
            f"A worker has Rubricate {worker_version}. Install {spec.package_version} on "
            "every worker."
        )
    try:
        check_device(spec.device)
    except InputError as error:
        raise ClusterError(f"On a worker: {error}") from error
    with suppress(ModelError):
        if compute_model_digest(spec.model_directory) == spec.model_digest:
            return
    raise ClusterError(
        f"A worker does not have this model at {spec.model_directory}. Put the directory on a "
        "shared disk, or copy it to the same path on every machine."
    )


def _release_runner(job_id: str) -> None:
    _runners.pop(job_id, None)
