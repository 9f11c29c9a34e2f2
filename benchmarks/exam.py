"""The learning curve on real exams, each trained as one class, and the time of a refit.

python benchmarks/exam.py DATA [--datasets mohler saf] [--marks 0 3 10] [--suggested] [--fitting]
python benchmarks/exam.py DATA --speed

Every unmarked answer is graded and scored. With --suggested, `Grader.suggest` picks the marks.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from exam_data import DATASET_NAMES, Exam, read_exams
from timing import measure_cli

from rubricate import Grader
from rubricate.platform.metrics import compute_within_group_correlation

# Two points of five.
LARGE_ERROR_FRACTION = 0.4


def grade_unmarked(exam, grader, marked_indices):
    indices = sorted(set(range(len(exam.answers))) - set(marked_indices))
    grades = grader.refit(exam.add_marks(marked_indices)).grade([exam.answers[i] for i in indices])
    return pd.DataFrame(map(vars, grades)).assign(score=exam.scores[indices])


def summarize_grades(grades):
    errors, is_unflagged = grades.points - grades.score, ~grades.review
    low, high = np.array(grades.interval.tolist()).T
    fractions = grades[["score", "points"]].div(grades.max_points, axis=0)
    is_large_error = errors.abs() >= LARGE_ERROR_FRACTION * grades.max_points - 1e-9
    return {
        "r": fractions.score.corr(fractions.points),
        "within r": compute_within_group_correlation(*fractions.T.to_numpy(), grades.item),
        "RMSE": np.sqrt(np.square(errors).mean()),
        "RMSE expected": np.sqrt(np.square(grades.expected_points - grades.score).mean()),
        "bias": errors.mean(),
        "exact": (errors.abs() < 1e-6).mean(),
        "in interval": grades.score.between(low, high).mean(),
        "unflagged": is_unflagged.mean(),
        "far off": is_large_error[is_unflagged].mean(),
    }


def measure_learning_curve(exams, grader_by_exam, arguments):
    rows = {}
    for mark_count in arguments.marks:
        tables = []
        for exam in exams:
            grader = grader_by_exam[exam.name]
            for seed in range(arguments.draws if mark_count and not arguments.suggested else 1):
                indices = exam.draw_indices(mark_count, np.random.default_rng(seed))
                if arguments.suggested:
                    indices = grader.suggest(exam.answers, len(indices))
                tables.append(grade_unmarked(exam, grader, indices))
        rows[mark_count] = summarize_grades(pd.concat(tables, ignore_index=True))
    return pd.DataFrame(rows).T.rename_axis("marks")


def measure_speed(data_directory):
    """Time ten questions by 40 students. Each class of about 30 is filled up with edited copies."""
    [source] = [e for e in read_exams(data_directory, "mohler", False) if e.name == "m12"]
    extra = source.draw_indices(40 - len(source.answers) // 10, np.random.default_rng(0))
    copies = [
        replace(answer, id=f"copy-{answer.id}", text=f"I think {answer.text}")
        for answer in map(source.answers.__getitem__, extra)
    ]
    exam = Exam("", source.answers + copies, np.append(source.scores, source.scores[extra]))
    indices = exam.draw_indices(10, np.random.default_rng(0))
    answers = exam.add_marks(indices)
    with tempfile.TemporaryDirectory() as directory:
        path, model_directory = Path(directory, "answers.csv"), Path(directory, "model")
        columns = ["id", "item", "question", "reference", "text", "max_points"]
        table = pd.DataFrame(map(vars, answers))[columns]
        table.assign(score=[a.marks.get("score") for a in answers]).to_csv(path, index=False)
        print("train", measure_cli("train", path, "--out", model_directory))
        print("grade", measure_cli("grade", model_directory, path, "--out", f"{path}.grades.csv"))
    grader = Grader.train(answers)
    grader.grade(answers)
    for index in grader.suggest(answers, 3):
        indices.append(index)
        start = time.perf_counter()
        grader = grader.refit(exam.add_marks(indices))
        middle = time.perf_counter()
        grader.grade(answers)
        print(f"refit {middle - start:.1f} s, grade again {time.perf_counter() - middle:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--datasets", nargs="+", default=DATASET_NAMES[:4], choices=DATASET_NAMES)
    parser.add_argument("--marks", nargs="+", type=int, default=[0, 3, 5, 10, 20])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--suggested", action="store_true")
    parser.add_argument("--fitting", action="store_true", help="use the exams for fitting")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        return measure_speed(arguments.data_directory)
    for name in arguments.datasets:
        if exams := read_exams(arguments.data_directory, name, arguments.fitting):
            graders = {exam.name: Grader.train(exam.answers) for exam in exams}
            curve = measure_learning_curve(exams, graders, arguments)
            print(name, curve.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
