"""Answer preprocessing that preserves character offsets into the original text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import regex

from rubricate.models.preprocessing.filler_removal import (
    UnigramTopicModel,
    find_copied_question,
    find_repeated_sentences,
    find_repetition_period,
)
from rubricate.models.preprocessing.spelling import SpellingCorrector
from rubricate.models.preprocessing.vocabulary import (
    count_document_frequencies,
    extract_rubric_words,
    is_english,
)
from rubricate.models.verification.numbers.normalization import UnitNormalizer
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentences
from rubricate.platform.text.words import Word, split_words

# The maximum fraction of credited training answers in which a passage is classed as off topic.
OFF_TOPIC_QUANTILE = 0.005
# An off-topic passage needs at least this log-likelihood ratio in favor of general English.
MIN_OFF_TOPIC_LOG_RATIO = 6.0
# With fewer answers, a relevant word can have a low document frequency by chance.
MIN_TOPIC_MODEL_ANSWER_COUNT = 30
# Upper-case text is lowercased if its words of four or more characters total this length.
MIN_UPPER_CASE_LENGTH = 20

# The punctuation comes first, so that the lookbehind is not evaluated at every offset.
_MISSING_SPACE = regex.compile(r"[.,;:!?](?<=\p{Ll}{2}.)(?=\p{L}{2}|I\b|A\b)")
_OPENING_PUNCTUATION = regex.compile(r"[\p{Ps}\p{Pi}]*\Z", regex.REVERSE)

type OffTopicExtent = Literal["none", "passage", "all"]


class TextEdit(NamedTuple):
    """Replaces `text[start:end]` of the original answer."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class PreprocessedText:
    """An answer as the members receive it.

    Attributes:
        text: The answer with filler removed, units converted and spelling corrected.
        uncorrected_text: The same with its original spelling.
        offset_mapping: Shape (len(text), 2). The span of the original answer that produced each
            character, or None if nothing changed.
        off_topic_extent: How much of the answer is off topic. A passage is removed, but an
            answer that is entirely off topic is retained.
        repeated_fraction: The fraction of the answer's words that were removed as repeats.
        cached_words: The value of `words` if it is already known, which saves a tokenization.
    """

    text: str
    uncorrected_text: str
    offset_mapping: np.ndarray | None = None
    off_topic_extent: OffTopicExtent = "none"
    repeated_fraction: float = 0.0
    cached_words: list[Word] | None = field(default=None, repr=False, compare=False)

    def map_spans(self, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """Convert (start, end) spans of `text` to spans of the original answer."""
        if self.offset_mapping is None or not spans:
            return list(spans)
        starts, ends = np.array(spans).T
        last_indices = (ends - 1).clip(0)
        original_starts = self.offset_mapping[np.minimum(starts, last_indices), 0].tolist()
        original_ends = self.offset_mapping[last_indices, 1].tolist()
        return list(zip(original_starts, original_ends, strict=True))

    @cached_property
    def words(self) -> list[Word]:
        """The words of `text`, with offsets into the original answer."""
        if self.cached_words is not None:
            return self.cached_words
        words = split_words(self.text)
        if self.offset_mapping is None:
            return words
        spans = self.map_spans([(word.start, word.end) for word in words])
        return [Word(word.normalized, *span) for word, span in zip(words, spans, strict=True)]


@dataclass(frozen=True)
class TextPreprocessor:
    """Removes filler and corrects spelling in the answers to one item.

    Attributes:
        rubric: The item's rubric.
        document_frequencies: The answer count of each word. Empty for non-English answers, since
            there is no dictionary for other languages.
        off_topic_threshold: The topic score below which a passage is off topic. None disables
            off-topic detection.
        corrects_spelling: Whether to correct spelling, missing spaces and all-upper-case text.
        converts_units: Whether to rewrite "48 inches" as "4 feet" if the rubric says that.
    """

    rubric: Rubric
    document_frequencies: Mapping[str, int]
    off_topic_threshold: float | None = None
    corrects_spelling: bool = True
    converts_units: bool = True

    @classmethod
    def fit(cls, rubric: Rubric, texts: Sequence[str], credited_texts: Sequence[str]) -> Self:
        """Learn an item's vocabulary and off-topic threshold.

        Args:
            rubric: The item's rubric.
            texts: All the training answers to the item.
            credited_texts: The `texts` above the lowest level, which set the threshold.
        """
        frequencies = count_document_frequencies(texts, rubric)
        preprocessor = cls(rubric, frequencies if is_english(frequencies) else {})
        if not preprocessor.document_frequencies or len(texts) < MIN_TOPIC_MODEL_ANSWER_COUNT:
            return preprocessor
        min_scores = [0.0]
        for text in credited_texts:
            sentences = preprocessor._correct_sentences(split_sentences(text))
            scores = preprocessor._topic_model.score_passages(sentences, leave_one_out=True)
            min_scores.append(min(scores, default=0.0))
        threshold = float(np.quantile(min_scores, OFF_TOPIC_QUANTILE, method="lower"))
        return replace(preprocessor, off_topic_threshold=min(threshold, -MIN_OFF_TOPIC_LOG_RATIO))

    def preprocess_text(self, text: str, leave_one_out: bool = False) -> PreprocessedText:
        """Remove filler from `text` and correct its spelling.

        Args:
            text: One answer.
            leave_one_out: Whether `text` was passed to `fit`. If so, its own contribution to the
                document frequencies is excluded from the topic scores.
        """
        words = split_words(text)
        corrected_words = list(map(self._correct_word, [word.normalized for word in words]))
        period = find_repetition_period(corrected_words)
        end = _find_word_start(text, words[period]) if period < len(words) else len(text)
        sentences = split_sentences(text[:end])
        corrected_sentences = self._correct_sentences(sentences)

        repeated = find_repeated_sentences(corrected_sentences)
        off_topic = self._find_off_topic_sentences(corrected_sentences, repeated, leave_one_out)
        removed = (
            repeated
            | off_topic
            | find_copied_question(corrected_sentences, self._question_sentences)
        )
        extent: OffTopicExtent = "passage" if off_topic else "none"
        if len(removed) == len(sentences):
            removed, extent = repeated, "all" if off_topic else "none"
        repeated_count = len(words) - period + sum(len(sentences[index]) for index in repeated)

        deletions = _build_deletions(text, sentences, removed, end)
        corrections = (
            _find_corrections(text, words, corrected_words) if self.corrects_spelling else []
        )
        conversions = self._unit_normalizer.find_replacements(text) if self.converts_units else []
        content_edits = _resolve_overlaps([*deletions, *map(TextEdit._make, conversions)])
        edits = _resolve_overlaps([*content_edits, *corrections])
        return PreprocessedText(
            text=_apply_edits(text, edits),
            uncorrected_text=_apply_edits(text, content_edits),
            offset_mapping=_compute_offsets(len(text), edits) if edits else None,
            off_topic_extent=extent,
            repeated_fraction=repeated_count / max(len(words), 1),
            cached_words=None if edits else words,
        )

    def _find_off_topic_sentences(
        self, sentences: Sequence[Sequence[str]], excluded: set[int], leave_one_out: bool
    ) -> set[int]:
        """Return the indices of off-topic sentences, ignoring the indices in `excluded`."""
        if self.off_topic_threshold is None:
            return set()
        indices = [index for index in range(len(sentences)) if index not in excluded]
        scores = self._topic_model.score_passages([sentences[i] for i in indices], leave_one_out)
        return {
            i for i, score in zip(indices, scores, strict=True) if score < self.off_topic_threshold
        }

    def _correct_sentences(self, sentences: Sequence[Sequence[Word]]) -> list[list[str]]:
        correct_word = self._correct_word
        # Split again, since a correction can be two words.
        return [
            " ".join([correct_word(word.normalized) for word in words]).split(" ")
            for words in sentences
        ]

    @cached_property
    def _correct_word(self) -> Callable[[str], str]:
        """The memoized spelling correction, or the identity if there is no vocabulary."""
        return (
            SpellingCorrector(
                self.document_frequencies, extract_rubric_words(self.rubric)
            ).correct_word
            if self.document_frequencies
            else str
        )

    @cached_property
    def _unit_normalizer(self) -> UnitNormalizer:
        return UnitNormalizer(self.rubric)

    @cached_property
    def _topic_model(self) -> UnigramTopicModel:
        return UnigramTopicModel(self.document_frequencies)

    @cached_property
    def _question_sentences(self) -> list[list[str]]:
        return self._correct_sentences(split_sentences(self.rubric.question))


def _build_deletions(
    text: str, sentences: Sequence[Sequence[Word]], removed: set[int], end: int
) -> list[TextEdit]:
    """Return sorted edits that delete the sentences at the indices `removed`, and `text[end:]`."""
    deletions = []
    if removed:
        starts = [_find_word_start(text, sentence[0]) for sentence in sentences] + [end]
        deletions = [TextEdit(starts[index], starts[index + 1], "") for index in sorted(removed)]
    if end < len(text):
        deletions.append(TextEdit(end, len(text), ""))
    return deletions


def _find_corrections(
    text: str, words: Sequence[Word], corrected_words: Sequence[str]
) -> list[TextEdit]:
    """Return edits that insert missing spaces, correct spelling and lowercase upper-case text."""
    is_upper_case = text.isupper() and (
        sum(len(word.normalized) for word in words if len(word.normalized) > 3)
        >= MIN_UPPER_CASE_LENGTH
    )
    edits = [TextEdit(match.end(), match.end(), " ") for match in _MISSING_SPACE.finditer(text)]
    for word, corrected in zip(words, corrected_words, strict=True):
        if is_upper_case:
            edits.append(TextEdit(word.start, word.end, corrected))
        # An upper-case letter after the first marks an acronym or a symbol, such as mRNA.
        elif corrected != word.normalized and text[word.start + 1 : word.end].islower():
            replacement = corrected.capitalize() if text[word.start].isupper() else corrected
            edits.append(TextEdit(word.start, word.end, replacement))
    return edits


def _find_word_start(text: str, word: Word) -> int:
    """Return the offset of `word`, including opening brackets and quotation marks before it."""
    match = _OPENING_PUNCTUATION.search(text, max(0, word.start - 3), word.start)
    return match.start() if match else word.start


def _resolve_overlaps(edits: Sequence[TextEdit]) -> list[TextEdit]:
    """Sort `edits`, and drop each that starts inside an earlier one."""
    resolved: list[TextEdit] = []
    # At the same offset, the order is insertion, deletion, replacement.
    for edit in sorted(
        edits, key=lambda edit: (edit.start, edit.end > edit.start, bool(edit.text))
    ):
        if not resolved or edit.start >= resolved[-1].end:
            resolved.append(edit)
    return resolved


def _apply_edits(text: str, edits: Sequence[TextEdit]) -> str:
    """Apply sorted, disjoint `edits` to `text`."""
    segments, cursor = [], 0
    for edit in edits:
        segments += [text[cursor : edit.start], edit.text]
        cursor = edit.end
    return "".join([*segments, text[cursor:]])


def _compute_offsets(text_length: int, edits: Sequence[TextEdit]) -> np.ndarray:
    """Return the original span of each character after `edits`, with shape (n_characters, 2)."""
    identity = np.column_stack([np.arange(text_length), np.arange(1, text_length + 1)])
    segments, cursor = [], 0
    for edit in edits:
        segments += [identity[cursor : edit.start], np.full((len(edit.text), 2), edit[:2])]
        cursor = edit.end
    return np.concatenate([*segments, identity[cursor:]], dtype=np.int32)
