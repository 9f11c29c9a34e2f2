"""Everything that the pretrained models say about an answer, before any marks are used."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rubricate.models.criteria.concepts import MAX_REFERENCES
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher, CriterionMatches
from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import hash_answer
from rubricate.platform.key_points import extract_key_points
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.non_attempts import DONT_KNOW_PATTERN
from rubricate.platform.text.stemming import extract_content_stems, stem_content_words
from rubricate.platform.text.words import FUNCTION_WORDS, Word, split_words

# Stems are hashed, so that a saved model holds no class's vocabulary.
STEM_BUCKET_COUNT = 2048
FUNCTION_WORD_WEIGHT = 0.3
MAX_REFERENCE_WORDS = 400
# The prior weight of a rubric's own criteria, against the other features. A rule from criteria to
# levels is close to final. Points allow partial credit, which likeness to a reference estimates.
LEVEL_RULE_WEIGHT, PARTIAL_CREDIT_WEIGHT = 0.95, 0.7
# These bound the cost of the one NLI pass that each answer gets.
MAX_NLI_QUESTION_WORDS, MAX_NLI_ANSWER_WORDS, MAX_NLI_REFERENCE_WORDS = 40, 100, 70
_APOLOGY_STEMS = frozenset(
    extract_content_stems("sorry really honestly answer question one I'm im")
)


class EmbeddedText(NamedTuple):
    words: Sequence[Word]
    vectors: Tensor
    """Shape (n_words, embedding_size), with rows of unit length."""
    weights: Tensor
    """Shape (n_words,): lower for function words."""
    stem_buckets: Tensor
    """Shape (n_words,). A word without a content stem has `STEM_BUCKET_COUNT`."""

    @property
    def embedding(self) -> Tensor:
        return F.normalize(self.weights @ self.vectors, dim=0)

    @property
    def stem_indicators(self) -> Tensor:
        indicators = torch.zeros(STEM_BUCKET_COUNT + 1)
        return indicators.index_fill(0, self.stem_buckets, 1)[:-1]


class ItemTexts(NamedTuple):
    question: EmbeddedText
    references: list[EmbeddedText]
    reference_texts: list[str]
    criteria_weight: float


class AnswerReading(NamedTuple):
    answer_hash: str
    text: EmbeddedText
    reference_index: int | None
    """The closest reference, if the item has any."""
    is_non_attempt: bool = False
    entailment_logits: Tensor | None = None
    """Shape (2,): the log-odds of entailment and of contradiction, each against neutrality."""
    implied_shares: Tensor | None = None
    """Shape (n_words,). They sum to the fraction of the scale that the rubric's criteria give."""


@dataclass
class AnswerReader:
    rubrics: Mapping[str, Rubric]
    matchers: Mapping[str, CriterionMatcher]
    models: CriterionModels

    def __post_init__(self) -> None:
        self._item_texts: dict[str, ItemTexts] = {}
        self._items_with_rules = {item for item, r in self.rubrics.items() if _has_own_rule(r)}

    def get_item_texts(self, item: str) -> ItemTexts:
        """Without references, the criteria's descriptions together stand for one."""
        if item not in self._item_texts:
            rubric = self.rubrics[item]
            criteria = " ".join(f"{c.description.rstrip('.')}." for c in rubric.criteria)
            texts = [t for t in rubric.references[:MAX_REFERENCES] or [criteria] if split_words(t)]
            question, *references = self.embed_texts(
                [split_words(text)[:MAX_REFERENCE_WORDS] for text in (rubric.question, *texts)]
            )
            gives_partial_credit = rubric.has_point_scale and rubric.references
            weight = PARTIAL_CREDIT_WEIGHT if gives_partial_credit else LEVEL_RULE_WEIGHT
            self._item_texts[item] = ItemTexts(question, references, texts, weight)
        return self._item_texts[item]

    def embed_texts(self, word_lists: Sequence[Sequence[Word]]) -> list[EmbeddedText]:
        all_vectors = self.models.embed_words([[w.normalized for w in ws] for ws in word_lists])
        return [
            EmbeddedText(
                words,
                torch.from_numpy(vectors),
                torch.tensor([_get_word_weight(word) for word in words]),
                torch.tensor([_hash_stem(word) for word in words], dtype=torch.long),
            )
            for words, vectors in zip(word_lists, all_vectors, strict=True)
        ]

    def read_answers(
        self, answers: Sequence[Answer], preprocessed: Sequence[PreprocessedText]
    ) -> list[AnswerReading]:
        texts = self.embed_texts([text.words for text in preprocessed])
        readings = []
        for answer, text in zip(answers, texts, strict=True):
            references = self.get_item_texts(answer.item).references
            similarities = [float(r.embedding @ text.embedding) for r in references]
            index = int(np.argmax(similarities)) if references else None
            is_non_attempt = _is_non_attempt(answer.text)
            readings.append(AnswerReading(hash_answer(answer), text, index, is_non_attempt))
        self._add_entailment(answers, readings)
        self._add_criteria(answers, readings)
        return readings

    def _add_entailment(self, answers: Sequence[Answer], readings: list[AnswerReading]) -> None:
        pairs = {}
        for row, (answer, reading) in enumerate(zip(answers, readings, strict=True)):
            if reading.reference_index is not None and reading.text.words:
                reference = self._item_texts[answer.item].reference_texts[reading.reference_index]
                # The question gives a fragment, such as "the stack", something to assert.
                question = self.rubrics[answer.item].question.split()[-MAX_NLI_QUESTION_WORDS:]
                pairs[row] = (
                    " ".join(question + answer.text.split()[:MAX_NLI_ANSWER_WORDS]),
                    " ".join(reference.split()[:MAX_NLI_REFERENCE_WORDS]),
                )
        if not pairs or (model := self.models.verification) is None:
            return
        probabilities = torch.from_numpy(model.predict_entailment(list(pairs.values())))
        neutral = (1 - probabilities.sum(1, keepdim=True)).clamp(min=1e-4)
        for row, logits in zip(pairs, (probabilities.clamp(min=1e-4) / neutral).log(), strict=True):
            readings[row] = readings[row]._replace(entailment_logits=logits)

    def _add_criteria(self, answers: Sequence[Answer], readings: list[AnswerReading]) -> None:
        for item in {answer.item for answer in answers} & self._items_with_rules:
            rows = [row for row, answer in enumerate(answers) if answer.item == item]
            # Adjustments are learned from the marks, which would leak into out-of-fold grades.
            matcher = self.matchers[item].with_adjustments({})
            results = matcher.match_criteria([answers[row].text for row in rows])
            probabilities = np.array([matches.probabilities for matches in results])
            is_criterion = np.array([concept.kind == "criterion" for concept in matcher.concepts])
            totals, credits = (
                matcher.compute_cumulative_probabilities(values).mean(axis=1)
                for values in (probabilities, probabilities * is_criterion)
            )
            for row, matches, total, credit in zip(rows, results, totals, credits, strict=True):
                words = readings[row].text.words
                shares = credit * _locate_evidence(words, matches, is_criterion)
                shares += (total - credit) * _locate_evidence(words, matches, ~is_criterion)
                readings[row] = readings[row]._replace(implied_shares=torch.tensor(shares).float())


def _locate_evidence(
    words: Sequence[Word], matches: CriterionMatches, is_selected: np.ndarray
) -> np.ndarray:
    """Return weights that sum to 1, over the words of the selected concepts' probable spans."""
    starts, weights = np.array([word.start for word in words]), np.full(len(words), 1e-3)
    for (start, end), weight in zip(
        matches.spans, matches.probabilities * is_selected, strict=True
    ):
        is_inside = (start <= starts) & (starts < end)
        weights += is_inside * weight / max(is_inside.sum(), 1)
    return weights / weights.sum()


def _has_own_rule(rubric: Rubric) -> bool:
    """Criteria that only repeat the references' key points add nothing to the references."""
    key_points = extract_key_points(rubric.question, rubric.references)
    repeats_key_points = [c.description for c in rubric.criteria] == [k.text for k in key_points]
    return bool(rubric.criteria) and not (repeats_key_points and not rubric.misconceptions)


def _is_non_attempt(text: str) -> bool:
    """A hedge, as in "not sure, the stack?", is an attempt."""
    remainder, count = DONT_KNOW_PATTERN.subn(" ", text)
    return count > 0 and set(extract_content_stems(remainder)) <= _APOLOGY_STEMS


def _get_word_weight(word: Word) -> float:
    return FUNCTION_WORD_WEIGHT if word.normalized in FUNCTION_WORDS else 1.0


def _hash_stem(word: Word) -> int:
    stems = list(stem_content_words([word]))
    return zlib.crc32(stems[0].encode()) % STEM_BUCKET_COUNT if stems else STEM_BUCKET_COUNT
