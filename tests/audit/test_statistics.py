"""The statistics match RSMTool, scikit-learn and the krippendorff package."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from rubricate import Rubric
from rubricate.audit import evaluate_scores, read_sheet

# Synthetic scores, and RSMTool's statistics for them from benchmarks/audit_rsmtool.py.
SCORES = Path(__file__).parent / "rsmtool" / "scores.csv"
EXPECTED = json.loads(SCORES.with_name("expected.json").read_text())
SCALE = Rubric(levels=["0", "1", "2", "3"])


def get_statistics(table, **filters):
    rows = [row for row in table.to_dict("records") if filters.items() <= row.items()]
    return {row["statistic"]: row["value"] for row in rows}


def assert_contains_approx(actual, expected):
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def evaluate_columns(human_scores, system_scores, rubric=SCALE, **columns):
    table = pd.DataFrame({"score": human_scores, "machine": system_scores, **columns})
    return evaluate_scores("machine", table, rubric=rubric)


def test_agreement_and_fairness_match_rsmtool(get_record):
    table = read_sheet(SCORES, score=["rater1"], predicted="system")
    report = evaluate_scores("system", table, by="group")
    assert_contains_approx(get_statistics(report.agreement, role="judged"), EXPECTED["rounded"])
    assert_contains_approx(get_statistics(report.unrounded, role="judged"), EXPECTED["unrounded"])
    for group, expected in EXPECTED["groups"].items():
        assert_contains_approx(get_statistics(report.fairness, group=group), expected)
    for name, expected in EXPECTED["fairness_tests"].items():
        assert_contains_approx(vars(get_record(report.fairness_tests, statistic=name)), expected)


def test_rater_and_true_score_statistics_match_rsmtool():
    report = evaluate_scores("system", SCORES)
    assert_contains_approx(
        get_statistics(report.against_raters, rater="rater1"), EXPECTED["rounded"]
    )
    assert_contains_approx(
        get_statistics(report.rater_pairs, first="rater1", second="rater2"), EXPECTED["rater_pair"]
    )
    assert_contains_approx(get_statistics(report.unrounded, role="judged"), EXPECTED["true_score"])
    assert_contains_approx(
        get_statistics(report.agreement, role="judged"), {"prmse": EXPECTED["rounded_prmse"]}
    )
    assert_contains_approx(
        get_statistics(report.reliability), {"ordinal_alpha": EXPECTED["ordinal_alpha"]}
    )
    assert_contains_approx(
        get_statistics(report.like_with_like), {"disattenuated_r": EXPECTED["disattenuated_r"]}
    )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
@pytest.mark.filterwarnings("ignore:::sklearn")
def test_statistics_match_sklearn_or_are_undefined_with_reason(pairs):
    human_scores, system_scores = zip(*pairs, strict=True)
    report = evaluate_columns(human_scores, system_scores)
    scale = [0, 1, 2, 3]
    expected = {
        "qwk": metrics.cohen_kappa_score(
            human_scores, system_scores, labels=scale, weights="quadratic"
        ),
        "kappa": metrics.cohen_kappa_score(human_scores, system_scores, labels=scale),
        "exact": metrics.accuracy_score(human_scores, system_scores),
        "macro_f1": metrics.f1_score(human_scores, system_scores, average="macro"),
        "weighted_f1": metrics.f1_score(human_scores, system_scores, average="weighted"),
        "mse": metrics.mean_squared_error(human_scores, system_scores),
    }
    actual = get_statistics(report.agreement, role="judged")
    assert {name: actual[name] for name in expected} == pytest.approx(
        expected, abs=1e-6, nan_ok=True
    )
    for rows in json.loads(json.dumps(report.to_dict(), allow_nan=False)).values():
        for row in rows if isinstance(rows, list) else []:
            if isinstance(row, dict) and "reason" in row:
                assert (row["value"] is None) == bool(row["reason"])


def test_qwk_distance_counts_unused_level():
    report = evaluate_columns([0, 0, 1, 1, 3, 3], [0, 1, 1, 3, 3, 1], rubric=None)
    assert get_statistics(report.agreement, role="judged")["qwk"] == pytest.approx(0.4706, abs=1e-4)


def test_kappa_is_undefined_for_single_label(get_record):
    report = evaluate_columns([1, 1], [1, 1], rubric=None)
    assert get_record(report.agreement, role="judged", statistic="exact").value == 1
    kappa = get_record(report.agreement, role="judged", statistic="kappa")
    assert np.isnan(kappa.value)
    assert kappa.reason in report.to_html()


def test_subgrades_are_nominal():
    report = evaluate_columns(
        ["1A", "1C", "1B", "2", "0"] * 4, ["1C", "1A", "1B", "2", "0"] * 4, rubric=None
    )
    assert_contains_approx(
        get_statistics(report.agreement, role="judged"), {"qwk": 1, "label_accuracy": 0.6}
    )
    assert_contains_approx(
        get_statistics(report.subgrades, role="judged"), {"exact": 1 / 3, "kappa": 0}
    )
    assert_contains_approx(get_statistics(report.labels, label="1B"), {"precision": 1, "recall": 1})


def test_bootstrap_interval_matches_normal_approximation(get_record):
    report = evaluate_columns([0, 1] * 200, [0, 1] * 150 + [1, 0] * 50)
    exact = get_record(report.agreement, role="judged", statistic="exact")
    margin = 1.96 * np.sqrt(0.75 * 0.25 / 400)
    assert (exact.low, exact.high) == pytest.approx((0.75 - margin, 0.75 + margin), abs=0.006)


def test_bootstrap_resamples_by_student(get_record):
    table = pd.DataFrame({"score": [0, 1] * 200, "machine": [0, 1] * 150 + [1, 0] * 50})
    widths = []
    for student in (None, np.arange(400) // 20):
        report = evaluate_scores("machine", table, student=student)
        exact = get_record(report.agreement, role="judged", statistic="exact")
        widths.append(exact.high - exact.low)
    assert widths[1] > 3 * widths[0]


def test_continuous_scores_are_interpolated_between_levels():
    report = evaluate_columns([10, 20, 30, 30], [14.9, 15, 36, "NA"], rubric=None)
    assert report.predictions["label"].tolist()[:3] == ["10", "20", "30"]
    assert report.predictions["unrounded"].tolist()[:3] == pytest.approx([14.9, 15, 34.998])
    assert "Left out 1 answer with no score (first: row 4)." in report.notes
