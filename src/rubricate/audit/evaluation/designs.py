"""Evaluation designs: held-out data, cross-validation and a train/validation/test split."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rubricate.audit.dataset import partition_examples
from rubricate.audit.evaluation.folds import EvaluationFolds, build_evaluation_folds
from rubricate.audit.evaluation.systems import build_grader_systems
from rubricate.audit.formatting import format_decimal
from rubricate.audit.graders import EvaluableGrader, TrainFunction, grade_without_leakage
from rubricate.platform.dataset import LabeledExample
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.metrics import quadratic_weighted_kappa
from rubricate.platform.progress import Progress, start_progress_stage
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric
from rubricate.platform.splitting import Split

BASELINE_FOLD_COUNT = 5

# The 80/10/10 split is made of ten folds.
_TEST_FOLD, _VALIDATION_FOLD, *_TRAIN_FOLDS = _THREE_WAY_FOLDS = range(10)


@dataclass(frozen=True)
class EvaluationDesign:
    """Which rows are evaluated, and how they were kept out of training."""

    name: str
    evaluated_indices: Sequence[int]
    """The row indices that the metrics are computed on."""
    splits: Sequence[Split]
    """The splits for the baselines and the learning curve."""
    fold_names: Mapping[int, str]
    """The `fold` column of the predictions table, by row index."""
    notes: Sequence[str]


@dataclass(frozen=True)
class EvaluationRunner:
    """Runs an evaluation design. Examples and the returned grades are keyed by row index."""

    examples: Mapping[int, LabeledExample]
    rubrics: Mapping[str, Rubric]
    students: Sequence[str] | None
    seed: int
    progress: Progress | None

    def build_holdout_design(
        self, fold_names: Mapping[int, str], notes: Sequence[str]
    ) -> EvaluationDesign:
        """Build the design for predictions that already exist. Only the baselines need folds."""
        splits: list[Split] = []
        if any(example.answer.text for example in self.examples.values()):
            with suppress(InputError):
                splits = self._build_folds(BASELINE_FOLD_COUNT).to_splits()
        if splits:
            baseline_note = (
                f"The baselines were cross-validated on these answers in {len(splits)} folds, so "
                "they may have had less to learn from than the system that they stand beside."
            )
            notes = [*notes, baseline_note]
        return EvaluationDesign("held out", list(self.examples), splits, fold_names, notes)

    def run_holdout(self, grader: EvaluableGrader) -> tuple[EvaluationDesign, dict[int, Grade]]:
        """Grade without retraining. Answers in the training set get their out-of-fold grades."""
        answers = [example.answer for example in self.examples.values()]
        grades, in_training_set = grade_without_leakage(grader, answers, self.progress)
        note = "The grader trained on none of these answers."
        if any(in_training_set):
            note = (
                f"The grader trained on {sum(in_training_set):,} of these {len(answers):,} "
                "answers, or on the same words. Each of those is judged by the grade it got while "
                "held out."
            )
            if self.students:
                note += " Training's own folds do not keep a student's answers together."
        fold_names = {
            index: "out of fold" if was_trained_on else "held out"
            for index, was_trained_on in zip(self.examples, in_training_set, strict=True)
        }
        return self.build_holdout_design(fold_names, [note]), dict(
            zip(self.examples, grades, strict=True)
        )

    def run_cross_validation(
        self, train: TrainFunction, fold_count: int
    ) -> tuple[EvaluationDesign, dict[int, Grade]]:
        """Train one grader per fold, and grade every example out of fold."""
        folds = self._build_folds(fold_count)
        fold_names = {
            int(index): str(fold_id + 1)
            for index, fold_id in zip(folds.indices, folds.fold_ids, strict=True)
        }
        note = (
            f"Cross-validation in {fold_count} folds that keep {folds.grouping_description} "
            "together. "
            "The whole grader, and each baseline, was trained afresh for each fold."
        )
        splits = folds.to_splits()
        design = EvaluationDesign(
            "cross-validation", list(self.examples), splits, fold_names, [note]
        )
        return design, self.retrain_and_grade(train, splits, "Cross-validating")

    def run_three_way_split(
        self, train: TrainFunction
    ) -> tuple[EvaluationDesign, dict[int, Grade]]:
        """Train on 80%, report the QWK of 10% in a note, and return the grades of the last 10%."""
        folds = self._build_folds(len(_THREE_WAY_FOLDS))
        train_indices = folds.get_indices(*_TRAIN_FOLDS)
        validation_indices = folds.get_indices(_VALIDATION_FOLD)
        test_indices = folds.get_indices(_TEST_FOLD)
        holdout_split = Split(train_indices, folds.get_indices(_TEST_FOLD, _VALIDATION_FOLD))
        grades = self.retrain_and_grade(train, [holdout_split], "Training on 80%")
        qwk = self._compute_qwk({index: grades[index] for index in validation_indices})
        note = (
            f"An 80/10/10 split that keeps {folds.grouping_description} together: trained on "
            f"{format_count(len(train_indices), 'answer')} and judged on {len(test_indices):,}. "
            f"On the {len(validation_indices):,} for validation, which are yours to choose "
            f"settings by, QWK is {'undefined' if qwk is None else format_decimal(qwk, 3)}."
        )
        subsets = {"train": train_indices, "validation": validation_indices, "test": test_indices}
        fold_names = {int(index): name for name, indices in subsets.items() for index in indices}
        evaluated_indices = sorted(test_indices.tolist())
        test_split = Split(train_indices, test_indices)
        design = EvaluationDesign("split", evaluated_indices, [test_split], fold_names, [note])
        return design, {index: grades[index] for index in evaluated_indices}

    def retrain_and_grade(
        self, train: TrainFunction, splits: Sequence[Split], stage_name: str
    ) -> dict[int, Grade]:
        """Train a grader on each split's training set, and grade its test set."""
        update_progress = start_progress_stage(self.progress, stage_name, len(splits))
        grades: dict[int, Grade] = {}
        for train_indices, test_indices in splits:
            grader = train([self.examples[index].answer for index in train_indices])
            test_grades = grader.grade([self.examples[index].answer for index in test_indices])
            grades.update(zip(test_indices.tolist(), test_grades, strict=True))
            update_progress(1)
        return grades

    def _compute_qwk(self, grades: Mapping[int, Grade]) -> float | None:
        examples = {index: self.examples[index] for index in grades}
        [dataset] = partition_examples(examples, self.rubrics, lambda _: None)
        scores = build_grader_systems(grades, self.rubrics)[0].get_scores(dataset)
        return quadratic_weighted_kappa(
            dataset.true_scores.points / dataset.normalizers, scores.points / dataset.normalizers
        )

    def _build_folds(self, fold_count: int) -> EvaluationFolds:
        return build_evaluation_folds(self.examples, self.students, fold_count, self.seed)
