"""Naive Bayes on ordered pairs of nearby words, which separates real answers from spliced ones.

Spliced text is fluent within a few words. Further apart, it combines words that no one student
would, such as the start of one argument and the end of another.
"""

import random
import re
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rubricate.platform.text.stemming import STEM_LENGTH

# The stored weights depend on these five, and on `hash_words` and `hash_pairs`.
HASH_BITS = 22
DISTANCES = np.arange(2, 32)
WEIGHT_STEP = 0.1
_DISTANCE_BUCKETS = np.log2(DISTANCES).astype(np.uint64)
_WORD_PATTERN = re.compile(r"\w+|[.,]")

MIN_ANSWER_COUNT = 200
MIN_MEAN_ANSWERS_PER_ITEM = 30
MAX_TRAINING_WORD_COUNT = 150_000
SPLICES_PER_ANSWER = 6
MIN_SEGMENT_WORD_COUNT = 3
# By the number of shared words that a crossover needs: its probability at each word.
CROSSOVER_PROBABILITIES = {1: 0.3, 2: 0.6}
SMOOTHING_COUNT = 0.4
# Added to the pair count, to shrink the noisy score of a short answer towards 0.
SMOOTHING_PAIR_COUNT = 300


def hash_words(text: str) -> list[int]:
    """Return the CRC-32 of each word's stem, and of each period and comma."""
    return [zlib.crc32(w[:STEM_LENGTH].encode()) for w in _WORD_PATTERN.findall(text.lower())]


def hash_pairs(words: Sequence[int]) -> np.ndarray:
    """Return the distinct table indices of (earlier word, later word, log distance)."""
    hashes = np.array(words, dtype=np.uint64)
    later, columns = np.nonzero(np.arange(len(words))[:, None] >= DISTANCES)
    keys = hashes[later] * np.uint64(0x100000001B3) + hashes[later - DISTANCES[columns]]
    keys = (keys << np.uint64(6)) + _DISTANCE_BUCKETS[columns]
    # Fibonacci hashing: the product wraps around, and its top bits are the best mixed.
    keys = keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - HASH_BITS)
    # Several times faster than `np.unique` on arrays of this size.
    indices = np.sort(keys.astype(np.int32))
    return indices[np.diff(indices, prepend=-1) > 0]


def score_pairs(text: str, weights: np.ndarray) -> float:
    """Return the mean log ratio of the pairs' frequencies in spliced and in real answers."""
    indices = hash_pairs(hash_words(text))
    return WEIGHT_STEP * float(weights[indices].sum()) / (len(indices) + SMOOTHING_PAIR_COUNT)


def generate_crossovers(answers: Sequence[list[int]], rng: random.Random) -> Iterator[list[int]]:
    """Copy each answer, but switch repeatedly to another answer at words that both contain."""
    occurrences = defaultdict(list)
    for words in answers:
        for end in range(1, len(words)):
            for size in range(1, min(end, 2) + 1):
                occurrences[tuple(words[end - size : end])].append((words, end))
    for first in list(answers) * SPLICES_PER_ANSWER:
        size = rng.choice([1, 2, 2])
        source, index, segment_start, spliced = first, 0, 0, list[int]()
        while index < len(source) and len(spliced) < 1.5 * len(first):
            spliced.append(source[index])
            index += 1
            if (
                len(spliced) - segment_start >= MIN_SEGMENT_WORD_COUNT
                and rng.random() < CROSSOVER_PROBABILITIES[size]
                and (candidates := occurrences.get(tuple(spliced[-size:])))
            ):
                next_word = source[index : index + 1]
                source, index = rng.choice(candidates)
                if [source[index]] != next_word:
                    segment_start = len(spliced)
        yield spliced


def fit_pair_weights(
    texts: Sequence[str], items: Sequence[str], folds: Sequence[Sequence[int]], seed: int
) -> list[np.ndarray]:
    """Fit a table of weights without each fold.

    Args:
        texts: The training answers.
        items: Each answer's item. Only answers to one item are spliced together.
        folds: The indices of the answers to learn from, by fold.
        seed: The random seed.

    Returns:
        For each fold, int8 log ratios in units of `WEIGHT_STEP`. Empty for too few answers.
    """
    answer_count = sum(map(len, folds))
    if answer_count < max(MIN_ANSWER_COUNT, MIN_MEAN_ANSWERS_PER_ITEM * len(set(items))):
        return []
    rng, fold_counts = random.Random(seed), []
    for indices in folds:
        answers_by_item, remaining = defaultdict(list), MAX_TRAINING_WORD_COUNT // len(folds)
        for index in rng.sample(indices, len(indices)):
            if words := hash_words(texts[index])[:remaining]:
                answers_by_item[items[index]].append(words)
                remaining -= len(words)
        groups = answers_by_item.values()
        real = _count_pairs(words for group in groups for words in group)
        spliced = _count_pairs(s for group in groups for s in generate_crossovers(group, rng))
        fold_counts.append(np.stack([real, spliced]))
    totals = sum(fold_counts[1:], fold_counts[0])
    return [_compute_weights(*(totals - counts)) for counts in fold_counts]


def _count_pairs(answers: Iterable[list[int]]) -> np.ndarray:
    counts = np.zeros(1 << HASH_BITS, np.int32)
    for words in answers:
        counts[hash_pairs(words)] += 1
    return counts


def _compute_weights(real: np.ndarray, spliced: np.ndarray) -> np.ndarray:
    scale = real.sum() / max(spliced.sum(), 1)
    # A pair of a single answer gets no weight, which keeps the stored table sparse.
    indices = np.flatnonzero((real > 1) | (spliced * scale > 1))
    ratios = (spliced[indices] * scale + SMOOTHING_COUNT) / (real[indices] + SMOOTHING_COUNT)
    weights = np.zeros(len(real), np.int8)
    weights[indices] = np.rint(np.log(ratios) / WEIGHT_STEP).clip(-127, 127)
    return weights


def encode_mean_weights(tables: Sequence[np.ndarray]) -> str:
    """Return the mean table as compressed text, or "" if there are no tables."""
    if not tables:
        return ""
    mean = np.rint(np.mean(tables, axis=0, dtype=np.float32)).astype(np.int8)
    return b64encode(zlib.compress(mean.tobytes())).decode()


def decode_weights(encoded: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(b64decode(encoded)), np.int8)
