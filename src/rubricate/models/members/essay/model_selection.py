"""Selecting the scales and the loss weights on one validation fold."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from rubricate.models.members.essay.multiscale import MultiScaleConfig
from rubricate.models.members.essay.multiscale_training import MultiScaleTrainer
from rubricate.models.members.essay.network import LossWeights
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.splitting import Split

SCALES = (10, 30, 90, 130)
LOSS_WEIGHTS = (LossWeights(1, 1, 1), LossWeights(1, 0, 0), LossWeights(0.2, 1, 0.2))
# With fewer validation essays, the selection would follow their noise.
MIN_VALIDATION_SIZE = 50


def build_full_config(median_length: float, encodes_segments_separately: bool) -> MultiScaleConfig:
    """Return the configuration with every scale that is shorter than the median essay."""
    scales = tuple(scale for scale in SCALES if scale < median_length) or SCALES[:1]
    return MultiScaleConfig(scales, LOSS_WEIGHTS[0], encodes_segments_separately)


def select_multiscale_config(
    trainer: MultiScaleTrainer,
    full_config: MultiScaleConfig,
    split: Split,
    seed: int,
    progress: Progress | None,
) -> MultiScaleConfig:
    train_indices, test_indices = split
    if len(test_indices) < MIN_VALIDATION_SIZE:
        return full_config
    trial_count = 1 + len(LOSS_WEIGHTS)
    update_progress = start_progress_stage(
        progress, "Choosing the scales and the loss", trial_count
    )
    targets = trainer.targets[test_indices].numpy()

    def run_trial(config: MultiScaleConfig) -> np.ndarray:
        scorer = trainer.train_scorer(config, train_indices, seed)
        update_progress(1)
        return trainer.predict_terms(scorer, test_indices)

    def score_terms(terms: np.ndarray) -> float:
        """Scale-invariant, because the scores are rescaled afterwards."""
        scores = terms.sum(axis=1) - terms.sum(axis=1).mean()
        return float(scores @ targets / max(np.linalg.norm(scores), 1e-9))

    # The score is a sum of terms, so one network with all the scales evaluates every subset.
    terms, columns = run_trial(full_config), range(1, 1 + len(full_config.scales))
    subsets = [subset for size in columns for subset in combinations(columns, size)]
    best_subset = max(subsets, key=lambda subset: score_terms(terms[:, [0, *subset]]))
    scales = tuple(full_config.scales[column - 1] for column in best_subset)
    configs = [replace(full_config, scales=scales, loss_weights=w) for w in LOSS_WEIGHTS]
    return max(configs, key=lambda config: score_terms(run_trial(config)))
