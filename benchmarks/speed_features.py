"""The command, the Python call and the input sizes of each feature that speed.py times."""

from collections.abc import Callable
from typing import NamedTuple

import rubricate
from rubricate import audit, peer

ALL_SIZES = ("1", "30", "large", "essays")
CLASS_SIZES = ("30", "large")


class FeatureBenchmark(NamedTuple):
    sizes: tuple[str, ...]
    command: str
    """A template with {model}, {answers}, {reviews}, {grades}, {rubric}, {count} and {out}."""
    call: Callable | None
    """Called with the grader, the answers, and a dict of the template's values."""


FEATURES = {
    "grade": FeatureBenchmark(
        ALL_SIZES,
        "grade {model} {answers} --out {grades}",
        lambda grader, answers, _: grader.grade(answers),
    ),
    "explain": FeatureBenchmark(
        ALL_SIZES,
        "explain {model} {answers} --out {out}.jsonl",
        lambda grader, answers, _: grader.explain(answers),
    ),
    "feedback": FeatureBenchmark(
        ALL_SIZES,
        "feedback {model} {answers} --out {out}.jsonl",
        lambda grader, answers, _: grader.feedback(answers),
    ),
    "feedback by criteria": FeatureBenchmark(
        ("1", *CLASS_SIZES),
        "feedback {model} {answers} --rubric {rubric} --out {out}.jsonl",
        lambda grader, answers, inputs: grader.feedback(
            answers, rubric=rubricate.Rubric.load(inputs["rubric"])
        ),
    ),
    "train": FeatureBenchmark(
        CLASS_SIZES,
        "train {answers} --out {out}",
        lambda _, answers, __: rubricate.Grader.train(answers),
    ),
    "train on essays": FeatureBenchmark(
        ("essays",),
        "train {answers} --preset essay --out {out}",
        lambda _, answers, __: rubricate.Grader.train(answers, preset="essay"),
    ),
    "tune, 3 trials": FeatureBenchmark(
        CLASS_SIZES,
        "tune {answers} --trials 3 --out {out}.yaml",
        lambda _, answers, __: rubricate.Grader.tune(answers, trials=3),
    ),
    "threshold": FeatureBenchmark(
        ("1",), "threshold {model} --max-error 0.2", lambda grader, *_: grader.thresholds(0.2)
    ),
    "overview": FeatureBenchmark(
        CLASS_SIZES,
        "overview {model} {answers} --out {out}.html",
        lambda grader, answers, _: grader.overview(answers),
    ),
    "compare-methods": FeatureBenchmark(
        ("1",),
        "compare-methods {model} {answers}",
        lambda grader, answers, _: grader.compare_methods(answers),
    ),
    "group": FeatureBenchmark(
        CLASS_SIZES,
        "group {model} {answers} --out {out}.csv",
        lambda grader, answers, _: (grader.group(answers), grader.suggest(answers, 30)),
    ),
    "propose": FeatureBenchmark(
        CLASS_SIZES,
        "propose {model} {answers} --out {out}.yaml",
        lambda grader, answers, _: grader.propose_rubric(answers),
    ),
    "evaluate": FeatureBenchmark(
        CLASS_SIZES,
        "evaluate {model} {answers} --out {out}.html",
        lambda grader, answers, _: audit.evaluate(grader, answers).to_html(),
    ),
    "audit": FeatureBenchmark(
        CLASS_SIZES,
        "audit {model} {answers} --out {out}.html",
        lambda grader, answers, _: audit.audit(grader, answers).to_html(),
    ),
    "gradebook": FeatureBenchmark(
        CLASS_SIZES,
        "gradebook {grades} --to canvas --out {out}.csv",
        lambda _, __, inputs: rubricate.write_gradebook(
            inputs["grades"], f"{inputs['out']}.csv", "canvas"
        ),
    ),
    "peer assign": FeatureBenchmark(
        CLASS_SIZES,
        "peer assign --students {count} --out {out}.csv",
        lambda _, answers, __: peer.assign([answer.id for answer in answers]),
    ),
    "peer rank": FeatureBenchmark(
        CLASS_SIZES,
        "peer rank {reviews} --out {out}.csv",
        lambda _, __, inputs: peer.rank(peer.read_reviews(inputs["reviews"])),
    ),
    "pretrain, 3 steps": FeatureBenchmark(
        ("large", "essays"),
        "pretrain {answers} --method scratch --steps 3 --out {out}",
        lambda _, __, inputs: rubricate.pretrain(
            inputs["answers"], inputs["out"], method="scratch", steps=3
        ),
    ),
    "compare-encoders": FeatureBenchmark(
        CLASS_SIZES,
        "compare-encoders {model}/encoder --answers {answers}",
        lambda _, answers, inputs: rubricate.compare_encoders(
            [f"{inputs['model']}/encoder"], answers=answers
        ),
    ),
    "demo": FeatureBenchmark(("1",), "demo --out {out}", None),
    "--help": FeatureBenchmark(("1",), "--help", None),
}
