"""`evaluate` in points: unrounded marks, exams with several maxima, and the sources of a gap."""

import numpy as np
import pandas as pd
import pytest

from rubricate import Answer, Rubric
from rubricate.audit import evaluate, evaluate_scores

MAXIMA = {"a": 2, "b": 10, "c": 40}
EXAM_RUBRIC = Rubric(items={item: {"max_points": points} for item, points in MAXIMA.items()})
WORDS = ["table", "water", "paper", "light", "clock", "plant", "stone", "glass", "wood", "string"]


@pytest.fixture(scope="module")
def exam():
    """The machine knows each item's difficulty, and little about the answers."""
    rng = np.random.default_rng(0)
    rows = []
    for (item, max_points), easiness in zip(MAXIMA.items(), (0.8, 0.25, 0.55), strict=True):
        for student in range(30):
            fractions = np.clip(easiness + rng.normal(0, 0.08, 2), 0, 1)
            score, machine = (fractions * max_points).round(2)
            rows.append((f"s{student}", item, score, machine, max_points))
    return pd.DataFrame(rows, columns=["id", "item", "score", "machine", "top"])


@pytest.fixture(scope="module")
def exam_report(exam):
    return evaluate_scores("machine", exam, rubric=EXAM_RUBRIC)


def get_values(table, **filters):
    rows = [row for row in table.to_dict("records") if filters.items() <= row.items()]
    return {row["statistic"]: row["value"] for row in rows}


def test_exam_is_one_part_with_errors_in_unrounded_points(exam, exam_report):
    values = get_values(exam_report.agreement, role="judged")
    errors = exam["machine"] - exam["score"]
    assert set(exam_report.agreement["part"]) == {""}
    assert [values[name] for name in ("human_mean", "rmse", "mae", "adjacent")] == pytest.approx(
        [
            exam["score"].mean(),
            (errors**2).mean() ** 0.5,
            errors.abs().mean(),
            (errors.abs() <= 1).mean(),
        ]
    )
    assert exam_report.predictions["consensus"].astype(float).tolist() == exam["score"].tolist()
    assert get_values(exam_report.items, item="c")["mean"] == pytest.approx(
        exam["machine"][60:].mean()
    )
    assert "out of 40" in exam_report.to_html()


def test_totals_cover_only_students_with_every_item(exam):
    totals = exam.query("id != 's0'").groupby("id")[["score", "machine"]].sum()
    report = evaluate_scores("machine", exam[1:], rubric=EXAM_RUBRIC)
    rmse = ((totals["machine"] - totals["score"]) ** 2).mean() ** 0.5
    assert get_values(report.totals, count=29, max_points=52)["rmse"] == pytest.approx(rmse)


def test_within_item_correlation_removes_item_difficulty(exam, exam_report):
    fractions = exam[["score", "machine"]].div(exam["top"], axis=0)
    centered = fractions - fractions.groupby(exam["item"]).transform("mean")
    values = get_values(exam_report.agreement, role="judged")
    assert values["r"] == pytest.approx(fractions.corr().iloc[0, 1])
    assert values["within_r"] == pytest.approx(centered.corr().iloc[0, 1])
    assert abs(values["within_r"]) < 0.25 < 0.85 < values["r"]
    assert any(finding.startswith("Within an item") for finding in exam_report.findings)


def test_grader_scores_and_rater_severity_are_in_points(make_grader, get_record):
    answers = [
        Answer(f"s{index}", "good" if index % 2 else "poor", item, {"ann": mark, "bo": "0"})
        for index in range(20)
        for item, mark in (("a", "1.1"), ("b", "2.1"))
    ]
    # The fake grader gives the level index 1 or 4, and the steps are 0.25 and 0.5.
    report = evaluate(make_grader({"good": 3}, EXAM_RUBRIC), answers)
    assert report.predictions["unrounded"].tolist()[:4] == [0.25, 0.5, 1, 2]
    assert get_values(report.agreement, role="judged")["human_mean"] == pytest.approx(0.8)
    assert get_record(report.raters, rater="bo", statistic="severity").value == pytest.approx(1.6)
    assert "bo marks 1.6 points below the others." in report.findings
    assert "Marks most worth a second look" in report.to_html()


def test_group_size_counts_students_and_not_answers(exam):
    tutors = ["Small" if int(id[1:]) < 8 else "Large" for id in exam["id"]]
    report = evaluate_scores("machine", exam, rubric=EXAM_RUBRIC, by={"tutor": tutors})
    assert set(report.fairness["group"]) == set(report.gap_sources["group"]) == {"Large"}


def evaluate_planted_gap(misspelling_penalty=0.0, group_penalty=0.0, ability_gap=0.0, slope=1.0):
    """Group B misspells more and writes less. Only the arguments affect the machine's error."""
    rng = np.random.default_rng(0)
    rows = []
    for index in range(400):
        is_b = index % 4 == 0
        words = list(rng.choice(WORDS, rng.integers(20, 40 if is_b else 60)))
        typo_count = rng.binomial(len(words), rng.uniform(0, 0.4 if is_b else 0.1))
        words[:typo_count] = ["".join(rng.choice(list("qxzjk"), 6)) for _ in range(typo_count)]
        score = rng.uniform(4, 9) - ability_gap * is_b
        machine = 6 + slope * (score - 6) + rng.normal(0, 0.3) - group_penalty * is_b
        machine -= misspelling_penalty * typo_count / len(words)
        rows.append((" ".join(words), round(score, 1), round(machine, 2), "AB"[is_b]))
    table = pd.DataFrame(rows, columns=["text", "score", "machine", "school"])
    return evaluate_scores("machine", table, rubric=Rubric(max_points=10), by="school")


@pytest.mark.parametrize(
    ("planted", "expected_source", "expected_text"),
    [
        ({"misspelling_penalty": 4}, "misspelling", "have more misspellings"),
        ({"group_penalty": 0.6}, "unexplained", "is unexplained"),
        ({"ability_gap": -1, "slope": 0.5}, "marks", "lean towards the mean"),
    ],
)
def test_gap_is_attributed_only_to_its_planted_source(
    planted, expected_source, expected_text, get_record
):
    report = evaluate_planted_gap(**planted)
    sources = report.gap_sources.query("group == 'B'")
    smd = get_record(report.fairness, group="B", statistic="smd").value
    assert sources["value"].sum() == pytest.approx(smd)
    assert set(sources.query("notable")["source"]) - {"shared"} == {expected_source}
    assert get_record(sources, source=expected_source).value / smd > 0.4
    assert expected_text in " ".join(report.findings)
    assert "What accounts for each group" in report.to_html()
