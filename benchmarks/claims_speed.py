"""The time that verification adds, without a rubric and with four criteria.

python benchmarks/claims_speed.py DATA MODELS [--item 2]

A model that is already in MODELS is reused. Each time is for the item's test answers, after a
warm-up on training answers, so that no result comes from a cache.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from claims_data import load_full_dataset, load_or_train_grader, load_rubric_dataset
from stock import StockRecipe, measure_seconds

from rubricate import Grader

CRITERION_COUNT = 4
WARM_UP_COUNT = 30
DRAFT_COUNT = 20


def remove_verification(grader):
    ensembles = [replace(ensemble, verifier=None) for ensemble in grader._model.ensembles]
    return Grader(replace(grader._model, ensembles=ensembles))


def time_grading(grader, dataset):
    grader.grade(list(dataset.training_rows["text"].sample(WARM_UP_COUNT, random_state=0)))
    return measure_seconds(partial(grader.grade, list(dataset.evaluation_rows["text"])))[0]


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the data sets")
    parser.add_argument("models", type=Path, help="the directory of the models")
    parser.add_argument("--item", default="2", choices=["2", "5"])
    arguments = parser.parse_args()
    plain = load_full_dataset(arguments.data, arguments.item, "test")
    with_rubric = load_rubric_dataset(arguments.data, arguments.item, "test")
    with_criteria = replace(
        with_rubric,
        model_name=f"model-{arguments.item}-{CRITERION_COUNT}-criteria",
        rubric=with_rubric.rubric.with_changes(
            criteria=with_rubric.rubric.criteria[:CRITERION_COUNT]
        ),
    )
    texts = list(plain.evaluation_rows["text"])
    for name, dataset in {"No rubric": plain, "Four criteria": with_criteria}.items():
        load_grader = partial(load_or_train_grader, dataset, arguments.models)
        unverified_seconds = time_grading(remove_verification(load_grader()), dataset)
        seconds = time_grading(load_grader(), dataset)
        print(f"{name}: {seconds:.1f} s, and {unverified_seconds:.1f} s without verification")
    print(f"Stock pipeline: {StockRecipe('FacebookAI/roberta-base').time_grading(texts):.1f} s")

    grader = load_or_train_grader(with_criteria, arguments.models)
    grader.feedback(texts[-WARM_UP_COUNT:])
    durations = sorted(measure_seconds(partial(grader.feedback, t))[0] for t in texts[:DRAFT_COUNT])
    print(f"Warm draft: median {durations[DRAFT_COUNT // 2]:.2f} s, slowest {durations[-1]:.2f} s")


if __name__ == "__main__":
    run_benchmark()
