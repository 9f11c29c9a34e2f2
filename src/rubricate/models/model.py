"""A trained model: its encoders, and an ensemble for each group of items."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import torch

from rubricate.models import serialization
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.ensemble import Ensemble
from rubricate.models.llm.grading import predict_batch_with_llm, request_judgments
from rubricate.models.llm.session import LlmSession
from rubricate.models.members.llm import LlmMember
from rubricate.models.overwrite import check_provisional_overwrite
from rubricate.models.parallel import get_worker_count, parallel_map
from rubricate.models.prediction import PredictionDetails, map_by_ensemble
from rubricate.models.review_policy import REVIEW_ALL_POLICY, ReviewPolicy
from rubricate.models.verification.claims import has_claims
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import hash_answer
from rubricate.platform.errors import InputError, ModelError, format_list
from rubricate.platform.io.manifest import verify_model_directory, write_model_directory
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.progress import Progress
from rubricate.platform.results.grades import Grade
from rubricate.platform.results.summary import TrainingSummary
from rubricate.platform.results.thresholds import ReviewThreshold, check_error_rate

# The fixed cost of an answer in a chunk, in characters.
ANSWER_OVERHEAD = 100

log = logging.getLogger("rubricate")


@dataclass(frozen=True, kw_only=True)
class GradingModel:
    encoders: Mapping[str, Encoder]
    criterion_models: CriterionModels
    ensembles: Sequence[Ensemble]
    summary: TrainingSummary
    oof_grades: Mapping[str, Grade]
    """Each training answer's out-of-fold grade, by `hash_answer`."""
    llm_session: LlmSession | None = None
    """It is never saved. Without it, no answer is sent to a language model."""

    @property
    def encoder(self) -> Encoder:
        return self.encoders[serialization.MAIN_ENCODER]

    @cached_property
    def ensembles_by_item(self) -> dict[str, Ensemble]:
        return {item: ensemble for ensemble in self.ensembles for item in ensemble.rubrics}

    @cached_property
    def matchers(self) -> dict[str, CriterionMatcher]:
        return {item: m for ensemble in self.ensembles for item, m in ensemble.matchers.items()}

    def save(self, directory: Path, *, force: bool = False) -> None:
        with allow_overwrite(force), write_model_directory(directory) as temporary_directory:
            for name, encoder in self.encoders.items():
                encoder.save(temporary_directory / name)
            self.criterion_models.save(
                temporary_directory / serialization.CRITERION_MODELS_DIRECTORY,
                include_weights=any(e.matchers or e.label_strides for e in self.ensembles),
                include_verification=any(
                    (e.label_strides and any(map(has_claims, e.rubrics.values())))
                    or (e.verifier and e.verifier.contradiction_checkers)
                    for e in self.ensembles
                ),
            )
            serialization.save_summary(temporary_directory, self.summary)
            serialization.save_oof_grades(temporary_directory, self.oof_grades)
            for index, ensemble in enumerate(self.ensembles):
                ensemble.save(serialization.get_ensemble_directory(temporary_directory, index))
            check_provisional_overwrite(directory, self.ensembles)
        if self.summary.llm and self.summary.llm.storage_notice:
            log.warning(self.summary.llm.storage_notice)

    @classmethod
    def load(cls, directory: Path, device: torch.device) -> Self:
        """Load a saved model, and raise `ModelError` if it is damaged or of an unknown format."""
        verify_model_directory(directory)
        try:
            model = cls._load_checked(directory, device)
        except ModelError:
            raise
        except Exception as error:  # Each library has its own errors for a malformed file.
            raise ModelError(
                f"{directory} is not a model that this release can read: its files match the "
                f"manifest, but are malformed ({type(error).__name__}). Train it again."
            ) from error
        return replace(model, llm_session=LlmSession.reopen(model.summary.llm, device.type))

    @classmethod
    def _load_checked(cls, directory: Path, device: torch.device) -> Self:
        encoders = {
            name: Encoder.load_saved(directory / name, device)
            for name in serialization.ENCODER_NAMES
            if (directory / name).exists()
        }
        criterion_directory = directory / serialization.CRITERION_MODELS_DIRECTORY
        criterion_models = CriterionModels.load(criterion_directory, device)
        return cls(
            encoders=encoders,
            criterion_models=criterion_models,
            ensembles=[
                Ensemble.load(ensemble_directory, encoders, criterion_models)
                for ensemble_directory in serialization.iter_ensemble_directories(directory)
            ],
            summary=serialization.load_summary(directory),
            oof_grades=serialization.load_oof_grades(directory),
        )

    def resolve_items(self, answers: Sequence[Answer]) -> list[Answer]:
        """Return the answers, each with the name by which this model knows its item.

        Raises:
            InputError: If an answer's item is unknown or ambiguous.
        """
        questions = {item: e.rubrics[item].question for item, e in self.ensembles_by_item.items()}
        known_items, question_counts = list(questions), Counter(questions.values())
        # A later export may number the same question differently, or not at all.
        items_by_question = {
            q: item for item, q in questions.items() if q and question_counts[q] == 1
        }
        answers = [
            replace(answer, item=items_by_question[answer.question])
            if answer.item not in questions and answer.question in items_by_question
            else answer
            for answer in answers
        ]
        named_items = {answer.item for answer in answers} - {""}
        is_unnamed_model = known_items == [""]
        if len(known_items) == 1 and (
            named_items <= set(known_items) or (is_unnamed_model and len(named_items) == 1)
        ):
            [item] = known_items
            return [a if a.item == item else replace(a, item=item) for a in answers]
        if is_unnamed_model:
            raise InputError(
                f"These answers are to several items ({format_list(sorted(named_items), 4)}), and "
                "the grader knows only one. Grade that item's answers alone, or train on all the "
                "items."
            )
        for answer in answers:
            if answer.item not in questions:
                problem = f"is to the item {answer.item!r}" if answer.item else "names no item"
                raise InputError(
                    f"{answer.location} {problem}. The grader knows: {format_list(known_items)}. "
                    "Give each answer one of these, in a column named by --item."
                )
        return answers

    def predict_details(
        self, answers: Sequence[Answer], progress: Progress | None = None
    ) -> Iterator[PredictionDetails]:
        """Grade in order. No answer's grade depends on the others."""
        return self.map_predictions(iter, answers, progress)

    def map_predictions[R](
        self,
        function: Callable[[list[PredictionDetails]], Iterable[R]],
        answers: Sequence[Answer],
        progress: Progress | None = None,
    ) -> Iterator[R]:
        """Grade in chunks, and apply `function` to each chunk in the thread that graded it.

        `progress` follows only the requests to a language model, which precede the first chunk.
        """
        answers = self.resolve_items(answers)
        judgments = request_judgments(self.llm_session, self.ensembles_by_item, answers, progress)
        predict_batch = partial(predict_batch_with_llm, results=judgments)

        def process_chunk(chunk: list[Answer]) -> list[R]:
            details = map_by_ensemble(
                predict_batch, chunk, lambda a: self.ensembles_by_item[a.item]
            )
            return list(function(details))

        profile = self.encoder.profile
        worker_count = get_worker_count(profile.max_concurrent_chunks)
        chunks = _split_chunks(answers, profile.chunk_characters, worker_count)
        for results in parallel_map(process_chunk, chunks, max_workers=worker_count):
            yield from results

    def get_oof_grade(self, answer: Answer) -> Grade | None:
        grade = self.oof_grades.get(hash_answer(answer))
        ensemble = self.ensembles_by_item[answer.item]
        has_llm_vote = grade and LlmMember.name in grade.votes
        policy = (ensemble.with_llm if has_llm_vote else ensemble).review_policy
        return (
            policy.flag_low_confidence(replace(grade, id=answer.id)) if grade and policy else None
        )

    def find_thresholds(self, max_error: float) -> list[ReviewThreshold]:
        check_error_rate(max_error)
        return [
            (e.with_llm.review_policy or REVIEW_ALL_POLICY).find_threshold(
                list(e.rubrics), max_error
            )
            for e in self.ensembles
        ]

    def with_llm_session(self, session: LlmSession | None) -> Self:
        """Return a copy to refit with `session`. Another language model's summary is dropped."""
        previous = self.summary.llm
        is_same = (
            previous
            and session
            and (previous.model, previous.url) == (session.model_name, session.public_url)
        )
        summary = self.summary if is_same else replace(self.summary, llm=None)
        return replace(self, summary=summary, llm_session=session)

    def with_max_error(self, max_error: float) -> Self:
        check_error_rate(max_error)

        def apply_threshold(policy: ReviewPolicy | None) -> ReviewPolicy | None:
            return policy and replace(
                policy, confidence_threshold=policy.find_threshold((), max_error).below
            )

        ensembles = [
            replace(
                e,
                review_policy=apply_threshold(e.review_policy),
                llm=e.llm and replace(e.llm, review_policy=apply_threshold(e.llm.review_policy)),
            )
            for e in self.ensembles
        ]
        return replace(self, ensembles=ensembles)


def _split_chunks(
    answers: Sequence[Answer], max_characters: int, worker_count: int
) -> list[list[Answer]]:
    """Split into chunks of similar size, whose count is a multiple of `worker_count`."""
    sizes = np.array([ANSWER_OVERHEAD + len(answer.text) for answer in answers], int)
    chunk_count = worker_count * -(-sizes.sum() // (worker_count * max_characters))
    chunk_indices = (sizes.cumsum() - sizes // 2) * chunk_count // max(sizes.sum(), 1)
    starts = np.flatnonzero(np.diff(chunk_indices, prepend=-1))
    return [list(answers[start:end]) for start, end in pairwise([*starts, len(answers)])]
