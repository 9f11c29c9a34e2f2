"""Accuracy, time and memory of `rubricate train` and `grade`, run as subprocesses.

python benchmarks/accuracy.py DATA [--sets 1 2 beetle] [--keep DIR] [--train="--preset best"]

A model that is already in DIR is reused.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import cohen_kappa_score
from timing import measure_cli

ASAP_ITEMS = ["1", "2", "3", "5", "7", "9"]
BEETLE_LABELS = {
    "contradictory": "0A",
    "irrelevant": "0B",
    "non_domain": "0C",
    "partially_correct_incomplete": "1",
    "correct": "2",
}


def read_string_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def prepare_split_paths(data_directory, dataset_name, work_directory):
    """Return the train and test CSV paths. Beetle's are first written to `work_directory`."""
    if dataset_name != "beetle":
        return [
            data_directory / "asap_sas" / f"item{dataset_name}-{split}.csv"
            for split in ("train", "test")
        ]
    answers = read_string_csv(data_directory / "beetle" / "answers.csv")
    answers["score"] = answers["label"].map(BEETLE_LABELS)
    paths = [work_directory / f"beetle-{split}.csv" for split in ("train", "unseen_answers")]
    for split, path in zip(("train", "unseen_answers"), paths, strict=True):
        rows = answers[answers["split"] == split]
        rows[["id", "item", "question", "reference", "text", "score"]].to_csv(path, index=False)
    return paths


def compute_calibration_error(confidence, is_correct):
    """Return the expected calibration error over ten equal-width bins."""
    bins = (10 * confidence).astype(int).clip(upper=9)
    return (is_correct - confidence).groupby(bins).sum().abs().sum() / len(is_correct)


def evaluate_dataset(data_directory, dataset_name, work_directory, train_options):
    train_path, test_path = prepare_split_paths(data_directory, dataset_name, work_directory)
    model_directory, grades_path = (
        work_directory / f"model-{dataset_name}",
        work_directory / f"grades-{dataset_name}.csv",
    )
    train_seconds = train_gigabytes = None
    if not model_directory.exists():
        train_seconds, train_gigabytes, _ = measure_cli(
            "train", train_path, "--out", model_directory, *train_options
        )
    grade_seconds = measure_cli("grade", model_directory, test_path, "--out", grades_path).seconds
    y_true, grades = read_string_csv(test_path)["score"], read_string_csv(grades_path)
    true_levels = y_true.str[0].astype(int)
    scale = list(range(true_levels.max() + 1))
    is_correct, confidence = y_true == grades["label"], grades["confidence"].astype(float)
    least_confident = confidence.nsmallest(len(grades) // 4).index
    return {
        "set": dataset_name,
        "qwk": cohen_kappa_score(
            true_levels, grades["level"].astype(int), labels=scale, weights="quadratic"
        ),
        "accuracy": is_correct.mean(),
        "calibration_error": compute_calibration_error(confidence, is_correct),
        "caught": (~is_correct[least_confident]).sum() / (~is_correct).sum(),
        "flagged": (grades["review"] == "true").mean(),
        "train_s": train_seconds,
        "train_gb": train_gigabytes,
        "grade_s": grade_seconds,
    }


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains asap_sas/ and beetle/")
    parser.add_argument("--sets", nargs="+", default=[*ASAP_ITEMS, "beetle"])
    parser.add_argument("--keep", type=Path, help="the output directory for the models")
    parser.add_argument("--train", default="", help="additional options for `train`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = arguments.keep or Path(temporary_directory)
        work_directory.mkdir(parents=True, exist_ok=True)
        rows = []
        for dataset_name in arguments.sets:
            rows.append(
                evaluate_dataset(
                    arguments.data, dataset_name, work_directory, arguments.train.split()
                )
            )
            print(rows[-1], flush=True)
    table = pd.DataFrame(rows).set_index("set").astype(float)
    table.loc["ASAP-SAS mean"] = table[table.index != "beetle"].mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    run_benchmark()
