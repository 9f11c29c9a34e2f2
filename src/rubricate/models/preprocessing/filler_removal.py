"""Detection of filler: repeated sentences, a copy of the question, and off-topic sentences."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from math import exp, log

from rubricate.models.preprocessing.vocabulary import compute_background_log_probability

type SentenceWords = Sequence[str]

# A shorter sentence can be repeated legitimately, as in "1. Yes. 2. No. 3. Yes."
MIN_REPEAT_WORD_COUNT = 4
MIN_QUESTION_WORD_COUNT = 6
# The mixture weight of general English in the unigram model of an item's answers.
BACKGROUND_WEIGHT = 0.2
# Subtracted from each word's log-likelihood ratio. Filler averages 0, and real answers 1 to 3.
WORD_LOG_RATIO_OFFSET = 0.3

_UNSEEN_WORD_LOG_RATIO = log(BACKGROUND_WEIGHT)


def find_repetition_period(words: Sequence[str]) -> int:
    """Return the length of the prefix that `words` repeats exactly, or else `len(words)`."""
    joined = " ".join(words) + " "
    # A string is periodic if it occurs in its own doubling at an offset below its length.
    offset = f" {joined}{joined}".find(f" {joined}", 1)
    period = joined[:offset].count(" ")
    return period if len(words) >= MIN_REPEAT_WORD_COUNT and len(words) > period > 1 else len(words)


def find_repeated_sentences(sentences: Sequence[SentenceWords]) -> set[int]:
    """Return the indices of the sentences that duplicate an earlier one."""
    first_indices: dict[tuple[str, ...], int] = {}
    return {
        index
        for index, words in enumerate(sentences)
        if len(words) >= MIN_REPEAT_WORD_COUNT
        and first_indices.setdefault(tuple(words), index) < index
    }


def find_copied_question(
    sentences: Sequence[SentenceWords], question: Sequence[SentenceWords]
) -> set[int]:
    """Return the indices of the sentences that form a complete copy of `question`.

    A partial copy is ignored, since it may be a quotation that earns credit.
    """
    if sum(map(len, question)) < MIN_QUESTION_WORD_COUNT:
        return set()
    return {
        index
        for start in range(len(sentences))
        if sentences[start : start + len(question)] == question
        for index in range(start, start + len(question))
    }


class UnigramTopicModel:
    """Unigram log-likelihood ratio of an item's answers against general English."""

    def __init__(self, document_frequencies: Mapping[str, int]) -> None:
        self._log_ratios = _compute_log_ratios(document_frequencies, excluded_count=0)
        self._leave_one_out_log_ratios = _compute_log_ratios(document_frequencies, excluded_count=1)

    def score_passages(
        self, sentences: Sequence[SentenceWords], leave_one_out: bool = False
    ) -> list[float]:
        """Score each sentence by the lowest-scoring contiguous passage that contains it.

        Args:
            sentences: The normalized words of each sentence of one answer.
            leave_one_out: Subtract 1 from each document frequency, for a training answer.

        Returns:
            For each sentence, the passage's score, or 0 if the sentence itself is on topic.
            Lower means more likely off topic.
        """
        log_ratios = self._leave_one_out_log_ratios if leave_one_out else self._log_ratios
        scores = [_score_sentence(words, log_ratios) for words in sentences]
        ending_sums = _compute_min_suffix_sums(scores)
        starting_sums = _compute_min_suffix_sums(reversed(scores))[::-1]
        return [
            0.0 if score >= 0 else ending_sum + starting_sum - score
            for score, ending_sum, starting_sum in zip(
                scores, ending_sums, starting_sums, strict=True
            )
        ]


def _compute_log_ratios(frequencies: Mapping[str, int], excluded_count: int) -> dict[str, float]:
    """Return the log-likelihood ratio of each word with an adjusted frequency above 1."""
    total = sum(frequencies.values())
    ratios = {
        word: (frequency - excluded_count) / total / exp(compute_background_log_probability(word))
        for word, frequency in frequencies.items()
        if frequency - excluded_count > 1
    }
    return {
        word: log(BACKGROUND_WEIGHT + (1 - BACKGROUND_WEIGHT) * r) for word, r in ratios.items()
    }


def _score_sentence(words: SentenceWords, log_ratios: Mapping[str, float]) -> float:
    score = 0.0
    for word in words:
        score += log_ratios.get(word, _UNSEEN_WORD_LOG_RATIO)
    return score - WORD_LOG_RATIO_OFFSET * len(words)


def _compute_min_suffix_sums(scores: Iterable[float]) -> list[float]:
    """Return the minimum sum of a subarray that ends at each index (Kadane's algorithm)."""
    return list(accumulate(scores, lambda total, score: score + min(total, 0)))
