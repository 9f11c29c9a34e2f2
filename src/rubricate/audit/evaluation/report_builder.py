"""Assembly of an `Evaluation` from the systems' scores."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from rubricate.audit.bootstrap import Bootstrap
from rubricate.audit.dataset import (
    MIN_STANDALONE_SIZE,
    EvaluationDataset,
    build_student_keys,
    convert_level_to_points,
    get_scale_key,
    partition_examples,
)
from rubricate.audit.evaluation import summary
from rubricate.audit.evaluation.agreement import build_agreement_tables, build_total_records
from rubricate.audit.evaluation.baselines import TFIDF_BASELINE, BaselineTrainer
from rubricate.audit.evaluation.confidence import build_confidence_tables
from rubricate.audit.evaluation.designs import EvaluationDesign, EvaluationRunner
from rubricate.audit.evaluation.fairness import build_fairness_tables
from rubricate.audit.evaluation.learning_curve import (
    LearningCurve,
    build_learning_curve_records,
    compute_learning_curve,
)
from rubricate.audit.evaluation.raters import build_rater_tables, find_outlier_ratings
from rubricate.audit.evaluation.results import Evaluation
from rubricate.audit.evaluation.standards import check_standards
from rubricate.audit.evaluation.systems import ScoringSystem
from rubricate.audit.formatting import add_part_prefix
from rubricate.audit.quoting import AnswerQuoter
from rubricate.audit.records import Record, Tables
from rubricate.platform.dataset import LabeledExample
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.point_scales import format_points
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.summary import ENSEMBLE_ROW

N_RESAMPLES = 1000


@dataclass(frozen=True, kw_only=True)
class EvaluationBuilder:
    """The inputs of one evaluation.

    Attributes:
        runner: The labeled examples, rubrics, student ids and seed.
        design: The splits, and the answers to evaluate.
        systems: The system under evaluation, then the systems to compare it with.
        group_columns: For each column name, the subgroup at each answer index.
        quoter: Quotes and locates answers.
        min_group_size: The minimum number of students in a reported subgroup.
        grades: The grades by answer index. Empty for a column of external scores.
        learning_curve: The grader's learning curve. If None, the TF-IDF baseline's is reported.
    """

    runner: EvaluationRunner
    design: EvaluationDesign
    systems: Sequence[ScoringSystem]
    group_columns: Mapping[str, Sequence[str]]
    quoter: AnswerQuoter
    min_group_size: int
    grades: Mapping[int, Grade] = field(default_factory=dict)
    learning_curve: LearningCurve | None = None

    def build_report(self, provenance: Mapping[str, Any]) -> Evaluation:
        """Evaluate the answers that every system scored, with one part for each exam or scale.

        Raises:
            InputError: There is no such answer.
        """
        examples, rubrics = self.runner.examples, self.runner.rubrics
        scored = {
            index: example
            for index, example in examples.items()
            if all(index in system.scores for system in self.systems)
        }
        if not scored:
            raise InputError(
                "No answer has both a mark and a score. "
                "Check the columns named by --score, --predicted and --versus."
            )
        subject = "The grader" if self.grades else f"The column “{self.systems[0].name}”"
        parts, notes = {}, [*self.design.notes, *self._describe_exclusions(scored)]
        for full_dataset in partition_examples(examples, rubrics, self._build_pooling_keys().get):
            indices = [index for index in full_dataset.answer_indices.tolist() if index in scored]
            if indices:
                dataset = replace(
                    full_dataset,
                    answer_indices=np.array(indices),
                    examples=[scored[index] for index in indices],
                )
                parts[dataset.name], part_notes = self._build_tables(dataset, full_dataset)
                notes += [add_part_prefix(dataset.name, note) for note in part_notes]
        verdict, *findings = summary.summarize_parts(subject, parts)
        return Evaluation.from_parts(
            parts.items(), verdict=verdict, findings=findings, notes=notes, provenance=provenance
        )

    def _build_pooling_keys(self) -> dict[str, Hashable]:
        """Pool items by scale. Items in points pool across maxima, unless each can stand alone."""
        sizes = Counter(example.answer.item for example in self.runner.examples.values())
        rubrics = {item: self.runner.rubrics[item] for item in sizes}
        numeric_items = [
            item
            for item, rubric in rubrics.items()
            if (rubric.top_points or 0) > 0 and not rubric.has_subgrades
        ]
        keys = {item: get_scale_key(rubric) for item, rubric in rubrics.items()}
        if any(rubrics[item].has_point_scale for item in numeric_items) or (
            median(sizes.values()) < MIN_STANDALONE_SIZE
        ):
            keys |= dict.fromkeys(numeric_items, "exam")
        return keys

    def _describe_exclusions(self, scored: Mapping[int, LabeledExample]) -> list[str]:
        all_indices = range(len(self.quoter.answers))
        excluded_indices = {
            "mark": [index for index in all_indices if index not in self.runner.examples],
            "score": [index for index in self.design.evaluated_indices if index not in scored],
        }
        return [
            f"Left out {format_count(len(indices), 'answer')} with no {missing_field} "
            f"(first: {self.quoter.format_location(indices[0])})."
            for missing_field, indices in excluded_indices.items()
            if indices
        ]

    def _build_tables(
        self, dataset: EvaluationDataset, full_dataset: EvaluationDataset
    ) -> tuple[Tables, list[str]]:
        """Return one part's tables and notes. Baselines train on `full_dataset`, a superset."""
        primary, student_ids = self.systems[0], self._encode_student_ids(dataset)
        bootstrap = Bootstrap(student_ids, N_RESAMPLES, self.runner.seed)
        baseline_trainer = BaselineTrainer(full_dataset)
        baselines = [
            system
            for system in baseline_trainer.build_systems(self.design.splits)
            if all(index in system.scores for index in dataset.answer_indices)
        ]
        tables, notes = build_fairness_tables(
            dataset,
            primary,
            bootstrap,
            group_columns=self.group_columns,
            student_ids=student_ids,
            min_group_size=self.min_group_size,
        )
        tables |= build_agreement_tables(dataset, [*self.systems, *baselines], bootstrap)
        tables |= build_rater_tables(dataset, bootstrap)
        if self.grades:
            tables |= build_confidence_tables(dataset, self.grades, primary, bootstrap)
            notes += _describe_tolerance(dataset)
        system_name, curve = ENSEMBLE_ROW, self.learning_curve or []
        if self.learning_curve is None and self.grades and baseline_trainer.has_text:
            system_name = TFIDF_BASELINE
            curve = compute_learning_curve(
                self.runner.examples,
                [split.restrict_to(full_dataset.answer_indices) for split in self.design.splits],
                partial(baseline_trainer.fit_predict, TFIDF_BASELINE),
                self.runner.seed,
            )
        if self.grades and len(curve) < 2:
            notes.append("There are too few answers for a learning curve.")
        tables |= {
            "learning_curve": build_learning_curve_records(dataset, system_name, curve, bootstrap),
            "scale": [dataset.build_scale_record()],
            "totals": build_total_records(dataset, primary, bootstrap, student_ids),
            "second_look": find_outlier_ratings(dataset, primary, self.grades, self.quoter),
            "standards": check_standards(tables, list(self.group_columns)),
            "predictions": [
                self._build_prediction_record(full_dataset, row) for row in full_dataset.rows
            ],
        }
        return tables, notes

    def _encode_student_ids(self, dataset: EvaluationDataset) -> np.ndarray:
        """Return each row's bootstrap cluster, which is its student."""
        all_keys = build_student_keys(self.quoter.answers, self.runner.students)
        keys = [all_keys[index] for index in dataset.answer_indices]
        # Sorting makes the resamples independent of the row order.
        codes = {key: code for code, key in enumerate(sorted(set(keys)))}
        return np.array([codes[key] for key in keys])

    def _build_prediction_record(self, dataset: EvaluationDataset, row: int) -> Record:
        index, example = int(dataset.answer_indices[row]), dataset.examples[row]
        score, grade = self.systems[0].scores.get(index), self.grades.get(index)
        rubric = dataset.row_rubrics[row]
        consensus = rubric.format_label(example.resolved_label)
        if rubric.continuous:
            consensus = format_points(dataset.true_scores.points[row])
        return {
            "position": index,
            "where": self.quoter.format_location(index),
            "item": example.answer.item,
            "fold": self.design.fold_names.get(index, ""),
            "marks": dataset.format_marks(row),
            "consensus": consensus,
            "label": rubric.format_label(score.label) if score else None,
            "unrounded": convert_level_to_points(rubric, score.unrounded) if score else np.nan,
            "max_points": rubric.top_points,
            "confidence": grade.confidence if grade else np.nan,
        }


def _describe_tolerance(dataset: EvaluationDataset) -> list[str]:
    """Return a note on the error that `Grade.confidence` tolerates, if there is any."""
    tolerances = {
        convert_level_to_points(rubric, rubric.level_tolerance) - convert_level_to_points(rubric, 0)
        for rubric in dataset.rubrics.values()
    }
    if not any(tolerances):
        return []
    amount = " to ".join(dict.fromkeys(map(format_points, (min(tolerances), max(tolerances)))))
    unit = dataset.unit + "s" * (amount != "1") + ", depending on the item," * (len(tolerances) > 1)
    return [f"For confidence and review, a grade within {amount} {unit} counts as right."]
