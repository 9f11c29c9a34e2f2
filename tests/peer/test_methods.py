"""Compare each method with an independent reference: brute force, choix, or a worked example."""

from itertools import chain, combinations, permutations

import choix
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_ndtr, logsumexp

from rubricate.peer import Classroom, Reviews, rank, simulate

RANKINGS = ["abcd", "badc", "cef", "aebf", "dfe", "fca"]
TIED_RANKINGS = [["a", ("b", "c"), "d"], [("d", "a"), "b"], ["c", "b", "a", "d"]]


def build_reviews(rankings):
    return Reviews.from_rankings({f"g{i}": list(ranking) for i, ranking in enumerate(rankings)})


def get_scores(ranking):
    return np.array(
        [
            standing.score
            for standing in sorted(ranking.standings, key=lambda standing: standing.submission)
        ]
    )


def count_discordant_pairs(order, rankings):
    return sum(
        order.index(a) > order.index(b) for ranking in rankings for a, b in combinations(ranking, 2)
    )


def test_borda_averages_win_rates_over_bundles():
    ranking = rank(build_reviews([["a", ("b", "c")], ["c", "a"]]), "borda")
    assert get_scores(ranking).tolist() == [0.5, 0.25, 0.625]


def test_rsd_preserves_first_ranking_and_its_transitive_closure():
    reviews = build_reviews(["abc", "cba", "cd"])
    orders = {
        "".join(
            standing.submission
            for standing in rank(reviews, "rsd", seed=seed, intervals=False).standings
        )
        for seed in range(60)
    }
    assert orders == {"abcd", "cbad", "cbda", "cdba"}


def test_mallows_ranking_is_locally_optimal_under_insertion():
    reviews, _ = Classroom(20, 4, graders="normal", noise=1).sample_reviews()
    rankings = [
        [reviews.submissions[i] for i in row] for row in reviews.submission_indices.reshape(-1, 4)
    ]
    order = [standing.submission for standing in rank(reviews, "mallows").standings]
    cost = count_discordant_pairs(order, rankings)
    for submission in order:
        remaining = [item for item in order if item != submission]
        for index in range(len(order)):
            assert (
                count_discordant_pairs(
                    [*remaining[:index], submission, *remaining[index:]], rankings
                )
                >= cost
            )


def test_plackett_luce_and_bradley_terry_match_choix():
    data = [["abcdef".index(item) for item in ranking] for ranking in RANKINGS]
    pairs = [pair for ranking in data for pair in combinations(ranking, 2)]
    reviews = build_reviews(RANKINGS)
    assert get_scores(rank(reviews, "plackett-luce", prior_sd=1e4)) == pytest.approx(
        choix.ilsr_rankings(6, data), abs=1e-4
    )
    assert get_scores(rank(reviews, "bradley-terry")) == pytest.approx(
        choix.opt_pairwise(6, pairs, alpha=1 / 18), abs=1e-4
    )


def compute_thurstone_log_likelihood(tiers, strength):
    return sum(
        log_ndtr(strength[a] - strength[b])
        for upper, lower in combinations(tiers, 2)
        for a in upper
        for b in lower
    )


def compute_weighted_mallows_log_likelihood(tiers, strength):
    tier_index_by_item = {item: i for i, tier in enumerate(tiers) for item in tier}
    orders = list(permutations(tier_index_by_item))
    log_weights = np.array(
        [
            -sum(max(strength[b] - strength[a], 0) for a, b in combinations(order, 2))
            for order in orders
        ]
    )
    is_consistent = [sorted(order, key=tier_index_by_item.get) == list(order) for order in orders]
    return logsumexp(log_weights[is_consistent]) - logsumexp(log_weights)


def compute_plackett_luce_log_likelihood(tiers, strength):
    return sum(
        strength[item] - logsumexp([strength[other] for other in chain([item], *tiers[i + 1 :])])
        for i, tier in enumerate(tiers)
        for item in tier
    )


@pytest.mark.parametrize(
    ("method", "log_likelihood"),
    [
        ("thurstone", compute_thurstone_log_likelihood),
        ("weighted-mallows", compute_weighted_mallows_log_likelihood),
        ("plackett-luce", compute_plackett_luce_log_likelihood),
    ],
)
def test_map_scores_and_weights_maximize_reference_posterior(method, log_likelihood):
    def compute_loss(params):
        scores, weights = params[:4], np.exp(params[4:])
        log_prior = (9 * np.log(weights) - 10 * weights).sum() - (scores**2).sum() / 18
        strengths = [dict(zip("abcd", weight * scores, strict=True)) for weight in weights]
        return -log_prior - sum(map(log_likelihood, TIED_RANKINGS, strengths))

    expected_params = minimize(compute_loss, np.zeros(7)).x
    ranking = rank(build_reviews(TIED_RANKINGS), f"{method}+reliability")
    weights = [
        report.weight for report in sorted(ranking.graders, key=lambda report: report.grader)
    ]
    assert get_scores(ranking) == pytest.approx(expected_params[:4], abs=2e-3)
    assert weights == pytest.approx(np.exp(expected_params[4:]), abs=2e-3)


def test_mallows_sampler_matches_exact_posterior_on_six_items():
    orders = list(permutations("abcdef"))
    probabilities = np.exp([-count_discordant_pairs(order, RANKINGS) for order in orders])
    probabilities /= probabilities.sum()
    ranking = rank(build_reviews(RANKINGS), "bayes-mallows", sweeps=40_000)
    for standing in ranking.standings:
        ranks = np.array([order.index(standing.submission) + 1 for order in orders])
        expected_bounds = np.quantile(
            ranks, [0.1, 0.9], weights=probabilities, method="inverted_cdf"
        )
        assert -standing.score == pytest.approx(probabilities @ ranks, abs=0.04)
        assert [standing.rank_low, standing.rank_high] == expected_bounds.tolist()
    assert ranking.diagnostics["r_hat"] < 1.01
    assert not ranking.notes


def test_mallows_sampler_reports_nonconvergence_of_short_chain():
    ranking = rank(Classroom(100).sample_reviews()[0], "bayes-mallows", sweeps=20)
    assert "has not converged" in ranking.notes[0]


@pytest.mark.parametrize(
    "method", ["mallows", "weighted-mallows", "bradley-terry", "thurstone", "plackett-luce"]
)
def test_reliability_weights_improve_accuracy_with_careless_graders(method):
    classroom = Classroom(200, careless=0.2)
    unweighted, weighted = simulate(classroom, [method, f"{method}+reliability"], trials=1)
    assert weighted.pairs_recovered > unweighted.pairs_recovered > 80
