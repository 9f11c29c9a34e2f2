"""Random quizzes, from an export through a grades file to a simulated gradebook import."""

import csv
import random
from typing import NamedTuple

import pytest

from rubricate import read_answers, write_gradebook
from rubricate.platform.io.gradebook import get_output_paths
from rubricate.platform.io.writers import write_table

WORDS = ["oak", "birch,", '"taller"', "año", "grows\nfaster", "a<b", "because", "=rings", "3;"]
MAX_POINTS = 3


class Student(NamedTuple):
    id: str
    email: str
    name: str
    marks: list[int]
    choice_points: int


def generate_students(rng):
    item_count = rng.randint(1, 4)
    return [
        Student(
            str(number),
            f"{rng.choice(['', '-', '+'])}s{number}@x.test",
            f"Pat {rng.choice(['Lee', 'Roy', 'Núñez'])}",
            [rng.randint(1, MAX_POINTS) for _ in range(item_count)],
            rng.randint(0, 1),
        )
        for number in rng.sample(range(100, 999), rng.randint(8, 14))
    ]


def generate_text(rng):
    return "The " + " ".join(rng.choices(WORDS, k=rng.randint(8, 14)))


def build_canvas_export(students, rng, has_choice_question=False):
    header = ["name", "id", "sis_id", "section", "submitted"]
    for index in range(len(students[0].marks)):
        header += [f"{index + 501}: Explain tree {index}.", f"{MAX_POINTS}.0"]
    header += ["600: Is an oak a tree?", "1.0"] * has_choice_question
    rows = [[*header, "n correct", "n incorrect", "score"]]
    for student in students:
        row = [student.name, student.id, students[0].id, "A", "2026-10-01 09:00:00 UTC"]
        for mark in student.marks:
            row += [generate_text(rng), f"{mark}.0"]
        row += [str(bool(student.choice_points)), student.choice_points] * has_choice_question
        rows.append([*row, 0, 0, sum(student.marks) + student.choice_points * has_choice_question])
    return rows


def build_moodle_export(students, rng):
    numbers = range(1, len(students[0].marks) + 1)
    header = ["Last name", "First name", "Email address", "State", "Started on"]
    header += [f"Grade/{MAX_POINTS * len(numbers)}.00", *(f"Response {n}" for n in numbers)]
    rows = [[*header, *(f"Q. {n} /{MAX_POINTS}.00" for n in numbers)]]
    for student in students:
        row = [*reversed(student.name.split()), student.email, "Finished", "1 May 2026 9:00 AM"]
        row += [f"{sum(student.marks)}.00", *(generate_text(rng) for _ in numbers)]
        rows.append([*row, *(f"{mark}.00" for mark in student.marks)])
    return rows


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def convert_to_grades(export_rows, directory, rng):
    """Return a grades file with the export's own marks as labels, in random order."""
    answers = read_answers(write_csv(directory / "export.csv", export_rows))
    rng.shuffle(answers)
    fields = ("id", "item", "max_points", "other_points", "other_max_points")
    rows = [
        {name: getattr(answer, name) for name in fields} | {"label": label}
        for answer in answers
        for label in answer.marks.values()
    ]
    write_table(rows, path := directory / "grades.csv")
    return path


def import_gradebook(grades_path, lms, **options):
    """Return the points by student id and column, as the platform would store them."""
    output_path = grades_path.with_name("Quiz.csv")
    gradebook = write_gradebook(grades_path, output_path, lms, **options)
    points = {}
    for path in get_output_paths(output_path, len(gradebook.tables)):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                if student_id := row[gradebook.id_column]:
                    cells = {name: cell for name, cell in row.items() if name.startswith("Quiz")}
                    points |= {(student_id, name): float(cell) for name, cell in cells.items()}
    return points


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("has_choice_question", [False, True])
def test_canvas_totals_equal_exported_scores(tmp_path, seed, has_choice_question):
    students = generate_students(rng := random.Random(seed))
    export_rows = build_canvas_export(students, rng, has_choice_question)
    assert import_gradebook(convert_to_grades(export_rows, tmp_path, rng), "canvas") == {
        (row[1], "Quiz"): row[-1] for row in export_rows[1:]
    }


@pytest.mark.parametrize("seed", range(8))
def test_canvas_items_keep_their_marks_when_grades_are_missing(tmp_path, seed):
    students = generate_students(rng := random.Random(seed))
    grades_path = convert_to_grades(build_canvas_export(students, rng), tmp_path, rng)
    header, *rows = csv.reader(grades_path.read_text().splitlines())
    write_csv(grades_path, [header, *rows[3:]])
    expected = {
        (student.id, f"Quiz {index + 501}"): mark
        for student in students
        for index, mark in enumerate(student.marks)
    }
    for student_id, item, *_ in rows[:3]:
        del expected[student_id, f"Quiz {item}"]
    assert import_gradebook(grades_path, "canvas", each_item=True) == expected


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("has_roster", [False, True])
def test_moodle_totals_equal_exported_marks(tmp_path, seed, has_roster):
    students = generate_students(rng := random.Random(seed))
    grades_path = convert_to_grades(build_moodle_export(students, rng), tmp_path, rng)
    rng.shuffle(students)
    roster_rows = [["First name", "Last name", "Email address", "Quiz: Quiz (Real)"]]
    roster_rows += [[*student.name.split(), student.email, "-"] for student in students]
    roster_path = write_csv(tmp_path / "roster.csv", roster_rows) if has_roster else None
    column_name = "Quiz: Quiz (Real)" if has_roster else "Quiz"
    assert import_gradebook(grades_path, "moodle", roster=roster_path) == {
        (student.email, column_name): sum(student.marks) for student in students
    }
