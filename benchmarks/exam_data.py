"""Real exams for the small-class benchmarks, split into those for fitting and for reporting."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rubricate import Answer

DATASET_NAMES = ("mohler", "os_exam", "saf", "powergrading", "scientsbank")
# Every setting was chosen on these. The other exams only report.
FITTING_EXAMS = {
    *("m4", "m6", "m9", "m11"),
    *("saf-0", "saf-1", "powergrading-0", "scientsbank-0"),
}


class Exam(NamedTuple):
    name: str
    answers: list[Answer]
    """With no marks."""
    scores: np.ndarray

    def add_marks(self, indices):
        answers = list(self.answers)
        for index in indices:
            answers[index] = replace(answers[index], marks={"score": f"{self.scores[index]:.3f}"})
        return answers

    def draw_indices(self, marks_per_item, rng):
        items = np.array([answer.item for answer in self.answers])
        permutations = (rng.permutation(np.flatnonzero(items == i)) for i in np.unique(items))
        return [int(i) for indices in permutations for i in indices[:marks_per_item]]


def sample_classes(table, class_size):
    sample = table.sample(frac=1, random_state=0).groupby("item").head(class_size)
    return sample.sort_values("item", kind="stable")


def deal_items(table, name, exam_count):
    indices = {item: index for index, item in enumerate(sorted(set(table.item)))}
    return table.assign(exam=[f"{name}-{indices[item] % exam_count}" for item in table.item])


def read_dataset(data_directory, name):
    """Return a table with the columns exam, item, question, reference, text, score, max_points."""
    path = data_directory / name / "answers.csv"
    table = pd.read_csv(path, keep_default_na=False, dtype={"item": str})
    if name == "mohler":
        return table.assign(exam=table.assignment, max_points=5)
    if name == "os_exam":
        ratings = table.filter(like="rater").apply(pd.to_numeric, errors="coerce")
        return table.assign(exam=name, score=ratings.mean(axis=1))
    if name == "saf":
        table["max_points"] = table.groupby("item").score.transform("max")
        return deal_items(sample_classes(table, 30), name, 4)
    if name == "powergrading":
        table = sample_classes(table, 40).assign(max_points=1)
        is_fitted = table.item.isin(["1", "3", "5", "7", "13"])
        return table.assign(exam=np.where(is_fitted, f"{name}-0", f"{name}-1"))
    table = table[table.split == "train"]
    table = sample_classes(table[table.item.isin(sorted(set(table.item))[::7])], 30)
    labels = table.filter(like="label").iloc[:, 0]
    return deal_items(table.assign(score=(labels == "correct") * 1.0, max_points=1), name, 2)


def read_exams(data_directory, name, for_fitting):
    return [
        Exam(
            exam_name,
            [
                Answer(
                    str(row.Index),
                    row.text,
                    row.item,
                    question=row.question,
                    reference=row.reference,
                    max_points=float(row.max_points),
                )
                for row in table.itertuples()
            ],
            table.score.to_numpy(float),
        )
        for exam_name, table in read_dataset(data_directory, name).groupby("exam")
        if (exam_name in FITTING_EXAMS) == for_fitting
    ]
