"""The training answers, evaluation answers and graders of `claims.py`."""

from dataclasses import dataclass

import pandas as pd
from accuracy import BEETLE_LABELS, read_string_csv
from feedback_data import load_asap_rubric

from rubricate import Grader, Rubric

HOLDOUT_FRACTION = 0.25
MAX_ANSWERS_PER_LEVEL = 80
SCIENTSBANK_ITEM_COUNT = 40
SCIENTSBANK_LABELS = {"contradictory": "0A", "incorrect": "0B", "correct": "1"}
TRAINING_COLUMNS = ["id", "item", "question", "reference", "text", "score", "second_score"]

# A Beetle question has about five correct test answers, so questions are grouped by their claim.
BEETLE_GROUP_PATTERNS = {
    "gap": r"BULB_C_VOLTAGE_\w+[12]|BULB_ONLY_\w+6|VOLTAGE_GAP_\w+[13]",
    "connected": r"BULB_C_VOLTAGE_\w+6|BULB_ONLY_\w+[24]|VOLTAGE_GAP_\w+[45]",
    "closed_path": r"BURNED_BULB_PARALLEL_\w+Q1?|HYBRID_\w+WHY_Q2|SWITCH_TABLE_EXPLAIN_Q1",
    "same_path": r"GIVE_CIRCUIT_TYPE_\w+",
}
# The data set has no guide for ASAP-SAS 3. This rubric is model-written.
SPECIES_RUBRIC = {
    "question": "How are pandas and koalas similar, and how do both differ from pythons?",
    "references": [
        "Pandas and koalas are specialists. Pandas eat almost only bamboo, and koalas eat almost "
        "only eucalyptus leaves. Pythons are generalists, which can eat many kinds of food and "
        "live in many places."
    ],
    "levels": ["0", "1", "2"],
}


@dataclass(frozen=True)
class Dataset:
    model_name: str
    training_rows: pd.DataFrame
    evaluation_rows: pd.DataFrame
    rubric: Rubric | None = None

    @property
    def top_level(self):
        return self.training_rows["score"].str[0].max()


def load_or_train_grader(dataset, models_directory):
    model_directory = models_directory / dataset.model_name
    if not model_directory.exists():
        rows = dataset.training_rows.filter(TRAINING_COLUMNS)
        Grader.train(rows, rubric=dataset.rubric).save(model_directory)
    return Grader.load(model_directory)


def read_asap_splits(data_directory, item):
    return [
        read_string_csv(data_directory / "asap_sas" / f"item{item}-{split}.csv")
        for split in ("train", "test")
    ]


def read_semeval_splits(data_directory, name):
    rows = read_string_csv(data_directory / name / "answers.csv")
    if name == "beetle":
        rows["score"] = rows["label"].map(BEETLE_LABELS)
    else:
        rows["score"] = rows["label3"].map(SCIENTSBANK_LABELS)
        rows = rows[rows["item"].isin(sample_scientsbank_items(rows))]
    return [rows[rows["split"] == split] for split in ("train", "unseen_answers")]


def sample_scientsbank_items(rows):
    """Sample among the items with several contradictory training answers: most have almost none."""
    counts = rows.query("split == 'train' and label3 == 'contradictory'").groupby("item").size()
    return counts[counts >= 3].sample(SCIENTSBANK_ITEM_COUNT, random_state=0).index


def load_full_dataset(data_directory, name, split):
    """Train on the whole training split as `accuracy.py` does, or hold out part for "train"."""
    read_splits = read_asap_splits if name.isdigit() else read_semeval_splits
    train_rows, test_rows = read_splits(data_directory, name)
    if split == "test":
        return Dataset(f"model-{name}", train_rows, test_rows)
    held_out_rows = train_rows.groupby("score").sample(frac=HOLDOUT_FRACTION, random_state=0)
    return Dataset(f"model-{name}-holdout", train_rows.drop(held_out_rows.index), held_out_rows)


def load_rubric_dataset(data_directory, item, split):
    """Train on a sample of the training split, so that one model serves both values of `split`."""
    if item in BEETLE_GROUP_PATTERNS:
        train_rows, test_rows = read_semeval_splits(data_directory, "beetle")
        train_rows = select_items(train_rows, "|".join(BEETLE_GROUP_PATTERNS.values()))
        sample = train_rows.groupby("item").sample(frac=0.5, random_state=0)
        rows = test_rows if split == "test" else train_rows.drop(sample.index)
        rows = select_items(rows, BEETLE_GROUP_PATTERNS[item])
        return Dataset("model-beetle-rubric", sample, rows)
    train_rows, test_rows = read_asap_splits(data_directory, item)
    # Stratified, because 2% of the answers to item 5 are at the top level.
    sample = pd.concat(
        rows.sample(min(MAX_ANSWERS_PER_LEVEL, len(rows) // 2), random_state=0)
        for _, rows in train_rows.groupby("score")
    )
    rubric = Rubric(**SPECIES_RUBRIC) if item == "3" else load_asap_rubric(data_directory, item)
    rows = test_rows if split == "test" else train_rows.drop(sample.index)
    return Dataset(f"model-{item}-rubric", sample, rows, rubric)


def select_items(rows, pattern):
    return rows[rows["item"].str.fullmatch(pattern)]
