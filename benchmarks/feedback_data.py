"""Loaders that convert the public data sets to answers and rubrics, for the feedback benchmarks."""

import argparse
import re
from pathlib import Path

import pandas as pd
import torch
from sklearn.metrics import cohen_kappa_score

from rubricate import Answer, Rubric
from rubricate.models.criteria.embedders import SENTENCE_ENCODER, CriterionModels
from rubricate.models.encoders.entailment import ENTAILMENT_MODEL


def build_parser(description, jobs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_directory", type=Path, help="the directory of the data sets")
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument(
        "--most", dest="sample_size", type=int, help="size of a seeded sample of each data set"
    )
    parser.add_argument("--split", default="test", choices=["test", "train"])
    return parser


def read_sample(path, sample_size=None, seed=0, split=None):
    """Return up to `sample_size` shuffled rows of a CSV file; all rows by default."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table[table["split"] == split] if split else table
    return table.sample(min(sample_size or len(table), len(table)), random_state=seed)


def load_asap_answers(data_directory, item, split, sample_size=None, seed=0):
    table = read_sample(data_directory / "asap_sas" / f"item{item}-{split}.csv", sample_size, seed)
    return [Answer(row.id, row.text, marks={"first": row.score}) for row in table.itertuples()]


def get_true_levels(answers):
    return [int(answer.marks["first"]) for answer in answers]


def compute_qwk(y_true, y_pred):
    labels = list(range(max([*y_true, *y_pred]) + 1))
    return round(cohen_kappa_score(y_true, y_pred, labels=labels, weights="quadratic"), 3)


def load_asap_rubric(data_directory, item):
    """Build a rubric from the scoring guide's question, key elements and scale, verbatim."""
    guide = (data_directory / "asap_sas" / f"item{item}-guide.txt").read_text(encoding="utf-8")
    question, elements, scale = re.split(r"\[[\w ]+\]:", guide)[1:]
    lines = [line.strip() for line in elements.splitlines()]
    descriptions = [
        line for line in lines if line and line[-1] != ":" and not line.startswith("Other")
    ]
    levels = sorted(re.findall(r"(\d) points?: (.*)", scale))
    return Rubric(
        question=question,
        criteria=[
            {"id": f"k{number}", "description": description}
            for number, description in enumerate(descriptions, 1)
        ],
        levels=[{"label": label, "description": description} for label, description in levels],
    )


def iter_items(table):
    """Yield each item's rows, and a binary rubric with only its question and references."""
    for _, rows in table.groupby("item"):
        first_row = rows.iloc[0]
        references = first_row["reference"].split(" | ")
        yield rows, Rubric(question=first_row["question"], references=references, levels=["0", "1"])


def build_criterion_models():
    return CriterionModels(SENTENCE_ENCODER, ENTAILMENT_MODEL, torch.device("cpu"))
