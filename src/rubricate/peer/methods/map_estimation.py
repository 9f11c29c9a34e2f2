"""Maximum a posteriori (MAP) estimation of latent scores and grader reliability weights."""

from collections.abc import Callable

import numpy as np

from rubricate.peer.methods.base import (
    WEIGHT_PRIOR_RATE,
    WEIGHT_PRIOR_SHAPE,
    Estimate,
    InferenceConfig,
)
from rubricate.peer.methods.likelihoods import LogLikelihood
from rubricate.peer.reviews import FloatArray, Reviews
from rubricate.platform.errors import InputError

MAX_ITERATIONS = 3000


def fit_map(
    build_likelihood: Callable[[Reviews], LogLikelihood],
    reviews: Reviews,
    config: InferenceConfig,
    *,
    fit_weights: bool = False,
) -> Estimate:
    """Maximize the log posterior with L-BFGS.

    The parameter vector contains the scores and then, if `fit_weights`, the graders' log weights.

    Raises:
        InputError: The optimizer does not converge.
    """
    from scipy.optimize import minimize  # Slow to import, and the default method does not need it.

    evaluate_log_likelihood = build_likelihood(reviews)
    submission_count = reviews.submission_count
    prior_variance = config.prior_sd**2

    def compute_loss_and_gradient(params: FloatArray) -> tuple[float, FloatArray]:
        scores, log_weights = params[:submission_count], params[submission_count:]
        weights = np.exp(log_weights)
        rating_weights = weights[reviews.grader_indices] if fit_weights else 1.0
        strengths = rating_weights * scores[reviews.submission_indices]
        log_likelihood, strength_gradient = evaluate_log_likelihood(strengths)
        log_posterior = log_likelihood - (scores**2).sum() / (2 * prior_variance)
        gradient = np.bincount(reviews.submission_indices, rating_weights * strength_gradient)
        gradient = gradient - scores / prior_variance
        if fit_weights:
            rate_terms = WEIGHT_PRIOR_RATE * weights
            log_posterior += ((WEIGHT_PRIOR_SHAPE - 1) * log_weights - rate_terms).sum()
            weight_gradient = np.bincount(reviews.grader_indices, strengths * strength_gradient)
            gradient = np.append(gradient, weight_gradient + WEIGHT_PRIOR_SHAPE - 1 - rate_terms)
        return -log_posterior, -gradient

    initial_params = np.zeros(submission_count + len(reviews.graders) * fit_weights)
    options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-12, "gtol": 1e-6}
    result = minimize(
        compute_loss_and_gradient, initial_params, jac=True, method="L-BFGS-B", options=options
    )
    if not result.success and not np.abs(result.jac).max() < 1e-3:
        raise InputError(
            f"The fit did not converge with prior_sd={config.prior_sd}. "
            "Reduce prior_sd, or use the default method."
        )
    return Estimate(
        result.x[:submission_count],
        grader_metrics={"weight": np.exp(result.x[submission_count:])} if fit_weights else {},
        diagnostics={"iterations": result.nit},
    )
