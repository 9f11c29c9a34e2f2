"""What the Gaussian process assumes before any mark. `benchmarks/exam_prior.py` fits it."""

import torch

from rubricate.models.members.small_class.features import FEATURE_NAMES
from rubricate.models.members.small_class.process import ProcessPrior

# Each feature's mean, standard deviation, and weight in logits per standard deviation.
_FEATURES = {
    "length": (2.82, 1.08, 0.14),
    "question_similarity": (0.47, 0.19, -0.30),
    "class_similarity": (0.72, 0.17, 0.59),
    "class_coverage": (0.40, 0.30, 0.28),
    "reference_similarity": (0.46, 0.26, 0.45),
    "reference_recall": (0.57, 0.23, 0.17),
    "reference_stem_recall": (0.39, 0.37, 0.29),
    "reference_length_ratio": (-0.27, 0.43, 0.12),
    "entailment": (-0.05, 2.87, 0.46),
    "contradiction": (-1.83, 2.25, -0.10),
    # Set by hand: the fitting data has too few such answers.
    "non_attempt": (0.0, 1.0, -4.0),
}
_MEANS, _STDS, _WEIGHTS = torch.tensor([_FEATURES[name] for name in FEATURE_NAMES]).T
# Without classmates or an NLI model, an unrelated answer must not pass for an average one there.
_EVIDENCE = ("reference_similarity", "reference_recall", "reference_stem_recall")
_IMPUTED = ("class_similarity", "class_coverage", "entailment")

DEFAULT_PRIOR = ProcessPrior(
    feature_means=_MEANS,
    feature_stds=_STDS,
    feature_weights=_WEIGHTS,
    evidence_weights=torch.tensor([name in _EVIDENCE for name in FEATURE_NAMES]) / len(_EVIDENCE),
    imputation_weights=0.8 * torch.tensor([name in _IMPUTED for name in FEATURE_NAMES]),
    intercept=torch.tensor(2.26),
    # The two constant terms are widened, since teachers vary more than four data sets show.
    shared_variances=torch.tensor([0.2, 0.012, 0.003]),
    item_variances=torch.tensor([0.04, 0.005, 0.001]),
    similarity_variances=torch.tensor([0.43, 0.095, 0.18]),
    inverse_length_scales=torch.tensor([2.36, 1.47, 37.0]),
    noise=torch.tensor(0.037),
)
