"""Across many answers: the phrases that typify each label, and the most important features."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from rubricate.explain.attribution import Attribution
from rubricate.explain.explainer import Explainer
from rubricate.explain.methods.registry import Method
from rubricate.explain.phrases import find_phrases
from rubricate.explain.targets import build_expected_level_target, build_label_target
from rubricate.models.prediction import PredictionDetails
from rubricate.models.vectors import l2_normalize
from rubricate.platform.results.explanations import FeatureImportance, Overview, PhraseCluster
from rubricate.platform.text.words import FUNCTION_WORDS, is_negation

MAX_PHRASES_PER_ANSWER = 2
MAX_THEMES_PER_LABEL = 8
# Clustering is quadratic, so only the most frequent phrases take part.
MAX_CLUSTERED_PHRASES = 2000
MAX_PARAPHRASE_DISTANCE = 0.55
MAX_IMPORTANCES = 25


class _PhraseOccurrence(NamedTuple):
    weight: float
    answer_id: str
    answer_text: str


@dataclass
class _PhraseStatistics:
    embedding: np.ndarray
    is_negated: bool
    occurrences: list[_PhraseOccurrence] = field(default_factory=list)


def build_overview(explainer: Explainer, predictions: Iterable[PredictionDetails]) -> Overview:
    phrases_by_label: dict[tuple[str, int, str], dict[str, _PhraseStatistics]] = defaultdict(dict)
    shap_totals: dict[str, float] = defaultdict(float)
    answer_count = 0
    for attribution in explainer.attribute(predictions, Method(), build_label_target):
        details = attribution.details
        answer_count += 1
        key = (details.answer.item, details.parsed_label.level, details.grade.label)
        _collect_phrases(attribution, phrases_by_label[key])
        magnitudes = np.abs(attribution.compute_shap_values(build_expected_level_target(details)))
        for name, magnitude in zip(
            details.ensemble.features.names, magnitudes.tolist(), strict=True
        ):
            shap_totals[name] += magnitude
    themes = [
        theme
        for (item, _, label), phrases in sorted(phrases_by_label.items())
        for theme in _cluster_phrases(item, label, phrases)
    ]
    largest = sorted(shap_totals.items(), key=lambda pair: -pair[1])[:MAX_IMPORTANCES]
    importances = [
        FeatureImportance(name, total / answer_count) for name, total in largest if total
    ]
    return Overview(answer_count, tuple(themes), tuple(importances))


def _collect_phrases(attribution: Attribution, phrases: dict[str, _PhraseStatistics]) -> None:
    """Add the answer's strongest positive phrases to `phrases`."""
    answer, words = attribution.details.answer, attribution.words
    weights = attribution.by_word.sum(axis=1)
    states = attribution.details.get_encoding().states.cpu().numpy()
    word_ranges = [r for r in find_phrases(answer.text, words, weights) if weights[r].sum() > 0]
    for word_range in word_ranges[:MAX_PHRASES_PER_ANSWER]:
        start, end = words[word_range[0]].start, words[word_range[-1]].end
        text = " ".join(answer.text[start:end].lower().split())
        if text not in phrases:
            content_words = [i for i in word_range if words[i].normalized not in FUNCTION_WORDS]
            is_included = np.isin(attribution.token_to_word, content_words or list(word_range))
            is_negated = any(is_negation(words[index].normalized) for index in word_range)
            phrases[text] = _PhraseStatistics(l2_normalize(states[is_included].sum(0)), is_negated)
        occurrence = _PhraseOccurrence(float(weights[word_range].sum()), answer.id, answer.text)
        phrases[text].occurrences.append(occurrence)


def _cluster_phrases(
    item: str, label: str, phrases: dict[str, _PhraseStatistics]
) -> list[PhraseCluster]:
    texts = sorted(phrases, key=lambda text: (-len(phrases[text].occurrences), text))
    texts = texts[:MAX_CLUSTERED_PHRASES]
    if not texts:
        return []
    embeddings = np.array([phrases[text].embedding for text in texts])
    is_negated = np.array([phrases[text].is_negated for text in texts])
    # "Taller" and "not taller" have similar embeddings, but must never share a cluster.
    distances = (
        1 - embeddings @ embeddings.T + len(texts) ** 2 * (is_negated[:, None] != is_negated)
    )
    cluster_ids = np.zeros(1, dtype=int)
    if len(texts) > 1:
        cluster_ids = AgglomerativeClustering(
            None,
            metric="precomputed",
            linkage="average",
            distance_threshold=MAX_PARAPHRASE_DISTANCE,
        ).fit_predict(distances)
    themes = []
    for cluster_id in np.unique(cluster_ids):
        indices = np.flatnonzero(cluster_ids == cluster_id)
        counts = np.array([len(phrases[texts[index]].occurrences) for index in indices])
        by_centrality = indices[
            np.argsort(distances[np.ix_(indices, indices)] @ counts, kind="stable")
        ]
        occurrences = sorted(
            (o for i in indices for o in phrases[texts[i]].occurrences), reverse=True
        )
        answers = list(dict.fromkeys((o.answer_id, o.answer_text) for o in occurrences))
        themes.append(
            PhraseCluster(
                item=item,
                label=label,
                phrase=texts[by_centrality[0]],
                wordings=tuple(texts[index] for index in by_centrality[:6]),
                count=len(answers),
                weight=sum(occurrence.weight for occurrence in occurrences) / len(answers),
                examples=tuple(text for _, text in answers[:3]),
                example_ids=tuple(answer_id for answer_id, _ in answers[:3]),
            )
        )
    recurring = [theme for theme in themes if theme.count > 1] or themes
    return sorted(recurring, key=lambda theme: -theme.count * theme.weight)[:MAX_THEMES_PER_LABEL]
