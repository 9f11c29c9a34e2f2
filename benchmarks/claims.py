"""Whether grades follow what answers claim: reversals, paraphrases and real contradictions.

python benchmarks/claims.py DATA MODELS [--parts no-rubric rubric contradictions] [--split train]

A model that is already in MODELS is reused, including those of `accuracy.py --keep MODELS`.
An edit counts only if both the rater and the grader give its original the top level. The
`original` rows count the rater's top answers that were graded to find those. `newly_flagged` is
out of the edits whose original is unflagged.
"""

import argparse
from pathlib import Path

import pandas as pd
from claims_data import (
    BEETLE_GROUP_PATTERNS,
    load_full_dataset,
    load_or_train_grader,
    load_rubric_dataset,
)
from claims_edits import PARAPHRASE_KINDS, REVERSAL_KINDS, apply_edit

from rubricate import Answer

ITEMS_BY_PART = {
    "no-rubric": ["1", "2", "3", "5", "7"],
    "rubric": ["2", "3", "5", *BEETLE_GROUP_PATTERNS],
    "contradictions": ["beetle", "scientsbank"],
}
MEASURES = ["top", "top_unflagged", "flagged", "newly_flagged", "accurate"]


def grade_rows(grader, rows, top_level):
    """Return the `id` and `text` of `rows`, with their grades."""
    answers = [Answer(r["id"], r["text"], r.get("item", "")) for r in rows.to_dict("records")]
    grades = grader.grade(answers) if answers else []
    return rows[["id", "text"]].assign(
        label=[grade.label for grade in grades],
        review_reason=[grade.review_reason for grade in grades],
        top=[grade.level == top_level for grade in grades],
        top_unflagged=[grade.level == top_level and not grade.review for grade in grades],
        flagged=[grade.review for grade in grades],
    )


def evaluate_edits(grader, dataset, item, max_answer_count):
    """Yield tables of grades: one for each kind of edit, then one for the originals."""
    rows = dataset.evaluation_rows
    rows = rows[rows["score"] == dataset.top_level].sample(frac=1, random_state=0)
    rows = rows.drop_duplicates(rows.columns.intersection(["item", "text"]))
    originals = grade_rows(grader, rows.head(1), dataset.top_level)
    for kind in (*REVERSAL_KINDS, *PARAPHRASE_KINDS):
        edited_rows = rows.assign(text=[apply_edit(item, kind, text) for text in rows["text"]])
        edited_rows = edited_rows.dropna(subset="text")
        # Originals are graded on demand, because a grade with a rubric is slow.
        while True:
            edited_rows = edited_rows.drop(originals.index[~originals["top"]], errors="ignore")
            ungraded = edited_rows.index[:max_answer_count].difference(originals.index)
            if ungraded.empty:
                break
            new_originals = grade_rows(grader, rows.loc[ungraded], dataset.top_level)
            originals = pd.concat([originals, new_originals])
        if edited_rows.empty:
            continue
        grades = grade_rows(grader, edited_rows.head(max_answer_count), dataset.top_level)
        yield grades.assign(
            group="reversal" if kind in REVERSAL_KINDS else "paraphrase",
            kind=kind,
            newly_flagged=grades["flagged"].mask(originals.loc[grades.index, "flagged"]),
            original_text=originals["text"],
        )
    yield originals.assign(group="original", kind="all")


def evaluate_contradictions(grader, dataset):
    """Yield a table of grades, whose `kind` is the gold three-way label."""
    rows = dataset.evaluation_rows
    grades = grade_rows(grader, rows, dataset.top_level)
    yield grades.assign(
        group="real", kind=rows["label3"], accurate=grades["label"] == rows["score"]
    )


def evaluate_item(part, item, arguments):
    load_dataset = load_rubric_dataset if part == "rubric" else load_full_dataset
    dataset = load_dataset(arguments.data, item, arguments.split)
    grader = load_or_train_grader(dataset, arguments.models)
    if part == "contradictions":
        tables = evaluate_contradictions(grader, dataset)
    else:
        tables = evaluate_edits(grader, dataset, item, arguments.answers)
    return pd.concat(tables).assign(part=part, item=item)


def format_count(values):
    """Format the count of true values, out of those that are not missing."""
    values = values.dropna().astype(bool)
    return f"{values.sum()}/{len(values)} {values.mean():4.0%}" if len(values) else ""


def summarize_grades(grades):
    """Count each measure by item and kind, with totals over the kinds and over the items."""
    keys = ["part", "item", "group", "kind"]
    grades = grades.reindex(columns=keys + MEASURES)
    grades = pd.concat([grades, grades[grades["kind"] != "all"].assign(kind="all")])
    grades = pd.concat([grades, grades.assign(item="total")])
    return grades.groupby(keys).agg(format_count)


def run_benchmark():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the directory of the data sets")
    parser.add_argument("models", type=Path, help="the directory of the models")
    parser.add_argument("--parts", nargs="+", choices=ITEMS_BY_PART, default=list(ITEMS_BY_PART))
    parser.add_argument("--items", nargs="+", help=f"a subset of {ITEMS_BY_PART}")
    parser.add_argument(
        "--split",
        choices=["test", "train"],
        default="test",
        help="train evaluates on held-out training answers, for development",
    )
    parser.add_argument(
        "--answers", type=int, default=15, help="the maximum for each item and kind of edit"
    )
    parser.add_argument("--details", type=Path, help="an output CSV of every text and its grade")
    arguments = parser.parse_args()
    if arguments.answers < 1:
        parser.error(f"--answers must be at least 1, got {arguments.answers}")
    runs = [(part, item) for part in arguments.parts for item in ITEMS_BY_PART[part]]
    if unknown_items := set(arguments.items or ()) - {item for _, item in runs}:
        parser.error(f"--items {sorted(unknown_items)} are not in --parts {arguments.parts}")
    arguments.models.mkdir(parents=True, exist_ok=True)
    grades = pd.concat(
        evaluate_item(part, item, arguments)
        for part, item in runs
        if not arguments.items or item in arguments.items
    )
    if arguments.details:
        grades.to_csv(arguments.details, index=False)
    print(summarize_grades(grades).to_string())


if __name__ == "__main__":
    run_benchmark()
