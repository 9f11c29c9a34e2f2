"""Scores from the training answers' n-gram counts: trigram incoherence, and an unusual ending."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import log
from zlib import crc32

from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.platform.text.clauses import split_sentences

# Added to the word count, to shrink the noisy score of a short answer towards 0.
SMOOTHING_WORD_COUNT = 20


def count_ngrams(answers: Iterable[PreprocessedText]) -> dict[str, int]:
    """Count the answers that contain each unigram, bigram, trigram and sentence-final word.

    Returns:
        The document frequencies above 1, keyed by the n-gram's CRC-32 in hexadecimal.
    """
    counts: Counter[int] = Counter()
    for answer in answers:
        endings = {_hash_ending(words[-1].normalized) for words in split_sentences(answer.text)}
        counts.update(endings.union(*_hash_ngrams([word.normalized for word in answer.words])))
    return dict(sorted((f"{key:x}", count) for key, count in counts.items() if count > 1))


def compute_incoherence(
    words: Sequence[str], counts: Mapping[str, int], excluded_count: int = 0
) -> float:
    """Compute the mean log ratio of expected to observed trigram counts.

    Text from a bigram Markov chain has frequent bigrams but rare trigrams.
    The expected count of "a b c" is count("a b") * count("b c") / count("b").

    Args:
        words: The normalized words of one answer.
        counts: Document frequencies by n-gram hash.
        excluded_count: Subtracted from each count: 1 for a training answer, otherwise 0.

    Returns:
        A score that is higher for less coherent text.
    """
    unigrams, bigrams, trigrams = _hash_ngrams(words)
    bigram_counts = [counts.get(f"{key:x}", 0) - excluded_count for key in bigrams]
    log_ratios = []
    for index, (left, right) in enumerate(pairwise(bigram_counts)):
        # A count of 1 is treated as 0, since `counts` omits the n-grams of a single answer.
        if left > 1 and right > 1:
            middle = counts.get(f"{unigrams[index + 1]:x}", 0) - excluded_count
            observed = counts.get(f"{trigrams[index]:x}", 0) - excluded_count
            expected = left * right / (middle if middle > 1 else 1)
            log_ratios.append(log((expected + 0.5) / (observed + 0.5 if observed > 1 else 0.5)))
    return sum(log_ratios) / (len(words) + SMOOTHING_WORD_COUNT)


def compute_ending_surprisal(
    word: str, counts: Mapping[str, int], excluded_count: int = 0
) -> float:
    """Return the log ratio of the answers with `word` to those with a sentence ending in it."""
    keys = (crc32(word.encode()), _hash_ending(word))
    word_count, ending_count = (max(counts.get(f"{k:x}", 0) - excluded_count, 1) for k in keys)
    return log(word_count / ending_count)


def _hash_ending(word: str) -> int:
    # "." is never a word, so this is not the key of a bigram.
    return crc32(f"{word} .".encode())


def _hash_ngrams(words: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
    """Return the CRC-32 of each unigram, bigram and trigram, with its words joined by spaces."""
    encoded = [word.encode() for word in words]
    suffixes = [b" " + word for word in encoded]
    unigrams = list(map(crc32, encoded))
    # The checksum is incremental: crc32(b, crc32(a)) == crc32(a + b).
    bigrams = list(map(crc32, suffixes[1:], unigrams))
    trigrams = list(map(crc32, suffixes[2:], bigrams))
    return unigrams, bigrams, trigrams
