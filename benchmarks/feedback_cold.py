"""Cold start: few-shot training, zero-shot grading, answer grouping and refit time.

python benchmarks/feedback_cold.py DATA [few] [questions] [domains] [powergrading] [groups] [refit]
"""

import time
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from feedback_data import (
    build_criterion_models,
    build_parser,
    compute_qwk,
    get_true_levels,
    iter_items,
    load_asap_answers,
    read_sample,
)

from rubricate import Answer, Grader, Rubric
from rubricate.models.criteria.matcher import CriterionMatcher

FEW_SHOT_SIZE = 60
CLASS_SIZE = 200
SUGGESTION_COUNT = 30


def compute_mean(values):
    return round(float(np.mean(values)), 3)


def benchmark_few_shot(args):
    scores = []
    for item in args.items:
        start = time.perf_counter()
        grader = Grader.train(
            load_asap_answers(args.data_directory, item, "train", FEW_SHOT_SIZE, args.seed)
        )
        seconds = time.perf_counter() - start
        test_answers = load_asap_answers(args.data_directory, item, "test", args.sample_size)
        y_pred = [int(grade.level) for grade in grader.grade(test_answers)]
        scores.append(compute_qwk(get_true_levels(test_answers), y_pred))
        print({"item": item, "qwk": scores[-1], "train_s": round(seconds, 1)}, flush=True)
    print({"mean qwk": compute_mean(scores)})


def benchmark_scientsbank(args, split):
    """Classify zero-shot: correct if the reference is stated, contradictory if it is denied."""
    split = "train" if args.split == "train" else split
    criterion_models, y_true, y_pred = build_criterion_models(), [], []
    path = args.data_directory / "scientsbank" / "answers.csv"
    for rows, rubric in iter_items(read_sample(path, args.sample_size, split=split)):
        matcher = CriterionMatcher(rubric, criterion_models)
        results = matcher.match_criteria(list(rows["text"]))
        for matches, label in zip(results, matcher.infer_labels(results), strict=True):
            negative_class = "contradictory" if matches.denied.any() else "incorrect"
            y_pred.append("correct" if label.level else negative_class)
        y_true += list(rows["label3"])
    y_true, y_pred = np.array(y_true), np.array(y_pred)
    print(
        {
            "split": split,
            "answers": len(y_true),
            "three-way": compute_mean(y_true == y_pred),
            "right or wrong": compute_mean((y_true == "correct") == (y_pred == "correct")),
            "commonest label": round(max(Counter(y_true).values()) / len(y_true), 3),
        }
    )


def train_provisional_grader(table):
    """Return a grader trained on the table's answers without their labels, and those answers."""
    items = {rows["item"].iloc[0]: rubric for rows, rubric in iter_items(table)}
    answers = [Answer(row.id, row.text, row.item) for row in table.itertuples()]
    return Grader.train(answers, Rubric(items=items)), answers


def benchmark_powergrading(args):
    table = read_sample(args.data_directory / "powergrading" / "answers.csv", args.sample_size)
    grader, answers = train_provisional_grader(table)
    y_true = table["score"].astype(int)
    y_pred = [int(grade.level) for grade in grader.grade(answers)]
    print(
        {
            "answers": len(y_true),
            "accuracy": compute_mean(y_true == y_pred),
            "kappa": compute_qwk(list(y_true), y_pred),
            "commonest label": compute_mean(y_true),
        }
    )
    report_label_propagation("powergrading", grader.group(answers), list(y_true))


def report_label_propagation(dataset_name, groups, y_true):
    """Print the accuracy of propagating each group's first label to its other answers."""
    is_correct = [y_true[row] == y_true[rows[0]] for rows in groups for row in rows[1:]]
    print({"set": dataset_name, "answers": len(y_true), "groups": len(groups)}, end=" ")
    print({"covered by another's mark": len(is_correct), "rightly": compute_mean(is_correct)})


def benchmark_grouping(args):
    path = args.data_directory / "beetle" / "answers.csv"
    table = read_sample(path, args.sample_size, split="unseen_questions")
    grader, answers = train_provisional_grader(table)
    report_label_propagation("beetle", grader.group(answers), list(table["label"] == "correct"))


def benchmark_refit(args):
    """Time a refit with only the suggested answers labeled, and then with all of them labeled."""
    for item in args.items:
        labeled = load_asap_answers(args.data_directory, item, "train", CLASS_SIZE)
        grader = Grader.train(labeled[:SUGGESTION_COUNT])
        unlabeled = [replace(answer, marks={}) for answer in labeled]
        suggested_rows = set(grader.suggest(unlabeled, SUGGESTION_COUNT))
        partly_labeled = [
            labeled[row] if row in suggested_rows else unlabeled[row] for row in range(CLASS_SIZE)
        ]
        for answers in (partly_labeled, labeled):
            start = time.perf_counter()
            grader.refit(answers)
            seconds = round(time.perf_counter() - start, 1)
            label_count = sum(bool(answer.marks) for answer in answers)
            print({"item": item, "marks": label_count, "refit_s": seconds})


JOBS = {
    "few": benchmark_few_shot,
    "questions": partial(benchmark_scientsbank, split="unseen_questions"),
    "domains": partial(benchmark_scientsbank, split="unseen_domains"),
    "powergrading": benchmark_powergrading,
    "groups": benchmark_grouping,
    "refit": benchmark_refit,
}


def run_benchmark():
    parser = build_parser(__doc__, list(JOBS))
    parser.add_argument("--items", nargs="+", type=int, default=[1, 2, 3, 5, 7, 9])
    parser.add_argument("--seed", type=int, default=0, help="seed of the few-shot training sample")
    args = parser.parse_args()
    for name in args.jobs:
        JOBS[name](args)


if __name__ == "__main__":
    run_benchmark()
