"""The entry points of training: from labeled answers to a `GradingModel`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rubricate.models.config import Preset, build_small_class_config, select_config
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.ensemble_training import (
    TrainedEnsemble,
    train_ensemble,
)
from rubricate.models.finetuning.loop import FineTunedHeads, FineTuningLoop
from rubricate.models.llm.session import LlmSession
from rubricate.models.llm.training import LlmTrainer
from rubricate.models.llm.training_judgments import TrainingJudgments, judge_training_answers
from rubricate.models.members.essay.traits import collect_trait_scores
from rubricate.models.model import GradingModel
from rubricate.models.planning import EnsemblePlan, plan_ensembles
from rubricate.models.pretrained_config import DEFAULT_LAYER_COUNT, PretrainedModelConfig
from rubricate.models.provisional import train_provisional
from rubricate.models.provisional_small_class import train_provisional_small_class
from rubricate.models.refit_inputs import (
    add_placeholder_answers,
    list_inferred_items,
    resolve_refit_rubric,
)
from rubricate.models.serialization import FINETUNED_ENCODER, MAIN_ENCODER
from rubricate.models.training_data import TrainingData, add_encoder_suffix
from rubricate.models.verification.verifier import Verifier
from rubricate.platform.answers import MIN_ESSAY_WORD_COUNT, Answer, are_essays
from rubricate.platform.dataset import hash_answer
from rubricate.platform.errors import format_list
from rubricate.platform.hyperparameters import TuningResult, select_settings
from rubricate.platform.progress import Progress, add_progress_suffix
from rubricate.platform.results.llm_summary import LlmSummary
from rubricate.platform.results.summary import TrainingSummary, compute_oof_metrics
from rubricate.platform.rubric import Rubric

log = logging.getLogger("rubricate")


def train_model(
    answers: Sequence[Answer],
    rubric: Rubric | None,
    pretrained: PretrainedModelConfig,
    *,
    preset: str,
    settings: Sequence[TuningResult],
    checkpoint_path: Path | None,
    verifies: bool,
    llm_session: LlmSession | None = None,
    seed: int,
    progress: Progress | None,
) -> GradingModel:
    """Train a model. The arguments are described in `Grader.train`."""
    preset_config = select_config(len(answers), preset)
    plans, warnings = plan_ensembles(answers, rubric, seed, not preset_config.reads_essays)
    plans = _configure_plans(plans, preset, settings)
    known_items = {item for plan in plans for item in plan.rubrics} | {""}
    if unknown := sorted({item for result in settings for item in result.items} - known_items):
        warnings.append(
            f"Left out the settings for item {format_list(unknown)}, which has no answers."
        )
    if preset == Preset.FAST and are_essays(answers):
        warnings.append(
            f"Most of these texts have {MIN_ESSAY_WORD_COUNT} words or more. Try --preset essay."
        )
        log.info(warnings[-1])
    # First, so that a wrong address fails before the slow work starts.
    judgments = judge_training_answers(
        llm_session, plans, answers, seed, progress, requires_reply=True
    )
    criterion_models = pretrained.build_criterion_models(plans)
    labeled_plans = [plan for plan in plans if not (plan.provisional or plan.is_small_class)]
    if preset_config.finetunes_encoder and any(plan.is_small_class for plan in plans):
        warnings.append("Items with few marks are not fine-tuned, since they would overfit.")

    finetuned: list[FineTunedHeads] = []
    outcome = ""
    if preset_config.finetunes_encoder and labeled_plans:
        loop = FineTuningLoop(
            pretrained.load_encoder_to_finetune(), labeled_plans, seed, checkpoint_path
        )
        loop.log_duration_estimate()
        finetuned, outcome = loop.train_encoder(add_encoder_suffix(progress, FINETUNED_ENCODER))
        pretrained = replace(pretrained, layer_count=DEFAULT_LAYER_COUNT)
    if preset_config.reads_essays:
        # Fail on an invalid trait rating before the slow work starts.
        collect_trait_scores([e.answer for plan in labeled_plans for e in plan.examples])
        # In float32: the first token's state varies by less than the quantization error.
        encoders = {MAIN_ENCODER: pretrained.load_encoder()}
    else:
        encoders = pretrained.load_frozen_encoders(plans)
    summary = TrainingSummary(
        pretrained.encoder_name,
        seed,
        (),
        tuple(warnings),
        preset_config.reads_essays,
        list_inferred_items(answers, rubric),
    )
    untrained = GradingModel(
        encoders=encoders,
        criterion_models=criterion_models,
        ensembles=(),
        summary=summary,
        oof_grades={},
        llm_session=llm_session,
    )
    model = _train_ensembles(untrained, plans, judgments, verifies, progress, finetuned)
    if outcome:
        model = replace(
            model, summary=replace(model.summary, warnings=(*model.summary.warnings, outcome))
        )
    if finetuned:
        encoders = {**encoders, FINETUNED_ENCODER: finetuned[0].head_ensemble.extractor.encoder}
    return replace(model, encoders=encoders)


def refit_model(
    model: GradingModel,
    answers: Sequence[Answer],
    edited_rubric: Rubric | None,
    verifies: bool | None,
    progress: Progress | None,
) -> GradingModel:
    """Train a `fast` or `essay` model with the rubrics, frozen encoders and caches of `model`."""
    rubric, inferred_items = resolve_refit_rubric(model, answers, edited_rubric)
    plans, warnings = plan_ensembles(
        add_placeholder_answers(model, answers),
        rubric,
        model.summary.seed,
        not model.summary.reads_essays,
    )
    preset = Preset.ESSAY if model.summary.reads_essays else Preset.FAST
    base = replace(
        model,
        encoders={name: e for name, e in model.encoders.items() if name != FINETUNED_ENCODER},
        summary=replace(model.summary, warnings=tuple(warnings), inferred_items=inferred_items),
    )
    if verifies is None:
        verifies = any(ensemble.verifier for ensemble in model.ensembles)
    plans, session = _configure_plans(plans, preset), model.llm_session
    # An outage of a server that the grader already used must not block marking.
    is_new_llm = model.summary.llm is None
    judgments = judge_training_answers(
        session, plans, answers, model.summary.seed, progress, requires_reply=is_new_llm
    )
    if model.summary.llm and not session:
        warning = "Left out the language model, whose address was neither given nor confirmed."
        base = replace(base, summary=replace(base.summary, warnings=(*warnings, warning)))
    return _train_ensembles(base, plans, judgments, verifies, progress)


def build_matchers(
    plan: EnsemblePlan,
    criterion_models: CriterionModels,
    previous: Mapping[str, CriterionMatcher] | None = None,
) -> dict[str, CriterionMatcher]:
    """Return unadjusted matchers. Those in `previous` lend their caches."""
    matchers = {}
    for item, rubric in plan.rubrics.items():
        rubric = rubric.with_key_points() if plan.is_small_class else rubric
        if rubric.concepts or (plan.provisional and rubric.references):
            matcher = (previous or {}).get(item) or CriterionMatcher(rubric, criterion_models)
            matchers[item] = matcher.with_rubric(rubric).with_adjustments({})
    return matchers


def _configure_plans(
    plans: Sequence[EnsemblePlan], preset: str, settings: Sequence[TuningResult] = ()
) -> list[EnsemblePlan]:
    configured = []
    for plan in plans:
        config = select_config(len(plan.examples), preset)
        if plan.is_small_class and plan.examples:
            config = build_small_class_config(config, len(plan.examples) / len(plan.rubrics))
        config = replace(config, **select_settings(plan.rubrics, settings))
        configured.append(replace(plan, config=config))
    return configured


def _train_ensembles(
    base: GradingModel,
    plans: Sequence[EnsemblePlan],
    judgments: Sequence[TrainingJudgments],
    verifies: bool,
    progress: Progress | None,
    finetuned: Sequence[FineTunedHeads] = (),
) -> GradingModel:
    """Return `base` with new ensembles, and with their metrics and warnings in its summary.

    `finetuned` is empty, or has an entry for each plan but the provisional and small-class ones.
    `judgments` is empty, or has an entry for each plan.
    """
    ensembles, all_metrics, warnings, oof_grades = [], [], list(base.summary.warnings), {}
    seed, remaining_heads = base.summary.seed, iter(finetuned)
    contributions = []
    for number, plan in enumerate(plans, 1):
        suffix = f" ({number} of {len(plans)})" if len(plans) > 1 else ""
        plan_progress = add_progress_suffix(progress, suffix)
        matchers = build_matchers(plan, base.criterion_models, base.matchers)
        verifier = None
        # An essay's score is for its writing, and it may argue either side.
        if verifies and not plan.config.reads_essays:
            verifier = Verifier.from_rubrics(plan.rubrics, base.criterion_models)
        data = TrainingData.from_plan(plan)
        if plan.provisional and plan.is_small_class:
            trained = TrainedEnsemble(
                train_provisional_small_class(
                    data,
                    base.encoder,
                    matchers,
                    criterion_models=base.criterion_models,
                    verifier=verifier,
                    seed=seed,
                    progress=plan_progress,
                )
            )
        elif plan.provisional:
            trained = TrainedEnsemble(
                train_provisional(plan, base.encoder, matchers, verifier, seed, plan_progress)
            )
        else:
            trained = train_ensemble(
                data,
                base.encoders,
                matchers,
                criterion_models=base.criterion_models,
                verifier=verifier,
                finetuned=None if plan.is_small_class else next(remaining_heads, None),
                seed=seed,
                progress=plan_progress,
            )
        if judgments:
            trained, contribution = LlmTrainer(
                trained, data, judgments[number - 1]
            ).extend_ensemble()
            contributions.append(contribution)
        ensembles.append(trained.ensemble)
        if plan.provisional:
            continue
        ensemble, grades = trained.ensemble.with_llm, trained.oof_grades
        weights = dict(zip(ensemble.member_names, ensemble.combiner.level_weights, strict=True))
        metrics, plan_warnings = compute_oof_metrics(plan.rubrics, plan.examples, grades, weights)
        all_metrics.append(replace(metrics, essays=trained.essay_summary))
        warnings += [plan.warning_prefix + warning for warning in plan_warnings]
        for example, grade in zip(plan.examples, grades, strict=True):
            # A conflict quotes its answer, and a saved model holds no student text.
            oof_grades[hash_answer(example.answer)] = replace(
                grade, id="", conflicts=(), source_columns={}
            )
    llm_summary = None
    if session := base.llm_session:
        example_count = sum(
            len(x) for e in ensembles if e.llm for x in e.llm.member.examples.values()
        )
        llm_summary = LlmSummary(
            session.model_name, session.public_url, tuple(contributions), example_count
        )
    summary = replace(
        base.summary, scorecards=tuple(all_metrics), warnings=tuple(warnings), llm=llm_summary
    )
    return replace(base, ensembles=ensembles, summary=summary, oof_grades=oof_grades)
