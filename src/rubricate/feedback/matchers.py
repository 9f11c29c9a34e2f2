"""Provides each item's criterion matcher, for its stored rubric or for an edited one."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched

from rubricate.models.cache import BatchedLRUCache
from rubricate.models.criteria.embedders import CriterionModels, SentenceEmbedder
from rubricate.models.criteria.matcher import CriterionMatcher, CriterionMatches
from rubricate.models.model import GradingModel
from rubricate.models.serialization import COMPANION_ENCODER
from rubricate.platform.answers import Answer
from rubricate.platform.errors import ModelError, RubricError, format_list
from rubricate.platform.rubric import Rubric

MAX_CACHED_MATCHERS = 64
BATCH_SIZE = 64

log = logging.getLogger("rubricate")


class MatcherProvider:
    def __init__(self, model: GradingModel) -> None:
        self._model = model
        self._char_ngram_models = CriterionModels(None, None, model.encoder.device)
        self._cache = BatchedLRUCache[tuple[str, str, bool], CriterionMatcher](MAX_CACHED_MATCHERS)

    def match_answers(
        self,
        answers: Sequence[Answer],
        edited_rubric: Rubric | None,
        *,
        use_adjustments: bool = True,
        use_key_points: bool = False,
    ) -> Iterator[tuple[CriterionMatcher, CriterionMatches]]:
        """Yield in order. The answers must have been through `GradingModel.resolve_items`."""
        items = {answer.item for answer in answers}
        matchers = {item: self.get_matcher(item, edited_rubric, use_key_points) for item in items}
        if not use_adjustments:
            matchers = {item: matcher.with_adjustments({}) for item, matcher in matchers.items()}
        for batch in batched(answers, BATCH_SIZE):
            texts_by_item = defaultdict(list)
            for answer in batch:
                texts_by_item[answer.item].append(answer.text)
            matches = {i: iter(matchers[i].match_criteria(t)) for i, t in texts_by_item.items()}
            yield from ((matchers[answer.item], next(matches[answer.item])) for answer in batch)

    def resolve_rubric(self, item: str, edited_rubric: Rubric | None) -> Rubric:
        """Return the edited rubric, with the stored scale, question and references as defaults.

        Raises:
            RubricError: If the edited rubric has other labels than the stored one.
        """
        stored = self._model.ensembles_by_item[item].rubrics[item]
        if edited_rubric is None:
            return stored
        if not item and len(edited_rubric.items) == 1:
            [item] = edited_rubric.items
        edited = edited_rubric.for_item(item)
        if edited.without_comments() == Rubric():
            return stored.with_changes(comments=edited.comments) if edited.comments else stored
        if edited.levels and edited.labels != stored.labels:
            raise RubricError(
                f"The rubric's labels ({format_list(edited.labels)}) are not the grader's "
                f"({format_list(stored.labels)}). Wording can be changed at any time, but a new "
                "scale needs training again."
            )
        return edited.with_defaults_from(stored).with_changes(
            comments=edited.comments or stored.comments
        )

    def get_matcher(
        self, item: str, edited_rubric: Rubric | None, use_key_points: bool = False
    ) -> CriterionMatcher:
        rubric = self.resolve_rubric(item, edited_rubric)
        key = (item, rubric.model_dump_json(), use_key_points)
        return self._cache.get_or_compute(
            [key], lambda _: [self._build_matcher(item, rubric, use_key_points)]
        )[0]

    def _build_matcher(self, item: str, rubric: Rubric, use_key_points: bool) -> CriterionMatcher:
        has_criteria = bool(rubric.criteria)
        # An essay is scored for its writing, and a reference essay is only an example.
        if use_key_points and not self._model.summary.reads_essays:
            rubric = rubric.with_key_points()
        if trained := self._model.matchers.get(item):
            return trained.with_rubric(rubric)
        if self._model.matchers:
            return CriterionMatcher(rubric, self._model.criterion_models)
        if has_criteria:
            return CriterionMatcher(rubric, self._downloaded_models)
        return CriterionMatcher(
            rubric, self._stored_models if rubric.criteria else self._char_ngram_models
        )

    @cached_property
    def _stored_models(self) -> CriterionModels:
        """For key points, which must not need a download: the companion is a sentence encoder."""
        companion = self._model.encoders.get(COMPANION_ENCODER)
        if companion is None:
            return self._char_ngram_models
        models = CriterionModels(COMPANION_ENCODER, None, companion.device)
        models.embedder = SentenceEmbedder(companion)
        return models

    @cached_property
    def _downloaded_models(self) -> CriterionModels:
        """For criteria that are given to a model that was trained, and saved, without any."""
        try:
            return self._model.criterion_models.load_models()
        except ModelError as error:
            log.warning(f"Matching the criteria by their words alone. {error}")
            return self._char_ngram_models
