"""The entry point `audit`."""

import random
from collections.abc import Mapping, Sequence

from rubricate.audit.alignment import findings
from rubricate.audit.alignment.concept_effects import assess_concepts
from rubricate.audit.alignment.concept_evidence import collect_evidence
from rubricate.audit.alignment.corrections import extract_code_corrections, validate_corrections
from rubricate.audit.alignment.dataset import AuditDataset, Corrections
from rubricate.audit.alignment.item_analysis import analyze_items
from rubricate.audit.alignment.label_usage import build_label_usage_records, find_confused_labels
from rubricate.audit.alignment.matching import RubricMatcher
from rubricate.audit.alignment.perturbations import PerturbationRunner
from rubricate.audit.alignment.phrases import PhraseSelector
from rubricate.audit.alignment.regression import Covariates
from rubricate.audit.alignment.results import Audit
from rubricate.audit.alignment.rubric_comparison import compare_rubric_versions
from rubricate.audit.alignment.summary import format_verdict
from rubricate.audit.alignment.surface_features import assess_surface_features
from rubricate.audit.answer_table import AnswerSource, Column, coerce_answer_table
from rubricate.audit.dataset import (
    build_indexed_examples,
    build_student_keys,
    get_scale_key,
    partition_examples,
)
from rubricate.audit.formatting import add_part_prefix
from rubricate.audit.graders import AuditableGrader, grade_without_leakage
from rubricate.audit.provenance import build_provenance, hash_json
from rubricate.audit.quoting import AnswerQuoter
from rubricate.audit.records import Record, Tables
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_count
from rubricate.platform.progress import Progress
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.results.feedback import Finding
from rubricate.platform.rubric import Criterion, Rubric

DEFAULT_EDIT_COUNT = 20
MIN_DEFAULT_EDIT_COUNT = 5
DEFAULT_EXPLANATION_COUNT = 100


def audit(
    grader: AuditableGrader,
    answers: AnswerSource,
    *,
    rubric: Rubric | None = None,
    previous: Rubric | None = None,
    corrections: Corrections | None = None,
    student: Column | None = None,
    edits: int | None = None,
    explained: int = DEFAULT_EXPLANATION_COUNT,
    quotes: bool = True,
    seed: int = 0,
    progress: Progress | None = None,
) -> Audit:
    """Test whether the raters and the model reward the rubric's criteria.

    >>> audit(grader, "marked.csv").criteria[["id", "verdict"]]

    An item with a reference and no criteria is audited on the reference's key points.

    Args:
        grader: The trained grader. It is not retrained.
        answers: Labeled answers, as a file, a DataFrame or `Answer` objects.
        rubric: The rubric to audit. The default is the grader's.
        previous: An older version of the rubric to compare with.
        corrections: Maps (answer index, criterion id) to whether the answer meets the criterion,
            overriding the automatic matching.
        student: A column of student ids, for the items' discrimination. The default is the id.
        edits: The maximum number of answers edited in each experiment; 0 skips the experiments.
            The default divides 20 among the distinct rubrics, with at least 5 for each.
        explained: The maximum number of answers on which attribution is measured; 0 skips it.
        quotes: Whether the report includes the text of answers.
        seed: The seed for sampling, edits and ties between raters.
        progress: A progress callback.

    Raises:
        InputError: No answer has both text and a rating, or a correction is invalid.
        RubricError: None of the rubric's items occurs in `answers`.
    """
    table = coerce_answer_table(answers)
    students = None if student is None else table.get_column(student)
    labeled_examples = build_indexed_examples(table.answers, grader.rubrics, seed)
    examples = {
        index: example for index, example in labeled_examples.items() if not example.answer.is_blank
    }
    if not examples:
        raise InputError(
            "Every labeled answer is blank, so there is nothing to audit. "
            "Name the text column with --text."
        )
    audited_answers = {index: example.answer for index, example in examples.items()}
    matcher = RubricMatcher(grader, rubric, audited_answers)
    previous_matcher = RubricMatcher(grader, previous, audited_answers) if previous else None
    code_corrections = extract_code_corrections(audited_answers, matcher.rubrics.__getitem__)
    corrections = code_corrections | dict(corrections or {})
    validate_corrections(corrections, len(table.answers), matcher.concept_ids)
    matcher.match_concepts(progress)
    previous_corrections: Corrections = {}
    if previous_matcher:
        previous_corrections = previous_matcher.filter_corrections(corrections, matcher)
        previous_matcher.match_concepts(
            _rename_stage(progress, "Finding the previous rubric's criteria")
        )
    grades, in_training = grade_without_leakage(grader, list(audited_answers.values()), progress)
    grades_by_index = dict(zip(audited_answers, grades, strict=True))
    explanations = _explain_sample(
        grader, audited_answers, matcher.matches, max_count=explained, seed=seed, progress=progress
    )
    quoter = AnswerQuoter(table.answers, quotes, table.get_student_names(), students or ())

    def get_pooling_key(item: str) -> tuple[object, ...]:
        matchers = filter(None, (matcher, previous_matcher))
        concepts = (version.rubrics[item].concepts for version in matchers)
        return get_scale_key(grader.rubrics[item]), *concepts

    partitions = partition_examples(examples, grader.rubrics, get_pooling_key)
    if edits is None:
        edits = max(MIN_DEFAULT_EDIT_COUNT, DEFAULT_EDIT_COUNT // len(partitions))

    def build_datasets(version: RubricMatcher, overrides: Corrections) -> list[AuditDataset]:
        return [
            version.build_dataset(
                labeled,
                [grades_by_index[index] for index in labeled.answer_indices],
                overrides,
                quoter,
            )
            for labeled in partitions
        ]

    datasets = build_datasets(matcher, corrections)
    previous_datasets = (
        build_datasets(previous_matcher, previous_corrections) if previous_matcher else []
    )
    assessments = assess_concepts(datasets, seed)
    previous_records = assess_concepts(previous_datasets, seed).records
    parts: dict[str, Tables] = {}
    for index, (dataset, records) in enumerate(zip(datasets, assessments.records, strict=True)):
        name = dataset.labeled.name
        previous_dataset = previous_datasets[index] if previous_datasets else None
        selector = PhraseSelector(dataset, len(datasets))
        rater_phrases = selector.select_rater_phrases()
        model_phrases = selector.select_model_only_phrases()
        perturbation_tables = PerturbationRunner(dataset, edits, seed).run_experiments(
            grader,
            [*rater_phrases, *model_phrases],
            _rename_stage(progress, add_part_prefix(name, "Grading edited answers")),
        )
        parts[name] = {
            "scale": [dataset.labeled.build_scale_record() | {"small": dataset.is_small}],
            **_build_concept_tables(dataset, records, explanations),
            "phrases": [phrase.record for phrase in rater_phrases],
            "model_phrases": [phrase.record for phrase in model_phrases],
            "surface": assess_surface_features([dataset]),
            **perturbation_tables,
            "fit": _build_fit_records(dataset, previous_dataset),
            "labels": build_label_usage_records(dataset),
            "confusions": find_confused_labels(dataset),
        }
        if previous_dataset:
            parts[name] |= compare_rubric_versions(
                previous_dataset, dataset, previous_records[index], records
            )
    [all_labeled] = partition_examples(labeled_examples, grader.rubrics, lambda _: None)
    student_keys = build_student_keys(table.answers, students)
    exam = analyze_items(all_labeled, [student_keys[index] for index in all_labeled.answer_indices])
    exam["pooled"] += assessments.pooled
    small_datasets = [dataset for dataset in datasets if dataset.is_small]
    exam["pooled_surface"] = (
        assess_surface_features(small_datasets) if len(small_datasets) > 1 else []
    )
    exam["observations"] = findings.build_observation_records(parts, exam)
    notes = [
        f"The audit covers {format_count(len(examples), 'answer')}. The model trained on "
        f"{sum(in_training):,} of them, and for those its effects come from the grades they got "
        "while held out.",
        f"Attribution was measured on {format_count(len(explanations), 'answer')}. It and the "
        "experiments use the finished model.",
    ]
    if excluded_count := len(table.answers) - len(examples):
        notes.append(
            f"Left out {format_count(excluded_count, 'answer')}, for being blank or having no "
            "mark. A marked blank still counts towards difficulty and discrimination."
        )
    if len(labeled_examples) < len(table.answers) and len(exam["items"]) > 1:
        notes.append(
            "Difficulty and discrimination describe the marked answers, which stand for the class "
            "only if they were chosen at random."
        )
    rubrics = matcher.rubrics
    if any(rubrics[item].labels != grader.rubrics[item].labels for item in rubrics):
        notes.append("The rubric's labels are not the model's. The marks are read on the model's.")
    rubric_hash = hash_json({item: rubrics[item].model_dump(mode="json") for item in rubrics})
    return Audit.from_parts(
        [*parts.items(), ("", exam)],
        verdict=format_verdict(parts, exam),
        findings=[record["text"] for record in exam["observations"] if record["leading"]],
        notes=notes,
        provenance=build_provenance(
            table.answers, grader, rubric_sha256=rubric_hash, seed=seed, edits=edits
        ),
    )


def _rename_stage(progress: Progress | None, stage_name: str) -> Progress | None:
    return progress and (lambda _, completed, total: progress(stage_name, completed, total))


def _explain_sample(
    grader: AuditableGrader,
    answers: Mapping[int, Answer],
    matches: Mapping[int, Sequence[Finding]],
    *,
    max_count: int,
    seed: int,
    progress: Progress | None,
) -> dict[int, Explanation]:
    """Explain a random sample of the answers that state at least one concept."""
    candidates = [index for index in matches if any(match.met for match in matches[index])]
    candidates.sort(key=lambda index: answers[index].text)
    indices = random.Random(seed).sample(candidates, min(max_count, len(candidates)))
    if not indices:
        return {}
    explanations = grader.explain([answers[index] for index in indices], progress=progress)
    return dict(zip(indices, explanations, strict=True))


def _build_concept_tables(
    dataset: AuditDataset,
    assessments: Mapping[str, Record],
    explanations: Mapping[int, Explanation],
) -> Tables:
    tables: Tables = {"criteria": [], "misconceptions": []}
    for concept in dataset.concepts:
        name = "criteria" if isinstance(concept.definition, Criterion) else "misconceptions"
        tables[name].append(
            assessments[concept.id] | collect_evidence(dataset, concept, explanations)
        )
    return tables


def _build_fit_records(
    dataset: AuditDataset, previous_dataset: AuditDataset | None
) -> list[Record]:
    """Return the adjusted R² of each set of predictors, for the raters and for the model."""
    log_lengths = dataset.texts.log2_lengths
    predictors = {"length alone": Covariates(dataset.item_indicators, log_lengths, log_lengths**2)}
    if previous_dataset:
        predictors[findings.PREVIOUS_RUBRIC_ROW] = previous_dataset.build_covariates(
            include_length=False
        )
    predictors[findings.RUBRIC_ROW] = dataset.build_covariates(include_length=False)
    predictors["the rubric and length"] = dataset.build_covariates()
    return [
        {
            "predictors": name,
            "raters": covariates.compute_adjusted_r2(dataset.human_scores),
            "model": covariates.compute_adjusted_r2(dataset.system_scores),
        }
        for name, covariates in predictors.items()
    ]
