"""Diagnoses against human labels, drafts to judge, and the time of a cold class.

python benchmarks/feedback_diagnosis.py DATA [agreement] [drafts] [speed] --models DIRECTORY
"""

import re
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd
from feedback_classes import DATASET_NAMES, SPLITS, build_answers, load_class, load_or_train_grader
from feedback_data import build_parser, read_sample
from timing import measure_cli

from rubricate.feedback.grammar import extract_terms
from rubricate.platform.example_data import EXAMPLE_DIRECTORY

ANSWERS_PER_QUESTION = 16
DRAFT_COUNTS = {"saf": 34, "beetle": 33, "scientsbank": 33}
CLASS_SIZE = 30


@cache
def load_dataset(data_directory, models_directory, name, split):
    data = load_class(data_directory, name, split, ANSWERS_PER_QUESTION)
    return data, load_or_train_grader(data, models_directory)


def iter_datasets(args, split):
    for name in args.datasets:
        yield name, *load_dataset(args.data_directory, args.models, name, split)


def classify_draft(draft):
    if draft.diagnosis.wrong:
        return "contradictory"
    return "correct" if draft.points == draft.max_points else "incorrect"


def format_fraction(matches):
    return f"{sum(matches)} of {len(matches)}"


def benchmark_agreement(args):
    """The label "incorrect" is SemEval's: incomplete or irrelevant, and not contradictory."""
    for name, data, grader in iter_datasets(args, args.split):
        for marks, labels in (("grader's", None), ("rater's", list(data.rows["score"]))):
            drafts = grader.feedback(build_answers(data.rows), labels=labels)
            y_pred = pd.Series(map(classify_draft, drafts), data.rows.index)
            report = compare_with_tutors if name == "saf" else compare_with_labels
            print({"set": name, "marks": marks} | report(data.rows, drafts, y_pred), flush=True)


def compare_with_labels(rows, drafts, y_pred):
    y_true = rows["label3"]
    return {
        "three-way": format_fraction(y_true == y_pred),
        "commonest label": int(y_true.value_counts().max()),
        "contradictions found": format_fraction(
            y_pred[y_true == "contradictory"] == "contradictory"
        ),
        "labels of those called wrong": y_true[y_pred == "contradictory"].value_counts().to_dict(),
        "praised": y_true[[bool(draft.strength) for draft in drafts]].value_counts().to_dict(),
    }


def compare_with_tutors(rows, drafts, y_pred):
    """A gap agrees if the tutor's feedback has one of its terms that the student has not seen."""
    is_correct, agreements = rows["label"] == "Correct", []
    for row, draft in zip(rows.itertuples(), drafts, strict=True):
        if row.label != "Correct" and draft.diagnosis.missing:
            seen_terms = extract_terms(f"{row.question} {row.text}")
            gap_terms = extract_terms(draft.diagnosis.missing[0].description) - seen_terms
            agreements.append(bool(gap_terms & extract_terms(row.feedback)))
    return {
        "correct or not": format_fraction(is_correct == (y_pred == "correct")),
        "commonest label": int(is_correct.value_counts().max()),
        "labels of those called wrong": rows["label"][y_pred == "contradictory"]
        .value_counts()
        .to_dict(),
        "main gap shares a term with the tutor's": format_fraction(agreements),
    }


def write_drafts(args):
    """Write a sheet to judge. It has no labels, and its questions informed no setting."""
    tables = []
    for name, data, grader in iter_datasets(
        args, "holdout" if args.split == "test" else args.split
    ):
        rows = data.rows.sample(DRAFT_COUNTS[name], random_state=args.seed).sort_values("item")
        labels = list(rows["score"]) if args.rater_marks else None
        drafts = grader.feedback(build_answers(rows), labels=labels, purpose=args.purpose)
        messages = [draft.message for draft in drafts]
        tables.append(rows[["question", "reference", "text"]].assign(draft=messages))
    table = pd.concat(tables)
    table.to_csv(args.out, index=False)
    quotations = [
        quote in row.text or quote in row.question
        for row in table.itertuples()
        for quote in re.findall("“(.*?)”", row.draft)
    ]
    print({"drafts": len(table), "exact quotations": format_fraction(quotations)})


def benchmark_speed(args):
    """Time the whole command: on the example's rubric, and on long answers with a reference."""
    saf_rows = read_sample(args.data_directory / "saf" / "answers.csv", split=SPLITS[args.split][0])
    saf_rows = saf_rows[saf_rows["item"] == saf_rows["item"].iloc[0]]
    example_rows = read_sample(EXAMPLE_DIRECTORY / "answers.csv")
    example_model = args.models / "example"
    if not example_model.exists():
        rubric_option = ("--rubric", EXAMPLE_DIRECTORY / "rubric.yaml")
        measure_cli(
            "train", EXAMPLE_DIRECTORY / "answers.csv", *rubric_option, "--out", example_model
        )
    load_dataset(args.data_directory, args.models, "saf", args.split)
    for model_directory, rows in (
        (example_model, example_rows[["id", "text"]]),
        (args.models / f"saf-{args.split}", saf_rows[["id", "item", "text"]]),
    ):
        with tempfile.TemporaryDirectory() as directory:
            answers_path = Path(directory) / "class.csv"
            rows.tail(CLASS_SIZE).to_csv(answers_path, index=False)
            for command in ("grade", "feedback"):
                output_path = Path(directory) / f"{command}.jsonl"
                usage = measure_cli(command, model_directory, answers_path, "--out", output_path)
                print({"model": model_directory.name, "command": command} | usage._asdict())


JOBS = {"agreement": benchmark_agreement, "drafts": write_drafts, "speed": benchmark_speed}


def run_benchmark():
    parser = build_parser(__doc__, list(JOBS))
    parser.add_argument("--models", type=Path, required=True, help="where graders are kept")
    parser.add_argument("--datasets", nargs="+", choices=DATASET_NAMES, default=DATASET_NAMES)
    parser.add_argument("--out", type=Path, default=Path("drafts.csv"), help="the drafts' sheet")
    parser.add_argument("--rater-marks", action="store_true", help="draft for the raters' marks")
    parser.add_argument("--purpose", choices=["practice", "exam"], default="practice")
    parser.add_argument("--seed", type=int, default=0, help="seed of the drafts' sample")
    args = parser.parse_args()
    for name in args.jobs:
        JOBS[name](args)


if __name__ == "__main__":
    run_benchmark()
