"""The default methods: Bayesian models of rankings and scores, fitted by expectation propagation.

Each grader has a latent type: one of seven noise levels, random, or reversed. The mixture weights
are estimated by EM. A grader's type is inferred from the cavity distribution, which excludes that
grader's messages, so a grader's own ratings cannot inflate their reliability.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri, softmax

from rubricate.peer.methods.base import Estimate, InferenceConfig
from rubricate.peer.methods.ep_kernels import (
    PRECISION,
    PRECISION_MEAN,
    PairFactors,
    RatingArrays,
    SweepBuffers,
    allocate_buffers,
    run_ep_sweep,
)
from rubricate.peer.reviews import MAX_RATINGS, FloatArray, Reviews, enumerate_pairs

# In standard deviations of quality.
NOISE_STDS = np.array([0.02, 0.1, 0.22, 0.4, 0.7, 1.2, 2.4])
REVERSED_NOISE_STD = 0.5
# The Dirichlet prior on the mixture weights: each of NOISE_STDS, then random, then reversed.
TYPE_PSEUDOCOUNTS = np.array([0.5, 0.5, 1.0, 2.0, 2.0, 2.0, 1.0, 1.0, 0.1])
MACHINE_CORRELATIONS = np.cos(np.linspace(0.15, np.pi / 2, 40))
PRIOR_BIAS_VARIANCE = 0.1
EM_STEPS_PER_SWEEP = 50
MAX_SWEEPS = 100
TOLERANCE = 0.005
# Messages can have negative precision. This lower bound, a fraction of the prior precision, keeps
# the posterior proper.
MIN_PRECISION_FRACTION = 0.25

_NO_FACTORS = PairFactors(
    bundle_offsets=np.zeros(0, dtype=np.int64),
    first_indices=np.zeros(0, dtype=np.int64),
    second_indices=np.zeros(0, dtype=np.int64),
    tie_variances=np.zeros(0),
    margin=0.0,
    sites=np.zeros((0, 0, 4), dtype=np.float32),
)


@dataclass(eq=False)
class _GraderMixture:
    """The EP state of graders whose types are drawn from one mixture."""

    ratings: RatingArrays
    type_params: FloatArray
    """Shape (n_types, 2). The slope and noise standard deviation of each type."""
    pseudocounts: FloatArray
    factors: PairFactors = _NO_FACTORS
    bias_variance: float = PRIOR_BIAS_VARIANCE
    messages: FloatArray = field(init=False)
    mixture_weights: FloatArray = field(init=False)
    responsibilities: FloatArray = field(init=False)
    """Shape (n_graders, n_types). The posterior over each grader's type."""
    buffers: SweepBuffers = field(init=False)

    def __post_init__(self) -> None:
        self.messages = np.zeros((len(self.ratings.submission_indices), 2))
        self.mixture_weights = self.pseudocounts / self.pseudocounts.sum()
        self.buffers = allocate_buffers(self.ratings, len(self.type_params))

    def update_posterior(self, posterior: FloatArray, prior_precision: float, sweep: int) -> None:
        """Run one EP sweep on `posterior` in place, then re-estimate the mixture weights."""
        run_ep_sweep(
            ratings=self.ratings,
            factors=self.factors,
            type_params=self.type_params,
            log_mixture_weights=np.log(self.mixture_weights),
            bias_variance=self.bias_variance,
            min_precision=MIN_PRECISION_FRACTION * prior_precision,
            posterior=posterior,
            messages=self.messages,
            buffers=self.buffers,
            reverse=sweep % 2 == 1,
        )
        log_evidence = self.buffers.log_evidence
        likelihoods = softmax(log_evidence, axis=1)
        # Adjacent types have similar likelihoods, so EM converges slowly.
        for _ in range(EM_STEPS_PER_SWEEP):
            marginals = likelihoods @ self.mixture_weights
            counts = self.mixture_weights * ((1 / marginals) @ likelihoods) + self.pseudocounts
            self.mixture_weights = counts / counts.sum()
        self.responsibilities = softmax(log_evidence + np.log(self.mixture_weights), axis=1)

    def compute_bias_moment(self, order: int) -> FloatArray:
        """Return the first or second raw posterior moment of each bundle's score bias."""
        bundle_counts = np.diff(self.ratings.grader_offsets)
        responsibilities = self.responsibilities.repeat(bundle_counts, axis=0)
        return (responsibilities * self.buffers.bias_moments[..., order - 1]).sum(axis=1)


def fit_bayes_thurstone(reviews: Reviews, config: InferenceConfig) -> Estimate:
    """Model each ranking as the order of the grader's noisy perceptions of quality."""
    noise_stds = np.append(NOISE_STDS, REVERSED_NOISE_STD)
    correlations = np.insert(1 / np.hypot(1, noise_stds), -1, 0.0)
    correlations[-1] *= -1
    peers = _GraderMixture(
        ratings=_build_rating_arrays(reviews, scores=np.empty(0)),
        type_params=_build_unit_variance_types(correlations),
        pseudocounts=TYPE_PSEUDOCOUNTS,
        factors=_build_pair_factors(reviews, type_count=len(correlations)),
    )
    return _infer_posterior(reviews, peers, config.machine_levels)


def fit_bias_noise(reviews: Reviews, config: InferenceConfig) -> Estimate:
    """Model each score as quality + grader bias + grader noise. Results are in score units."""
    scores = reviews.require_scores()
    task_indices = reviews.task_indices
    rating_tasks = task_indices[reviews.submission_indices]
    rating_counts = np.bincount(rating_tasks)
    task_means = np.bincount(rating_tasks, scores) / rating_counts
    centered_scores = scores - task_means[rating_tasks]
    task_stds = np.sqrt(np.bincount(rating_tasks, centered_scores**2) / rating_counts)
    task_stds[task_stds < 1e-9] = 1.0
    type_params = np.array(
        [*((1.0, noise_std) for noise_std in NOISE_STDS), (0.0, 1.0), (-1.0, REVERSED_NOISE_STD)]
    )
    peers = _GraderMixture(
        ratings=_build_rating_arrays(reviews, scores=centered_scores / task_stds[rating_tasks]),
        type_params=type_params,
        pseudocounts=TYPE_PSEUDOCOUNTS,
    )
    rankers = None
    if reviews.unscored:
        rankers = _GraderMixture(
            ratings=_build_rating_arrays(reviews.unscored, scores=np.empty(0)),
            type_params=type_params,
            pseudocounts=TYPE_PSEUDOCOUNTS,
            factors=_build_pair_factors(reviews.unscored, type_count=len(type_params)),
        )
    standardized = _infer_posterior(reviews, peers, config.machine_levels, rankers)
    bundle_stds = task_stds[rating_tasks[reviews.bundle_offsets[:-1]]]

    def average_in_score_units(bundle_values: FloatArray) -> FloatArray:
        grader_totals = np.bincount(reviews.bundle_grader_indices, bundle_values * bundle_stds)
        return grader_totals / np.bincount(reviews.bundle_grader_indices)

    noise_stds = (peers.responsibilities @ type_params[:, 1])[reviews.bundle_grader_indices]
    return replace(
        standardized,
        scores=task_means[task_indices] + task_stds[task_indices] * standardized.scores,
        score_std=task_stds[task_indices] * standardized.score_std,
        grader_metrics={
            **standardized.grader_metrics,
            "bias": average_in_score_units(peers.compute_bias_moment(1)),
            "noise": average_in_score_units(noise_stds),
        },
    )


def _infer_posterior(
    reviews: Reviews,
    peers: _GraderMixture,
    machine_levels: FloatArray | None,
    rankers: _GraderMixture | None = None,
) -> Estimate:
    """Alternate EP sweeps and empirical Bayes updates of the priors, until convergence.

    `rankers` are the graders of `reviews.unscored`.
    """
    machine = None if machine_levels is None else _build_machine_mixture(machine_levels)
    submission_count = reviews.submission_count
    posterior = np.zeros((submission_count, 2))
    posterior[:, PRECISION] = prior_precision = 1.0
    mean, prior_mean = np.zeros(submission_count), 0.0
    for sweep in range(MAX_SWEEPS):
        peers.update_posterior(posterior, prior_precision, sweep)
        if rankers:
            rankers.update_posterior(posterior, prior_precision, sweep)
        if machine:
            machine.type_params[:, 0] = MACHINE_CORRELATIONS * np.sqrt(prior_precision)
            machine.update_posterior(posterior, prior_precision, sweep)
        variance = 1 / np.maximum(posterior[:, PRECISION], MIN_PRECISION_FRACTION * prior_precision)
        uncentered_mean = posterior[:, PRECISION_MEAN] * variance
        class_mean = float(np.mean(uncentered_mean))
        previous_mean, mean = mean, uncentered_mean - class_mean
        rms_change = float(np.sqrt(np.mean((mean - previous_mean) ** 2 / variance)))
        if rms_change < TOLERANCE and sweep > 2:
            break
        posterior -= (prior_precision, prior_precision * prior_mean)
        # The prior tracks the class mean, which would converge to zero only slowly.
        prior_mean = class_mean
        if len(peers.ratings.scores):
            # Only scores identify the scale. One pseudo-observation regularizes a small class.
            prior_precision = (submission_count + 1) / ((mean**2 + variance).sum() + 1)
            squared_biases = np.append(peers.compute_bias_moment(2), PRIOR_BIAS_VARIANCE)
            peers.bias_variance = float(squared_biases.mean())
        posterior += (prior_precision, prior_precision * prior_mean)
    accuracies = _compute_pairwise_accuracy(peers.type_params, prior_precision)
    diagnostics = {"iterations": sweep + 1.0, "change": rms_change}
    if machine:
        machine_accuracies = _compute_pairwise_accuracy(machine.type_params, prior_precision)
        diagnostics["machine_reliability"] = float(machine.responsibilities[0] @ machine_accuracies)
    warning = f"The fit was still moving after {MAX_SWEEPS} passes. Treat close ranks as ties."
    return Estimate(
        mean,
        score_std=np.sqrt(variance),
        grader_metrics={
            "reliability": peers.responsibilities @ accuracies,
            "careless": peers.responsibilities[:, accuracies <= 0.5].sum(axis=1),
        },
        diagnostics=diagnostics,
        notes=(warning,) if rms_change > 10 * TOLERANCE else (),
    )


def _build_unit_variance_types(correlations: FloatArray) -> FloatArray:
    """Return the (slope, noise_std) rows for which perceived quality has unit variance."""
    return np.column_stack([correlations, np.sqrt(1 - correlations**2)])


def _compute_pairwise_accuracy(type_params: FloatArray, prior_precision: float) -> FloatArray:
    """Return each type's probability of ordering a random pair correctly (Sheppard's formula)."""
    return 0.5 + np.arctan2(type_params[:, 0] / np.sqrt(prior_precision), type_params[:, 1]) / np.pi


def _build_rating_arrays(reviews: Reviews, scores: FloatArray) -> RatingArrays:
    grader_offsets = np.append(0, np.cumsum(np.bincount(reviews.bundle_grader_indices)))
    return RatingArrays(grader_offsets, reviews.bundle_offsets, reviews.submission_indices, scores)


def _build_pair_factors(reviews: Reviews, type_count: int) -> PairFactors:
    """Pair each rating with its own tier and the next. Transitivity implies the other pairs."""
    next_tier_ends = np.append(reviews.tier_offsets, reviews.rating_count)[reviews.tier_indices + 2]
    ends = np.minimum(next_tier_ends, reviews.bundle_offsets[reviews.bundle_indices + 1])
    first_indices, second_indices = enumerate_pairs(
        np.arange(1, len(ends) + 1), ends, max_pairs=MAX_RATINGS
    )
    is_tie = reviews.tier_indices[first_indices] == reviews.tier_indices[second_indices]
    # Ties are modeled as quantization, with the bin width that matches the observed tie rate.
    bin_width = 2 * np.sqrt(np.pi) * is_tie.sum() / max(reviews.pair_count, 1)
    # A tier of m ratings has m / 2 pairs per degree of freedom. The factors around a tie are
    # redundant, so a large variance and a small margin keep the intervals from undercovering.
    tier_sizes = np.diff(reviews.tier_offsets)[reviews.tier_indices[first_indices]]
    bundle_starts = reviews.bundle_offsets[reviews.bundle_indices[first_indices]]
    return PairFactors(
        bundle_offsets=np.searchsorted(first_indices, reviews.bundle_offsets),
        first_indices=first_indices - bundle_starts,
        second_indices=second_indices - bundle_starts,
        tie_variances=is_tie * bin_width**2 * tier_sizes / 2,
        margin=bin_width / 4,
        sites=np.zeros((type_count, len(first_indices), 4), dtype=np.float32),
    )


def _build_machine_mixture(machine_levels: FloatArray) -> _GraderMixture:
    """Model a trained grader as one reviewer, whose type is its correlation with quality."""
    from scipy.stats import rankdata  # Slow to import, and only this function needs it.

    submission_indices = np.flatnonzero(~np.isnan(machine_levels))
    rating_count = len(submission_indices)
    normal_scores = ndtri((rankdata(machine_levels[submission_indices]) - 0.5) / rating_count)
    return _GraderMixture(
        ratings=RatingArrays(
            grader_offsets=np.array([0, 1]),
            bundle_offsets=np.array([0, rating_count]),
            submission_indices=submission_indices,
            scores=normal_scores,
        ),
        type_params=_build_unit_variance_types(MACHINE_CORRELATIONS),
        pseudocounts=np.ones(len(MACHINE_CORRELATIONS)),
        bias_variance=1.0,
    )
