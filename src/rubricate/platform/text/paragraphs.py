"""Segmentation of an essay into paragraphs and sentences."""

import re
from typing import NamedTuple

from rubricate.platform.text.clauses import split_sentences
from rubricate.platform.text.words import Word

_END_PUNCTUATION_PATTERN = re.compile(r"[.!?;。！？]*[\"”’')]*")


class Sentence(NamedTuple):
    words: list[Word]
    end: int
    """The offset after its closing punctuation."""
    paragraph_index: int

    @property
    def start(self) -> int:
        return self.words[0].start


def split_paragraph_sentences(text: str) -> list[Sentence]:
    """Blank lines separate paragraphs. If there are none, line breaks between sentences do."""
    has_blank_lines = not all(map(str.strip, text.strip().splitlines()))
    sentence_words = split_sentences(text)
    next_starts = [words[0].start for words in sentence_words[1:]] + [len(text)]
    sentences, paragraph_index = [], 0
    for words, next_start in zip(sentence_words, next_starts, strict=False):
        punctuation = _END_PUNCTUATION_PATTERN.match(text, words[-1].end, next_start)
        sentences.append(
            Sentence(words, punctuation.end() if punctuation else words[-1].end, paragraph_index)
        )
        paragraph_index += text.count("\n", words[-1].end, next_start) > has_blank_lines
    return sentences
