"""Selecting the criterion or the sentence of the question that a draft's next step addresses."""

import re

import numpy as np
import torch

from rubricate.feedback.context import FeedbackContext
from rubricate.feedback.evidence import LOW_PROBABILITY
from rubricate.platform.text.clauses import split_sentence_texts
from rubricate.platform.text.stemming import extract_content_stems
from rubricate.platform.text.words import split_words

_IMPERATIVE = re.compile(
    r"(also,? |please |then,? |briefly |you (need|have) to )*(explain|describe|give|name|list|state"
    r"|justify|compare|show|discuss|identify|calculate|make sure|support)\b",
    re.I,
)


def rank_missing_criteria(context: FeedbackContext) -> list[int]:
    """Return the indices of the missing criteria, in the order in which to address them.

    Criteria are ranked by whether they are confidently missing, then by their level, then by the
    gain in expected level from stating them.
    """
    missing_indices = [index for index in context.expected_indices if not context.is_stated(index)]
    if not missing_indices:
        return []
    rule = context.matcher.level_rule
    # One counterfactual per row: a missing criterion is stated, and no misconception is.
    probabilities = (
        torch.tensor(context.matches.probabilities).float().repeat(len(missing_indices), 1)
    )
    probabilities[:, context.misconception_indices] = 0
    probabilities[range(len(missing_indices)), missing_indices] = 1
    cumulative = rule.compute_cumulative_probabilities(probabilities)
    gains = cumulative[:, context.label.level :].sum(dim=1).tolist()
    answer_stems = set(extract_content_stems(context.text))
    candidates = []
    for index, gain in zip(missing_indices, gains, strict=True):
        if rule.is_hierarchical:
            level, coverage = rule.criterion_levels[index], 0.0
        else:
            level = len(context.rubric.levels)
            # Breaks ties: the less overlap with the answer, the less likely a false negative.
            coverage = _compute_coverage(context.matcher.concepts[index].variants[0], answer_stems)
        # A missing criterion of a level that the answer reached is probably a false negative.
        if level > context.label.level:
            is_uncertain = context.is_stated(index, LOW_PROBABILITY)
            candidates.append((is_uncertain, level, -round(gain, 1), coverage, index))
    return [index for *_, index in sorted(candidates)]


def find_related_question_sentence(question: str, description: str) -> str | None:
    """Return the question's sentence that best matches a criterion, if it wins clearly."""
    sentences = _split_tasks(question)
    if len(sentences) < 2:
        return None
    sentence_stems = [set(extract_content_stems(sentence)) for sentence in sentences]
    concept_stems = set(extract_content_stems(description))
    inverse_frequencies = {
        stem: 1 / count
        for stem in concept_stems
        if (count := sum(stem in stems for stems in sentence_stems))
    }
    scores = np.array(
        [
            sum(inverse_frequencies[stem] for stem in stems & concept_stems)
            for stems in sentence_stems
        ]
    )
    second_score, max_score = np.sort(scores)[-2:]
    is_clear = max_score >= 1 and max_score >= 1.3 * second_score
    return sentences[int(scores.argmax())] if is_clear else None


def find_least_covered_task(context: FeedbackContext) -> str | None:
    """Return the question's interrogative or imperative sentence that the answer covers least."""
    tasks = _split_tasks(context.rubric.question)
    answer_stems = set(extract_content_stems(context.text))
    return min(tasks, key=lambda task: _compute_coverage(task, answer_stems), default=None)


def _compute_coverage(text: str, answer_stems: set[str]) -> float:
    """Return the fraction of the content stems of `text` that are in `answer_stems`."""
    stems = set(extract_content_stems(text))
    return len(stems & answer_stems) / max(1, len(stems))


def _split_tasks(question: str) -> list[str]:
    """Return the interrogative and imperative sentences of a length that can be repeated."""
    return [
        sentence
        for sentence in split_sentence_texts(question)
        if (sentence[-1] == "?" or _IMPERATIVE.match(sentence))
        and 4 < len(split_words(sentence)) < 40
    ]
