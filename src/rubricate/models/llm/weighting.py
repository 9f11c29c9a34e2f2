"""The language model's weight against the other members, from out-of-fold predictions."""

import numpy as np
from scipy.special import expit, logsumexp, softmax

WEIGHT_GRID = np.linspace(0, 0.9, 91)
# The prior: a model is either unrelated to the marks, or has one of these correlations with them.
PRIOR_USEFUL_LOG_ODDS = 1.0
USEFUL_CORRELATIONS = np.linspace(0.5, 0.9, 9)
# Fisher's z has no variance estimate from fewer answers.
MIN_CORRELATION_COUNT = 4


def fit_llm_weight(
    llm_predictions: np.ndarray,
    other_predictions: np.ndarray,
    targets: np.ndarray,
    scores: np.ndarray,
    true_scores: np.ndarray,
) -> float:
    """Return the posterior mean of w in `w * llm_predictions + (1 - w) * other_predictions`.

    Least squares alone would reward a useless model, whose calibrated prediction is a constant
    that shrinks the others' noise. So w is 0 if the model is unrelated to the marks.

    Args:
        llm_predictions, other_predictions, targets: Shape (n_samples, n_outputs).
        scores, true_scores: Shape (n_samples,): the model's uncalibrated marks, and the raters'.
    """
    other_errors, differences = other_predictions - targets, llm_predictions - other_predictions
    losses = np.array([np.square(other_errors + w * differences).sum() for w in WEIGHT_GRID])
    posterior = softmax(-len(targets) / 2 * np.log(losses + 1e-9))
    return float(posterior @ WEIGHT_GRID * compute_useful_probability(scores, true_scores))


def compute_useful_probability(scores: np.ndarray, true_scores: np.ndarray) -> float:
    """Return the posterior probability that `scores` correlate with `true_scores`."""
    if len(scores) < MIN_CORRELATION_COUNT or np.ptp(true_scores) < 1e-9:
        return float(expit(PRIOR_USEFUL_LOG_ODDS))
    correlation = np.corrcoef(scores, true_scores)[0, 1] if np.ptp(scores) > 1e-9 else 0.0
    fisher_z, precision = np.arctanh(np.clip(correlation, -0.99, 0.99)), len(scores) - 3
    log_ratios = precision / 2 * (fisher_z**2 - (fisher_z - np.arctanh(USEFUL_CORRELATIONS)) ** 2)
    log_bayes_factor = logsumexp(log_ratios) - np.log(len(log_ratios))
    return float(expit(PRIOR_USEFUL_LOG_ODDS + log_bayes_factor))
