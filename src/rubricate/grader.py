"""`Grader`, the public facade: it validates arguments, and delegates."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from rubricate.explain.methods.registry import ATTRIBUTION_METHODS, Method, coerce_method
from rubricate.explain.neighbors import NeighborIndex, embed_answer
from rubricate.feedback.rewording import LanguageModel
from rubricate.feedback.service import FeedbackService, Labels
from rubricate.feedback.templates import FeedbackTemplates, TemplateSource
from rubricate.models.config import Preset
from rubricate.models.devices import select_device
from rubricate.models.llm.consent import use_llm_source
from rubricate.models.llm.disclosure import parse_llm_source
from rubricate.models.llm.session import LlmSession
from rubricate.models.model import GradingModel
from rubricate.models.prediction import PredictionDetails
from rubricate.models.pretrained_config import DEFAULT_ENCODER, PretrainedModelConfig
from rubricate.models.trainer import refit_model, train_model
from rubricate.platform.answers import Answer, Answers
from rubricate.platform.hyperparameters import TuningResult, read_settings
from rubricate.platform.io.pipeline import coerce_answers
from rubricate.platform.progress import Progress, track_progress
from rubricate.platform.results.explanations import Explanation, FaithfulnessMetrics, Overview
from rubricate.platform.results.feedback import Feedback, Finding, Purpose, ReadingLevel, Tone
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.marking import MarkingEstimate
from rubricate.platform.results.summary import TrainingSummary
from rubricate.platform.results.thresholds import ReviewThreshold, check_error_rate
from rubricate.platform.rubric import Rubric

if TYPE_CHECKING:
    from rubricate.explain.explainer import Explainer


class Grader:
    """Grades written answers, explains the grades and drafts feedback.

    >>> grader = Grader.train(read_answers("scored.csv"), rubric=Rubric.load("rubric.yaml"))
    >>> [grade] = grader.grade(["The oak, because it is taller."])
    >>> grade.label
    '1A'

    These parameters mean the same in every method:

    - `answers`: texts, `Answer`s or a DataFrame. Results are in the same order.
    - `item`: the item of the answers that name none. A grader of several items needs it.
    - `progress`: called with a stage's name, the work done and the total work.
    - `device`: "auto" (the default), "cpu", "cuda" or "mps".

    Invalid input raises a `RubricateError`, whose message gives the cause and the fix.
    """

    def __init__(self, model: GradingModel) -> None:
        self._model = model

    @classmethod
    def train(
        cls,
        answers: Answers,
        rubric: Rubric | None = None,
        *,
        preset: Preset | str = Preset.FAST,
        settings: Sequence[TuningResult] | str | Path = (),
        max_error: float | None = None,
        checkpoint: str | Path | None = None,
        encoder: str | Path | None = None,
        layers: int | None = None,
        sentence_encoder: str | Path | None = None,
        entailment_model: str | Path | None = None,
        verification_model: str | Path | None = None,
        verify: bool = True,
        llm: str | None = None,
        llm_url: str | None = None,
        seed: int = 0,
        device: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Train on labeled answers. With no labels, the rubric gives a `provisional` grader.

        Args:
            rubric: The scale and criteria. Without it, the scale is inferred from the labels.
            preset: "fast"; "best", which also fine-tunes the encoder; "essay" or "essay-paper",
                which add a multi-scale model and learn the answers' traits.
            settings: The results of `tune`, or the path of their file.
            max_error: Applies `tolerating` to the trained grader.
            checkpoint: The file from which `best` resumes fine-tuning.
            encoder: A Hugging Face name or a directory. With a directory, only the models that
                are named are downloaded.
            layers: The number of the encoder's lower layers to use.
            sentence_encoder: The companion encoder, which also matches criteria.
            entailment_model: The NLI model that rescores criterion matches.
            verification_model: The NLI model that finds contradictions of the rubric.
            verify: Whether false statements cap or flag a grade.
            llm: The name of a chat model that also votes. By default, none does.
            llm_url: Its OpenAI-compatible server, which then receives the answers. Without it,
                `llm` is a transformers model that runs in this process.
            seed: The same seed gives the same grader on the same device.
        """
        if max_error is not None:
            check_error_rate(max_error)
        model = train_model(
            coerce_answers(answers, with_labels=True),
            rubric and rubric.with_sorted_levels(),
            _build_pretrained_config(
                encoder, layers, sentence_encoder, entailment_model, device, verification_model
            ),
            preset=preset,
            settings=read_settings(settings) if isinstance(settings, str | Path) else settings,
            verifies=verify,
            llm_session=_open_llm_session(llm, llm_url, device),
            checkpoint_path=Path(checkpoint) if checkpoint else None,
            seed=seed,
            progress=progress,
        )
        return cls(model if max_error is None else model.with_max_error(max_error))

    @staticmethod
    def tune(
        answers: Answers,
        rubric: Rubric | None = None,
        *,
        minutes: float = 10,
        trials: int | None = None,
        encoder: str | Path | None = None,
        layers: int | None = None,
        sentence_encoder: str | Path | None = None,
        entailment_model: str | Path | None = None,
        seed: int = 0,
        device: str | None = None,
        progress: Progress | None = None,
    ) -> list[TuningResult]:
        """Search for the `settings` of `train`, which describes the other parameters.

        The search stops after `minutes` in total, or after `trials` for each ensemble.
        """
        from rubricate.models.tuning import tune_hyperparameters

        return tune_hyperparameters(
            coerce_answers(answers, with_labels=True),
            rubric,
            _build_pretrained_config(encoder, layers, sentence_encoder, entailment_model, device),
            minutes=minutes,
            max_trials=trials,
            seed=seed,
            progress=progress,
        )

    def thresholds(self, max_error: float) -> list[ReviewThreshold]:
        """Return each ensemble's confidence above which the error rate is at most `max_error`."""
        return self._model.find_thresholds(max_error)

    def tolerating(self, max_error: float) -> Self:
        """Return a copy that uses those thresholds. Where none exists, every grade is flagged."""
        return type(self)(self._model.with_max_error(max_error))

    def refit(
        self,
        answers: Answers,
        *,
        item: str | None = None,
        rubric: Rubric | None = None,
        verify: bool | None = None,
        llm: str | None = None,
        llm_url: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Return a new `fast` or `essay` grader with the same rubrics, from these answers' labels.

        It reuses the hidden states cached by this grader's training, `group` and `suggest`.
        Include the unmarked answers, from which a small class also learns. `rubric` replaces the
        rubrics of its items. `verify`, `llm` and `llm_url` are as in `train`, and by default as in
        this grader. An empty `llm` removes the language model.
        """
        resolved = self._resolve_answers(answers, item, with_labels=True)
        rubric = rubric and rubric.with_sorted_levels()
        model = self._model
        if llm is not None or llm_url:
            model = model.with_llm_session(
                _open_llm_session(llm, llm_url, model.encoder.device.type)
            )
        return type(self)(refit_model(model, resolved, rubric, verify, progress))

    @classmethod
    def load(
        cls,
        directory: str | Path,
        device: str | None = None,
        *,
        llm: str | None = None,
        llm_url: str | None = None,
    ) -> Self:
        """Load what `save` wrote, on any device. It needs no network.

        A grader with a language model sends answers only to `llm_url`, or to an address confirmed
        on this machine. Otherwise it grades without that member, and flags the grades. `llm`
        replaces the stored name.
        """
        with use_llm_source(llm, llm_url):
            return cls(GradingModel.load(Path(directory), select_device(device)))

    def save(self, directory: str | Path, *, force: bool = False) -> None:
        """Write a self-contained directory. It may replace an earlier model, and nothing else.

        Replacing an edited model, or a trained model by a provisional one, requires `force`.
        """
        self._model.save(Path(directory), force=force)

    @property
    def summary(self) -> TrainingSummary:
        return self._model.summary

    @property
    def rubrics(self) -> dict[str, Rubric]:
        """Each item's rubric. Answers that named no item are under the empty string."""
        return self.resolve_rubrics(None)

    @property
    def provisional(self) -> bool:
        """Whether any item is graded from its rubric, because it had too few labels."""
        return any(ensemble.provisional for ensemble in self._model.ensembles)

    @property
    def reads_essays(self) -> bool:
        return self.summary.reads_essays

    def grade(
        self, answers: Answers, *, item: str | None = None, progress: Progress | None = None
    ) -> list[Grade]:
        """Grade each answer, independently of the others."""
        return [details.grade for details in self._predict_details(answers, item, progress)]

    def grade_and_embed(
        self, answers: Answers, *, item: str | None = None, progress: Progress | None = None
    ) -> list[tuple[Grade, np.ndarray]]:
        """Return each grade, with a unit vector that is comparable among answers to one item."""
        return [(d.grade, embed_answer(d)) for d in self._predict_details(answers, item, progress)]

    def get_oof_grades(self, answers: Answers, *, item: str | None = None) -> list[Grade | None]:
        """Return each training answer's out-of-fold grade, and None for any other answer.

        Evaluate the grader by these: `grade` is optimistic on the answers that it trained on.
        """
        return list(map(self._model.get_oof_grade, self._resolve_answers(answers, item)))

    def explain(
        self,
        answers: Answers,
        *,
        item: str | None = None,
        method: Method | str = "states",
        against: str | None = None,
        deletion: bool = False,
        precedents: "NeighborIndex | Answers | None" = None,
        progress: Progress | None = None,
    ) -> list[Explanation]:
        """Attribute each answer's expected level to its phrases and features.

        Args:
            method: A `Method`, or a string for `Method.parse`.
            against: A label or "runner-up". Explains why the grade is not that label.
            deletion: Also search for the fewest words whose removal changes the label.
            precedents: Labeled answers, of which the nearest three are included.
        """
        explain = partial(
            self._explainer.explain,
            method=coerce_method(method),
            against=against,
            deletion=deletion,
            neighbors=None if precedents is None else self.index_precedents(precedents, item=item),
        )
        resolved = self._resolve_answers(answers, item)
        explanations = self._feedback_service.add_missing_concepts(
            resolved, self._model.map_predictions(explain, resolved, progress)
        )
        return list(track_progress(explanations, progress, "Explaining", len(resolved)))

    def index_precedents(
        self, answers: "NeighborIndex | Answers", *, item: str | None = None
    ) -> NeighborIndex:
        """Embed labeled answers once, as `precedents` for many calls of `explain`."""
        if isinstance(answers, NeighborIndex):
            return answers
        resolved = self._resolve_answers(answers, item, with_labels=True)
        return NeighborIndex(self._model.predict_details(resolved), self.summary.seed)

    def overview(
        self, answers: Answers, *, item: str | None = None, progress: Progress | None = None
    ) -> Overview:
        """Return the phrases that typify each predicted label, and the features' importance."""
        from rubricate.explain.overview import build_overview

        predictions = self._predict_details(answers, item, progress, "Explaining")
        return build_overview(self._explainer, predictions)

    def compare_methods(
        self,
        answers: Answers,
        methods: Sequence[Method | str] = (),
        *,
        item: str | None = None,
        reseeded: "Grader | None" = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> list[FaithfulnessMetrics]:
        """Evaluate attribution methods by deleting words, beside leave-one-out and a random order.

        Stability is measured against `reseeded`, a grader trained with another seed, or else
        between two halves of this grader's heads.
        """
        from rubricate.explain.faithfulness import compare_methods

        methods = methods or (["states"] if self.reads_essays else list(ATTRIBUTION_METHODS))
        return compare_methods(
            self._explainer,
            coerce_answers(answers, item=item),
            list(map(coerce_method, methods)),
            reseeded=reseeded._explainer if reseeded else None,
            seed=seed,
            progress=progress,
        )

    def criteria(
        self,
        answers: Answers,
        *,
        item: str | None = None,
        rubric: Rubric | None = None,
        learned: bool = True,
        progress: Progress | None = None,
    ) -> list[tuple[Finding, ...]]:
        """Return, for each answer, a finding for each criterion and then each misconception.

        Without criteria, the reference's key points stand in. A wrong number meets no criterion.

        Args:
            rubric: Replaces the stored criteria and wording, without training again.
            learned: If false, only the rubric's own concepts and wording count, and nothing that
                the labels taught or that verification finds.
        """
        resolved = self._resolve_answers(answers, item)
        return self._feedback_service.find_criteria(resolved, rubric, learned, progress)

    def feedback(
        self,
        answers: Answers,
        *,
        item: str | None = None,
        rubric: Rubric | None = None,
        labels: Labels | None = None,
        purpose: Purpose = "practice",
        tone: Tone = "warm",
        reading_level: ReadingLevel = "standard",
        templates: TemplateSource | None = None,
        before: "Answers | None" = None,
        reword: LanguageModel | None = None,
        progress: Progress | None = None,
    ) -> list[Feedback]:
        """Draft a message to each student.

        Args:
            rubric: As in `criteria`.
            labels: A teacher's label for each answer, or None, to use in place of the grader's.
                It may be a function of the answer's grade. With a label, `Answer.codes` apply too.
            purpose: "practice" never reveals the answer. "exam" shows the points, and says what
                was expected.
            templates: A file or a mapping of sentences that replace the built-in ones.
            before: Previous answers with the same ids. The message then says what improved.
            reword: A language model that rewrites each draft.
        """
        return self._feedback_service.draft_messages(
            self._resolve_answers(answers, item),
            FeedbackTemplates(tone, reading_level, templates),
            rubric=rubric,
            labels=labels,
            purpose=purpose,
            previous_answers=None if before is None else self._resolve_answers(before, item),
            language_model=reword,
            progress=progress,
        )

    def improvements(
        self,
        before: str,
        after: str,
        *,
        item: str | None = None,
        rubric: Rubric | None = None,
        tone: Tone = "warm",
        reading_level: ReadingLevel = "standard",
        templates: TemplateSource | None = None,
    ) -> str:
        """Tell a student what changed for the better, or the worse, in a revised answer."""
        previous, revised = self._resolve_answers([before, after], item)
        feedback_templates = FeedbackTemplates(tone, reading_level, templates)
        return self._feedback_service.compare_versions(
            previous, revised, feedback_templates, rubric
        )

    def propose_rubric(
        self,
        answers: Answers,
        count: int = 6,
        *,
        item: str | None = None,
        progress: Progress | None = None,
    ) -> Rubric:
        """Return the rubric with up to `count` criteria an item, drawn from its strong answers."""
        resolved = self._resolve_answers(answers, item, with_labels=True)
        return self._feedback_service.propose_rubric(resolved, count, progress)

    def resolve_rubrics(self, edited_rubric: Rubric | None) -> dict[str, Rubric]:
        """Return each item's rubric as `feedback` would use it, given `rubric=edited_rubric`."""
        resolve = self._feedback_service.matchers.resolve_rubric
        return {item: resolve(item, edited_rubric) for item in self._model.ensembles_by_item}

    def group(self, answers: Answers, *, item: str | None = None) -> list[list[int]]:
        """Return groups of indices of answers so similar that one label should suit them all.

        The largest is first, each is led by its most typical answer, and blanks come last.
        """
        from rubricate.models.active_learning import group_answers

        return group_answers(self._model, self._resolve_answers(answers, item))

    def suggest(self, answers: Answers, count: int = 10, *, item: str | None = None) -> list[int]:
        """Return the indices of the `count` most informative unlabeled answers, best first."""
        from rubricate.models.active_learning import suggest_answers

        resolved = self._resolve_answers(answers, item, with_labels=True)
        return suggest_answers(self._model, resolved, max(count, 0))

    def estimate_marks(self, answers: Answers, *, item: str | None = None) -> MarkingEstimate:
        """Estimate how many more of these marked and unmarked answers need a mark."""
        from rubricate.models.active_learning import estimate_marks

        return estimate_marks(self._model, self._resolve_answers(answers, item, with_labels=True))

    @cached_property
    def _explainer(self) -> "Explainer":
        # Captum and SHAP take seconds to import, and grading does not need them.
        from rubricate.explain.explainer import Explainer

        return Explainer(self._model)

    @cached_property
    def _feedback_service(self) -> FeedbackService:
        def explain_answers(answers: Sequence[Answer]) -> Iterator[Explanation]:
            explain = partial(self._explainer.explain, method=Method())
            return self._model.map_predictions(explain, answers)

        return FeedbackService(self._model, explain_answers)

    def _resolve_answers(
        self, answers: Answers, item: str | None, with_labels: bool = False
    ) -> list[Answer]:
        return self._model.resolve_items(
            coerce_answers(answers, item=item, with_labels=with_labels)
        )

    def _predict_details(
        self, answers: Answers, item: str | None, progress: Progress | None, stage: str = "Grading"
    ) -> Iterator[PredictionDetails]:
        coerced = coerce_answers(answers, item=item)
        return track_progress(
            self._model.predict_details(coerced, progress), progress, stage, len(coerced)
        )


def _open_llm_session(
    llm: str | None, llm_url: str | None, device: str | None
) -> LlmSession | None:
    parse_llm_source(llm, llm_url)
    return LlmSession.open(llm, llm_url, device) if llm else None


def _build_pretrained_config(
    encoder: str | Path | None,
    layer_count: int | None,
    sentence_encoder: str | Path | None,
    entailment_model: str | Path | None,
    device: str | None,
    verification_model: str | Path | None = None,
) -> PretrainedModelConfig:
    return PretrainedModelConfig(
        encoder=encoder or DEFAULT_ENCODER,
        layer_count=layer_count,
        sentence_encoder=sentence_encoder,
        entailment_model=entailment_model,
        verification_model=verification_model,
        device=select_device(device),
    )
