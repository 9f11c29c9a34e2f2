"""Forward selection of n-grams that raise the score but are absent from the rubric."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rubricate.audit.alignment.dataset import MIN_SUPPORT, AuditDataset, SpansByRow
from rubricate.audit.alignment.regression import build_effect_record
from rubricate.audit.alignment.verdicts import MIN_EFFECT_SIZE
from rubricate.audit.records import Record
from rubricate.platform.text.redaction import redact_text
from rubricate.platform.text.stemming import stem_word
from rubricate.platform.text.words import FUNCTION_WORDS

MAX_NGRAM_LENGTH = 3
MAX_PHRASES = 10
CANDIDATES_PER_STEP = 10
# One-sided, Bonferroni-corrected over the candidate n-grams of all parts.
FAMILYWISE_ALPHA = 0.01
MIN_SMALL_DATASET_SUPPORT = 6


class RewardedPhrase(NamedTuple):
    """A phrase's record in the report, and its location in each answer that contains it."""

    record: Record
    spans: SpansByRow


class PhraseSelector:
    """Selects among the stemmed n-grams that contain a content word absent from the rubric."""

    def __init__(self, dataset: AuditDataset, part_count: int) -> None:
        self._dataset, self._alpha = dataset, FAMILYWISE_ALPHA / part_count
        min_support = MIN_SMALL_DATASET_SUPPORT if dataset.is_small else MIN_SUPPORT
        row_count = len(dataset.labeled)
        rows_by_ngram: dict[str, list[int]] = defaultdict(list)
        for row in range(row_count):
            for ngram in dict(self._iter_candidate_ngrams(row)):
                rows_by_ngram[ngram].append(row)
        # Of n-grams that occur in exactly the same rows, keep the longest.
        ngram_by_rows = {
            tuple(rows_by_ngram[ngram]): ngram
            for ngram in sorted(rows_by_ngram, key=lambda ngram: (len(ngram), ngram))
            if min_support <= len(rows_by_ngram[ngram]) <= row_count - min_support
        }
        self._ngrams = list(ngram_by_rows.values())
        indices = [row for rows in ngram_by_rows for row in rows]
        indptr = np.cumsum([0, *map(len, ngram_by_rows)])
        self._indicators = sparse.csc_array(
            (np.ones(len(indices)), indices, indptr), shape=(row_count, len(self._ngrams))
        )

    def _iter_candidate_ngrams(self, row: int) -> Iterator[tuple[str, tuple[int, int]]]:
        """Yield each n-gram of the answer with its character span."""
        words = self._dataset.texts.words[row]
        rubric_stems = self._dataset.texts.rubric_stems[self._dataset.labeled.answers[row].item]
        stems = [stem_word(word.normalized) for word in words]
        is_content = [word.normalized not in FUNCTION_WORDS for word in words]
        is_novel = [
            is_content[index] and stem not in rubric_stems for index, stem in enumerate(stems)
        ]
        for first in range(len(words)):
            for last in range(first, min(first + MAX_NGRAM_LENGTH, len(words))):
                if any(is_novel[first : last + 1]) and is_content[last]:
                    yield " ".join(stems[first : last + 1]), (words[first].start, words[last].end)

    def select_rater_phrases(self) -> list[RewardedPhrase]:
        return self._select_phrases(self._dataset.human_scores)

    def select_model_only_phrases(self) -> list[RewardedPhrase]:
        phrases = self._select_phrases(self._dataset.system_scores - self._dataset.human_scores)
        return [
            phrase
            for phrase in phrases
            if phrase.record["model_low"] > 0 and phrase.record["rater_low"] <= 0
        ]

    def _select_phrases(self, outcome: np.ndarray) -> list[RewardedPhrase]:
        """Add the top-ranked significant n-gram to the covariates, until there is none."""
        covariates = self._dataset.build_covariates()
        min_effect = MIN_EFFECT_SIZE * self._dataset.human_scores.std()
        selected: list[RewardedPhrase] = []
        while self._ngrams and len(selected) < MAX_PHRASES:
            alpha = self._alpha / len(self._ngrams)
            scores = covariates.score_predictors(self._indicators, outcome)
            for index in np.argsort(-scores)[:CANDIDATES_PER_STEP]:
                indicator = self._indicators[:, [index]].toarray().ravel()
                effect = covariates.estimate_effect(indicator, outcome)
                if effect.is_significantly_positive(alpha) and effect.value >= min_effect:
                    selected.append(self._build_phrase(self._ngrams[index], indicator))
                    covariates = covariates.with_columns(indicator)
                    break
            else:
                break
        return selected

    def _build_phrase(self, ngram: str, indicator: np.ndarray) -> RewardedPhrase:
        dataset, rows = self._dataset, np.flatnonzero(indicator).tolist()
        spans = {row: dict(self._iter_candidate_ngrams(row))[ngram] for row in rows}
        enclosing_concepts = Counter(
            concept.id
            for concept in dataset.concepts
            for row, (start, end) in spans.items()
            if (span := concept.spans.get(row)) and span[0] <= start and end <= span[1]
        )
        majority_concept_id = next(
            (id for id, count in enclosing_concepts.most_common(1) if 2 * count > len(rows)), None
        )
        phrase_texts = (
            redact_text(dataset.labeled.answers[row].text, dataset.quoter.name_matcher, span)
            for row, span in spans.items()
        )
        surface_forms = Counter(" ".join(text.lower().split()) for text in phrase_texts)
        covariates = dataset.build_covariates()
        record = {
            "phrase": max(sorted(surface_forms), key=surface_forms.__getitem__),
            "count": len(rows),
            **build_effect_record(
                covariates.estimate_effect(indicator, dataset.human_scores), "rater"
            ),
            **build_effect_record(
                covariates.estimate_effect(indicator, dataset.system_scores), "model"
            ),
            "within": majority_concept_id,
            "positions": dataset.get_answer_indices(rows),
            "examples": dataset.sample_example_records(rows, spans),
        }
        return RewardedPhrase(record, spans)
