"""Proposing criteria by clustering the highest-attribution clauses of strong answers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from rubricate.models.encoders.encoder import Encoder
from rubricate.models.model import GradingModel
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import build_labeled_examples, hash_answer
from rubricate.platform.errors import InputError
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.rubric import Criterion, Rubric
from rubricate.platform.text.clauses import get_quote_span, split_clauses
from rubricate.platform.text.stemming import extract_content_stems
from rubricate.platform.text.words import FUNCTION_WORDS, split_words

TARGET_STRONG_ANSWERS = 40
MAX_STRONG_ANSWERS = 150
MAX_CLAUSES_PER_ANSWER = 3
# Relative to the highest attribution of a clause in the same answer.
MIN_ATTRIBUTION_RATIO = 0.3
CLUSTER_DISTANCE_THRESHOLD = 0.85
MIN_ANSWER_FRACTION = 0.04
MAX_EXAMPLES = 2
MIN_DESCRIPTION_STEMS = 4


class _AttributedClause(NamedTuple):
    text: str
    attribution: float
    answer_index: int


def select_strong_answers(
    answers: Sequence[Answer], rubric: Rubric, model: GradingModel
) -> list[Answer]:
    """Return one item's best answers: by label if any are labeled, or else by predicted level."""
    examples = build_labeled_examples(answers, {answers[0].item: rubric}, model.summary.seed)
    ranked = [(example.resolved_label.level, example.answer) for example in examples] or [
        (details.parsed_label.level, details.answer) for details in model.predict_details(answers)
    ]
    ranked.sort(key=lambda pair: (-pair[0], hash_answer(pair[1])))
    max_level = max((level for level, _ in ranked), default=0)
    candidates = [answer for level, answer in ranked if 2 * level > max_level]
    max_level_count = sum(level == max_level for level, _ in ranked)
    return candidates[: min(MAX_STRONG_ANSWERS, max(max_level_count, TARGET_STRONG_ANSWERS))]


def propose_criteria(
    explanations: Iterable[Explanation], encoder: Encoder, count: int
) -> list[Criterion]:
    """Propose one criterion per cluster of clauses, by descending total attribution.

    Args:
        explanations: The explanations of one item's strong answers.
        encoder: Embeds the clauses.
        count: The maximum number of criteria.

    Raises:
        InputError: No cluster has clauses from enough answers.
    """
    clauses = [
        clause
        for index, explanation in enumerate(explanations)
        for clause in _select_top_clauses(explanation, index)
    ]
    answer_count = _count_answers(clauses)
    clusters = _cluster_clauses(clauses, encoder) if answer_count > 1 else []
    min_answer_count = max(2, MIN_ANSWER_FRACTION * answer_count)
    clusters = [cluster for cluster in clusters if _count_answers(cluster) >= min_answer_count]
    if not clusters:
        raise InputError(
            "Cannot propose criteria: no statement recurs among the high-scoring answers. "
            "Use a file with more answers at the upper levels."
        )
    clusters.sort(key=lambda cluster: -sum(clause.attribution for clause in cluster))
    criteria: dict[str, Criterion] = {}
    for cluster in clusters[:count]:
        unique_texts = {clause.text.lower(): " ".join(clause.text.split()) for clause in cluster}
        text, *examples = unique_texts.values()
        criterion_id = _generate_criterion_id(text, cluster)
        if criterion_id in criteria:
            criterion_id += f"_{len(criteria) + 1}"
        criteria[criterion_id] = Criterion(
            id=criterion_id,
            description=text if text[1:2].isupper() else text[0].upper() + text[1:],
            examples=tuple(examples[:MAX_EXAMPLES]),
        )
    return list(criteria.values())


def _count_answers(clauses: Iterable[_AttributedClause]) -> int:
    return len({clause.answer_index for clause in clauses})


def _select_top_clauses(explanation: Explanation, answer_index: int) -> list[_AttributedClause]:
    candidates = []
    for clause in split_clauses(explanation.text):
        text = explanation.text[slice(*get_quote_span(explanation.text, clause.words))]
        attribution = sum(
            weight for start, _, weight in explanation.words if clause.start <= start < clause.end
        )
        if attribution > 0 and len(extract_content_stems(text)) > 1 and len(clause.words) > 2:
            candidates.append(_AttributedClause(text, attribution, answer_index))
    candidates.sort(key=lambda candidate: -candidate.attribution)
    return [
        candidate
        for candidate in candidates[:MAX_CLAUSES_PER_ANSWER]
        if candidate.attribution >= MIN_ATTRIBUTION_RATIO * candidates[0].attribution
    ]


def _cluster_clauses(
    clauses: Sequence[_AttributedClause], encoder: Encoder
) -> list[list[_AttributedClause]]:
    """Cluster by embedding and TF-IDF cosine distance, and sort each cluster by centrality."""
    texts = [clause.text for clause in clauses]
    hidden_states = encoder.encode_cached(encoder.tokenize(texts))
    embeddings = np.array([states.float().mean(0).cpu().numpy() for states in hidden_states])
    embeddings = normalize(embeddings - embeddings.mean(axis=0))
    tfidf = TfidfVectorizer(analyzer=extract_content_stems).fit_transform(texts)
    distances = 1 - (embeddings @ embeddings.T + (tfidf @ tfidf.T).toarray()) / 2
    cluster_ids = AgglomerativeClustering(
        n_clusters=None,
        metric="precomputed",
        linkage="average",
        distance_threshold=CLUSTER_DISTANCE_THRESHOLD,
    ).fit_predict(distances)
    clusters = []
    for cluster_id in np.unique(cluster_ids):
        rows = np.flatnonzero(cluster_ids == cluster_id)
        # Fragments sort last: the medoid may be too short to serve as a description.
        is_fragment = [
            len(extract_content_stems(texts[row])) < MIN_DESCRIPTION_STEMS for row in rows
        ]
        order = np.lexsort((distances[np.ix_(rows, rows)].sum(axis=1), is_fragment))
        clusters.append([clauses[row] for row in rows[order]])
    return clusters


def _generate_criterion_id(description: str, cluster: Sequence[_AttributedClause]) -> str:
    """Join the three content words of `description` that are most frequent in the cluster."""
    words = [word.normalized for word in split_words(description) if word.normalized.isalpha()]
    content_words = list(dict.fromkeys(word for word in words if word not in FUNCTION_WORDS))
    top_words = sorted(
        content_words, key=lambda word: -sum(word in clause.text.lower() for clause in cluster)
    )[:3]
    return "_".join(word for word in content_words if word in top_words) or "idea"
