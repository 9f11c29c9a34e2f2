"""Ablation of the ensemble's members, out of fold on the training answers.

python benchmarks/parts.py DATA MODELS [--sets 1 2 beetle saf powergrading]

Each dataset is trained once, and its model and out-of-fold predictions are cached in MODELS. Each
ablation then refits only the combiner.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy import ASAP_ITEMS, prepare_split_paths, read_string_csv

from rubricate import Grader, Rubric, read_answers
from rubricate.models import ensemble_training
from rubricate.models.combiner import EnsembleCombiner
from rubricate.models.members import encoder_heads
from rubricate.models.planning import plan_ensembles
from rubricate.models.training_data import TrainingData
from rubricate.platform.metrics import quadratic_weighted_kappa

SAF_LABELS = {"Incorrect": "0", "Partially correct": "1", "Correct": "2"}
SAF_ITEM_COUNT = 8
# Explicit scales keep an item that lacks a level in the same ensemble as the other items.
RUBRICS = {"saf": Rubric(levels=[0, 1, 2]), "powergrading": Rubric(levels=[0, 1])}
POWERGRADING_STUDENT_COUNT = 150
COLUMNS = ["id", "item", "question", "reference", "text", "score"]


def load_training_answers(data_directory, dataset_name, work_directory):
    if dataset_name == "saf":
        rows = read_string_csv(data_directory / "saf" / "answers.csv").query("split == 'train'")
        rows = rows[rows["item"].isin(rows["item"].unique()[:SAF_ITEM_COUNT])]
        return read_answers(rows.assign(score=rows["label"].map(SAF_LABELS))[COLUMNS])
    if dataset_name == "powergrading":
        rows = read_string_csv(data_directory / "powergrading" / "answers.csv")
        students = rows["student"].unique()[:POWERGRADING_STUDENT_COUNT]
        return read_answers(rows[rows["student"].isin(students)][COLUMNS])
    return read_answers(prepare_split_paths(data_directory, dataset_name, work_directory)[0])


def load_oof_predictions(answers, dataset_name, work_directory):
    """Return those of the main encoder's heads, the companion's, the forest and XGBoost."""
    cache_path = work_directory / f"oof-predictions-{dataset_name}.npy"
    if not cache_path.exists():
        original_train_heads, head_predictions = encoder_heads.train_heads, []

        def train_and_record(*args, **kwargs):
            heads, oof_predictions = original_train_heads(*args, **kwargs)
            head_predictions.append(oof_predictions)
            return heads, oof_predictions

        with (
            patch.object(encoder_heads, "train_heads", train_and_record),
            patch.object(
                ensemble_training, "collate_outputs", wraps=ensemble_training.collate_outputs
            ) as collate_outputs,
        ):
            grader = Grader.train(answers, RUBRICS.get(dataset_name))
        grader.save(work_directory / f"model-{dataset_name}")
        main, companion = head_predictions
        _, forest, xgboost = (output.predictions for output in collate_outputs.call_args.args[1])
        np.save(cache_path, [main, companion, forest, xgboost])
    return np.load(cache_path)


def cross_validate_combiner(data, predictions_by_member, *, rounds_level=False):
    """Return the QWK and the accuracy. `rounds_level` replaces the fitted decision rule."""
    predictions, target_encoder = np.stack(predictions_by_member, axis=1), data.target_encoder
    y_pred = [None] * len(predictions)
    for train_indices, test_indices in data.make_splits(data.plan.config.folds, 0):
        combiner = EnsembleCombiner.fit(
            target_encoder,
            predictions[train_indices],
            data.targets[train_indices],
            [data.labels[index] for index in train_indices],
        )
        if rounds_level:
            midpoints = [level + 0.5 for level in range(target_encoder.level_count - 1)]
            combiner = replace(combiner, cut_points=midpoints)
        fold_labels = combiner.predict(target_encoder, predictions[test_indices]).labels
        for index, label in zip(test_indices, fold_labels, strict=True):
            y_pred[index] = label
    levels = (np.array([label.level for label in labels]) for labels in (data.labels, y_pred))
    is_correct = [true == predicted for true, predicted in zip(data.labels, y_pred, strict=True)]
    return {"qwk": quadratic_weighted_kappa(*levels), "accuracy": np.mean(is_correct)}


def evaluate_ablations(data_directory, dataset_name, work_directory):
    answers = load_training_answers(data_directory, dataset_name, work_directory)
    main, companion, forest, xgboost = load_oof_predictions(answers, dataset_name, work_directory)
    [plan], _ = plan_ensembles(answers, RUBRICS.get(dataset_name), 0)
    data, heads = TrainingData.from_plan(plan), (main + companion) / 2
    # A removed member is replaced by others, so that the combiner keeps its three prior weights.
    ablations = {
        "full ensemble": [heads, forest, xgboost],
        "without the companion": [main, forest, xgboost],
        "without RoBERTa": [companion, forest, xgboost],
        "without either": [(forest + xgboost) / 2, forest, xgboost],
        "without the forest": [heads, xgboost, xgboost],
        "without XGBoost": [heads, forest, forest],
        "without any trees": [heads] * 3,
    }
    metrics = {name: cross_validate_combiner(data, members) for name, members in ablations.items()}
    metrics["rounding the expected level"] = cross_validate_combiner(
        data, ablations["full ensemble"], rounds_level=True
    )
    # The metric of each dataset's published results.
    metric_name = "qwk" if dataset_name in ASAP_ITEMS else "accuracy"
    return {name: values[metric_name] for name, values in metrics.items()}


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains the datasets")
    parser.add_argument("models", type=Path, help="the cache directory")
    parser.add_argument("--sets", nargs="+", default=[*ASAP_ITEMS, "beetle", "saf", "powergrading"])
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    columns = {}
    for dataset_name in arguments.sets:
        columns[dataset_name] = evaluate_ablations(arguments.data, dataset_name, arguments.models)
        print(dataset_name, np.round(list(columns[dataset_name].values()), 3), flush=True)
    table = pd.DataFrame(columns)
    table["ASAP-SAS"] = table.filter(ASAP_ITEMS).mean(axis=1)
    print(table.round(3).to_string())


if __name__ == "__main__":
    run_benchmark()
