"""Numba kernels for expectation propagation (EP) over the submissions' latent quality.

A grader of a given type perceives `slope * quality + noise_std * N(0, 1)`. Posteriors and messages
are Gaussians in natural parameters: (precision, precision * mean). Cavity and tilted distributions
are stored as moments: (mean, variance).

The kernels share a module because Numba's cache does not detect changes in another file.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rubricate.peer.reviews import FloatArray, IntArray

MEAN, VARIANCE = 0, 1
PRECISION, PRECISION_MEAN = 0, 1
# Uncertainty about a grader's type can give a message negative precision. This lower bound on
# tilted precision / cavity precision prevents oscillation.
MIN_PRECISION_RATIO = 0.8
DAMPING_STEP_SIZE = 0.5


class RatingArrays(NamedTuple):
    """The observed ratings, in the layout of `Reviews`."""

    grader_offsets: IntArray
    """Grader g has the bundles `grader_offsets[g]:grader_offsets[g + 1]`."""
    bundle_offsets: IntArray
    submission_indices: IntArray
    scores: FloatArray
    """Standardized scores. Empty if the ratings are rankings."""


class PairFactors(NamedTuple):
    """The pairwise factors that encode each ranking."""

    bundle_offsets: IntArray
    """Bundle b has the pairs `bundle_offsets[b]:bundle_offsets[b + 1]`."""
    first_indices: IntArray
    """Indices relative to the start of the bundle, as are `second_indices`."""
    second_indices: IntArray
    tie_variances: FloatArray
    """For a tie, the variance of the perceived difference. Zero if the first rating wins."""
    margin: float
    """The minimum perceived difference for a strict preference."""
    sites: NDArray[np.float32]
    """Shape (n_types, n_pairs, 4). Each factor's messages to its two ratings, as a warm start."""


class SweepBuffers(NamedTuple):
    """The outputs of a sweep (first two fields), and scratch arrays for the current grader."""

    log_evidence: FloatArray
    """Shape (n_graders, n_types). The log marginal likelihood of the grader's ratings."""
    bias_moments: FloatArray
    """Shape (n_bundles, n_types, 2). The first and second raw moments of the score bias."""
    cavity: FloatArray
    """Shape (max_ratings, 2). The moments of quality, excluding this grader's messages."""
    tilted: FloatArray
    """Shape (n_types, max_ratings, 2). The cavity conditioned on this grader's ratings."""
    type_weights: FloatArray
    """Shape (n_types,). The unnormalized log posterior of the type, exponentiated in place."""


def allocate_buffers(ratings: RatingArrays, type_count: int) -> SweepBuffers:
    max_ratings = np.diff(ratings.bundle_offsets[ratings.grader_offsets]).max()
    scored_bundle_count = len(ratings.bundle_offsets) - 1 if len(ratings.scores) else 0
    return SweepBuffers(
        log_evidence=np.zeros((len(ratings.grader_offsets) - 1, type_count)),
        bias_moments=np.zeros((scored_bundle_count, type_count, 2)),
        cavity=np.zeros((max_ratings, 2)),
        tilted=np.zeros((type_count, max_ratings, 2)),
        type_weights=np.zeros(type_count),
    )


@njit(cache=True, error_model="numpy")
def run_ep_sweep(
    ratings: RatingArrays,
    factors: PairFactors,
    type_params: FloatArray,
    log_mixture_weights: FloatArray,
    bias_variance: float,
    min_precision: float,
    posterior: FloatArray,
    messages: FloatArray,
    buffers: SweepBuffers,
    reverse: bool,
) -> None:
    """Update each grader's messages, and the posterior, sequentially and in place.

    Args:
        ratings: The observations.
        factors: The pairwise factors. Unused if `ratings` has scores.
        type_params: Shape (n_types, 2). The slope and noise standard deviation of each type.
        log_mixture_weights: Shape (n_types,). The log prior probability of each type.
        bias_variance: The prior variance of a bundle's score bias.
        min_precision: The lower bound on cavity precision.
        posterior: Shape (n_submissions, 2).
        messages: Shape (n_ratings, 2). Each rating's message to its submission.
        buffers: Receives the log evidence and the bias moments.
        reverse: Whether to visit each bundle's factors in reverse order.
    """
    for grader in range(len(ratings.grader_offsets) - 1):
        bundles = range(ratings.grader_offsets[grader], ratings.grader_offsets[grader + 1])
        grader_start = ratings.bundle_offsets[bundles.start]
        grader_end = ratings.bundle_offsets[bundles.stop]
        for i in range(grader_start, grader_end):
            submission = ratings.submission_indices[i]
            precision = posterior[submission, PRECISION] - messages[i, PRECISION]
            precision_mean = posterior[submission, PRECISION_MEAN] - messages[i, PRECISION_MEAN]
            variance = 1 / max(precision, min_precision)
            buffers.cavity[i - grader_start, MEAN] = precision_mean * variance
            buffers.cavity[i - grader_start, VARIANCE] = variance
        for type_index in range(len(type_params)):
            slope, noise_std = type_params[type_index, 0], type_params[type_index, 1]
            log_evidence = 0.0
            for bundle in bundles:
                start, end = ratings.bundle_offsets[bundle], ratings.bundle_offsets[bundle + 1]
                cavity = buffers.cavity[start - grader_start : end - grader_start]
                tilted = buffers.tilted[type_index, start - grader_start : end - grader_start]
                if len(ratings.scores):
                    scores = ratings.scores[start:end]
                    bias_moments = buffers.bias_moments[bundle, type_index]
                    log_evidence += _condition_on_scores(
                        scores, bias_variance, slope, noise_std, cavity, tilted, bias_moments
                    )
                else:
                    log_evidence += _condition_on_ranking(
                        factors, bundle, type_index, reverse, slope, noise_std, cavity, tilted
                    )
            buffers.log_evidence[grader, type_index] = log_evidence
            buffers.type_weights[type_index] = log_evidence + log_mixture_weights[type_index]
        _update_messages(
            buffers,
            ratings.submission_indices[grader_start:grader_end],
            messages[grader_start:grader_end],
            posterior,
        )


@njit(error_model="numpy")
def _update_messages(
    buffers: SweepBuffers, submission_indices: IntArray, messages: FloatArray, posterior: FloatArray
) -> None:
    """Moment-match the mixture of tilted distributions, and apply a damped message update."""
    type_weights, tilted = buffers.type_weights, buffers.tilted
    max_log_weight, weight_sum = -math.inf, 0.0
    for log_weight in type_weights:
        max_log_weight = max(max_log_weight, log_weight)
    for type_index in range(len(type_weights)):
        type_weights[type_index] = math.exp(type_weights[type_index] - max_log_weight)
        weight_sum += type_weights[type_index]
    for i in range(len(submission_indices)):
        mean = second_moment = 0.0
        for type_index in range(len(type_weights)):
            responsibility = type_weights[type_index] / weight_sum
            type_mean, type_variance = tilted[type_index, i, MEAN], tilted[type_index, i, VARIANCE]
            mean += responsibility * type_mean
            second_moment += responsibility * (type_variance + type_mean**2)
        cavity_precision = 1 / buffers.cavity[i, VARIANCE]
        precision = max(1 / (second_moment - mean**2), MIN_PRECISION_RATIO * cavity_precision)
        new_message = (
            precision - cavity_precision,
            precision * mean - cavity_precision * buffers.cavity[i, MEAN],
        )
        for param_index in range(2):
            delta = DAMPING_STEP_SIZE * (new_message[param_index] - messages[i, param_index])
            messages[i, param_index] += delta
            posterior[submission_indices[i], param_index] += delta


@njit(error_model="numpy")
def _condition_on_scores(
    scores: FloatArray,
    bias_variance: float,
    slope: float,
    noise_std: float,
    cavity: FloatArray,
    tilted: FloatArray,
    bias_moments: FloatArray,
) -> float:
    """Condition on one bundle's scores, which share a bias.

    Writes `tilted` and `bias_moments`, and returns the log evidence up to a constant.
    """
    bias_precision, bias_precision_mean, deviance = 1 / bias_variance, 0.0, 0.0
    for i in range(len(scores)):
        variance = slope**2 * cavity[i, VARIANCE] + noise_std**2
        residual = scores[i] - slope * cavity[i, MEAN]
        bias_precision += 1 / variance
        bias_precision_mean += residual / variance
        deviance += residual**2 / variance + math.log(variance)
    bias = bias_precision_mean / bias_precision
    for i in range(len(scores)):
        gain = slope * cavity[i, VARIANCE] / (slope**2 * cavity[i, VARIANCE] + noise_std**2)
        tilted[i, MEAN] = cavity[i, MEAN] + gain * (scores[i] - slope * cavity[i, MEAN] - bias)
        tilted[i, VARIANCE] = cavity[i, VARIANCE] * (1 - gain * slope) + gain**2 / bias_precision
    deviance += math.log(bias_precision * bias_variance) - bias * bias_precision_mean
    bias_moments[0], bias_moments[1] = bias, bias**2 + 1 / bias_precision
    return -deviance / 2


@njit(error_model="numpy")
def _condition_on_ranking(
    factors: PairFactors,
    bundle: int,
    type_index: int,
    reverse: bool,
    slope: float,
    noise_std: float,
    cavity: FloatArray,
    tilted: FloatArray,
) -> float:
    """Condition on one bundle's ranking, by a nested EP pass over the perceived qualities.

    Writes `tilted` and `factors.sites`, and returns the log evidence.
    """
    # Until the last loop, `tilted` stores the natural parameters of the perceived qualities.
    perceived, sites = tilted, factors.sites[type_index]
    log_evidence = 0.0
    for i in range(len(cavity)):
        perceived[i, PRECISION] = 1 / (slope**2 * cavity[i, VARIANCE] + noise_std**2)
        perceived[i, PRECISION_MEAN] = slope * cavity[i, MEAN] * perceived[i, PRECISION]
    start, end = factors.bundle_offsets[bundle], factors.bundle_offsets[bundle + 1]
    for pair in range(start, end):
        for param_index in range(2):
            perceived[factors.first_indices[pair], param_index] += sites[pair, param_index]
            perceived[factors.second_indices[pair], param_index] += sites[pair, 2 + param_index]
    for step in range(end - start):
        pair = end - 1 - step if reverse else start + step
        a, b = factors.first_indices[pair], factors.second_indices[pair]
        variance_a = 1 / (perceived[a, PRECISION] - sites[pair, 0])
        variance_b = 1 / (perceived[b, PRECISION] - sites[pair, 2])
        mean_a = (perceived[a, PRECISION_MEAN] - sites[pair, 1]) * variance_a
        mean_b = (perceived[b, PRECISION_MEAN] - sites[pair, 3]) * variance_b
        log_z, gradient, curvature = _evaluate_pair_factor(
            mean_a - mean_b, variance_a + variance_b, factors.tie_variances[pair], factors.margin
        )
        variance_ratio_a, variance_ratio_b = 1 - variance_a * curvature, 1 - variance_b * curvature
        log_evidence += log_z - math.log(variance_ratio_a * variance_ratio_b) / 2
        for i, column, mean, variance, variance_ratio, signed_gradient in (
            (a, 0, mean_a, variance_a, variance_ratio_a, gradient),
            (b, 2, mean_b, variance_b, variance_ratio_b, -gradient),
        ):
            sites[pair, column] = curvature / variance_ratio
            sites[pair, column + 1] = (signed_gradient + mean * curvature) / variance_ratio
            precision = 1 / variance + sites[pair, column]
            precision_mean = mean / variance + sites[pair, column + 1]
            perceived[i, PRECISION], perceived[i, PRECISION_MEAN] = precision, precision_mean
            log_evidence += (mean**2 / variance - precision_mean**2 / precision) / 2
    for i in range(len(cavity)):
        prior_mean = slope * cavity[i, MEAN]
        prior_variance = slope**2 * cavity[i, VARIANCE] + noise_std**2
        variance = 1 / perceived[i, PRECISION]
        mean = perceived[i, PRECISION_MEAN] * variance
        log_evidence += (mean * perceived[i, PRECISION_MEAN] - prior_mean**2 / prior_variance) / 2
        log_evidence += math.log(variance / prior_variance) / 2
        gain = slope * cavity[i, VARIANCE] / prior_variance
        tilted[i, MEAN] = cavity[i, MEAN] + gain * (mean - prior_mean)
        tilted[i, VARIANCE] = cavity[i, VARIANCE] + gain**2 * (variance - prior_variance)
    return log_evidence


@njit(error_model="numpy")
def _evaluate_pair_factor(
    mean: float, variance: float, tie_variance: float, margin: float
) -> tuple[float, float, float]:
    """Evaluate a tie or a strict preference, given the moments of the perceived difference.

    Returns:
        The log normalizer, its derivative with respect to `mean`, and its negated second
        derivative.
    """
    if tie_variance > 0:
        total_variance = variance + tie_variance
        log_z = -(mean**2 / total_variance + math.log(total_variance)) / 2
        return log_z, -mean / total_variance, 1 / total_variance
    std = math.sqrt(variance)
    z = (mean - margin) / std
    if z > -30:
        cdf = math.erfc(-z / math.sqrt(2)) / 2
        log_z = math.log(cdf)
        inverse_mills_ratio = math.exp(-z * z / 2) / (math.sqrt(2 * math.pi) * cdf)
    else:
        # The asymptotic expansion avoids underflow of the normal CDF.
        inverse_mills_ratio = -z - 1 / z + 2 / z**3
        log_z = -z * z / 2 - math.log(math.sqrt(2 * math.pi) * inverse_mills_ratio)
    curvature = inverse_mills_ratio * (inverse_mills_ratio + z) / variance
    return log_z, inverse_mills_ratio / std, curvature
