"""Hyperparameter search with Optuna. Each answer is encoded once for all the trials."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import optuna

from rubricate.models.combiner import EnsembleCombiner
from rubricate.models.config import TrainingConfig
from rubricate.models.ensemble import build_extractors
from rubricate.models.members.registry import MEMBERS
from rubricate.models.members.tree_member import TreeMember
from rubricate.models.planning import plan_ensembles
from rubricate.models.pretrained_config import PretrainedModelConfig
from rubricate.models.trainer import build_matchers
from rubricate.models.training_data import SharedInputs, TrainingContext, TrainingData
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError
from rubricate.platform.hyperparameters import (
    HEAD_HYPERPARAMETERS,
    SEARCH_RANGES,
    TREE_HYPERPARAMETERS,
    TuningResult,
)
from rubricate.platform.metrics import quadratic_weighted_kappa
from rubricate.platform.progress import Progress, ProgressUpdate, start_progress_stage
from rubricate.platform.rubric import Rubric

# A trial of the trees is several times faster than one of the heads.
TREE_TRIALS_PER_HEAD_TRIAL = 2


def tune_hyperparameters(
    answers: Sequence[Answer],
    rubric: Rubric | None,
    pretrained: PretrainedModelConfig,
    *,
    minutes: float,
    max_trials: int | None,
    seed: int,
    progress: Progress | None,
) -> list[TuningResult]:
    """Tune one ensemble at a time, dividing `minutes` in proportion to their answers."""
    if not 0 < minutes < float("inf"):
        raise InputError(f"Cannot tune for {minutes:g} minutes. Give a number above 0.")
    plans = [
        plan
        for plan in plan_ensembles(answers, rubric, seed, pools_small_classes=False)[0]
        if not plan.provisional
    ]
    if not plans:
        raise InputError("Tuning needs marked answers. Name the column of marks with --score.")
    encoders = pretrained.load_frozen_encoders(plans)
    criterion_models = pretrained.build_criterion_models(plans)
    update_progress = start_progress_stage(progress, "Trying settings", 60 * minutes)
    seconds_per_answer = 60 * minutes / sum(len(plan.examples) for plan in plans)
    results = []
    for plan in plans:
        timer = _SearchTimer(seconds_per_answer * len(plan.examples), update_progress)
        data, extractors = TrainingData.from_plan(plan), build_extractors(encoders, plan.rubrics)
        matchers = build_matchers(plan, criterion_models)
        inputs = SharedInputs(data, extractors, matchers, progress, keeps_all_encodings=True)
        context = TrainingContext(
            data=data,
            inputs=inputs,
            splits=data.make_splits(plan.config.folds, seed),
            config=plan.config,
            seed=seed,
            progress=timer,
        )
        results.append(_tune_ensemble(context, timer, max_trials))
    return results


class _SearchTimeoutError(Exception):
    pass


class _SearchTimer:
    """A progress callback that reports elapsed seconds, and aborts a trial at the deadline."""

    def __init__(self, seconds: float, update_progress: ProgressUpdate) -> None:
        self.can_abort = False
        self._seconds, self._update_progress = seconds, update_progress
        self._start_time, self._elapsed = time.monotonic(), 0.0

    def __call__(self, *_: object) -> None:
        previous, self._elapsed = self._elapsed, time.monotonic() - self._start_time
        self._update_progress(min(self._elapsed, self._seconds) - min(previous, self._seconds))
        if self.can_abort and self._elapsed > self._seconds:
            raise _SearchTimeoutError


def _tune_ensemble(
    context: TrainingContext, timer: _SearchTimer, max_trials: int | None
) -> TuningResult:
    """Search the heads' and the trees' hyperparameters alternately, by coordinate descent."""
    data, default_config = context.data, context.config
    predictions = np.zeros((len(data.targets), len(default_config.members), data.targets.shape[1]))
    # The default configuration always runs to completion.
    for tunes_trees in (False, True):
        predictions = _update_predictions(context, predictions, tunes_trees)
    errors, qwk = default_errors, default_qwk = _evaluate_predictions(data, predictions)
    studies = {
        False: _Study(HEAD_HYPERPARAMETERS, default_config, context.seed),
        True: _Study(TREE_HYPERPARAMETERS, default_config, context.seed),
    }
    trial_count, best_config, timer.can_abort = 1, default_config, True
    while max_trials is None or trial_count < max_trials:
        tunes_trees = trial_count % (TREE_TRIALS_PER_HEAD_TRIAL + 1) > 0
        config = studies[tunes_trees].suggest_config(best_config)
        try:
            candidate = _update_predictions(
                replace(context, config=config), predictions, tunes_trees
            )
        except _SearchTimeoutError:
            break
        trial_count += 1
        trial_errors, trial_qwk = _evaluate_predictions(data, candidate)
        studies[tunes_trees].report_change(trial_errors.mean() - errors.mean())
        if trial_errors.mean() < errors.mean():
            best_config, predictions, errors, qwk = config, candidate, trial_errors, trial_qwk

    # The best of many trials is biased upwards, so it must win by two standard errors.
    gains = default_errors - errors
    if gains.mean() <= 2 * gains.std() / np.sqrt(len(gains)):
        best_config, qwk = default_config, default_qwk
    changes = {
        name: getattr(best_config, name)
        for name in SEARCH_RANGES
        if getattr(best_config, name) != getattr(default_config, name)
    }
    return TuningResult(tuple(data.plan.rubrics), changes, trial_count, default_qwk, qwk)


def _update_predictions(
    context: TrainingContext, predictions: np.ndarray, tunes_trees: bool
) -> np.ndarray:
    """Return out-of-fold `predictions` with either the tree members or the others retrained."""
    updated = predictions.copy()
    for index, (key, _) in enumerate(context.config.members):
        member_class: type = MEMBERS[key]
        if issubclass(member_class, TreeMember):
            if tunes_trees:
                updated[:, index] = member_class.fit_splits(context, context.splits)[1]
        elif not tunes_trees:
            updated[:, index] = MEMBERS[key].fit_predict_oof(context)[1].predictions
    return updated


def _evaluate_predictions(
    data: TrainingData, predictions: np.ndarray
) -> tuple[np.ndarray, float | None]:
    """Return each answer's squared error, which is far less noisy than QWK, and the QWK."""
    target_encoder = data.target_encoder
    combiner = EnsembleCombiner.fit(
        target_encoder, predictions, data.targets, data.labels, data.plan.config
    )
    predicted_labels = combiner.predict(target_encoder, predictions).labels
    levels = (np.array([x.level for x in labels]) for labels in (data.labels, predicted_labels))
    averaged = combiner.average_predictions(target_encoder, predictions)
    return np.square(averaged - data.targets).sum(axis=1), quadratic_weighted_kappa(*levels)


class _Study:
    """One Optuna study, over a subset of the hyperparameters."""

    def __init__(self, names: Sequence[str], default_config: TrainingConfig, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=seed)
        self._study = optuna.create_study(sampler=sampler)
        self._space = {name: _build_distribution(*SEARCH_RANGES[name]) for name in names}
        self._best_value = 0.0
        defaults = {name: getattr(default_config, name) for name in names}
        trial = optuna.create_trial(params=defaults, distributions=self._space, value=0)
        self._study.add_trial(trial)

    def suggest_config(self, base_config: TrainingConfig) -> TrainingConfig:
        self._trial = self._study.ask(self._space)
        return replace(base_config, **{name: round(v, 5) for name, v in self._trial.params.items()})

    def report_change(self, error_change: float) -> None:
        """`error_change` is relative to this study's best trial so far."""
        self._study.tell(self._trial, self._best_value + error_change)
        self._best_value += min(error_change, 0)


def _build_distribution(low: float, high: float) -> optuna.distributions.BaseDistribution:
    if isinstance(low, int):
        return optuna.distributions.IntDistribution(low, int(high), log=True)
    return optuna.distributions.FloatDistribution(low, high, log=low > 0)
