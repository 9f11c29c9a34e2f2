"""`evaluate` and `evaluate_scores`: splits, baselines, standards, fairness and errors."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rubricate import Answer, RubricateError
from rubricate.audit import evaluate, evaluate_scores

TRUE_WEIGHTS = {"trials are repeated": 1, "thermometer": 1}


@pytest.fixture(scope="module")
def labeled_answers(make_answers):
    return make_answers(200, repeat=1, hidden=1)


def make_score_table(size=300, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    true_scores = rng.integers(0, 4, size)
    names = ("rater1", "rater2", "machine")
    return pd.DataFrame(
        {name: np.clip(np.round(true_scores + rng.normal(0, noise, size)), 0, 3) for name in names}
    )


def get_standard_results(report):
    return dict(zip(report.standards["id"], report.standards["result"], strict=True))


def test_training_answers_use_oof_grades(make_grader, labeled_answers):
    oof_labels = {answer.text: "0" for answer in labeled_answers[:50]}
    report = evaluate(make_grader(TRUE_WEIGHTS, oof_labels=oof_labels), labeled_answers)
    assert set(report.predictions["label"][:50]) == {"0"}
    assert "0" not in set(report.predictions["label"][50:])
    assert report.predictions["fold"].value_counts().to_dict() == {
        "held out": 150,
        "out of fold": 50,
    }


def test_real_grader_metrics_match_training_summary(grader, answers, get_record):
    report = evaluate(grader, [answer for answer in answers if not answer.is_blank])
    metrics = grader.summary.scorecards[0].rows
    for name in ("vote", "encoder", "forest", "xgboost"):
        actual = [
            get_record(report.agreement, system=name, statistic=statistic).value
            for statistic in ("qwk", "label_accuracy", "label_macro_f1")
        ]
        assert actual == pytest.approx(
            [metrics[name].qwk, metrics[name].accuracy, metrics[name].macro_f1]
        )
    raters = get_record(report.like_with_like, comparison="rater against rater", statistic="qwk")
    assert raters.value == pytest.approx(metrics["rater against rater"].qwk)


def test_statistics_are_invariant_to_row_order(make_grader, labeled_answers):
    shuffled = random.Random(0).sample(labeled_answers, len(labeled_answers))
    first, second = (
        evaluate(make_grader(TRUE_WEIGHTS), answers) for answers in (labeled_answers, shuffled)
    )
    assert first.provenance == second.provenance
    for name in ("agreement", "standards", "raters", "review_curve", "learning_curve"):
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name])


def test_data_hash_changes_with_ratings():
    table = make_score_table(40)
    changed = table.assign(rater1=3 - table["rater1"])
    hashes = {
        evaluate_scores("machine", frame).provenance["data_sha256"] for frame in (table, changed)
    }
    assert len(hashes) == 2


def test_baselines_and_constant_member_are_reported(make_grader, labeled_answers, get_record):
    report = evaluate(make_grader(TRUE_WEIGHTS), labeled_answers)
    qwk = {
        name: get_record(report.agreement, system=name, statistic="qwk").value
        for name in ("vote", "most common label", "length only", "TF-IDF")
    }
    assert qwk["most common label"] == pytest.approx(0)
    assert qwk["length only"] < 0.3 < 0.55 < qwk["TF-IDF"] < qwk["vote"]
    assert "Collapsed: constant gave every answer the same level." in report.findings


def test_baselines_do_not_train_on_test_labels(make_grader, make_answers, get_record):
    report = evaluate(make_grader(TRUE_WEIGHTS), make_answers(200))
    assert abs(get_record(report.agreement, system="TF-IDF", statistic="qwk").value) < 0.2


def test_folds_keep_students_and_duplicate_texts_together(make_grader, labeled_answers):
    answers = labeled_answers + [
        replace(answer, id=f"copy{answer.id}", text=answer.text.upper())
        for answer in labeled_answers[:20]
    ]
    student_ids = {answer.id: f"p{index // 2}" for index, answer in enumerate(answers)}
    graded_ids = []

    def train_grader(train_answers):
        class LeakageCheckingGrader(make_grader):
            def grade(self, test_answers, progress=None):
                assert not {student_ids[answer.id] for answer in train_answers} & {
                    student_ids[answer.id] for answer in test_answers
                }
                assert not {answer.text.lower() for answer in train_answers} & {
                    answer.text.lower() for answer in test_answers
                }
                graded_ids.extend(answer.id for answer in test_answers)
                return super().grade(test_answers)

        return LeakageCheckingGrader(TRUE_WEIGHTS)

    report = evaluate(
        make_grader({}), answers, folds=4, train=train_grader, student=student_ids.values()
    )
    assert sorted(graded_ids) == sorted(student_ids)
    assert set(report.predictions["fold"]) == {"1", "2", "3", "4"}
    assert report.predictions["label"].tolist() == [
        grade.label for grade in make_grader(TRUE_WEIGHTS).grade(answers)
    ]


def test_split_evaluates_only_the_test_set(make_grader, labeled_answers):
    train_answers = []
    report = evaluate(
        make_grader({}),
        labeled_answers,
        split=True,
        train=lambda answers: train_answers.extend(answers) or make_grader(TRUE_WEIGHTS),
    )
    folds = report.predictions["fold"]
    assert folds.value_counts().to_dict() == {"train": 160, "validation": 20, "test": 20}
    assert {answer.id for answer in train_answers} == {
        labeled_answers[index].id for index in folds.index[folds == "train"]
    }
    assert set(report.agreement["count"]) == {20}


@pytest.mark.parametrize(
    ("min_train_size", "advice"), [(100, "would probably help"), (1, "would add little")]
)
def test_learning_curve_finding_depends_on_last_gain(
    make_grader, labeled_answers, min_train_size, advice
):
    def train_grader(train_answers):
        return make_grader(
            TRUE_WEIGHTS if len(train_answers) >= min_train_size else {"thermometer": 1}
        )

    report = evaluate(
        make_grader(TRUE_WEIGHTS), labeled_answers, learning_curve=True, train=train_grader
    )
    assert report.learning_curve["trained_on"].tolist() == [20, 40, 80, 160]
    assert any(advice in finding for finding in report.findings)


def test_paired_test_distinguishes_worse_from_equal_model(make_grader, labeled_answers, get_record):
    worse, equal = (
        get_record(
            evaluate(
                make_grader(TRUE_WEIGHTS), labeled_answers, versus=make_grader(weights)
            ).comparisons,
            role="versus",
            statistic="qwk",
        )
        for weights in ({"thermometer": 1}, TRUE_WEIGHTS)
    )
    assert worse.low > 0
    assert worse.p < 0.01
    assert (equal.value, equal.p) == (0, 1)


def test_calibration_and_review_curve_match_expected_values(make_grader, get_record):
    rows = [("sure", "1")] * 90 + [("sure", "2")] * 10 + [("unsure", "2")] * 100
    answers = [
        Answer(str(index), text, marks={"r": label}) for index, (text, label) in enumerate(rows)
    ]
    report = evaluate(make_grader({}), answers)
    assert report.calibration["value"].tolist() == pytest.approx([0, 0.9])
    assert get_record(report.confidence, statistic="calibration_error").value == pytest.approx(0.25)
    assert get_record(report.confidence, statistic="unflagged_accuracy").value == pytest.approx(0.9)
    assert get_record(report.review_curve, reviewed=0.5).value == pytest.approx(0.95)
    assert get_record(report.review_curve, reviewed=0.75).value == pytest.approx(0.975)


@pytest.mark.parametrize(
    ("machine", "failed"),
    [
        (lambda table: table["machine"], set()),
        (lambda table: table["machine"] + (table.index % 3 == 0), {"smd"}),
        (
            lambda table: table["machine"].where(table.index % 6 > 0, 3 - table["machine"]),
            {"qwk", "gap"},
        ),
    ],
)
def test_only_violated_standards_fail(machine, failed):
    table = make_score_table()
    report = evaluate_scores("machine", table.assign(machine=machine))
    assert {id for id, result in get_standard_results(report).items() if result == "fail"} == failed
    assert ("misses" in report.verdict) == bool(failed)


def test_biased_subgroup_is_flagged_and_small_subgroup_is_omitted(get_record):
    table = make_score_table().assign(school=["North"] * 240 + ["South"] * 55 + ["Tinyville"] * 5)
    table.loc[table["school"] == "South", "machine"] -= 0.6
    table.loc[240:242, "school"] = ["SOUTH", "south ", "South."]
    report = evaluate_scores("machine", table, by="school")
    south = get_record(report.fairness, group="South", statistic="smd")
    assert (south.count, get_standard_results(report)["subgroup"]) == (55, "fail")
    assert south.high < -0.1
    assert "grades a group unlike the raters" in report.verdict
    assert any("by school (South)" in finding for finding in report.findings)
    assert "Tinyville" not in report.to_html() + str(report.to_dict())


def test_severe_rater_and_outlier_rating_are_detected(get_record):
    table = make_score_table(noise=0).assign(rater3=lambda table: table["rater1"])
    table.loc[:149, "rater3"] = np.maximum(table["rater3"][:150] - 1, 0)
    outlier_index = table.index[table["rater1"] == 3][-1]
    table.loc[outlier_index, "rater2"] = 0
    report = evaluate_scores("machine", table)
    assert get_record(report.raters, rater="rater3", statistic="severity").low > 0.25
    assert get_record(report.raters, rater="rater1", statistic="severity").high < 0
    assert report.second_look.loc[0, ["position", "rater", "mark"]].tolist() == [
        outlier_index,
        "rater2",
        "0",
    ]


def test_disjoint_raters_make_only_inter_rater_agreement_unavailable():
    table = make_score_table(60)
    table.loc[:29, "rater1"] = table.loc[30:, "rater2"] = np.nan
    report = evaluate_scores("machine", table)
    assert (get_standard_results(report)["qwk"], get_standard_results(report)["gap"]) == (
        "pass",
        "unavailable",
    )
    assert "Agreement between raters is unavailable" in report.to_html()


def test_large_items_on_different_scales_are_not_pooled():
    short, long = make_score_table(100), make_score_table(100, seed=1) + 4
    table = pd.concat([short.assign(item="a"), long.assign(item="b")])
    report = evaluate_scores("machine", table)
    assert report.agreement.groupby("part")["count"].first().to_dict() == {"a": 100, "b": 100}
    assert "Item b" in report.to_html()


def test_item_standard_fails_when_pooled_qwk_passes():
    table = make_score_table().assign(item=["a"] * 270 + ["b"] * 30)
    table.loc[270:, "machine"] = [1, 2] * 15
    statuses = get_standard_results(evaluate_scores("machine", table))
    assert (statuses["qwk"], statuses["item"]) == ("pass", "fail")


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"by": "school"}, "no columns to name"),
        ({"by": {"school": ["a"]}}, "1 values for 200 answers"),
        ({"folds": 3}, "Pass `train`"),
        ({"folds": 3, "split": True}, "either the split or"),
        ({"folds": 3, "student": ["one"] * 200, "train": print}, "Use fewer folds"),
        ({"versus": ["9"] * 199 + ["x"]}, "far outside the scale"),
    ],
)
def test_invalid_arguments_raise_descriptive_error(make_grader, labeled_answers, kwargs, message):
    with pytest.raises(RubricateError, match=message):
        evaluate(make_grader(TRUE_WEIGHTS), labeled_answers, **kwargs)
