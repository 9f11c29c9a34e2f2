"""Combining the members' attributions for an answer, in the unit of one target."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from rubricate.explain.attributors.base import (
    DOCUMENT_COMPONENT,
    OFF_TOPIC_COMPONENT,
    AttributionRequest,
    MemberAttribution,
    MemberAttributor,
    map_tokens_to_words,
)
from rubricate.explain.attributors.registry import ATTRIBUTORS
from rubricate.explain.methods.registry import Method
from rubricate.explain.targets import Target, build_expected_level_target
from rubricate.models.ensemble import Ensemble
from rubricate.models.members.base import Member
from rubricate.models.prediction import PredictionDetails, map_by_ensemble
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.platform.text.words import Word, split_words

MAX_COMPLETENESS_ERROR = 0.05
# Near the baseline any error is relatively large, so the denominator has this floor.
MIN_BASELINE_DISTANCE = 0.1
REFINEMENT_STEPS = (48, 192)
BATCH_SIZE = 256
VERIFICATION = "verification"

type TargetBuilder = Callable[[PredictionDetails], Target]


class _Decomposition(NamedTuple):
    direct_by_word: np.ndarray
    by_feature: np.ndarray
    components: dict[str, float]


@dataclass(frozen=True)
class Attribution:
    """Every member's attribution for one answer, with penalties charged to words or features."""

    details: PredictionDetails
    target: Target
    words: list[Word]
    members: Sequence[MemberAttribution]
    requested_method: Method

    @property
    def method(self) -> Method:
        """With the number of steps that was used."""
        return next((m.method for m in self.members if m.method), self.requested_method)

    @property
    def source_names(self) -> list[str]:
        """The names along the `n_members` axes: the members, then verification if it capped."""
        is_capped = self.details.output.verification.shift is not None
        return self.details.ensemble.member_names + [VERIFICATION] * is_capped

    @property
    def baseline(self) -> float:
        return sum(member.baseline for member in self.members) + self.target.constant

    @property
    def direct_by_word(self) -> np.ndarray:
        """Shape (max(n_words, 1), n_members): the part that does not come through features."""
        return self._decomposition.direct_by_word

    @property
    def by_feature(self) -> np.ndarray:
        """Shape (n_members, n_features)."""
        return self._decomposition.by_feature

    @property
    def components(self) -> dict[str, float]:
        return self._decomposition.components

    @cached_property
    def by_member(self) -> np.ndarray:
        return self.direct_by_word.sum(axis=0) + self.by_feature.sum(axis=1)

    @cached_property
    def by_word(self) -> np.ndarray:
        """Shape (n_words, n_members), with each n-gram's value divided among its words."""
        by_word = self.direct_by_word[: len(self.words)].copy()
        preprocessed_words = self.details.preprocessed_words
        columns, ngram_indices = map(
            np.array, self.details.ensemble.features.find_ngrams(preprocessed_words)
        )
        if self.words and len(columns):
            # Preprocessing may have split one of the student's words, or removed it.
            starts = [word.start for word in self.words]
            word_indices = (
                np.searchsorted(starts, [w.start for w in preprocessed_words], "right") - 1
            )
            values = self.by_feature[:, columns] / np.bincount(columns)[columns]
            np.add.at(by_word, word_indices[ngram_indices], values.T)
        return by_word

    @cached_property
    def completeness_error(self) -> float:
        distance = self.target.compute_value(self.details) - self.baseline
        error = abs(distance - self.by_member.sum())
        return float(error / max(abs(distance), MIN_BASELINE_DISTANCE))

    @property
    def is_reliable(self) -> bool:
        return self.completeness_error <= MAX_COMPLETENESS_ERROR

    @cached_property
    def token_to_word(self) -> np.ndarray:
        """For the main encoder's tokens."""
        return map_tokens_to_words(self.details, self.words)

    @property
    def off_topic_words(self) -> range:
        for penalty in self.details.output.penalties:
            if tokens := penalty.token_range:
                return range(self.token_to_word[tokens[0]], self.token_to_word[tokens[-1]] + 1)
        return range(0)

    def compute_shap_values(self, target: Target) -> np.ndarray:
        """Return the tree members' summed SHAP values for any target, of shape (n_features,)."""
        pairs = zip(self.members, target.weights, strict=True)
        values = (weights @ m.shap_values for m, weights in pairs if m.shap_values is not None)
        return sum(values, np.zeros(len(self.details.features)))

    @cached_property
    def _decomposition(self) -> _Decomposition:
        member_count, source_count = len(self.members), len(self.source_names)
        by_word = np.zeros((max(len(self.words), 1), source_count))
        by_feature = np.zeros((source_count, len(self.details.features)))
        for index, member in enumerate(self.members):
            if member.by_word is not None:
                by_word[:, index] = member.by_word
            if member.by_feature is not None:
                by_feature[index] = member.by_feature
        components = {k: v for member in self.members for k, v in member.components.items()}
        if _has_tokens(self.details):
            self._charge_penalties(
                _Decomposition(by_word[:, :member_count], by_feature[:member_count], components)
            )
        conflicts = self.details.output.verification.capping_conflicts
        for conflict in conflicts:
            indices = [
                i for i, w in enumerate(self.words) if conflict.start <= w.start < conflict.end
            ]
            effect = self.target.compute_cap_effect(self.details) / len(conflicts)
            by_word[indices or [0], -1] += effect / max(len(indices), 1)
        return _Decomposition(by_word, by_feature, components)

    def _charge_penalties(self, decomposition: _Decomposition) -> None:
        """Subtract each penalty, in order, from its passage or its feature."""
        output, (by_word, by_feature, components) = self.details.output, decomposition
        penalties = [penalty for penalty in output.penalties if penalty.fraction]
        if not penalties:
            return
        values = (self.target.weights * output.member_predictions).sum(axis=1)
        values /= np.prod([1 - penalty.fraction for penalty in penalties])
        has_components = [bool(member.components) for member in self.members]
        for penalty in penalties:
            losses = values * penalty.fraction
            values -= losses
            if tokens := penalty.token_range:
                np.subtract.at(by_word, self.token_to_word[tokens], losses / len(tokens))
            else:
                column = self.details.ensemble.features.names.index(penalty.feature_name)
                by_feature[:, column] -= losses
            name = OFF_TOPIC_COMPONENT if tokens else DOCUMENT_COMPONENT
            components[name] = components.get(name, 0.0) - float(losses[has_components].sum())


class EnsembleAttributor:
    """Runs each member's attributor. It caches the attributors, since some are slow to build."""

    def __init__(self) -> None:
        # The member is kept too, so that its id cannot be reused.
        self._attributors: dict[int, tuple[Member, MemberAttributor]] = {}

    def attribute(
        self,
        predictions: Iterable[PredictionDetails],
        method: Method,
        build_target: TargetBuilder = build_expected_level_target,
    ) -> Iterator[Attribution]:
        attribute_group = partial(self._attribute_group, method=method, build_target=build_target)
        for batch in batched(predictions, BATCH_SIZE):
            yield from map_by_ensemble(attribute_group, batch, lambda details: details.ensemble)

    def _attribute_group(
        self,
        ensemble: Ensemble,
        group: Sequence[PredictionDetails],
        method: Method,
        build_target: TargetBuilder,
    ) -> list[Attribution]:
        attributions = [_start_attribution(d, build_target(d), method) for d in group]
        pending = [index for index, details in enumerate(group) if _has_tokens(details)]
        member_indices: Sequence[int] = range(len(ensemble.members))
        results = self._run_members([attributions[i] for i in pending], member_indices, method)
        for index, attribution in zip(pending, results, strict=True):
            attributions[index] = attribution
        if not results or not method.uses_integration or method.steps:
            return attributions

        # Answers that violate completeness are integrated again, in more steps.
        member_indices = [i for i, member in enumerate(results[0].members) if member.method]
        for steps in REFINEMENT_STEPS:
            pending = [index for index in pending if not attributions[index].is_reliable]
            results = self._run_members(
                [attributions[i] for i in pending], member_indices, replace(method, steps=steps)
            )
            for index, refined in zip(pending, results, strict=True):
                if refined.completeness_error <= attributions[index].completeness_error:
                    attributions[index] = refined
        return attributions

    def _run_members(
        self, attributions: Sequence[Attribution], member_indices: Sequence[int], method: Method
    ) -> list[Attribution]:
        """Return `attributions` with the parts of those members computed by `method`."""
        if not attributions:
            return []
        ensemble = attributions[0].details.ensemble

        def run_member(index: int) -> list[MemberAttribution]:
            requests = [
                AttributionRequest(
                    a.details, a.words, a.target.weights[index], a.details.output.raw_scores[index]
                )
                for a in attributions
            ]
            return self._get_attributor(ensemble.members[index]).attribute(requests, method)

        results = dict(zip(member_indices, map(run_member, member_indices), strict=True))
        return [
            replace(
                a, members=[results[i][row] if i in results else m for i, m in enumerate(a.members)]
            )
            for row, a in enumerate(attributions)
        ]

    def _get_attributor(self, member: Member) -> MemberAttributor:
        if id(member) not in self._attributors:
            self._attributors[id(member)] = member, ATTRIBUTORS[type(member)](member)
        return self._attributors[id(member)][1]


def _has_tokens(details: PredictionDetails) -> bool:
    return not details.answer.is_blank and details.get_encoding(MAIN_ENCODER).token_count > 0


def _start_attribution(details: PredictionDetails, target: Target, method: Method) -> Attribution:
    """Return an attribution in which each member's whole value is its baseline."""
    values = (target.weights * details.output.member_predictions).sum(axis=1).tolist()
    words = split_words(details.answer.text) if _has_tokens(details) else []
    return Attribution(details, target, words, list(map(MemberAttribution, values)), method)
