"""Wall time, CPU time and peak memory of a subprocess or a function call."""

import os
import subprocess
import sys
import threading
import time
from typing import NamedTuple

import psutil


class ResourceUsage(NamedTuple):
    seconds: float
    gigabytes: float
    cpu_seconds: float


def measure_command(*arguments, output=None):
    """Run a command, with stdout and stderr sent to `output`. Exit if it fails."""
    start_time = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), stdout=output, stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    if exit_code := os.waitstatus_to_exitcode(status):
        raise SystemExit(
            f"Command failed with exit code {exit_code}: {' '.join(map(str, arguments))}"
        )
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return ResourceUsage(
        time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9, cpu_seconds
    )


def measure_cli(*arguments, output=None):
    """Run the CLI. On Linux its peak RSS is at least its parent's, so keep the parent small."""
    return measure_command(sys.executable, "-m", "rubricate", *arguments, output=output)


def measure_call(func, process=None):
    """Call `func`, and sample the RSS of `process` (by default this one) every 50 ms."""
    process, finished = process or psutil.Process(), threading.Event()
    rss_samples = [process.memory_info().rss]

    def sample_memory():
        while not finished.wait(0.05):
            rss_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    start_time, start_cpu_seconds = time.perf_counter(), sum(process.cpu_times()[:2])
    try:
        func()
    finally:
        finished.set()
    return ResourceUsage(
        time.perf_counter() - start_time,
        max(rss_samples) / 1e9,
        sum(process.cpu_times()[:2]) - start_cpu_seconds,
    )
