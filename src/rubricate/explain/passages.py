"""Word attributions of an essay, summed by sentence and by paragraph."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rubricate.platform.results.explanations import Passage
from rubricate.platform.text.paragraphs import split_paragraph_sentences
from rubricate.platform.text.words import Word


def sum_passage_weights(
    text: str, words: Sequence[Word], weights: np.ndarray
) -> tuple[tuple[Passage, ...], tuple[Passage, ...]]:
    """Sum word attributions over passages. A list number belongs to the next sentence.

    Args:
        text: The essay.
        words: The words of `text`.
        weights: Shape (len(words),). The attribution of each word.

    Returns:
        The paragraphs and the sentences, each in text order.
    """
    sentences = split_paragraph_sentences(text)
    if not sentences:
        return (), ()
    boundaries = [sentence.end for sentence in sentences[:-1]]
    word_to_sentence = np.searchsorted(boundaries, [word.start for word in words], "right")
    sentence_weights = np.bincount(word_to_sentence, weights, len(sentences)).tolist()
    sentence_passages = [
        Passage(sentence.start, sentence.end, weight)
        for sentence, weight in zip(sentences, sentence_weights, strict=True)
    ]
    by_paragraph: dict[int, list[Passage]] = defaultdict(list)
    for sentence, passage in zip(sentences, sentence_passages, strict=True):
        by_paragraph[sentence.paragraph_index].append(passage)
    paragraph_passages = [
        Passage(passages[0].start, passages[-1].end, sum(passage.weight for passage in passages))
        for passages in by_paragraph.values()
    ]
    return tuple(paragraph_passages), tuple(sentence_passages)
