"""Latency and throughput of `rubricate serve`, with the clients on the same machine.

python benchmarks/serving.py MODEL ANSWERS [--parts latency throughput] [--requests 2000]

`latency` sends the first 12 words of one answer at a time. `throughput` has 100 clients each send
one whole answer at a time, and compares that with one call of `Grader.grade` on the same answers.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import psutil

from rubricate import Answer, Grader, read_answers

CLIENT_COUNT = 100
SHORT_ANSWER_WORD_COUNT = 12


@contextmanager
def launch_server(model_directory):
    """Start `rubricate serve` on a free port, and yield its host:port and its process."""
    command = [sys.executable, "-m", "rubricate", "serve", str(model_directory), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split("http://")[1].split()[0]
            yield address, psutil.Process(process.pid)
        finally:
            process.terminate()


def post_answers(address, answers):
    """Post each answer on one connection, and yield its grade and latency in seconds."""
    connection = HTTPConnection(address)
    for answer in answers:
        body = json.dumps(
            {"answers": [{"id": answer.id, "text": answer.text}], "item": answer.item}
        )
        start_time = time.perf_counter()
        connection.request("POST", "/grade", body.encode(), {"Content-Type": "application/json"})
        [grade] = json.load(connection.getresponse())["results"]
        yield grade, time.perf_counter() - start_time
    connection.close()


def get_cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def measure_latency(model_directory, answers, address, server):
    short_answers = [
        Answer(answer.id, " ".join(answer.text.split()[:SHORT_ANSWER_WORD_COUNT]), answer.item)
        for answer in answers[:200]
    ]
    start_cpu_seconds = get_cpu_seconds(server)
    latencies_ms = [1000 * seconds for _, seconds in post_answers(address, short_answers)]
    cpu_ms = 1000 * (get_cpu_seconds(server) - start_cpu_seconds) / len(latencies_ms)
    print(
        f"One short answer: median {statistics.median(latencies_ms):.1f} ms, "
        f"95th percentile {statistics.quantiles(latencies_ms, n=20)[-1]:.1f} ms, "
        f"server CPU {cpu_ms:.1f} ms"
    )


def measure_throughput(model_directory, answers, address, server):
    grader = Grader.load(model_directory)
    grader.grade(answers[:1])
    start_time, start_cpu_seconds = time.perf_counter(), time.process_time()
    grades = grader.grade(answers)
    batch_seconds = time.perf_counter() - start_time
    batch_cpu_seconds = time.process_time() - start_cpu_seconds

    pending_answers = iter(answers)
    start_time, start_cpu_seconds = time.perf_counter(), get_cpu_seconds(server)
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        results_by_client = pool.map(
            lambda _: list(post_answers(address, pending_answers)), range(CLIENT_COUNT)
        )
        http_grades = {grade["id"]: grade for results in results_by_client for grade, _ in results}
    http_seconds = time.perf_counter() - start_time
    http_cpu_seconds = get_cpu_seconds(server) - start_cpu_seconds

    print(
        f"Batch: {len(answers) / batch_seconds:.1f} answers/s. {CLIENT_COUNT} clients: "
        f"{len(answers) / http_seconds:.1f} answers/s, {batch_seconds / http_seconds:.0%} of that "
        f"({batch_cpu_seconds / http_cpu_seconds:.0%} by CPU time)."
    )
    mismatch_count = sum(http_grades[grade.id]["label"] != grade.label for grade in grades)
    max_difference = max(
        abs(http_grades[grade.id]["expected_level"] - grade.expected_level) for grade in grades
    )
    print(f"{mismatch_count} labels differ, and expected levels by at most {max_difference:.1e}.")


def run_benchmark():
    parts = {"latency": measure_latency, "throughput": measure_throughput}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--requests", type=int, default=2000)
    arguments = parser.parse_args()
    # A unique prefix makes every answer a cache miss.
    source_answers = islice(cycle(read_answers(arguments.answers, score=())), arguments.requests)
    answers = [
        Answer(str(index), f"{index}. {answer.text}", answer.item)
        for index, answer in enumerate(source_answers)
    ]
    with launch_server(arguments.model) as (address, server):
        for name in arguments.parts:
            parts[name](arguments.model, answers, address, server)


if __name__ == "__main__":
    run_benchmark()
