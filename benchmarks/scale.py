"""Time and peak memory of whole commands on large inputs.

python benchmarks/scale.py growth [--rows 10000] [--model DIRECTORY] [--command grade]
python benchmarks/scale.py million [--rows 1000000] [--model DIRECTORY]
python benchmarks/scale.py training DATA [--rows 20000]

Without --model, a grader is trained on part of the example, on a tiny random encoder. The answers
to grade are synthetic, and all distinct. None of this measures accuracy.
"""

import argparse
import csv
import random
import tempfile
from itertools import cycle, islice
from pathlib import Path

from timing import measure_cli

from rubricate import read_answers
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

STORED_MODELS_DIRECTORY = Path(__file__).parents[1] / "tests" / "stored"
PREFIX_WORD_COUNT = 3
TRAINING_ANSWER_COUNT = 100


def write_csv(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return path


def write_distinct_answers(path, count):
    """Write the first words of the example's answers, each with a unique number appended."""
    texts = [
        " ".join(a.text.split()[:PREFIX_WORD_COUNT])
        for a in read_answers(EXAMPLE_DIRECTORY / "answers.csv")
    ]
    rows = ((n, f"{text} {n}") for n, text in zip(range(count), cycle(texts)))
    return write_csv(path, ["id", "text"], rows)


def train_tiny_model(work_directory):
    encoder = max(STORED_MODELS_DIRECTORY.glob("model-*")) / "model" / "encoder"
    labeled_answers = read_answers(EXAMPLE_DIRECTORY / "answers.csv")[:TRAINING_ANSWER_COUNT]
    rows = ((a.text, next(iter(a.marks.values()), "")) for a in labeled_answers)
    source = write_csv(work_directory / "labeled.csv", ["text", "score"], rows)
    measure_cli("train", source, "--encoder", encoder, "--out", work_directory / "model")
    return work_directory / "model"


def run_job(command, model, row_count, work_directory):
    output_path = work_directory / ("out.csv" if command == "grade" else "out.jsonl")
    cost = measure_cli(
        command,
        model,
        write_distinct_answers(work_directory / "in.csv", row_count),
        "--out",
        output_path,
    )
    with output_path.open("rb") as file:
        assert sum(1 for _ in file) == row_count + (command == "grade")
    print(f"{command}, {row_count:,} rows: {cost}", flush=True)
    return cost


def benchmark_growth(args, work_directory):
    model = args.model or train_tiny_model(work_directory)
    sizes = (1, args.rows, 10 * args.rows)
    baseline, small, large = (run_job(args.command, model, rows, work_directory) for rows in sizes)
    print({name: round(a / b, 2) for name, a, b in zip(small._fields, large, small, strict=True)})
    net_cpu_seconds = [run.cpu_seconds - baseline.cpu_seconds for run in (small, large)]
    print(f"CPU seconds without start-up: {net_cpu_seconds[1] / net_cpu_seconds[0]:.2f} times")


def benchmark_million_rows(args, work_directory):
    run_job("grade", args.model or train_tiny_model(work_directory), args.rows, work_directory)


def benchmark_training(args, work_directory):
    """Train on copies of one ASAP-SAS item's answers, with 10% of their words replaced."""
    source_answers = [
        a for a in read_answers(args.data / "asap_sas" / "item2-train.csv") if a.marks
    ]
    rng, vocabulary = random.Random(0), [word for a in source_answers for word in a.text.split()]

    def perturb_text(text):
        return " ".join(
            rng.choice(vocabulary) if rng.random() < 0.1 else word for word in text.split()
        )

    rows = (
        (perturb_text(a.text), next(iter(a.marks.values())))
        for a in islice(cycle(source_answers), args.rows)
    )
    source = write_csv(work_directory / "labeled.csv", ["text", "score"], rows)
    cost = measure_cli("train", source, "--out", work_directory / "model")
    print(f"train, {args.rows:,} answers: {cost}")


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers, commands = parser.add_subparsers(required=True), {}
    for name, benchmark, default_rows in (
        ("growth", benchmark_growth, 10_000),
        ("million", benchmark_million_rows, 1_000_000),
        ("training", benchmark_training, 20_000),
    ):
        commands[name] = subparsers.add_parser(name)
        commands[name].add_argument("--rows", type=int, default=default_rows)
        commands[name].set_defaults(benchmark=benchmark)
    for name in ("growth", "million"):
        commands[name].add_argument("--model", type=Path)
    commands["growth"].add_argument(
        "--command", choices=["grade", "explain", "feedback"], default="grade"
    )
    commands["training"].add_argument("data", type=Path, help="the directory that holds asap_sas/")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory:
        args.benchmark(args, Path(work_directory))


if __name__ == "__main__":
    run_benchmark()
