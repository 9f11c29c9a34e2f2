"""An ensemble for unlabeled items with subgrades. It learns the labels that the rubric implies."""

import random
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from scipy.special import expit

from rubricate.models.combiner import EnsembleCombiner, get_prior_weights
from rubricate.models.config import PROVISIONAL_CONFIG
from rubricate.models.criteria.calibration import fit_adjustments
from rubricate.models.criteria.matcher import CriterionMatcher
from rubricate.models.encoders.encoder import Encoder
from rubricate.models.encoders.token_features import TokenFeatureExtractor
from rubricate.models.ensemble import Ensemble
from rubricate.models.features import FeatureExtractor, NumericFeatureExtractor
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.members.head_training import train_heads
from rubricate.models.members.random_forest import RandomForestMember
from rubricate.models.members.xgboost import XGBoostMember
from rubricate.models.planning import MAX_UNLABELED_COUNT, EnsemblePlan
from rubricate.models.serialization import MAIN_ENCODER
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.models.training_data import prefetch_criterion_matches
from rubricate.models.verification.verifier import Verifier
from rubricate.platform.answers import Answer
from rubricate.platform.progress import Progress
from rubricate.platform.ratings import parse_ratings
from rubricate.platform.splitting import Split

SIMULATED_ANSWER_COUNT = 1500
MIN_SIMULATED_PER_ITEM = 50
# Nothing has been validated against a rater, so the probabilities are flattened.
CALIBRATION = [0.6, 0.0, 0.6]


def train_provisional(
    plan: EnsemblePlan,
    encoder: Encoder,
    matchers: Mapping[str, CriterionMatcher],
    verifier: Verifier | None,
    seed: int,
    progress: Progress | None,
) -> Ensemble:
    target_encoder, config = (
        OrdinalTargetEncoder(next(iter(plan.rubrics.values()))),
        PROVISIONAL_CONFIG,
    )
    samples = {item: _sample_answers(plan.unlabeled_answers, item, seed) for item in matchers}
    all_samples = [answer for sample in samples.values() for answer in sample]
    prefetch_criterion_matches(matchers, all_samples, progress, use_entailment=True)
    matchers = {item: fit_adjustments(matcher, samples[item]) for item, matcher in matchers.items()}
    answers, targets = [], []
    for item, matcher in matchers.items():
        item_answers = [*samples[item], *_synthesize_answers(matcher, item)]
        answers += item_answers
        targets += _build_targets(matcher, item_answers, target_encoder)

    extractor = TokenFeatureExtractor(encoder, plan.rubrics)
    heads, _ = train_heads(
        extractor,
        target_encoder,
        extractor.fit_transform([a.text for a in answers], [a.item for a in answers], progress),
        np.array(targets),
        splits=[Split(np.arange(len(answers)), np.arange(0))],
        config=config,
        seed=seed,
        progress=progress,
    )
    numeric_features = NumericFeatureExtractor(plan.rubrics, matchers, provisional=True)
    simulated = _simulate_training_set(numeric_features, matchers, target_encoder, seed)
    weights = get_prior_weights(config).tolist()
    cut_points = [level + 0.5 for level in range(target_encoder.level_count - 1)]
    return Ensemble(
        rubrics=plan.rubrics,
        preprocessors={},
        extractors={MAIN_ENCODER: extractor},
        features=FeatureExtractor({}, numeric_features),
        matchers=matchers,
        members=[
            EncoderHeadsMember({MAIN_ENCODER: heads}),
            RandomForestMember.fit(*simulated, config=config, seed=seed),
            XGBoostMember.fit(*simulated, config=config, seed=seed),
        ],
        combiner=EnsembleCombiner(weights, weights, cut_points, CALIBRATION),
        label_counts={},
        verifier=verifier,
        provisional=True,
    )


def _sample_answers(answers: Sequence[Answer], item: str, seed: int) -> list[Answer]:
    """Return the item's answers that have labels or codes, and a sample of its other texts."""
    ordered = sorted((a for a in answers if a.item == item), key=lambda a: (a.text, a.id))
    labeled = [answer for answer in ordered if answer.marks or answer.codes]
    unlabeled = list({a.text: a for a in ordered if not (a.marks or a.codes)}.values())
    return labeled + random.Random(seed).sample(unlabeled, min(len(unlabeled), MAX_UNLABELED_COUNT))


def _synthesize_answers(matcher: CriterionMatcher, item: str) -> list[Answer]:
    """Build answers from the rubric's text, so that even a tiny class spans the scale."""
    rubric = matcher.rubric
    criterion_sentences = [
        concept.variants[-1].rstrip(".") + ". "
        for concept in matcher.concepts
        if concept.kind == "criterion"
    ]
    unlabeled_texts = [
        *(phrasing for concept in matcher.concepts for phrasing in concept.variants),
        *accumulate(criterion_sentences),
        *accumulate(reversed(criterion_sentences)),
    ]
    labeled = [(text, rubric.levels[-1].label) for text in rubric.references]
    labeled += [(text, rubric.levels[0].label) for text in ("I don't know.", rubric.question)]
    answers = [Answer("", text, item, {"rubric": label}) for text, label in labeled]
    answers += [Answer("", text, item) for text in unlabeled_texts if text not in rubric.references]
    return [answer for answer in answers if not answer.is_blank]


def _build_targets(
    matcher: CriterionMatcher, answers: Sequence[Answer], target_encoder: OrdinalTargetEncoder
) -> list[np.ndarray]:
    """Use an answer's ratings if it has any, and otherwise the label that the rubric implies."""
    matches = matcher.match_criteria([answer.text for answer in answers])
    probabilities = np.array([match.probabilities for match in matches])
    implied_targets = _infer_targets(matcher, probabilities, target_encoder)
    return [
        target_encoder.encode_ratings(parse_ratings(answer, matcher.rubric).values())
        if answer.marks
        else target
        for answer, target in zip(answers, implied_targets, strict=True)
    ]


def _infer_targets(
    matcher: CriterionMatcher, probabilities: np.ndarray, target_encoder: OrdinalTargetEncoder
) -> np.ndarray:
    """Map concept probabilities (n_samples, n_concepts) to targets, by the rubric's rule."""
    cumulative = matcher.compute_cumulative_probabilities(probabilities)
    cumulative = np.minimum.accumulate(cumulative, axis=1)
    level_probabilities = -np.diff(cumulative, prepend=1, append=0)
    rule, levels = matcher.level_rule, range(target_encoder.level_count)
    targets = {
        label: target_encoder.encode_ratings([label]) for label in matcher.rubric.parsed_labels
    }
    return np.array(
        [
            by_level @ [targets[rule.infer_label(by_concept, level)] for level in levels]
            for by_concept, by_level in zip(probabilities, level_probabilities, strict=True)
        ],
        dtype=np.float32,
    )


def _simulate_training_set(
    numeric_features: NumericFeatureExtractor,
    matchers: Mapping[str, CriterionMatcher],
    target_encoder: OrdinalTargetEncoder,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return features and targets in which only the criterion features vary."""
    rng, criterion_features = np.random.default_rng(seed), numeric_features.criterion_features
    sample_count = max(SIMULATED_ANSWER_COUNT // len(matchers), MIN_SIMULATED_PER_ITEM)
    features, targets = [], []
    for item, matcher in matchers.items():
        # Each simulated answer has its own ability, and seldom more than one misconception.
        is_misconception = np.array([c.kind == "misconception" for c in matcher.concepts])
        mean_logits = np.where(is_misconception, -2.5, rng.normal(-1, 2.5, (sample_count, 1)))
        probabilities = expit(rng.normal(mean_logits, 2))
        features.append(criterion_features.build_features(item, probabilities))
        targets.append(_infer_targets(matcher, probabilities, target_encoder))
    other_count = len(numeric_features.names) - len(criterion_features.names)
    return np.pad(np.concatenate(features), ((0, 0), (other_count, 0))), np.concatenate(targets)
