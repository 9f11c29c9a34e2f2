"""Time a GPU beside the stock recipe, and compare its results with the CPU's.

python benchmarks/gpu.py DATA [--item 2] [--random-weights] [--best]

With --random-weights the encoders have the shapes of roberta-base and all-MiniLM-L6-v2, and
nothing is downloaded. That measures speed and memory, but not accuracy.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
import transformers
from stock import INTEGRATION_STEPS, StockRecipe, measure_seconds
from timing import measure_cli, measure_command

from rubricate import Grader, read_answers
from rubricate.models import devices
from rubricate.models.criteria.embedders import SENTENCE_ENCODER
from rubricate.models.pretrained_config import DEFAULT_ENCODER

REPEAT_COUNT = 3
STOCK_EXPLAIN_STRIDE = 8
EMBEDDINGS_METHOD = f"embeddings:pad:{INTEGRATION_STEPS}"


def save_random_encoders(directory, texts):
    """Return the directories of a main encoder and a companion, with tokenizers for `texts`."""
    torch.manual_seed(0)
    special_tokens = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": 4}
    roberta = transformers.RobertaConfig(vocab_size=50_265, max_position_embeddings=514)
    minilm = transformers.BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6)
    parts = {
        directory / "encoder": (roberta, transformers.RobertaTokenizer(vocab=special_tokens)),
        directory / "companion": (minilm, transformers.BertTokenizer()),
    }
    for path, (config, tokenizer) in parts.items():
        tokenizer.train_new_from_iterator(texts, 3000, show_progress=False).save_pretrained(path)
        transformers.AutoModel.from_config(config).save_pretrained(path)
    return list(parts)


def time_rubricate(train_answers, test_answers, options):
    """Return one run's seconds by task, and its grader."""
    seconds, grader = measure_seconds(lambda: Grader.train(train_answers, **options))
    tasks = {
        "grade": lambda: grader.grade(test_answers),
        "explain": lambda: grader.explain(test_answers),
        EMBEDDINGS_METHOD: lambda: grader.explain(test_answers, method=EMBEDDINGS_METHOD),
    }
    return {"train": seconds} | {name: measure_seconds(f)[0] for name, f in tasks.items()}, grader


def time_stock(train_texts, test_texts, encoder, device):
    stock = StockRecipe(encoder, device)
    stride = STOCK_EXPLAIN_STRIDE
    sample = sorted(test_texts, key=len)[stride // 2 :: stride]
    explain_seconds = stock.time_explaining(sample) * len(test_texts) / len(sample)
    return {
        "train": stock.time_training(train_texts, len(train_texts)),
        "grade": stock.time_grading(test_texts),
        "explain": explain_seconds,
        EMBEDDINGS_METHOD: explain_seconds,
    }


def time_commands(paths, options, directory):
    """Return the seconds of each whole command, and of the stock recipe's start-up."""
    model, device = directory / "command-model", f"--device={options['device']}"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    commands = {
        "train": ["train", paths[0], "--out", model, *flags],
        "grade": ["grade", model, paths[1], "--out", directory / "grades.csv", device],
        "explain": ["explain", model, paths[1], "--out", directory / "reasons.jsonl", device],
    }
    seconds = {n: measure_cli(*c, output=subprocess.DEVNULL).seconds for n, c in commands.items()}
    script = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import stock; "
        f"stock.StockRecipe({str(options['encoder'])!r}, {options['device']!r})"
    )
    return seconds, measure_command(sys.executable, "-c", script, output=subprocess.DEVNULL).seconds


def print_agreement(grader, answers, directory):
    grader.save(directory / "model")
    with patch.object(devices, "CPU_PROFILE", replace(devices.CPU_PROFILE, encoder_backends=())):
        float32_grader = Grader.load(directory / "model", "cpu")
    grades = grader.grade(answers)
    for name, other_grades in {
        "the CPU in int8": Grader.load(directory / "model", "cpu").grade(answers),
        "the CPU in float32": float32_grader.grade(answers),
        "each answer graded alone": [grader.grade([answer])[0] for answer in answers],
    }.items():
        pairs = list(zip(grades, other_grades, strict=True))
        same_count = sum(a.label == b.label for a, b in pairs)
        difference = max(abs(a.expected_level - b.expected_level) for a, b in pairs)
        print(
            f"Against {name}: {same_count} of {len(pairs)} labels, levels within {difference:.1e}"
        )
    for method in ("states:16", "embeddings:16"):
        weights = [
            [weight for e in g.explain(answers[:16], method=method) for *_, weight in e.words]
            for g in (grader, float32_grader)
        ]
        difference = np.abs(np.subtract(*weights)).max()
        print(f"Word weights by {method}, against the CPU in float32: within {difference:.1e}")


def print_peak_memory(name):
    if torch.cuda.is_initialized():
        allocated, reserved = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
        print(f"{name}: {allocated / 1e9:.2f} GB allocated, {reserved / 1e9:.2f} GB reserved")
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds asap_sas/")
    parser.add_argument("--item", default="2")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--best", action="store_true", help="also train with --preset best")
    arguments = parser.parse_args()
    device = str(devices.select_device(arguments.device))
    print(
        "Device:", torch.cuda.get_device_name() if device == "cuda" else device, torch.__version__
    )
    paths = [arguments.data / f"asap_sas/item{arguments.item}-{s}.csv" for s in ("train", "test")]
    train_answers, test_answers = map(read_answers, paths)
    train_texts, test_texts = ([a.text for a in part] for part in (train_answers, test_answers))

    with tempfile.TemporaryDirectory() as temporary:
        directory, encoder, companion = Path(temporary), DEFAULT_ENCODER, SENTENCE_ENCODER
        if arguments.random_weights:
            encoder, companion = save_random_encoders(directory, train_texts)
        options = {"encoder": encoder, "sentence_encoder": companion, "device": device}
        if arguments.best:
            seconds, _ = measure_seconds(
                lambda: Grader.train(train_answers, preset="best", **options)
            )
            print_peak_memory(f"Training with best, in {seconds:.0f} s")
        # The warm-up imports the libraries and loads the kernels, as the stock recipe's does.
        time_rubricate(train_answers[:100], train_answers[:8], options)
        runs = []
        for _ in range(REPEAT_COUNT):
            seconds, grader = time_rubricate(train_answers, test_answers, options)
            runs.append(seconds)
        print_peak_memory("The default preset, all tasks")
        print_agreement(grader, test_answers, directory)
        stock_runs = [time_stock(train_texts, test_texts, encoder, device) for _ in runs]
        command_seconds, stock_startup_seconds = time_commands(paths, options, directory)

    table = pd.DataFrame(
        {
            name: {task: statistics.median(run[task] for run in results) for task in results[0]}
            for name, results in (("stock", stock_runs), ("ours", runs))
        }
    )
    table["times faster"] = table["stock"] / table["ours"]
    table["whole command"] = pd.Series(command_seconds)
    table["times faster, whole"] = (table["stock"] + stock_startup_seconds) / table["whole command"]
    print(f"Stock start-up: {stock_startup_seconds:.1f} s\n{table.round(2).to_string()}")


if __name__ == "__main__":
    run_benchmark()
