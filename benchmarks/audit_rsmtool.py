"""Compute RSMTool's statistics for a table of scores, as the tests' expected values.

Run it in a separate environment, with `pip install rsmtool==12.0.0 krippendorff`:

python benchmarks/audit_rsmtool.py tests/audit/rsmtool/scores.csv tests/audit/rsmtool/expected.json

The table has rater1, rater2, any further raters, system and group. If it does not exist, a
synthetic one is written.
"""

import argparse
import json
from importlib.metadata import version
from itertools import permutations
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from rsmtool.analyzer import Analyzer
from rsmtool.fairness_utils import get_fairness_analyses
from rsmtool.preprocessor import FeaturePreprocessor
from rsmtool.utils.prmse import get_true_score_evaluations

STATISTIC_NAMES = {
    "wtkappa": "qwk",
    "kappa": "kappa",
    "exact_agr": "exact",
    "adj_agr": "adjacent",
    "SMD": "smd",
    "DSM": "dsm",
    "corr": "r",
    "R2": "r2",
    "RMSE": "rmse",
    "sys_mean": "mean",
    "sys_sd": "sd",
    "h_mean": "human_mean",
    "h_sd": "human_sd",
}
TRUE_SCORE_NAMES = {
    "PRMSE true": "prmse",
    "MSE true": "true_mse",
    "True score var": "true_variance",
    "Variance of errors": "error_variance",
}


def generate_scores(size=240):
    rng = np.random.default_rng(0)
    true_scores = rng.normal(2, 1.1, size)
    table = pd.DataFrame({"group": rng.choice(list("abc"), size, p=[0.5, 0.3, 0.2])})
    for rater, (bias, missing_rate) in enumerate([(0, 0), (0.2, 0.3), (-0.1, 0.6)], 1):
        ratings = pd.Series(
            (true_scores + rng.normal(bias, 0.5, size)).round().clip(0, 4), dtype="Int64"
        )
        table[f"rater{rater}"] = ratings.mask(rng.random(size) < missing_rate)
    table["system"] = (true_scores + rng.normal(0.3 * (table["group"] == "b"), 0.6)).round(4)
    return table


def compute_metrics(human_scores, system_scores, exclude=(), **kwargs):
    rsmtool_metrics = Analyzer.metrics_helper(human_scores, system_scores, **kwargs)
    return {
        name: rsmtool_metrics[rsmtool_name] / (100 if rsmtool_name.endswith("_agr") else 1)
        for rsmtool_name, name in STATISTIC_NAMES.items()
        if rsmtool_name in rsmtool_metrics and name not in exclude
    }


def compute_expected_statistics(table):
    raters = [name for name in table if name.startswith("rater")]
    human_scores = table["rater1"]
    table["trimmed"] = FeaturePreprocessor().trim(
        table["system"], human_scores.min(), human_scores.max()
    )
    table["rounded"] = np.rint(table["trimmed"])
    double_scored = table.dropna(subset="rater2")
    true_scores = get_true_score_evaluations(table, ["trimmed", "rounded"], raters)
    population = {
        "population_human_score_sd": human_scores.std(),
        "population_human_score_mn": human_scores.mean(),
        "population_system_score_sd": table["rounded"].std(),
        "population_system_score_mn": table["rounded"].mean(),
    }
    tests = get_fairness_analyses(table.copy(), "group", "rounded", "rater1")[1]
    # Each ordered pair of ratings is one observation. The system replaces the second rating.
    pairs = pd.concat(
        table.assign(human=table[rater], other=table[other_rater]).dropna(subset=["human", "other"])
        for rater, other_rater in permutations(raters, 2)
    )
    correlations = (pd.Series([pairs["human"].corr(pairs[name])]) for name in ("rounded", "other"))
    return {
        "versions": {name: version(name) for name in ("rsmtool", "krippendorff")},
        "rounded": compute_metrics(human_scores, table["rounded"]),
        "unrounded": compute_metrics(
            human_scores, table["trimmed"], ["kappa", "exact", "adjacent"]
        ),
        "rater_pair": compute_metrics(
            double_scored["rater1"], double_scored["rater2"], smd_method="pooled"
        ),
        "true_score": {
            name: true_scores.loc["trimmed", rsmtool_name]
            for rsmtool_name, name in TRUE_SCORE_NAMES.items()
        },
        "rounded_prmse": true_scores.loc["rounded", "PRMSE true"],
        "disattenuated_r": Analyzer.compute_disattenuated_correlations(*correlations).iloc[0, -1],
        "groups": {
            group: compute_metrics(
                group_table["rater1"],
                group_table["rounded"],
                ["sd", "human_sd"],
                use_diff_std_means=True,
                **population,
            )
            for group, group_table in table.groupby("group")
        },
        "fairness_tests": {
            name.lower().replace(" ", "_"): {"value": test["R2"], "p": test["sig"]}
            for name, test in tests["fairness_metrics_by_group"].items()
            if name != "base_category"
        },
        "ordinal_alpha": krippendorff.alpha(table[raters].T, level_of_measurement="ordinal"),
    }


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    if not arguments.scores.exists():
        generate_scores().to_csv(arguments.scores, index=False)
    statistics = compute_expected_statistics(pd.read_csv(arguments.scores))
    arguments.out.write_text(json.dumps(statistics, indent=1) + "\n")


if __name__ == "__main__":
    run_benchmark()
