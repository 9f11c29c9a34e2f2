"""The ensemble of a small class that has too few marks for cross-validation."""

from collections import Counter
from collections.abc import Mapping

from rubricate.models.config import FEW_LABELS_LIMIT
from rubricate.models.criteria.embedders import CriterionModels
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.token_features import TokenFeatureExtractor
from rubricate.models.ensemble import Ensemble
from rubricate.models.ensemble_training import adjust_matchers
from rubricate.models.features import FeatureExtractor, NumericFeatureExtractor
from rubricate.models.fraction_combiner import FractionCombiner
from rubricate.models.members.small_class.member import SmallClassMember
from rubricate.models.members.small_class.reading import AnswerReader
from rubricate.models.planning import EnsemblePlan
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.training_data import TrainingData
from rubricate.models.verification.verifier import Verifier
from rubricate.platform.progress import Progress


def train_provisional_small_class(
    data: TrainingData,
    encoder: Encoder,
    matchers: Mapping[str, CriterionMatcher],
    *,
    criterion_models: CriterionModels,
    verifier: Verifier | None,
    seed: int,
    progress: Progress | None,
) -> Ensemble:
    """With too few marks to cross-validate the other members, the small-class member is alone."""
    plan = data.plan
    reader = AnswerReader(plan.rubrics, matchers, criterion_models)
    member, _ = SmallClassMember.fit(data, reader, seed, progress)
    return Ensemble(
        rubrics=plan.rubrics,
        label_strides=plan.label_strides,
        preprocessors=data.preprocessors,
        extractors={MAIN_ENCODER: _fit_extractor(plan, encoder, progress)},
        features=FeatureExtractor(
            {}, NumericFeatureExtractor(plan.rubrics, matchers, provisional=True)
        ),
        matchers=adjust_matchers(plan, matchers),
        members=[member],
        combiner=FractionCombiner([1.0], [1.0]),
        label_counts=dict(Counter(data.items)),
        verifier=verifier,
        provisional=True,
    )


def _fit_extractor(
    plan: EnsemblePlan, encoder: Encoder, progress: Progress | None
) -> TokenFeatureExtractor:
    """Grouping answers and finding precedents need standardized states, so fit on a sample."""
    sample_size, texts, items = FEW_LABELS_LIMIT // (2 * len(plan.rubrics)) + 1, [], []
    for item, rubric in plan.rubrics.items():
        item_texts = [answer.text for answer in plan.get_class_answers(item)[:sample_size]]
        item_texts += [*rubric.references[:1], *(c.description for c in rubric.criteria)]
        # An item may have no text at all yet.
        texts += item_texts or ["0"]
        items += [item] * max(len(item_texts), 1)
    extractor = TokenFeatureExtractor(encoder, plan.rubrics)
    extractor.fit_transform(texts, items, progress)
    return extractor
