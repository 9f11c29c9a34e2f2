"""Time and peak memory of every feature through every interface, against a Transformers baseline.

python benchmarks/speed.py DATA WORK [--large 20000] [--sizes 1 30] [--features grade explain]

The grader is trained with default settings on an ASAP-SAS item, and saved in WORK. The inputs are
1 and 30 answers to another item, `--large` SciEntsBank answers, and 30 long essays, all with random
labels. Python is timed after a warm-up call, and HTTP and the app after the model has loaded. These
three use one process per input size, so their memory includes earlier features' allocations.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import batched, cycle, islice
from pathlib import Path
from uuid import uuid4

import pandas as pd
from accuracy import prepare_split_paths, read_string_csv
from speed_features import ALL_SIZES, FEATURES
from timing import measure_call, measure_cli, measure_command

run_cli_silently = partial(measure_cli, output=subprocess.DEVNULL)
BASELINE_ENCODER = "FacebookAI/roberta-base"
BASELINE_TRAIN_COUNT, BASELINE_EXPLAIN_COUNT = 64, 4
ANSWERS_PER_REQUEST = 500


def run_in_new_process(func, *arguments):
    """Call `func` in a spawned process, so that measurements share no memory or cache."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(func, *arguments).result()


def write_inputs(arguments, size, directory):
    """Write the input files for one size, and return the values of the command templates."""
    from rubricate import Rubric
    from rubricate.peer import Classroom
    from rubricate.platform.example_data import EXAMPLE_DIRECTORY

    answer_count = {"1": 1, "large": arguments.large}.get(size, 30)
    source_paths = {"large": "scientsbank/answers.csv", "essays": "asap_aes/prompt8.csv"}
    texts = read_string_csv(arguments.data / source_paths.get(size, "asap_sas/item1-test.csv"))[
        "text"
    ]
    # Each text is prefixed with its row number, so that none is a duplicate.
    sampled_texts = islice(cycle(texts.sample(frac=1, random_state=0)), answer_count)
    scale, rng = sorted(set(read_string_csv(arguments.train_path)["score"])), random.Random(0)
    rows = [
        (row_id, f"{row_id}. {text}", rng.choice(scale))
        for row_id, text in enumerate(sampled_texts, 1)
    ]
    extensions = {"answers": "csv", "reviews": "pgf", "grades": "csv", "rubric": "yaml"}
    inputs = {name: directory / f"{name}.{suffix}" for name, suffix in extensions.items()}
    pd.DataFrame(rows, columns=["id", "text", "score"]).to_csv(inputs["answers"], index=False)
    Rubric(criteria=Rubric.load(EXAMPLE_DIRECTORY / "rubric.yaml").criteria).save(inputs["rubric"])
    reviews, _ = Classroom(max(answer_count, 30), careless=0.2).sample_reviews()
    bundles = reviews.submission_indices.reshape(len(reviews.graders), -1)
    lines = (
        f"t g{grader_index} {' > '.join(f's{index}' for index in bundle)}"
        for grader_index, bundle in enumerate(bundles)
    )
    inputs["reviews"].write_text("\n".join(lines))
    return inputs | {"model": arguments.model_directory, "count": answer_count}


def add_output_path(inputs):
    return inputs | {"out": inputs["answers"].with_name(uuid4().hex)}


def time_commands(features, inputs):
    return {
        name: run_cli_silently(
            *(part.format(**add_output_path(inputs)) for part in FEATURES[name].command.split())
        )
        for name in features
    }


def time_python_calls(features, inputs):
    from rubricate import Grader, read_answers

    answers, usages = read_answers(inputs["answers"]), {}
    for name in filter(lambda name: FEATURES[name].call, features):
        grader = Grader.load(inputs["model"])
        grader.feedback(["A first answer."])
        usages[name] = measure_call(
            partial(FEATURES[name].call, grader, answers, add_output_path(inputs))
        )
    return usages


def time_http_requests(features, inputs):
    from serving import launch_server

    texts = list(read_string_csv(inputs["answers"])["text"])

    def post_answers(route, texts):
        for batch in batched(texts, ANSWERS_PER_REQUEST):
            connection = HTTPConnection(address)
            body = json.dumps({"answers": batch})
            connection.request("POST", f"/{route}", body, {"Content-Type": "application/json"})
            assert json.load(connection.getresponse())["results"]
            connection.close()

    routes = [name for name in features if name in ("grade", "explain", "feedback")]
    if not routes:
        return {}
    with launch_server(inputs["model"]) as (address, server):
        post_answers("feedback", ["A first answer."])
        return {
            route: measure_call(partial(post_answers, route, texts), server) for route in routes
        }


def time_app_actions(features, inputs):
    from app import time_features

    return time_features(features, inputs["model"], inputs["answers"])


INTERFACES = {
    "command": time_commands,
    "python": time_python_calls,
    "http": time_http_requests,
    "app": time_app_actions,
}


def estimate_baseline_seconds(train_path, test_path):
    """Time the baseline. Training and explanation would take hours, so they are extrapolated."""
    from stock import StockRecipe

    baseline, texts = StockRecipe(BASELINE_ENCODER), list(read_string_csv(test_path)["text"])
    stride = len(texts) // BASELINE_EXPLAIN_COUNT
    sample_texts = sorted(texts, key=len)[stride // 2 :: stride]
    total_tokens, sample_tokens = (
        sum(map(len, baseline.tokenizer(batch).input_ids)) for batch in (texts, sample_texts)
    )
    train_texts = list(read_string_csv(train_path)["text"].sample(frac=1, random_state=0))
    return {
        "grade": baseline.time_grading(texts),
        "explain": baseline.time_explaining(sample_texts) * total_tokens / sample_tokens,
        "train": baseline.time_training(train_texts, BASELINE_TRAIN_COUNT),
    }


def compare_with_baseline(arguments, directory):
    inputs = {
        "model": arguments.model_directory,
        "answers": directory / "test.csv",
        "grades": directory / "grades.csv",
    }
    inputs["answers"].write_bytes(arguments.test_path.read_bytes())
    command_usages = {
        "train": run_cli_silently("train", arguments.train_path, "--out", arguments.model_directory)
    }
    command_usages |= time_commands(["grade", "explain"], inputs)
    call_usages = run_in_new_process(time_python_calls, ["grade", "explain"], inputs)
    # Start-up is importing the libraries and loading the model.
    startup_scripts = {
        "stock": f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); "
        f"import stock; stock.StockRecipe({BASELINE_ENCODER!r})",
        "ours": "import rubricate.grader, rubricate.models.encoders.pretrained as pretrained; "
        f"pretrained.load_pretrained({BASELINE_ENCODER!r}, 2)",
    }
    startup_seconds = {
        name: measure_command(sys.executable, "-c", script, output=subprocess.DEVNULL).seconds
        for name, script in startup_scripts.items()
    }
    rubricate_seconds = {name: usage.seconds for name, usage in call_usages.items()}
    rubricate_seconds["train"] = command_usages["train"].seconds - startup_seconds["ours"]
    baseline_seconds = run_in_new_process(
        estimate_baseline_seconds, arguments.train_path, arguments.test_path
    )
    table = pd.DataFrame({"stock": baseline_seconds, "ours": rubricate_seconds})
    table["times faster"] = table["stock"] / table["ours"]
    table["whole command"] = pd.Series(
        {name: usage.seconds for name, usage in command_usages.items()}
    )
    baseline_command_seconds = table["stock"] + startup_seconds["stock"]
    table["times faster, whole"] = baseline_command_seconds / table["whole command"]
    table["GB"] = pd.Series({name: usage.gigabytes for name, usage in command_usages.items()})
    print(f"Start-up: {startup_seconds}\n{table.round(1).to_string()}", flush=True)


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--item", default="2")
    parser.add_argument("--large", type=int, default=20_000)
    parser.add_argument("--sizes", nargs="*", choices=ALL_SIZES, default=ALL_SIZES)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument(
        "--no-stock", action="store_true", help="skip the baseline and reuse the model in WORK"
    )
    arguments = parser.parse_args()
    arguments.train_path, arguments.test_path = prepare_split_paths(
        arguments.data, arguments.item, arguments.work
    )
    arguments.model_directory = arguments.work.resolve() / f"model-{arguments.item}"
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        if not arguments.no_stock:
            compare_with_baseline(arguments, Path(temporary_directory))
        for size in arguments.sizes:
            inputs = run_in_new_process(
                write_inputs, arguments, size, Path(tempfile.mkdtemp(dir=temporary_directory))
            )
            features = [name for name in arguments.features if size in FEATURES[name].sizes]
            if "gradebook" in features and not (
                "grade" in features and "command" in arguments.interfaces
            ):
                time_commands(["grade"], inputs)
            for interface in sorted(arguments.interfaces, key=list(INTERFACES).index):
                usages = run_in_new_process(INTERFACES[interface], features, inputs)
                for name, usage in usages.items():
                    summary = f"{usage.seconds:.2f} s, {usage.gigabytes:.1f} GB"
                    rows.append((name, size, interface, summary))
                    print(*rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["feature", "size", "interface", "cost"])
    print(table.pivot(index=["feature", "size"], columns="interface").fillna("").to_string())


if __name__ == "__main__":
    run_benchmark()
