"""A tree ensemble as plain node arrays, which load without pickle and predict with NumPy alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rubricate.models import serialization

LEAF = -1


@dataclass(frozen=True)
class TreeArrays:
    """Every array but `roots` has one entry for each node of all the trees."""

    roots: np.ndarray
    left_children: np.ndarray
    """Relative to the node's root, like `right_children`. `LEAF` for a leaf."""
    right_children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    """Shape (n_nodes, n_outputs)."""
    sample_weights: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Map shape (n_samples, n_features) to the trees' mean, (n_samples, n_outputs)."""
        nodes = np.tile(self.roots, (len(features), 1))
        samples, trees = np.nonzero(self.left_children[nodes] != LEAF)
        while len(samples):
            parents = nodes[samples, trees]
            goes_left = features[samples, self.features[parents]] <= self.thresholds[parents]
            offsets = np.where(goes_left, self.left_children[parents], self.right_children[parents])
            nodes[samples, trees] = children = self.roots[trees] + offsets
            is_internal = self.left_children[children] != LEAF
            samples, trees = samples[is_internal], trees[is_internal]
        return self.values[nodes].mean(axis=1)

    def save(self, path: Path) -> None:
        serialization.save_arrays(path, self, serialization.TREE_ARRAY_KEYS)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Load the arrays, and raise `ValueError` if a traversal might not terminate."""
        trees = cls(**serialization.load_arrays(path, serialization.TREE_ARRAY_KEYS))
        node_count = len(trees.left_children)
        offsets = np.arange(node_count) - trees.roots.repeat(
            np.diff(trees.roots, append=node_count)
        )
        first_children = np.minimum(trees.left_children, trees.right_children)
        if ((trees.left_children != LEAF) & (first_children <= offsets)).any():
            raise ValueError("A node's children must come after it.")
        return trees
