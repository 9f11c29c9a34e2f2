"""`audit` on a synthetic exam of 30 students, whose marks have known effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from rubricate import Answer, Rubric
from rubricate.audit import audit

MAXIMA = {"q1": 4, "q2": 10, "q3": 20, "q4": 6, "q5": 8, "q6": 12}
PHRASES = {"heat": "heat is lost", "mass": "mass is kept", "time": "time is measured"}
FILLER = ["table", "water", "paper", "light", "clock", "plant", "stone", "glass", "wood", "string"]
RUBRIC = Rubric(
    items={
        item: {
            "max_points": max_points,
            "criteria": [
                {"id": id, "description": phrase, "points": max_points / 4}
                for id, phrase in PHRASES.items()
            ],
        }
        for item, max_points in MAXIMA.items()
    }
)


def make_exam(seed=0, ratios=None, default_ratio=1.0, inverted_item=None, length=0.0):
    """`ratios` maps (item, criterion id) to the multiple of its promised points that it earns."""
    rng, answers = np.random.default_rng(seed), []
    abilities = np.linspace(0.1, 0.9, 30)
    for item, max_points in MAXIMA.items():
        for student, ability in enumerate(abilities[::-1] if item == inverted_item else abilities):
            ids = [id for id in PHRASES if rng.random() < ability]
            word_count = rng.integers(10, 40)
            filler = " ".join(rng.choice(FILLER, word_count - 3 * len(ids)))
            earned = sum((ratios or {}).get((item, id), default_ratio) for id in ids) / 4
            fraction = earned + 0.1 + length * np.log2(word_count / 20) + rng.normal(0, 0.07)
            text = ". ".join([filler, *(PHRASES[id] for id in ids)])
            marks = {"ann": f"{np.clip(fraction, 0, 1) * max_points:.1f}"}
            answers.append(Answer(f"s{student}", text, item, marks))
    return answers


@pytest.fixture(scope="module")
def run_audit(make_grader):
    def audit_exam(answers, rubric=RUBRIC, **options):
        """The model agrees with the raters, so every finding is about the marks."""
        grader = make_grader({}, rubric)
        grader.get_oof_grades = lambda batch: [
            replace(
                grade,
                label=answer.marks["ann"],
                expected_level=grader.rubrics[answer.item].parse_label(answer.marks["ann"]).level,
            )
            for answer, grade in zip(batch, grader.grade(batch), strict=True)
        ]
        return audit(grader, answers, edits=0, explained=0, **options)

    return audit_exam


@pytest.fixture(scope="module")
def faulty_report(run_audit):
    ratios = {("q2", "heat"): 0, ("q3", "mass"): 1.8, ("q3", "time"): 0.4}
    return run_audit(make_exam(ratios=ratios, inverted_item="q5", length=0.06))


def test_injected_faults_are_the_five_findings(faulty_report):
    expected_starts = [
        "Item q2: The raters ignore “heat”. It promises 2.5 points",
        "Item q3: “mass” promises 5 points",
        "Item q3: “time” promises 5 points",
        "Item q5: Students who do well on the other items do worse",
        "With twice as many words",
    ]
    for finding, start in zip(sorted(faulty_report.findings), sorted(expected_starts), strict=True):
        assert finding.startswith(start)


def test_effects_are_in_each_items_points(faulty_report, get_record):
    mass, time = (get_record(faulty_report.criteria, part="q3", id=id) for id in ("mass", "time"))
    assert (mass.verdict, time.verdict) == ("more_than_promised", "less_than_promised")
    assert (mass.promised, mass.unit) == (5, "points")
    assert mass.rater_low < 9 < mass.rater_high
    assert faulty_report.criteria["verdict"].value_counts()["aligned"] == 15


def test_report_is_short(faulty_report):
    assert len(BeautifulSoup(faulty_report.to_html(), "html.parser").body.text.split()) < 2000


def test_faithful_marks_give_no_finding(run_audit, get_record):
    report = run_audit(make_exam())
    total = get_record(report.pooled, statistic="earned_of_promised")
    assert total.low < 1 < total.high
    assert (report.findings, set(report.criteria["verdict"])) == ((), {"aligned"})


def test_shortfall_of_every_criterion_is_one_finding(run_audit):
    report = run_audit(make_exam(default_ratio=0.5))
    assert report.observations["kind"].tolist()[0] == "partial_credit"
    assert "promise" not in set(report.observations["kind"])


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_marks_give_only_the_finding_that_they_are_unrelated(run_audit, seed):
    answers = make_exam(seed, inverted_item="q5", length=0.06)
    indices = pd.Series(range(len(answers))).groupby([answer.item for answer in answers])
    shuffled = [
        replace(answer, marks=answers[index].marks)
        for answer, index in zip(
            answers, indices.transform(np.random.default_rng(seed).permutation), strict=True
        )
    ]
    report = run_audit(shuffled)
    assert report.observations["kind"].tolist() == ["unrelated"]
    assert not (report.criteria["rater_low"] > 0).any()


def test_item_statistics_match_classical_formulas_and_count_blank_answers(run_audit, get_record):
    answers = make_exam()
    answers[29] = replace(answers[29], text="", marks={"ann": "0"})
    matrix = pd.DataFrame(np.reshape([float(answer.marks["ann"]) for answer in answers], (6, 30)).T)
    anonymous = [replace(answer, id=str(index)) for index, answer in enumerate(answers)]
    report = run_audit(anonymous, student=[answer.id for answer in answers])
    first = get_record(report.items, item="q1")
    assert first.difficulty == pytest.approx(matrix[0].mean() / 4)
    assert first.discrimination == pytest.approx(matrix[0].corr(matrix.sum(axis=1) - matrix[0]))
    assert get_record(report.pooled, statistic="cronbach_alpha").value == pytest.approx(
        6 / 5 * (1 - matrix.var().sum() / matrix.sum(axis=1).var())
    )
    assert run_audit(anonymous).items["discrimination"].isna().all()


def test_references_are_audited_on_key_points_that_promise_nothing(run_audit):
    rubric = Rubric(
        items={
            item: {"max_points": points, "references": PHRASES["heat"]}
            for item, points in MAXIMA.items()
        }
    )
    criteria = run_audit(
        make_exam(ratios={(item, "heat"): 2 for item in MAXIMA}, default_ratio=0.2), rubric
    ).criteria
    assert criteria["key_point"].tolist() == [True] * 6
    assert criteria["promised"].isna().all()
    assert set(criteria["verdict"]) == {"aligned"}


def test_half_ticks_keep_the_promise(run_audit, get_record):
    answers = [
        replace(
            answer, codes={phrase: 0.5 * (phrase in answer.text) for phrase in PHRASES.values()}
        )
        for answer in make_exam(default_ratio=0.5)
    ]
    assert get_record(run_audit(answers).pooled, statistic="earned_of_promised").low > 0.7


def test_rater_disagreement_is_flagged_for_its_item(run_audit):
    answers = [
        replace(
            answer,
            marks={**answer.marks, "bo": "0" if answer.item == "q3" else answer.marks["ann"]},
        )
        for answer in make_exam()
    ]
    observations = run_audit(answers).observations
    assert observations.query("kind == 'rater_disagreement'")["part"].tolist() == ["q3"]
