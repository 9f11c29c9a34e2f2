"""Occlusion: the decrease in the target when one word is replaced by the baseline."""

import torch
from captum.attr import FeatureAblation
from torch import Tensor

from rubricate.explain.methods.inputs import AttributionInput
from rubricate.explain.methods.registry import Method


def occlude_words(batch: AttributionInput, method: Method) -> Tensor:
    """`batch` holds one answer. A word's score is divided equally among its tokens."""
    device = batch.inputs.device
    word_indices = torch.tensor(batch.token_to_word, device=device).unique(return_inverse=True)[1]
    # Special tokens equal their baseline, so they can join any group.
    groups = torch.where(batch.token_indices >= 0, word_indices[batch.token_indices], 0)
    decreases = FeatureAblation(batch.forward).attribute(
        batch.inputs,
        batch.baselines,
        feature_mask=groups[None, ..., None],
        perturbations_per_eval=batch.max_copies,
    )
    word_scores = torch.zeros(int(word_indices.max()) + 1, device=device)
    word_scores[groups.flatten()] = decreases[0, ..., 0].flatten()
    return (word_scores / word_indices.bincount())[word_indices]
