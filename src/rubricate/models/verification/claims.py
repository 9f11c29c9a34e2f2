"""The statements of a rubric that an answer must not contradict."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from rubricate.models.criteria.concepts import MAX_REFERENCE_SENTENCES, MAX_REFERENCES
from rubricate.models.verification.numbers.mentions import extract_mentions
from rubricate.models.verification.numbers.tokens import tokenize_text
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentence_texts
from rubricate.platform.text.stemming import extract_content_stems

MAX_CLAIMS_PER_ANSWER = 4
# An answer that has less of a criterion's vocabulary is about something else.
MIN_CRITERION_OVERLAP = 0.4
FALSE_CLAIM_LOSS = 0.2
_LEADING_PRONOUN = re.compile(r"(it|its|they|their|this|these|that|those|he|his|she|her)\b", re.I)


class Claim(NamedTuple):
    text: str
    stems: frozenset[str]
    criterion_id: str = ""

    @property
    def is_quantitative(self) -> bool:
        mentions = extract_mentions(self.text, tokenize_text(self.text))
        return sum(mention.has_standard_unit for mention in mentions) > 1

    def compute_overlap(self, answer_stems: frozenset[str]) -> float:
        return len(self.stems & answer_stems) / max(len(self.stems), 1)


def has_claims(rubric: Rubric) -> bool:
    return bool(rubric.criteria or rubric.references)


def get_max_level(rubric: Rubric, criterion_id: str = "") -> int:
    """Return the highest level for an answer that is false about a criterion, or about anything."""
    if rubric.has_point_scale and rubric.max_points:
        # A false statement loses its criterion's points, or else a fixed fraction of them all.
        loss = rubric.concept_points.get(criterion_id) or FALSE_CLAIM_LOSS * rubric.max_points
        return max(bisect_right(rubric.level_points, rubric.max_points - abs(loss) + 1e-6) - 1, 0)
    for criterion in rubric.criteria:
        if criterion.id == criterion_id and criterion.level:
            return max(rubric.parse_label(criterion.level).level - 1, 0)
    return max(len(rubric.levels) - 2 - rubric.level_tolerance, 0)


class ClaimSelector:
    """Selects, by shared vocabulary, the few claims that are worth an NLI pass."""

    def __init__(self, rubric: Rubric) -> None:
        self._rubric = rubric
        self._criteria = [_build_claim(c.description, c.id) for c in rubric.criteria]
        self._references = [_build_claim(text) for text in rubric.references[:MAX_REFERENCES]]
        self._reference_claims = {
            reference.text: list(map(_build_claim, _split_claims(reference.text)))
            for reference in self._references
        }

    def rank_references(self, answer_stems: frozenset[str]) -> list[str]:
        """Return the references, closest first."""
        ranked = sorted(self._references, key=lambda claim: -claim.compute_overlap(answer_stems))
        return [reference.text for reference in ranked]

    def select_claims(self, answer_stems: frozenset[str], level: int) -> list[Claim]:
        """Return the claims whose contradiction would lower `level`, most similar first."""
        candidates = [
            claim
            for claim in self._criteria
            if claim.compute_overlap(answer_stems) >= MIN_CRITERION_OVERLAP
        ]
        # References are alternatives, so only the closest one binds the answer.
        for reference in self.rank_references(answer_stems)[:1]:
            candidates += self._reference_claims[reference]
        candidates.sort(key=lambda claim: -claim.compute_overlap(answer_stems))
        selected: list[Claim] = []
        for claim in candidates:
            is_repeat = any(claim.stems <= other.stems for other in selected)
            if not is_repeat and level > get_max_level(self._rubric, claim.criterion_id):
                selected.append(claim)
        return selected[:MAX_CLAIMS_PER_ANSWER]


def _build_claim(text: str, criterion_id: str = "") -> Claim:
    return Claim(text, frozenset(extract_content_stems(text)), criterion_id)


def _split_claims(reference: str) -> Sequence[str]:
    """Split into sentences. One that opens with a pronoun stays with the sentence before it."""
    claims: list[str] = []
    for sentence in split_sentence_texts(reference)[:MAX_REFERENCE_SENTENCES]:
        if claims and _LEADING_PRONOUN.match(sentence):
            claims[-1] += f" {sentence}"
        else:
            claims.append(sentence)
    return claims
