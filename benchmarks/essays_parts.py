"""Ablation of the multi-scale member: its scales and losses, or how it encodes segments.

python benchmarks/essays_parts.py parts DATA --cache DIR [--prompts 1 2 8]
python benchmarks/essays_parts.py paper DATA --cache DIR [--prompts 3] [--essays 100]

Each value is one network's correlation with the human scores of the test essays of fold 0.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from essays_data import LONG_PROMPTS, cache_hidden_states, load_fold

from rubricate import Rubric
from rubricate.models.devices import select_device
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.members.essay.encoding import EssayFeatureExtractor
from rubricate.models.members.essay.model_selection import SCALES
from rubricate.models.members.essay.multiscale import MultiScaleConfig
from rubricate.models.members.essay.multiscale_training import MultiScaleTrainer
from rubricate.models.members.essay.network import LossWeights
from rubricate.models.pretrained_config import DEFAULT_ENCODER, DEFAULT_LAYER_COUNT

ALL_LOSSES = LossWeights(1, 1, 1)
CONFIGS_BY_JOB = {
    "parts": {
        "document only": MultiScaleConfig((), ALL_LOSSES),
        **{f"document and {scale}": MultiScaleConfig((scale,), ALL_LOSSES) for scale in SCALES},
        "all scales, all losses": MultiScaleConfig(SCALES, ALL_LOSSES),
        "squared error only": MultiScaleConfig(SCALES, LossWeights(1, 0, 0)),
        "squared error and cosine": MultiScaleConfig(SCALES, LossWeights(1, 1, 0)),
        "squared error and ranking": MultiScaleConfig(SCALES, LossWeights(1, 0, 1)),
    },
    "paper": {
        "pooled": MultiScaleConfig((30,), ALL_LOSSES),
        "separate": MultiScaleConfig((30,), ALL_LOSSES, encodes_segments_separately=True),
    },
}


def compute_correlations(encoder, train_essays, test_essays, configs, seed_count):
    """Return each configuration's test correlation, averaged over the seeds."""
    answers = train_essays + test_essays
    human_scores = np.array([float(answer.marks["score"]) for answer in answers])
    essays = EssayFeatureExtractor(encoder, {"": Rubric()}).fit_transform(
        [answer.text for answer in answers], [""] * len(answers), progress=None
    )
    train_indices, test_indices = np.split(np.arange(len(answers)), [len(train_essays)])
    all_scales = tuple(sorted({scale for config in configs.values() for scale in config.scales}))
    trainers, correlations = {}, {}
    for name, config in configs.items():
        start_time, is_separate = time.process_time(), config.encodes_segments_separately
        if is_separate not in trainers:
            full_config = MultiScaleConfig(all_scales, ALL_LOSSES, is_separate)
            trainers[is_separate] = MultiScaleTrainer(encoder, essays, human_scores, full_config)
        trainer, seed_correlations = trainers[is_separate], []
        for seed in range(seed_count):
            scorer = trainer.train_scorer(config, train_indices, seed)
            scores = trainer.predict_terms(scorer, test_indices).sum(axis=1)
            seed_correlations.append(np.corrcoef(scores, human_scores[test_indices])[0, 1])
        correlations[name] = np.mean(seed_correlations)
        cpu_seconds = time.process_time() - start_time
        print(f"{name}: {correlations[name]:.3f} in {cpu_seconds:.0f} CPU s", flush=True)
    return correlations


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=CONFIGS_BY_JOB)
    parser.add_argument("data", type=Path, help="the directory that contains asap_aes/")
    parser.add_argument("--cache", type=Path, required=True, help="a directory for hidden states")
    parser.add_argument("--prompts", nargs="+", default=LONG_PROMPTS)
    parser.add_argument("--essays", type=int, help="the maximum size of the train and test sets")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    encoder = Encoder.from_pretrained(DEFAULT_ENCODER, DEFAULT_LAYER_COUNT, select_device())
    columns = {}
    for prompt in arguments.prompts:
        train_essays, test_essays = (
            essays[: arguments.essays] for essays in load_fold(arguments.data, prompt, 0)
        )
        with cache_hidden_states(arguments.cache, f"prompt{prompt}"):
            columns[prompt] = compute_correlations(
                encoder, train_essays, test_essays, CONFIGS_BY_JOB[arguments.job], arguments.seeds
            )
    table = pd.DataFrame(columns)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    run_benchmark()
