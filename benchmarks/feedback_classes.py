"""Small classes from public data: a question, its reference, a few marks and other answers."""

from dataclasses import dataclass

import pandas as pd
from feedback_data import read_sample

from rubricate import Answer, Grader, Rubric

DATASET_NAMES = ("saf", "beetle", "scientsbank")
# The data set's split, and the questions taken from it in a seeded order.
SPLITS = {
    "train": ("train", slice(9)),
    "holdout": ("train", slice(9, 15)),
    "test": ("unseen_questions", slice(9)),
}
MARKS_PER_QUESTION = 10
BEETLE_MARKS = {"correct": "2", "partially_correct_incomplete": "1"}


@dataclass(frozen=True)
class ClassData:
    """`marked_rows` train the grader. `rows` are the other answers to the same questions."""

    name: str
    rubric: Rubric
    marked_rows: pd.DataFrame
    rows: pd.DataFrame


def load_class(data_directory, name, split, answers_per_question):
    """Settings are chosen on "train". "holdout" has other questions of the training split."""
    table_split, item_slice = SPLITS[split]
    table = read_sample(data_directory / name / "answers.csv", split=table_split)
    table = table[table["item"].isin(table["item"].unique()[item_slice])].copy()
    if name == "beetle":
        table["score"] = table["label"].map(BEETLE_MARKS).fillna("0")
    elif name == "scientsbank":
        table["score"] = (table["label3"] == "correct").astype(int).astype(str)
    rubrics = {
        item: Rubric(
            question=rows["question"].iloc[0],
            references=rows["reference"].iloc[0],
            **build_scale(name, rows),
        )
        for item, rows in table.groupby("item")
    }
    ranks = table.groupby("item").cumcount() - MARKS_PER_QUESTION
    rows = table[ranks.between(0, answers_per_question - 1)]
    return ClassData(f"{name}-{split}", Rubric(items=rubrics), table[ranks < 0], rows)


def build_scale(name, rows):
    if name == "saf":
        return {"max_points": rows["score"].astype(float).max()}
    return {"levels": ["0", "1", "2"] if name == "beetle" else ["0", "1"]}


def build_answers(rows):
    return [Answer(row.id, row.text, row.item, {"rater": row.score}) for row in rows.itertuples()]


def load_or_train_grader(data, models_directory):
    model_directory = models_directory / data.name
    if not model_directory.exists():
        Grader.train(build_answers(data.marked_rows), data.rubric).save(model_directory)
    return Grader.load(model_directory)
