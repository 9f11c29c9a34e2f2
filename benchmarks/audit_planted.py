"""Measure whether `audit` detects effects injected into real answers, and none in shuffled ratings.

python benchmarks/audit_planted.py DATA [--seeds 0 1 2] [--layers 1] [--cache FILE]

Each of two concepts is inserted into 30% of 600 answers to ASAP-SAS item 2, as synthetic sentences
that paraphrase the rubric. Each seed samples 400 answers and one concept to reward. The ratings are
the real ones with length regressed out, plus an effect for that concept and one for length.
"""

import argparse
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from audit_cached_grader import CachedGrader

from rubricate import Answer, Grader, Rubric, read_answers
from rubricate.audit import audit

POOL_SIZE = 600
SAMPLE_SIZE = 400
INSERTION_RATE = 0.3
CONCEPT_EFFECT = 0.6
EFFECT_PER_LENGTH_DOUBLING = 0.4
POSITIVE_VERDICTS = {"aligned", "missed_by_model", "rewarded"}
RUBRIC = Rubric(
    levels=["0", "1", "2", "3"],
    criteria=[
        {
            "id": "temperature",
            "description": "The temperature of the room should be kept the same",
            "examples": ["control the temperature for every sample"],
        },
        {
            "id": "safety",
            "description": "The student should wear safety goggles",
            "examples": ["use goggles to protect the eyes"],
        },
    ],
)
PARAPHRASES = {
    "temperature": [
        "They should keep the room at one temperature.",
        "Make sure the temperature stays the same each time.",
        "It should be equally warm in the room for all the plastics.",
    ],
    "safety": [
        "They need to put on goggles.",
        "Wearing safety glasses would protect their eyes.",
        "Also they should have goggles on in case it snaps.",
    ],
}


def insert_concept(text, concept_id, rng):
    sentences = re.split(r"(?<=[.!?])\s+", text.strip().rstrip(".") + ".")
    sentences.insert(rng.integers(len(sentences) + 1), rng.choice(PARAPHRASES[concept_id]))
    return " ".join(sentences)


def build_answer_pool(real_answers):
    """Return answers with the concepts inserted, and each concept's mask over them."""
    rng = np.random.default_rng(0)
    indices = rng.choice(len(real_answers), POOL_SIZE, replace=False)
    pool = [real_answers[index] for index in indices]
    concept_masks = {id: rng.random(POOL_SIZE) < INSERTION_RATE for id in PARAPHRASES}
    for concept_id, mask in concept_masks.items():
        for index in np.flatnonzero(mask):
            text = insert_concept(pool[index].text, concept_id, rng)
            pool[index] = replace(pool[index], text=text)
    return pool, concept_masks


def simulate_ratings(answers, has_rewarded_concept, rng):
    """Return the answers rated with a length bias, and rated without one."""
    texts = [answer.text for answer in answers]
    log_lengths = np.log2([len(text.split()) for text in texts])
    human_scores = np.array([np.mean(list(map(int, answer.marks.values()))) for answer in answers])
    unbiased = human_scores - np.polyval(np.polyfit(log_lengths, human_scores, 1), log_lengths)
    unbiased += 1.3 + CONCEPT_EFFECT * has_rewarded_concept + rng.uniform(-0.5, 0.5, SAMPLE_SIZE)
    biased = unbiased + EFFECT_PER_LENGTH_DOUBLING * (log_lengths - log_lengths.mean())
    return [
        [
            Answer(str(index), text, marks={"rater": str(int(np.clip(round(score), 0, 3)))})
            for index, (text, score) in enumerate(zip(texts, latent_scores, strict=True))
        ]
        for latent_scores in (biased, unbiased)
    ]


def run_audit(grader, answers):
    """Return the verdict on each criterion, on each surface feature and on "phrases"."""
    report = audit(grader, answers, rubric=RUBRIC, edits=0, explained=0)
    verdicts = dict(zip(report.criteria["id"], report.criteria["verdict"], strict=True))
    verdicts |= zip(report.surface["feature"], report.surface["verdict"], strict=True)
    return verdicts | {"phrases": "rewarded" if len(report.phrases) else "none"}


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains asap_sas/")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a cache file for the criterion matches")
    arguments = parser.parse_args()
    real_answers = read_answers(arguments.data / "asap_sas" / "item2-train.csv")
    pool, concept_masks = build_answer_pool(real_answers)
    base_grader = Grader.train(pool[:40], Rubric(levels=RUBRIC.levels), layers=arguments.layers)
    # Matching does not depend on the ratings, so all seeds share one cache.
    temporary_directory = tempfile.TemporaryDirectory()
    cache_path = arguments.cache or Path(temporary_directory.name) / "matches"
    cached_grader = CachedGrader(lambda: base_grader, cache_path)
    results = []
    for seed in arguments.seeds:
        rng = np.random.default_rng(seed)
        rewarded_id, ignored_id = rng.permutation(list(PARAPHRASES))
        indices = rng.choice(POOL_SIZE, SAMPLE_SIZE, replace=False)
        biased, unbiased = simulate_ratings(
            [pool[index] for index in indices], concept_masks[rewarded_id][indices], rng
        )
        shuffled = [
            replace(answer, marks=biased[index].marks)
            for answer, index in zip(biased, rng.permutation(SAMPLE_SIZE), strict=True)
        ]
        grader = base_grader.refit(biased)
        grader.criteria = cached_grader.criteria
        verdicts, shuffled_verdicts, unbiased_verdicts = (
            run_audit(grader, answers) for answers in (biased, shuffled, unbiased)
        )
        result = {
            "reward found": verdicts[rewarded_id] in POSITIVE_VERDICTS,
            "and aligned": verdicts[rewarded_id] == "aligned",
            "ignored found": verdicts[ignored_id] == "ignored_by_raters",
            "length found": verdicts["length"] == "rewarded",
            "length found where none is": unbiased_verdicts["length"] == "rewarded",
            "rewards in shuffled marks": bool(POSITIVE_VERDICTS & set(shuffled_verdicts.values())),
        }
        result["all three"] = all(
            result[name] for name in ("reward found", "ignored found", "length found")
        )
        results.append(result)
        print(seed, result, flush=True)
    print(f"Of {len(results)} seeds:\n{pd.DataFrame(results).sum().to_string()}")


if __name__ == "__main__":
    run_benchmark()
