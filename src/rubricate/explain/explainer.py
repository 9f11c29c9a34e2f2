"""Building explanations from attributions: phrases, features and the remainder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rubricate.explain.attribution import Attribution, EnsembleAttributor
from rubricate.explain.deletion import find_minimal_deletion
from rubricate.explain.methods.registry import Method
from rubricate.explain.neighbors import NeighborIndex
from rubricate.explain.passages import sum_passage_weights
from rubricate.explain.phrases import find_phrases
from rubricate.explain.targets import RUNNER_UP, build_contrast_target, build_default_target
from rubricate.models.model import GradingModel
from rubricate.models.prediction import PredictionDetails
from rubricate.platform.results.explanations import (
    EXPECTED_LEVEL,
    EXPECTED_POINTS,
    Explanation,
    FeatureContribution,
    MinimalDeletion,
    Passage,
    Phrase,
)

MAX_SHAP_FACTORS = 8
# For the absent n-grams, and again for the numeric features.
MAX_FACTORS_PER_KIND = 4
MAX_ESSAY_FACTORS_PER_KIND = 12
MIN_WEIGHT = 1e-9


class Explainer:
    def __init__(self, model: GradingModel) -> None:
        self.model = model
        self.attribute = EnsembleAttributor().attribute

    def explain(
        self,
        predictions: Iterable[PredictionDetails],
        method: Method,
        against: str | None = None,
        deletion: bool = False,
        neighbors: NeighborIndex | None = None,
    ) -> Iterator[Explanation]:
        """Explain each prediction. The options are described in `Grader.explain`."""
        build_target = (
            partial(build_contrast_target, other=against) if against else build_default_target
        )
        for attribution in self.attribute(predictions, method, build_target):
            explanation = build_explanation(attribution)
            if deletion:
                explanation = replace(
                    explanation, deletion=self._find_deletion(attribution.details)
                )
            if neighbors:
                precedents = neighbors.find_nearest(attribution.details)
                explanation = replace(explanation, precedents=precedents)
            yield explanation

    def _find_deletion(self, details: PredictionDetails) -> MinimalDeletion | None:
        def predict_labels(texts: list[str]) -> list[str]:
            edited = [replace(details.answer, text=text) for text in texts]
            return [prediction.grade.label for prediction in self.model.predict_details(edited)]

        build_contrast = partial(build_contrast_target, other=RUNNER_UP)
        [level] = self.attribute([details], Method())
        [contrast] = self.attribute([details], Method(), build_contrast)
        return find_minimal_deletion(level, contrast, predict_labels)


def build_explanation(attribution: Attribution) -> Explanation:
    details, target, words = attribution.details, attribution.target, attribution.words
    member_names, word_weights = attribution.source_names, attribution.by_word.sum(axis=1)
    phrases, factors = _build_phrases(attribution, word_weights), _select_factors(attribution)
    features = [factor for factor in factors if factor.kind != "present"]
    in_words = (attribution.by_word if words else attribution.direct_by_word).sum(axis=0)
    features += [
        _build_remainder(name, totals, parts, member_names)
        for name, totals, parts in (
            ("other absent wording and measures", attribution.by_member - in_words, features),
            ("the rest of the answer", in_words, phrases),
        )
    ]
    value = target.compute_value(details)
    grade = details.grade
    clipped_values = {EXPECTED_LEVEL: grade.expected_level, EXPECTED_POINTS: grade.expected_points}
    if (clipped_value := clipped_values.get(target.name)) is not None:
        features.append(
            FeatureContribution("the end of the scale", "rest", clipped_value - value, {})
        )
        value = clipped_value
    explanation = Explanation(
        text=details.answer.text,
        grade=details.grade,
        target=target.name,
        value=value,
        baseline=attribution.baseline,
        phrases=tuple(phrases),
        features=tuple(factor for factor in features if abs(factor.weight) > MIN_WEIGHT),
        shap=tuple(factors[:MAX_SHAP_FACTORS]),
        members=dict(zip(member_names, attribution.by_member.tolist(), strict=True)),
        words=tuple((w.start, w.end, x) for w, x in zip(words, word_weights.tolist(), strict=True)),
        method=str(attribution.method),
        completeness_error=attribution.completeness_error,
        reliable=attribution.is_reliable,
    )
    if details.ensemble.reads_essays and words:
        return _add_passages(explanation, attribution, word_weights)
    return explanation


def _build_phrases(attribution: Attribution, word_weights: np.ndarray) -> list[Phrase]:
    text, words = attribution.details.answer.text, attribution.words
    member_names, phrases = attribution.source_names, []
    for word_range in find_phrases(text, words, word_weights):
        start, end = words[word_range.start].start, words[word_range.stop - 1].end
        weights = attribution.by_word[word_range.start : word_range.stop].sum(axis=0).tolist()
        by_member = dict(zip(member_names, weights, strict=True))
        phrases.append(Phrase(text[start:end], start, end, sum(weights), by_member))
    return phrases


def _build_remainder(
    name: str,
    totals: np.ndarray,
    parts: Sequence[FeatureContribution | Phrase],
    member_names: Sequence[str],
) -> FeatureContribution:
    by_member = {
        member: total - sum(part.members[member] for part in parts)
        for member, total in zip(member_names, totals.tolist(), strict=True)
    }
    return FeatureContribution(name, "rest", sum(by_member.values()), by_member)


def _select_factors(attribution: Attribution) -> list[FeatureContribution]:
    """Return the strongest features overall, and the strongest that have no words to highlight."""
    ensemble, values = attribution.details.ensemble, attribution.details.features
    max_per_kind = MAX_ESSAY_FACTORS_PER_KIND if ensemble.reads_essays else MAX_FACTORS_PER_KIND
    ngram_count, member_names = len(ensemble.features.ngram_columns), attribution.source_names
    magnitudes = np.abs(attribution.by_feature.sum(axis=0))
    order = np.argsort(-magnitudes, kind="stable")[: np.count_nonzero(magnitudes > MIN_WEIGHT)]
    is_numeric, is_selected = order >= ngram_count, np.arange(len(order)) < MAX_SHAP_FACTORS
    for is_of_kind in (is_numeric, ~is_numeric & (values[order] == 0)):
        is_selected |= is_of_kind & (is_of_kind.cumsum() <= max_per_kind)
    columns, factors = order[is_selected].tolist(), []
    for column, weights in zip(columns, attribution.by_feature.T[columns].tolist(), strict=True):
        name, value = ensemble.features.names[column], float(values[column])
        by_member = dict(zip(member_names, weights, strict=True))
        if column >= ngram_count:
            factors.append(
                FeatureContribution(name, "measure", sum(weights), by_member, round(value, 3))
            )
        else:
            factors.append(
                FeatureContribution(name, "present" if value else "absent", sum(weights), by_member)
            )
    return factors


def _add_passages(
    explanation: Explanation, attribution: Attribution, word_weights: np.ndarray
) -> Explanation:
    words, off_topic_passage = attribution.words, None
    paragraphs, sentences = sum_passage_weights(explanation.text, words, word_weights)
    if word_range := attribution.off_topic_words:
        start, end = words[word_range[0]].start, words[word_range[-1]].end
        off_topic_passage = Passage(start, end, word_weights[word_range].sum().item())
    return replace(
        explanation,
        paragraphs=paragraphs,
        sentences=sentences,
        scales=attribution.components,
        unrelated=off_topic_passage,
    )
