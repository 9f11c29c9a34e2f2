import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kendalltau

from rubricate.peer import METHODS, Classroom, Reviews, assign, plot_intervals, rank, simulate
from rubricate.platform.errors import InputError

ORDINAL_METHODS = [method for method in METHODS if method not in {"bias-noise", "mean-score"}]
bundle_scores = st.dictionaries(st.sampled_from("abcdefg"), st.integers(0, 3), min_size=1)
class_scores = st.dictionaries(st.sampled_from("uvwxyz"), bundle_scores, min_size=1)


def get_order(ranking):
    return [standing.submission for standing in ranking.standings]


def compute_pair_error_rate(ranking, quality):
    ranked_quality = [quality[submission] for submission in get_order(ranking)]
    return (1 + kendalltau(range(len(quality)), ranked_quality).statistic) / 2


@pytest.mark.parametrize("method", ORDINAL_METHODS)
def test_rank_preserves_order_of_chained_comparisons(method):
    ranking = rank(Reviews.from_rankings({"g": ["C", "A"], "h": ["A", "B"]}), method)
    assert get_order(ranking) == ["C", "A", "B"]
    assert np.all(np.diff([standing.score for standing in ranking.standings]) < 0)


@pytest.mark.parametrize("length", [1, 39, 200])
def test_rank_returns_single_ranking_unchanged(length):
    submissions = [str(i) for i in range(length)]
    assert get_order(rank(Reviews.from_rankings({"g": submissions}))) == submissions


def test_disconnected_components_are_reported_and_bridged_first():
    ranking = rank(Reviews.from_rankings({"g": ["A", "B"], "h": ["C", "D"]}))
    group = {standing.submission: standing.group for standing in ranking.standings}
    bridge = ranking.next_comparisons()[0]
    assert "2 groups that cannot be compared" in ranking.notes[0]
    assert group["A"] == group["B"] != group["C"] == group["D"]
    assert group[bridge.first] != group[bridge.second]


@settings(deadline=None, derandomize=True, max_examples=80)
@given(class_scores, st.sampled_from(METHODS))
def test_rank_returns_total_order_invariant_to_input_order(scores, method):
    ranking = rank(Reviews.from_scores(scores), method, sweeps=100)
    reversed_scores = {
        grader: dict(reversed(scores[grader].items())) for grader in reversed(scores)
    }
    submission_count = len({submission for bundle in scores.values() for submission in bundle})
    assert [standing.rank for standing in ranking.standings] == list(range(1, submission_count + 1))
    for standing in ranking.standings:
        assert np.isfinite(standing.score)
        assert 1 <= standing.rank_low <= standing.rank <= standing.rank_high <= submission_count
    assert rank(Reviews.from_scores(reversed_scores), method, sweeps=100) == ranking


def test_rank_treats_tie_as_evidence_of_similar_quality():
    ranking = rank(Reviews.from_rankings({"g": [("a", "b")], "h": ["b", "c"], "i": ["b", "d"]}))
    score = {standing.submission: standing.score for standing in ranking.standings}
    assert score["a"] > (score["b"] + score["c"]) / 2


def test_rank_warns_when_all_scores_are_tied():
    assert "chance" in rank(Reviews.from_scores({"g": {"a": 5, "b": 5}})).notes[0]


def test_default_method_outperforms_borda_with_careless_graders():
    default, borda = simulate(Classroom(graders="normal", noise=0.3, careless=0.2), trials=1)
    assert 100 - default.pairs_recovered < 0.7 * (100 - borda.pairs_recovered)


@pytest.mark.parametrize(("graders", "noise"), [("normal", 0.3), ("normal", 1), ("quality", 0.5)])
def test_rank_intervals_have_nominal_coverage(graders, noise):
    [outcome] = simulate(Classroom(graders=graders, noise=noise, careless=0.2), ["auto"], trials=2)
    assert 75 < outcome.coverage < 85


def test_reversed_grader_is_reported_as_least_reliable():
    rankings = {grader: sorted(bundle, key=int) for grader, bundle in assign(60).bundles.items()}
    rankings["17"].reverse()
    least_reliable, *other_reports = rank(Reviews.from_rankings(rankings)).graders
    assert least_reliable.grader == "17"
    assert least_reliable.careless > 0.9
    assert least_reliable.reliability < 0.5 < min(report.reliability for report in other_reports)


def test_bias_noise_recovers_grader_bias_and_noise():
    rng = np.random.default_rng(0)
    bundles = assign(300, 8).bundles
    quality = {submission: rng.normal(70, 10) for submission in bundles}
    bias = {grader: rng.normal(0, 8) for grader in bundles}
    noise = {grader: 12 if int(grader) % 4 == 0 else 2 for grader in bundles}
    reviews = Reviews.from_scores(
        {
            grader: {
                submission: rng.normal(quality[submission] + bias[grader], noise[grader])
                for submission in bundle
            }
            for grader, bundle in bundles.items()
        }
    )
    ranking = rank(reviews)
    assert ranking.method == "bias-noise"
    assert np.median([abs(report.bias - bias[report.grader]) for report in ranking.graders]) < 1.5
    assert (
        np.median([abs(report.noise / noise[report.grader] - 1) for report in ranking.graders])
        < 0.3
    )
    assert (
        compute_pair_error_rate(ranking, quality)
        < compute_pair_error_rate(rank(reviews, "mean-score"), quality) / 2
    )


def test_machine_grades_are_weighted_by_inferred_reliability():
    reviews, true_quality = Classroom(300, 3, graders="normal", noise=0.7).sample_reviews()
    quality = dict(zip(reviews.submissions, true_quality, strict=True))
    rng = np.random.default_rng(1)
    baseline_error_rate = compute_pair_error_rate(rank(reviews), quality)
    informative = rank(
        reviews,
        machine={submission: rng.normal(value, 0.4) for submission, value in quality.items()},
    )
    uninformative = rank(reviews, machine={submission: rng.normal() for submission in quality})
    assert compute_pair_error_rate(informative, quality) < 0.6 * baseline_error_rate
    assert compute_pair_error_rate(uninformative, quality) == pytest.approx(
        baseline_error_rate, abs=0.01
    )
    assert uninformative.diagnostics["machine_reliability"] < 0.6
    assert informative.diagnostics["machine_reliability"] > 0.8


def test_next_comparisons_selects_most_uncertain_submissions():
    ranking = rank(Classroom(100, 4, careless=0.2).sample_reviews()[0])
    uncertain = ranking.get_most_uncertain(10)
    queried_ids = [
        submission
        for pair in ranking.next_comparisons(5)
        for submission in (pair.first, pair.second)
    ]
    assert uncertain[0].interval_width == max(
        standing.rank_high - standing.rank_low for standing in ranking.standings
    )
    assert sorted(queried_ids) == sorted(standing.submission for standing in uncertain)


def test_plot_intervals_draws_bounds_with_literal_tick_labels(tmp_path):
    ranking = rank(Reviews.from_rankings({"g": ["$\\x$", "_b"]}))
    figure = plot_intervals(ranking)
    figure.savefig(tmp_path / "plot.png")
    [axes] = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["$\\x$", "_b"]
    assert [bar[:, 0].tolist() for bar in axes.collections[0].get_segments()] == [
        [standing.rank_low, standing.rank_high] for standing in ranking.standings
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "elo"}, "Use one of auto"),
        ({"method": "bias-noise"}, "needs a score"),
        ({"method": "weighted-mallows"}, "at most 12"),
        ({"machine": {"x": 1.0}}, "must be those of the reviews"),
        ({"machine": dict.fromkeys("abc", 1.0)}, "same level"),
        ({"method": "borda", "machine": {"a": 1, "b": 2, "c": 0}}, "Use the default"),
        ({"sweeps": 1}, "from 20"),
    ],
)
def test_rank_rejects_invalid_options_and_suggests_fix(options, message):
    with pytest.raises(InputError, match=message):
        rank(Reviews.from_rankings({"g": list("abcdefghijklm")}), **options)
