import logging

import pytest

from rubricate import RubricateError, read_answers, stream_answers
from rubricate.platform.errors import AmbiguityError
from rubricate.platform.io import duplicate_ids
from rubricate.platform.io.writers import write_table
from rubricate.platform.scales import resolve_item_rubrics


@pytest.fixture
def read_csv(tmp_path):
    def read_content(content, **options):
        (path := tmp_path / "a.csv").write_text(content)
        answers = read_answers(path, **options)
        assert list(stream_answers(path, **options)) == answers
        return answers

    return read_content


def get_ids(answers):
    return [answer.id for answer in answers]


def get_labels(answers):
    return [label for answer in answers for label in answer.marks.values()]


@pytest.mark.parametrize(
    "name", ["Student No.", "Student's Name", "Full Name", "user_id", "Pupil ID", "Student email"]
)
def test_id_column_is_detected(read_csv, name):
    answers = read_csv(f"{name},Answer\n3,oak\n1,birch\n")
    assert [(answer.id, answer.is_numbered) for answer in answers] == [("3", False), ("1", False)]


def test_first_and_last_name_form_the_id(read_csv):
    answers = read_csv("Surname,First name,Answer\nLee,Ann,oak\nLee,Bo,birch\n")
    assert get_ids(answers) == ["Ann Lee", "Bo Lee"]


def test_names_and_email_are_identifiers(read_csv):
    [answer] = read_csv("id,Full Name,Email,class,text\n7,Ann Lee,ann@example.edu,7B,oak\n")
    assert (answer.id, answer.identifiers) == ("7", ("Ann Lee", "ann@example.edu"))


def test_unknown_unique_column_requires_a_choice(read_csv):
    content = "Matrikel,house,comment,text\n31,red,late,oak\n12,red,good,birch\n"
    with pytest.raises(AmbiguityError, match=r"'Matrikel'.*--id") as error:
        read_csv(content)
    assert (error.value.option, error.value.choices) == ("id", ("Matrikel", "none"))
    assert get_ids(read_csv(content, id="Matrikel")) == ["31", "12"]
    numbered_answers = read_csv(content, id="none")
    assert get_ids(numbered_answers) == ["1", "2"]
    assert all(answer.is_numbered for answer in numbered_answers)


def test_summary_names_every_unused_column(read_csv, caplog):
    with caplog.at_level(logging.INFO, "rubricate"):
        read_csv("id,name,house,text,code_rate,score,,\n1,Ann,red,oak,yes,1,late,\n")
    assert "Not used: 'house', column 7." in caplog.messages


@pytest.mark.parametrize(
    "name",
    ["Score (0-3)", "Mark out of 3", "Grade /3", "Points [max 3]", "score_0_3", "Mark (3 pts)"],
)
def test_score_name_may_state_its_scale(read_csv, name):
    assert get_labels(read_csv(f"id,text,{name}\na,oak,1A\nb,birch,3\n")) == ["1A", "3"]


def test_rater_names_may_state_their_scale(read_csv):
    assert get_labels(read_csv("id,text,Rater 1 (0-3),Rater 2 (0-3)\na,oak,1,2\n")) == ["1", "2"]


def test_unknown_score_column_requires_a_choice(read_csv):
    content = "id,text,Ms Lee's mark,grade level\na,oak,1,7\nb,birch,3,7\n"
    with pytest.raises(AmbiguityError, match="--score") as error:
        read_csv(content)
    assert (error.value.option, error.value.choices) == ("score", ("Ms Lee's mark", "none"))
    assert get_labels(read_csv(content, score="Ms Lee's mark")) == ["1", "3"]
    assert get_labels(read_csv(content, score="none")) == []


@pytest.mark.parametrize(
    "rows",
    [
        "Class average,,1.4\n",
        "Total,,4\nAverage (n=3),,1.33\nMax,,3\n",
        "Period 1 median:,n/a,1\n",
        ",Mean,1.4\n",
        ",,1.4\n",
        "id,text,score\n",
    ],
)
def test_summary_rows_are_left_out_at_any_position(read_csv, rows):
    answers = read_csv(f"id,text,score\n{rows}a,average,0\nMax,,0\n{rows}c,total,3\n{rows}")
    assert get_ids(answers) == ["a", "Max", "c"]


def infer_levels(read_csv, labels):
    rows = "".join(f"s{index},oak,{label}\n" for index, label in enumerate(labels))
    rubric = resolve_item_rubrics(read_csv("id,text,score\n" + rows), None)[""]
    return [level.label for level in rubric.levels]


@pytest.mark.parametrize(
    "labels",
    [
        [9, 0, 1, 3],
        [5, *[0, 1, 2, 3] * 10],
        [1.4, *[0, 1, 2, 3] * 3],
        [8, 9, *[0, 1, 2, 3] * 30],
    ],
)
def test_stray_label_is_an_error_naming_its_row(read_csv, labels):
    with pytest.raises(RubricateError, match=r"row [23]: the label (9|5|1\.4|8) is"):
        infer_levels(read_csv, labels)


@pytest.mark.parametrize(
    "labels", [[0, 1, 3], [4, *[0, 1, 2, 3] * 10], [0, *range(5, 11)], [60, 65, 70, 85]]
)
def test_plausible_rare_label_is_a_level(read_csv, labels):
    assert set(map(str, labels)) <= set(infer_levels(read_csv, labels))


def test_duplicate_id_error_names_both_rows(read_csv):
    content = "id,text\nann,oak\nbo,elm\nann ,birch\n"
    with pytest.raises(AmbiguityError, match=r"row 4: .* twice \(a\.csv, row 2\)"):
        read_csv(content)
    assert get_ids(read_csv(content, id="none")) == ["1", "2", "3"]
    assert get_ids(read_csv("id,item,text\nann,1,oak\nann,2,oak\n")) == ["ann", "ann"]


def test_raters_explain_a_duplicate_id_only_with_one_text(read_csv):
    assert len(read_csv("id,text,rater,score\nann,oak,x,1\nann,oak,y,2\n")) == 1
    with pytest.raises(AmbiguityError, match="twice"):
        read_csv("id,text,rater,score\nann,oak,x,1\nann,birch,y,2\n")


def test_hash_collision_is_not_a_duplicate(read_csv, monkeypatch):
    monkeypatch.setattr(duplicate_ids, "hash", lambda _: 1, raising=False)
    assert get_ids(read_csv("id,text\nann,oak\nbo,elm\n")) == ["ann", "bo"]


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("Attempt #", "9", "10"),
        ("Attempt number", "Attempt 1", "Attempt 2"),
        ("submitted", "2026-01-12 10:00:00 UTC", "2026-02-01 09:00:00 UTC"),
        ("submitted", "", "2026-02-01"),
        ("Timestamp", "2026/10/25 2:50:00 AM GMT+2", "2026/10/25 2:10:00 AM GMT+1"),
        ("Timestamp", "9/30/2026 9:00", "10/1/2026 8:00"),
        ("Submitted at", "30.09.2026 09:00", "01.10.2026 08:00"),
        ("Completed", "9 October 2026 9:00 AM", "9 October 2026 1:00 PM"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_last_attempt_is_kept_in_any_row_order(read_csv, name, first, last, step):
    rows = [f"ann,oak,{first}\n", f"ann,birch,{last}\n"][::step]
    assert [answer.text for answer in read_csv(f"id,text,{name}\n" + "".join(rows))] == ["birch"]


def test_day_and_month_order_is_never_guessed(read_csv):
    content = "id,text,timestamp\nann,oak,02/01/2026\nann,birch,01/02/2026\n"
    with pytest.raises(RubricateError, match="day or with the month"):
        read_csv(content)
    assert read_csv(content + "bo,elm,25/01/2026\n")[0].text == "birch"
    assert read_csv(content + "bo,elm,01/25/2026\n")[0].text == "oak"


def test_timestamps_do_not_merge_students_who_share_a_name(read_csv):
    with pytest.raises(AmbiguityError, match="twice"):
        read_csv("name,text,timestamp\nAnn,oak,2026-01-01\nAnn,birch,2026-01-02\n")


@pytest.mark.parametrize(
    "content",
    [
        "id,text,,\nb,birch,,\na,The oak, because it is taller,\n",
        "id,text,,\nb,birch,,\na,about 3,000 feet,\n",
        "id,text,score,\nb,birch,1,\na,The oak,I think,2\n",
        "id,text,score\nb,birch,1\na,The oak, because it is taller\n",
        "id,text,score\nb,birch,1\na,2\n",
        "id,name,text\nb,Bo,birch\na,the oak\n",
        "id,text\na,first line\nsecond line\n",
        "id,text,score\na,first line\nsecond line,2\nb,birch,1\n",
    ],
)
def test_misaligned_row_is_an_error(read_csv, content):
    with pytest.raises(RubricateError, match="row 3"):
        read_csv(content)


def test_row_may_omit_trailing_cells(read_csv):
    answers = read_csv("id,text,score\na,oak,1\nb,birch\nc,elm\n")
    assert ([answer.text for answer in answers], get_labels(answers)) == (
        ["oak", "birch", "elm"],
        ["1"],
    )
    answers = read_csv("id,status,upload,weight,text\na,Graded,5,2,oak\nb,Missing,,2\n")
    assert [answer.text for answer in answers] == ["oak", ""]


def test_data_that_resembles_column_names_is_not_the_header(read_csv):
    content = "id,by,owner,codes,text,coded\ns1,coder1,coder1,Level 2,oak,10/1/2026\n"
    assert get_ids(read_csv(content)) == ["s1"]


def test_escaped_ids_survive_a_round_trip(tmp_path):
    ids = ["-ann", "=bo", "@cy", "'tis", "-1"]
    write_table([{"id": value, "text": "oak"} for value in ids], tmp_path / "a.csv")
    assert get_ids(read_answers(tmp_path / "a.csv")) == ids


def test_html_becomes_text_and_inequality_is_unchanged(read_csv):
    answers = read_csv(
        "id,question,text\n1,<p>Why?</p>,<p>4&nbsp;feet</p>\n2,<p>Why?</p>,a<b and c>d\n"
    )
    assert [answer.text for answer in answers] == ["4 feet", "a<b and c>d"]
    assert answers[0].question == "Why?"


def test_point_columns_fill_answer_fields(read_csv):
    header = "id,text,max_points,other_points,other_max_points,unread\n"
    [answer] = read_csv(header + "a,oak,2,1.5,,plot.png\n")
    assert (answer.max_points, answer.other_points, answer.other_max_points) == (2, 1.5, None)
    assert answer.unread == "plot.png"
    with pytest.raises(RubricateError, match="row 2: 'two' under 'max_points'"):
        read_csv(header + "a,oak,two,,,\n")


def test_invalid_zeros_value_is_rejected(read_csv):
    with pytest.raises(RubricateError, match="expected marks or unmarked"):
        read_csv("id,text\na,oak\n", zeros="yes")
