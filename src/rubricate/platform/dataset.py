"""Labeled answers, with their ratings parsed and resolved to one label."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rubricate.platform.answers import Answer
from rubricate.platform.ratings import parse_ratings, resolve_ratings
from rubricate.platform.rubric import ParsedLabel, Rubric
from rubricate.platform.splitting import Stratum, assign_stratified_folds, find_groups
from rubricate.platform.text.words import split_words


@dataclass(frozen=True)
class LabeledExample:
    answer: Answer
    ratings: Mapping[str, ParsedLabel]
    """Each rater's label."""
    resolved_label: ParsedLabel

    @property
    def stratum(self) -> Stratum:
        return self.answer.item, self.resolved_label.level, self.resolved_label.subgrade or ""


def build_labeled_examples(
    answers: Sequence[Answer], rubrics: Mapping[str, Rubric], seed: int
) -> list[LabeledExample]:
    """Return an example for each answer that has a rating, in input order.

    Args:
        answers: Labeled and unlabeled answers.
        rubrics: Each item's rubric.
        seed: Seeds the tie-breaking in `resolve_ratings`.

    Raises:
        RubricError: A rating is not on its item's scale.
    """
    return [
        LabeledExample(answer, ratings, resolve_ratings(ratings.values(), answer.id, seed))
        for answer in answers
        if (ratings := parse_ratings(answer, rubrics[answer.item]))
    ]


def hash_answer(answer: Answer) -> str:
    """Hash the item and the text, ignoring case, spacing and punctuation.

    Saved models use these hashes as keys, so the value must not change.
    """
    normalized_text = " ".join(word.normalized for word in split_words(answer.text))
    return hashlib.sha256(f"{answer.item}\0{normalized_text}".encode()).hexdigest()[:20]


def assign_training_folds(
    examples: Sequence[LabeledExample], fold_count: int, seed: int
) -> list[int]:
    """Return each example's training fold, stratified by item and label, with copies grouped."""
    group_ids = find_groups(
        [example.answer.text for example in examples],
        items=[example.answer.item for example in examples],
    )
    strata = [example.stratum for example in examples]
    return assign_stratified_folds(strata, group_ids, fold_count, seed).tolist()
