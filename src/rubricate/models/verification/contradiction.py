"""Detecting, by natural language inference, that an answer contradicts a claim of its rubric."""

from collections.abc import Collection

import numpy as np

from rubricate.models.encoders.entailment import VerificationModel
from rubricate.models.verification.claims import Claim, ClaimSelector
from rubricate.models.verification.detection import Detection
from rubricate.models.verification.rejection import RETRACTION_PATTERN, is_rejected_statement
from rubricate.platform.rubric import Rubric
from rubricate.platform.text.clauses import split_sentences
from rubricate.platform.text.stemming import extract_content_stems, stem_content_words

MIN_FLAG_PROBABILITY = 0.5
MIN_VERIFIED_PROBABILITY = 0.9
MIN_CONVERSE_PROBABILITY = 0.7
# About the model's context length. A longer answer is read around its most relevant sentence.
MAX_PREMISE_CHARACTERS = 1200
MAX_RETRACTION_WORDS = 5
MAX_TERM_WORDS = 3
MAX_LOCATED_SENTENCES = 3
MAX_ALTERNATIVE_REFERENCES = 3

type Span = tuple[int, int]


class ContradictionChecker:
    def __init__(self, rubric: Rubric, model: VerificationModel) -> None:
        self._selector, self._model = ClaimSelector(rubric), model
        self._has_alternatives = len(rubric.references) > 1

    def select_claims(self, text: str, level: int) -> list[Claim]:
        return self._selector.select_claims(frozenset(extract_content_stems(text)), level)

    def find_conflicts(
        self, text: str, level: int, ignored_claims: Collection[str] = ()
    ) -> list[Detection]:
        """Check the claims that `level` requires.

        The premise is the whole answer, so that pronouns keep their context.
        """
        claims = [c for c in self.select_claims(text, level) if c.text not in ignored_claims]
        if not claims:
            return []
        text = _blank_rejected_sentences(text)
        if not (sentences := split_sentences(text)):
            return []
        spans = [(words[0].start, words[-1].end) for words in sentences]
        stems = [frozenset(stem_content_words(words)) for words in sentences]
        rankings = [
            np.argsort([-claim.compute_overlap(s) for s in stems], kind="stable")
            for claim in claims
        ]
        premises = [text[slice(*_select_premise(text, spans[ranked[0]]))] for ranked in rankings]
        pairs = [(premise, claim.text) for premise, claim in zip(premises, claims, strict=True)]
        detections = []
        for claim, ranked, premise, (_, contradiction) in zip(
            claims, rankings, premises, self._model.predict_entailment(pairs), strict=True
        ):
            is_confident = bool(contradiction >= MIN_VERIFIED_PROBABILITY)
            # The model takes any other valid calculation for a weak contradiction.
            if contradiction < MIN_FLAG_PROBABILITY or (not is_confident and claim.is_quantitative):
                continue
            if not claim.criterion_id and self._entails_another_reference(premise):
                continue
            candidates = [spans[index] for index in ranked[:MAX_LOCATED_SENTENCES]]
            start, end = self._locate_statement(text, candidates, claim)
            # A real contradiction is symmetric. On training data, this halves the false alarms.
            [(_, converse)] = self._model.predict_entailment(
                [(claim.text, text[start:end][:MAX_PREMISE_CHARACTERS])]
            )
            is_symmetric = bool(converse >= MIN_CONVERSE_PROBABILITY)
            if not (is_symmetric or (is_confident and not claim.is_quantitative)):
                continue
            detections.append(
                Detection(
                    kind="contradiction",
                    start=start,
                    end=end,
                    conflicts_with=claim.text,
                    is_verified=is_confident and is_symmetric and not self._is_list_entry(claim),
                    probability=float(contradiction),
                    criterion_id=claim.criterion_id,
                )
            )
        return detections

    def _is_list_entry(self, claim: Claim) -> bool:
        """One of several accepted terms, such as "freedom", excludes no other answer."""
        is_term = len(claim.text.split()) <= MAX_TERM_WORDS
        return self._has_alternatives and is_term and not claim.criterion_id

    def _entails_another_reference(self, premise: str) -> bool:
        references = self._selector.rank_references(frozenset(extract_content_stems(premise)))
        pairs = [(premise, text) for text in references[1 : 1 + MAX_ALTERNATIVE_REFERENCES]]
        return bool((self._model.predict_entailment(pairs)[:, 0] > 0.5).any())

    def _locate_statement(self, text: str, candidates: list[Span], claim: Claim) -> Span:
        """Return the sentence that contradicts `claim` most strongly on its own."""
        if len(candidates) == 1:
            return candidates[0]
        pairs = [
            (text[start:end][:MAX_PREMISE_CHARACTERS], claim.text) for start, end in candidates
        ]
        return candidates[int(np.argmax(self._model.predict_entailment(pairs)[:, 1]))]


def _blank_rejected_sentences(text: str) -> str:
    """Replace them with spaces, which preserves the offsets."""
    characters, is_rejected = list(text), False
    for words in split_sentences(text):
        start, end = words[0].start, words[-1].end
        # Left alone, an "I disagree" would seem to deny the rest of the answer.
        is_retraction = (
            is_rejected
            and len(words) <= MAX_RETRACTION_WORDS
            and RETRACTION_PATTERN.search(text[start:end].lower())
        )
        is_rejected = is_rejected_statement(text, start, end)
        if is_rejected or is_retraction:
            characters[start:end] = " " * (end - start)
    return "".join(characters)


def _select_premise(text: str, sentence: Span) -> Span:
    centered_start = (sum(sentence) - MAX_PREMISE_CHARACTERS) // 2
    start = max(0, min(centered_start, len(text) - MAX_PREMISE_CHARACTERS))
    return start, start + MAX_PREMISE_CHARACTERS
