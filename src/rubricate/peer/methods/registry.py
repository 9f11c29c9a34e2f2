"""Aggregation methods by name. To add a method, add its function to `_AGGREGATORS`."""

from collections.abc import Callable
from functools import partial

from rubricate.peer.methods import likelihoods
from rubricate.peer.methods.base import Estimate, InferenceConfig
from rubricate.peer.methods.borda import compute_borda_scores, compute_mean_scores
from rubricate.peer.methods.expectation_propagation import fit_bayes_thurstone, fit_bias_noise
from rubricate.peer.methods.mallows import fit_greedy_mallows
from rubricate.peer.methods.mallows_sampler import sample_mallows_posterior
from rubricate.peer.methods.map_estimation import fit_map
from rubricate.peer.methods.serial_dictatorship import run_serial_dictatorship
from rubricate.peer.reviews import Reviews
from rubricate.platform.errors import InputError, format_list

DEFAULT_METHOD = "auto"

# These accept `fit_weights`, which the suffix `+reliability` enables.
_WEIGHTED_AGGREGATORS: dict[str, Callable[..., Estimate]] = {
    "mallows": fit_greedy_mallows,
    "weighted-mallows": partial(fit_map, likelihoods.build_weighted_mallows),
    "bradley-terry": partial(fit_map, likelihoods.build_bradley_terry),
    "thurstone": partial(fit_map, likelihoods.build_thurstone),
    "plackett-luce": partial(fit_map, likelihoods.build_plackett_luce),
}
_AGGREGATORS: dict[str, Callable[[Reviews, InferenceConfig], Estimate]] = {
    "bayes-thurstone": fit_bayes_thurstone,
    "bias-noise": fit_bias_noise,
    "borda": compute_borda_scores,
    "mean-score": compute_mean_scores,
    "rsd": run_serial_dictatorship,
    "bayes-mallows": sample_mallows_posterior,
    **_WEIGHTED_AGGREGATORS,
    **{
        f"{name}+reliability": partial(aggregator, fit_weights=True)
        for name, aggregator in _WEIGHTED_AGGREGATORS.items()
    },
}
METHODS = (DEFAULT_METHOD, *_AGGREGATORS)


def resolve_method(method: str, reviews: Reviews) -> str:
    """Return the canonical name of `method`, resolving `auto` by whether `reviews` has scores.

    Raises:
        InputError: `method` is unknown.
    """
    name = method.strip().lower().replace("_", "-")
    if name not in METHODS:
        raise InputError(
            f"Unknown method {method!r}. Use one of {format_list(METHODS, len(METHODS))}."
        )
    if name != DEFAULT_METHOD:
        return name
    return "bayes-thurstone" if reviews.scores is None else "bias-noise"


def run_method(method: str, reviews: Reviews, config: InferenceConfig) -> Estimate:
    """Estimate the submissions' scores with the aggregation method named `method`."""
    name = resolve_method(method, reviews)
    if config.machine_levels is not None and name not in {"bayes-thurstone", "bias-noise"}:
        raise InputError(f"Method {name} does not support --machine. Use the default method.")
    return _AGGREGATORS[name](reviews, config)
