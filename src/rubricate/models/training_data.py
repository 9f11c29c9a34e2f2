"""One ensemble's training set, and the inputs that its members share during training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from threading import Lock
from typing import Self

import numpy as np

from rubricate.models.config import TrainingConfig
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.token_features import EncodedText, TokenFeatureExtractor
from rubricate.models.features import NgramSelector, NumericFeatureExtractor
from rubricate.models.planning import EnsemblePlan
from rubricate.models.preprocessing.preprocessor import PreprocessedText, TextPreprocessor
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.target_encoding import OrdinalTargetEncoder, build_target_encoders
from rubricate.platform.answers import Answer
from rubricate.platform.dataset import assign_training_folds
from rubricate.platform.progress import Progress, add_progress_suffix, start_progress_stage
from rubricate.platform.rubric import ParsedLabel
from rubricate.platform.splitting import Split, make_splits

MATCHING_BATCH_SIZE = 128


@dataclass(frozen=True)
class TrainingData:
    """The preprocessed answers and their targets, which do not depend on hyperparameters."""

    plan: EnsemblePlan
    target_encoders: Mapping[str, OrdinalTargetEncoder]
    preprocessors: Mapping[str, TextPreprocessor]
    answers: Sequence[Answer]
    preprocessed: Sequence[PreprocessedText]
    targets: np.ndarray
    """Shape (n_samples, n_outputs)."""
    labels: Sequence[ParsedLabel]

    @classmethod
    def from_plan(cls, plan: EnsemblePlan) -> Self:
        target_encoders = build_target_encoders(plan.rubrics, plan.label_strides)
        answers = [example.answer for example in plan.examples]
        preprocessors = {item: _fit_preprocessor(plan, item) for item in plan.rubrics}
        return cls(
            plan=plan,
            target_encoders=target_encoders,
            preprocessors=preprocessors,
            answers=answers,
            preprocessed=[
                preprocessors[answer.item].preprocess_text(answer.text, leave_one_out=True)
                for answer in answers
            ],
            targets=np.array(
                [
                    target_encoders[e.answer.item].encode_ratings(e.ratings.values())
                    for e in plan.examples
                ]
            ),
            labels=[example.resolved_label for example in plan.examples],
        )

    @property
    def target_encoder(self) -> OrdinalTargetEncoder:
        """For the layout of a target vector, which all the items share."""
        return next(iter(self.target_encoders.values()))

    @property
    def items(self) -> list[str]:
        return [answer.item for answer in self.answers]

    @property
    def texts(self) -> list[str]:
        return [text.text for text in self.preprocessed]

    def make_splits(self, fold_count: int, seed: int) -> list[Split]:
        return make_splits(assign_training_folds(self.plan.examples, fold_count, seed))


def _fit_preprocessor(plan: EnsemblePlan, item: str) -> TextPreprocessor:
    rubric = plan.rubrics[item]
    if plan.config.reads_essays:
        # Spelling is part of an essay's score, and a penalty handles its off-topic passages.
        return TextPreprocessor(rubric, {}, corrects_spelling=False, converts_units=False)
    examples = [example for example in plan.examples if example.answer.item == item]
    credited_texts = [e.answer.text for e in examples if e.resolved_label.level > 0]
    return TextPreprocessor.fit(
        rubric, [a.text for a in plan.get_class_answers(item)], credited_texts
    )


class SharedInputs:
    """The training answers' n-gram counts and hidden states, computed once for all members."""

    def __init__(
        self,
        data: TrainingData,
        extractors: Mapping[str, TokenFeatureExtractor],
        matchers: Mapping[str, CriterionMatcher],
        progress: Progress | None,
        *,
        keeps_all_encodings: bool = False,
    ) -> None:
        """Unless `keeps_all_encodings`, only one encoder's hidden states are held at a time."""
        self.extractors = extractors
        self._data, self._progress = data, progress
        self._keeps_all_encodings = keeps_all_encodings
        self._encodings: dict[str, Sequence[EncodedText]] = {}
        self._lock = Lock()
        prefetch_criterion_matches(matchers, data.answers, progress)
        config = data.plan.config
        numeric_features = NumericFeatureExtractor(
            data.plan.rubrics, matchers, with_style=config.reads_essays
        )
        self.ngram_selector = NgramSelector(
            data.answers, data.preprocessed, numeric_features, with_ngrams=config.ngrams > 0
        )

    def encode_answers(self, encoder_name: str = MAIN_ENCODER) -> Sequence[EncodedText]:
        """Return the answers as that encoder's extractor encodes them, fitting it on first use."""
        with self._lock:
            if encoder_name not in self._encodings:
                if not self._keeps_all_encodings:
                    self._encodings.clear()
                self._encodings[encoder_name] = self.extractors[encoder_name].fit_transform(
                    self._data.texts,
                    self._data.items,
                    add_encoder_suffix(self._progress, encoder_name),
                )
            return self._encodings[encoder_name]

    def release_encodings(self) -> None:
        self._encodings.clear()


@dataclass(frozen=True, kw_only=True)
class TrainingContext:
    """Everything that a member or a penalty is trained from."""

    data: TrainingData
    inputs: SharedInputs
    splits: Sequence[Split]
    config: TrainingConfig
    seed: int
    progress: Progress | None
    matchers: Mapping[str, CriterionMatcher] = field(default_factory=dict)
    criterion_models: CriterionModels | None = None


def add_encoder_suffix(progress: Progress | None, encoder_name: str) -> Progress | None:
    suffix = "" if encoder_name == MAIN_ENCODER else f" ({encoder_name})"
    return add_progress_suffix(progress, suffix)


def prefetch_criterion_matches(
    matchers: Mapping[str, CriterionMatcher],
    answers: Sequence[Answer],
    progress: Progress | None,
    use_entailment: bool = False,
) -> None:
    """Fill the matchers' caches under a progress stage."""
    if not matchers:
        return
    answer_count = sum(answer.item in matchers for answer in answers)
    update_progress = start_progress_stage(progress, "Looking for the criteria", answer_count)
    for item, matcher in matchers.items():
        texts = (answer.text for answer in answers if answer.item == item)
        for batch in batched(texts, MATCHING_BATCH_SIZE):
            update_progress(len(matcher.match_criteria(batch, use_entailment)))
