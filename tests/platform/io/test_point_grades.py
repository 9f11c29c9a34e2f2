import csv

import pandas as pd
import pytest

from rubricate import Rubric, read_answers, write_gradebook
from rubricate.platform.breakdown import allocate_points
from rubricate.platform.errors import InputError
from rubricate.platform.io.corrected_labels import read_corrected_labels
from rubricate.platform.io.writers import write_results, write_table
from rubricate.platform.results.grades import Grade, MemberPrediction

POINT_RUBRIC = Rubric(
    criteria=[
        {"id": "mean", "description": "The mean is 10 s", "points": 5},
        {"id": "order", "description": "Order matters", "points": 3},
    ],
    misconceptions=[{"id": "units", "description": "Uses minutes", "points": -1}],
)
WORD_RUBRIC = Rubric(levels=["poor", "fair", "good"], max_points=5)


def make_grade(rubric, label, item="q1", review=False, **source_columns):
    points = rubric.parse_points(label)
    return Grade(
        "ann",
        item,
        label,
        label,
        None,
        expected_level=1.0,
        confidence=0.9,
        review=review,
        review_reason="",
        votes={"forest": MemberPrediction(label, 1.0)},
        probabilities={level.label: float(level.label == label) for level in rubric.levels},
        points=points,
        max_points=rubric.top_points,
        expected_points=points,
        interval=None if points is None else (0, points),
        breakdown=allocate_points(rubric, points, {"mean": 0.99, "order": 0.1, "units": 0.9}),
        source_columns=source_columns,
    )


@pytest.fixture
def export_total(tmp_path):
    """Return the student's points and the points possible."""

    def export(grades, **options):
        write_gradebook(grades, tmp_path / "Exam.csv", "canvas", **options)
        with (tmp_path / "Exam.csv").open() as file:
            *possible, student = (float(row["Exam"]) for row in csv.DictReader(file))
        return student, *possible

    return export


def test_to_row_has_columns_of_its_scale():
    row = make_grade(POINT_RUBRIC, "4", source_max_points=10).to_row()
    assert row["breakdown"] == (
        "4 of 8 = The mean is 10 s (5 of 5); Order matters (0 of 3); Uses minutes (-1)"
    )
    assert (row["max_points"], row["source_max_points"], row["interval_high"]) == (8, 10, 4)
    assert not [name for name in row if name.startswith("p_") or name.endswith("_expected_level")]
    row = make_grade(Rubric(levels=["poor", "good"]), "good").to_row()
    assert row["p_good"] == 1 and not [name for name in row if "points" in name]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_gradebook_totals_items_on_their_own_scales(tmp_path, export_total, suffix):
    grades = [
        make_grade(POINT_RUBRIC, "6.5"),
        make_grade(WORD_RUBRIC, "fair", "q2"),
        make_grade(Rubric(levels=[0, 1, 2, 3], max_points=10), "3", "q3"),
        make_grade(Rubric(max_points=43), "43", "q4"),
    ]
    write_results(grades, tmp_path / f"grades{suffix}")
    assert export_total(tmp_path / f"grades{suffix}") == export_total(grades) == (62, 66)


@pytest.mark.parametrize(
    ("rubric", "label", "edits", "expected_points", "expected_label"),
    [
        (POINT_RUBRIC, "4", {"label": "6.25"}, 6.25, "6.25"),
        (POINT_RUBRIC, "4", {"points": "6,25"}, 6.25, "6.25"),
        (POINT_RUBRIC, "4", {"label": "7", "points": "7.0"}, 7, "7"),
        (POINT_RUBRIC, "4", {"label": "0", "points": ""}, 0, "0"),
        (WORD_RUBRIC, "fair", {"label": "Good"}, 5, "Good"),
        (WORD_RUBRIC, "fair", {"points": "0"}, 0, "poor"),
        (Rubric(levels=[0, 1, 2]), "1", {"label": "2"}, 2, "2"),
        (Rubric(levels=[0, 1, 2], max_points=10), "1", {"label": "2"}, 10, "2"),
    ],
)
def test_correction_wins_and_counts_as_reviewed(
    tmp_path, export_total, rubric, label, edits, expected_points, expected_label
):
    write_table([make_grade(rubric, label, review=True).to_row() | edits], tmp_path / "grades.csv")
    assert export_total(tmp_path / "grades.csv") == (expected_points, rubric.top_points)
    assert read_corrected_labels(tmp_path / "grades.csv") == {("q1", "ann"): expected_label}


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"label": "6", "points": "7"}, "disagree"),
        ({"label": "8.5"}, "maximum is 8"),
        ({"points": "9"}, "maximum is 8"),
        ({"label": "-1"}, "outside"),
        ({"label": "good"}, "not a number"),
        ({"level": "6"}, "Make corrections in the label column"),
    ],
)
def test_gradebook_rejects_invalid_correction(export_total, edits, message):
    with pytest.raises(InputError, match=message):
        export_total([make_grade(POINT_RUBRIC, "4").to_row() | edits])


def test_gradebook_withholds_uncorrected_flagged_grade(export_total):
    grade = make_grade(Rubric(levels=[0, 1, 2, 3], max_points=10), "1", review=True)
    with pytest.raises(InputError, match="still flagged"):
        export_total([grade.to_row() | {"points": 3.33}])


def test_gradebook_reports_export_maximum_that_differs(tmp_path, export_total):
    above, below = ([make_grade(POINT_RUBRIC, "4", source_max_points=n)] for n in (6, 10))
    with pytest.raises(InputError, match=r"source_max_points is 6.*--rescale"):
        export_total(above)
    assert export_total(above, rescale=True) == (3, 6)
    assert export_total(below, rescale=True) == (5, 10)
    assert "only 8 of 10" in write_gradebook(below, tmp_path / "b.csv", "canvas").warnings[0]


def test_points_option_leaves_point_scales_alone(export_total):
    grades = [make_grade(POINT_RUBRIC, "1"), make_grade(Rubric(levels=[0, 1]), "1", "q2")]
    assert export_total(grades, points={"0": 0, "1": 4}) == (5, 12)
    with pytest.raises(InputError, match="already points"):
        export_total(grades[:1], points={"0": 0, "1": 4})


def test_read_answers_reads_fractional_ticks_and_maximum():
    frame = pd.DataFrame(
        {"text": "An answer", "Points possible": 8, "tick: mean": ["0,5", "25%", "partial", "yes"]}
    )
    answers = read_answers(frame)
    assert [answer.codes["mean"] for answer in answers] == [0.5, 0.25, 0.5, True]
    assert answers[0].max_points == 8
    with pytest.raises(InputError, match="fraction from 0 to 1"):
        read_answers(frame.assign(**{"tick: mean": 2}))


def test_read_answers_reads_gradescope_rubric_items_as_ticks(tmp_path):
    (tmp_path / "q1.csv").write_text(
        "Assignment Submission ID,SID,Answer,Score,Submission Time,The mean is 10 s,Order matters,"
        "Adjustment,Comments\n"
        "1,s1,It is ten seconds,5.0,2026-01-05,true,false,,\n"
        "Point Values,,,,,5.0,3.0,,\n"
    )
    [answer] = read_answers(tmp_path / "q1.csv")
    assert POINT_RUBRIC.compute_label(answer.codes) == "5"
