"""Pairwise logistic regression that ranks each credited answer above its counterfactual edits."""

from collections.abc import Iterable, Sequence

import numpy as np

from rubricate.models.verification.reversal.contrasts import EditKind
from rubricate.models.verification.reversal.edits import FEATURE_COUNT, Edits
from rubricate.platform.splitting import Split

MAX_EDITS_PER_KIND = 20_000
L2_PENALTY = 20.0
MAX_ITERATION_COUNT = 20
LOSS_TOLERANCE = 0.01


def fit_weights(
    examples: Iterable[tuple[int, Edits]], splits: Sequence[Split]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Fit weights whose product with an edit's features is the log-odds that the edit is real.

    Args:
        examples: The index and the edits of credited answers. Only the first `MAX_EDITS_PER_KIND`
            edits of a kind are used, so the order must be random.
        splits: The folds of those indices.

    Returns:
        The weights from all examples, and from each split's training indices. Each has shape
        (n_kinds, FEATURE_COUNT).
    """
    blocks = [[np.zeros((0, FEATURE_COUNT), np.float32)] for _ in EditKind]
    answer_indices: list[list[int]] = [[] for _ in EditKind]
    for index, edits in examples:
        for kind in EditKind:
            if len(answer_indices[kind]) < MAX_EDITS_PER_KIND:
                blocks[kind].append(edits.features[edits.kinds == kind])
                answer_indices[kind] += [index] * len(blocks[kind][-1])
    weights = np.zeros((1 + len(splits), len(EditKind), FEATURE_COUNT))
    for kind in EditKind:
        features = np.concatenate(blocks[kind])
        weights[0, kind] = _minimize_loss(features, weights[0, kind])
        for fold, split in enumerate(splits, 1):
            # The loss is strictly convex, so the warm start does not leak the held-out answers.
            is_training = np.isin(answer_indices[kind], split.train_indices)
            weights[fold, kind] = _minimize_loss(features[is_training], weights[0, kind])
    return weights[0], list(weights[1:])


def _minimize_loss(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Run Newton's method, with step halving, from the initial `weights`."""

    def compute_loss(candidate: np.ndarray) -> tuple[float, np.ndarray]:
        losses = np.logaddexp(0, features @ candidate.astype(np.float32))
        return losses.sum(dtype=float) + L2_PENALTY / 2 * candidate @ candidate, losses

    loss, losses = compute_loss(weights)
    for _ in range(MAX_ITERATION_COUNT):
        probabilities = -np.expm1(-losses)
        scaled = features * np.sqrt(probabilities * (1 - probabilities))[:, None]
        hessian = scaled.T @ scaled + L2_PENALTY * np.eye(FEATURE_COUNT)
        step = np.linalg.solve(hessian, probabilities @ features + L2_PENALTY * weights)
        previous_loss = loss
        while (result := compute_loss(weights - step))[0] > previous_loss + LOSS_TOLERANCE:
            step /= 2
        weights, (loss, losses) = weights - step, result
        if previous_loss - loss < LOSS_TOLERANCE:
            break
    return weights
