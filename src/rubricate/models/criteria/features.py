"""Criterion probabilities as features for the tree members."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.platform.answers import Answer

IMPLIED_LEVEL_FEATURE = "level implied by the rubric"
CRITERION_COUNT_FEATURE = "criteria stated"


class CriterionFeatureExtractor:
    """Computes the implied level, the expected criterion count and each concept's probability.

    Args:
        matchers: The matcher of each item.
        provisional: Whether to use the matchers' adjustments and the entailment model. A supervised
            model uses neither: the adjustments would leak labels into out-of-fold predictions, and
            labels replace the entailment model at a lower cost.
    """

    def __init__(self, matchers: Mapping[str, CriterionMatcher], provisional: bool) -> None:
        self._matchers = {
            item: matcher if provisional else matcher.with_adjustments({})
            for item, matcher in matchers.items()
        }
        self._use_entailment = provisional
        self._concept_indices = {
            item: {
                f"states {concept.kind} {concept.id}": index
                for index, concept in enumerate(matcher.concepts)
                if concept.kind != "reference"
            }
            for item, matcher in matchers.items()
        }
        concept_features = dict.fromkeys(
            name for indices in self._concept_indices.values() for name in indices
        )
        self.names = (
            [IMPLIED_LEVEL_FEATURE, CRITERION_COUNT_FEATURE, *concept_features] if matchers else []
        )

    def extract_features(self, answers: Sequence[Answer]) -> np.ndarray:
        """Return shape (n_answers, n_features), with zeros for items that have no matcher."""
        features = np.zeros((len(answers), len(self.names)), dtype=np.float32)
        rows_by_item = defaultdict(list)
        for row, answer in enumerate(answers):
            if answer.item in self._matchers:
                rows_by_item[answer.item].append(row)
        for item, rows in rows_by_item.items():
            results = self._matchers[item].match_criteria(
                [answers[row].text for row in rows], self._use_entailment
            )
            features[rows] = self.build_features(
                item, np.array([matches.probabilities for matches in results])
            )
        return features

    def build_features(self, item: str, probabilities: np.ndarray) -> np.ndarray:
        """Convert probabilities (n_answers, n_concepts) to features (n_answers, n_features)."""
        matcher = self._matchers[item]
        features = np.zeros((len(probabilities), len(self.names)), dtype=np.float32)
        features[:, 0] = matcher.compute_cumulative_probabilities(probabilities).sum(axis=1)
        features[:, 1] = probabilities[:, : len(matcher.rubric.criteria)].sum(axis=1)
        for name, index in self._concept_indices[item].items():
            features[:, self.names.index(name)] = probabilities[:, index]
        # Batch padding adds floating-point noise, which must not change the side of a tree split.
        return features.round(2)
