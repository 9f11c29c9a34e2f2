"""What a job computes for each answer. Tasks are immutable, comparable and picklable."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from rubricate.explain.methods.registry import Method
from rubricate.platform.answers import Answer
from rubricate.platform.errors import InputError, format_list
from rubricate.platform.html_rendering import write_html
from rubricate.platform.io.feedback_writers import FEEDBACK_SUFFIXES, write_feedback
from rubricate.platform.io.writers import TABLE_SUFFIXES, write_results, write_table
from rubricate.platform.progress import Progress
from rubricate.platform.results.explanations import Explanation
from rubricate.platform.results.feedback import Feedback, Purpose, ReadingLevel, Tone
from rubricate.platform.results.grades import Grade
from rubricate.platform.rubric import Rubric

if TYPE_CHECKING:
    from rubricate.feedback.rewording import LanguageModel
    from rubricate.feedback.templates import TemplateSource
    from rubricate.grader import Grader

REWORDING_CACHE_SIZE = 4096

ResultT = TypeVar("ResultT", Grade, Explanation, Feedback)


@dataclass(frozen=True)
class AnswerBatch:
    """Answers that are computed in one call."""

    # Dask logs the arguments of a call that fails, so the repr must omit students' text.
    answers: Sequence[Answer] = field(repr=False)
    previous_texts: Mapping[int, str] = field(default_factory=dict, repr=False)
    """The previous version of each revised answer, keyed by its index in `answers`."""


type BatchRunner[T] = Callable[[AnswerBatch, Progress | None], list[T]]
type AnswerColumns = Iterable[dict[str, Any]]


class JobTask[R: (Grade, Explanation, Feedback)](ABC):
    """An operation on answers, with its options.

    A job resumes only if the task's repr is unchanged, so the repr must include every option.

    Attributes:
        command_name: The command that runs the task. It names the job's working directory.
        stage_name: The progress label.
        output_suffixes: The supported output formats.
        batch_size: The maximum number of answers computed and committed at a time.
        result_type: The type of one answer's result.
    """

    command_name: ClassVar[str]
    stage_name: ClassVar[str]
    output_suffixes: ClassVar[tuple[str, ...]]
    batch_size: ClassVar[int] = 128
    result_type: type[R]

    @property
    def serving_batch_size(self) -> int:
        """The maximum number of answers in a batch of the HTTP server, which delays others."""
        return max(1, self.batch_size // 8)

    @abstractmethod
    def create_runner(self, grader: "Grader", device: str | None = None) -> BatchRunner[R]:
        """Do the setup that all batches share, and return a function that computes one batch.

        Any model that the task loads besides `grader` runs on `device`.
        """

    @abstractmethod
    def write_output(
        self, results: Sequence[R], path: Path, grader: "Grader", answer_columns: AnswerColumns
    ) -> None:
        """Write `results`. `answer_columns` has the columns copied from each result's answer."""

    def depends_on_id(self, answer: Answer) -> bool:
        """Return whether the result depends on `answer.id`, which prevents deduplication."""
        return False

    def replace_source(self, result: R, answer_id: str, columns: Mapping[str, Any]) -> R:
        """Return `result` as it is for another answer with the same text."""
        return replace(result, id=answer_id)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Grading(JobTask[Grade]):
    """Runs `Grader.grade`."""

    command_name = "grade"
    stage_name = "Grading"
    output_suffixes = TABLE_SUFFIXES
    batch_size = 512
    result_type = Grade

    def create_runner(self, grader: "Grader", device: str | None = None) -> BatchRunner[Grade]:
        return lambda batch, progress: grader.grade(batch.answers, progress=progress)

    def write_output(
        self, results: Sequence[Grade], path: Path, grader: "Grader", answer_columns: AnswerColumns
    ) -> None:
        write_results(results, path, answer_columns)

    def replace_source(self, result: Grade, answer_id: str, columns: Mapping[str, Any]) -> Grade:
        return replace(result, id=answer_id, source_columns=columns)


@dataclass(frozen=True)
class Explaining(JobTask[Explanation]):
    """Runs `Grader.explain`, with the same options."""

    command_name = "explain"
    stage_name = "Explaining"
    output_suffixes = (".jsonl", ".html")
    result_type = Explanation

    method: Method | str = "states"
    against: str | None = None
    deletion: bool = False
    precedents: Sequence[Answer] = ()

    @property
    def serving_batch_size(self) -> int:
        # The deletion search grades many variants of each answer.
        return 2 if self.deletion else super().serving_batch_size

    def create_runner(
        self, grader: "Grader", device: str | None = None
    ) -> BatchRunner[Explanation]:
        precedent_index = grader.index_precedents(self.precedents) if self.precedents else None
        return lambda batch, progress: grader.explain(
            batch.answers,
            method=self.method,
            against=self.against,
            deletion=self.deletion,
            precedents=precedent_index,
            progress=progress,
        )

    def write_output(
        self,
        results: Sequence[Explanation],
        path: Path,
        grader: "Grader",
        answer_columns: AnswerColumns,
    ) -> None:
        if path.suffix.lower() == ".html":
            write_html(path, "explanations.html", explanations=results)
        else:
            write_table((explanation.to_dict() for explanation in results), path)

    def replace_source(
        self, result: Explanation, answer_id: str, columns: Mapping[str, Any]
    ) -> Explanation:
        return replace(result, grade=replace(result.grade, id=answer_id, source_columns=columns))

    def depends_on_id(self, answer: Answer) -> bool:
        # An answer is excluded from its own precedents.
        return (answer.id, answer.text) in self._precedent_keys

    @cached_property
    def _precedent_keys(self) -> set[tuple[str, str]]:
        return {(answer.id, answer.text) for answer in self.precedents}


@dataclass(frozen=True)
class Drafting(JobTask[Feedback]):
    """Runs `Grader.feedback`, with the same options, except that `reword` is a model's name."""

    command_name = "feedback"
    stage_name = "Drafting feedback"
    output_suffixes = FEEDBACK_SUFFIXES
    result_type = Feedback

    rubric: Rubric | None = None
    tone: Tone = "warm"
    reading_level: ReadingLevel = "standard"
    templates: "TemplateSource | None" = None
    reword: str | None = None
    reword_at: str | None = None
    labels: Mapping[tuple[str, str], str] | None = None
    """Every answer's final label, keyed by (item, id). It overrides the predicted label."""
    purpose: Purpose = "practice"
    uses_marks: bool = False
    """Whether an answer's first mark, if it has one, overrides the predicted label."""

    def __post_init__(self) -> None:
        from rubricate.feedback.templates import FeedbackTemplates

        if self.reword_at and not self.reword:
            raise InputError("--reword-at requires --reword. Give the model's name with it.")
        # Store the templates' content, so that editing their file invalidates stored results.
        loaded_templates = FeedbackTemplates(self.tone, self.reading_level, self.templates)
        object.__setattr__(self, "templates", loaded_templates.sentences)

    def create_runner(self, grader: "Grader", device: str | None = None) -> BatchRunner[Feedback]:
        language_model, rubrics = self._load_language_model(device), grader.rubrics

        def run_batch(batch: AnswerBatch, progress: Progress | None) -> list[Feedback]:
            # Ids may repeat, so an answer is paired with its previous version by index.
            indexed_answers = [
                replace(answer, id=str(index)) for index, answer in enumerate(batch.answers)
            ]
            previous_answers = [
                replace(indexed_answers[index], text=text)
                for index, text in batch.previous_texts.items()
            ]
            drafts = grader.feedback(
                indexed_answers,
                rubric=self.rubric,
                labels=partial(self._get_label_override, rubrics, batch.answers),
                purpose=self.purpose,
                tone=self.tone,
                reading_level=self.reading_level,
                templates=self.templates,
                before=previous_answers or None,
                reword=language_model,
                progress=progress,
            )
            return [
                replace(draft, id=answer.id)
                for draft, answer in zip(drafts, batch.answers, strict=True)
            ]

        return run_batch

    def write_output(
        self,
        results: Sequence[Feedback],
        path: Path,
        grader: "Grader",
        answer_columns: AnswerColumns,
    ) -> None:
        if path.suffix.lower() == ".html":
            write_feedback(results, path, grader.resolve_rubrics(self.rubric))
        else:
            write_results(results, path, answer_columns)

    def depends_on_id(self, answer: Answer) -> bool:
        return self.labels is not None or self.uses_marks

    def _get_label_override(
        self, rubrics: Mapping[str, Rubric], answers: Sequence[Answer], grade: Grade
    ) -> str | None:
        """Return a label that differs from the prediction, or None to keep its review flag.

        `grade.id` is an index in `answers`.
        """
        answer = answers[int(grade.id)]
        if self.uses_marks:
            return next(iter(answer.marks.values()), None)
        answer_id = answer.id
        # The probe answers of a job's dry run have no id, and keep their predicted label.
        if self.labels is None or not answer_id:
            return None
        label, rubric = self.labels.get((grade.item, answer_id.strip()), ""), rubrics[grade.item]
        if (parsed_label := rubric.find_label(label)) is None:
            problem = f"the unknown label {label[:60]!r}" if label else "no label"
            valid_labels = (
                f"a number from 0 to {rubric.levels[-1].label}"
                if rubric.has_point_scale
                else f"one of {format_list(rubric.labels, 20)}"
            )
            raise InputError(
                f"The grades give answer {answer_id[:60]!r} {problem}. Give it {valid_labels}."
            )
        is_unchanged = rubric.format_label(parsed_label) == grade.label
        return None if is_unchanged and rubric.parse_points(label) == grade.points else label

    def _load_language_model(self, device: str | None) -> "LanguageModel | None":
        from rubricate.feedback.language_models import LocalModel, RemoteModel

        if not self.reword:
            return None
        name, address = self.reword, self.reword_at
        model: LanguageModel = (
            RemoteModel(name, address) if address else LocalModel(name, device=device)
        )
        return lru_cache(REWORDING_CACHE_SIZE)(model)
