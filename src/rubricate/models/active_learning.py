"""Reducing labeling effort: clusters that one label covers, and which answers to label next."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from rubricate.models.ensemble import Ensemble
from rubricate.models.model import GradingModel
from rubricate.models.planning import MIN_SUPERVISED_ANSWER_COUNT
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.small_class_marking import MarkingSimulation
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import hash_answer
from rubricate.platform.errors import InputError
from rubricate.platform.results.marking import MarkingEstimate
from rubricate.platform.text.words import is_negation, split_words

MAX_CLUSTER_DISTANCE = 0.35
# Both functions compare every pair of an item's distinct answers.
MAX_DISTINCT_ANSWER_COUNT = 8000


def group_answers(model: GradingModel, answers: Sequence[Answer]) -> list[list[int]]:
    """Return clusters of indices, largest first and medoid first. Each item's blanks come last."""
    groups: list[list[int]] = []
    for duplicate_sets in _group_duplicates_by_item(answers):
        distinct = [answers[indices[0]] for indices in duplicate_sets]
        distances = 1 - _compute_similarities(model, distinct)
        cluster_ids = np.zeros(1, dtype=int)
        if len(distinct) > 1:
            partitions = _partition_answers(model, distinct)
            # Complete linkage: a shared label must suit every pair, and not just neighbors.
            cluster_ids = AgglomerativeClustering(
                None,
                metric="precomputed",
                linkage="complete",
                distance_threshold=MAX_CLUSTER_DISTANCE,
            ).fit_predict(distances + (partitions[:, None] != partitions))
        counts = np.array([len(indices) for indices in duplicate_sets])
        for cluster_id in np.unique(cluster_ids):
            cluster = np.flatnonzero(cluster_ids == cluster_id)
            order = np.argsort(distances[np.ix_(cluster, cluster)] @ counts[cluster], kind="stable")
            groups.append([index for row in cluster[order] for index in duplicate_sets[row]])
    blanks_by_item = defaultdict(list)
    for index, answer in enumerate(answers):
        if answer.is_blank:
            blanks_by_item[answer.item].append(index)
    groups.sort(key=lambda indices: (-len(indices), min(indices)))
    return [*groups, *blanks_by_item.values()]


def suggest_answers(model: GradingModel, answers: Sequence[Answer], count: int) -> list[int]:
    """Return indices of unlabeled answers across the items, best first."""
    candidates: list[tuple[float, int]] = []
    for duplicate_sets in _group_duplicates_by_item(answers):
        distinct, counts = _count_unmarked_copies(answers, duplicate_sets)
        ensemble = model.ensembles_by_item[distinct[0].item]
        if ensemble.label_strides:
            suggestions = _start_simulation(ensemble, distinct, counts).iter_suggestions()
        else:
            suggestions = _iter_facility_locations(model, distinct, counts)
        max_gain = math.inf
        for gain, row in islice(suggestions, count):
            # Gains must not rise, or sorting would reorder an item's own suggestions.
            max_gain = min(gain, math.nextafter(max_gain, 0))
            candidates.append((-max_gain, duplicate_sets[row][0]))
    return [index for _, index in sorted(candidates)[:count]]


def estimate_marks(model: GradingModel, answers: Sequence[Answer]) -> MarkingEstimate:
    """Simulate marking a small class. On any other item, each distinct flagged answer needs one."""
    unmarked = [answer for answer in answers if not (answer.marks or answer.is_blank)]
    flagged = [
        details.answer for details in model.predict_details(unmarked) if details.grade.review
    ]
    flagged_hashes, needed_count = set(map(hash_answer, flagged)), 0
    for duplicate_sets in _group_duplicates_by_item(answers):
        distinct, counts = _count_unmarked_copies(answers, duplicate_sets)
        is_flagged = np.array([hash_answer(answer) in flagged_hashes for answer in distinct])
        ensemble = model.ensembles_by_item[distinct[0].item]
        if ensemble.label_strides:
            simulation = _start_simulation(ensemble, distinct, counts)
            # A provisional or unmarked item is flagged throughout, which a few marks end.
            is_checked = not ensemble.provisional and distinct[0].item in ensemble.label_counts
            is_flagged &= ~simulation.find_uncertain() & is_checked
            is_flagged[simulation.select_needed_marks()] = True
            needed_count += not (is_checked or is_flagged.any())
        needed_count += int(is_flagged.sum())
    if any(ensemble.provisional for ensemble in model.ensembles):
        mark_count = len({hash_answer(answer) for answer in answers if answer.marks})
        needed_count = max(needed_count, MIN_SUPERVISED_ANSWER_COUNT - mark_count)
    return MarkingEstimate(len(unmarked), len(flagged), min(needed_count, len(flagged)))


def _count_unmarked_copies(
    answers: Sequence[Answer], duplicate_sets: Sequence[Sequence[int]]
) -> tuple[list[Answer], np.ndarray]:
    """Return each set's first answer, and its size or, if any copy has a mark, 0."""
    counts = [
        len(indices) * (not any(answers[i].marks for i in indices)) for indices in duplicate_sets
    ]
    return [answers[indices[0]] for indices in duplicate_sets], np.array(counts, np.float32)


def _start_simulation(
    ensemble: Ensemble, distinct: Sequence[Answer], counts: np.ndarray
) -> MarkingSimulation:
    simulation = MarkingSimulation(ensemble, distinct, counts)
    # Marks that were given since the last refit are not in the posterior yet.
    marked_rows = np.flatnonzero(counts == 0).tolist()
    if len(marked_rows) > ensemble.label_counts.get(distinct[0].item, 0):
        for row in marked_rows:
            simulation.add_mark(row)
    return simulation


def _iter_facility_locations(
    model: GradingModel, distinct: Sequence[Answer], counts: np.ndarray
) -> Iterator[tuple[float, int]]:
    """Yield the gain and the index of the answer most like those that no mark covers yet."""
    similarities, is_selected = _compute_similarities(model, distinct).clip(0), counts == 0
    coverage = similarities[is_selected].max(axis=0, initial=0)
    while not is_selected.all():
        gains = np.where(is_selected, -1, (similarities - coverage).clip(0) @ counts)
        best = int(gains.argmax())
        yield float(gains[best]), best
        is_selected[best], coverage = True, np.maximum(coverage, similarities[best])


def _group_duplicates_by_item(answers: Sequence[Answer]) -> list[list[list[int]]]:
    """Return, for each item, the indices of each distinct non-blank answer's copies."""
    by_item: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, answer in enumerate(answers):
        if not answer.is_blank:
            by_item[answer.item][hash_answer(answer)].append(index)
    if any(len(by_hash) > MAX_DISTINCT_ANSWER_COUNT for by_hash in by_item.values()):
        raise InputError(
            f"Cannot sort more than {MAX_DISTINCT_ANSWER_COUNT:,} different answers to one item. "
            "Split the file, or mark a random sample and train on that."
        )
    return [[by_hash[key] for key in sorted(by_hash)] for by_hash in by_item.values()]


def _compute_similarities(model: GradingModel, answers: Sequence[Answer]) -> np.ndarray:
    """Return the mean of two cosine similarities: of hidden states, and of character n-grams."""
    extractor = model.ensembles_by_item[answers[0].item].extractors[MAIN_ENCODER]
    hidden_states = model.encoder.encode_cached(model.encoder.tokenize([a.text for a in answers]))
    state_sums = [extractor.standardize_states(s).sum(0).cpu().numpy() for s in hidden_states]
    embeddings = normalize(np.array(state_sums))
    texts = [" ".join(word.normalized for word in split_words(a.text)) or a.text for a in answers]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), dtype=np.float32)
    char_ngrams = vectorizer.fit_transform(texts)
    return (embeddings @ embeddings.T + (char_ngrams @ char_ngrams.T).toarray()) / 2


def _partition_answers(model: GradingModel, answers: Sequence[Answer]) -> np.ndarray:
    """Number the answers by negation and implied label. A cluster never spans two numbers."""
    keys = [str(any(is_negation(w.normalized) for w in split_words(a.text))) for a in answers]
    if matcher := model.matchers.get(answers[0].item):
        labels = matcher.infer_labels(matcher.match_criteria([answer.text for answer in answers]))
        keys = [f"{key}{label}" for key, label in zip(keys, labels, strict=True)]
    return np.unique(keys, return_inverse=True)[1]
