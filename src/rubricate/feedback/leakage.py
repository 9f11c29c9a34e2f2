"""Detecting answer leakage: feedback that reveals a reference or a missed criterion."""

from collections.abc import Collection

from rubricate.models.criteria.ngrams import extract_word_ngrams
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentence_texts
from rubricate.platform.text.stemming import extract_content_stems

MIN_LEAKAGE_OVERLAP = 0.7
LEAKAGE_NGRAM_SIZE = 4


class LeakageChecker:
    """Protects the reference sentences, and the descriptions and examples of missed criteria.

    Args:
        rubric: The rubric of the answer's item.
        met_ids: The ids of the criteria that the answer states, which need no protection.

    Attributes:
        protected_stems: The content stems of all protected texts.
    """

    def __init__(self, rubric: Rubric, met_ids: Collection[str]) -> None:
        texts = [
            text
            for criterion in rubric.criteria
            if criterion.id not in met_ids
            for text in (criterion.description, *criterion.examples)
        ]
        for reference in rubric.references:
            texts += split_sentence_texts(reference)
        self._protected_texts = [stems for text in texts if (stems := extract_content_stems(text))]
        self.protected_stems = frozenset(stem for stems in self._protected_texts for stem in stems)
        self._question_ngrams = _extract_ngram_set(extract_content_stems(rubric.question))

    def has_leakage(self, text: str) -> bool:
        """Return whether `text` has most of a protected text's stems, or one of its n-grams.

        N-grams that also occur in the question do not count.
        """
        stems = extract_content_stems(text)
        ngrams = _extract_ngram_set(stems) - self._question_ngrams
        return any(
            len(set(protected) & set(stems)) >= MIN_LEAKAGE_OVERLAP * len(set(protected))
            or _extract_ngram_set(protected) & ngrams
            for protected in self._protected_texts
        )


def _extract_ngram_set(stems: list[str]) -> set[tuple[str, ...]]:
    return set(extract_word_ngrams(stems, LEAKAGE_NGRAM_SIZE))
