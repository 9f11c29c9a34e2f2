"""A rule-based fake grader, and synthetic answers whose ratings have known effects."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rubricate import Answer, Grade, Rubric, TrainingSummary
from rubricate.platform.results.feedback import Finding
from rubricate.platform.results.grades import MemberPrediction
from rubricate.platform.text.words import split_words

RUBRIC = Rubric(
    question="How could the test be improved?",
    levels=["0", "1", "2", "3"],
    criteria=[
        {"id": "repeat", "description": "trials are repeated", "level": "2"},
        {"id": "safety", "description": "goggles are worn"},
    ],
)
SENTENCES = {"repeat": "trials are repeated", "safety": "goggles are worn", "hidden": "thermometer"}
FILLER = ["table", "water", "paper", "light", "clock", "plant", "stone", "glass", "wood", "string"]


class FakeGrader:
    """Scores 1 plus the `weights` of an answer's phrases, and matches concepts by substring.

    `oof_labels` maps the text of each training answer to its out-of-fold label.
    """

    summary = TrainingSummary("rule", 0, (), ())

    def __init__(self, weights, rubric=RUBRIC, oof_labels=None):
        self.weights, self.oof_labels = weights, oof_labels or {}
        self.rubrics = {item: rubric.for_item(item) for item in rubric.items or [""]}

    def grade(self, answers, progress=None):
        return [self._grade_answer(answer) for answer in answers]

    def _grade_answer(self, answer):
        levels = [level.label for level in self.rubrics[answer.item].levels]
        score = 1 + sum(weight for phrase, weight in self.weights.items() if phrase in answer.text)
        label = levels[int(np.clip(round(score), 0, len(levels) - 1))]
        confidence = 0.5 if "unsure" in answer.text else 0.9
        probabilities = dict.fromkeys(levels, (1 - confidence) / (len(levels) - 1))
        probabilities[label] = confidence
        votes = {
            "rule": MemberPrediction(label, score),
            "constant": MemberPrediction(levels[0], 0.0),
        }
        return Grade(
            id=answer.id,
            item=answer.item,
            label=label,
            level=label,
            subgrade=None,
            expected_level=score,
            confidence=confidence,
            review=confidence < 0.6,
            review_reason="",
            votes=votes,
            probabilities=probabilities,
        )

    def get_oof_grades(self, answers):
        labels = [self.oof_labels.get(answer.text) for answer in answers]
        return [
            label and replace(self._grade_answer(answer), label=label, expected_level=float(label))
            for answer, label in zip(answers, labels, strict=True)
        ]

    def criteria(self, answers, rubric=None, learned=True, progress=None):
        assert not learned
        rubrics = {item: rubric.for_item(item) for item in self.rubrics} if rubric else self.rubrics
        return [
            [self._match_concept(concept, answer.text) for concept in rubrics[answer.item].concepts]
            for answer in answers
        ]

    def _match_concept(self, concept, text):
        start = text.find(concept.description)
        if start < 0:
            return Finding(concept.id, "criterion", False, "", 0, 0, 0.1)
        end = start + len(concept.description)
        return Finding(concept.id, "criterion", True, text[start:end], start, end, 0.9)

    def explain(self, answers, progress=None):
        word_weights = {phrase.split()[0]: weight for phrase, weight in self.weights.items()}
        return [
            SimpleNamespace(
                words=[
                    (word.start, word.end, word_weights.get(word.normalized, 0))
                    for word in split_words(answer.text)
                ]
            )
            for answer in answers
        ]


@pytest.fixture(scope="session")
def make_grader():
    return FakeGrader


@pytest.fixture(scope="session")
def make_answers():
    """A factory of answers with two noisy raters.

    Its keywords give the effect on the true score of each of `SENTENCES`, and of doubling `length`.
    """

    def generate_answers(size=400, seed=0, length=0.0, **effects):
        rng = np.random.default_rng(seed)
        answers = []
        for index in range(size):
            concept_ids = [name for name in SENTENCES if rng.random() < 0.35]
            filler = " ".join(rng.choice(FILLER, int(2 ** rng.uniform(2, 5))))
            text = ". ".join([filler, *(SENTENCES[name] for name in concept_ids)])
            true_score = 1 + sum(effects.get(name, 0) for name in concept_ids)
            true_score += length * (np.log2(len(text.split())) - 4)
            scores = np.clip(np.round(true_score + rng.normal(0, 0.5, 2)), 0, 3).astype(int)
            ratings = {"ann": str(scores[0]), "bo": str(scores[1])}
            answers.append(Answer(f"s{index}", text, marks=ratings))
        return answers

    return generate_answers


@pytest.fixture(scope="session")
def get_record():
    """A function that returns the only row of a DataFrame that matches its keyword filters."""

    def get_matching_record(table, **filters):
        [record] = [row for row in table.to_dict("records") if filters.items() <= row.items()]
        return SimpleNamespace(**record)

    return get_matching_record
