"""Judging the marked answers, each with examples from outside its own fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from rubricate.models.llm.examples import MarkedExample
from rubricate.models.llm.judging import JudgmentResult, JudgmentTask, judge_answers, screen_text
from rubricate.models.llm.judgments import Failure
from rubricate.models.llm.masking import TextMasker, build_text_masker
from rubricate.models.llm.session import LlmSession
from rubricate.models.planning import EnsemblePlan
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import assign_training_folds, hash_answer
from rubricate.platform.progress import Progress
from rubricate.platform.rubric import Rubric

MAX_EXAMPLES_PER_ITEM = 300


@dataclass(frozen=True)
class TrainingJudgments:
    """For one plan."""

    rubrics: Mapping[str, Rubric]
    """With their key points as criteria, where they have no others."""
    results: Sequence[JudgmentResult]
    """For each of the plan's examples."""
    examples: Mapping[str, Sequence[MarkedExample]]
    """By item: the marked answers that the trained member keeps."""


def judge_training_answers(
    session: LlmSession | None,
    plans: Sequence[EnsemblePlan],
    answers: Sequence[Answer],
    seed: int,
    progress: Progress | None,
    *,
    requires_reply: bool,
) -> list[TrainingJudgments]:
    """Judge all plans together, so that the notice counts every request of the training run."""
    if session is None:
        return []
    rubrics = {item: r.with_key_points() for plan in plans for item, r in plan.rubrics.items()}
    mask_text = build_text_masker(answers, rubrics.values())
    pools = [_select_examples(plan, mask_text) for plan in plans]
    tasks = [
        task
        for plan, pool in zip(plans, pools, strict=True)
        for task in _build_tasks(plan, rubrics, pool, seed)
    ]
    remaining = iter(judge_answers(session, tasks, mask_text, progress, requires_reply))
    judgments = []
    for plan, pool in zip(plans, pools, strict=True):
        results = list(islice(remaining, len(plan.examples)))
        examples = {
            item: [
                x for index, x in indexed.items() if results[index] is not Failure.FAILED_CONTROL
            ]
            for item, indexed in pool.items()
        }
        judgments.append(TrainingJudgments({i: rubrics[i] for i in pool}, results, examples))
    return judgments


def _select_examples(
    plan: EnsemblePlan, mask_text: TextMasker
) -> dict[str, dict[int, MarkedExample]]:
    """Return each item's examples, by index in the plan. Hash order samples a large item."""
    pool: dict[str, dict[int, MarkedExample]] = {item: {} for item in plan.rubrics}
    for index, example in sorted(enumerate(plan.examples), key=lambda x: hash_answer(x[1].answer)):
        item, text = example.answer.item, example.answer.text
        if len(pool[item]) < MAX_EXAMPLES_PER_ITEM and not screen_text(text):
            label = plan.rubrics[item].format_label(example.resolved_label)
            pool[item][index] = MarkedExample(mask_text(text), label)
    return pool


def _build_tasks(
    plan: EnsemblePlan,
    rubrics: Mapping[str, Rubric],
    pool: Mapping[str, Mapping[int, MarkedExample]],
    seed: int,
) -> list[JudgmentTask]:
    if not plan.examples:
        return []
    # The folds of `TrainingData.make_splits`, on which the combiner is evaluated.
    folds = assign_training_folds(plan.examples, plan.config.folds, seed)
    candidates = {
        (item, fold): [example for index, example in indexed.items() if folds[index] != fold]
        for item, indexed in pool.items()
        for fold in set(folds)
    }
    answers = (example.answer for example in plan.examples)
    return [
        JudgmentTask(answer.text, rubrics[answer.item], candidates[answer.item, fold])
        for answer, fold in zip(answers, folds, strict=True)
    ]
