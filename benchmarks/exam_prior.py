"""Fit the small-class member's prior on the fitting exams, and print it for `prior.py`.

python benchmarks/exam_prior.py DATA

Each step draws 0, 3 or 10 marks a question, and lowers the squared error on the other answers. With
no marks, four synthetic answers to each question count too: the reference should get everything,
and "I don't know", the question and another question's answer nothing.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from exam_data import Exam, read_exams

from rubricate import Answer, Grader
from rubricate.models.members.small_class.member import SmallClassMember, group_rows
from rubricate.models.members.small_class.prior import DEFAULT_PRIOR
from rubricate.models.members.small_class.process import GaussianProcess

STEP_COUNT = 160
# Right-or-wrong marks have larger squared errors, which would otherwise decide the fit.
DATASET_WEIGHTS = {"mohler": 1.0, "saf": 0.7, "powergrading": 0.4, "scientsbank": 0.25}
NO_MARKS_WEIGHT, SYNTHETIC_WEIGHT, WEIGHT_DECAY = 0.3, 0.15, 2e-3
POSITIVE_FIELDS = (
    *("shared_variances", "item_variances", "similarity_variances"),
    *("inverse_length_scales", "noise"),
)


class EncodedExam(NamedTuple):
    """The real answers' rows come first, and then the synthetic ones."""

    exam: Exam
    weight: float
    rows: list
    items: list[str]
    fractions: torch.Tensor


def encode_exam(exam, weight, rng):
    [ensemble] = Grader.train(exam.answers)._model.ensembles
    answers, fractions = list(exam.answers), [*exam.scores / [a.max_points for a in exam.answers]]
    for item, rubric in ensemble.rubrics.items():
        unrelated = rng.choice([answer.text for answer in exam.answers if answer.item != item])
        texts = [rubric.references[0], "I don't know.", rubric.question, str(unrelated)]
        answers += [Answer("", text, item) for text in texts]
        fractions += [1, 0, 0, 0]
    preprocessed = ensemble.make_batch(answers).preprocessed
    rows = ensemble.get_member(SmallClassMember).extract_rows(answers, preprocessed)
    items = [answer.item for answer in answers]
    return EncodedExam(exam, weight, rows, items, torch.tensor(fractions).float())


def compute_loss(prior, encoded, mark_count, rng):
    def group_indices(indices):
        inputs, order = group_rows(encoded.rows, encoded.items, np.array(indices, int))
        return inputs, encoded.fractions[order]

    marked = encoded.exam.draw_indices(mark_count, rng)
    process = GaussianProcess.fit(prior, *group_indices(marked))

    def compute_error(indices):
        inputs, fractions = group_indices(indices)
        return (process.predict_fractions(inputs)[0] - fractions).square().mean()

    real_count = len(encoded.exam.answers)
    loss = encoded.weight * compute_error(np.setdiff1d(range(real_count), marked))
    if mark_count:
        return loss
    synthetic_error = compute_error(range(real_count, len(encoded.rows)))
    return NO_MARKS_WEIGHT * (loss + SYNTHETIC_WEIGHT * synthetic_error)


def fit_prior(exams, rng):
    parameters = {name: getattr(DEFAULT_PRIOR, name).log() for name in POSITIVE_FIELDS}
    parameters |= {n: getattr(DEFAULT_PRIOR, n).clone() for n in ("feature_weights", "intercept")}
    optimizer = torch.optim.Adam([value.requires_grad_() for value in parameters.values()], 0.04)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEP_COUNT)
    for _ in range(STEP_COUNT):
        fields = {n: v.exp() if n in POSITIVE_FIELDS else v for n, v in parameters.items()}
        prior = DEFAULT_PRIOR._replace(**fields)
        loss = WEIGHT_DECAY * (prior.feature_weights[:-1]).square().sum()
        for index in rng.choice(len(exams), 2, replace=False):
            for mark_count in (0, rng.choice([3, 10, 10])):
                loss = loss + compute_loss(prior, exams[index], mark_count, rng)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
    return fields


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--datasets", nargs="+", default=DATASET_WEIGHTS, choices=DATASET_WEIGHTS)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    exams = [
        encode_exam(exam, DATASET_WEIGHTS[name], rng)
        for name in arguments.datasets
        for exam in read_exams(arguments.data_directory, name, for_fitting=True)
    ]
    for name, values in fit_prior(exams, rng).items():
        print(name, np.round(values.tolist(), 3))


if __name__ == "__main__":
    main()
