"""Pools the evidence of an answer's edits into one score, and describes the strongest edits."""

from math import log
from typing import NamedTuple

import numpy as np

from rubricate.models.preprocessing.preprocessor import PreprocessedText
from rubricate.models.verification.detection import Detection
from rubricate.models.verification.reversal.contrasts import EditKind
from rubricate.models.verification.reversal.edits import ItemModel
from rubricate.models.verification.reversal.terms import Term, parse_answer

MAX_LOG_ODDS = 8.0
# A swap can miss an occurrence, which bounds the evidence of one occurrence against it.
LOG_MISS_PROBABILITY = log(0.02)
# A student repeats a preferred synonym, so a keyword's occurrences are not independent.
KEYWORD_DEPENDENCE = 0.4
# Added to the count of content words, so that a very short answer's score is not inflated.
LENGTH_OFFSET = 10
MAX_DETECTION_COUNT = 3


class ReversalScore(NamedTuple):
    score: float = 0.0
    """High if some edits would make the answer much more like the credited answers."""
    candidates: tuple[tuple[float, Detection], ...] = ()
    """The strongest edits, at most one in a clause, in descending order of their own scores."""

    def select_detections(self, threshold: float) -> list[Detection]:
        """Return the strongest edit, and any other that exceeds `threshold` by itself."""
        if self.score <= threshold:
            return []
        (_, strongest), *others = self.candidates
        return [strongest, *(detection for score, detection in others if score > threshold)]


def score_answer(
    text: PreprocessedText, model: ItemModel, weights: np.ndarray, leave_one_out: bool = False
) -> ReversalScore:
    """Score `text` with `weights` from `fit_weights`. See `generate_edits` for `leave_one_out`."""
    answer = parse_answer(text.text)
    edits = model.generate_edits(answer.terms, leave_one_out=leave_one_out, includes_unseen=False)
    if edits is None or not edits.is_attested.any():
        return ReversalScore()
    log_odds = np.einsum("ef,ef->e", edits.features, weights[edits.kinds])
    evidence = np.logaddexp(LOG_MISS_PROBABILITY, log_odds.clip(max=MAX_LOG_ODDS))

    # Each group is represented by its strongest attested edit, which comes first in this order.
    order = np.lexsort((-log_odds, ~edits.is_attested))
    _, first_indices, groups, group_sizes = np.unique(
        edits.group_ids[order], return_index=True, return_inverse=True, return_counts=True
    )
    rows = order[first_indices]
    dependence = KEYWORD_DEPENDENCE * (edits.kinds[rows] == EditKind.KEYWORD)
    group_evidence = np.bincount(groups, evidence[order]) / group_sizes**dependence
    # This is -log P(not edited), so its sum over independent groups is a noisy-OR.
    losses = np.logaddexp(0, group_evidence + edits.log_priors[rows]) * edits.is_attested[rows]
    scores = losses / np.sqrt(sum(term.is_content for term in answer.terms) + LENGTH_OFFSET)

    candidates: dict[int, tuple[float, Detection]] = {}
    for group in np.argsort(-scores, kind="stable").tolist():
        if not scores[group] or len(candidates) == MAX_DETECTION_COUNT:
            break
        row = rows[group]
        term = answer.terms[edits.term_indices[row]]
        if term.clause_index not in candidates:
            [(start, end)] = text.map_spans([answer.clause_spans[term.clause_index]])
            expected_word = model.contrast_sets.words[edits.stems[row]]
            detection = Detection(
                kind="reversal",
                start=start,
                end=end,
                conflicts_with=_describe_conflict(term, expected_word, edits.kinds[row]),
                is_verified=False,
                probability=float(-np.expm1(-losses[group])),
            )
            candidates[term.clause_index] = float(scores[group]), detection
    return ReversalScore(float(scores.sum()), tuple(candidates.values()))


def _describe_conflict(term: Term, expected_word: str, kind: int) -> str:
    if kind != EditKind.NEGATION:
        return f'Credited answers have "{expected_word}" where this has "{term.text}".'
    if term.is_negated:
        return f'Credited answers have "{term.text}" without a negation where this negates it.'
    return f'Credited answers negate "{term.text}" where this does not.'
