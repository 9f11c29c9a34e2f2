"""Presets and hyperparameters, which depend on the number of labeled answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from rubricate.platform.errors import InputError, format_list

FEW_LABELS_LIMIT = 250
VERY_FEW_LABELS_LIMIT = 80


class Preset(StrEnum):
    """The built-in keys of `PRESETS`."""

    FAST = "fast"
    BEST = "best"
    ESSAY = "essay"
    ESSAY_PAPER = "essay-paper"


@dataclass(frozen=True)
class TrainingConfig:
    """One ensemble's members and hyperparameters. `tune` writes some fields under these names."""

    members: tuple[tuple[str, float], ...] = (
        ("encoder_heads", 0.5),
        ("random_forest", 0.2),
        ("xgboost", 0.3),
    )
    """Each member's key in `MEMBERS`, with the prior weight that the combiner shrinks towards."""
    penalties: tuple[str, ...] = ()
    """Keys in `PENALTIES`, in the order of application."""
    cut_point_rule: Literal["quantile", "even"] = "quantile"
    regularization: float = 1.0
    """Scales the evidence that the combiner needs to leave its prior weights and cut points."""
    finetunes_encoder: bool = False
    reads_essays: bool = False
    """Texts keep their spelling, have style features, and are encoded in float32."""
    folds: int = 4
    epochs: int = 8
    min_steps: int = 200
    """The minimum number of optimizer steps for each head."""
    learning_rate: float = 2e-3
    word_dropout: float = 0.1
    detector_dropout: float = 0.2
    """The dropout on a head's pooled convolution features."""
    ngrams: int = 1500
    forest_trees: int = 80
    forest_share: float = 0.08
    """The fraction of features considered at each split."""
    boosting_rounds: int = 200
    boosting_rate: float = 0.07
    boosting_depth: int = 4
    boosting_share: float = 0.2
    """The fraction of features available to each tree."""
    encodes_segments_separately: bool = False
    """The multi-scale model encodes each segment alone, and trains the encoder's top layer."""


DEFAULT_CONFIG = TrainingConfig()
BEST_CONFIG = TrainingConfig(folds=8)
# A small training set converges early, and a teacher waits for each refit.
FEW_LABELS_CONFIG = TrainingConfig(
    epochs=6,
    min_steps=50,
    ngrams=600,
    forest_trees=40,
    boosting_rounds=50,
    boosting_rate=0.15,
    regularization=5,
)
# More folds leave each head more training answers.
VERY_FEW_LABELS_CONFIG = replace(FEW_LABELS_CONFIG, folds=8, epochs=8, min_steps=60)
# The trees split only on the numeric features, which are few and correlated.
ESSAY_CONFIG = TrainingConfig(
    members=(
        ("essay_ridge", 0.35),
        ("random_forest", 0.15),
        ("xgboost", 0.15),
        ("multiscale", 0.35),
    ),
    penalties=("short_text", "off_topic", "redundancy"),
    cut_point_rule="even",
    reads_essays=True,
    ngrams=0,
    forest_trees=60,
    forest_share=0.25,
    boosting_rounds=100,
    boosting_rate=0.05,
    boosting_depth=3,
    boosting_share=0.4,
)
# The trees only approximate the rubric's rule, from a few features.
PROVISIONAL_CONFIG = TrainingConfig(
    members=(("encoder_heads", 0.2), ("random_forest", 0.3), ("xgboost", 0.5)),
    min_steps=100,
    forest_trees=40,
    forest_share=1.0,
    boosting_rounds=50,
    boosting_rate=0.2,
    boosting_share=1.0,
)
# The other members' prior weight reaches half of its maximum at this many marks for each item.
SMALL_CLASS_HALF_WEIGHT_MARKS = 40
MAX_OTHER_MEMBER_WEIGHT = 0.5

# Each function adapts the `fast` configuration for the training set's size.
PRESETS: dict[str, Callable[[TrainingConfig], TrainingConfig]] = {
    Preset.FAST: lambda fast: fast,
    Preset.BEST: lambda fast: replace(
        BEST_CONFIG, regularization=fast.regularization, finetunes_encoder=True
    ),
    Preset.ESSAY: lambda fast: replace(ESSAY_CONFIG, regularization=fast.regularization),
    Preset.ESSAY_PAPER: lambda fast: replace(
        ESSAY_CONFIG, regularization=fast.regularization, encodes_segments_separately=True
    ),
}


def select_config(answer_count: int, preset: str = Preset.FAST) -> TrainingConfig:
    """Return the preset's configuration for `answer_count` labeled answers.

    Raises:
        InputError: If `preset` is not in `PRESETS`.
    """
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Use one of {format_list(PRESETS)}.")
    if answer_count <= VERY_FEW_LABELS_LIMIT:
        return PRESETS[preset](VERY_FEW_LABELS_CONFIG)
    has_few_labels = answer_count <= FEW_LABELS_LIMIT
    return PRESETS[preset](FEW_LABELS_CONFIG if has_few_labels else DEFAULT_CONFIG)


def build_small_class_config(config: TrainingConfig, marks_per_item: float) -> TrainingConfig:
    """Put the small-class member first. The others gain weight smoothly with the marks."""
    other_weight = MAX_OTHER_MEMBER_WEIGHT / (1 + SMALL_CLASS_HALF_WEIGHT_MARKS / marks_per_item)
    total = sum(weight for _, weight in config.members)
    others = [(key, other_weight * weight / total) for key, weight in config.members]
    return replace(
        config,
        members=(("small_class", 1 - other_weight), *others),
        finetunes_encoder=False,
        # A teacher waits for each refit.
        folds=3,
        min_steps=min(config.min_steps, 30),
        epochs=min(config.epochs, 4),
        forest_trees=min(config.forest_trees, 24),
    )
