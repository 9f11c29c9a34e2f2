import pandas as pd
import pytest

from rubricate.peer import Reviews, rank, read_machine_grades, read_reviews
from rubricate.platform.errors import InputError

RANKS_CSV = "grader,submission,rank\ng,007,1\ng,7,2\ng,1E1,2\nh,7,1\nh,NA,2\n"
SCORED_REVIEWS = Reviews.from_scores({"g@x.org": {"1": 4.5, "2": 2}, "h@x.org": {"2": 3, "3": 1}})


@pytest.fixture
def write_file(tmp_path):
    def write_text_file(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding, newline="")
        return tmp_path / name

    return write_text_file


def compute_standings(reviews):
    return [
        (standing.submission, standing.rank, standing.score)
        for standing in rank(reviews, intervals=False).standings
    ]


def build_cmt_export(*questions):
    def format_cells(*values):
        return "".join(f'<Cell><Data ss:Type="String">{value}</Data></Cell>' for value in values)

    column_names = [
        f"{question} (Overall\n(1 to 5){suffix})"
        for question in questions
        for suffix in ("", " - Value")
    ]
    ratings = [("1", "g", 4.5), ("2", "g", 2), ("2", "h", 3), ("3", "h", 1)]
    rows = "".join(
        f'<Row>{format_cells(paper)}<Cell ss:Index="3"><Data>{reviewer}@x.org</Data></Cell>'
        f"{format_cells(*['Fair', score] * len(questions))}</Row>"
        for paper, reviewer, score in ratings
    )
    namespace = '"urn:schemas-microsoft-com:office:spreadsheet"'
    return (
        f'<?xml version="1.0" encoding="utf-8"?>'
        f"<Workbook xmlns={namespace} xmlns:ss={namespace}><Styles/>"
        f'<Worksheet><Table><Row>{format_cells("A conference")}</Row><Row ss:Index="3">'
        f"{format_cells('Paper ID', 'Reviewer Name', 'Reviewer Email', *column_names)}</Row>{rows}"
        "</Table></Worksheet></Workbook>"
    )


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("plain.csv", RANKS_CSV, "utf-8"),
        (
            "excel.csv",
            "Week 3\r\n\r\n" + RANKS_CSV.replace(",", ";").replace("rank", "RANK"),
            "utf-16",
        ),
        ("tabs.txt", RANKS_CSV.replace(",", "\t") + "\t\t\n", "utf-8-sig"),
        ("plain.pgf", "t g 007 > 7 = 1E1\nt h 7 > NA\n", "utf-8"),
        ("typed.txt", "# week 3\r\n\r\nt\th  7>NA \r\nt g 007 > 1E1 ? 7", "utf-16"),
    ],
)
def test_read_reviews_gives_same_rankings_for_every_format(write_file, name, text, encoding):
    expected = Reviews.from_rankings({"g": ["007", ("7", "1E1")], "h": ["7", "NA"]})
    reviews = read_reviews(write_file(name, text, encoding))
    assert compute_standings(reviews) == compute_standings(expected)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("Reviews.xls", build_cmt_export("Q2"), {}),
        ("Reviews.xls", build_cmt_export("Q1", "Q2"), {"score": "q2"}),
        ("scores.pgf", "t g 1 (4.5) > 2 (2)\nt h 2 [3] > 3 [1]", {}),
        ("comma.csv", "reviewer;paper;rating\ng;1;4,5\ng;2;2\nh;2;3\nh;3;1\n", {}),
        (
            "named.csv",
            "by,of,stars,rank\ng,1,4.5,2\ng,2,2,1\nh,2,3,\nh,3,1,\n",
            {"grader": "by", "submission": "of", "score": "stars"},
        ),
    ],
)
def test_read_reviews_gives_same_scores_for_every_format(write_file, name, text, options):
    reviews = read_reviews(write_file(name, text), **options)
    assert compute_standings(reviews) == compute_standings(SCORED_REVIEWS)


def test_read_reviews_accepts_dataframe_and_rank_option_ignores_scores():
    frame = pd.DataFrame({"grader": "g", "submission": [1, 2], "rank": [1, 2], "score": [0, 9]})
    assert compute_standings(read_reviews(frame))[0][0] == "2"
    assert compute_standings(read_reviews(frame, rank="rank"))[0][0] == "1"


def test_read_reviews_parses_cmt_comparisons_as_pairs(write_file):
    text = (
        "Reviewer Email\tLeft\tOperator\tRight\r\ng\t1\tPreferredOver\t2\r\ng\t2\tComparable\t3\r\n"
    )
    expected = read_reviews(write_file("same.pgf", "t g 1 > 2\nt g 2 = 3"))
    reviews = read_reviews(write_file("pairs.txt", text))
    assert compute_standings(reviews) == compute_standings(expected)


def test_tasks_are_ranked_separately_and_only_selects_one(write_file):
    path = write_file("tasks.pgf", "t10 g a > b\nt2 g b > a\n")
    standings = rank(read_reviews(path)).standings
    assert [(standing.task, standing.submission, standing.rank) for standing in standings] == [
        ("t2", "b", 1),
        ("t2", "a", 2),
        ("t10", "a", 1),
        ("t10", "b", 2),
    ]
    assert read_reviews(path, only="t2").tasks == ("t2", "t2")
    with pytest.raises(InputError, match="The tasks are: t10, t2"):
        read_reviews(path, only="t3")


def test_read_reviews_reports_blank_ratings_self_ratings_and_near_duplicate_ids(write_file):
    notes = " ".join(read_reviews(write_file("gaps.csv", RANKS_CSV + "i,z,\n7,7,1\n")).notes)
    assert "no mark: 7." in notes
    assert "no rank: z." in notes
    assert "different submissions: 007 and 7." in notes
    assert "their own id: 7." in notes


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.pgf", "t g a > b\nt h a b\n", "line 2 is not a ranking"),
        ("a.pgf", "g a > b\n", "line 1 is not a ranking"),
        ("a.pgf", "t g a < b\n", "line 1 is not a ranking"),
        ("a.pgf", "t g a > b > a\n", "line 1: grader 'g' rates 'a' twice"),
        ("a.pgf", "t g a > b\nt g a>b\n", "line 2 repeats line 1"),
        ("a.pgf", "\n", "no reviews"),
        ("a.csv", RANKS_CSV + "h,7,3\n", "row 7: grader 'h' rates '7' twice"),
        ("a.csv", RANKS_CSV + "h,8,first\n", "row 7: 'first' is not a valid number"),
        ("a.csv", RANKS_CSV + 'h,8,"1,000"\n', "row 7: '1,000' is not a valid number"),
        ("a.csv", RANKS_CSV + "h,8,1e999\n", "row 7: .* must be a number between"),
        ("a.csv", RANKS_CSV + ",8,1\n", "row 7 has no value in column 'grader'"),
        ("a.csv", "grader,submission,rank\ng,a,\n", "no ranks or scores"),
        ("a.csv", "grader,submission,rank,score\ng,a,1,2\ng,b,,1\n", "row 3 has a score but no"),
        ("a.csv", "grader,rater,submission,rank\ng,h,a,1\n", "several .* --grader"),
        ("a.csv", "who,submission,rank\ng,a,1\n", "no grader column.* --grader"),
        ("a.csv", "grader,left,operator,right\ng,a,beats,b\n", "row 2: unknown operator"),
        ("a.xls", build_cmt_export("Q1", "Q2"), "--score Q1"),
        ("a.xls", build_cmt_export("Q1")[:-40], "not a valid XML spreadsheet"),
        ("a.xls", "<!DOCTYPE html><html/>", "DOCTYPE"),
    ],
    ids=lambda value: value[:20],
)
def test_read_reviews_error_reports_location_and_cause(write_file, name, text, message):
    with pytest.raises(InputError, match=message):
        read_reviews(write_file(name, text))


def test_read_machine_grades_maps_unique_ids_to_expected_levels(write_file):
    text = "id,label,level,expected_level\n007,1B,1,1.25\n7,0,0,0.1\nblank,,,\n"
    assert read_machine_grades(write_file("grades.csv", text)) == {"007": 1.25, "7": 0.1}
    with pytest.raises(InputError, match="row 5 repeats the id '7' of row 3"):
        read_machine_grades(write_file("grades.csv", text + "7,0,0,0.2\n"))
