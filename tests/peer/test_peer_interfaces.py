"""End-to-end tests of the peer commands and the Streamlit page."""

import csv
import re
from html import unescape
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

from rubricate import peer
from rubricate.app.cli.peer import peer_app
from rubricate.app.views.peer_display import OPTION_LABELS
from rubricate.app.workspace import Workspace
from rubricate.app.workspace.state import StoredFile
from rubricate.platform.errors import InputError, OutputError
from rubricate.platform.io.pipeline import read_answers
from rubricate.platform.io.writers import write_table


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_command(command):
    result = CliRunner().invoke(peer_app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_assign_rank_and_levels_commands_produce_training_file(working_directory):
    student_ids = [f"{number:03}" for number in range(30)]
    write_table(
        [{"id": student_id, "text": f"Answer, {student_id}"} for student_id in student_ids],
        "answers.csv",
    )
    write_table([{"id": "005", "label": "2"}, {"id": "024", "label": "1A"}], "anchors.csv")
    write_table(
        [{"id": student_id, "expected_level": -int(student_id)} for student_id in student_ids],
        "grades.csv",
    )
    run_command("assign answers.csv -k 5 --out bundles.csv")
    rows = read_csv_rows(working_directory / "bundles.csv")
    rows.sort(key=lambda row: (row["grader"], row["submission"]))
    rated_rows = [row | {"rank": index % 5 + 1} for index, row in enumerate(rows)]
    write_table(rated_rows, "bundles.csv")

    run_command("rank bundles.csv --out r.csv --graders-out g.csv --next-out n.csv --plot p.svg")
    ranking_rows = read_csv_rows(working_directory / "r.csv")
    assert list(ranking_rows[0])[:5] == ["submission", "rank", "score", "rank_low", "rank_high"]
    assert max(abs(int(row["submission"]) + 1 - int(row["rank"])) for row in ranking_rows) < 6
    assert (
        sorted(row["grader"] for row in read_csv_rows(working_directory / "g.csv")) == student_ids
    )
    assert {row["first"] for row in read_csv_rows(working_directory / "n.csv")} < set(student_ids)
    assert "<svg" in (working_directory / "p.svg").read_text(encoding="utf-8")

    run_command(
        "levels bundles.csv --anchors anchors.csv --answers answers.csv "
        "--machine grades.csv --out s.csv"
    )
    labeled_answers = read_answers("s.csv")
    assert [(answer.id, answer.text) for answer in labeled_answers] == [
        (student_id, f"Answer, {student_id}") for student_id in student_ids
    ]
    expected_labels = ["2"] * 15 + ["1"] * 9 + ["1A"] + ["1"] * 5
    assert [answer.marks["score"] for answer in labeled_answers] == expected_labels


@pytest.mark.parametrize(
    "command",
    [
        "rank marks.csv --out marks.csv",
        "rank marks.csv --out a.csv --graders-out a.csv",
        "rank marks.csv --out a.csv --plot a.gif",
        "assign --students 10 --out marks.csv",
    ],
)
def test_commands_reject_invalid_output_path_before_writing(working_directory, command):
    text = "grader,submission,rank\ng,a,1\ng,b,2\n"
    (working_directory / "marks.csv").write_text(text)
    with pytest.raises(OutputError):
        run_command(command)
    assert [path.read_text() for path in working_directory.iterdir()] == [text]


def test_rank_command_sanitizes_terminal_escapes_from_ids(working_directory):
    (working_directory / "marks.csv").write_text(
        "grader,submission,rank\ng,\x1b[2Ja,1\ng,\x1b[2JA,2\n"
    )
    result = run_command("rank marks.csv --out r.csv --method borda --no-intervals")
    assert "[2Ja" in result.stdout
    assert "[2Ja" in result.stderr
    assert "\x1b" not in result.output


@pytest.mark.parametrize("method", ["auto", "borda"])
def test_rank_command_suggests_pairs_and_omits_interval_columns(working_directory, method):
    (working_directory / "reviews.pgf").write_text("t g a > b > c\nt h b > a > c\nt i d > e\n")
    command = f"rank reviews.pgf --method {method}"
    run_command(f"{command} --out default.csv --next-out expected_pairs.csv")
    run_command(f"{command} --out expected_ranks.csv --no-intervals")

    result = run_command(f"{command} --out ranks.csv --no-intervals --next-out pairs.csv")
    pairs = read_csv_rows(working_directory / "pairs.csv")
    assert pairs[0]["reason"] == "joins two groups"
    assert pairs == read_csv_rows(working_directory / "expected_pairs.csv")
    ranks = read_csv_rows(working_directory / "ranks.csv")
    assert ranks == read_csv_rows(working_directory / "expected_ranks.csv")
    assert "rank_low" not in ranks[0]
    assert "rank_low" not in result.stdout


def test_rank_command_plots_and_omits_interval_columns(working_directory):
    (working_directory / "reviews.pgf").write_text("t g a > b > c\n")
    run_command("rank reviews.pgf --out ranks.csv --no-intervals --plot plot.svg")
    assert "<svg" in (working_directory / "plot.svg").read_text(encoding="utf-8")
    assert "rank_low" not in read_csv_rows(working_directory / "ranks.csv")[0]


def test_simulate_command_writes_one_row_per_method(working_directory):
    run_command("simulate -n 50 -k 4 --trials 2 --method borda --method rsd --out study.csv")
    outcomes = read_csv_rows(working_directory / "study.csv")
    assert [(row["method"], row["students"]) for row in outcomes] == [
        ("borda", "50"),
        ("rsd", "50"),
    ]
    assert all(float(row["pairs_recovered"]) > 75 for row in outcomes)


def create_rank_page(directory, reviews_file):
    store = Workspace(directory).state
    store.set_value("peer/section", "Rank")
    store.set_files("peer/reviews", [reviews_file])
    script = (
        "from rubricate.app.views.peer import Workspace, render_page\n"
        f"render_page(Workspace({str(directory)!r}))"
    )
    return AppTest.from_string(script, default_timeout=60)


def test_peer_page_renders_ids_and_errors_as_plain_text(tmp_path):
    page = create_rank_page(tmp_path, StoredFile("a.pgf", b"t g $x$ > *b*")).run()
    assert list(page.dataframe[0].value["submission"]) == ["$x$", "*b*"]
    page = create_rank_page(tmp_path, StoredFile("a.pgf", b"t g *b* > *b*")).run()
    assert "'*b*' twice" in unescape(page.get("html")[-1].proto.body)


@pytest.mark.parametrize(
    "command", ["rank marks.csv", "levels marks.csv --anchors ids.csv --answers ids.csv"]
)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "row 4: submission 'A' differs"),
        ("--roster ids.csv", "row 4: submission 'A' is not on the roster"),
        ("--assignment bundles.csv", "row 3: submission 'b' is not in the bundle"),
        ("--exact-ids --max-score 8", "row 3: score 9 is above"),
        ("--exact-ids --min-score 8", "row 2: score 7 is below"),
    ],
)
def test_commands_validate_reviews_before_writing(working_directory, command, options, message):
    (working_directory / "marks.csv").write_text(
        "grader,submission,score\ng,a,7\ng,b,9\nh,A,8\ni,a,8\n"
    )
    (working_directory / "ids.csv").write_text("id,text,label\na,One,0\nb,Two,1\n")
    (working_directory / "bundles.csv").write_text("grader,submission,rank\ng,a,\n")
    with pytest.raises(InputError, match=message):
        run_command(f"{command} {options} --out result.csv")
    assert not (working_directory / "result.csv").exists()


def test_peer_page_validates_reviews_and_names_controls_instead_of_flags(tmp_path):
    reviews = b"grader,submission,score\ng,a,7\ng,b,8\nh,A,65\n"
    page = create_rank_page(tmp_path, StoredFile("a.csv", reviews))

    def get_page_text():
        return unescape(" ".join(element.proto.body for element in page.run().get("html")))

    assert "use “Accept similar ids”" in get_page_text()
    page.checkbox[0].check()
    assert "row 4: score 65" in get_page_text()
    assert "with “Highest valid score”" in get_page_text()
    page.number_input[1].set_value(100).run()
    assert len(page.dataframe[0].value) == 3
    Workspace(tmp_path).state.set_files("peer/check_roster", [StoredFile("r.csv", b"id\na\nb\n")])
    assert "not on the roster" in get_page_text()
    assert not page.dataframe


def test_peer_page_has_a_label_for_every_flag_in_peer_messages():
    source = "".join(path.read_text("utf-8") for path in Path(peer.__path__[0]).rglob("*.py"))
    # The page always computes intervals.
    assert set(re.findall(r"--[a-z][a-z-]+", source)) - OPTION_LABELS.keys() == {"--intervals"}


@pytest.mark.parametrize(
    "reviews",
    ["t g a > b\nt h c > d\n", "t g a (8) > b (6)\nt h c (8) > d (6)\n"],
    ids=["ranks", "scores"],
)
@pytest.mark.parametrize("reply", ["first", "second"])
def test_follow_up_replies_join_groups_and_decide_their_order(working_directory, reviews, reply):
    (working_directory / "reviews.pgf").write_text(reviews)
    run_command("rank reviews.pgf --out before.csv --next-out pairs.csv")
    pair = read_csv_rows(working_directory / "pairs.csv")[0]
    write_table([pair | {"better": reply.title()}], "replies.csv")
    result = run_command("rank reviews.pgf --out after.csv --follow-up replies.csv")
    assert ("bias-noise" in result.output) == ("(8)" in reviews)
    rows = read_csv_rows(working_directory / "after.csv")
    assert {row["group"] for row in rows} == {"1"}
    order = [row["submission"] for row in rows]
    assert min(pair["first"], pair["second"], key=order.index) == pair[reply]


def test_later_follow_up_file_replaces_reply_to_same_pair(working_directory):
    (working_directory / "reviews.pgf").write_text("t g a > b\n")
    for reply in "ab":
        write_table([{"first": "a", "second": "b", "task": "t", "better": reply}], f"{reply}.csv")
    reviews = peer.read_reviews("reviews.pgf", follow_ups=["a.csv", "b.csv"])
    assert reviews.submission_indices.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,b,", "has no replies"),
        ("a,b,maybe", "row 2: 'better' is 'maybe'"),
        ("a,z,tie", "row 2: 'z' is not a submission"),
        ("a,a,first", "rates 'a' twice"),
    ],
)
def test_invalid_follow_up_is_rejected_with_its_row(working_directory, row, message):
    (working_directory / "reviews.csv").write_text("grader,submission,rank\ng,a,1\ng,b,2\n")
    (working_directory / "replies.csv").write_text(f"first,second,better\n{row}\n")
    with pytest.raises(InputError, match=message):
        peer.read_reviews("reviews.csv", follow_ups="replies.csv")
