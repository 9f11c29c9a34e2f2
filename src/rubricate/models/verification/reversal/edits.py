"""The counterfactual edits of an answer, each compared with the unedited text.

Every edit is its own inverse. So the edits of a credited answer are the negative examples of
training, and the edits of a new answer are the candidates for what it reverses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from typing import NamedTuple, Self

import numpy as np

from rubricate.models.verification.reversal.contexts import (
    TEMPLATE_COUNT,
    TERM_COLUMN,
    WORD_TEMPLATE_COUNT,
    ContextCounts,
    build_windows,
    compute_keys,
    hash_stem,
)
from rubricate.models.verification.reversal.contrasts import Alternative, ContrastSets, EditKind
from rubricate.models.verification.reversal.terms import Term

FEATURE_COUNT = 2 * TEMPLATE_COUNT
ADDITIVE_SMOOTHING = 0.5
# A context's counts are shrunk towards the two words' overall ratio, as if by this many answers.
PRIOR_ANSWER_COUNT = 3
# For each template, the template that counts the same term with no context.
_MARGINAL_COLUMNS = np.where(
    np.arange(TEMPLATE_COUNT) < WORD_TEMPLATE_COUNT, 0, WORD_TEMPLATE_COUNT
)


class Edits(NamedTuple):
    """Each array has one row for each pair of a term and a replacement."""

    term_indices: np.ndarray
    stems: Sequence[str]
    """The replacements. A negation edit keeps the stem."""
    kinds: np.ndarray
    log_priors: np.ndarray
    group_ids: np.ndarray
    """Equal for the rows that swap the same two words, since a swap applies throughout."""
    features: np.ndarray
    """Shape (n_edits, FEATURE_COUNT). They change sign when an edit is inverted."""
    is_attested: np.ndarray
    """Whether more credited answers have the replacement than the term in one of its contexts."""


@dataclass(frozen=True)
class ItemModel:
    contrast_sets: ContrastSets
    context_counts: ContextCounts

    @classmethod
    def fit(cls, answers: Sequence[Sequence[Term]]) -> Self:
        """Learn from the terms of one item's credited answers."""
        windows = [build_windows(terms) for terms in answers]
        answer_keys = [
            _select_counted_keys(terms, compute_keys(answer_windows))
            for terms, answer_windows in zip(answers, windows, strict=True)
        ]
        return cls(ContrastSets.fit(answers, windows), ContextCounts.from_answer_keys(answer_keys))

    def generate_edits(
        self, terms: Sequence[Term], *, leave_one_out: bool, includes_unseen: bool
    ) -> Edits | None:
        """Return the edits of an answer, or None if it has none.

        Args:
            terms: One answer.
            leave_one_out: Whether it was passed to `fit`. If so, its own counts are excluded.
            includes_unseen: Whether to include the replacements that the credited answers lack.
                They are negative examples, but cannot be what an answer reverses.
        """
        rows = [
            (index, *alternative)
            for index, term in enumerate(terms)
            if term.is_content
            for alternative in self._list_alternatives(term, includes_unseen)
        ]
        if not rows:
            return None
        index_column, stems, kind_column, log_priors = zip(*rows, strict=True)
        indices, kinds = np.array(index_column), np.fromiter(kind_column, np.int64)
        windows = build_windows(terms)
        keys = compute_keys(windows)
        own_keys = _select_counted_keys(terms, keys) if leave_one_out else None

        edited, stem_ids = windows[indices], np.fromiter(map(hash_stem, stems), np.int64)[:, None]
        term_ids = edited[:, [TERM_COLUMN]] & ~1
        # XOR with this mask turns either word into the other, and keeps its polarity.
        masks = np.where(kinds[:, None] == EditKind.NEGATION, 1, term_ids ^ stem_ids)
        is_swap = kinds < EditKind.NUMBER
        is_edited = is_swap[:, None] & ((edited & ~1 == term_ids) | (edited & ~1 == stem_ids))
        is_edited[:, TERM_COLUMN] = True
        edited ^= masks * is_edited

        counts = self.context_counts.get_counts(keys, own_keys)[indices]
        edited_counts = self.context_counts.get_counts(compute_keys(edited), own_keys)
        return Edits(
            term_indices=indices,
            stems=stems,
            kinds=kinds,
            log_priors=np.array(log_priors),
            group_ids=np.where(is_swap, masks[:, 0], -1 - np.arange(len(rows))),
            features=_compute_features(counts, edited_counts),
            is_attested=(edited_counts > counts)[:, 1:WORD_TEMPLATE_COUNT].any(axis=1),
        )

    def _list_alternatives(self, term: Term, includes_unseen: bool) -> list[Alternative]:
        key = term.stem, term.is_negated, includes_unseen
        if (alternatives := self._alternatives_cache.get(key)) is None:
            alternatives = [
                alternative
                for alternative in self.contrast_sets.list_alternatives(term.stem)
                if includes_unseen or self._is_seen(alternative, term)
            ]
            # Caching only the item's vocabulary bounds the memory.
            if term.stem in self.contrast_sets.words:
                self._alternatives_cache[key] = alternatives
        return alternatives

    def _is_seen(self, alternative: Alternative, term: Term) -> bool:
        is_negated = term.is_negated != (alternative.kind is EditKind.NEGATION)
        return (alternative.stem, is_negated) in self._seen_terms

    @cached_property
    def _alternatives_cache(self) -> dict[tuple[str, bool, bool], list[Alternative]]:
        return {}

    @cached_property
    def _seen_terms(self) -> set[tuple[str, bool]]:
        """The stem and the polarity of each term that several credited answers contain."""
        terms = list(product(self.contrast_sets.words, (False, True)))
        ids = np.array([hash_stem(stem) | is_negated for stem, is_negated in terms], np.int64)
        return set(compress(terms, self.context_counts.get_term_counts(ids)))


def _select_counted_keys(terms: Sequence[Term], keys: np.ndarray) -> np.ndarray:
    return np.unique(keys[np.array([term.is_content for term in terms], bool)])


def _compute_features(counts: np.ndarray, edited_counts: np.ndarray) -> np.ndarray:
    """Return each template's log count ratio, then its shrunk ratio less the marginal ratio."""
    original, edited = counts.astype(np.float32), edited_counts.astype(np.float32)
    ratios = (edited + ADDITIVE_SMOOTHING) / (original + ADDITIVE_SMOOTHING)
    marginal_ratios = ratios[:, _MARGINAL_COLUMNS]
    original_prior = PRIOR_ANSWER_COUNT / (1 + marginal_ratios)
    shrunk_ratios = (edited / marginal_ratios + original_prior) / (original + original_prior)
    return np.log(np.hstack([ratios, shrunk_ratios]))
