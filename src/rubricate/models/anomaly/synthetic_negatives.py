"""Synthetic texts with real answers' words but no meaning, and linear probes that detect them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rubricate.models.encoders.token_features import EncodedText, TokenFeatureExtractor

# Below this length, a bare list of words is a normal answer.
MIN_WORD_COUNT = 5
MAX_SYNTHETIC_WORD_COUNT = 200
# From fewer, a probe would learn their topics.
MIN_NEGATIVE_COUNT = 12
REAL_SAMPLE_TOKENS = 20_000
COVARIANCE_SHRINKAGE = 0.05


def generate_shuffled(answers: Sequence[list[str]], rng: random.Random) -> Iterator[list[str]]:
    return (rng.sample(words, len(words)) for words in answers)


def generate_markov_text(answers: Sequence[list[str]], rng: random.Random) -> Iterator[list[str]]:
    """Sample from the answers' bigram model, with each answer's first word and length."""
    successors = defaultdict(list)
    for words in answers:
        for first, second in pairwise(words):
            successors[first].append(second)
    for words in answers:
        generated = words[:1]
        while len(generated) < len(words):
            generated.append(rng.choice(successors[generated[-1]] or rng.choice(answers)[:1]))
        yield generated


# Each generator's word budget. Markov text is closer to real text, so its probe needs more.
# The order is stored, as that of the probes.
WORD_BUDGETS = {generate_shuffled: 1200, generate_markov_text: 3000}
# With fewer answers the budgets shrink, because a teacher waits for each refit.
FULL_BUDGET_ANSWER_COUNT = 300


def fit_probes(
    texts: Sequence[str],
    encoded: Sequence[EncodedText],
    folds: Sequence[Sequence[int]],
    extractor: TokenFeatureExtractor,
    seed: int,
) -> np.ndarray:
    """Fit a linear discriminant on token states for each generator, without each fold.

    A probe has more weights than a small class has tokens, so it scores the answers that it was
    fitted on far lower than new ones. Only out-of-fold scores can set a threshold.

    Args:
        texts: The training answers.
        encoded: The same answers, encoded.
        folds: The indices of the answers to learn from, by fold.
        extractor: The extractor that encoded them.
        seed: The random seed.

    Returns:
        Shape (n_folds, n_generators, hidden_size + 1): each probe's weights, then its bias. A
        probe gives about 0 for real text, and up to 1 for synthetic text.
    """
    rng, hidden_size = random.Random(seed), extractor.encoder.hidden_size
    probes = np.zeros((len(folds), len(WORD_BUDGETS), hidden_size + 1))
    fold_by_index = {index: fold for fold, indices in enumerate(folds) for index in indices}
    order = rng.sample(sorted(fold_by_index), len(fold_by_index))
    indices = [index for index in order if len(texts[index].split()) >= MIN_WORD_COUNT]
    if not indices:
        return probes
    cumulative_tokens = np.cumsum([encoded[index].token_count for index in indices])
    sample = indices[: np.searchsorted(cumulative_tokens, REAL_SAMPLE_TOKENS) + 1]
    # Shape (n_folds, hidden_size + 1, hidden_size + 1). The last row has the sums and the count.
    moments = torch.zeros(len(folds), hidden_size + 1, hidden_size + 1)
    for fold in range(len(folds)):
        if states := [encoded[index].states for index in sample if fold_by_index[index] == fold]:
            padded = _append_ones(torch.cat(states))
            moments[fold] = (padded.T @ padded).cpu()

    word_lists = [texts[index].split()[:MAX_SYNTHETIC_WORD_COUNT] for index in indices]
    negative_sums = torch.zeros(len(folds), len(WORD_BUDGETS), hidden_size + 1)
    for column, (generate, word_budget) in enumerate(WORD_BUDGETS.items()):
        negatives_by_fold = defaultdict(list)
        remaining = word_budget * min(1, max(0.3, len(order) / FULL_BUDGET_ANSWER_COUNT))
        negatives = zip(indices, generate(word_lists, rng), strict=True)
        for count, (index, words) in enumerate(negatives, 1):
            negatives_by_fold[fold_by_index[index]].append(" ".join(words))
            if (remaining := remaining - len(words)) <= 0 and count >= MIN_NEGATIVE_COUNT:
                break
        for fold, fold_negatives in negatives_by_fold.items():
            padded = _append_ones(extractor.encode_standardized(fold_negatives))
            negative_sums[fold, column] = padded.sum(0).cpu()

    for fold in range(len(folds)):
        is_included = torch.arange(len(folds)) != fold
        real, negative = moments[is_included].sum(0), negative_sums[is_included].sum(0)
        if real[-1, -1] > 0 and negative[:, -1].all():
            probes[fold] = _fit_discriminants(real / real[-1, -1], negative / negative[:, -1:])
    # Without this, a new answer's score would grow with its length.
    token_sums = moments[:, -1].numpy()
    probes[..., -1] -= np.einsum("fgh,fh->g", probes, token_sums) / token_sums[:, -1].sum()
    return probes


def _append_ones(states: Tensor) -> Tensor:
    return F.pad(states.float(), (0, 1), value=1.0)


def _fit_discriminants(real_moments: Tensor, negative_means: Tensor) -> np.ndarray:
    """Return each generator's weights and bias. Both arguments include the appended ones."""
    mean = real_moments[-1, :-1]
    covariance = real_moments[:-1, :-1] - mean.outer(mean)
    covariance += COVARIANCE_SHRINKAGE * torch.eye(len(mean))
    mean_differences = negative_means[:, :-1] - mean
    weights = torch.linalg.solve(covariance, mean_differences.T).T
    weights = weights / (weights * mean_differences).sum(1, keepdim=True).clamp(min=1e-6)
    return torch.column_stack([weights, -weights @ mean]).numpy()
