"""Mistyped ids, ranks and scores in review files, and gradebooks as rosters."""

import numpy as np
import pandas as pd
import pytest

from rubricate.peer import assign, read_anchors, read_machine_grades, read_reviews, read_roster
from rubricate.platform.errors import InputError
from rubricate.platform.io.writers import write_table

STUDENT_IDS = [f"{number:05}" for number in range(11, 39)] + ["ann", "bob"]
ASSIGNMENT = assign(STUDENT_IDS)
CANVAS_GRADEBOOK = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Essay (41)\n"
    ",,,,,Manual Posting\n"
    "    Points Possible,,,,,10\n"
    '"Ash, Al",101,0071,al,A,\n'
    '"Bay, Bo",102,0072,bo,A,\n'
    '"Cole, Cy",103,0073,cy,A,\n'
    f'"Student, Test",199,,{"a1" * 20},A,\n'
)


@pytest.fixture
def rows():
    return [row | {"rank": index % 6 + 1} for index, row in enumerate(ASSIGNMENT.to_rows())]


def read_rows(rows, tmp_path, **options):
    write_table(rows, tmp_path / "reviews.csv")
    return read_reviews(tmp_path / "reviews.csv", **options)


def replace_first_id(rows, role, student_id, typo):
    """Return the spreadsheet row number of the replaced id."""
    index = [row[role] for row in rows].index(student_id)
    rows[index][role] = typo
    return index + 2


def read_scores(scores, **options):
    frame = pd.DataFrame({"score": scores})
    return read_reviews(frame.assign(grader=frame.index // 3, submission=frame.index), **options)


@pytest.mark.parametrize("role", ["grader", "submission"])
@pytest.mark.parametrize("options", [{}, {"roster": STUDENT_IDS}, {"assignment": ASSIGNMENT}])
@pytest.mark.parametrize(
    ("student_id", "typo"),
    [("00022", "22"), ("00022", "22.0"), ("ann", "Ann"), ("00019", "00091"), ("bob", "bobb")],
)
def test_mistyped_id_error_names_row_and_correction(
    rows, tmp_path, role, options, student_id, typo
):
    row_number = replace_first_id(rows, role, student_id, typo)
    with pytest.raises(InputError, match=f"row {row_number}: {role} '{typo}'.*'{student_id}'"):
        read_rows(rows, tmp_path, **options)


def test_grader_variant_in_every_row_of_bundle_is_rejected(rows, tmp_path):
    for _ in range(6):
        replace_first_id(rows, "grader", "00022", "22")
    with pytest.raises(InputError, match="grader '22' differs from '00022'"):
        read_rows(rows, tmp_path)


@pytest.mark.parametrize("options", [{"exact_ids": True}, {"roster": [*STUDENT_IDS, "22"]}])
def test_confirmed_variant_is_distinct_submission(rows, tmp_path, options):
    replace_first_id(rows, "submission", "00022", "22")
    assert read_rows(rows, tmp_path, **options).submission_count == 31


def test_unmatched_singleton_id_is_reported(rows, tmp_path):
    row_number = replace_first_id(rows, "submission", "ann", "zed")
    assert f"'zed' (reviews.csv, row {row_number})" in read_rows(rows, tmp_path).notes[-1]


def test_variant_of_unrated_submission_is_rejected(tmp_path):
    (tmp_path / "a.csv").write_text("grader,submission,score\ng,007,\ng,008,1\nh,7,2\n")
    with pytest.raises(InputError, match="row 4: submission '7' differs from '007'"):
        read_reviews(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t g a > b\nt h a > c\nt i A > c", "line 3: submission 'A'"),
        ("t g a > b\nT h a > b", "task"),
    ],
)
def test_pgf_variants_are_rejected(tmp_path, text, message):
    (tmp_path / "a.pgf").write_text(text)
    with pytest.raises(InputError, match=message):
        read_reviews(tmp_path / "a.pgf")


def test_assignment_file_rejects_other_student_on_roster(rows, tmp_path):
    write_table(ASSIGNMENT.to_rows(), tmp_path / "bundles.csv")
    assert read_rows(rows, tmp_path, assignment=tmp_path / "bundles.csv").rating_count == 180
    rows[0]["submission"] = rows[0]["grader"]
    with pytest.raises(InputError, match=r"row 2: submission .* is not in the bundle"):
        read_rows(rows, tmp_path, assignment=tmp_path / "bundles.csv")


@pytest.mark.parametrize("seed", range(10))
def test_incomplete_reviews_are_accepted(rows, tmp_path, seed):
    rng = np.random.default_rng(seed)
    absent_graders = rng.choice(STUDENT_IDS, seed, replace=False)
    rows = [
        row | {"rank": None} if rng.random() < 0.2 else row
        for row in rows
        if row["grader"] not in absent_graders
    ]
    expected_count = sum(row["rank"] is not None for row in rows)
    assert read_rows(rows, tmp_path).rating_count == expected_count


@pytest.mark.parametrize("rank", [11, 7, 0, -2])
def test_rank_outside_bundle_is_rejected(rows, tmp_path, rank):
    rows[8]["rank"] = rank
    with pytest.raises(InputError, match=f"row 10: rank {rank} .* from 1 to 6"):
        read_rows(rows, tmp_path)


@pytest.mark.parametrize("ranks", [[1, 1, 3, 4, 4, 6], [1.5, 1.5, 3, 4, 5, 6], range(6)])
def test_tied_and_zero_based_ranks_are_accepted(rows, tmp_path, ranks):
    rows = [row | {"rank": ranks[row["rank"] - 1]} for row in rows]
    assert read_rows(rows, tmp_path).rating_count == 180


def test_assignment_supplies_size_of_bundle_with_deleted_row(rows, tmp_path):
    with pytest.raises(InputError, match="row 6: rank 6"):
        read_rows(rows[1:], tmp_path)
    assert read_rows(rows[1:], tmp_path, assignment=ASSIGNMENT).rating_count == 179


@pytest.mark.parametrize(
    ("scores", "options"),
    [
        ([6, 85, 9.5, 7, 8, 10], {"max_score": 100}),
        ([6, 85, 9.5, 7, 8, 10, 75], {"max_score": 100}),
        ([7, 80, 8], {"max_score": 100}),
        ([3, 9, *[1, 2, 3, 4, 5] * 6], {"max_score": 10}),
        ([6, -7, 9.5, 7, 8, 10], {"min_score": -10}),
    ],
)
def test_outlier_score_is_rejected_unless_scale_includes_it(scores, options):
    with pytest.raises(InputError, match=f"score {scores[1]} is far"):
        read_scores(scores)
    assert sorted(read_scores(scores, **options).scores) == sorted(scores)


@pytest.mark.parametrize(
    "scores",
    [[0, 0, 0, 0, 0, 10], [1, 2, 10], [8, 8.5, 8, 8, 8.5, 10], [-2, 0, 1, 2, 2, 1], [0, 5, 10] * 9],
)
def test_plausible_scores_are_accepted(scores):
    assert sorted(read_scores(scores).scores) == sorted(scores)


def test_isolated_low_score_is_reported_and_rejected_below_min_score():
    scores = [85, 8.5, 90, 75, 95, 80]
    assert "score 8.5 is far below" in read_scores(scores).notes[-1]
    with pytest.raises(InputError, match=r"score 8\.5 is below --min-score 50"):
        read_scores(scores, min_score=50)


def test_scores_are_checked_per_task(tmp_path):
    lines = [f"t1 g{index} a (9) > b (7)" for index in range(20)] + ["t2 g1 a (90) > b (70)"]
    (tmp_path / "a.pgf").write_text("\n".join(lines))
    assert read_reviews(tmp_path / "a.pgf").rating_count == 42


def test_read_roster_omits_canvas_rows_that_are_not_students(tmp_path):
    (tmp_path / "canvas.csv").write_text(CANVAS_GRADEBOOK)
    assert read_roster(tmp_path / "canvas.csv") == ["101", "102", "103"]
    assert read_roster(tmp_path / "canvas.csv", "SIS User ID") == ["0071", "0072", "0073"]


def test_read_roster_accepts_custom_id_column(tmp_path):
    (tmp_path / "roster.csv").write_text("code,name\nx1,Al\nx2,\n")
    assert read_roster(tmp_path / "roster.csv", "code") == ["x1", "x2"]


def test_roster_option_uses_matching_gradebook_column(tmp_path):
    roster = tmp_path / "canvas.csv"
    roster.write_text(CANVAS_GRADEBOOK)
    rows = [{"grader": "al", "submission": id, "score": 1} for id in ("0072", "0073")]
    assert "submission of any review: 0071." in read_rows(rows, tmp_path, roster=roster).notes[-1]
    rows[1]["submission"] = "73"
    with pytest.raises(InputError, match=r"row 3: submission '73'.*'0073'"):
        read_rows(rows, tmp_path, roster=roster)
    with pytest.raises(InputError, match="nor any other id is on the roster"):
        read_rows(rows, tmp_path, roster=["x", "y"])


@pytest.mark.parametrize("reader", [read_anchors, read_machine_grades])
def test_anchor_and_machine_id_errors_name_row_and_correction(tmp_path, reader):
    (tmp_path / "a.csv").write_text("id,label,expected_level\nann,1,1\n22,2,2\n")
    with pytest.raises(InputError, match=r"row 3: id '22'.*'00022'"):
        reader(tmp_path / "a.csv", STUDENT_IDS)
