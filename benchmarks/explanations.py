"""Faithfulness and peak memory of the default attribution method, on ASAP-SAS test answers.

python benchmarks/explanations.py DATA MODELS [--parts faithfulness memory]

MODELS is the output directory of `accuracy.py --keep`.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import measure_cli

from rubricate import Grader, Method, read_answers
from rubricate.explain.explainer import Explainer
from rubricate.explain.faithfulness import (
    MIN_WORD_COUNT,
    DeletionEvaluator,
    compute_rank_agreement,
    select_heads,
)
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.members.head_ensemble import HeadEnsemble
from rubricate.platform.io.writers import write_table
from rubricate.platform.text.words import split_words

SAMPLE_SIZE = 100


def sample_answers(data_directory, item):
    answers = read_answers(data_directory / "asap_sas" / f"item{item}-test.csv")
    candidates = [answer for answer in answers if len(split_words(answer.text)) >= MIN_WORD_COUNT]
    return random.Random(0).sample(candidates, SAMPLE_SIZE)


def randomize_heads(model):
    """Return a copy of a single-ensemble model whose heads are untrained."""
    [ensemble] = model.ensembles
    head_ensembles = {
        name: HeadEnsemble.create_untrained(heads.extractor, heads.target_encoder, len(heads.heads))
        for name, heads in ensemble.get_member(EncoderHeadsMember).head_ensembles.items()
    }
    return replace(model, ensembles=[ensemble.replace_member(EncoderHeadsMember(head_ensembles))])


def compute_encoder_word_weights(model, answers):
    member_index = model.ensembles[0].member_names.index(EncoderHeadsMember.name)
    attributions = Explainer(model).attribute(model.predict_details(answers), Method())
    return [attribution.by_word[:, member_index] for attribution in attributions]


def measure_faithfulness(model_directory, answers):
    grader = Grader.load(model_directory)
    model, explanations = grader._model, grader.explain(answers)
    word_weights = [
        np.array([weight for *_, weight in explanation.words]) for explanation in explanations
    ]
    evaluator = DeletionEvaluator(model, answers)
    rng = np.random.default_rng(0)
    random_weights = [rng.random(len(weights)) for weights in word_weights]
    attribution_drop, leave_one_out_drop, random_drop = (
        evaluator.compute_mean_drop(weights, keep_top=False)
        for weights in (word_weights, evaluator.compute_leave_one_out(), random_weights)
    )

    halves = [select_heads(model, slice(start, None, 2)) for start in (0, 1)]
    trained_weights, untrained_weights, *half_weights = (
        compute_encoder_word_weights(variant, answers)
        for variant in (model, randomize_heads(model), *halves)
    )
    return {
        "fall": attribution_drop,
        "leave_one_out": leave_one_out_drop,
        "random": random_drop,
        "ratio": attribution_drop / leave_one_out_drop,
        "median_error": np.median([explanation.completeness_error for explanation in explanations]),
        "unreliable": np.mean([not explanation.reliable for explanation in explanations]),
        "agreement_with_random_heads": compute_rank_agreement(trained_weights, untrained_weights),
        "agreement_between_halves": compute_rank_agreement(*half_weights),
    }


def measure_memory(model_directory, answers):
    peak_gigabytes = {}
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "answers.csv"), Path(directory, "out.jsonl")
        arguments = "explain", model_directory, input_path, "--out", output_path
        for copy_count, steps in ((2, 12), (2, 96), (8, 12), (20, 12)):
            rows = [
                {"text": f"{answer.text} {index}"}
                for index in range(copy_count)
                for answer in answers
            ]
            write_table(rows, input_path)
            usage = measure_cli(*arguments, "--method", f"states:{steps}")
            peak_gigabytes[f"gb_{len(rows)}_answers_{steps}_steps"] = usage.gigabytes
    return peak_gigabytes


def run_benchmark():
    benchmarks = {"faithfulness": measure_faithfulness, "memory": measure_memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--items", nargs="+", default=["2", "5", "7"])
    parser.add_argument("--parts", nargs="+", choices=benchmarks, default=list(benchmarks))
    arguments = parser.parse_args()
    for name in arguments.parts:
        for item in arguments.items:
            answers = sample_answers(arguments.data, item)
            metrics = benchmarks[name](arguments.models / f"model-{item}", answers)
            summary = ", ".join(f"{key} {value:.3f}" for key, value in metrics.items())
            print(f"item {item}, {name}: {summary}", flush=True)


if __name__ == "__main__":
    run_benchmark()
