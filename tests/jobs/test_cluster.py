import socket
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from threading import Lock, current_thread, main_thread
from unittest.mock import Mock

import pandas as pd
import pytest
import torch
from support.polling import wait_until

from rubricate import Grader, RubricateError
from rubricate.jobs import Drafting, Explaining, Grading, Job, worker_monitor
from rubricate.jobs.cluster import _compute_batch, _fetch_results, _JobSpec
from rubricate.jobs.tasks import AnswerBatch
from rubricate.jobs.worker_monitor import GIB, WorkerMonitor
from rubricate.platform.io.pipeline import stream_answers

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes, keyed by name. All listen on loopback only."""
    loopback_flags = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += [*loopback_flags, "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        workers = {name: subprocess.Popen([*command, "--name", name]) for name in "ab"}
        try:
            cluster.wait_for_workers(2, timeout=120)
            yield cluster, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def test_cluster_output_matches_local_output_after_worker_loss(
    cluster, run_cli, model_directory, answers, write_answers, tmp_path, small_batches
):
    cluster, workers = cluster
    address, parts_directory = cluster.scheduler_address, tmp_path / "parts"
    rows = [(answer.id, answer.text) for answer in answers[:120]]
    write_answers(rows[:55], "parts/part-0.csv")
    pd.DataFrame(rows[55:], columns=["id", "text"]).to_parquet(parts_directory / "part-1.parquet")
    killed_names = []

    def kill_busy_worker(_, completed, total):
        busy_names = [w.name for w in list(cluster.scheduler.workers.values()) if w.processing]
        if completed > total / 4 and busy_names and not killed_names:
            killed_names.append(busy_names[0])
            workers[busy_names[0]].kill()

    with Job(Grading(), model_directory, tmp_path / "cluster.csv") as job:
        job.run(stream_answers(parts_directory), cluster=address, progress=kill_busy_worker)
    assert killed_names
    assert len(cluster.scheduler.workers) == 1
    run_cli("grade", model_directory, parts_directory, "--out", tmp_path / "local.csv")
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()

    small_input_path, outputs = write_answers(rows[:3]), []
    for name, cluster_flags in (("local.html", []), ("cluster.html", ["--cluster", address])):
        flags = ["--out", tmp_path / name, *cluster_flags]
        assert run_cli("feedback", model_directory, small_input_path, *flags).code == 0
        outputs.append((tmp_path / name).read_bytes())
    assert outputs[0] == outputs[1]


def test_worker_rejects_mismatched_model_and_logs_no_text(model_directory, answers):
    task = Explaining(precedents=answers[:1])
    spec = _JobSpec("job", task, model_directory, "another digest", version("rubricate"), "auto")
    assert "Install 0.0" in str(
        _compute_batch(replace(spec, package_version="0.0"), AnswerBatch(answers[:1]))
    )
    assert "does not have this model" in str(_compute_batch(spec, AnswerBatch(answers[:1])))
    assert answers[0].text not in repr((spec, AnswerBatch(answers[:1], {0: answers[0].text})))


def start_in_process_cluster(worker_count, memory_limit=None):
    """Start a cluster whose workers share this process's mocks."""
    return distributed.LocalCluster(
        n_workers=worker_count,
        memory_limit=memory_limit,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture
def in_process_cluster():
    with start_in_process_cluster(1) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def pause_first_worker(grader, monkeypatch, small_batches):
    """Make the first worker that runs a batch use 0.9 of 1 GiB, with a second batch queued."""
    monkeypatch.setattr("rubricate.jobs.cluster.POLL_INTERVAL_SECONDS", 0.02)
    monkeypatch.setattr(worker_monitor, "STALL_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr("distributed.gc.ThrottledGC.collect", lambda _: None)
    monkeypatch.setattr(Grader, "load", Mock(return_value=grader))
    monkeypatch.setattr("distributed.system_monitor.SystemMonitor.get_process_memory", lambda _: 1)
    monkeypatch.setattr(worker_monitor, "_get_process_memory", lambda: int(0.7 * GIB))
    first_call_lock, run_batch = Lock(), Grading().create_runner(grader)

    def pause_and_compute(*arguments):
        if first_call_lock.acquire(blocking=False):
            worker = distributed.get_worker()
            wait_until(lambda: worker.state.ready)
            worker.monitor.get_process_memory = lambda: int(0.9 * GIB)
            wait_until(lambda: worker.status.name == "paused")
        return run_batch(*arguments)

    def create_pausing_runner(*_):
        return run_batch if current_thread() is main_thread() else pause_and_compute

    monkeypatch.setattr(Grading, "create_runner", create_pausing_runner)


def test_job_fails_with_required_memory_when_all_workers_pause_and_then_resumes(
    pause_first_worker, model_directory, answers, tmp_path, caplog, monkeypatch
):
    def expire_timeout_after_first_batch(_, completed, total):
        monkeypatch.setattr(worker_monitor, "STALL_TIMEOUT_SECONDS", 0 if completed else 60)

    caplog.set_level("INFO", "rubricate")
    with (
        start_in_process_cluster(1, GIB) as cluster,
        pytest.raises(RubricateError, match=r"Every worker has paused.*--memory-limit 2GiB"),
        Job(Grading(), model_directory, tmp_path / "grades.csv") as job,
    ):
        job.run(
            answers[:40],
            cluster=cluster.scheduler_address,
            progress=expire_timeout_after_first_batch,
        )
    with Job(Grading(), model_directory, tmp_path / "grades.csv") as job:
        job.run(answers[:40])
    assert "Resuming, with 10 of" in caplog.text


def test_job_completes_when_one_of_two_workers_pauses(
    pause_first_worker, model_directory, grader, answers
):
    import dask

    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        start_in_process_cluster(2, GIB) as cluster,
        Job(Grading(), model_directory) as job,
    ):
        job.run(answers[:40], cluster=cluster.scheduler_address)
        assert [grade.label for grade in job] == [g.label for g in grader.grade(answers[:40])]


def test_killed_worker_error_states_required_memory(monkeypatch):
    monkeypatch.setattr(worker_monitor, "_get_process_memory", lambda: int(1.4 * GIB))
    future = Mock(exception=lambda _: distributed.KilledWorker("batch", Mock(), 3))
    with pytest.raises(RubricateError, match=r"workers died.*--memory-limit 3GiB"):
        _fetch_results(future, WorkerMonitor(Mock()))


def test_worker_is_stalled_only_after_idle_pause_exceeds_timeout(monkeypatch, caplog):
    clock, client = Mock(), Mock()
    monkeypatch.setattr("rubricate.jobs.worker_monitor.time", clock)
    monitor = WorkerMonitor(client)
    for seconds, status, executing_count, expected in [
        (0, "paused", 1, False),
        (60, "paused", 1, False),
        (61, "paused", 0, False),
        (65, "running", 0, False),
        (72, "paused", 0, False),
        (82, "paused", 0, True),
    ]:
        metrics = {"memory": GIB, "task_counts": {"executing": executing_count}}
        worker = {"status": status, "memory_limit": GIB, "metrics": metrics}
        clock.monotonic.return_value = seconds
        client.scheduler_info.return_value = {"workers": {"a": worker}}
        monitor.poll_workers(0)
        assert monitor.is_cluster_stalled == expected
    client.scheduler_info.return_value = {"workers": {}}
    for seconds, expected, expected_warning_count in [
        (83, False, 0),
        (92, False, 1),
        (142, True, 1),
    ]:
        clock.monotonic.return_value = seconds
        monitor.poll_workers(0)
        assert monitor.is_cluster_stalled == expected
        assert caplog.text.count("no workers") == expected_warning_count


def test_worker_receives_unresolved_device_and_client_uses_cpu(
    in_process_cluster, model_directory, grader, answers, monkeypatch
):
    load_grader = Mock(return_value=grader)
    local_model_class = Mock(return_value=lambda instructions, text: text)
    monkeypatch.setattr(Grader, "load", load_grader)
    monkeypatch.setattr("rubricate.feedback.language_models.LocalModel", local_model_class)
    with Job(Drafting(reword="chat-model"), model_directory, device="auto") as job:
        job.run(answers[:1], cluster=in_process_cluster)
    assert [call.args[1] for call in load_grader.call_args_list] == ["cpu", "auto"]
    assert [call.kwargs["device"] for call in local_model_class.call_args_list] == ["cpu", "auto"]


def test_worker_without_requested_device_raises_error(
    in_process_cluster, model_directory, answers, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with (
        pytest.raises(RubricateError, match="On a worker: Cannot use the device 'cuda'"),
        Job(Grading(), model_directory, device="cuda") as job,
    ):
        job.run(answers[:1], cluster=in_process_cluster)


def test_unreachable_scheduler_raises_error(model_directory, answers):
    import dask

    with (
        socket.socket() as unused_socket,
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
    ):
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        with (
            pytest.raises(RubricateError, match="Cannot reach"),
            Job(Grading(), model_directory) as job,
        ):
            job.run(answers[:1], cluster=address)
