"""Measure whether `audit` detects injected effects in a small exam, and none in shuffled marks.

python benchmarks/audit_exam.py DATA [--assignments m10 m11] [--seeds 10] [--cache DIRECTORY]

Each Mohler assignment is one exam of about 30 students. It is audited on its references' key
points, with the real marks and with the marks shuffled within each item. Then two synthetic
criteria of 2 points are inserted into the answers, and their points are added to the real marks:
as promised, and with one criterion worth nothing and another worth double.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from audit_cached_grader import CachedGrader
from audit_planted import PARAPHRASES, RUBRIC, insert_concept

from rubricate import Grader, Rubric, read_answers
from rubricate.audit import audit

REAL_MAX_POINTS = 5
CRITERION_POINTS = 2
INSERTION_RATE = 0.5
# The kinds of finding that claim a pattern in the marks, which shuffling destroys.
PATTERN_KINDS = {
    "surface",
    "phrases",
    "negative_discrimination",
    "low_discrimination",
    "missed_by_model",
}
CRITERION_KINDS = {"ignored_by_raters", "promise", "partial_credit", "unrelated"}
FAULT_VERDICTS = {"ignored_by_raters", "less_than_promised", "more_than_promised"}


def build_grader(answers, rubric, cache_path):
    """Only the raters' side is measured, so the grader trains on no marks."""
    unlabeled = [replace(answer, marks={}) for answer in answers]
    return CachedGrader(lambda: Grader.train(unlabeled, rubric, layers=1, verify=False), cache_path)


def run_audit(grader, answers, points):
    marked = [
        replace(answer, marks={"rater": str(value)})
        for answer, value in zip(answers, points, strict=True)
    ]
    return audit(grader, marked, edits=0, explained=0)


def get_kinds(report):
    return set(report.observations.get("kind", ()))


def measure_key_points(answers, real_points, seeds, cache_path):
    grader = build_grader(answers, Rubric(max_points=REAL_MAX_POINTS), cache_path)
    verdicts = run_audit(grader, answers, real_points).criteria["verdict"]
    yield {"real marks: key points with a verdict": (verdicts != "too_few_cases").mean()}
    for seed in seeds:
        by_item = pd.Series(real_points).groupby([answer.item for answer in answers])
        report = run_audit(
            grader, answers, by_item.transform(np.random.default_rng(seed).permutation)
        )
        yield {
            "shuffled: a key point is called rewarded": (report.criteria["rater_low"] > 0).any(),
            "shuffled: another pattern is reported": bool(get_kinds(report) & PATTERN_KINDS),
            "shuffled: marks are called unrelated": "unrelated" in get_kinds(report),
        }


def measure_injected_criteria(answers, real_points, seeds, cache_path):
    rng = np.random.default_rng(0)
    states = pd.DataFrame({id: rng.random(len(answers)) < INSERTION_RATE for id in PARAPHRASES})
    answers = list(answers)
    for concept_id in PARAPHRASES:
        for index in np.flatnonzero(states[concept_id]):
            text = insert_concept(answers[index].text, concept_id, rng)
            answers[index] = replace(answers[index], text=text)
    criteria = [
        criterion.model_copy(update={"points": CRITERION_POINTS}) for criterion in RUBRIC.criteria
    ]
    items = np.array([answer.item for answer in answers])
    # Equal criteria would pool the items into one part, so each item has its own hint.
    rubric = Rubric(
        items={
            str(item): Rubric(
                max_points=REAL_MAX_POINTS + 3 * CRITERION_POINTS,
                criteria=[
                    criterion.model_copy(update={"hint": str(item)}) for criterion in criteria
                ],
            )
            for item in set(items)
        },
    )
    grader = build_grader(answers, rubric, cache_path)
    faithful_points = real_points + CRITERION_POINTS * states.sum(axis=1)
    report = run_audit(grader, answers, faithful_points)
    effects = report.criteria
    yield {
        "faithful: criteria with a verdict": (effects["verdict"] != "too_few_cases").mean(),
        "faithful: criteria called faulty": effects["verdict"].isin(FAULT_VERDICTS).mean(),
        "faithful: a criterion finding": bool(get_kinds(report) & CRITERION_KINDS),
    }
    for seed in seeds:
        rng = np.random.default_rng(seed)
        ignored, doubled = zip(
            rng.choice(sorted(set(items)), 2, replace=False),
            rng.choice(list(PARAPHRASES), 2),
            strict=True,
        )
        points = faithful_points.copy()
        for (item, concept_id), sign in ((ignored, -1), (doubled, 1)):
            points += sign * CRITERION_POINTS * states[concept_id] * (items == item)
        report = run_audit(grader, answers, points)
        verdicts = report.criteria.set_index(["part", "id"])["verdict"]
        yield {
            "injected: ignored criterion found": verdicts[ignored]
            in ("ignored_by_raters", "less_than_promised"),
            "injected: doubled criterion found": verdicts[doubled] == "more_than_promised",
            "injected: other criteria called faulty": verdicts.drop([ignored, doubled])
            .isin(FAULT_VERDICTS)
            .mean(),
        }


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains mohler/")
    parser.add_argument("--assignments", nargs="+", default=["m8", "m9", "m10", "m11"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cache", type=Path, help="a directory for the grades and matches")
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.data / "mohler" / "answers.csv")
    results = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = arguments.cache or Path(temporary_directory)
        for assignment in arguments.assignments:
            rows = table[table["assignment"] == assignment]
            answers, points = read_answers(rows), rows["score"].to_numpy()
            for measure in (measure_key_points, measure_injected_criteria):
                cache_path = cache_directory / f"{assignment}-{measure.__name__}"
                results += measure(answers, points, range(arguments.seeds), cache_path)
    print(pd.DataFrame(results, dtype=float).agg(["mean", "count"]).T.round(3).to_string())


if __name__ == "__main__":
    run_benchmark()
