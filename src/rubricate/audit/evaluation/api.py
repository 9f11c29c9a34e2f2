"""The entry points `evaluate` and `evaluate_scores`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from rubricate.audit.answer_table import AnswerSource, AnswerTable, Column, coerce_answer_table
from rubricate.audit.dataset import build_indexed_examples, require_ratings
from rubricate.audit.evaluation.designs import EvaluationRunner
from rubricate.audit.evaluation.learning_curve import compute_learning_curve
from rubricate.audit.evaluation.report_builder import N_RESAMPLES, EvaluationBuilder
from rubricate.audit.evaluation.results import Evaluation
from rubricate.audit.evaluation.systems import (
    ScoringSystem,
    SystemRole,
    SystemScore,
    build_grader_systems,
    parse_external_scores,
)
from rubricate.audit.graders import EvaluableGrader, TrainFunction, grade_without_leakage
from rubricate.audit.provenance import build_provenance
from rubricate.audit.quoting import AnswerQuoter
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.progress import Progress
from rubricate.platform.rubric import Rubric
from rubricate.platform.scales import resolve_item_rubrics
from rubricate.platform.splitting import Split

DEFAULT_MIN_GROUP_SIZE = 20

type GroupColumns = str | Sequence[str] | Mapping[str, Iterable[Any]]


def evaluate(
    grader: EvaluableGrader,
    answers: AnswerSource,
    *,
    by: GroupColumns = (),
    student: Column | None = None,
    versus: EvaluableGrader | Column | None = None,
    folds: int | None = None,
    split: bool = False,
    learning_curve: bool = False,
    train: TrainFunction | None = None,
    smallest_group: int = DEFAULT_MIN_GROUP_SIZE,
    quotes: bool = True,
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure a grader's agreement with human raters, on held-out or out-of-fold grades.

    >>> report = evaluate(grader, "marked.csv", by="school", student="student_id")
    >>> report.save("evaluation.html")

    Args:
        grader: The trained grader. It is retrained only for `folds`, `split` or `learning_curve`.
        answers: Labeled answers, as a file, a DataFrame or `Answer` objects.
        by: The subgroup columns of the fairness analysis, as names or as a mapping from a name to
            one value for each answer.
        student: A column of student ids. A student's answers share a fold and a bootstrap cluster.
            Without it, answers with the same id share a cluster.
        versus: Another grader, or a column of scores, to compare with in a paired test.
        folds: Cross-validate with this many folds.
        split: Use an 80/10/10 train, validation and test split.
        learning_curve: Retrain the grader at each training size, instead of a TF-IDF baseline.
        train: The function that retrains. The default is `grader.refit`.
        smallest_group: The minimum number of students in a reported subgroup.
        quotes: Whether the report includes the text of answers.
        seed: The seed for folds, resampling and ties between raters.
        progress: A progress callback.

    Raises:
        InputError: The options conflict, a column is missing, or no answer has a rating.
    """
    if folds is not None and (split or folds < 2):
        raise InputError(
            f"Invalid options folds={folds} and split={split}. "
            "Use either the split or cross-validation with at least 2 folds."
        )
    train_grader: Any = train or getattr(grader, "refit", None)
    if train_grader is None and (folds or split or learning_curve):
        raise InputError(
            "`folds`, `split` and `learning_curve` retrain the grader, which has no `refit` "
            "method. Pass `train`, a function that returns a grader trained on given answers."
        )
    table = coerce_answer_table(answers, versus=versus)
    group_columns = _get_group_columns(table, by)
    runner = _build_runner(table, grader.rubrics, student, seed, progress)
    comparison_systems = _build_comparison_systems(versus, table, runner)
    if folds:
        design, grades = runner.run_cross_validation(train_grader, folds)
    elif split:
        design, grades = runner.run_three_way_split(train_grader)
    else:
        design, grades = runner.run_holdout(grader)
    ensemble, *members = build_grader_systems(grades, grader.rubrics)

    def fit_predict(splits: list[Split]) -> Mapping[int, SystemScore]:
        train_size = len(splits[0].train_indices)
        if (folds or split) and train_size == len(design.splits[0].train_indices):
            return ensemble.scores
        stage_name = f"Learning from {train_size:,} answers"
        test_grades = runner.retrain_and_grade(train_grader, splits, stage_name)
        return build_grader_systems(test_grades, grader.rubrics)[0].scores

    curve = None
    if learning_curve:
        splits = design.splits if folds else design.splits[:1]
        curve = compute_learning_curve(runner.examples, splits, fit_predict, seed)
    builder = EvaluationBuilder(
        runner=runner,
        design=design,
        systems=[ensemble, *comparison_systems, *members],
        group_columns=group_columns,
        quoter=_build_quoter(table, runner, quotes),
        min_group_size=smallest_group,
        grades=grades,
        learning_curve=curve,
    )
    return builder.build_report(
        build_provenance(
            table.answers, grader, design=design.name, seed=seed, resamples=N_RESAMPLES
        )
    )


def evaluate_scores(
    scores: Column,
    answers: AnswerSource,
    *,
    rubric: Rubric | None = None,
    by: GroupColumns = (),
    student: Column | None = None,
    versus: EvaluableGrader | Column | None = None,
    smallest_group: int = DEFAULT_MIN_GROUP_SIZE,
    quotes: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Measure the agreement of any system's scores with human raters, without importing torch.

    >>> evaluate_scores("machine", "marked.csv", versus="old_machine").verdict

    The arguments that are not listed here are those of `evaluate`.

    Args:
        scores: A column name, or one value for each answer. A score is a label, or a number that
            may lie between two levels.
        answers: Labeled answers. The text column is optional.
        rubric: The scale. By default it is inferred from the ratings.

    Raises:
        InputError: A column is missing, or no answer has both a rating and a score.
        RubricError: A score is not on the scale.
    """
    table = coerce_answer_table(answers, predicted=scores, versus=versus)
    require_ratings(table.answers)
    rubrics = resolve_item_rubrics([answer for answer in table.answers if answer.marks], rubric)
    group_columns = _get_group_columns(table, by)
    runner = _build_runner(table, rubrics, student, seed, progress=None)
    systems = [
        _build_external_system(scores, "judged", table, runner),
        *_build_comparison_systems(versus, table, runner),
    ]
    note = (
        "Make sure that the system had not seen these marks. A score beyond the scale counts as "
        "its nearest end."
    )
    design = runner.build_holdout_design({}, [note])
    builder = EvaluationBuilder(
        runner=runner,
        design=design,
        systems=systems,
        group_columns=group_columns,
        quoter=_build_quoter(table, runner, quotes),
        min_group_size=smallest_group,
    )
    return builder.build_report(
        build_provenance(table.answers, None, design=design.name, seed=seed, resamples=N_RESAMPLES)
    )


def _build_runner(
    table: AnswerTable,
    rubrics: Mapping[str, Rubric],
    student: Column | None,
    seed: int,
    progress: Progress | None,
) -> EvaluationRunner:
    examples = build_indexed_examples(table.answers, rubrics, seed)
    student_ids = None if student is None else table.get_column(student)
    return EvaluationRunner(examples, rubrics, student_ids, seed, progress)


def _get_group_columns(table: AnswerTable, by: GroupColumns) -> dict[str, list[str]]:
    if isinstance(by, Mapping):
        return {name: table.get_column(values) for name, values in by.items()}
    return {name: table.get_column(name) for name in ([by] if isinstance(by, str) else by)}


def _build_quoter(table: AnswerTable, runner: EvaluationRunner, include_text: bool) -> AnswerQuoter:
    names = table.get_student_names()
    return AnswerQuoter(table.answers, include_text, names, runner.students or ())


def _build_external_system(
    column: Column, role: SystemRole, table: AnswerTable, runner: EvaluationRunner
) -> ScoringSystem:
    name = column if isinstance(column, str) else "scores" if role == "judged" else "other scores"
    answers = {index: example.answer for index, example in runner.examples.items()}
    scores = parse_external_scores(name, table.get_column(column), answers, runner.rubrics)
    return ScoringSystem(name, role, scores)


def _build_comparison_systems(
    versus: EvaluableGrader | Column | None, table: AnswerTable, runner: EvaluationRunner
) -> list[ScoringSystem]:
    if versus is None:
        return []
    if not hasattr(versus, "get_oof_grades"):
        return [_build_external_system(versus, "versus", table, runner)]
    other_grader = cast(EvaluableGrader, versus)
    answers = [example.answer for example in runner.examples.values()]
    grades, _ = grade_without_leakage(other_grader, answers, runner.progress)
    item_pairs = {(answer.item, grade.item) for answer, grade in zip(answers, grades, strict=True)}
    for item, other_item in item_pairs:
        labels = runner.rubrics[item].labels
        other_labels = other_grader.rubrics[other_item].labels
        if labels != other_labels:
            raise InputError(
                f"The evaluated system and `versus` have different scales: {format_list(labels)} "
                f"and {format_list(other_labels)}. Train both with the same rubric."
            )
    grades_by_index = dict(zip(runner.examples, grades, strict=True))
    ensemble = build_grader_systems(grades_by_index, other_grader.rubrics)[0]
    return [replace(ensemble, name="the other model", role="versus")]
